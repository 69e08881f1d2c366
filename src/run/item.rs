//! The result of a task on one host, or of one item of its loop, while it is being worked out.

use super::Status;
use super::actions::Stats;
use super::includes::IncludeRequest;
use super::secrets::{SecretTexts, wholly_secret};
use crate::error::{Error, ErrorKind};
use crate::flow::Write;
use crate::playbook::Task;
use crate::value::{Map, Value, python};

/// The fields that say how a task ended. The output shows that even under `no_log`.
const STATUS_FIELDS: [&str; 4] = ["changed", "failed", "skipped", "unreachable"];

#[derive(Default)]
pub(super) struct ItemResult {
    /// What the module returned, and what the run adds to that.
    pub fields: Map,
    pub effects: Effects,
    /// The module's arguments, once they are rendered.
    pub args: Option<Map>,
    /// The task's keywords as they were rendered, if a `rescue` may need them.
    pub keywords: Map,
    pub delegate: Option<Value>,
    /// The item's label.
    pub label: Option<Value>,
    /// The fault in the playbook that failed it.
    pub error: Option<Error>,
    /// Those of its host and its delegate, to keep out of the report.
    pub passwords: Vec<String>,
    pub no_log: bool,
    pub shows_diff: bool,
    pub ignores_errors: bool,
    pub ignores_unreachable: bool,
    /// Whether showing the result is the module's purpose.
    pub is_prominent: bool,
    /// Whether it is the result of a whole loop, whose items were each reported.
    pub sums_up_items: bool,
}

/// What a task asks for besides its result. It happens only if the task succeeds.
#[derive(Default)]
pub(super) struct Effects {
    pub writes: Vec<Write>,
    pub stats: Vec<Stats>,
    /// The handlers and topics to notify, if the task changed something.
    pub notified: Vec<Value>,
    pub includes: Vec<IncludeRequest>,
}

impl Effects {
    pub fn append(&mut self, later: Self) {
        for write in later.writes {
            write.add_to(&mut self.writes);
        }
        self.stats.extend(later.stats);
        self.notified.extend(later.notified);
        self.includes.extend(later.includes);
    }
}

impl ItemResult {
    /// Whether a field is there, and true.
    pub fn is(&self, field: &str) -> bool {
        self.fields.get(field).is_some_and(python::truthy)
    }

    pub fn status(&self) -> Status {
        // `failed_when` has the last word, even when `until` runs out and marks the result as
        // failed.
        let has_failed = match self.fields.get("failed_when_result") {
            Some(verdict) => python::truthy(verdict),
            None => self.is("failed"),
        };
        if self.is("unreachable") {
            Status::Unreachable
        } else if has_failed {
            Status::Failed
        } else if self.is("skipped") {
            Status::Skipped
        } else if self.is("changed") {
            Status::Changed
        } else {
            Status::Ok
        }
    }

    pub fn is_ignored(&self) -> bool {
        match self.status() {
            Status::Failed => self.ignores_errors,
            Status::Unreachable => self.ignores_unreachable,
            Status::Ok | Status::Changed | Status::Skipped => false,
        }
    }

    pub fn skip(&mut self, false_condition: Value) {
        self.fields.insert("changed", false);
        self.fields.insert("skipped", true);
        self.fields.insert("skip_reason", "Conditional result was False");
        self.fields.insert("false_condition", false_condition);
    }

    pub fn fail(&mut self, error: Error) {
        let is_unreachable = error.kind() == ErrorKind::Unreachable;
        self.fields.remove("skipped");
        self.fields.remove("failed_when_result");
        self.fields.insert(if is_unreachable { "unreachable" } else { "failed" }, true);
        self.fields.insert("msg", error.message());
        self.fields.insert("changed", self.is("changed"));
        self.is_prominent = false;
        // An unreachable host is no fault in the playbook.
        self.error = if is_unreachable { None } else { Some(error) };
    }

    /// The result as later tasks read it.
    pub fn registered(&self, known: &SecretTexts) -> Value {
        let mut fields = self.fields.clone();
        for (name, value) in fields.iter_mut() {
            let name = name.text();
            // Each of a loop's results was marked under its own `no_log`.
            if !(STATUS_FIELDS.contains(&&*name) || (self.sums_up_items && name == "results")) {
                *value = if self.no_log { wholly_secret(value) } else { known.mark(value) };
            }
        }
        Value::from(fields).unsafe_if(true)
    }

    /// What the task's own conditions and later items can read before the store has it.
    pub fn new_variables(&self, task: &Task, known: &SecretTexts) -> Map {
        let mut variables = Map::new();
        for write in &self.effects.writes {
            if let Write::Variables { vars, delegate: None, .. } = write {
                variables.extend(vars.cloned());
            }
        }
        if let Some(name) = &task.register {
            variables.insert(name, self.registered(known));
        }
        variables
    }
}
