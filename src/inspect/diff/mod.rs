//! The resolved values that differ between two projects, or between two hosts.

mod chance;
mod json;
mod leaves;
mod location;
mod playbook;
mod table;

use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::{panic, thread};

use arcstr::ArcStr;
use indexmap::IndexSet;

use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::store::{Resolved, Resolver, Scope, Snapshot};
use crate::template::{Effects, Variables};
use crate::value::{Value, VarPath};
use chance::Chance;
use leaves::Comparer;
use location::Location;
pub use playbook::{Detail, FileChange, Hunk, TaskChange};
use table::Table;

/// How many hosts a thread compares before it tells its progress.
const BATCH: usize = 128;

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
    /// Why the variable can't be resolved after the change. What fails of `after` is as written.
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
    /// The variables that fail on the later side. The parts that fail are compared as written.
    pub unresolved: Vec<String>,
    /// With a playbook, the tasks that start or stop running, or that run in another way.
    pub tasks: Vec<TaskChange>,
    /// With a playbook, the files whose lines change.
    pub files: Vec<FileChange>,
    /// What would fail a run on the earlier side only.
    pub old_faults: Vec<Error>,
    /// What would fail a run on the later side only.
    pub new_faults: Vec<Error>,
    /// What hides a part of the playbook: a fault of both sides, or an include that only a run can
    /// follow.
    pub not_compared: Vec<Error>,
    is_of_playbook: bool,
}

/// One state of a project, and the hosts of it to compare.
#[derive(Clone, Copy)]
pub struct Side<'s> {
    snapshot: &'s Snapshot,
    hosts: &'s [HostId],
    copied: Option<[&'s Path; 2]>,
    map_error: &'s (dyn Fn(Error) -> Error + Sync),
}

impl<'s> Side<'s> {
    /// A host that either side names is compared.
    pub fn new(snapshot: &'s Snapshot, hosts: &'s [HostId]) -> Self {
        Self { snapshot, hosts, copied: None, map_error: &|error| error }
    }

    /// Says that the project is read from a `copy` of `original`, whose path values then show.
    #[must_use]
    pub fn copied(self, copy: &'s Path, original: &'s Path) -> Self {
        Self { copied: Some([copy, original]), ..self }
    }

    /// Passes an error of this side through `map_error`, which can say whose it is.
    #[must_use]
    pub fn mapping_errors(self, map_error: &'s (dyn Fn(Error) -> Error + Sync)) -> Self {
        Self { map_error, ..self }
    }

    fn location(self) -> Location {
        Location::new(self.snapshot.loader().root(), self.copied)
    }

    /// The host of exactly this name. Other spellings of the implicit localhost don't count.
    fn host(self, name: &ArcStr) -> Option<HostId> {
        let inventory = self.snapshot.inventory();
        inventory.host(name).filter(|host| inventory.name(*host) == name)
    }

    fn scope<'r>(self, resolver: &'r Resolver<'r>, host: HostId) -> Result<Scope<'r>> {
        resolver.scope(host).map_err(self.map_error)
    }
}

/// Compares two states of a project, through the whole playbook if they have one. Without one,
/// `progress` is called once for each host.
///
/// Unless `show_secrets`, secrets come back masked, so that not even the grouping of hosts tells
/// which secrets are equal.
pub fn diff(
    before: Side,
    after: Side,
    show_secrets: bool,
    progress: impl FnMut(),
) -> Result<Comparison> {
    let (pairs, hosts) = match_hosts(before, after);
    let comparer = Comparer { before: before.location(), after: after.location(), show_secrets };
    let (mut table, rest, pairs) = match (before.snapshot.playbook(), after.snapshot.playbook()) {
        (Some(_), Some(_)) => playbook::compare([before, after], pairs, &comparer)?,
        _ => (Table::default(), Comparison::default(), pairs),
    };
    table.append(Job { before, after, comparer }.run(&pairs, progress)?);
    Ok(table.finish(Comparison { hosts, ..rest }))
}

/// Compares two hosts, apart from their names. In each change, `before` is the first host's value.
pub fn diff_hosts(snapshot: &Snapshot, first: HostId, second: HostId) -> Result<Comparison> {
    let resolver = snapshot.resolver();
    let resolve = |host| {
        let mut resolved = variables(&resolver.scope(host)?);
        resolved.values.remove("inventory_hostname");
        resolved.values.remove("inventory_hostname_short");
        Ok::<_, Error>(resolved)
    };
    let location = || Location::new(snapshot.loader().root(), None);
    let comparer = Comparer { before: location(), after: location(), show_secrets: true };
    let names = [first, second].map(|host| snapshot.inventory().name(host).clone());
    let mut table = Table::default();
    table.add(&comparer, &names, [&resolve(first)?, &resolve(second)?], |_| false);
    Ok(table.finish(Comparison::default()))
}

/// A host that both sides have.
struct Pair {
    before: HostId,
    after: HostId,
}

fn match_hosts(before: Side, after: Side) -> (Vec<Pair>, Vec<HostChange>) {
    let (old, new) = (before.snapshot.inventory(), after.snapshot.inventory());
    let mut names: IndexSet<&ArcStr, foldhash::fast::RandomState> = IndexSet::default();
    names.extend(after.hosts.iter().map(|host| new.name(*host)));
    names.extend(before.hosts.iter().map(|host| old.name(*host)));

    let (mut pairs, mut changes) = (Vec::new(), Vec::new());
    for name in names {
        match (before.host(name), after.host(name)) {
            (Some(before), Some(after)) if old.is_implicit(before) == new.is_implicit(after) => {
                pairs.push(Pair { before, after });
            }
            (_, Some(after)) if !new.is_implicit(after) => {
                changes.push(HostChange::Added(name.clone()));
            }
            _ => changes.push(HostChange::Removed(name.clone())),
        }
    }
    (pairs, changes)
}

struct Job<'s> {
    before: Side<'s>,
    after: Side<'s>,
    comparer: Comparer,
}

impl Job<'_> {
    /// A thread resolves both sides of its hosts, so only what differs is kept of a host.
    fn run(&self, pairs: &[Pair], mut progress: impl FnMut()) -> Result<Table> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|threads| {
            let (report, reports) = mpsc::channel();
            let mut workers = Vec::new();
            for share in pairs.chunks(pairs.len().div_ceil(cores).max(BATCH)) {
                let report = report.clone();
                let work = move || self.compare(share, &report);
                workers.push(thread::Builder::new().spawn_scoped(threads, work).map_err(
                    |cause| Error::new(ErrorKind::Io, format!("no thread starts: {cause}")),
                )?);
            }
            // The reports end once no sender is left.
            drop(report);
            for hosts_done in reports {
                for _ in 0..hosts_done {
                    progress();
                }
            }
            let mut table = Table::default();
            for worker in workers {
                table.append(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
            }
            Ok(table)
        })
    }

    fn compare(&self, pairs: &[Pair], report: &Sender<usize>) -> Result<Table> {
        let resolvers = [self.before.snapshot.resolver(), self.after.snapshot.resolver()];
        let mut table = Table::default();
        let mut chance = Chance::new(&self.comparer);
        for batch in pairs.chunks(BATCH) {
            for pair in batch {
                let old_scope = self.before.scope(&resolvers[0], pair.before)?;
                let new_scope = self.after.scope(&resolvers[1], pair.after)?;
                let scopes = [&old_scope, &new_scope];
                let [(mut old, old_effects), (mut new, new_effects)] =
                    scopes.map(|scope| scope.session().watch(|| variables(scope)));
                let has_random = (old_effects | new_effects).contains(Effects::RANDOM);
                if has_random {
                    chance.show_edits(scopes, [&mut old.values, &mut new.values]);
                }
                let name = self.after.snapshot.inventory().name(pair.after).clone();
                table.add(&self.comparer, &[name], [&old, &new], |path| {
                    has_random && chance.explains(scopes, path)
                });
            }
            let _nobody_waits = report.send(batch.len());
        }
        Ok(table)
    }
}

/// A host's variables. Of one that fails, the other parts are resolved, since they may change.
fn variables(scope: &Scope) -> Resolved {
    let mut resolved = scope.variables();
    for failure in &resolved.failures {
        // Definitions that don't combine leave no part certain, and a limit is slow to reach twice.
        if !matches!(failure.kind(), ErrorKind::Merge | ErrorKind::Limit)
            && let Some(name) = failure.variable()
            && let Some(written) = resolved.values.get(name)
        {
            resolved.values.insert(name, with_parts_resolved(scope, written));
        }
    }
    resolved
}

fn with_parts_resolved(scope: &Scope, written: &Value) -> Value {
    written.map_children(|part| match scope.render(part) {
        Ok(value) if value.is_finished() => value,
        _ => with_parts_resolved(scope, part),
    })
}

impl Comparison {
    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many changes there are, of all kinds.
    pub fn len(&self) -> usize {
        let faults = self.old_faults.len() + self.new_faults.len();
        self.hosts.len() + self.changes.len() + self.tasks.len() + self.files.len() + faults
    }
}
