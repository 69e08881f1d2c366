//! One inventory's stored layers at one revision, as a store reads them.

use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;

use super::catalog::Partition;
use super::database::Database;
use super::entry::{self, Entry, NO_HOST, Part};
use super::tables::{EntriesByHost, HOSTS_PER_QUERY};
use crate::error::Result;
use crate::inventory::Inventory;
use crate::store::{HostLayers, StoredLayers};
use crate::value::Value;

/// Later writes don't disturb it.
pub(super) struct View {
    database: Arc<Database>,
    partition: Partition,
    revision: i64,
    result: Value,
    /// Tells which hosts are likely to be wanted next.
    inventory: Inventory,
    read_ahead: Mutex<ReadAhead>,
}

#[derive(Default)]
struct ReadAhead {
    /// Loaded, and not yet asked for.
    waiting: EntriesByHost,
    /// The store keeps what it was given, so these aren't loaded ahead again.
    handed_out: HashSet<String>,
}

impl View {
    pub fn load(
        database: &Arc<Database>,
        partition: &Partition,
        revision: i64,
        inventory: &Inventory,
    ) -> Result<Self> {
        let entries = database.entries(partition, &[NO_HOST], revision)?.remove(NO_HOST);
        let result = entry::decode(&entries.unwrap_or_default(), Part::Result)?.into();
        Ok(Self::new(database, partition, revision, inventory, result))
    }

    pub fn new(
        database: &Arc<Database>,
        partition: &Partition,
        revision: i64,
        inventory: &Inventory,
        result: Value,
    ) -> Self {
        Self {
            database: database.clone(),
            partition: partition.clone(),
            revision,
            result,
            inventory: inventory.clone(),
            read_ahead: Mutex::default(),
        }
    }

    /// The more hosts have been asked for, the more are loaded with the next. One host costs one
    /// small query, and a whole fleet a few large ones.
    fn entries(&self, host: &str) -> Result<Vec<Entry>> {
        let mut read_ahead = self.read_ahead.lock();
        if !read_ahead.waiting.contains_key(host) {
            let count = (2 * read_ahead.handed_out.len()).min(HOSTS_PER_QUERY - 1);
            let unloaded = self.hosts_after(host).filter(|name| !read_ahead.has_loaded(name));
            let mut hosts = vec![host];
            hosts.extend(unloaded.take(count));
            let mut loaded = self.database.entries(&self.partition, &hosts, self.revision)?;
            for name in hosts {
                read_ahead.waiting.insert(name.to_owned(), loaded.remove(name).unwrap_or_default());
            }
        }
        read_ahead.handed_out.insert(host.to_owned());
        Ok(read_ahead.waiting.remove(host).unwrap_or_default())
    }

    /// The other hosts, starting after `host`. They wrap around, so that hosts that are asked for
    /// in another order are loaded together too. A host that was added later has no neighbours.
    fn hosts_after(&self, host: &str) -> impl Iterator<Item = &str> {
        let own = self.inventory.host(host);
        let all = own.into_iter().flat_map(|own| {
            let later = self.inventory.hosts().filter(move |other| *other > own);
            later.chain(self.inventory.hosts().filter(move |other| *other < own))
        });
        all.map(|other| self.inventory.name(other).as_str())
    }
}

impl ReadAhead {
    fn has_loaded(&self, host: &str) -> bool {
        self.waiting.contains_key(host) || self.handed_out.contains(host)
    }
}

impl StoredLayers for View {
    fn host(&self, name: &str) -> Result<HostLayers> {
        if self.revision == 0 {
            return Ok(HostLayers::default());
        }
        let entries = self.entries(name)?;
        Ok(HostLayers {
            remote: entry::decode(&entries, Part::Remote)?.into(),
            included: entry::decode(&entries, Part::Included)?.into(),
            replacing: entry::decode(&entries, Part::Replacing)?.into(),
            merging: entry::decode(&entries, Part::Merging)?.into(),
        })
    }

    fn result(&self) -> Result<Value> {
        Ok(self.result.clone())
    }
}
