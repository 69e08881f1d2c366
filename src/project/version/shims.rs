//! The installation behind a shim of pyenv or asdf, which is a script that names no Python.

use std::path::{Path, PathBuf};

use crate::project::Loader;

impl Loader {
    /// The folders of the Pythons whose `ansible-playbook` the one at `shim` may start: the one
    /// that pyenv would choose, or else all. Empty if it is no shim.
    pub(super) fn behind_shim(&self, shim: &Path) -> Vec<PathBuf> {
        let Some(manager) = shim.ancestors().nth(2) else { return Vec::new() };
        if !shim.ends_with("shims/ansible-playbook") {
            return Vec::new();
        }
        let has_ansible = |prefix: &PathBuf| self.is_file(prefix.join("bin/ansible-playbook"));
        for name in self.pyenv_choice(manager).split([':', ' ', '\t', '\r', '\n']) {
            let prefix = manager.join("versions").join(name);
            if has_ansible(&prefix) {
                return vec![prefix];
            }
        }
        let mut prefixes = Vec::new();
        for folder in ["versions", "installs/python"] {
            let entries = self.list(manager.join(folder)).unwrap_or_default();
            prefixes.extend(entries.into_iter().map(|entry| entry.path).filter(has_ansible));
        }
        prefixes
    }

    /// The names of the Pythons that pyenv tries, in order.
    fn pyenv_choice(&self, pyenv: &Path) -> String {
        if let Ok(Some(names)) = self.env("PYENV_VERSION")
            && !names.is_empty()
        {
            return names;
        }
        let local = self.root().ancestors().map(|folder| folder.join(".python-version"));
        for file in local.chain([pyenv.join("version")]) {
            if let Ok(names) = self.read_start(&file, 1024) {
                return String::from_utf8_lossy(&names).into_owned();
            }
        }
        String::new()
    }
}
