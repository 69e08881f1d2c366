//! Facts: the `--facts` folder or the fact cache, and how facts appear among a host's variables.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::error::Result;
use crate::project::Loader;
use crate::value::{Map, Value};

/// Parsed facts take seven times the room of their text. Past this many bytes of files, a host's
/// stay parsed only once they are needed again.
const MOST_KEPT_AT_ONCE: usize = 1 << 20;

/// One file per host, each read when it is first needed.
pub(super) struct FactsFolder {
    loader: Arc<Loader>,
    by_host: HashMap<String, FactsFile>,
    /// How old a file may be.
    timeout: Option<Duration>,
    bytes_read: AtomicUsize,
}

struct FactsFile {
    path: PathBuf,
    facts: Mutex<Facts>,
}

enum Facts {
    Unread,
    /// The file isn't read again, since it may have changed.
    Text(String),
    Parsed(Result<Option<Arc<Map>>>),
}

impl FactsFolder {
    /// A folder that the user names. It may be a fact cache, or hold `HOST` or `HOST.json`.
    pub fn named(folder: &Path, loader: &Arc<Loader>) -> Result<Self> {
        let mut facts = Self::empty(loader);
        // A cache that kkvars lacks doesn't matter here, since the folder stands in for it.
        if let Ok(Some(cache)) = loader.fact_cache()
            && cache.folder == loader.absolute(folder)
        {
            facts.timeout = cache.timeout;
        }
        // The later wins: a plain name may be what an older Ansible left in the cache.
        let forms = [("", ".json"), ("", ""), ("s1_", ""), (&loader.fact_file_prefix(), "")];
        facts
            .list(folder, &forms)
            .map_err(|error| error.context("the facts folder can't be read"))?;
        Ok(facts)
    }

    /// The fact cache that the settings name, if anything has been written to it.
    pub fn cache(loader: &Arc<Loader>) -> Result<Option<Self>> {
        let Some(cache) = loader.fact_cache()? else { return Ok(None) };
        if !loader.exists(&cache.folder) {
            return Ok(None);
        }
        let mut facts = Self { timeout: cache.timeout, ..Self::empty(loader) };
        facts
            .list(&cache.folder, &[(&cache.prefix, "")])
            .map_err(|error| error.context("the fact cache can't be read"))?;
        Ok(Some(facts))
    }

    fn empty(loader: &Arc<Loader>) -> Self {
        let by_host = HashMap::default();
        Self { loader: loader.clone(), by_host, timeout: None, bytes_read: AtomicUsize::new(0) }
    }

    /// Each of `forms` is what a file's name may have before and after its host's.
    fn list(&mut self, folder: &Path, forms: &[(&str, &str)]) -> Result<()> {
        let entries = self.loader.list(folder)?;
        for (before, after) in forms {
            for entry in &entries {
                if let Some(rest) = entry.name().to_string_lossy().strip_prefix(before)
                    && let Some(host) = rest.strip_suffix(after)
                {
                    let file = FactsFile { path: entry.path.clone(), facts: Facts::Unread.into() };
                    self.by_host.insert(host.to_owned(), file);
                }
            }
        }
        Ok(())
    }

    pub fn of(&self, host: &str) -> Result<Option<Arc<Map>>> {
        let Some(file) = self.by_host.get(host) else { return Ok(None) };
        let parse = |text: &str| Ok(Some(Arc::new(self.loader.parse_facts(&file.path, text)?)));
        let mut facts = file.facts.lock();
        let parsed = match &*facts {
            Facts::Parsed(parsed) => return parsed.clone(),
            Facts::Text(text) => parse(text),
            Facts::Unread => match self.loader.facts_text(&file.path, self.timeout) {
                Ok(Some(text)) => {
                    let parsed = parse(&text);
                    let bytes_before = self.bytes_read.fetch_add(text.len(), Ordering::Relaxed);
                    if bytes_before > MOST_KEPT_AT_ONCE {
                        *facts = Facts::Text(text);
                        return parsed;
                    }
                    parsed
                }
                Ok(None) => Ok(None),
                Err(error) => Err(error),
            },
        };
        *facts = Facts::Parsed(parsed.clone());
        parsed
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
