//! `ansible_failed_task`: every keyword of the task that a `rescue` follows.

use super::item::ItemResult;
use super::secrets::wholly_secret;
use super::task_run::TaskRun;
use crate::flow::TaskKeywords;
use crate::flow::actions::fields;
use crate::flow::keywords::render;
use crate::playbook::Keyword;
use crate::store::Scope;
use crate::value::{Map, Value};

/// The keywords whose innermost value counts.
const SINGLE: [Keyword; 19] = [
    Keyword::AnyErrorsFatal,
    Keyword::Become,
    Keyword::BecomeExe,
    Keyword::BecomeFlags,
    Keyword::BecomeMethod,
    Keyword::BecomeUser,
    Keyword::CheckMode,
    Keyword::Connection,
    Keyword::Debugger,
    Keyword::DelegateFacts,
    Keyword::Diff,
    Keyword::IgnoreErrors,
    Keyword::IgnoreUnreachable,
    Keyword::NoLog,
    Keyword::Port,
    Keyword::RemoteUser,
    Keyword::RunOnce,
    Keyword::Throttle,
    Keyword::Timeout,
];

impl TaskRun<'_, '_> {
    /// The keywords that have a value in `scope`. The task ran in it, so no lookup runs again.
    pub fn rendered_keywords(&self, scope: &Scope) -> Map {
        let (task, keywords) = (self.task, TaskKeywords::new(self.task, scope));
        // One that can't be rendered may be why the task failed, and stays as written.
        let mut rendered = Map::new();
        for keyword in SINGLE {
            if let Ok(Some(value)) = keywords.value(keyword) {
                rendered.insert(keyword.name(), value);
            }
        }
        for (name, written) in self.own_numbers() {
            if let Ok(Some(value)) = render(scope, written, name) {
                rendered.insert(name, value);
            }
        }
        if let Ok(environment) = keywords.environment() {
            rendered.insert("environment", vec![Value::from(environment)]);
        }
        if let Ok(module) = scope.render(&task.call.module) {
            rendered.insert("action", module);
        }
        rendered
    }

    /// `name` is the task's, rendered.
    pub fn as_failed_task(&self, name: Value, result: &ItemResult) -> Value {
        let task = self.task;
        let args = Value::from(result.args.as_ref().unwrap_or(&task.call.args).clone());
        let mut keywords = self.default_keywords();
        keywords.extend(self.written_keywords().cloned());
        keywords.extend(result.keywords.cloned());
        keywords.insert("name", name);
        keywords.insert("args", args);
        keywords.insert("async_val", keywords.get("async").cloned());
        if let Some(delegate) = &result.delegate {
            keywords.insert("delegate_to", delegate);
        }
        for (name, value) in keywords.iter_mut() {
            if result.no_log && ["args", "environment", "loop"].contains(&&*name.text()) {
                *value = wholly_secret(value);
            }
            *value = value.clone().into_plain();
        }
        // Since 2.19 these are rendered by whoever reads them.
        if let Some(vars) = task.written.get("vars")
            && !self.batch.runner.loader.has_older_templates()
        {
            keywords.insert("vars", vars);
        }
        keywords.into()
    }

    fn own_numbers(&self) -> [(&'static str, Option<&Value>); 4] {
        let task = self.task;
        [
            ("async", task.background.as_ref()),
            ("delay", task.delay.as_ref()),
            ("poll", task.poll.as_ref()),
            ("retries", task.retries.as_ref()),
        ]
    }

    fn default_keywords(&self) -> Map {
        let runner = self.batch.runner;
        let (options, config) = (&runner.options, runner.loader.config());
        let flags = &options.connection;
        let mut keywords = Map::from_iter(SINGLE.map(|keyword| (keyword.name(), Value::NULL)));
        keywords.extend([
            ("any_errors_fatal", Value::from(config.any_errors_fatal)),
            ("async", 0.into()),
            ("become", flags.escalate.into()),
            ("become_method", flags.become_method.as_ref().unwrap_or(&config.become_method).into()),
            ("become_user", flags.become_user.as_deref().into()),
            ("check_mode", options.check.into()),
            ("connection", flags.connection.as_ref().unwrap_or(&config.transport).into()),
            ("delay", 5.into()),
            ("delegate_to", Value::NULL),
            ("diff", options.diff.into()),
            ("no_log", config.no_log.into()),
            ("notify", Value::NULL),
            ("poll", config.poll_interval.into()),
            ("remote_user", flags.user.as_deref().into()),
            ("retries", Value::NULL),
            ("throttle", 0.into()),
            ("timeout", config.task_timeout.into()),
        ]);
        keywords
    }

    fn written_keywords(&self) -> Map {
        let (task, inherited) = (self.task, &self.task.frame.keywords);
        let all = |keyword| inherited.all(keyword).collect::<Value>();
        let repeat = task.repeat.as_ref();
        let mut keywords = fields([
            ("action", task.call.module.clone()),
            ("changed_when", task.changed_when.clone().into()),
            ("collections", task.frame.collections().iter().collect()),
            ("environment", all(Keyword::Environment)),
            ("failed_when", task.failed_when.clone().into()),
            ("loop", repeat.map(|repeat| &repeat.items).into()),
            ("loop_control", self.loop_control().into()),
            ("loop_with", repeat.and_then(|repeat| repeat.lookup.as_deref()).into()),
            ("module_defaults", all(Keyword::ModuleDefaults)),
            ("register", task.register.clone().into()),
            ("tags", all(Keyword::Tags)),
            ("until", task.until.clone().into()),
            ("vars", task.written.get("vars").cloned().unwrap_or_else(|| Map::new().into())),
            ("when", all(Keyword::When)),
        ]);
        let single = SINGLE.into_iter().chain([Keyword::DelegateTo, Keyword::Notify]);
        let single = single.map(|keyword| (keyword.name(), inherited.get(keyword)));
        for (name, written) in single.chain(self.own_numbers()) {
            if let Some(written) = written {
                keywords.insert(name, written);
            }
        }
        keywords
    }

    fn loop_control(&self) -> Map {
        let control = &self.task.loop_control;
        let or = |written: &Option<Value>, default: Value| written.clone().unwrap_or(default);
        fields([
            ("break_when", control.break_when.clone().into()),
            ("extended", or(&control.extended, Value::NULL)),
            ("extended_allitems", or(&control.extended_allitems, true.into())),
            ("index_var", or(&control.index_var, Value::NULL)),
            ("label", or(&control.label, Value::NULL)),
            ("loop_var", or(&control.loop_var, "item".into())),
            ("pause", or(&control.pause, 0.0.into())),
        ])
    }
}
