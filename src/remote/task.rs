//! What the executor says about a task, and what a module is given.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Connection;
use super::transport::ConnectionVars;
use crate::error::Result;
use crate::layer::Dialect;
use crate::project::Loader;
use crate::value::{Map, Value};

/// A task's keywords, rendered and inherited. Variables, flags and `ansible.cfg` are applied later.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub connection: Option<String>,
    pub remote_user: Option<String>,
    pub port: Option<u16>,
    /// `become`.
    pub escalate: Option<bool>,
    pub become_user: Option<String>,
    pub become_method: Option<String>,
    pub become_flags: Option<String>,
    pub become_exe: Option<String>,
    /// The secrets among the keywords above, which `ssh` or `sudo` may quote.
    pub secrets: Vec<Value>,
    pub environment: Vec<(String, String)>,
    pub timeout: Option<Duration>,
    pub background: Option<Background>,
    pub check: bool,
    pub diff: bool,
    pub no_log: bool,
    pub verbosity: u8,
    /// Whether the facts in the result are the delegate's.
    pub delegates_facts: bool,
    /// Whether a module passes over options that it lacks, as an action plugin may ask.
    pub ignores_unknown_options: bool,
}

/// `async` and `poll`.
#[derive(Clone, Copy)]
pub(crate) struct Background {
    pub limit: Duration,
    /// Zero starts the job and leaves it. `None` is the configured interval.
    pub poll: Option<Duration>,
}

/// A task's view of the variables and of the project's files.
pub(crate) trait TaskVars {
    /// The kind of inventory that the host is from.
    fn dialect(&self) -> Dialect;

    /// A rendered variable of the task's own host.
    fn variable(&self, name: &str) -> Result<Option<Value>>;

    /// A rendered variable of the host that the task runs on, which differs under `delegate_to`.
    fn target_variable(&self, name: &str) -> Result<Option<Value>>;

    /// Whether that host has the variable, even as `omit`.
    fn target_defines(&self, name: &str) -> bool;

    /// What `module_defaults` gives a module that the task's own hands over to, rendered.
    fn module_defaults(&self, module: &str) -> Result<Map>;

    /// A file on the controller, looked for in `subfolder` (`files`, `templates`) of the role and
    /// the playbook.
    fn find_file(&self, subfolder: &str, name: &str) -> Option<PathBuf>;

    /// Renders a template file. `syntax` holds `trim_blocks` and the like, and `vars` adds
    /// variables.
    fn render_file(&self, path: &Path, syntax: &Map, vars: &Map) -> Result<Value>;
}

/// One module to run on one host.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    /// The name as written, such as `copy` or `community.general.ufw`.
    pub module: &'a str,
    /// Rendered, without omitted options. Free-form text is under `_raw_params`.
    pub args: &'a Map,
    /// The inventory name of the host to run on: the delegate under `delegate_to`.
    pub host: &'a str,
    pub settings: &'a Settings,
    pub vars: &'a dyn TaskVars,
    /// The folders of the playbook and of the play's roles, which may hold `library/` and
    /// `collections/`.
    pub folders: &'a [PathBuf],
    /// The `collections` keyword.
    pub collections: &'a [String],
}

/// What a native module works with.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub args: &'a Map,
    pub settings: &'a Settings,
    pub vars: &'a dyn TaskVars,
    pub connection_vars: &'a ConnectionVars<'a>,
    pub loader: &'a Loader,
    /// Connects when it is first used.
    pub connection: &'a dyn Connection,
}
