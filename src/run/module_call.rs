//! Handing a task to a module on its host.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::attempts::HostTaskScope;
use super::item::ItemResult;
use super::masking::password_in;
use super::secrets::SentSecrets;
use super::task_run::TaskRun;
use crate::error::Result;
use crate::flow::keywords::{self, mismatch};
use crate::flow::{HostLayer, TaskKeywords, Write, arguments};
use crate::layer::Dialect;
use crate::playbook::{Keyword, Play, Task};
use crate::remote::{Background, Call, Settings, TaskVars};
use crate::store::Scope;
use crate::store::facts::steers_the_controller;
use crate::template::RenderOptions;
use crate::value::{Map, Value};

/// Since ansible-core 2.22, a module lists the values of its `no_log` options under this field.
pub(super) const NEW_SECRETS: &str = "_ansible_new_secrets";

/// A task's keywords, rendered once for all its attempts.
pub(super) struct PreparedCall {
    settings: Settings,
    /// As in `settings`, but with its secrets marked.
    environment: Map,
}

impl TaskRun<'_, '_> {
    pub fn prepare_call(
        &self,
        on: &HostTaskScope,
        delegates_facts: bool,
        result: &mut ItemResult,
    ) -> Result<PreparedCall> {
        let options = &self.batch.runner.options;
        let keywords = TaskKeywords::new(self.task, &on.scope);
        let environment = keywords.environment()?;
        let mut secrets = Vec::new();
        let mut text = |keyword| -> Result<Option<String>> {
            let Some(value) = keywords.value(keyword)? else { return Ok(None) };
            if value.holds_secret() {
                secrets.push(value.clone());
            }
            Ok(Some(value.text().into_owned()))
        };
        let settings = Settings {
            connection: text(Keyword::Connection)?,
            remote_user: text(Keyword::RemoteUser)?,
            port: port(keywords)?,
            escalate: keywords.flag(Keyword::Become)?,
            become_user: text(Keyword::BecomeUser)?,
            become_method: text(Keyword::BecomeMethod)?,
            become_flags: text(Keyword::BecomeFlags)?,
            become_exe: text(Keyword::BecomeExe)?,
            secrets,
            environment: environment
                .iter()
                .map(|(name, value)| (name.text().into(), value.text().into()))
                .collect(),
            timeout: keywords.timeout()?,
            background: background(self.task, &on.scope)?,
            check: keywords.flag(Keyword::CheckMode)?.unwrap_or(options.check),
            diff: keywords.flag(Keyword::Diff)?.unwrap_or(options.diff),
            no_log: result.no_log,
            verbosity: options.verbosity,
            delegates_facts,
            ignores_unknown_options: false,
        };
        result.shows_diff = settings.diff;
        Ok(PreparedCall { settings, environment })
    }

    /// Runs a module once, on the host or on its delegate.
    pub fn call_module(
        &self,
        prepared: &PreparedCall,
        on: &HostTaskScope,
        module: &str,
        args: &Map,
        result: &mut ItemResult,
    ) -> Result<()> {
        let runner = self.batch.runner;
        let mut vars = ModuleVars::new(&on.scope);
        vars.task = Some((self.batch.play_run.play, self.task));
        let host = match &on.delegate {
            Some(delegate) => {
                vars.target = &delegate.scope;
                delegate.name.text()
            }
            None => {
                vars.implied = Some(&on.implied.vars);
                on.resolver.snapshot().inventory().name(on.host).as_str().into()
            }
        };
        for value in args.values().chain(prepared.environment.values()) {
            vars.sent.get_mut().add(value);
        }

        let call = Call {
            module,
            args,
            host: &host,
            settings: &prepared.settings,
            vars: &vars,
            folders: &self.folders,
            collections: &self.task.frame.collections(),
        };
        let returned = match runner.pool.action_plugin(&call)? {
            Some(plugin) => self.run_action_plugin(&plugin, on, &call, &vars.sent, result),
            None => runner.pool.run(&call),
        };
        result.passwords.append(vars.passwords.get_mut());
        let sent = vars.sent.into_inner();
        let mut fields = match returned {
            Ok(fields) => fields,
            Err(error) if runner.options.show_secrets => return Err(error),
            Err(error) => return Err(sent.hide_in(error)),
        };
        if let Some(listed) = fields.remove(NEW_SECRETS) {
            for secret in listed.one_or_many() {
                runner.secrets.add_of_module(&secret.text());
            }
        }
        result.fields = sent.mark(fields);

        if let Some(facts) = result.fields.get("ansible_facts").and_then(Value::as_map) {
            // Later items of a loop read these before the store can vet them.
            let mut facts = facts.clone();
            facts.retain(|name, _| !steers_the_controller(&name.text()));
            result.effects.writes.push(Write::variables(HostLayer::Facts, facts));
        }
        Ok(())
    }
}

fn port(keywords: TaskKeywords) -> Result<Option<u16>> {
    let Some(port) = keywords.value(Keyword::Port)? else { return Ok(None) };
    match port.text().trim().parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => Err(mismatch(&port, "port", "a number up to 65535")),
    }
}

/// The task's `async` and `poll`. A limit of zero keeps it in the foreground.
pub(super) fn background(task: &Task, scope: &Scope) -> Result<Option<Background>> {
    let poll = keywords::number(scope, task.poll.as_ref(), "poll")?.map(keywords::seconds);
    let limit = keywords::number(scope, task.background.as_ref(), "async")?.map(keywords::seconds);
    match limit {
        None | Some(Duration::ZERO) => Ok(None),
        Some(limit) => Ok(Some(Background { limit, poll })),
    }
}

/// What a module on a host may ask of the controller. It notes the secrets that it hands out.
pub(super) struct ModuleVars<'a, 'r> {
    own: &'a Scope<'r>,
    /// The scope of the host that the module runs on.
    target: &'a Scope<'r>,
    /// Variables of `target` that only repeat keywords and settings, and so must not override them.
    implied: Option<&'a Map>,
    /// Where `module_defaults` come from. Facts may be gathered with no playbook.
    task: Option<(&'a Play, &'a Task)>,
    sent: RefCell<SentSecrets>,
    passwords: RefCell<Vec<String>>,
}

impl<'a, 'r> ModuleVars<'a, 'r> {
    pub fn new(scope: &'a Scope<'r>) -> Self {
        Self::with_target(scope, scope)
    }

    pub fn with_target(own: &'a Scope<'r>, target: &'a Scope<'r>) -> Self {
        Self {
            own,
            target,
            implied: None,
            task: None,
            sent: RefCell::default(),
            passwords: RefCell::default(),
        }
    }
}

impl TaskVars for ModuleVars<'_, '_> {
    fn dialect(&self) -> Dialect {
        self.own.snapshot().inventory().dialect()
    }

    fn variable(&self, name: &str) -> Result<Option<Value>> {
        self.own.variable(name)
    }

    fn target_variable(&self, name: &str) -> Result<Option<Value>> {
        if self.implied.is_some_and(|implied| implied.contains(name)) {
            return Ok(None);
        }
        let value = self.target.variable(name)?;
        if let Some(value) = &value {
            self.passwords.borrow_mut().extend(password_in(name, value));
        }
        Ok(value)
    }

    fn target_defines(&self, name: &str) -> bool {
        self.target.names().iter().any(|defined| defined == name)
    }

    fn module_defaults(&self, module: &str) -> Result<Map> {
        let Some((play, task)) = self.task else { return Ok(Map::new()) };
        let defaults = arguments::defaults(self.own, play, task, module)?;
        for value in defaults.values() {
            self.sent.borrow_mut().add(value);
        }
        Ok(defaults)
    }

    fn find_file(&self, subfolder: &str, name: &str) -> Option<PathBuf> {
        self.own.find_file(subfolder, name)
    }

    fn render_file(&self, path: &Path, syntax: &Map, vars: &Map) -> Result<Value> {
        let options = RenderOptions { syntax: syntax.clone(), vars: vars.clone() };
        let rendered = self.own.render_file(path, &options)?;
        self.sent.borrow_mut().add(&rendered);
        Ok(rendered)
    }
}
