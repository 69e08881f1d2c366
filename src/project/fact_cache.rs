//! Where Ansible's fact cache keeps each host's facts, and for how long.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Loader;
use crate::error::{Error, Result};
use crate::format;
use crate::value::Map;

/// Since 2.19, Ansible puts the version of the cache's format between the prefix and the host's
/// name.
const SCHEMA: &str = "s1_";

/// The `jsonfile` or `yaml` cache: a folder with one file for each host.
#[derive(Clone)]
pub(crate) struct FactCache {
    pub folder: PathBuf,
    /// What each file's name has before the host's.
    pub prefix: String,
    /// How long a file counts after it was written. `None` is for ever.
    pub timeout: Option<Duration>,
}

impl FactCache {
    pub fn file(&self, host: &str) -> PathBuf {
        self.folder.join(format!("{}{host}", self.prefix))
    }
}

impl Loader {
    /// The cache that the settings name, unless it is the one in memory.
    pub(crate) fn fact_cache(&self) -> Result<Option<FactCache>> {
        let plugin = &self.config.fact_caching;
        let name = plugin.value.strip_prefix("ansible.builtin.").unwrap_or(&plugin.value);
        match name {
            "" | "memory" => return Ok(None),
            "jsonfile" | "yaml" | "community.general.yaml" => {}
            _ => {
                let message = format!("the setting fact_caching = {name} is not supported");
                let hint = "use jsonfile or yaml, or set ANSIBLE_CACHE_PLUGIN=memory to do without";
                return Err(Error::unsupported(message).at(plugin.origin).with_hint(hint));
            }
        }
        let Some(folder) = self.config.fact_caching_connection.clone() else {
            // Ansible goes on without a cache too.
            let message = "there is no fact cache, since fact_caching_connection names no folder";
            self.warn(Error::invalid(message).at(plugin.origin));
            return Ok(None);
        };
        if let Err(refusal) = self.permit_read(&folder) {
            self.warn(refusal.context("the fact cache is left out").at(plugin.origin));
            return Ok(None);
        }
        let timeout = match self.config.fact_caching_timeout {
            0 => None,
            seconds => Some(Duration::from_secs(seconds.max(0).unsigned_abs())),
        };
        Ok(Some(FactCache { folder, prefix: self.fact_file_prefix(), timeout }))
    }

    /// Whether a file is a host's in the cache.
    #[cfg(feature = "localize")]
    pub(crate) fn is_cached_facts(&self, file: &Path) -> bool {
        let Ok(Some(cache)) = self.fact_cache() else { return false };
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        file.parent() == Some(&cache.folder) && name.starts_with(&cache.prefix)
    }

    /// What the name of a cache's file has before the host's.
    pub(crate) fn fact_file_prefix(&self) -> String {
        // The setting's default is only for caches that aren't folders.
        let given = &self.config.fact_caching_prefix;
        let prefix = if given.origin.is_known() { given.value.as_str() } else { "" };
        if self.has_older_templates() { prefix.into() } else { format!("{prefix}{SCHEMA}") }
    }

    /// The facts in a file, unless it is missing or older than `timeout`.
    pub(crate) fn read_facts(&self, file: &Path, timeout: Option<Duration>) -> Result<Option<Map>> {
        let Some(text) = self.facts_text(file, timeout)? else { return Ok(None) };
        self.parse_facts(file, &text).map(Some)
    }

    pub(crate) fn parse_facts(&self, file: &Path, text: &str) -> Result<Map> {
        format::parse_facts(text, self.source(file), self.limits())
    }

    /// What [`read_facts`](Self::read_facts) parses.
    pub(crate) fn facts_text(
        &self,
        file: &Path,
        timeout: Option<Duration>,
    ) -> Result<Option<String>> {
        let Some(metadata) = self.metadata(file)? else { return Ok(None) };
        // A file from the future is as good as new.
        let age = metadata.modified.elapsed().unwrap_or_default();
        if timeout.is_some_and(|timeout| age > timeout) {
            return Ok(None);
        }
        Ok(Some(self.read_text(file)?.data))
    }
}
