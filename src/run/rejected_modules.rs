//! The modules that a site forbids, under `plugin_filters_cfg`.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::project::Loader;
use crate::value::Value;

const DEFAULT_FILE: &str = "/etc/ansible/plugin_filters.yml";

/// The names under `module_rejectlist`.
#[derive(Default)]
pub(super) struct RejectedModules(Vec<Value>);

impl RejectedModules {
    pub fn read(loader: &Loader) -> Result<Self> {
        let file = match &loader.config().plugin_filters_cfg {
            Some(file) => file.clone(),
            // The machine's own file says nothing about someone else's project.
            None if loader.permissions().untrusted || !loader.exists(DEFAULT_FILE) => {
                return Ok(Self::default());
            }
            None => PathBuf::from(DEFAULT_FILE),
        };
        // Ansible would go on with every module allowed, which the site can't have meant.
        let filters = loader.load(&file).map_err(|error| error.context("plugin_filters_cfg"))?;
        match (filters.get("filter_version"), filters.get("module_rejectlist")) {
            (Some(version), Some(names)) if version.text() == "1.0" => {
                Ok(Self(names.one_or_many().to_vec()))
            }
            _ => {
                let needs = "filter_version: '1.0' and module_rejectlist";
                Err(Error::io(&file, format!("the file of plugin_filters_cfg needs {needs}")))
            }
        }
    }

    /// As in Ansible, a name with its collection matches only an entry that has it too.
    pub fn check(&self, module: &str) -> Result<()> {
        let name = module.strip_prefix("ansible.legacy.").unwrap_or(module);
        let Some(entry) = self.0.iter().find(|entry| entry.text() == name) else { return Ok(()) };
        let place = entry.origin();
        Err(Error::syntax(format!("plugin_filters_cfg forbids the module '{name}', at {place}")))
    }
}
