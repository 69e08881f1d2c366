//! Gathering facts without a playbook.

use super::Options;
use super::slots::in_parallel;
use super::target::View;
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::remote::{Call, Settings};
use crate::store::{Resolver, Snapshot};
use crate::value::{Map, Value};

/// Runs `setup` on `options.forks` hosts at a time, and calls `progress` as each one ends.
///
/// Returns each host's facts or failure, in the order of `hosts`. Nothing is stored.
pub fn gather(
    snapshot: &Snapshot,
    hosts: &[HostId],
    options: &Options,
    progress: impl Fn() + Sync,
) -> Result<Vec<Result<Map>>> {
    let pool = options.pool(snapshot);
    let facts = |resolver: &Resolver, id: HostId, host: &str| {
        let scope = resolver.scope(id)?;
        let (args, settings) = (&Map::new(), &Settings::default());
        let vars = &View::new(&scope, &scope);
        let result = pool.run(&Call {
            module: "setup",
            args,
            host,
            settings,
            vars,
            folders: &[],
            collections: &[],
        })?;
        let failure = || {
            Error::new(ErrorKind::Io, result.get("msg").cloned().unwrap_or_default().to_string())
        };
        result.get("ansible_facts").and_then(Value::as_map).cloned().ok_or_else(failure)
    };
    let work = |resolver: &Resolver, id: &HostId| {
        let host = snapshot.inventory().name(*id);
        let facts = facts(resolver, *id, host).map_err(|error| error.for_host(host));
        pool.reset(host);
        progress();
        facts
    };
    in_parallel(hosts, options.forks, || snapshot.resolver(), work)
}
