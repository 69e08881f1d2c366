//! The connections of one run.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Call;
use crate::error::{Error, Result};
use crate::loader::Loader;
use crate::value::Map;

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
}

impl Pool {
    /// Setting `cancelled`, as a signal handler may, stops the running commands and fails every call.
    pub fn new(loader: Arc<Loader>, options: ConnectionOptions, cancelled: Arc<AtomicBool>) -> Self {
        Self { loader, options, cancelled }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    /// Runs a module to its end. An error of kind `Unreachable` is an unreachable host, and any other a failed task.
    pub fn run(&self, call: &Call<'_>) -> Result<Map> {
        Err(Error::unsupported(format!("the module {} can't run yet", call.module)))
    }

    /// Fails if a module can't run on any host. `folders` and `collections` are as in [`Call`].
    pub fn check(&self, _module: &str, _folders: &[PathBuf], _collections: &[String]) -> Result<()> {
        Ok(())
    }

    /// Names the files and folders whose text may read facts, so that `setup` fetches those that it lacks.
    pub fn expect_facts_in(&self, _paths: &[PathBuf]) {}

    /// Closes a host's connections, for `meta: reset_connection`.
    pub fn reset(&self, _host: &str) {}
}
