//! Gathers the leaves that differ, with one row for the hosts that share a change.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ptr;

use arcstr::ArcStr;
use indexmap::{IndexMap, IndexSet};

use super::{Change, Comparison};
use crate::error::Error;
use crate::inspect::{is_open, step_to};
use crate::store::Resolved;
use crate::value::{Kind, Map, Origin, Step, Value, VarPath};

type Leaf = (VarPath, Option<Value>, Option<Value>);

/// Where a side is read from, which shows in values such as `inventory_dir`.
pub(super) struct Location {
    root: String,
    /// A temporary folder, and the one that it stands for.
    copied: Option<[String; 2]>,
}

impl Location {
    pub fn new(root: String, copied: Option<[String; 2]>) -> Self {
        let location = Self { root, copied };
        Self { root: location.restored(&location.root).into_owned(), ..location }
    }

    fn restored<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.copied {
            Some([copy, original]) if text.contains(copy) => text.replace(copy, original).into(),
            _ => text.into(),
        }
    }
}

#[derive(Default)]
pub(super) struct Table<'r> {
    locations: Option<&'r [Location; 2]>,
    show_secrets: bool,
    rows: IndexMap<Leaf, (Vec<ArcStr>, Option<Error>), foldhash::fast::RandomState>,
    unresolved: BTreeSet<String>,
    /// Whether each leaf that has differed does so each time that it is resolved.
    is_unstable: IndexMap<(VarPath, Origin), bool, foldhash::fast::RandomState>,
    /// By the variable's position. Most values are shared among hosts, so they are compared only once.
    recent: Vec<Recent>,
}

/// The values that a variable last had, and the rows that they gave.
#[derive(Default)]
struct Recent {
    name: ArcStr,
    old: Option<Value>,
    new: Option<Value>,
    rows: Vec<usize>,
}

impl<'r> Table<'r> {
    pub fn new(locations: Option<&'r [Location; 2]>, show_secrets: bool) -> Self {
        Self { locations, show_secrets, ..Self::default() }
    }

    pub fn add(
        &mut self,
        hosts: &[ArcStr],
        before: &Resolved,
        after: &Resolved,
        is_unstable: impl Fn(&VarPath) -> bool,
    ) {
        for name in after.failures.iter().filter_map(Error::variable) {
            if !self.unresolved.contains(name) {
                self.unresolved.insert(name.to_owned());
            }
        }
        for (at, (name, old, new)) in pairs(Some(&before.values), Some(&after.values)).enumerate() {
            let is_scalar = old.is_some_and(|old| old.children().next().is_none());
            let Some(name) = name.as_written().filter(|_| !is_scalar || old != new) else {
                continue;
            };
            if self.recent.len() <= at {
                self.recent.resize_with(at + 1, Recent::default);
            }
            let recent = &self.recent[at];
            if recent.name != *name
                || !is_identical(recent.old.as_ref(), old)
                || !is_identical(recent.new.as_ref(), new)
            {
                let rows = self.rows_for(name, old, new, after, &is_unstable);
                self.recent[at] =
                    Recent { name: name.clone(), old: old.cloned(), new: new.cloned(), rows };
            }
            for row in &self.recent[at].rows {
                self.rows[*row].0.extend_from_slice(hosts);
            }
        }
    }

    /// The rows of the leaves in which a variable differs.
    fn rows_for(
        &mut self,
        name: &ArcStr,
        old: Option<&Value>,
        new: Option<&Value>,
        after: &Resolved,
        is_unstable: impl Fn(&VarPath) -> bool,
    ) -> Vec<usize> {
        let (mut leaves, mut rows) = (Vec::new(), Vec::new());
        if !self.same(old, new) {
            self.collect(VarPath::variable(name), old, new, &mut leaves);
        }
        for leaf in leaves {
            // One host's random value must not hide a change in another's definition.
            let written = (leaf.0.clone(), leaf.2.as_ref().map(Value::origin).unwrap_or_default());
            if !*self.is_unstable.entry(written).or_insert_with(|| is_unstable(&leaf.0)) {
                let failure =
                    || after.failures.iter().find(|error| error.variable() == Some(name)).cloned();
                let row = self.rows.entry(leaf);
                rows.push(row.index());
                row.or_insert_with(|| (Vec::new(), failure()));
            }
        }
        rows
    }

    fn same(&self, old: Option<&Value>, new: Option<&Value>) -> bool {
        let only_root_differs = || {
            let [was, is] = self.locations?;
            let (old, new) = (was.restored(old?.as_str()?), is.restored(new?.as_str()?));
            Some(old == new || (old.contains(&was.root) && old.replace(&was.root, &is.root) == new))
        };
        old == new || only_root_differs() == Some(true)
    }

    fn collect(
        &self,
        path: VarPath,
        old: Option<&Value>,
        new: Option<&Value>,
        leaves: &mut Vec<Leaf>,
    ) {
        let can_descend = [old, new].into_iter().flatten().all(is_open);
        let are_maps = [old, new].into_iter().flatten().all(|value| value.as_map().is_some());
        let has_parts =
            [old, new].into_iter().flatten().any(|value| value.children().next().is_some());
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
            _ => leaves.push((
                path,
                old.map(|old| self.shown(old, 0)),
                new.map(|new| self.shown(new, 1)),
            )),
        }
    }

    /// A value without the temporary folder that its side is read from.
    fn shown(&self, value: &Value, side: usize) -> Value {
        let copy = self
            .locations
            .map(|locations| &locations[side])
            .filter(|location| location.copied.is_some());
        match (value.kind(), copy) {
            _ if !self.show_secrets && value.holds_secret() => self.shown(&value.masked(), side),
            (Kind::Str(text), Some(copy)) => match copy.restored(text) {
                Cow::Owned(text) => {
                    Value::from(text).at(value.origin()).secret_if(value.is_secret())
                }
                Cow::Borrowed(_) => value.clone(),
            },
            (Kind::List(_) | Kind::Map(_), Some(_)) => {
                value.map_children(|child| self.shown(child, side))
            }
            _ => value.clone(),
        }
    }

    /// Adds the table of later hosts.
    pub fn joined(mut self, later: Self) -> Self {
        for (leaf, (hosts, failure)) in later.rows {
            self.rows.entry(leaf).or_insert((Vec::new(), failure)).0.extend(hosts);
        }
        self.unresolved.extend(later.unresolved);
        self.is_unstable.extend(later.is_unstable.into_iter().filter(|(_, is)| *is));
        self
    }

    pub fn finish(self) -> Comparison {
        let change = |((path, before, after), (hosts, failure))| Change {
            path,
            before,
            after,
            hosts,
            failure,
        };
        let mut changes: Vec<Change> = self.rows.into_iter().map(change).collect();
        changes.sort_by_cached_key(|change| change.path.to_string());
        let unstable =
            self.is_unstable.into_iter().filter_map(|((path, _), is)| is.then_some(path));
        let unstable = unstable.collect::<IndexSet<_>>().into_iter().collect();
        Comparison {
            hosts: Vec::new(),
            changes,
            unstable,
            unresolved: self.unresolved.into_iter().collect(),
        }
    }
}

/// Whether two values share their content, which takes no walk to tell.
fn is_identical(a: Option<&Value>, b: Option<&Value>) -> bool {
    let Some((a, b)) = a.zip(b) else { return a.is_none() && b.is_none() };
    a.is_secret() == b.is_secret()
        && match (a.as_map().zip(b.as_map()), a.as_list().zip(b.as_list())) {
            (Some((a, b)), _) => ptr::eq(a, b),
            (_, Some((a, b))) => ptr::eq(a, b),
            _ => a == b,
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
            entries(old)
                .filter(move |(key, _)| find(new, key).is_none())
                .map(|(key, value)| (key, Some(value), None)),
        )
}
