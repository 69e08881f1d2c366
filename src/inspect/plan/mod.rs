//! What a playbook would do on each host, worked out without contacting one.

mod calls;
mod files;
mod json;
mod kubekey;
mod recorder;

use arcstr::ArcStr;

use crate::error::{Error, Result};
use crate::flow::{self, WalkOptions};
use crate::inventory::HostId;
use crate::store::Snapshot;
use crate::value::{Origin, Value};
pub(super) use calls::{calls_of, host_name, task_name, task_origin};
pub(super) use files::read as file_content;
pub(super) use recorder::Gaps;
use recorder::Recorder;

/// What narrows a plan, and whether it shows secrets.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// Only the tasks with one of these tags.
    pub tags: Vec<String>,
    /// Not the tasks with one of these tags.
    pub skip_tags: Vec<String>,
    /// Otherwise they come back masked, so that not even the grouping of hosts tells which secrets
    /// are equal.
    pub show_secrets: bool,
}

/// A playbook's tasks, in the order of a run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// The plays that have a task for some host.
    pub plays: Vec<PlannedPlay>,
    /// What would fail a run, apart from the errors of single calls. A missing role is one.
    pub faults: Vec<Error>,
    /// The includes that only a run can follow. What they bring is not in the plan.
    pub unfollowed: Vec<Error>,
}

/// One play of a [`Plan`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlannedPlay {
    /// Its place in the playbook, from 1.
    pub number: usize,
    /// Its name, or else its hosts.
    pub name: String,
    /// Its tasks and notified handlers.
    pub tasks: Vec<PlannedTask>,
}

/// One task, on all the hosts that reach it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlannedTask {
    /// Its name or else its module, after its role's name.
    pub name: String,
    /// Its module.
    pub module: String,
    /// Where it is written.
    pub origin: Origin,
    /// Whether it is a handler.
    pub is_handler: bool,
    /// What it does, once for the hosts that agree.
    pub outcomes: Vec<Outcome>,
}

/// What a task does on each of some hosts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The hosts.
    pub hosts: Vec<ArcStr>,
    /// One for each item of its loop, or one alone if it has no loop.
    pub calls: Vec<Call>,
}

/// Whether something runs on a host that gets so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Runs {
    /// It is skipped.
    #[default]
    Wont,
    /// Only a run can tell.
    May,
    /// It runs.
    Will,
}

/// One call of a module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Call {
    /// The loop's item.
    pub item: Option<Value>,
    /// Whether it is made.
    pub runs: Runs,
    /// The host under `delegate_to`.
    pub delegate: Option<Value>,
    /// The rendered arguments, or null. A part that only a run knows is
    /// `{"__unresolved": <its text>}`.
    pub arguments: Value,
    /// What `template` or `copy` writes.
    pub files: Vec<WrittenFile>,
    /// Why it only may run, and why a part of it is unknown.
    pub unknown: Vec<String>,
    /// Why it fails if it is made.
    pub error: Option<String>,
}

/// A file on the host, as a task leaves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct WrittenFile {
    /// Its path, which may be unresolved as an argument may.
    pub path: Value,
    /// Its text. For a binary or very large file, a map of its `size` and `sha256`.
    pub content: Value,
    /// Whether all of the content is known. Otherwise `<unknown>` stands for each part that isn't.
    pub is_known: bool,
}

/// The plan of the snapshot's playbook. `limit` narrows the plays, as it does in a run. The tasks
/// of `hidden` hosts take effect, but aren't listed.
pub(crate) fn plan(
    snapshot: &Snapshot,
    limit: Option<String>,
    hidden: &[HostId],
    options: &PlanOptions,
) -> Result<Plan> {
    let Some(playbook) = snapshot.playbook() else {
        return Err(Error::invalid("a plan needs a playbook among the project's sources"));
    };
    let walk = WalkOptions {
        limit,
        tags: options.tags.clone(),
        skip_tags: options.skip_tags.clone(),
        stops_at_guards: true,
        ..WalkOptions::default()
    };
    let mut recorder = Recorder::new(hidden, options.show_secrets);
    flow::walk(snapshot, playbook, &walk, &mut recorder)?;
    Ok(recorder.finish())
}

impl Plan {
    /// Whether it has a fault, or a call that is certain to fail.
    pub fn fails(&self) -> bool {
        let mut calls = self.outcomes().flat_map(|outcome| &outcome.calls);
        !self.faults.is_empty() || calls.any(|call| call.runs == Runs::Will && call.error.is_some())
    }

    /// The outcomes of all its tasks.
    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.plays.iter().flat_map(|play| &play.tasks).flat_map(|task| &task.outcomes)
    }
}

impl Outcome {
    /// Whether any of its calls is made.
    pub fn runs(&self) -> Runs {
        Runs::of(&self.calls)
    }
}

impl Runs {
    pub(super) fn of(calls: &[Call]) -> Self {
        calls.iter().map(|call| call.runs).max().unwrap_or(Self::Wont)
    }

    /// Its name in the JSON forms.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wont => "wont",
            Self::May => "may",
            Self::Will => "will",
        }
    }
}

impl Call {
    fn values(&self) -> impl Iterator<Item = &Value> {
        let of_files = self.files.iter().flat_map(|file| [&file.path, &file.content]);
        self.item.iter().chain(&self.delegate).chain([&self.arguments]).chain(of_files)
    }

    pub(super) fn holds_secret(&self) -> bool {
        self.values().any(Value::holds_secret)
    }

    fn change_values(&mut self, change: impl Fn(&Value) -> Value) {
        let of_files = self.files.iter_mut().flat_map(|file| [&mut file.path, &mut file.content]);
        let own = self.item.iter_mut().chain(&mut self.delegate).chain([&mut self.arguments]);
        for value in own.chain(of_files) {
            *value = change(value);
        }
    }
}
