//! Finding the user's ansible-core and collections.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::Deserialize;

use super::Loader;
use crate::error::Result;

/// The Python package that holds every collection.
const PACKAGE: &str = "ansible_collections";

/// The first line keeps the project's own modules out of the import.
const QUESTION: &str = "import sys; del sys.path[0]
import json, os, ansible.release as r
print(json.dumps(dict(package=os.path.dirname(r.__file__), version=r.__version__,
    author=r.__author__, python=sys.executable, search_path=sys.path)))";

#[derive(Deserialize)]
#[cfg_attr(
    not(feature = "run"),
    allow(dead_code, reason = "only the bridge needs more than the search path")
)]
pub(crate) struct Install {
    /// The folder of the `ansible` package.
    pub package: PathBuf,
    pub version: String,
    pub author: String,
    pub python: String,
    /// Python's `sys.path`, where the `ansible` distribution puts its collections.
    search_path: Vec<PathBuf>,
}

impl Loader {
    /// The user's ansible-core. Python is asked once, and only when something needs the answer.
    pub(crate) fn ansible_install(&self) -> Result<Option<&Install>> {
        match self.install.get_or_init(|| self.find_install()) {
            Ok(install) => Ok(install.as_ref()),
            Err(error) => Err(error.clone()),
        }
    }

    /// The install that `ansible-playbook` belongs to, or else that of `python3`.
    fn find_install(&self) -> Result<Option<Install>> {
        let mut pythons = Vec::new();
        if let Some(script) = self.ansible_playbook()? {
            pythons.extend(self.interpreter_of(&script));
            pythons.push(script.with_file_name("python3"));
        }
        pythons.push("python3".into());
        for python in pythons {
            let mut command = self.command(python)?;
            // A Python that is missing, or that lacks Ansible, is just not the one.
            if let Ok(answer) = command.args(["-c", QUESTION]).stdin(Stdio::null()).output()
                && let Ok(install) = serde_json::from_slice(&answer.stdout)
            {
                return Ok(Some(install));
            }
        }
        Ok(None)
    }

    pub(super) fn ansible_playbook(&self) -> Result<Option<PathBuf>> {
        match self.which("ansible-playbook")? {
            Some(script) => Ok(Some(self.real_path(script)?)),
            None => Ok(None),
        }
    }

    /// The Python that a script's first line names.
    pub(super) fn interpreter_of(&self, script: &Path) -> Option<PathBuf> {
        let start = self.read_start(script, 512).ok()?;
        let start = String::from_utf8_lossy(&start);
        let command = start.strip_prefix("#!")?.lines().next()?;
        command.split_whitespace().find(|word| word.contains("python")).map(PathBuf::from)
    }

    /// The Python that `ansible-playbook` runs in, where that shows without running anything.
    #[cfg(feature = "run")]
    pub(crate) fn ansible_python(&self) -> Option<PathBuf> {
        let Ok(Some(script)) = self.ansible_playbook() else { return None };
        self.interpreter_of(&script).filter(|python| python.is_absolute())
    }

    /// A collection's folder: under `collections` in one of `folders`, along `collections_path`,
    /// or installed by pip.
    pub(crate) fn collection(
        &self,
        namespace: &str,
        name: &str,
        folders: &[PathBuf],
    ) -> Result<Option<PathBuf>> {
        let found = self.find_collection(namespace, name, folders)?;
        if let Some(folder) = &found {
            self.check_requirement(&format!("{namespace}.{name}"), folder)?;
        }
        Ok(found)
    }

    fn find_collection(
        &self,
        namespace: &str,
        name: &str,
        folders: &[PathBuf],
    ) -> Result<Option<PathBuf>> {
        let mut roots: Vec<_> = folders.iter().map(|folder| folder.join("collections")).collect();
        roots.extend_from_slice(&self.config.collections_path);
        // A playbook that ships inside a collection finds its neighbours too.
        for above in folders.iter().flat_map(|folder| folder.ancestors()) {
            if above.ends_with(PACKAGE) {
                roots.push(above.to_owned());
            }
        }
        if let Some(found) = self.collection_among(&roots, namespace, name) {
            return Ok(Some(found));
        }
        let is_builtin = namespace == "ansible" && matches!(name, "builtin" | "legacy");
        if is_builtin || !self.config.collections_scan_sys_path || self.permissions.untrusted {
            return Ok(None);
        }
        let Some(install) = self.ansible_install()? else { return Ok(None) };
        Ok(self.collection_among(&install.search_path, namespace, name))
    }

    fn collection_among(&self, roots: &[PathBuf], namespace: &str, name: &str) -> Option<PathBuf> {
        for root in roots {
            let package = if root.ends_with(PACKAGE) { root.clone() } else { root.join(PACKAGE) };
            let folder = self.absolute(package.join(namespace).join(name));
            // A refused place would count as there, and hide the collections after it.
            if self.real_path(&folder).is_ok() && self.is_dir(&folder) {
                return Some(folder);
            }
        }
        None
    }
}
