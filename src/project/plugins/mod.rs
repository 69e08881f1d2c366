//! Which plugins the project defines in Python, as far as that shows without running them.

mod names;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashSet;
use parking_lot::RwLock;

use super::{Entry, Loader};
use crate::error::{Error, PluginKind};
use names::Declared;

/// Ansible goes two folders down in a configured folder, and none in a playbook's or a role's.
const CONFIGURED_DEPTH: usize = 3;

#[derive(Default)]
pub(super) struct PythonPlugins {
    searched: RwLock<HashSet<PathBuf>>,
    /// Those of them that hold plugins or collections, in the order that they were met.
    folders: RwLock<Vec<PathBuf>>,
    files: RwLock<Vec<PluginFile>>,
    /// How many `files` there are, so that a project with none takes no lock.
    count: AtomicUsize,
    vars_plugins: RwLock<Vec<String>>,
    vars_plugin_count: AtomicUsize,
}

struct PluginFile {
    kind: PluginKind,
    path: PathBuf,
    source: String,
    /// `None` if Python could not say.
    declared: OnceLock<Option<Declared>>,
}

impl PluginFile {
    fn defines(&self, name: &str, loader: &Loader) -> bool {
        if self.kind == PluginKind::Lookup {
            return self.path.file_stem().is_some_and(|stem| stem == name);
        }
        if !names::mentions(&self.source, name) {
            return false;
        }
        match self.declared(loader) {
            Some(declared) => declared.names.iter().any(|known| known == name),
            // Ansible's own loader will tell.
            None => true,
        }
    }

    fn is_opaque(&self, loader: &Loader) -> bool {
        self.kind != PluginKind::Lookup
            && self.declared(loader).is_none_or(|declared| !declared.is_complete)
    }

    fn declared(&self, loader: &Loader) -> Option<&Declared> {
        let ask = || match names::declared_in(&self.source, self.kind) {
            Ok(declared) => Some(declared),
            Err(cause) => {
                let context = format!("can't tell which {}s it has", self.kind);
                loader.warn(Error::io(&self.path, cause).context(context));
                None
            }
        };
        self.declared.get_or_init(ask).as_ref()
    }
}

/// The name of the plugin that a folder's entry holds, if it is a Python module.
pub(crate) fn python_module(entry: &Entry) -> Option<&str> {
    let name = entry.name().to_str()?.strip_suffix(".py")?;
    if entry.is_file() && name != "__init__" { Some(name) } else { None }
}

impl Loader {
    pub(super) fn note_configured_plugins(&self) {
        for (kind, folders) in [
            (PluginKind::Filter, &self.config.filter_plugins),
            (PluginKind::Test, &self.config.test_plugins),
            (PluginKind::Lookup, &self.config.lookup_plugins),
        ] {
            for folder in folders {
                self.note_plugins_in(kind, folder, CONFIGURED_DEPTH);
            }
        }
        for folder in &self.config.vars_plugins {
            self.note_vars_plugins_in(folder, CONFIGURED_DEPTH);
        }
    }

    /// Notes `filter_plugins` and its kin in a playbook's or a role's folder. From then on they
    /// hold everywhere.
    pub(crate) fn note_plugins_beside(&self, folder: &Path) {
        let folder = self.absolute(folder);
        // The lock is kept, so that no other thread goes on before the plugins are known.
        let mut searched = self.python_plugins.searched.write();
        if !searched.insert(folder.clone()) {
            return;
        }
        let holds_plugins = |entry: &Entry| {
            let name = entry.name().to_string_lossy();
            name.ends_with("_plugins")
                || ["collections", "library", "module_utils"].contains(&&*name)
        };
        if self.list(&folder).is_ok_and(|entries| !entries.iter().any(holds_plugins)) {
            return;
        }
        self.python_plugins.folders.write().push(folder.clone());
        for kind in [PluginKind::Filter, PluginKind::Test, PluginKind::Lookup] {
            self.note_plugins_in(kind, &folder.join(format!("{kind}_plugins")), 1);
        }
        self.note_vars_plugins_in(&folder.join("vars_plugins"), 1);
    }

    fn note_vars_plugins_in(&self, folder: &Path, depth: usize) {
        let entries = match self.walk(folder, depth, |_| true) {
            Ok(entries) => entries,
            Err(error) => return self.warn(error),
        };
        let mut names = self.python_plugins.vars_plugins.write();
        names.extend(entries.iter().filter_map(python_module).map(str::to_owned));
        self.python_plugins.vars_plugin_count.store(names.len(), Ordering::Release);
    }

    /// How many vars plugins are known outside collections. It grows as roles are read.
    pub(crate) fn vars_plugin_count(&self) -> usize {
        self.python_plugins.vars_plugin_count.load(Ordering::Acquire)
    }

    pub(crate) fn vars_plugin_names(&self) -> Vec<String> {
        self.python_plugins.vars_plugins.read().clone()
    }

    /// The playbooks' and roles' folders that hold plugins or collections. The list only grows.
    pub(crate) fn folders_with_plugins(&self) -> Vec<PathBuf> {
        self.python_plugins.folders.read().clone()
    }

    /// As in Ansible, plugins that can't be read are only a warning.
    fn note_plugins_in(&self, kind: PluginKind, folder: &Path, depth: usize) {
        let entries = match self.walk(folder, depth, |_| true) {
            Ok(entries) => entries,
            Err(error) => return self.warn(error),
        };
        for entry in entries {
            if python_module(&entry).is_none() {
                continue;
            }
            let source = match self.read_raw(&entry.path) {
                Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
                Err(error) => {
                    self.warn(error);
                    String::new()
                }
            };
            let mut files = self.python_plugins.files.write();
            files.push(PluginFile { kind, path: entry.path, source, declared: OnceLock::new() });
            self.python_plugins.count.store(files.len(), Ordering::Release);
        }
    }

    /// How many files of plugins are known. It grows as roles are read.
    pub(crate) fn python_plugin_count(&self) -> usize {
        self.python_plugins.count.load(Ordering::Acquire)
    }

    /// The file that defines `name`.
    pub(crate) fn python_plugin(&self, kind: PluginKind, name: &str) -> Option<PathBuf> {
        self.plugin_files(kind, |file| file.defines(name, self)).pop()
    }

    /// Whether there are files whose names only running them would tell.
    pub(crate) fn has_opaque_python_plugins(&self, kind: PluginKind) -> bool {
        !self.plugin_files(kind, |file| file.is_opaque(self)).is_empty()
    }

    fn plugin_files(&self, kind: PluginKind, accept: impl Fn(&PluginFile) -> bool) -> Vec<PathBuf> {
        if self.python_plugin_count() == 0 {
            return Vec::new();
        }
        let files = self.python_plugins.files.read();
        let accepted = files.iter().filter(|file| file.kind == kind && accept(file));
        accepted.map(|file| file.path.clone()).collect()
    }
}
