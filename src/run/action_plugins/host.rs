//! What an action plugin does on its host, as `action_host.py` asks for it.

use std::path::{Path, PathBuf};

use super::PluginRun;
use crate::error::{Error, ErrorKind, Result};
use crate::layer::Dialect;
use crate::remote::{Call, TaskVars};
use crate::run::module_call::NEW_SECRETS;
use crate::store::Scope;
use crate::value::{Kind, Map, Value, python};

impl PluginRun<'_, '_, '_, '_> {
    pub(super) fn serve_host(&self, name: &str, arguments: &Value) -> Result<Value> {
        let argument = |name| arguments.get(name).cloned().unwrap_or_default();
        let is = |name| python::truthy(&argument(name));
        let (on, pool) = (self.on, &self.task_run.batch.runner.pool);
        let mut controller = None;
        if is("on_controller") {
            let (scopes, localhost) = (&self.task_run.scopes, Value::from("localhost"));
            controller = Some(scopes.on_delegate(on.resolver, on.host, &localhost, &[])?);
        }
        let vars = Rerouted { vars: self.call.vars, controller, becomes: is("becomes") };
        let host = if is("on_controller") { "localhost" } else { self.call.host };
        let mut settings = self.call.settings.clone();
        if !is("in_background") {
            settings.background = None;
        }
        if name == "module" {
            (settings.check, settings.diff) = (is("check"), is("diff"));
            // Its arguments may hold the secret, and must stay out of the host's log.
            settings.no_log |= self.has_seen_secret();
            settings.ignores_unknown_options = is("ignores_unknown_options");
        } else {
            // As in Ansible, a plugin that wants it in a command puts it there.
            settings.environment.clear();
        }
        let call = Call { host, settings: &settings, vars: &vars, ..*self.call };

        let result = match name {
            "module" => self.run_module(call, &argument("name").text(), argument("args"))?,
            "script" => {
                let stdin = argument("stdin");
                let bytes: &[u8] = if let Kind::Bytes(bytes) = stdin.kind() { bytes } else { &[] };
                pool.run_script(&call, &argument("text").text(), bytes)?
            }
            "upload" => {
                pool.upload(&call, Path::new(&*argument("file").text()), &argument("to").text())?
            }
            _ => {
                pool.reset(host);
                Map::new()
            }
        };
        let has_timed_out = result.contains("timedout");
        if name == "module" || has_timed_out {
            self.module_results.borrow_mut().push(result.clone());
        }
        if has_timed_out {
            return Err(Error::new(ErrorKind::Io, "the task's timeout has passed"));
        }
        Ok(result.into())
    }

    fn run_module(&self, call: Call, module: &str, args: Value) -> Result<Map> {
        let runner = self.task_run.batch.runner;
        let mut args = args.into_plain().as_map().cloned().unwrap_or_default();
        args.retain(|_, value| !matches!(value.kind(), Kind::Omit));
        let mut result = runner.pool.run_module_alone(&Call { module, args: &args, ..call })?;
        if let Some(listed) = result.remove(NEW_SECRETS) {
            for secret in listed.one_or_many() {
                runner.secrets.add_of_module(&secret.text());
            }
        }
        Ok(result)
    }
}

/// The task's variables, where a plugin has turned to the controller or does without `become`.
struct Rerouted<'a, 'r> {
    vars: &'a dyn TaskVars,
    controller: Option<Scope<'r>>,
    becomes: bool,
}

impl TaskVars for Rerouted<'_, '_> {
    fn target_variable(&self, name: &str) -> Result<Option<Value>> {
        match (name, &self.controller) {
            ("ansible_become", _) if !self.becomes => Ok(Some(false.into())),
            ("ansible_connection", Some(_)) => Ok(Some("local".into())),
            (_, Some(controller)) => controller.variable(name),
            (_, None) => self.vars.target_variable(name),
        }
    }

    fn dialect(&self) -> Dialect {
        self.vars.dialect()
    }

    fn variable(&self, name: &str) -> Result<Option<Value>> {
        self.vars.variable(name)
    }

    fn target_defines(&self, name: &str) -> bool {
        self.vars.target_defines(name)
    }

    fn module_defaults(&self, module: &str) -> Result<Map> {
        self.vars.module_defaults(module)
    }

    fn find_file(&self, subfolder: &str, name: &str) -> Option<PathBuf> {
        self.vars.find_file(subfolder, name)
    }

    fn render_file(&self, path: &Path, syntax: &Map, vars: &Map) -> Result<Value> {
        self.vars.render_file(path, syntax, vars)
    }
}
