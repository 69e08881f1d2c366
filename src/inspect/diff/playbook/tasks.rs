//! The tasks that start or stop running, or that run in another way.

use std::sync::Arc;

use arcstr::ArcStr;
use indexmap::IndexMap;

use super::align::{Key, align, likeness};
use super::record::TaskRecord;
use crate::inspect::diff::leaves::{Comparer, visit_keys};
use crate::inspect::plan::{Call, Runs};
use crate::value::{Map, Origin, Value, VarPath};

/// One task that changes in the same way on each of some hosts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TaskChange {
    /// Its name or else its module, after its role's name.
    pub name: String,
    /// Where it is written, on the later side if that has it.
    pub origin: Origin,
    /// Whether it ran. A task that a side doesn't have won't run there.
    pub before: Runs,
    /// Whether it runs now.
    pub after: Runs,
    /// What else differs, if it can run on both sides.
    pub details: Vec<Detail>,
    /// The hosts that it happens on.
    pub hosts: Vec<ArcStr>,
}

/// An argument, a keyword or a loop's item that differs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Detail {
    /// Which, such as `args.mode`, `become` or `item`.
    pub path: VarPath,
    /// The loop's item that it belongs to.
    pub item: Option<Value>,
    /// The value before, if there was one.
    pub before: Option<Value>,
    /// The value after, if there is one.
    pub after: Option<Value>,
}

#[derive(Default)]
pub(super) struct TaskTable {
    rows: IndexMap<TaskChange, Vec<ArcStr>>,
}

impl TaskTable {
    pub fn add(&mut self, comparer: &Comparer, host: &ArcStr, [old, new]: [&[Arc<TaskRecord>]; 2]) {
        let keys: [Key<Arc<TaskRecord>>; 3] = [
            // Tasks without a name share one, so their arguments come first.
            |task| likeness((&task.name, arguments(task))),
            |task| likeness(&task.name),
            |task| likeness((task.keywords.get("module"), arguments(task))),
        ];
        for (old, new) in align(old, new, &keys) {
            let Some(task) = new.or(old) else { continue };
            let [before, after] =
                [old, new].map(|task| task.map_or(Runs::Wont, |task| Runs::of(&task.calls)));
            let details = match (old, new) {
                (Some(old), Some(new)) => details(comparer, old, new),
                _ => Vec::new(),
            };
            if before == after && details.is_empty() {
                continue;
            }
            let (name, origin) = (task.name.clone(), task.origin);
            let change = TaskChange { name, origin, before, after, details, hosts: Vec::new() };
            let hosts = self.rows.entry(change).or_default();
            if hosts.last() != Some(host) {
                hosts.push(host.clone());
            }
        }
    }

    pub fn finish(self) -> Vec<TaskChange> {
        self.rows.into_iter().map(|(change, hosts)| TaskChange { hosts, ..change }).collect()
    }
}

fn arguments(task: &TaskRecord) -> Vec<&Value> {
    task.calls.iter().map(|call| &call.arguments).collect()
}

fn details(comparer: &Comparer, old: &TaskRecord, new: &TaskRecord) -> Vec<Detail> {
    let mut details = Vec::new();
    let mut add = |item: Option<&Value>, old: &Map, new: &Map| {
        visit_keys(old, new, |name, old, new| {
            for leaf in comparer.leaves(VarPath::variable(&*name.text()), old, new) {
                let item = item.map(|item| comparer.shown(item, &comparer.after));
                details.push(Detail {
                    path: leaf.path,
                    item,
                    before: leaf.before,
                    after: leaf.after,
                });
            }
        });
    };
    let [old_name, new_name] = [old, new].map(|task| Map::from_iter([("name", &task.name)]));
    add(None, &old_name, &new_name);
    add(None, &old.keywords, &new.keywords);
    // What only one side leaves undecided shows in the calls.
    let [mut old_undecided, mut new_undecided] = [old, new].map(|task| task.undecided.clone());
    old_undecided.retain(|name, _| new.undecided.get_key(name).is_some());
    new_undecided.retain(|name, _| old.undecided.get_key(name).is_some());
    add(None, &old_undecided, &new_undecided);

    let runs_alike = Runs::of(&old.calls) == Runs::of(&new.calls);
    for pair in align(&old.calls, &new.calls, &[|call| likeness(&call.item), |_| 0]) {
        match pair {
            (Some(old), Some(new)) => {
                let [was, is] = [old, new].map(|call| described(call, runs_alike));
                let item = if old.item == new.item { new.item.as_ref() } else { None };
                add(item, &was, &is);
            }
            (old, new) => add(None, &item_of(old), &item_of(new)),
        }
    }
    details
}

fn item_of(call: Option<&Call>) -> Map {
    call.and_then(|call| call.item.as_ref()).map(|item| ("item", item)).into_iter().collect()
}

/// Whether an item runs is worth a row only if the task's own row doesn't say so.
fn described(call: &Call, with_runs: bool) -> Map {
    let mut fields = item_of(Some(call));
    if with_runs {
        fields.insert("runs", call.runs.name());
    }
    if let Some(delegate) = &call.delegate {
        fields.insert("delegate_to", delegate);
    }
    if !call.arguments.is_null() {
        fields.insert("args", &call.arguments);
    }
    if let Some(error) = &call.error {
        fields.insert("error", error);
    }
    fields
}
