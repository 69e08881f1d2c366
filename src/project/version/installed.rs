//! The installed ansible-core's version, learnt from the names of files, since starting Python
//! takes longer than most commands do.

use std::path::{Path, PathBuf};

use super::{AnsibleVersion, release_numbers};
use crate::project::Loader;

impl Loader {
    /// That of the `ansible-playbook` on the `PATH`. An untrusted project gets no look at it.
    pub(super) fn installed_version(&self) -> Option<AnsibleVersion> {
        let script = self.ansible_playbook().ok()??;
        // A wrapper outside the environment still names the environment's Python.
        let programs = [Some(script.clone()), self.interpreter_of(&script)];
        for program in programs.iter().flatten() {
            let Some(prefix) = program.ancestors().nth(2) else { continue };
            for packages in self.package_folders(prefix) {
                if let Some(version) = self.version_in(&packages) {
                    return Some(version);
                }
            }
        }
        None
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
