//! What a run tells the program that started it. Secrets in an event are already masked, but its
//! text may come from a host, and hold control characters.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::Error;
use crate::format::{JsonOptions, python_json};
use crate::value::{Kind, Map, Origin, Value};

/// Where a run's events go, and who answers its questions. Several threads call it at once.
pub trait Console: Sync {
    /// Takes one event.
    fn show(&self, event: Event<'_>);

    /// Asks for a line, which is shown as it is typed if `echo` is true. `None` means that nobody
    /// is there.
    fn ask(&self, _prompt: &str, _echo: bool) -> Option<String> {
        None
    }
}

/// One thing that happens in a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A play with this name starts, or its next `serial` batch does.
    Play(&'a str),
    /// The play names no host.
    NoHostsMatched,
    /// So many hosts failed that the play stops for the rest.
    NoHostsLeft,
    /// A task starts.
    Task(&'a Title),
    /// A host begins a task.
    HostStarted {
        /// The task.
        task: &'a Title,
        /// The host.
        host: &'a str,
    },
    /// A host is done with a task. Unlike a result, this is told also if a stdout callback prints
    /// the run.
    HostEnded {
        /// The task.
        task: &'a Title,
        /// The host.
        host: &'a str,
        /// The play's number in its playbook, from 1.
        play: usize,
        /// How the host failed, unless that is ignored or a `rescue` follows.
        failure: Option<Status>,
    },
    /// One item of a task's loop ends on one host.
    Item(&'a Report<'a>),
    /// A task ends on one host.
    Result(&'a Report<'a>),
    /// A task's `until` doesn't hold yet.
    Retry {
        /// The task.
        task: &'a Title,
        /// The host.
        host: &'a str,
        /// How many more times it may run.
        left: u64,
    },
    /// A dynamic include brings in tasks.
    Included {
        /// The include.
        task: &'a Title,
        /// The file or the role.
        name: &'a str,
        /// The hosts that run them.
        hosts: &'a [&'a str],
        /// The label of the include's item, if it loops.
        item: Option<&'a Value>,
    },
    /// A line for the person watching, such as how long a pause lasts.
    Note(&'a str),
    /// What a callback or an action plugin printed.
    Printed {
        /// With its line ends, and perhaps colours.
        text: &'a str,
        /// Whether it went to standard error.
        is_stderr: bool,
    },
    /// Something is amiss, but the run goes on.
    Warning(&'a Error),
    /// The playbook ends.
    Recap(&'a Summary),
}

/// How a task is announced.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Title {
    /// Its rendered name or else its module, after its role's name.
    pub name: String,
    /// Its module.
    pub module: String,
    /// Where it is written.
    pub origin: Origin,
    /// Whether it is a handler.
    pub is_handler: bool,
    /// Whether all hosts reach it together. Otherwise its events mingle with other tasks'.
    pub in_lockstep: bool,
}

/// How a task or an item ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It changed nothing.
    Ok,
    /// It changed something.
    Changed,
    /// It didn't run.
    Skipped,
    /// It failed.
    Failed,
    /// The host could not be reached.
    Unreachable,
}

impl Status {
    pub(super) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Unreachable)
    }
}

/// The end of a task, or of one item, on one host.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report<'a> {
    /// The task.
    pub task: &'a Title,
    /// The host.
    pub host: &'a str,
    /// The host that it ran on instead, under `delegate_to`.
    pub delegate: Option<&'a str>,
    /// How it ended.
    pub status: Status,
    /// Whether the host goes on although it failed or was unreachable.
    pub is_ignored: bool,
    /// The item's label.
    pub item: Option<Value>,
    /// Whether it sums up a loop whose items were each reported.
    pub sums_up_items: bool,
    /// The result. It is there for a failure, a prominent result, under `-v`, or with
    /// `full_results`.
    pub result: Option<Value>,
    /// Whether showing the result is the task's purpose, as with `debug`.
    pub is_prominent: bool,
    /// What changed, as a unified diff.
    pub diff: Option<String>,
    /// The fault in the playbook that failed it, if there is one.
    pub error: Option<Error>,
}

/// One host's row of the recap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is the column of that name")]
pub struct Counts {
    pub ok: u64,
    pub changed: u64,
    pub unreachable: u64,
    pub failed: u64,
    pub skipped: u64,
    pub rescued: u64,
    pub ignored: u64,
}

/// How a run has gone so far.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The counts of each host that a task ended on.
    pub hosts: BTreeMap<String, Counts>,
    /// What `set_stats` gathered for the whole run; null if nothing.
    pub stats: Value,
    /// What `set_stats` gathered for each host.
    pub host_stats: BTreeMap<String, Value>,
    /// Whether a host failed for good.
    pub any_failed: bool,
    /// Whether a host stayed unreachable.
    pub any_unreachable: bool,
    /// Whether the run was stopped.
    pub was_cancelled: bool,
}

impl Summary {
    /// The code that `ansible-playbook` would exit with.
    pub fn exit_code(&self) -> u8 {
        if self.was_cancelled {
            99
        } else if self.any_unreachable {
            4
        } else if self.any_failed {
            2
        } else {
            0
        }
    }
}

/// A result as Ansible prints it: JSON with sorted keys, on one line or indented.
#[doc(hidden)]
pub fn json_text(value: &Value, is_indented: bool) -> String {
    let options = JsonOptions {
        indent: if is_indented { Some("    ".into()) } else { None },
        sort_keys: true,
        ensure_ascii: false,
        allow_nan: false,
        ..JsonOptions::default()
    };
    if let Ok(text) = python_json(value, &options) {
        return text;
    }
    match python_json(&as_json(value), &options) {
        Ok(text) => text,
        Err(error) => format!("(a value that can't be shown: {})", error.message()),
    }
}

/// The same value, with text in place of what JSON can't hold.
fn as_json(value: &Value) -> Value {
    match value.kind() {
        Kind::Map(map) => {
            map.iter().map(|(key, item)| (key.text(), as_json(item))).collect::<Map>().into()
        }
        Kind::List(_) => value.map_children(as_json),
        Kind::Float(number) if number.is_finite() => value.clone(),
        Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::BigInt(_) => value.clone(),
        _ => value.text().into(),
    }
}
