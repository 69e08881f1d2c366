//! Action plugins, which steer a task from Python. Their modules, commands, files, variables and
//! templates all come back here.

mod host;

use std::cell::RefCell;
use std::path::PathBuf;

use super::attempts::HostTaskScope;
use super::item::ItemResult;
use super::secrets::SentSecrets;
use super::task_run::TaskRun;
use crate::error::{Error, ErrorKind, Result};
use crate::project::sidecar::{Request, gives_secrets, no_calls};
use crate::remote::{Call, add_implied_fields};
use crate::template::{Form, Runtime};
use crate::value::{Kind, Map, Value, python};

/// Fields by which Ansible's own actions change the inventory or the recap.
const STEERING_FIELDS: [&str; 3] = ["add_host", "add_group", "ansible_stats"];

/// One run of a plugin.
struct PluginRun<'a, 't, 'b, 'r> {
    task_run: &'a TaskRun<'t, 'b>,
    on: &'a HostTaskScope<'r>,
    call: &'a Call<'a>,
    /// The secrets that it was given.
    sent: &'a RefCell<SentSecrets>,
    request: &'a Request,
    /// What its modules returned.
    module_results: RefCell<Vec<Map>>,
}

impl TaskRun<'_, '_> {
    /// Whether `module` has an action plugin that takes free-form text, as `command` does.
    pub fn takes_free_form(&self, module: &str) -> Result<bool> {
        self.ask_about_plugin("actions.takes_free_form", module)
    }

    /// Whether the task has an action plugin that runs once for all hosts, as `pause` does.
    pub fn plugin_acts_for_all(&self) -> bool {
        // A plugin that can't be found or loaded fails on each host, with the cause.
        let module = self.task.call.module.text();
        self.ask_about_plugin("actions.acts_for_all", &module).unwrap_or(false)
    }

    /// False for a module that has no action plugin.
    fn ask_about_plugin(&self, question: &'static str, module: &str) -> Result<bool> {
        let runner = self.batch.runner;
        let collections = self.task.frame.collections();
        let Some(name) = runner.pool.action_plugin_of(module, &self.folders, &collections)? else {
            return Ok(false);
        };
        let subject = format!("the action plugin '{name}'");
        let request = Request::new(question, subject).with("name", &name);
        Ok(python::truthy(&runner.loader.ask_python(request.repeatable(), &no_calls)?))
    }

    /// Runs the action plugin `name` in place of the module of `call`.
    pub fn run_action_plugin(
        &self,
        name: &str,
        on: &HostTaskScope,
        call: &Call,
        sent: &RefCell<SentSecrets>,
        result: &mut ItemResult,
    ) -> Result<Map> {
        let runner = self.batch.runner;
        let subject = format!("the action plugin '{name}'");
        let request = Request::new("actions.run", &subject)
            .for_plugin(name)
            .with("name", name)
            .with("flags", runner.describe_flags())
            .with("play", runner.describe_play(self.batch.play_run.play, ""))
            .with("task", self.task_for_plugin(on, call))
            .with("connection", runner.pool.describe_connection(call)?)
            .slow();
        if gives_secrets(name) {
            sent.borrow_mut().add(&Value::from("").secret_if(true));
        }
        let module_results = RefCell::default();
        let run = PluginRun { task_run: self, on, call, sent, request: &request, module_results };
        let returned = runner.loader.ask_python(&request, &|name, given| run.serve(name, given));
        run.note_opened_vault();
        if let Some(timed_out) = run.timed_out() {
            return Ok(timed_out);
        }

        let returned = match returned {
            Err(error) if error.kind() == ErrorKind::Template && run.may_quote_secret() => {
                let message =
                    format!("{subject} failed; the cause is withheld, as it had a secret");
                return Err(error.reworded(message).with_hint("--show-secrets shows it"));
            }
            other => other?,
        };
        let mut fields = returned.into_plain().as_map().cloned().unwrap_or_default();
        if let Some(field) = STEERING_FIELDS.iter().find(|field| fields.contains(field)) {
            let message = format!("{subject} returns '{field}', which is not supported");
            return Err(Error::unsupported(message));
        }
        result.is_prominent = fields.get("_ansible_verbose_always").is_some_and(python::truthy);
        result.no_log |= fields.get("_ansible_no_log").is_some_and(python::truthy);
        fields.retain(|name, _| !name.text().starts_with("_ansible_"));
        run.mark_secrets(&mut fields);
        add_implied_fields(&mut fields);
        Ok(fields)
    }

    /// Unlike a callback, the plugin needs the arguments and keywords as they are.
    fn task_for_plugin(&self, on: &HostTaskScope, call: &Call) -> Value {
        let settings = call.settings;
        let environment = settings.environment.iter().map(|(name, value)| (name, value));
        let limit = settings.background.map_or(0, |background| background.limit.as_secs());
        let mut task = self.description();
        task.keywords.extend([
            ("action", Value::from(call.module)),
            ("args", Value::from(call.args.clone()).into_plain()),
            ("check_mode", settings.check.into()),
            ("diff", settings.diff.into()),
            ("no_log", settings.no_log.into()),
            ("async_val", limit.into()),
            ("environment", vec![Value::from(Map::from_iter(environment))].into()),
            ("delegate_to", on.delegate.as_ref().map(|delegate| &delegate.name).into()),
        ]);
        task.into()
    }
}

impl PluginRun<'_, '_, '_, '_> {
    fn serve(&self, call: &str, arguments: &Value) -> Result<Value> {
        self.note_opened_vault();
        let answer = match call {
            "module" | "script" | "upload" | "reset" => return self.serve_host(call, arguments),
            "printed" => return Ok(self.show_printed(arguments)),
            "render_text" => self.render_text(arguments)?,
            _ => Runtime::new(&self.on.scope).serve_python(call, arguments)?,
        };
        self.sent.borrow_mut().add(&answer);
        Ok(answer)
    }

    fn render_text(&self, arguments: &Value) -> Result<Value> {
        let part = |name| arguments.get("value").and_then(|text| text.get(name));
        let map =
            |value: Option<&Value>| value.and_then(Value::as_map).cloned().unwrap_or_default();
        let folders = part("folders").into_iter().flat_map(Value::children);
        let folders = folders.map(|folder| PathBuf::from(&*folder.text()));
        let scope = self.on.scope.with_more(map(arguments.get("overrides")), folders);
        let is_file = part("is_file").is_some_and(python::truthy);
        let form = if is_file { Form::File } else { Form::Inline };
        let text = part("text").map(Value::text).unwrap_or_default();
        let rendered = Runtime::new(&scope).render_text(&text, form, &map(part("syntax")));
        rendered.map_err(|error| scope.explained(error))
    }

    /// What it decrypts is a secret whose words are not known.
    fn note_opened_vault(&self) {
        if self.request.opened_vault() {
            self.sent.borrow_mut().add(&Value::from("").secret_if(true));
        }
    }

    fn has_seen_secret(&self) -> bool {
        self.sent.borrow().is_any()
    }

    fn may_quote_secret(&self) -> bool {
        self.has_seen_secret() && !self.task_run.batch.runner.options.show_secrets
    }

    /// There is no telling what the plugin made of a secret, so all that it made itself is one.
    /// What it only passes on from a module is marked as that module's result would be.
    fn mark_secrets(&self, fields: &mut Map) {
        if !self.has_seen_secret() {
            return;
        }
        let module_results = self.module_results.borrow();
        for (name, value) in fields.iter_mut() {
            let is_passed_on =
                module_results.iter().any(|given| given.get_key(name) == Some(value));
            if !is_passed_on && !matches!(value.kind(), Kind::Bool(_)) {
                *value = value.with_secret_leaves();
            }
        }
    }

    fn show_printed(&self, printed: &Value) -> Value {
        if !self.may_quote_secret() && !self.call.settings.no_log {
            self.task_run.batch.runner.show_printed(printed);
        }
        Value::NULL
    }

    /// The task's `timeout` ends it, whatever the plugin makes of that.
    fn timed_out(&self) -> Option<Map> {
        self.module_results.borrow().iter().find(|result| result.contains("timedout")).cloned()
    }
}
