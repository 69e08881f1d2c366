//! One task, ready to run on any of its hosts.

use std::path::PathBuf;
use std::sync::Arc;

use super::batch::Batch;
use super::commit::Effect;
use super::keywords::Inherited;
use super::play::Strategy;
use super::secrets::Passwords;
use super::turn::Turn;
use super::{Status, Title};
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::{Keyword, Task, path_value};
use crate::store::play::{PlayVariables, scope_of};
use crate::store::{Context, Resolver, Scope};
use crate::value::{Map, Value, python};

pub(super) struct Step<'a, 'b> {
    pub batch: &'a Batch<'b>,
    pub task: &'a Task,
    pub title: Title,
    /// The folders that may hold modules.
    pub folders: Arc<Vec<PathBuf>>,
    variables: PlayVariables<'a>,
    base: Context,
    layers: Vec<Layer>,
}

/// How a task ended on one host.
pub(super) struct Outcome {
    pub host: HostId,
    pub status: Status,
    /// Whether the host goes on although it failed or was unreachable.
    pub is_ignored: bool,
    /// What `register` stores.
    pub result: Value,
    pub effects: Vec<Effect>,
    /// What `ansible_failed_task` holds if a `rescue` follows; null unless it failed.
    pub failed_task: Value,
}

/// A task's name, or else its module, after its role's name.
pub(super) fn full_name(task: &Task, name: &Value) -> String {
    let name = match task.include().filter(|_| task.call.name().ends_with("_role")) {
        _ if python::truthy(name) => python::text(name).trim().to_owned(),
        Some(include) => return format!("{} : {}", task.call.module, include.target),
        None => task.call.module.to_string(),
    };
    match task.frame.role().filter(|_| !task.call.name().ends_with("include_role")) {
        Some(role) => format!("{} : {name}", role.full_name()),
        None => name,
    }
}

impl<'a, 'b> Step<'a, 'b> {
    pub fn new(batch: &'a Batch<'b>, task: &'a Task) -> Self {
        let mut base = batch.runner.base_context();
        base.layers.push(batch.hosts_layer());
        base.search_path = task.frame.search_path();
        let searched: indexmap::IndexSet<_> = base
            .search_path
            .iter()
            .map(PathBuf::as_path)
            .chain([batch.plan.play.folder()])
            .collect();
        let magic = Map::from_iter([
            ("ansible_search_path", searched.into_iter().map(path_value).collect::<Value>()),
            ("environment", task.frame.keywords.all(Keyword::Environment).collect()),
        ]);
        let mut layers = task.frame.layers();
        layers.push(Layer::new(Rank::Magic, "", magic));
        let title = Title {
            name: full_name(task, &task.name.masked()),
            module: task.call.module.to_string(),
            origin: task.origin,
            is_handler: task.is_handler,
            in_lockstep: batch.plan.strategy == Strategy::Linear,
        };
        let state = batch.state.lock();
        Self {
            batch,
            task,
            title,
            folders: state.folders.clone(),
            variables: state.variables.clone(),
            base,
            layers,
        }
    }

    /// Renders the task's name. One that can't be rendered stays as it was written.
    pub fn name(&mut self, scope: &Scope) {
        if let Some(Ok(name)) = self.task.name.is_pending().then(|| scope.render(&self.task.name)) {
            let runner = self.batch.runner;
            let passwords = Passwords::new([scope], &runner.options.connection);
            self.title.name = full_name(self.task, &passwords.scrub(&runner.shown(&name)));
        }
    }

    /// The task's view of a host's variables, with `more` on top.
    pub fn scope<'r>(
        &self,
        resolver: &'r Resolver,
        host: Option<HostId>,
        more: &[Layer],
    ) -> Result<Scope<'r>> {
        let mut context = self.variables.context(resolver, host, self.base.clone())?;
        context.layers.extend(self.layers.iter().chain(more).cloned());
        scope_of(resolver, host, &context)
    }

    pub fn keywords<'k, 's>(&self, scope: &'k Scope<'s>) -> Inherited<'k, 's>
    where
        'a: 'k,
    {
        Inherited { keywords: &self.task.frame.keywords, scope }
    }

    /// Runs the task on one host and reports it. A task that Ctrl-C cuts short has no outcome.
    pub fn run(&self, resolver: &Resolver, host: HostId) -> Option<Outcome> {
        let runner = self.batch.runner;
        if runner.is_cancelled() {
            return None;
        }
        let turn = match &self.task.repeat {
            Some(repeat) => self.run_loop(resolver, host, repeat),
            None => self.turn(resolver, host, &Map::new(), &[]),
        };
        let was_cut_short = matches!(turn.status(), Status::Failed | Status::Unreachable)
            || self.task.repeat.is_some();
        (!(runner.is_cancelled() && was_cut_short)).then(|| self.conclude(resolver, host, turn))
    }

    /// Fails a host whose include can't be read, which `ignore_errors` doesn't excuse.
    pub fn fail(&self, resolver: &Resolver, host: HostId, error: Error) -> Outcome {
        let mut turn = Turn::default();
        turn.result.insert("reason", error.message());
        turn.fail(error);
        self.conclude(resolver, host, turn)
    }

    pub fn report_skipped(&self, resolver: &Resolver, host: HostId, false_condition: Value) {
        let mut turn = Turn::default();
        turn.skip(false_condition);
        self.conclude(resolver, host, turn);
    }

    fn conclude(&self, resolver: &Resolver, host: HostId, mut turn: Turn) -> Outcome {
        self.report(resolver, host, &turn, false);
        let status = turn.status();
        if !matches!(status, Status::Ok | Status::Changed) {
            turn.effects.clear();
        }
        if status != Status::Changed {
            turn.effects.retain(|effect| !matches!(effect, Effect::Notify(_)));
        }
        turn.result.remove("invocation");
        let is_ignored = turn.is_ignored();
        let failed_task =
            (status == Status::Failed && !is_ignored).then(|| self.describe(resolver, host)).into();
        Outcome {
            host,
            status,
            is_ignored,
            result: turn.result.into(),
            effects: turn.effects,
            failed_task,
        }
    }

    /// The task's keywords, with its name and arguments rendered if they can be.
    fn describe(&self, resolver: &Resolver, host: HostId) -> Value {
        let (task, scope) = (self.task, self.scope(resolver, Some(host), &[]).ok());
        let rendered = |written: &Value| {
            // Rendering a lookup again could run its command twice.
            let scope = scope.as_ref().filter(|_| !super::flow::looks_up(written));
            scope.and_then(|scope| scope.render(written).ok()).unwrap_or_else(|| written.clone())
        };
        let mut fields = task.written.as_map().cloned().unwrap_or_default();
        fields.remove_key(&task.call.module);
        fields.insert("name", if task.name.is_null() { "".into() } else { rendered(&task.name) });
        fields.insert("action", &task.call.module);
        fields.insert("args", rendered(&task.call.args.clone().into()));
        for keyword in [Keyword::Tags, Keyword::When] {
            fields.insert(keyword.name(), task.frame.keywords.all(keyword).collect::<Value>());
        }
        Value::from(fields).into_plain()
    }
}
