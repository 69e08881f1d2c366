//! The hosts of every batch of a play, and the variables that list them.

use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::inventory::{HostId, Inventory};
use crate::store::play::host_names;
use crate::value::Value;

pub(super) struct PlayHosts {
    pub ids: Vec<HostId>,
    /// A rolling play has as many batches as hosts, and most of them see the same lists.
    latest: Mutex<Option<(Changes, Lists)>>,
}

/// How the hosts that a batch sees differ from those that its play named.
#[derive(PartialEq)]
pub(super) struct Changes {
    pub added: Vec<HostId>,
    /// Sorted.
    pub removed: Vec<HostId>,
}

#[derive(Clone)]
pub(super) struct Lists {
    pub all: Value,
    pub alive: Value,
}

impl Changes {
    pub fn leaves(&self, host: HostId) -> bool {
        self.removed.binary_search(&host).is_err()
    }
}

impl PlayHosts {
    pub fn new(ids: Vec<HostId>) -> Self {
        Self { ids, latest: Mutex::default() }
    }

    pub fn lists(&self, inventory: &Inventory, changes: Changes) -> Lists {
        let mut latest = self.latest.lock();
        if let Some((known, lists)) = &*latest
            && *known == changes
        {
            return lists.clone();
        }
        let all: IndexSet<HostId> = self.ids.iter().chain(&changes.added).copied().collect();
        let alive = all.iter().copied().filter(|host| changes.leaves(*host));
        let lists = Lists {
            all: host_names(inventory, all.iter().copied()),
            alive: host_names(inventory, alive),
        };
        *latest = Some((changes, lists.clone()));
        lists
    }
}
