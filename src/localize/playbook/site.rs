//! Where a reference is met, and what is known there.

use std::path::PathBuf;

use crate::flow::Certainty;
use crate::store::Scope;
use crate::template::Variables;

/// One host's view from one place in the playbook.
#[derive(Clone)]
pub(super) struct Site<'r> {
    pub scope: Scope<'r>,
    pub search_path: Vec<PathBuf>,
    /// Whether a run gets there. A file may be missing where it won't.
    pub certainty: Certainty,
    /// The folder that the task's module looks in first.
    pub under: String,
}

impl<'r> Site<'r> {
    pub fn new(scope: Scope<'r>, certainty: Certainty) -> Self {
        Self { search_path: scope.search_path(), scope, certainty, under: "files".into() }
    }

    /// The same place, for what a run may well not do there.
    pub fn unlikely(&self) -> Self {
        Self { certainty: Certainty::Wont, ..self.clone() }
    }

    /// The folders that a name is looked for in, each with `under` first.
    pub fn folders(&self, under: &str) -> Vec<PathBuf> {
        self.search_path.iter().flat_map(|folder| [folder.join(under), folder.clone()]).collect()
    }
}
