//! The resolved values that differ between two projects, or between two hosts.

use std::collections::BTreeSet;
use std::sync::mpsc;

use arcstr::ArcStr;

use indexmap::{IndexMap, IndexSet};

use super::{is_open, step_to};
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::store::{Resolved, Scope, Snapshot};
use crate::value::{Kind, Map, Step, Value, VarPath};

/// How many hosts one side may run ahead of the other.
const LEAD: usize = 1024;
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
    /// The project.
    pub snapshot: &'s Snapshot,
    /// A host that either side names is compared.
    pub hosts: &'s [HostId],
}

/// Compares two states of a project. Unless `show_secrets`, secrets come back masked, so that not even the
/// grouping of hosts tells which secrets are equal. `progress` is called once for each host.
pub fn diff(before: Side, after: Side, show_secrets: bool, mut progress: impl FnMut()) -> Result<Comparison> {
    let (old, new) = (before.snapshot.inventory(), after.snapshot.inventory());
    let old_names = before.hosts.iter().map(|host| old.name(*host));
    let names: IndexSet<&ArcStr> = after.hosts.iter().map(|host| new.name(*host)).chain(old_names).collect();
    let (mut hosts, mut old_hosts, mut new_hosts) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        let old_host = old.host(name).filter(|host| old.name(*host) == name);
        match (old_host, new.host(name).filter(|host| new.name(*host) == name)) {
            (Some(was), Some(is)) if old.is_implicit(was) == new.is_implicit(is) => {
                old_hosts.push(was);
                new_hosts.push(is);
            }
            (_, Some(is)) if !new.is_implicit(is) => hosts.push(HostChange::Added(name.clone())),
            _ => hosts.push(HostChange::Removed(name.clone())),
        }
    }

    let roots = [before, after].map(|side| side.snapshot.loader().root().to_string_lossy().into_owned());
    let mut table = Table { roots: Some(roots), show_secrets, ..Table::default() };
    let resolvers = [before, after].map(|side| side.snapshot.resolver());
    let resolve = |scope: &Scope| Ok(scope.variables());
    std::thread::scope(|threads| {
        let (sender, earlier) = mpsc::sync_channel(LEAD);
        let old_hosts = &old_hosts;
        threads.spawn(move || {
            let send = |_, resolved| sender.send(Ok(resolved)).map_err(|_| Error::invalid("the comparison has ended"));
            if let Err(error) = before.snapshot.for_hosts(old_hosts, resolve, send) {
                // Nobody listens if the other side has failed too.
                sender.send(Err(error)).unwrap_or_default();
            }
        });
        after.snapshot.for_hosts(&new_hosts, resolve, |host, later| {
            let earlier = earlier.recv().map_err(|_| Error::invalid("the earlier side has ended early"))??;
            let is_unstable = |path: &VarPath| {
                let was = old.host(new.name(host)).and_then(|host| resolvers[0].scope(host).ok());
                was.zip(resolvers[1].scope(host).ok()).is_some_and(|(was, is)| changes_by_itself(&was, &is, path))
            };
            table.add(&[new.name(host).clone()], &earlier, &later, is_unstable);
            progress();
            Ok(())
        })
    })?;
    Ok(Comparison { hosts, ..table.finish() })
}

/// Compares two hosts, apart from their names. In each change, `before` is the first host's value.
pub fn diff_hosts(snapshot: &Snapshot, first: HostId, second: HostId) -> Result<Comparison> {
    let resolver = snapshot.resolver();
    let scopes = [resolver.scope(first)?, resolver.scope(second)?];
    let [before, after] = scopes.each_ref().map(|scope| {
        let mut resolved = scope.variables();
        resolved
            .values
            .retain(|name, _| !matches!(name.as_str(), Some("inventory_hostname" | "inventory_hostname_short")));
        resolved
    });
    let mut table = Table { show_secrets: true, ..Table::default() };
    table.add(&[first, second].map(|host| snapshot.inventory().name(host).clone()), &before, &after, |_| false);
    Ok(table.finish())
}

/// Whether a value is written the same way on both sides, and comes from something like `random` or `now`.
fn changes_by_itself(before: &Scope, after: &Scope, path: &VarPath) -> bool {
    let written = |scope: &Scope| {
        let winner = scope.definitions(path.name()).into_iter().next()?.value;
        Some(path.steps().iter().fold(&winner, |parent, step| step.child(parent).unwrap_or(parent)).clone())
    };
    // A trace works the value out afresh.
    let varies = |scope: &Scope| (0..RETRIES).any(|_| scope.trace(path).value.ok() != scope.get(path).ok());
    written(before) == written(after) && varies(before) && varies(after)
}

type Leaf = (VarPath, Option<Value>, Option<Value>);

#[derive(Default)]
struct Table {
    /// The folders that the two sides are read from, which show in values such as `inventory_dir`.
    roots: Option<[String; 2]>,
    show_secrets: bool,
    rows: IndexMap<Leaf, (Vec<ArcStr>, Option<Error>), foldhash::fast::RandomState>,
    unresolved: BTreeSet<String>,
    /// Whether each leaf that has differed does so each time that it is resolved.
    is_unstable: IndexMap<VarPath, bool, foldhash::fast::RandomState>,
}

impl Table {
    fn add(&mut self, hosts: &[ArcStr], before: &Resolved, after: &Resolved, is_unstable: impl Fn(&VarPath) -> bool) {
        for name in after.failures.iter().filter_map(Error::variable) {
            if !self.unresolved.contains(name) {
                self.unresolved.insert(name.to_owned());
            }
        }
        let mut leaves = Vec::new();
        for (name, old, new) in pairs(Some(&before.values), Some(&after.values)) {
            if let Some(name) = name.as_written().filter(|_| !self.same(old, new)) {
                self.collect(VarPath::variable(name), old, new, &mut leaves);
            }
        }
        for leaf in leaves {
            if !*self.is_unstable.entry(leaf.0.clone()).or_insert_with_key(&is_unstable) {
                let failure = after.failures.iter().find(|error| error.variable() == Some(leaf.0.name()));
                self.rows.entry(leaf).or_insert_with(|| (Vec::new(), failure.cloned())).0.extend_from_slice(hosts);
            }
        }
    }

    fn same(&self, old: Option<&Value>, new: Option<&Value>) -> bool {
        let only_root_differs = || {
            let ([old_root, new_root], old, new) = (self.roots.as_ref()?, old?.as_str()?, new?.as_str()?);
            Some(old.contains(old_root) && old.replace(old_root, new_root) == new)
        };
        old == new || only_root_differs() == Some(true)
    }

    fn collect(&self, path: VarPath, old: Option<&Value>, new: Option<&Value>, leaves: &mut Vec<Leaf>) {
        let can_descend = [old, new].into_iter().flatten().all(is_open);
        let are_maps = [old, new].into_iter().flatten().all(|value| value.as_map().is_some());
        let has_parts = [old, new].into_iter().flatten().any(|value| value.children().next().is_some());
        let mut descend = |step, old, new| {
            if !self.same(old, new) {
                self.collect(path.join(step), old, new, leaves);
            }
        };
        match old.and_then(Value::as_list).zip(new.and_then(Value::as_list)) {
            Some((old, new)) if can_descend && old.len() == new.len() => {
                (0..)
                    .zip(old.iter().zip(new))
                    .for_each(|(at, (old, new))| descend(Step::Index(at), Some(old), Some(new)));
            }
            _ if can_descend && are_maps && has_parts => {
                let entries = pairs(old.and_then(Value::as_map), new.and_then(Value::as_map));
                entries.for_each(|(key, old, new)| descend(step_to(key), old, new));
            }
            _ => leaves.push((path, old.map(|old| self.shown(old, 0)), new.map(|new| self.shown(new, 1)))),
        }
    }

    /// A value without its side's folder, which may be a temporary one.
    fn shown(&self, value: &Value, side: usize) -> Value {
        let root = self.roots.as_ref().map(|roots| roots[side].as_str()).filter(|root| *root != "/");
        match (value.kind(), root) {
            _ if !self.show_secrets && value.holds_secret() => self.shown(&value.masked(), side),
            (Kind::Str(text), Some(root)) if text.contains(root) => {
                Value::from(text.replace(root, "<root>")).secret_if(value.is_secret())
            }
            (Kind::List(_) | Kind::Map(_), Some(_)) => value.map_children(|child| self.shown(child, side)),
            _ => value.clone(),
        }
    }

    fn finish(self) -> Comparison {
        let change = |((path, before, after), (hosts, failure))| Change { path, before, after, hosts, failure };
        let mut changes: Vec<Change> = self.rows.into_iter().map(change).collect();
        changes.sort_by_cached_key(|change| change.path.to_string());
        let unstable = self.is_unstable.into_iter().filter_map(|(path, is)| is.then_some(path)).collect();
        Comparison { hosts: Vec::new(), changes, unstable, unresolved: self.unresolved.into_iter().collect() }
    }
}

/// Each key of either map, with its value in each.
fn pairs<'m>(
    old: Option<&'m Map>,
    new: Option<&'m Map>,
) -> impl Iterator<Item = (&'m Value, Option<&'m Value>, Option<&'m Value>)> {
    let entries = |map: Option<&'m Map>| map.into_iter().flat_map(Map::iter);
    let find = |map: Option<&'m Map>, key| map?.get_key(key);
    let has_same_keys = old.zip(new).is_some_and(|(old, new)| old.keys().eq(new.keys()));
    let in_step = entries(old.filter(|_| has_same_keys)).zip(entries(new));
    let (old, new) = if has_same_keys { (None, None) } else { (old, new) };
    in_step
        .map(|((key, old), (_, new))| (key, Some(old), Some(new)))
        .chain(entries(new).map(move |(key, value)| (key, find(old, key), Some(value))))
        .chain(
            entries(old).filter(move |(key, _)| find(new, key).is_none()).map(|(key, value)| (key, Some(value), None)),
        )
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
