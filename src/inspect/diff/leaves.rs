//! Finds the leaves in which two values differ.

use super::location::Location;
use crate::inspect::{is_open, step_to};
use crate::value::{Map, Step, Value, VarPath};

/// A path, and what each side has there.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Leaf {
    pub path: VarPath,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

pub(super) struct Comparer {
    pub before: Location,
    pub after: Location,
    pub show_secrets: bool,
}

impl Comparer {
    /// The leaves at or under `path` that differ.
    pub fn leaves(&self, path: VarPath, old: Option<&Value>, new: Option<&Value>) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        if !self.is_same(old, new) {
            self.collect(path, old, new, &mut leaves);
        }
        leaves
    }

    fn is_same(&self, old: Option<&Value>, new: Option<&Value>) -> bool {
        if old == new {
            return true;
        }
        match (old.and_then(Value::as_str), new.and_then(Value::as_str)) {
            (Some(old), Some(new)) => self.before.means_the_same(old, &self.after, new),
            _ => false,
        }
    }

    fn collect(
        &self,
        path: VarPath,
        old: Option<&Value>,
        new: Option<&Value>,
        out: &mut Vec<Leaf>,
    ) {
        let present = || [old, new].into_iter().flatten();
        if present().all(is_open) {
            if let (Some(old), Some(new)) =
                (old.and_then(Value::as_list), new.and_then(Value::as_list))
                && old.len() == new.len()
            {
                for (index, (old, new)) in (0..).zip(old.iter().zip(new)) {
                    if !self.is_same(Some(old), Some(new)) {
                        self.collect(path.join(Step::Index(index)), Some(old), Some(new), out);
                    }
                }
                return;
            }
            // An empty map that comes or goes has no key to show it by.
            if present().all(|value| value.as_map().is_some())
                && present().any(|map| map.children().next().is_some())
            {
                let empty = Map::new();
                let [old, new] = [old, new].map(|it| it.and_then(Value::as_map).unwrap_or(&empty));
                visit_keys(old, new, |key, old, new| {
                    if !self.is_same(old, new) {
                        self.collect(path.join(step_to(key)), old, new, out);
                    }
                });
                return;
            }
        }
        let before = old.map(|value| self.shown(value, &self.before));
        let after = new.map(|value| self.shown(value, &self.after));
        out.push(Leaf { path, before, after });
    }

    /// A value of the earlier side, as it would be where the later side is.
    pub fn moved(&self, old: &Value) -> Value {
        self.before.moved(old, &self.after)
    }

    pub fn shown(&self, value: &Value, location: &Location) -> Value {
        if self.show_secrets {
            location.restored(value)
        } else {
            location.restored(&value.masked())
        }
    }
}

/// Visits each key of either map, with its value in each.
pub(super) fn visit_keys<'m>(
    old: &'m Map,
    new: &'m Map,
    mut visit: impl FnMut(&'m Value, Option<&'m Value>, Option<&'m Value>),
) {
    // The usual case, which needs no hashing.
    if old.keys().eq(new.keys()) {
        for ((key, old), new) in old.iter().zip(new.values()) {
            visit(key, Some(old), Some(new));
        }
        return;
    }
    for (key, value) in new.iter() {
        visit(key, old.get_key(key), Some(value));
    }
    for (key, value) in old.iter() {
        if new.get_key(key).is_none() {
            visit(key, Some(value), None);
        }
    }
}
