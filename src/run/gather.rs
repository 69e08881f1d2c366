//! Gathering facts without a playbook.

use super::Options;
use super::forks::in_parallel;
use super::module_call::ModuleVars;
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::layer::Dialect;
use crate::remote::{Call, Pool, Settings};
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
    let pool = options.pool(snapshot.loader());
    let work = |resolver: &Resolver, host: &HostId| {
        let name = snapshot.inventory().name(*host);
        let facts = facts_of(&pool, resolver, *host).map_err(|error| error.for_host(name));
        pool.reset(name);
        progress();
        facts
    };
    in_parallel(hosts, options.forks, || snapshot.resolver(), work)
}

fn facts_of(pool: &Pool, resolver: &Resolver, host: HostId) -> Result<Map> {
    let scope = resolver.scope(host)?;
    let name = resolver.snapshot().inventory().name(host);
    if resolver.snapshot().dialect() == Dialect::KubeKey {
        return super::kubekey::gather_facts(pool, &scope, name);
    }
    let result = pool.run(&Call {
        module: "setup",
        args: &Map::new(),
        host: name,
        settings: &Settings::default(),
        vars: &ModuleVars::new(&scope),
        folders: &[],
        collections: &[],
    })?;
    if let Some(facts) = result.get("ansible_facts").and_then(Value::as_map) {
        return Ok(facts.clone());
    }
    match result.get("msg") {
        Some(message) => Err(Error::new(ErrorKind::Io, message.shown())),
        None => Err(Error::new(ErrorKind::Io, "setup gave no facts")),
    }
}
