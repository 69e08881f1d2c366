//! The way from a module's name to the code that runs it.

use super::bridge::{Catalog, Found};
use super::interpreter::{Python, add_discovery, is_discovered, report_no_python};
use super::transport::{ScriptKind, Shell};
use super::{Call, Connection, Task, actions, modules};
use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::python::raw_bytes;
use crate::template::builtin_name;
use crate::value::{Map, python};

/// A call under way.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub catalog: &'a Catalog,
    pub call: Call<'a>,
    pub shell: &'a Shell<'a>,
}

impl<'a> Request<'a> {
    pub fn loader(&self) -> &'a Loader {
        self.shell.vars.loader
    }

    /// The same request, with other arguments.
    pub fn with_args(self, args: &'a Map) -> Self {
        self.for_module(self.call.module, args)
    }

    /// The same request, for another module.
    pub fn for_module(self, module: &'a str, args: &'a Map) -> Self {
        Self { call: Call { module, args, ..self.call }, ..self }
    }

    /// What a native module is given, on `connection`.
    pub fn task(&self, connection: &'a dyn Connection) -> Task<'a> {
        let Call { args, settings, vars, .. } = self.call;
        let connection_vars = self.shell.vars;
        Task { args, settings, vars, connection_vars, loader: self.loader(), connection }
    }

    pub fn run(self) -> Result<Map> {
        self.refuse_raw_bytes()?;
        let mut result = self.dispatch().or_else(|error| report_no_python(self.shell, error))?;
        let vars = self.shell.vars;
        // A delegate's Python is no fact about the task's own host.
        if self.shell.discovered_python.get().is_some()
            && (self.call.settings.delegates_facts
                || vars.text("inventory_hostname")?.as_deref() == Some(self.call.host))
            && !is_discovered(vars)?
        {
            add_discovery(self.shell, &mut result);
        }
        Ok(result)
    }

    fn dispatch(self) -> Result<Map> {
        match self.catalog.find(self.call.module, self.call.folders, self.call.collections)? {
            Found::Native(name) => match actions::find(&name) {
                Some(action) => action(self),
                None => self.run_and_discover(&name),
            },
            Found::Bridged(module) => actions::run_bridged(self, &module),
            Found::ActionPlugin { name, .. } => Err(Error::unsupported(format!(
                "the action plugin '{name}' runs only where a task names it"
            ))),
        }
    }

    /// Runs a native module, and learns what Ansible's would about the host's Python.
    fn run_and_discover(self, name: &str) -> Result<Map> {
        if name == "ping" {
            Python::find(self.shell, name)?;
        }
        let found = match name {
            "fetch" | "ping" | "raw" | "script" => None,
            _ => Python::discover(self.shell)?,
        };
        let result = self.run_native(name)?;
        // In Ansible, a result that the controller puts together has no facts.
        let is_modules_own = match name {
            "copy" | "template" | "unarchive" => result.contains("uid"),
            _ => !result.get("finished").is_some_and(python::truthy),
        };
        if is_modules_own && let Some(found) = found {
            self.shell.discovered_python.get_or_init(|| found);
        }
        Ok(result)
    }

    /// Only a file's content can be sent with bytes that aren't UTF-8.
    fn refuse_raw_bytes(&self) -> Result<()> {
        let is_copy = builtin_name(self.call.module) == "copy";
        for (name, value) in self.call.args.iter() {
            let is_content = is_copy && name.text() == "content" && value.as_str().is_some();
            if !is_content && raw_bytes::are_in_value(value) {
                return Err(Error::unsupported(format!(
                    "the option '{}' holds bytes that aren't UTF-8, which only the content of \
                    copy and template can",
                    name.shown()
                )));
            }
        }
        Ok(())
    }

    /// Runs Ansible's own module of this name.
    pub fn run_builtin(self, name: &str) -> Result<Map> {
        let module = self.catalog.builtin(name)?;
        actions::run_bridged(self, &module)
    }

    /// Runs the native module of this name, or Ansible's for an option that the native one lacks.
    pub fn run_native(self, name: &str) -> Result<Map> {
        let unsupported = match self.run_only_native(name) {
            Err(error) if error.kind() == ErrorKind::Unsupported => error,
            outcome => return outcome,
        };
        if self.catalog.stands_alone(name) {
            self.run_builtin(name)
        } else if actions::can_label(self, name) {
            actions::write_then_label(self, name)
        } else {
            Err(unsupported)
        }
    }

    /// What the native module lacks is an error of the kind `Unsupported`.
    pub fn run_only_native(self, name: &str) -> Result<Map> {
        let Some(module) = modules::find(name) else { return self.run_builtin(name) };
        self.shell.script_kind.set(match name {
            "command" | "shell" | "raw" | "script" | "setup" => ScriptKind::User,
            _ if self.call.args.contains("validate") => ScriptKind::Module,
            _ => ScriptKind::Native,
        });
        if let Some(background) = actions::background(&self) {
            return actions::run_native_job(self, name, module, background);
        }
        module(&self.task(self.shell))
    }
}
