//! Gathers the leaves that differ, with one row for the hosts that share a change.

use std::collections::BTreeSet;

use arcstr::ArcStr;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::leaves::{Comparer, Leaf, visit_keys};
use super::{Change, Comparison};
use crate::error::Error;
use crate::store::Resolved;
use crate::value::{Value, VarPath};

#[derive(Default)]
pub(super) struct Table {
    rows: IndexMap<Leaf, Row, RandomState>,
    unstable: IndexSet<VarPath, RandomState>,
    unresolved: BTreeSet<String>,
    /// By the variable's position. Most values are shared among hosts, and so compared only once.
    recent: Vec<Recent>,
}

struct Row {
    hosts: Vec<ArcStr>,
    failure: Option<Error>,
}

/// The values that a variable last had, and the rows of the leaves in which they differ.
#[derive(Default)]
struct Recent {
    name: ArcStr,
    old: Option<Value>,
    new: Option<Value>,
    rows: Vec<usize>,
}

impl Recent {
    fn holds(&self, name: &ArcStr, old: Option<&Value>, new: Option<&Value>) -> bool {
        self.name == *name && is_shared(self.old.as_ref(), old) && is_shared(self.new.as_ref(), new)
    }
}

impl Table {
    /// Adds what differs for `hosts`, apart from each leaf that `differs_by_chance`.
    pub fn add(
        &mut self,
        comparer: &Comparer,
        hosts: &[ArcStr],
        [before, after]: [&Resolved; 2],
        mut differs_by_chance: impl FnMut(&VarPath) -> bool,
    ) {
        for name in after.failures.iter().filter_map(Error::variable) {
            if !self.unresolved.contains(name) {
                self.unresolved.insert(name.to_owned());
            }
        }
        let mut position = 0;
        visit_keys(&before.values, &after.values, |name, old, new| {
            position += 1;
            let is_scalar = old.is_some_and(|old| old.children().next().is_none());
            if is_scalar && old == new {
                return;
            }
            let Some(name) = name.as_written() else { return };
            if self.recent.len() < position {
                self.recent.resize_with(position, Recent::default);
            }
            if !self.recent[position - 1].holds(name, old, new) {
                let leaves = comparer.leaves(VarPath::variable(name), old, new);
                let rows = leaves.into_iter().map(|leaf| self.row_of(leaf, after)).collect();
                self.recent[position - 1] =
                    Recent { name: name.clone(), old: old.cloned(), new: new.cloned(), rows };
            }
            for &index in &self.recent[position - 1].rows {
                let Some((leaf, row)) = self.rows.get_index_mut(index) else { continue };
                if differs_by_chance(&leaf.path) {
                    self.unstable.insert(leaf.path.clone());
                } else if !row.hosts.ends_with(hosts) {
                    // A host may meet the same change in several plays.
                    row.hosts.extend_from_slice(hosts);
                }
            }
        });
    }

    /// The index of a leaf's row, which starts with no hosts.
    fn row_of(&mut self, leaf: Leaf, after: &Resolved) -> usize {
        let name = leaf.path.name().clone();
        let entry = self.rows.entry(leaf);
        let index = entry.index();
        entry.or_insert_with(|| {
            let failure = after.failures.iter().find(|error| error.variable() == Some(&name));
            Row { hosts: Vec::new(), failure: failure.cloned() }
        });
        index
    }

    /// Adds the table of later hosts.
    pub fn append(&mut self, later: Self) {
        for (leaf, row) in later.rows {
            match self.rows.get_mut(&leaf) {
                Some(known) => known.hosts.extend(row.hosts),
                None => {
                    self.rows.insert(leaf, row);
                }
            }
        }
        self.unstable.extend(later.unstable);
        self.unresolved.extend(later.unresolved);
    }

    /// Puts its rows into `comparison`.
    pub fn finish(self, comparison: Comparison) -> Comparison {
        let mut changes = Vec::new();
        for (Leaf { path, before, after }, Row { hosts, failure }) in self.rows {
            if !hosts.is_empty() {
                changes.push(Change { path, before, after, hosts, failure });
            }
        }
        changes.sort_by_cached_key(|change| change.path.to_string());
        Comparison {
            changes,
            unstable: self.unstable.into_iter().collect(),
            unresolved: self.unresolved.into_iter().collect(),
            ..comparison
        }
    }
}

/// Whether two values have one content, which takes no walk to tell.
fn is_shared(a: Option<&Value>, b: Option<&Value>) -> bool {
    let (Some(a), Some(b)) = (a, b) else { return a.is_none() && b.is_none() };
    if a.is_secret() != b.is_secret() {
        return false;
    }
    match (a.address(), b.address()) {
        (Some(a), Some(b)) => a == b,
        _ => a == b,
    }
}
