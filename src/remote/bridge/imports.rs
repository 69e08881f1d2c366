//! What a module's code imports, as Python's own parser reads it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Stdio;

use crate::error::{Error, Result};
use crate::project::{Install, Loader};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Collection {
    pub namespace: String,
    pub name: String,
}

/// The imports that decide which code a host needs.
#[derive(Clone, Default)]
pub(super) struct Imports {
    pub collections: BTreeSet<Collection>,
    /// Names right below any `module_utils`.
    pub utilities: BTreeSet<String>,
}

impl Imports {
    /// Those of the files and folders at `paths`, which are in the Python package `package`.
    pub fn of(
        loader: &Loader,
        install: &Install,
        package: &str,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let mut python = loader.command(&install.python)?;
        python.args(["-I", "-S", "-W", "ignore", "-c", include_str!("imports.py"), package]);
        python.args(paths.iter().map(|path| loader.on_disk(path))).stdin(Stdio::null());
        let output = python.output().map_err(|cause| Error::io(&install.python, cause))?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let cause = complaint.lines().last().unwrap_or_default();
            return Err(Error::invalid(format!("the imports of {package} can't be read: {cause}")));
        }
        let mut imports = Self::default();
        for name in String::from_utf8_lossy(&output.stdout).lines() {
            imports.add(name);
        }
        Ok(imports)
    }

    /// Adds the import of a full Python name.
    pub fn add(&mut self, name: &str) {
        let parts: Vec<_> = name.split('.').collect();
        if let ["ansible_collections", namespace, name, ..] = parts[..] {
            self.collections.insert(Collection { namespace: namespace.into(), name: name.into() });
        }
        if let Some(utility) = parts.iter().skip_while(|part| **part != "module_utils").nth(1) {
            self.utilities.insert((*utility).to_owned());
        }
    }

    pub fn extend(&mut self, more: &Self) {
        self.collections.extend(more.collections.iter().cloned());
        self.utilities.extend(more.utilities.iter().cloned());
    }
}
