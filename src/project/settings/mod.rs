//! The settings of `ansible.cfg` and the `ANSIBLE_*` environment.

mod file;
mod read;
mod table;

use std::path::{Path, PathBuf};

use foldhash::HashMap;

pub use super::version::{AnsibleVersion, VersionChoice};
pub use file::ConfigFile;
use read::Reader;

use super::environment::Environment;
use super::{Loader, refusal};
use crate::error::Result;
use crate::format::ini::Sections;
use crate::format::unquote;
use crate::value::{Origin, Value};

/// Ansible's settings, named after their keys in `ansible.cfg`.
///
/// The environment beats the file, which beats the default. [`Config::default`] has only the
/// defaults.
// Only a setting that kkvars applies has a field, so one that nothing reads is dead code.
#[derive(Clone, Debug)]
pub struct Config {
    written: Written,

    // Inventory
    pub(crate) inventory: Placed<Vec<PathBuf>>,
    pub(crate) enable_plugins: Vec<String>,
    pub(crate) inventory_ignore_extensions: Vec<String>,
    pub(crate) inventory_ignore_patterns: Placed<Vec<String>>,
    pub(crate) host_pattern_mismatch: Reaction,
    pub(crate) force_valid_group_names: bool,
    pub(crate) unparsed_is_failed: Placed<bool>,
    /// The `yaml` inventory plugin's own `yaml_valid_extensions`.
    pub(crate) inventory_yaml_extensions: Vec<String>,

    // Variables
    pub(crate) hash_behaviour: HashBehaviour,
    pub(crate) precedence: Vec<String>,
    pub(crate) vars_plugins_enabled: Placed<Vec<String>>,
    pub(crate) yaml_valid_extensions: Vec<String>,
    pub(crate) duplicate_dict_key: Reaction,
    pub(crate) playbook_dir: Option<PathBuf>,
    pub(crate) private_role_vars: Placed<bool>,
    pub(crate) inject_facts_as_vars: bool,
    pub(crate) playbook_vars_root: VarsRoot,

    // The fact cache
    pub(crate) fact_caching: Placed<String>,
    pub(crate) fact_caching_connection: Option<PathBuf>,
    pub(crate) fact_caching_prefix: Placed<String>,
    pub(crate) fact_caching_timeout: i64,

    // Templates
    pub(crate) allow_broken_conditionals: bool,
    pub(crate) allow_embedded_templates: bool,
    /// It counts only before ansible-core 2.19.
    pub(crate) jinja2_native: bool,
    pub(crate) jinja2_extensions: Vec<String>,
    pub(crate) ansible_managed: String,

    // Vault
    pub(crate) ask_vault_pass: bool,
    pub(crate) vault_password_file: Option<PathBuf>,
    pub(crate) vault_identity: String,
    pub(crate) vault_identity_list: Vec<String>,
    pub(crate) vault_encrypt_identity: Option<String>,
    pub(crate) vault_id_match: bool,
    pub(crate) vault_encrypt_salt: Option<String>,

    // Callbacks
    pub(crate) stdout_callback: String,
    pub(crate) callbacks_enabled: Vec<String>,

    // Search paths
    pub(crate) roles_path: Vec<PathBuf>,
    pub(crate) collections_path: Vec<PathBuf>,
    pub(crate) collections_scan_sys_path: bool,
    pub(crate) collections_on_ansible_version_mismatch: Reaction,
    pub(crate) library: Vec<PathBuf>,
    pub(crate) module_utils: Vec<PathBuf>,
    pub(crate) action_plugins: Vec<PathBuf>,
    pub(crate) callback_plugins: Vec<PathBuf>,
    pub(crate) filter_plugins: Vec<PathBuf>,
    pub(crate) inventory_plugins: Vec<PathBuf>,
    pub(crate) lookup_plugins: Vec<PathBuf>,
    pub(crate) test_plugins: Vec<PathBuf>,
    pub(crate) vars_plugins: Vec<PathBuf>,

    // Runs
    pub(crate) forks: i64,
    pub(crate) strategy: String,
    pub(crate) gathering: Gathering,
    pub(crate) facts_modules: Vec<String>,
    pub(crate) invalid_task_attribute_failed: bool,
    pub(crate) enable_task_debugger: Placed<bool>,
    pub(crate) keep_remote_files: Placed<bool>,
    pub(crate) plugin_filters_cfg: Option<PathBuf>,
    pub(crate) retry_files_enabled: bool,
    pub(crate) retry_files_save_path: Option<PathBuf>,
    /// The file that a run's output is appended to.
    pub log_path: Option<PathBuf>,
    pub(crate) run_tags: Vec<String>,
    pub(crate) skip_tags: Vec<String>,
    pub(crate) any_errors_fatal: bool,
    pub(crate) force_handlers: bool,
    pub(crate) error_on_missing_handler: bool,
    pub(crate) task_timeout: i64,
    pub(crate) poll_interval: i64,
    pub(crate) no_log: bool,
    pub(crate) verbosity: i64,
    pub(crate) diff_always: bool,
    pub(crate) diff_context: i64,
    /// Whether a run prints the tasks that it skips.
    pub display_skipped_hosts: bool,

    // Connections
    pub(crate) transport: String,
    pub(crate) remote_user: Option<String>,
    pub(crate) remote_port: Option<i64>,
    pub(crate) private_key_file: Option<PathBuf>,
    pub(crate) timeout: i64,
    pub(crate) executable: String,
    pub(crate) paramiko_host_key_auto_add: Placed<bool>,
    pub(crate) paramiko_look_for_keys: Placed<bool>,
    pub(crate) interpreter_python: String,
    pub(crate) interpreter_python_fallback: Vec<String>,
    /// Whether to ask for the connection password.
    pub ask_pass: bool,
    /// A file or script that gives the connection password.
    pub connection_password_file: Option<PathBuf>,

    // Privilege escalation
    pub(crate) becomes: bool,
    pub(crate) become_method: String,
    pub(crate) become_allow_same_user: bool,
    /// Whether to ask for the become password.
    pub become_ask_pass: bool,
    /// A file or script that gives the become password.
    pub become_password_file: Option<PathBuf>,
}

/// The settings before they have types.
#[derive(Clone, Debug, Default)]
struct Written {
    file: Option<PathBuf>,
    sections: Sections,
    environment: Environment,
    /// By the names that `ansible-config list` gives, for the `config` lookup.
    by_name: HashMap<&'static str, Named>,
}

#[derive(Clone, Debug)]
struct Named {
    value: Value,
    /// A path may be built from the home folder or other environment variables.
    is_path: bool,
}

/// A setting with the place that set it, which is unknown for a default.
#[derive(Clone, Debug)]
pub(crate) struct Placed<T> {
    pub value: T,
    pub origin: Origin,
}

/// What to do about something doubtful.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reaction {
    Error,
    Warn,
    Ignore,
}

/// What a map does to a map of the same name with lower precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HashBehaviour {
    Replace,
    Merge,
}

/// When a play without `gather_facts` gathers facts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gathering {
    /// Always.
    Implicit,
    /// Never.
    Explicit,
    /// For the hosts that have none yet.
    Smart,
}

/// Whose `group_vars` and `host_vars` a task reads besides the inventory's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VarsRoot {
    /// The playbook's.
    Top,
    /// Those of its role, or else those beside its file.
    Bottom,
    /// Those of its roles, and those beside its file.
    All,
}

impl Default for Config {
    fn default() -> Self {
        let mut reader = Reader::new(Written::default(), Path::new("."), false);
        Self::from_reader(&mut reader, AnsibleVersion::default())
    }
}

impl Config {
    pub(super) fn read(loader: &Loader, choice: ConfigFile) -> Result<Self> {
        let mut written = Written { environment: loader.environment, ..Written::default() };
        written.file = choice.find(loader)?;
        if let Some(file) = &written.file {
            written.sections = file::parse(file, loader)?;
        }
        let mut reader = Reader::new(written, loader.root(), loader.permissions.untrusted);
        let config = Self::from_reader(&mut reader, loader.version.version);
        match reader.failure {
            Some(error) => Err(error),
            None => Ok(config),
        }
    }

    fn from_reader(reader: &mut Reader, version: AnsibleVersion) -> Self {
        let mut config = table::applied(reader, version);
        table::others(reader);
        config.written = std::mem::take(&mut reader.written);
        config
    }

    /// The file that was read.
    pub fn file(&self) -> Option<&Path> {
        self.written.file.as_deref()
    }

    /// A plugin's own option: the last of `env` that is set, else `key` in `section` of the file.
    #[doc(hidden)]
    pub fn setting(&self, env: &[&str], section: &str, key: &str) -> Option<String> {
        for name in env.iter().rev() {
            if let Some(text) = self.written.environment.variable(name) {
                return Some(text);
            }
        }
        let entry = self.written.sections.get(section, key)?;
        Some(unquote(&entry.text).to_owned())
    }

    /// Whether a map merges into one of the same name, instead of replacing it.
    pub(crate) fn merges_maps(&self) -> bool {
        self.hash_behaviour == HashBehaviour::Merge
    }

    /// The folders that are searched for modules and plugins of any kind.
    pub(crate) fn plugin_folders(&self) -> impl Iterator<Item = &PathBuf> {
        let search_paths = [
            &self.library,
            &self.module_utils,
            &self.action_plugins,
            &self.callback_plugins,
            &self.filter_plugins,
            &self.inventory_plugins,
            &self.lookup_plugins,
            &self.test_plugins,
            &self.vars_plugins,
        ];
        search_paths.into_iter().flatten()
    }
}

impl Loader {
    /// A setting as the `config` lookup gives it, with the place that set it. Null if it has no
    /// value, and `None` if kkvars doesn't know the name.
    pub(crate) fn setting_named(&self, name: &str) -> Result<Option<Value>> {
        let Some(setting) = self.config.written.by_name.get(name) else { return Ok(None) };
        if setting.is_path && self.permissions.untrusted {
            return Err(refusal(format!("read the setting {name}, which needs the environment")));
        }
        Ok(Some(setting.value.clone()))
    }
}
