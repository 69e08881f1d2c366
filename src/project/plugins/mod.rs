//! Which plugins the project defines in Python, as far as that shows without running them.

mod names;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashSet;
use parking_lot::{Mutex, RwLock};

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
    /// Held while Python is asked for names, so that it is asked once.
    asking: Mutex<()>,
    vars_plugins: RwLock<Vec<String>>,
    vars_plugin_count: AtomicUsize,
}

struct PluginFile {
    kind: PluginKind,
    path: PathBuf,
    source: String,
    /// The names of its filters or tests. `None` if Python could not say.
    declared: OnceLock<Option<Declared>>,
}

impl PluginFile {
    fn defines(&self, name: &str) -> bool {
        if self.kind == PluginKind::Lookup {
            return self.path.file_stem().is_some_and(|stem| stem == name);
        }
        match self.declared.get() {
            Some(Some(declared)) => declared.names.contains(name),
            // Ansible's own loader will tell.
            _ => names::mentions(&self.source, name),
        }
    }

    fn is_opaque(&self) -> bool {
        self.kind != PluginKind::Lookup
            && !matches!(self.declared.get(), Some(Some(declared)) if declared.is_complete)
    }

    /// Any name may be a built-in's, so a file whose source doesn't tell them all is run.
    fn settle_names(&self, parsed: Result<Declared, String>, loader: &Loader) {
        let warn = |error: Error| {
            loader.warn(error.context(format!("can't tell which {}s it has", self.kind)));
        };
        let declared = match parsed {
            Ok(declared) if declared.is_complete => Some(declared),
            Ok(guessed) => match names::found_by_running(&self.path, self.kind, loader) {
                Ok(declared) => Some(declared),
                Err(error) => {
                    warn(error.at(loader.source(&self.path).line(0)));
                    Some(guessed)
                }
            },
            Err(cause) => {
                warn(Error::io(&self.path, io::Error::other(cause)));
                None
            }
        };
        self.declared.get_or_init(|| declared);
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
        self.plugin_files(kind, |file| file.defines(name)).pop()
    }

    /// Whether there are files whose names only running them would tell.
    pub(crate) fn has_opaque_python_plugins(&self, kind: PluginKind) -> bool {
        !self.plugin_files(kind, PluginFile::is_opaque).is_empty()
    }

    fn plugin_files(&self, kind: PluginKind, accept: impl Fn(&PluginFile) -> bool) -> Vec<PathBuf> {
        if self.python_plugin_count() == 0 {
            return Vec::new();
        }
        let files = self.python_plugins.files.read();
        if kind != PluginKind::Lookup {
            self.learn_names(&files, kind);
        }
        let accepted = files.iter().filter(|file| file.kind == kind && accept(file));
        accepted.map(|file| file.path.clone()).collect()
    }

    /// One run of Python's parser serves all the files that are new.
    fn learn_names(&self, files: &[PluginFile], kind: PluginKind) {
        let new = || files.iter().filter(|file| file.kind == kind && file.declared.get().is_none());
        if new().next().is_none() {
            return;
        }
        let _asking = self.python_plugins.asking.lock();
        let sources: Vec<_> = new().map(|file| file.source.as_str()).collect();
        if sources.is_empty() {
            return;
        }
        let parsed = match names::declared_in(&sources, kind) {
            Ok(parsed) => parsed,
            Err(cause) => sources.iter().map(|_| Err(cause.to_string())).collect(),
        };
        for (file, parsed) in new().zip(parsed) {
            file.settle_names(parsed, self);
        }
    }
}
