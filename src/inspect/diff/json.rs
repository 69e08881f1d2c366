//! The JSON form of a comparison.

use super::{Change, Comparison, Detail, FileChange, HostChange, Hunk, TaskChange};
use crate::error::Error;
use crate::inspect::place_entries;
use crate::value::{Map, Value};

impl Comparison {
    /// The JSON form: one list of rows. A host that comes or goes is a change of its
    /// `inventory_hostname`. With a playbook, each row has a `kind`.
    pub fn to_value(&self) -> Value {
        let mut rows = Vec::new();
        let mut add = |kind: &str, mut row: Map| {
            if self.is_of_playbook {
                row.insert("kind", kind);
            }
            rows.push(Value::from(row));
        };
        for host in &self.hosts {
            add("host", host_row(host));
        }
        for change in &self.changes {
            add("variable", variable_row(change));
        }
        for task in &self.tasks {
            if task.before != task.after {
                add("task", task_row(task));
            }
            for detail in &task.details {
                add("argument", detail_row(task, detail));
            }
        }
        for file in &self.files {
            add(if file.is_source { "source" } else { "file" }, file_row(file));
        }
        for (side, faults) in [("before", &self.old_faults), ("after", &self.new_faults)] {
            for fault in faults {
                add("fault", fault_row(side, fault));
            }
        }
        rows.into()
    }
}

/// The keys that rows of every kind have.
fn row(
    path: impl Into<Value>,
    [before, after]: [Option<Value>; 2],
    hosts: &[arcstr::ArcStr],
) -> Map {
    let mut row = Map::from_iter([("path", path.into())]);
    if let Some(before) = before {
        row.insert("before", before);
    }
    if let Some(after) = after {
        row.insert("after", after);
    }
    row.insert("hosts", hosts.iter().collect::<Value>());
    row
}

fn host_row(change: &HostChange) -> Map {
    let (event, name, sides) = match change {
        HostChange::Added(name) => ("added", name, [None, Some(name.into())]),
        HostChange::Removed(name) => ("removed", name, [Some(name.into()), None]),
    };
    let mut row = row("inventory_hostname", sides, std::slice::from_ref(name));
    row.insert("host", event);
    row
}

fn variable_row(change: &Change) -> Map {
    let sides = [change.before.clone(), change.after.clone()];
    let mut row = row(change.path.to_string(), sides, &change.hosts);
    if let Some(error) = &change.failure {
        row.insert("error", error.message());
    }
    row
}

fn task_row(task: &TaskChange) -> Map {
    let sides = [task.before, task.after].map(|runs| Some(runs.name().into()));
    let mut row = row(&task.name, sides, &task.hosts);
    row.extend(place_entries(task.origin));
    row
}

fn detail_row(task: &TaskChange, detail: &Detail) -> Map {
    let sides = [detail.before.clone(), detail.after.clone()];
    let mut row = row(detail.path.to_string(), sides, &task.hosts);
    row.insert("task", &task.name);
    if let Some(item) = &detail.item {
        row.insert("item", item);
    }
    row.extend(place_entries(task.origin));
    row
}

fn file_row(file: &FileChange) -> Map {
    let side = |is_there: bool, lines: fn(&Hunk) -> &[String]| {
        let text: String = file.hunks.iter().flat_map(lines).map(String::as_str).collect();
        if is_there { Some(text.into()) } else { None }
    };
    let sides =
        [side(file.was_there, |hunk| &hunk.before), side(file.is_there, |hunk| &hunk.after)];
    let mut row = row(&file.path, sides, &file.hosts);
    row.insert("hunks", file.hunks.iter().map(hunk).collect::<Value>());
    row
}

fn hunk(hunk: &Hunk) -> Map {
    let mut row = Map::from_iter([("line", hunk.line)]);
    row.insert("before", hunk.before.iter().collect::<Value>());
    row.insert("after", hunk.after.iter().collect::<Value>());
    row
}

fn fault_row(side: &str, fault: &Error) -> Map {
    let mut row = row(fault.origin().to_string(), [None, None], &[]);
    row.insert(side, fault.message());
    row
}
