//! What one side's walk is compared by.

use std::sync::Arc;

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::sources::Sources;
use super::variables::{View, Views};
use crate::error::{Error, Result};
use crate::flow::{self, PlayEnd, Step, Visitor, WalkOptions};
use crate::inspect::diff::Side;
use crate::inspect::plan::{Call, Gaps, Runs, calls_of, host_name, task_name, task_origin};
use crate::inventory::HostId;
use crate::playbook::{Keyword, Role, Task};
use crate::value::{Map, Origin, Value};

/// The inherited keywords that change what a task does, and that no call shows.
const COMPARED_KEYWORDS: &[Keyword] = &[
    Keyword::AnyErrorsFatal,
    Keyword::Become,
    Keyword::BecomeExe,
    Keyword::BecomeFlags,
    Keyword::BecomeMethod,
    Keyword::BecomeUser,
    Keyword::CheckMode,
    Keyword::Connection,
    Keyword::DelegateFacts,
    Keyword::IgnoreErrors,
    Keyword::IgnoreUnreachable,
    Keyword::NoLog,
    Keyword::Notify,
    Keyword::Port,
    Keyword::RemoteUser,
    Keyword::RunOnce,
    Keyword::Throttle,
    Keyword::Timeout,
];

/// The same among a task's own keywords.
const COMPARED_FIELDS: &[&str] =
    &["register", "changed_when", "failed_when", "until", "retries", "delay", "async", "poll"];

#[derive(Default)]
pub(super) struct Record {
    pub hosts: IndexMap<ArcStr, HostRecord>,
    pub sources: Sources,
    pub gaps: Gaps,
}

#[derive(Default)]
pub(super) struct HostRecord {
    /// The tasks that will or may run, in order.
    pub tasks: Vec<Arc<TaskRecord>>,
    pub views: Vec<View>,
}

#[derive(Clone, PartialEq)]
pub(super) struct TaskRecord {
    pub name: String,
    pub origin: Origin,
    /// Its module and keywords, as written.
    pub keywords: Map,
    /// What decides the parts that its calls don't show, as written. Empty if they show all.
    pub undecided: Map,
    pub calls: Vec<Call>,
}

impl Record {
    /// Walks a side's playbook. Hosts that only the playbook names, such as localhost, count if all
    /// of the inventory's are selected.
    pub fn of(side: Side, hosts: &HashSet<HostId>) -> Result<Self> {
        let Some(playbook) = side.snapshot.playbook() else { return Ok(Self::default()) };
        let listed: HashSet<_> = side.snapshot.inventory().hosts().collect();
        let mut recorder = Recorder {
            record: Self::default(),
            takes_unlisted: side.hosts.len() >= listed.len(),
            hosts,
            listed,
            only_play: side.snapshot.chosen_play(),
            views: Views::default(),
            latest: HashMap::default(),
            entered_roles: HashMap::default(),
        };
        flow::walk(side.snapshot, playbook, &WalkOptions::default(), &mut recorder)?;
        Ok(recorder.record)
    }
}

struct Recorder<'h> {
    record: Record,
    hosts: &'h HashSet<HostId>,
    listed: HashSet<HostId>,
    takes_unlisted: bool,
    only_play: Option<usize>,
    views: Views,
    /// Each task's last record, which the next host shares if it agrees.
    latest: HashMap<Origin, Arc<TaskRecord>>,
    /// By a host and a role's address. Holding the role keeps that address its own.
    entered_roles: HashMap<(HostId, usize), Arc<Role>>,
}

impl Recorder<'_> {
    fn skips(&self, play_number: usize) -> bool {
        self.only_play.is_some_and(|only| only != play_number)
    }

    fn shared(&mut self, origin: Origin, task: TaskRecord) -> Arc<TaskRecord> {
        // Equality doesn't tell a secret from the same plain text.
        if task.calls.iter().any(Call::holds_secret) {
            return Arc::new(task);
        }
        match self.latest.get(&origin) {
            Some(latest) if **latest == task => latest.clone(),
            _ => {
                let task = Arc::new(task);
                self.latest.insert(origin, task.clone());
                task
            }
        }
    }
}

impl Visitor for Recorder<'_> {
    fn watches(&self, host: HostId) -> bool {
        self.hosts.contains(&host) || (self.takes_unlisted && !self.listed.contains(&host))
    }

    fn task(&mut self, step: &Step) -> Result<()> {
        if self.skips(step.play_number) {
            return Ok(());
        }
        self.record.sources.add_walked(step.task);
        let mut calls = calls_of(step)?;
        calls.retain(|call| call.runs != Runs::Wont);
        if calls.is_empty() {
            return Ok(());
        }
        let scope = step.scope()?;
        let host = host_name(scope.snapshot(), step.host);
        self.record.sources.add_task(step.task, &calls, &scope, &host);

        let is_known = calls.iter().all(|call| call.unknown.is_empty() && call.error.is_none());
        if !is_known && step.task.call.name() == "include_vars" {
            // The walk makes the variables of each file that it might read unknown.
            self.record.sources.add_unfollowed(step, &scope, &host);
        }
        let shows_all = is_known && !has_hidden_reads(step.task);
        let task = TaskRecord {
            name: task_name(step),
            origin: task_origin(step.task),
            keywords: keywords(step.task),
            undecided: if shows_all { Map::new() } else { undecided(step.task, &calls) },
            calls,
        };
        let task = self.shared(step.task.origin, task);
        let record = self.record.hosts.entry(host).or_default();
        record.tasks.push(task);

        if let Some(role) = step.task.frame.role()
            && self
                .entered_roles
                .insert((step.host, Arc::as_ptr(role).addr()), role.clone())
                .is_none()
        {
            record.views.push(self.views.of_role(step.play, role, &scope));
        }
        Ok(())
    }

    fn unfollowed(&mut self, step: &Step, why: &Error) -> Result<()> {
        if !self.skips(step.play_number) {
            self.record.gaps.add_unfollowed(step, why);
            let scope = step.scope()?;
            self.record.sources.add_unfollowed(
                step,
                &scope,
                &host_name(scope.snapshot(), step.host),
            );
        }
        Ok(())
    }

    /// Both sides go on past it, so that it hides no other change.
    fn guard_fails(&mut self, step: &Step, _: Error) {
        if !self.skips(step.play_number)
            && let Some(record) = self.record.hosts.get_mut(&host_name(step.snapshot, step.host))
            && let Some(task) = record.tasks.last_mut()
        {
            Arc::make_mut(task).keywords.insert("fails", true);
        }
    }

    fn fault(&mut self, error: Error) -> Result<()> {
        self.record.gaps.add_fault(error)
    }

    fn play_end(&mut self, end: &PlayEnd) -> Result<()> {
        if !self.skips(end.play_number) {
            let scope = end.scope()?;
            let view = self.views.of_play(end.play, &scope);
            self.record
                .hosts
                .entry(host_name(scope.snapshot(), end.host))
                .or_default()
                .views
                .push(view);
        }
        Ok(())
    }
}

fn keywords(task: &Task) -> Map {
    let module = Value::from(task.call.name()).secret_if(task.call.module.holds_secret());
    let mut keywords = Map::from_iter([("module", module)]);
    for keyword in COMPARED_KEYWORDS {
        if let Some(written) = task.frame.keywords.get(*keyword) {
            keywords.insert(keyword.name(), written);
        }
    }
    let environment: Vec<_> = task.frame.keywords.all(Keyword::Environment).cloned().collect();
    if !environment.is_empty() {
        keywords.insert("environment", environment);
    }
    for name in COMPARED_FIELDS {
        if let Some(written) = task.written.get(name) {
            keywords.insert(*name, written);
        }
    }
    keywords
}

/// Whether a task's own variables may go into something that is compared as written.
fn has_hidden_reads(task: &Task) -> bool {
    let keywords = COMPARED_KEYWORDS.iter().chain([&Keyword::Environment]);
    let mut inherited = keywords.flat_map(|keyword| task.frame.keywords.all(*keyword));
    let mut own = COMPARED_FIELDS.iter().filter_map(|name| task.written.get(name));
    task.call.name() == "assert"
        || (task.call.name() == "debug" && task.call.args.contains("var"))
        || [&task.changed_when, &task.failed_when, &task.until]
            .into_iter()
            .flatten()
            .any(|condition| condition.as_bool().is_none())
        || inherited.any(Value::is_pending)
        || own.any(Value::is_pending)
}

fn undecided(task: &Task, calls: &[Call]) -> Map {
    let mut vars = Map::new();
    for written in &task.frame.vars {
        vars.extend(written.cloned());
    }
    let mut undecided = Map::from_iter([("vars", vars)]);
    if calls.iter().any(|call| call.runs == Runs::May) {
        undecided.insert("when", task.frame.keywords.all(Keyword::When).collect::<Value>());
    }
    // Arguments that fail as a whole leave no call to show them.
    if calls.iter().any(|call| call.arguments.is_null()) {
        undecided.insert("args", task.call.args.clone());
    }
    undecided
}
