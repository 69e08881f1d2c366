//! The editor's settings. No file of a project has a say in them.

use std::path::{Path, PathBuf};

use kkvars::loader::LoaderOptions;
use serde::Deserialize;

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// The projects in these may run their scripts and plugins, and name a vault password.
    trusted_folders: Vec<PathBuf>,
    /// As `--vault-id` takes them.
    vault_ids: Vec<String>,
}

impl Settings {
    pub fn loader_options(&self, root: &Path) -> LoaderOptions {
        let mut options = LoaderOptions::default();
        options.root = root.to_owned();
        options.permissions.runs_nothing = !self.trusts(root);
        options.permissions.skip_locked = true;
        options.permissions.skip_broken = true;
        for identity in &self.vault_ids {
            options.keyring.add_identity(identity);
        }
        options
    }

    /// A relative folder counts for nothing: it would be whichever project the editor started in.
    fn trusts(&self, root: &Path) -> bool {
        self.trusted_folders.iter().any(|folder| {
            let folder = match (folder.strip_prefix("~"), std::env::home_dir()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => folder.clone(),
            };
            folder.is_absolute() && folder.canonicalize().is_ok_and(|real| root.starts_with(real))
        })
    }
}
