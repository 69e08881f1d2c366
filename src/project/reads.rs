//! The record of which files were read, from which a self-contained copy is made.

use std::path::PathBuf;

use super::settings::ConfigFile;
use super::{Loader, LoaderOptions};
use crate::error::Result;

impl Loader {
    /// Starts the record, with no file counted as read yet.
    pub(crate) fn note_reads(&self) {
        self.forget_files();
        *self.reads.lock() = Some(Vec::new());
    }

    /// The files that were read since the last call.
    pub(crate) fn take_reads(&self) -> Vec<PathBuf> {
        self.reads.lock().as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// A loader for a copy of the project, with the same passwords, limits and permissions.
    pub(crate) fn for_copy(&self, root: PathBuf, config_file: Option<PathBuf>) -> Result<Self> {
        let loader = Self::open(LoaderOptions {
            root,
            config_file: config_file.map_or(ConfigFile::None, ConfigFile::Named),
            installed_in: self.installed_in.clone(),
            limits: self.limits,
            permissions: self.permissions.clone(),
            ..LoaderOptions::default()
        })?;
        Ok(Self { keyring: self.keyring.clone(), ..loader })
    }
}
