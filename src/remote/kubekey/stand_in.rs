//! Running a playbook with something else in the place of the modules' effects.

use super::Job;
use super::files::{self, Content};
use crate::error::Result;
use crate::value::Map;

/// Answers for KubeKey's modules, which then reach no host, server or file.
#[doc(hidden)]
pub trait StandIn: Send + Sync {
    /// The module's result: `stdout`, `stderr`, `error`, and for `setup`, `facts`.
    fn perform(&self, step: &Step<'_>) -> Result<Map>;
}

/// What a module is about to do.
#[doc(hidden)]
pub struct Step<'a>(pub(super) &'a Job<'a>);

impl Step<'_> {
    /// The module's name.
    pub fn module(&self) -> &str {
        self.0.call.module
    }

    /// The host that it would connect to.
    pub fn host(&self) -> &str {
        self.0.call.host
    }

    /// Its rendered arguments.
    pub fn args(&self) -> &Map {
        &self.0.args.values
    }

    /// Each path that `copy` or `template` would write, with its content.
    pub fn files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut files = Vec::new();
        for upload in files::plan(self.0)?.uploads {
            let bytes = match upload.content {
                Content::Bytes(bytes) => bytes,
                Content::File { path, .. } => self.0.loader.read_raw(path)?,
            };
            files.push((upload.dest, bytes));
        }
        Ok(files)
    }
}
