//! One task, ready to run on any of its hosts.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::batch::Batch;
use super::blocks::BlockContext;
use super::item::{Effects, ItemResult};
use super::masking::{Masker, passwords_in};
use super::{Event, Status, Title};
use crate::error::{Error, PluginKind, Result};
use crate::flow::{TaskScopes, full_name};
use crate::inventory::HostId;
use crate::playbook::Task;
use crate::store::{Resolver, Scope};
use crate::template::{Form, Part, Template};
use crate::value::{Map, Value};

pub(super) struct TaskRun<'a, 'b> {
    pub batch: &'a Batch<'b>,
    pub task: &'a Task,
    pub context: BlockContext,
    pub title: Title,
    /// Tells it from every other in the run.
    pub number: usize,
    pub scopes: TaskScopes<'a>,
    /// The folders that may hold modules.
    pub folders: Arc<Vec<PathBuf>>,
    /// The host that gave the title its name, and that name.
    rendered_name: Option<(HostId, Value)>,
}

/// How a task ended on one host.
pub(super) struct Outcome {
    pub host: HostId,
    pub status: Status,
    /// Whether the host goes on although it failed or was unreachable.
    pub is_ignored: bool,
    /// What `register` stores.
    pub result: Value,
    pub effects: Effects,
    /// The value of `ansible_failed_task`, if it failed and a `rescue` follows.
    pub rescued_task: Option<Value>,
}

impl Outcome {
    /// Whether it stops its host.
    pub fn is_fatal(&self) -> bool {
        self.status.is_failure() && !self.is_ignored
    }
}

impl<'a, 'b> TaskRun<'a, 'b> {
    pub fn new(batch: &'a Batch<'b>, task: &'a Task, context: BlockContext) -> Self {
        let runner = batch.runner;
        runner.secrets.add_names_in(&task.frame);
        let masker = runner.masker();
        let title = Title {
            name: shown_name(task, &task.name, &masker),
            module: masker.name(&task.call.module),
            origin: masker.origin(task.origin),
            is_handler: task.is_handler,
            in_lockstep: batch.is_in_lockstep(),
        };

        let snapshot = runner.store.snapshot();
        let mut state = batch.state.lock();
        let mut base = runner.base_context();
        base.layers.push(state.hosts_layer(snapshot.inventory(), batch.play_hosts, batch.hosts));
        let variables = state.variables.with_present_files(&runner.loader);
        let scopes = TaskScopes::new(batch.play_run.play, task, variables, base);
        let folders = state.folders.clone();
        let number = runner.task_count.fetch_add(1, Ordering::Relaxed);
        Self { batch, task, context, title, number, scopes, folders, rendered_name: None }
    }

    /// Gives the title the task's name as the host of `scope` sees it.
    pub fn render_name(&mut self, scope: &Scope) {
        if !self.task.name.is_pending() {
            return;
        }
        let runner = self.batch.runner;
        let name = self.name_in(scope);
        let masker = runner.masker().with_passwords(&passwords_in(scope, &runner.options));
        self.title.name = shown_name(self.task, &name, &masker);
        self.rendered_name = Some((scope.host(), name));
    }

    /// As in Ansible, a name that can't be rendered stops nothing.
    fn name_in(&self, scope: &Scope) -> Value {
        let written = &self.task.name;
        scope.render(written).unwrap_or_else(|_| partly_rendered(scope, written))
    }

    /// Renders what is the same for all hosts, such as a tag.
    pub fn render_without_host(&self, written: &Value) -> Result<Value> {
        let snapshot = self.batch.runner.store.snapshot();
        self.scopes.without_host(&snapshot.resolver())?.render(written)
    }

    /// Runs the task on one host and reports it. A task that Ctrl-C cuts short has no outcome.
    pub fn run(&self, resolver: &Resolver, host: HostId) -> Option<Outcome> {
        let runner = self.batch.runner;
        if runner.is_cancelled() {
            return None;
        }
        let name = resolver.snapshot().inventory().name(host);
        runner
            .console
            .show(Event::HostStarted { task: &self.title, host: &runner.masker().host(name) });
        self.tell_host_starts(name);
        let result = match &self.task.repeat {
            Some(repeat) => self.run_loop(resolver, host, repeat),
            None => self.run_item(resolver, host, &Map::new(), &[]),
        };
        let may_be_cut_short = result.status().is_failure() || self.task.repeat.is_some();
        if may_be_cut_short && runner.is_cancelled() {
            return None;
        }
        Some(self.conclude(resolver, host, result))
    }

    /// Fails a host whose include can't be read, which `ignore_errors` doesn't excuse.
    pub fn fail(&self, resolver: &Resolver, host: HostId, error: Error) -> Outcome {
        let mut result = ItemResult::default();
        result.fields.insert("reason", error.message());
        result.fail(error);
        // Ansible sets no variables for the `rescue` that follows this.
        Outcome { rescued_task: None, ..self.conclude(resolver, host, result) }
    }

    fn conclude(&self, resolver: &Resolver, host: HostId, mut result: ItemResult) -> Outcome {
        let (runner, name) = (self.batch.runner, resolver.snapshot().inventory().name(host));
        self.report_task(name, &result);
        let status = result.status();
        let is_ignored = result.is_ignored();
        let is_rescued = status == Status::Failed && !is_ignored && self.context.has_rescue;
        let stops_host = status.is_failure() && !is_ignored && !is_rescued;
        runner.console.show(Event::HostEnded {
            task: &self.title,
            host: &runner.masker().host(name),
            play: runner.play_number.load(Ordering::Relaxed),
            failure: if stops_host { Some(status) } else { None },
        });
        let rescued_task =
            if is_rescued { Some(self.describe(resolver, host, &result)) } else { None };

        result.fields.remove("invocation");
        let registered = result.registered(&self.batch.runner.secrets.texts());
        let effects = match status {
            Status::Changed => result.effects,
            Status::Ok => Effects { notified: Vec::new(), ..result.effects },
            Status::Skipped | Status::Failed | Status::Unreachable => Effects::default(),
        };
        Outcome { host, status, is_ignored, result: registered, effects, rescued_task }
    }

    /// The value of `ansible_failed_task`. Nothing is rendered a second time, which could repeat a
    /// lookup.
    fn describe(&self, resolver: &Resolver, host: HostId, result: &ItemResult) -> Value {
        let task = self.task;
        let name = match &self.rendered_name {
            None if task.name.is_null() => "".into(),
            None => task.name.clone(),
            Some((named_for, name)) if *named_for == host => name.clone(),
            Some(_) => match self.scopes.on_host(resolver, host, &[]) {
                Ok(scope) => self.name_in(&scope),
                // This is why the task failed.
                Err(_) => task.name.clone(),
            },
        };
        self.as_failed_task(name, result)
    }
}

/// A task's full name as it may be shown.
pub(super) fn shown_name(task: &Task, name: &Value, masker: &Masker) -> String {
    full_name(task, name, |part| masker.name(part))
}

/// A name with a placeholder for each expression that fails. One with a statement or a lookup,
/// which must not run twice, stays as it was written.
fn partly_rendered(scope: &Scope, written: &Value) -> Value {
    let loader = scope.snapshot().loader();
    let Ok(found) = Template::references(&written.text(), Form::Inline, loader) else {
        return written.clone();
    };
    if found.plugins.iter().any(|call| call.kind == PluginKind::Lookup) {
        return written.clone();
    }
    let mut name = String::new();
    let mut is_secret = written.holds_secret();
    let mut fault_count = 0;
    for part in &found.output {
        match part {
            Part::Text(text) => name += text,
            Part::Expression(source) => match scope.evaluate(source, written.origin()) {
                Ok(value) => {
                    is_secret |= value.holds_secret();
                    name += &value.text();
                }
                Err(error) => {
                    fault_count += 1;
                    name += &format!("<< error {fault_count} - {} >>", error.message());
                }
            },
            Part::Unknown => return written.clone(),
        }
    }
    Value::from(name).secret_if(is_secret)
}
