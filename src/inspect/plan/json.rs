//! The JSON form of a plan.

use super::{Call, Outcome, Plan, PlannedPlay, PlannedTask, WrittenFile};
use crate::error::Error;
use crate::inspect::place_entries;
use crate::value::{Map, Value};

impl Plan {
    /// The JSON form: `plays`, `faults` and `unfollowed`.
    pub fn to_value(&self) -> Value {
        let mut plan = Map::new();
        plan.insert("plays", self.plays.iter().map(play).collect::<Value>());
        plan.insert("faults", self.faults.iter().map(gap).collect::<Value>());
        plan.insert("unfollowed", self.unfollowed.iter().map(gap).collect::<Value>());
        plan.into()
    }
}

fn gap(error: &Error) -> Map {
    let mut row = Map::from_iter([("message", error.message())]);
    row.extend(place_entries(error.origin()));
    row
}

fn play(play: &PlannedPlay) -> Map {
    let mut row = Map::from_iter([("number", play.number)]);
    row.insert("name", &play.name);
    row.insert("tasks", play.tasks.iter().map(task).collect::<Value>());
    row
}

fn task(task: &PlannedTask) -> Map {
    let mut row = Map::from_iter([("name", &task.name), ("module", &task.module)]);
    row.extend(place_entries(task.origin));
    row.insert("handler", task.is_handler);
    row.insert("outcomes", task.outcomes.iter().map(outcome).collect::<Value>());
    row
}

fn outcome(outcome: &Outcome) -> Map {
    let mut row = Map::from_iter([("hosts", outcome.hosts.iter().collect::<Value>())]);
    row.insert("runs", outcome.runs().name());
    row.insert("calls", outcome.calls.iter().map(call).collect::<Value>());
    row
}

fn call(call: &Call) -> Map {
    let mut row = Map::new();
    if let Some(item) = &call.item {
        row.insert("item", item);
    }
    row.insert("runs", call.runs.name());
    if let Some(delegate) = &call.delegate {
        row.insert("delegate", delegate);
    }
    if !call.arguments.is_null() {
        row.insert("arguments", &call.arguments);
    }
    if !call.files.is_empty() {
        row.insert("files", call.files.iter().map(file).collect::<Value>());
    }
    if !call.unknown.is_empty() {
        row.insert("unknown", call.unknown.iter().collect::<Value>());
    }
    if let Some(error) = &call.error {
        row.insert("error", error);
    }
    row
}

fn file(file: &WrittenFile) -> Map {
    let mut row = Map::from_iter([("path", &file.path), ("content", &file.content)]);
    row.insert("known", file.is_known);
    row
}
