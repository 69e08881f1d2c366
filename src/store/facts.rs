//! Facts: the `--facts` folder, and how facts appear among a host's variables.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use crate::error::Result;
use crate::format;
use crate::project::Loader;
use crate::value::{Map, Value};

/// One file per host, each read when it is first needed.
pub(super) struct FactsFolder {
    by_file_name: HashMap<String, FactsFile>,
}

struct FactsFile {
    path: PathBuf,
    facts: OnceLock<Result<Arc<Map>>>,
}

impl FactsFolder {
    pub fn list(folder: &Path, loader: &Loader) -> Result<Self> {
        let entries =
            loader.list(folder).map_err(|error| error.context("the facts folder can't be read"))?;
        let mut by_file_name = HashMap::default();
        for entry in entries {
            let name = entry.name().to_string_lossy().into_owned();
            by_file_name.insert(name, FactsFile { path: entry.path, facts: OnceLock::new() });
        }
        Ok(Self { by_file_name })
    }

    pub fn of(&self, host: &str, loader: &Loader) -> Result<Option<Arc<Map>>> {
        // Ansible's cache puts its schema's version after the configured prefix.
        let prefix = &loader.config().fact_caching_prefix;
        let names =
            [host, &format!("s1_{host}"), &format!("{host}.json"), &format!("{prefix}s1_{host}")];
        let Some(file) = names.iter().find_map(|name| self.by_file_name.get(*name)) else {
            return Ok(None);
        };
        let read = || {
            let text = loader.read_text(&file.path)?.data;
            Ok(Arc::new(format::parse_facts(&text, loader.source(&file.path), loader.limits())?))
        };
        file.facts.get_or_init(read).clone().map(Some)
    }
}

/// Whether a host could use this fact to steer the controller: to pick its user, its address or
/// a program to run. Such a fact never becomes a variable of its own.
pub(crate) fn steers_the_controller(name: &str) -> bool {
    let Some(setting) = name.strip_prefix("ansible_") else { return false };
    const SETTINGS: &[&str] = &[
        "connection",
        "host",
        "port",
        "user",
        "password",
        "private_key_file",
        "pipelining",
        "timeout",
        "executable",
        "module_compression",
        "network_os",
        "remote_tmp",
        "rsync_path",
        "playbook_python",
        "facts",
        "sftp_extra_args",
        "scp_extra_args",
        "shell_type",
        "shell_executable",
        "docker_extra_args",
    ];
    const FAMILIES: &[&str] = &["become", "ssh_", "winrm_", "psrp_", "paramiko_ssh_", "local_"];
    let is_harmless = setting.starts_with("ssh_host_key_") && setting != "ssh_host_key_checking";
    SETTINGS.contains(&setting)
        || setting.ends_with("_interpreter")
        || (FAMILIES.iter().any(|family| setting.starts_with(family))
            && !is_harmless
            && !setting.ends_with("_bridge"))
}

/// The facts that are also variables of their own.
pub(super) fn as_variables(facts: &Arc<Map>, injects_all: bool) -> Arc<Map> {
    let shows = |name: &str| {
        if injects_all { !steers_the_controller(name) } else { name == "ansible_local" }
    };
    if facts.names().all(shows) {
        return facts.clone();
    }
    Arc::new(facts.cloned().filter(|(name, _)| name.as_str().is_some_and(shows)).collect())
}

/// The `ansible_facts` variable: every fact, without the `ansible_` that most names start with.
pub(super) fn namespaced(facts: &[Arc<Map>]) -> Value {
    let short = |name: &Value| match name.as_str().and_then(|name| name.strip_prefix("ansible_")) {
        Some("local") | None => name.clone(),
        Some(short) => Value::from(short).at(name.origin()),
    };
    facts
        .iter()
        .flat_map(|facts| facts.iter())
        .map(|(name, fact)| (short(name), fact))
        .collect::<Map>()
        .into()
}
