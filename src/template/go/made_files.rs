//! What a walk of a playbook knows of the files that its tasks make on the controller, which
//! `fileExists` and `include_vars` would find in a run.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::value::Value;

#[derive(Clone, Default)]
pub(crate) struct MadeFiles {
    /// The content of each file that is sure to be there. It may be unknown.
    certain: imbl::OrdMap<PathBuf, Value>,
    /// The files and folders that may be there with anything in them, and why only a run knows.
    possible: imbl::OrdMap<PathBuf, Error>,
}

impl MadeFiles {
    pub fn add(&mut self, file: PathBuf, content: Value) {
        self.certain.insert(file, content);
    }

    pub fn add_possible(&mut self, path: PathBuf, why: Error) {
        if let Some(content) = self.certain.get_mut(&path) {
            *content = Value::failed(why.clone());
        }
        self.possible.insert(path, why);
    }

    /// Whether tasks have made `path` or something in it. The error is an unknown.
    pub fn has(&self, path: &Path) -> Result<bool> {
        let from_here = || path.to_owned()..;
        if self.certain.range(from_here()).next().is_some_and(|(file, _)| file.starts_with(path)) {
            return Ok(true);
        }
        let inside = self.possible.range(from_here()).next().filter(|(it, _)| it.starts_with(path));
        match inside.map(|(_, why)| why).or_else(|| self.doubt_of(path)) {
            Some(why) => Err(why.clone()),
            None => Ok(false),
        }
    }

    /// What tasks have left in `file`, if they wrote it. `is_there` says whether it was before.
    pub fn content(&self, file: &Path, is_there: bool) -> Option<Value> {
        if let Some(content) = self.certain.get(file) {
            return Some(content.clone());
        }
        let why = if is_there { self.possible.get(file) } else { self.doubt_of(file) };
        why.cloned().map(Value::failed)
    }

    fn doubt_of(&self, path: &Path) -> Option<&Error> {
        path.ancestors().find_map(|folder| self.possible.get(folder))
    }
}
