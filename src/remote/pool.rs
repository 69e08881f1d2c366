//! The connections of one run, and the way from a module's name to its result.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::actions::{self, WantedFacts};
use super::bridge::{Catalog, Found};
use super::modules::support::map;
use super::transport::{Code, Fault, Links, Lookup, Shell};
use super::{Call, Connection, Task, modules};
use crate::error::{ErrorKind, Result};
use crate::project::Loader;
use crate::template::python::{chars, strings};
use crate::value::{Map, Value};

/// How to reach hosts, as `ansible-playbook`'s flags say it. Keywords and variables override these.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ConnectionOptions {
    /// `--connection`.
    pub connection: Option<String>,
    /// `--user`.
    pub user: Option<String>,
    /// `--private-key`.
    pub private_key: Option<String>,
    /// `--timeout`, in seconds.
    pub timeout: Option<u64>,
    /// `--ssh-common-args`.
    pub ssh_common_args: Option<String>,
    /// `--ssh-extra-args`.
    pub ssh_extra_args: Option<String>,
    /// The login password.
    pub password: Option<String>,
    /// `--become`.
    pub escalate: bool,
    /// `--become-user`.
    pub become_user: Option<String>,
    /// `--become-method`.
    pub become_method: Option<String>,
    /// The password for `sudo` or `su`.
    pub become_password: Option<String>,
}

/// The connections of one run, shared by its threads. Dropping it closes them.
pub(crate) struct Pool {
    loader: Arc<Loader>,
    options: ConnectionOptions,
    cancelled: Arc<AtomicBool>,
    links: Links,
    pub(super) catalog: Catalog,
    pub(super) wanted_facts: WantedFacts,
}

impl Pool {
    /// Setting `cancelled`, as a signal handler may, stops the running commands and fails every call.
    pub fn new(
        loader: Arc<Loader>,
        options: ConnectionOptions,
        libraries: Vec<PathBuf>,
        cancelled: Arc<AtomicBool>,
    ) -> Self {
        let catalog = Catalog::new(loader.clone(), libraries);
        Self {
            loader,
            options,
            cancelled,
            links: Links::default(),
            catalog,
            wanted_facts: WantedFacts::default(),
        }
    }

    /// Runs a module to its end. An error of kind `Unreachable` is an unreachable host, and any other a failed task.
    pub fn run(&self, call: &Call<'_>) -> Result<Map> {
        let Call { host, vars, settings, .. } = *call;
        let lookup = Lookup { host, vars, settings, options: &self.options, loader: &self.loader };
        let shell = Shell::new(&self.links, lookup, &self.cancelled);
        let outcome = Request { pool: self, call: *call, shell: &shell }.run();
        let result = match (outcome, settings.timeout, shell.patience.check()) {
            (Err(_), Some(timeout), Err(Fault::TimedOut)) => map! {
                "failed": true,
                "msg": format!("Task failed: Timed out after {} second(s).", timeout.as_secs()),
                "timedout": map! {"period": timeout.as_secs()},
            },
            (outcome, ..) => outcome?,
        };
        Ok(completed(result))
    }

    /// Fails if a module can't run on any host. `folders` and `collections` are as in [`Call`].
    pub fn check(&self, module: &str, folders: &[PathBuf], collections: &[String]) -> Result<()> {
        match self.catalog.find(module, folders, collections)? {
            Found::Own(name) if actions::needs_ansible(&name) => {
                self.catalog.builtin(&name).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Whether ansible-core is installed.
    pub fn has_ansible(&self) -> bool {
        self.catalog.stands_alone("ping")
    }

    /// Names the files and folders whose text may read facts, so that `setup` fetches those that it lacks.
    pub fn expect_facts_in(&self, paths: &[PathBuf]) {
        self.wanted_facts.expect_in(paths);
    }

    /// The same, for variables that may be in no file.
    pub fn expect_facts_in_variables(&self, vars: &Map) {
        let templates = vars.values().filter(|value| value.is_pending());
        templates.for_each(|value| self.wanted_facts.expect_in_text(&value.to_string()));
    }

    /// Closes a host's connections, for `meta: reset_connection`.
    pub fn reset(&self, host: &str) {
        self.links.reset(host);
    }
}

/// Adds `changed` and the `*_lines` of the output, where the module didn't.
fn completed(mut result: Map) -> Map {
    if !result.contains("changed") {
        result.insert("changed", false);
    }
    for (name, lines_name) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
        if let Some(output) = result.get(name).filter(|_| !result.contains(lines_name))
            && let Some(text) = output.as_str()
        {
            let lines = strings::lines(text, false, chars::is_line_break);
            let lines: Value =
                lines.map(|line| Value::from(line).secret_if(output.is_secret())).collect();
            result.insert(lines_name, lines);
        }
    }
    result
}

/// A call under way.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub pool: &'a Pool,
    pub call: Call<'a>,
    pub shell: &'a Shell<'a>,
}

impl<'a> Request<'a> {
    pub fn loader(&self) -> &'a Loader {
        &self.pool.loader
    }

    /// The same request, for another module or other arguments.
    pub fn for_module(self, module: &'a str, args: &'a Map) -> Self {
        Self { call: Call { module, args, ..self.call }, ..self }
    }

    /// What a native module is given, on `connection`.
    pub fn task(&self, connection: &'a dyn Connection) -> Task<'a> {
        let Call { args, host, settings, vars, .. } = self.call;
        Task { args, host, settings, vars, loader: self.loader(), connection }
    }

    pub fn run(self) -> Result<Map> {
        match self.pool.catalog.find(self.call.module, self.call.folders, self.call.collections)? {
            Found::Own(name) => match actions::find(&name) {
                Some(action) => action(self),
                None => self.run_native(&name),
            },
            Found::Foreign(module) => actions::run_foreign(self, &module),
        }
    }

    /// Runs Ansible's own module of this name.
    pub fn run_builtin(self, name: &str) -> Result<Map> {
        actions::run_foreign(self, &*self.pool.catalog.builtin(name)?)
    }

    pub fn run_native(self, name: &str) -> Result<Map> {
        let Some(module) = modules::find(name) else { return self.run_builtin(name) };
        self.shell.code.set(match name {
            "command" | "shell" | "raw" | "script" | "setup" => Code::User,
            _ if self.call.args.contains("validate") => Code::Module,
            _ => Code::Own,
        });
        if let Some(background) = actions::background(&self) {
            return actions::run_native_job(self, name, module, background);
        }
        match module(&self.task(self.shell)) {
            // Ansible's module has every option, where it can run without its action plugin.
            Err(lack)
                if lack.kind() == ErrorKind::Unsupported
                    && self.pool.catalog.stands_alone(name) =>
            {
                self.run_builtin(name)
            }
            Err(lack)
                if lack.kind() == ErrorKind::Unsupported && actions::can_label(self, name) =>
            {
                actions::write_then_label(self, name)
            }
            outcome => outcome,
        }
    }
}
