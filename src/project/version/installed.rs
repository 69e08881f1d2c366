//! The installed ansible-core's version, learnt from the names of files, since starting Python
//! takes longer than most commands do.

use std::path::{Path, PathBuf};

use super::{AnsibleVersion, HOW_TO_CHOOSE, release_numbers};
use crate::error::Error;
use crate::project::Loader;

impl Loader {
    /// That of the `ansible-playbook` on the `PATH`. An untrusted project gets no look at it.
    pub(super) fn installed_version(&self) -> Option<AnsibleVersion> {
        let found = self.which("ansible-playbook").ok()??;
        let prefixes = self.behind_shim(&found);
        let mut versions = prefixes.iter().filter_map(|prefix| self.version_under(prefix));
        if let Some(version) = versions.next() {
            if versions.all(|other| other == version) {
                return Some(version);
            }
            let message = format!("can't tell which Ansible {} starts", found.display());
            self.warn(Error::unsupported(message).with_hint(HOW_TO_CHOOSE));
            return None;
        }
        let script = self.real_path(found).ok()?;
        // A wrapper outside the environment still names the environment's Python.
        let programs = [Some(script.clone()), self.interpreter_of(&script)];
        programs
            .iter()
            .flatten()
            .find_map(|program| self.version_under(program.ancestors().nth(2)?))
    }

    fn version_under(&self, prefix: &Path) -> Option<AnsibleVersion> {
        self.package_folders(prefix).iter().find_map(|packages| self.version_in(packages))
    }

    /// Where pip and the Linux distributions put packages under `prefix`, the newest Python first.
    fn package_folders(&self, prefix: &Path) -> Vec<PathBuf> {
        let mut pythons = Vec::new();
        for entry in self.list(prefix.join("lib")).unwrap_or_default() {
            if let Some(version) = entry.name().to_string_lossy().strip_prefix("python") {
                pythons.push((release_numbers(version), entry.path.clone()));
            }
        }
        pythons.sort();
        let mut folders = Vec::new();
        for (_, python) in pythons.iter().rev() {
            folders.extend([python.join("site-packages"), python.join("dist-packages")]);
        }
        folders
    }

    /// Each package leaves a record such as `ansible_core-2.18.19.dist-info`.
    fn version_in(&self, packages: &Path) -> Option<AnsibleVersion> {
        for entry in self.list(packages).ok()? {
            if let Some(rest) = entry.name().to_string_lossy().strip_prefix("ansible_core-") {
                return AnsibleVersion::from_numbers(&release_numbers(rest)?);
            }
        }
        None
    }
}
