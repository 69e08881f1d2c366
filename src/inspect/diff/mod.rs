//! The resolved values that differ between two projects, or between two hosts.

mod table;

use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::{io, iter, panic, thread};

use arcstr::ArcStr;
use indexmap::IndexSet;

use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::store::{Scope, Snapshot};
use crate::value::{Map, Value, VarPath};
use table::{Location, Table};

/// How many hosts a thread compares before it tells its progress.
const TICK: usize = 128;
/// How often a leaf that differs is resolved again, to see whether it is random.
const RETRIES: usize = 4;

/// One leaf that changes in the same way on each of some hosts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// The leaf. A list is a leaf if its length changes.
    pub path: VarPath,
    /// The value before, if there was one.
    pub before: Option<Value>,
    /// The value after, if there is one.
    pub after: Option<Value>,
    /// The hosts that it happens on.
    pub hosts: Vec<ArcStr>,
    /// Why the variable can't be resolved after the change. `after` is then as written.
    pub failure: Option<Error>,
}

/// A host that only one side has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostChange {
    /// Only the later side has it.
    Added(ArcStr),
    /// Only the earlier side has it.
    Removed(ArcStr),
}

/// All that differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Comparison {
    /// The hosts that come and go. Their variables are not among `changes`.
    pub hosts: Vec<HostChange>,
    /// The changes, by path.
    pub changes: Vec<Change>,
    /// The leaves that are left out, since they differ each time that they are resolved.
    pub unstable: Vec<VarPath>,
    /// The variables that fail on the later side. They are compared as written, so a change that they read is missed.
    pub unresolved: Vec<String>,
}

/// One state of a project, and the hosts of it to compare.
#[derive(Clone, Copy)]
pub struct Side<'s> {
    snapshot: &'s Snapshot,
    hosts: &'s [HostId],
    copied: Option<[&'s Path; 2]>,
}

impl<'s> Side<'s> {
    /// A host that either side names is compared.
    pub fn new(snapshot: &'s Snapshot, hosts: &'s [HostId]) -> Self {
        Self { snapshot, hosts, copied: None }
    }

    /// Says that the project is read from a temporary `copy` of `original`, which is the path that values then show.
    #[must_use]
    pub fn copied(self, copy: &'s Path, original: &'s Path) -> Self {
        Self { copied: Some([copy, original]), ..self }
    }

    fn location(self) -> Location {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        Location::new(text(self.snapshot.loader().root()), self.copied.map(|paths| paths.map(text)))
    }
}

/// Compares two states of a project. Unless `show_secrets`, secrets come back masked, so that not even the
/// grouping of hosts tells which secrets are equal. `progress` is called once for each host.
pub fn diff(
    before: Side,
    after: Side,
    show_secrets: bool,
    mut progress: impl FnMut(),
) -> Result<Comparison> {
    let (old, new) = (before.snapshot.inventory(), after.snapshot.inventory());
    let old_names = before.hosts.iter().map(|host| old.name(*host));
    let names: IndexSet<&ArcStr, foldhash::fast::RandomState> =
        after.hosts.iter().map(|host| new.name(*host)).chain(old_names).collect();
    let (mut hosts, mut pairs) = (Vec::new(), Vec::new());
    for name in names {
        let old_host = old.host(name).filter(|host| old.name(*host) == name);
        match (old_host, new.host(name).filter(|host| new.name(*host) == name)) {
            (Some(was), Some(is)) if old.is_implicit(was) == new.is_implicit(is) => {
                pairs.push((was, is))
            }
            (_, Some(is)) if !new.is_implicit(is) => hosts.push(HostChange::Added(name.clone())),
            _ => hosts.push(HostChange::Removed(name.clone())),
        }
    }

    let locations = [before, after].map(Side::location);
    let compare = |pairs: &[(HostId, HostId)], tick: Sender<()>| {
        let resolvers = [before, after].map(|side| side.snapshot.resolver());
        let mut table = Table::new(Some(&locations), show_secrets);
        for (at, (was, is)) in pairs.iter().enumerate() {
            let scopes = [resolvers[0].scope(*was)?, resolvers[1].scope(*is)?];
            let is_unstable = |path: &VarPath| changes_by_itself(&scopes[0], &scopes[1], path);
            table.add(
                &[new.name(*is).clone()],
                &scopes[0].variables(),
                &scopes[1].variables(),
                is_unstable,
            );
            if at % TICK == TICK - 1 {
                let _nobody_waits = tick.send(());
            }
        }
        Ok(table)
    };
    // A thread resolves both sides of its hosts, so only what differs outlives a host's turn.
    let share =
        pairs.len().div_ceil(thread::available_parallelism().map_or(1, usize::from)).max(TICK);
    let tables = thread::scope(|threads| {
        let (tick, ticks) = mpsc::channel();
        let start = |(pairs, tick)| {
            thread::Builder::new().spawn_scoped(threads, move || compare(pairs, tick))
        };
        let workers =
            pairs.chunks(share).zip(iter::repeat(tick)).map(start).collect::<io::Result<Vec<_>>>();
        let workers = workers
            .map_err(|cause| Error::new(ErrorKind::Io, format!("no thread starts: {cause}")))?;
        let told = ticks.iter().flat_map(|()| 0..TICK).map(|_| progress()).count();
        (told..pairs.len()).for_each(|_| progress());
        let joined = workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        joined.collect::<Result<Vec<_>>>()
    })?;
    Ok(Comparison {
        hosts,
        ..tables.into_iter().reduce(Table::joined).map(Table::finish).unwrap_or_default()
    })
}

/// Compares two hosts, apart from their names. In each change, `before` is the first host's value.
pub fn diff_hosts(snapshot: &Snapshot, first: HostId, second: HostId) -> Result<Comparison> {
    let resolver = snapshot.resolver();
    let scopes = [resolver.scope(first)?, resolver.scope(second)?];
    let [before, after] = scopes.each_ref().map(|scope| {
        let mut resolved = scope.variables();
        resolved.values.retain(|name, _| {
            !matches!(name.as_str(), Some("inventory_hostname" | "inventory_hostname_short"))
        });
        resolved
    });
    let mut table = Table::new(None, true);
    table.add(
        &[first, second].map(|host| snapshot.inventory().name(host).clone()),
        &before,
        &after,
        |_| false,
    );
    Ok(table.finish())
}

/// Whether a value is written the same way on both sides, and comes from something like `random` or `now`.
fn changes_by_itself(before: &Scope, after: &Scope, path: &VarPath) -> bool {
    let written = |scope: &Scope| {
        let winner = scope.definitions(path.name()).into_iter().next()?.value;
        Some(
            path.steps()
                .iter()
                .fold(&winner, |parent, step| step.child(parent).unwrap_or(parent))
                .clone(),
        )
    };
    // A trace works the value out afresh.
    let varies =
        |scope: &Scope| (0..RETRIES).any(|_| scope.trace(path).value.ok() != scope.get(path).ok());
    written(before) == written(after) && varies(before) && varies(after)
}

impl Comparison {
    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.changes.is_empty()
    }

    /// The JSON form: one list of rows. A host that comes or goes is a change of its `inventory_hostname`.
    pub fn to_value(&self) -> Value {
        let of_host = |host: &HostChange| {
            let (what, side, name) = match host {
                HostChange::Added(name) => ("added", "after", Value::from(name)),
                HostChange::Removed(name) => ("removed", "before", Value::from(name)),
            };
            let hosts = vec![name.clone()].into();
            Map::from_iter([
                ("path", "inventory_hostname".into()),
                (side, name),
                ("hosts", hosts),
                ("host", what.into()),
            ])
        };
        let of_change = |change: &Change| {
            let mut row = Map::from_iter([("path", change.path.to_string())]);
            row.extend(change.before.as_ref().map(|value| ("before", value)));
            row.extend(change.after.as_ref().map(|value| ("after", value)));
            row.insert("hosts", change.hosts.iter().collect::<Value>());
            row.extend(change.failure.as_ref().map(|error| ("error", error.message())));
            row
        };
        self.hosts.iter().map(of_host).chain(self.changes.iter().map(of_change)).collect()
    }
}
