//! `--limit` and `--where`.

use crate::error::{ErrorKind, Result};
use crate::inventory::HostId;
use crate::store::Snapshot;
use crate::value::{Source, Value};

/// What a host must meet besides a command's own pattern. The default leaves none out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// A second pattern.
    pub limit: Option<String>,
    /// A Jinja condition on the host's variables.
    pub condition: Option<String>,
}

impl Selection {
    /// The host with this name, or else those of this pattern, as far as they are selected.
    #[doc(hidden)]
    pub fn select(&self, snapshot: &Snapshot, pattern: &str) -> Result<Vec<HostId>> {
        let inventory = snapshot.inventory();
        let named = match inventory.host(pattern) {
            Some(host) => vec![host],
            None => inventory.select_known(pattern)?,
        };
        self.narrow(snapshot, named)
    }

    /// The hosts of each of two snapshots. A pattern may name what only one of them has.
    #[doc(hidden)]
    pub fn select_in_either(
        &self,
        snapshots: [&Snapshot; 2],
        pattern: &str,
    ) -> [Result<Vec<HostId>>; 2] {
        let selected = snapshots.map(|snapshot| self.select(snapshot, pattern));
        let is_known = selected.iter().any(Result::is_ok);
        selected.map(|hosts| match hosts {
            Err(error) if is_known && error.kind() == ErrorKind::UnknownHost => Ok(Vec::new()),
            hosts => hosts,
        })
    }

    /// Those of `hosts` that are selected.
    #[doc(hidden)]
    pub fn narrow(&self, snapshot: &Snapshot, mut hosts: Vec<HostId>) -> Result<Vec<HostId>> {
        if let Some(limit) = &self.limit {
            hosts = snapshot.inventory().limit(hosts, limit)?;
        }
        let Some(condition) = &self.condition else { return Ok(hosts) };
        let condition = Value::template(condition).at(Source::named("--where").line(0));
        let mut kept = Vec::new();
        let keep = |host, holds| {
            if holds {
                kept.push(host);
            }
            Ok(())
        };
        match snapshot.for_hosts(&hosts, |scope| scope.condition(&condition), keep) {
            Ok(()) => Ok(kept),
            Err(error) if error.kind() == ErrorKind::Undefined && error.hint().is_none() => {
                Err(error.with_hint("guard it with 'is defined' or 'default'"))
            }
            Err(error) => Err(error),
        }
    }
}
