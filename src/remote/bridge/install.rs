//! Finding the user's ansible-core.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::Deserialize;

use crate::error::Result;
use crate::loader::Loader;

#[derive(Deserialize)]
pub(super) struct Install {
    /// The folder of the `ansible` package.
    pub package: PathBuf,
    pub version: String,
    pub author: String,
    pub python: String,
    /// Python's `sys.path`, where the `ansible` distribution puts its collections.
    pub search_path: Vec<PathBuf>,
}

const QUESTION: &str = "import sys; del sys.path[0]
import json, os, ansible.release as r
print(json.dumps(dict(package=os.path.dirname(r.__file__), version=r.__version__, author=r.__author__,
    python=sys.executable, search_path=sys.path)))";

impl Install {
    /// The install that `ansible-playbook` on the PATH belongs to, or else that of `python3`.
    pub fn find(loader: &Loader) -> Result<Option<Self>> {
        let path = loader.env("PATH")?.unwrap_or_default();
        let mut commands =
            std::env::split_paths(&path).filter_map(|folder| folder.join("ansible-playbook").canonicalize().ok());
        let beside = commands.next().map(|command| [interpreter(&command), Some(command.with_file_name("python3"))]);
        for python in beside.into_iter().flatten().flatten().chain(["python3".into()]) {
            let answer = loader.command(python)?.args(["-c", QUESTION]).stdin(Stdio::null()).output();
            if let Some(install) = answer.ok().and_then(|answer| serde_json::from_slice(&answer.stdout).ok()) {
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
    start.strip_prefix("#!")?.lines().next()?.split_whitespace().find(|word| word.contains("python")).map(PathBuf::from)
}
