//! Finding the user's ansible-core and collections.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::Deserialize;

use super::Loader;
use crate::error::{Error, Result};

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

const QUESTION: &str = "import sys; del sys.path[0]
import json, os, ansible.release as r
print(json.dumps(dict(package=os.path.dirname(r.__file__), version=r.__version__, author=r.__author__,
    python=sys.executable, search_path=sys.path)))";

impl Loader {
    /// The user's ansible-core. Python is asked once, and only when something needs the answer.
    pub(crate) fn ansible_install(&self) -> Result<Option<&Install>> {
        self.install
            .get_or_init(|| Install::find(self))
            .as_ref()
            .map(Option::as_ref)
            .map_err(Error::clone)
    }

    fn ansible_playbook(&self) -> Result<Option<PathBuf>> {
        let path = self.env("PATH")?.unwrap_or_default();
        Ok(std::env::split_paths(&path)
            .find_map(|folder| folder.join("ansible-playbook").canonicalize().ok()))
    }

    /// The Python that `ansible-playbook` runs in, where that shows without running anything.
    #[cfg(feature = "run")]
    pub(crate) fn ansible_python(&self) -> Option<PathBuf> {
        interpreter(&self.ansible_playbook().ok()??).filter(|python| python.is_absolute())
    }

    /// A collection's folder: under `collections` in one of `folders`, along `collections_path`, or installed by pip.
    pub(crate) fn collection(
        &self,
        namespace: &str,
        name: &str,
        folders: &[PathBuf],
    ) -> Result<Option<PathBuf>> {
        const PACKAGE: &str = "ansible_collections";
        let look_in = |root: PathBuf| {
            let root = if root.ends_with(PACKAGE) { root } else { root.join(PACKAGE) };
            Some(self.absolute(root.join(namespace).join(name))).filter(|folder| folder.is_dir())
        };
        // A playbook that ships inside a collection finds its neighbours too.
        let around = folders
            .iter()
            .flat_map(|folder| folder.ancestors())
            .filter(|folder| folder.ends_with(PACKAGE));
        let beside = folders.iter().map(|folder| folder.join("collections"));
        let mut roots =
            beside.chain(self.config.paths("COLLECTIONS_PATHS")).chain(around.map(Path::to_owned));
        let is_builtin = namespace == "ansible" && matches!(name, "builtin" | "legacy");
        match roots.find_map(look_in) {
            None if self.config.flag("COLLECTIONS_SCAN_SYS_PATH")
                && !is_builtin
                && !self.permissions.untrusted =>
            {
                Ok(self
                    .ansible_install()?
                    .and_then(|install| install.search_path.iter().cloned().find_map(look_in)))
            }
            found => Ok(found),
        }
    }
}

impl Install {
    /// The install that `ansible-playbook` on the PATH belongs to, or else that of `python3`.
    fn find(loader: &Loader) -> Result<Option<Self>> {
        let beside = loader
            .ansible_playbook()?
            .map(|command| [interpreter(&command), Some(command.with_file_name("python3"))]);
        for python in beside.into_iter().flatten().flatten().chain(["python3".into()]) {
            let answer =
                loader.command(python)?.args(["-c", QUESTION]).stdin(Stdio::null()).output();
            if let Some(install) =
                answer.ok().and_then(|answer| serde_json::from_slice(&answer.stdout).ok())
            {
                return Ok(Some(install));
            }
        }
        Ok(None)
    }
}

/// The Python that a script's first line names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(512).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    start
        .strip_prefix("#!")?
        .lines()
        .next()?
        .split_whitespace()
        .find(|word| word.contains("python"))
        .map(PathBuf::from)
}
