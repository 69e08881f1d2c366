//! The way in for `run`: one run's connections and modules.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use super::Call;
use super::actions;
use super::bridge::{Catalog, Found};
use super::kubekey::{RememberedFacts, StandIn};
use super::modules::support::map;
use super::request::Request;
use super::transport::{ConnectionVars, Deadline, Fault, SessionPool, Shell};
use crate::error::{Error, Result};
use crate::project::Loader;
use crate::python::{chars, strings};
use crate::value::{Map, Value, python};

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
    /// The run keeps here how many logins are under way that may ask a question on the terminal.
    #[doc(hidden)]
    pub logins_at_terminal: Arc<AtomicUsize>,
    /// What takes the place of KubeKey's modules.
    #[doc(hidden)]
    pub stand_in: Option<Arc<dyn StandIn>>,
}

/// The connections of one run, shared by its threads. Dropping it closes them.
pub(crate) struct Pool {
    pub(super) loader: Arc<Loader>,
    pub(super) options: ConnectionOptions,
    pub(super) cancelled: Arc<AtomicBool>,
    pub(super) sessions: SessionPool,
    pub(super) catalog: Catalog,
    pub(super) kubekey_facts: RememberedFacts,
}

impl Pool {
    /// Setting `cancelled`, as a signal handler may, stops the running commands and fails every
    /// call.
    pub fn new(
        loader: Arc<Loader>,
        options: ConnectionOptions,
        libraries: Vec<PathBuf>,
        cancelled: Arc<AtomicBool>,
    ) -> Self {
        loader.keep_raw_bytes();
        let sessions = SessionPool::new(options.logins_at_terminal.clone());
        let catalog = Catalog::new(loader.clone(), libraries);
        Self {
            loader,
            options,
            cancelled,
            sessions,
            catalog,
            kubekey_facts: RememberedFacts::default(),
        }
    }

    /// Runs a module to its end.
    ///
    /// An error of kind `Unreachable` is an unreachable host, and any other a failed task. If the
    /// result has `_ansible_new_secrets`, the caller must remove that list and mask its texts.
    pub fn run(&self, call: &Call<'_>) -> Result<Map> {
        self.with_request(call, |request| request.run())
    }

    /// Does `work` on the call's host, within its `timeout`.
    pub(super) fn with_request(
        &self,
        call: &Call<'_>,
        work: impl FnOnce(Request<'_>) -> Result<Map>,
    ) -> Result<Map> {
        let vars =
            ConnectionVars::new(call.host, call.vars, call.settings, &self.options, &self.loader);
        for secret in &call.settings.secrets {
            vars.note_text(secret);
        }
        let mut deadline = Deadline::when_cancelled(&self.cancelled);
        if let Some(timeout) = call.settings.timeout {
            deadline = deadline.at_most(timeout);
        }
        let shell = Shell::new(&self.sessions, &vars, deadline);
        let request = Request { catalog: &self.catalog, call: *call, shell: &shell };
        let mut result = match work(request) {
            Ok(result) => result,
            Err(error) => match (call.settings.timeout, deadline.check()) {
                (Some(timeout), Err(Fault::TimedOut)) => timed_out(timeout),
                _ => return Err(vars.mask_secrets(error)),
            },
        };
        add_implied_fields(&mut result);
        Ok(result)
    }

    /// Fails if a module can't run on any host. `folders` and `collections` are as in [`Call`].
    pub fn check(&self, module: &str, folders: &[PathBuf], collections: &[String]) -> Result<()> {
        match self.catalog.find(module, folders, collections)? {
            Found::Native(name) if actions::needs_ansible(&name) => {
                self.catalog.builtin(&name)?;
            }
            Found::ActionPlugin { name, .. } if !self.has_ansible() => {
                return Err(Error::unsupported(format!(
                    "the action plugin '{name}' runs inside Ansible, and Ansible isn't installed"
                )));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether ansible-core is installed.
    pub fn has_ansible(&self) -> bool {
        self.catalog.stands_alone("ping")
    }

    /// Closes a host's connections, for `meta: reset_connection`.
    pub fn reset(&self, host: &str) {
        self.sessions.reset(host);
    }
}

fn timed_out(timeout: Duration) -> Map {
    let seconds = timeout.as_secs();
    map! {
        "failed": true,
        "msg": format!("Task failed: Timed out after {seconds} second(s)."),
        "timedout": map! {"period": seconds},
    }
}

/// Adds `changed` and the `*_lines` of the output, where the module didn't.
pub(crate) fn add_implied_fields(result: &mut Map) {
    if !result.contains("changed") {
        result.insert("changed", false);
    }
    for (name, lines_name) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
        if !result.contains(lines_name)
            && let Some(output) = result.get(name)
            && (output.as_str().is_some() || !python::truthy(output))
        {
            let text = output.as_str().unwrap_or_default();
            let lines = strings::lines(text, false, chars::is_line_break);
            let lines: Value =
                lines.map(|line| Value::from(line).secret_if(output.is_secret())).collect();
            result.insert(lines_name, lines);
        }
    }
}
