//! From a module's name to its code, in Ansible's order of search.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::bundle::Bundles;
use super::imports::Imports;
use super::markers::{self, Style};
use crate::error::{Error, Result};
use crate::project::{Install, Loader};
use crate::remote::{actions, modules};
use crate::template::builtin_name;
use crate::value::Value;

/// The Python package of ansible-core's own modules.
pub(super) const CORE_PACKAGE: &str = "ansible.modules";

const MOST_REDIRECTS: usize = 20;

/// How deep a `library/` folder is searched.
const LIBRARY_DEPTH: usize = 8;

/// How the names of the files beside modules end, unless `module_ignore_exts` says otherwise.
const NOT_MODULES: &str = ".pyc,.pyo,.swp,.bak,~,.rpm,.md,.txt,.rst,.yaml,.yml,.ini";

#[derive(Clone)]
pub(crate) enum Found {
    /// The short name of a native module, or of an action that kkvars has.
    Native(String),
    Bridged(Arc<Module>),
    /// A Python plugin that steers the task, and the module of the task's name if there is one.
    ActionPlugin {
        name: String,
        module: Option<Box<Found>>,
    },
}

impl Found {
    fn action_plugin(name: &str, module: Option<Self>) -> Self {
        Self::ActionPlugin { name: name.to_owned(), module: module.map(Box::new) }
    }
}

pub(crate) struct Module {
    pub name: String,
    pub(super) path: PathBuf,
    /// The Python package that it runs in.
    pub(super) package: String,
    pub(super) code: Vec<u8>,
    pub(super) style: Style,
    /// Worked out when it first runs.
    pub(super) imports: OnceLock<Result<Imports>>,
}

/// A module's name, and where a task looks for it.
#[derive(PartialEq, Eq, Hash)]
struct Search {
    name: String,
    folders: Vec<PathBuf>,
    collections: Vec<String>,
}

/// A name in ansible-core or in one collection.
struct Entry<'a> {
    /// Without the collection.
    name: &'a str,
    root: PathBuf,
    /// The file with the redirects.
    runtime: PathBuf,
    /// The Python package of its modules.
    package: String,
}

pub(crate) struct Catalog {
    pub(super) loader: Arc<Loader>,
    pub(super) bundles: Bundles,
    /// The folders that `--module-path` names.
    libraries: Vec<PathBuf>,
    answers: Mutex<HashMap<Search, Result<Found>>>,
    builtins: Mutex<HashMap<String, Result<Arc<Module>>>>,
}

impl Catalog {
    pub fn new(loader: Arc<Loader>, libraries: Vec<PathBuf>) -> Self {
        Self {
            loader,
            libraries,
            bundles: Bundles::default(),
            answers: Mutex::default(),
            builtins: Mutex::default(),
        }
    }

    pub(super) fn install(&self, module: &str) -> Result<&Install> {
        self.loader.ansible_install()?.ok_or_else(|| {
            Error::unsupported(format!(
                "the module '{module}' isn't native, and Ansible isn't installed"
            ))
            .with_hint(
                "check the name, or install ansible-core so that ansible-playbook is on the PATH",
            )
        })
    }

    pub fn find(&self, name: &str, folders: &[PathBuf], collections: &[String]) -> Result<Found> {
        let search = Search {
            name: name.to_owned(),
            folders: folders.to_vec(),
            collections: collections.to_vec(),
        };
        let mut answers = self.answers.lock();
        answers.entry(search).or_insert_with(|| self.search(name, folders, collections)).clone()
    }

    /// A module of ansible-core itself.
    pub fn builtin(&self, name: &str) -> Result<Arc<Module>> {
        let load = || {
            let path = self.install(name)?.package.join(format!("modules/{name}.py"));
            self.load(name, path, CORE_PACKAGE.to_owned())
        };
        self.builtins.lock().entry(name.to_owned()).or_insert_with(load).clone()
    }

    /// Whether ansible-core is there, and has this module without an action plugin for it.
    pub fn stands_alone(&self, name: &str) -> bool {
        let Ok(install) = self.install(name) else { return false };
        let has = |folder| self.loader.is_file(install.package.join(format!("{folder}/{name}.py")));
        has("modules") && !has("plugins/action")
    }

    fn search(&self, name: &str, folders: &[PathBuf], collections: &[String]) -> Result<Found> {
        if !name.contains('.') {
            for collection in collections {
                if let Some(found) = self.follow(&format!("{collection}.{name}"), folders, 0)? {
                    return Ok(found);
                }
            }
        }
        let found = self.follow(name, folders, 0);
        // An underscore before a file's name marks the module as deprecated.
        if !matches!(found, Ok(Some(_)))
            && !name.starts_with("ansible.builtin.")
            && let Some(module) = self.in_libraries(&format!("_{}", builtin_name(name)), folders)?
        {
            return Ok(Found::Bridged(module));
        }
        found?.ok_or_else(|| self.unknown_module(name))
    }

    fn unknown_module(&self, name: &str) -> Error {
        let error = Error::invalid(format!(
            "there is no module '{name}' in Ansible, its collections or a library folder"
        ))
        .with_hint("check the name, or install its collection with ansible-galaxy");
        let Ok(install) = self.install(name) else { return error };
        let Ok(files) = self.loader.list(install.package.join("modules")) else { return error };
        let names = files.iter().filter_map(|file| file.path.file_stem()?.to_str());
        error.suggesting(builtin_name(name), names)
    }

    fn follow(&self, name: &str, folders: &[PathBuf], redirects: usize) -> Result<Option<Found>> {
        if redirects > MOST_REDIRECTS {
            return Err(Error::invalid(format!(
                "the redirects of the module '{name}' go in a circle"
            )));
        }
        // The name becomes a path.
        if !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))
            || name.split('.').any(str::is_empty)
        {
            return Ok(None);
        }
        let short = builtin_name(name);
        let entry = if let [namespace, collection, rest] =
            short.splitn(3, '.').collect::<Vec<_>>()[..]
        {
            let Some(root) = self.loader.collection(namespace, collection, folders)? else {
                // Without Ansible, that is the cause to name.
                self.install(name)?;
                return Ok(None);
            };
            let package = format!("ansible_collections.{namespace}.{collection}.plugins.modules");
            Entry { name: rest, runtime: root.join("meta/runtime.yml"), root, package }
        } else {
            let module = self.outside_collections(name, folders)?;
            if !name.starts_with("ansible.builtin.") && self.has_action_plugin(short, folders)? {
                return Ok(Some(Found::action_plugin(short, module)));
            }
            if module.is_some() {
                return Ok(module);
            }
            let root = self.install(name)?.package.clone();
            let runtime = root.join("config/ansible_builtin_runtime.yml");
            Entry { name: short, runtime, root, package: String::new() }
        };
        self.route(name, &entry, folders, redirects)
    }

    fn outside_collections(&self, name: &str, folders: &[PathBuf]) -> Result<Option<Found>> {
        let short = builtin_name(name);
        if !name.starts_with("ansible.builtin.")
            && let Some(module) = self.in_libraries(short, folders)?
        {
            return Ok(Some(Found::Bridged(module)));
        }
        if actions::find(short).is_some() || modules::find(short).is_some() {
            return Ok(Some(Found::Native(short.to_owned())));
        }
        if self.stands_alone(short) {
            return Ok(Some(Found::Bridged(self.builtin(short)?)));
        }
        Ok(None)
    }

    /// Applies the `plugin_routing` of the entry's runtime file. `name` is as the task wrote it.
    fn route(
        &self,
        name: &str,
        entry: &Entry<'_>,
        folders: &[PathBuf],
        redirects: usize,
    ) -> Result<Option<Found>> {
        let runtime = if self.loader.is_file(&entry.runtime) {
            self.loader.load(&entry.runtime)?
        } else {
            Value::NULL
        };
        let route = |kind: &str, field: &str| {
            runtime.get("plugin_routing")?.get(kind)?.get(entry.name)?.get(field)
        };
        if let Some(tombstone) = route("modules", "tombstone") {
            let advice = tombstone.get("warning_text").map(Value::shown).unwrap_or_default();
            return Err(Error::invalid(format!("the module '{name}' has been removed. {advice}")));
        }
        if let Some(target) = route("modules", "redirect").and_then(Value::as_str) {
            return match self.follow(target, folders, redirects + 1)? {
                Some(found) => Ok(Some(found)),
                None => Err(Error::invalid(format!(
                    "the module '{name}' is now '{target}', which isn't installed"
                ))),
            };
        }
        let module = self.in_collection(name, entry)?.map(Found::Bridged);
        if let Some(action) = route("action", "redirect").or(route("modules", "action_plugin")) {
            return match action.text().strip_prefix("ansible.builtin.") {
                Some(action) if actions::find(action).is_some() => {
                    Ok(Some(Found::Native(action.to_owned())))
                }
                _ => Ok(Some(Found::action_plugin(&action.text(), module))),
            };
        }
        let file = format!("plugins/action/{}.py", entry.name.replace('.', "/"));
        if self.loader.is_file(entry.root.join(file)) {
            return Ok(Some(Found::action_plugin(name, module)));
        }
        Ok(module)
    }

    fn in_collection(&self, name: &str, entry: &Entry<'_>) -> Result<Option<Arc<Module>>> {
        // A dot in the name stands for a subfolder.
        let file = entry.name.replace('.', "/");
        let modules = entry.root.join("plugins/modules");
        if self.loader.is_file(modules.join(format!("{file}.ps1"))) {
            return Err(Error::unsupported(format!(
                "the module '{name}' is for Windows hosts, which kkvars can't reach"
            )));
        }
        let (folder, package, stem) = match entry.name.rsplit_once('.') {
            Some((inner, stem)) => {
                (modules.join(inner.replace('.', "/")), format!("{}.{inner}", entry.package), stem)
            }
            None => (modules, entry.package.clone(), entry.name),
        };
        match self.module_file(&[folder], stem, 1)? {
            Some(path) => Ok(Some(self.load(stem, path, package)?)),
            None => Ok(None),
        }
    }

    fn has_action_plugin(&self, name: &str, folders: &[PathBuf]) -> Result<bool> {
        let mut folders: Vec<_> =
            folders.iter().map(|folder| folder.join("action_plugins")).collect();
        folders.extend_from_slice(&self.loader.config().action_plugins);
        Ok(self.module_file(&folders, name, LIBRARY_DEPTH)?.is_some())
    }

    fn in_libraries(&self, name: &str, folders: &[PathBuf]) -> Result<Option<Arc<Module>>> {
        let mut libraries: Vec<_> = folders.iter().map(|folder| folder.join("library")).collect();
        libraries.extend_from_slice(&self.libraries);
        libraries.extend_from_slice(&self.loader.config().library);
        match self.module_file(&libraries, name, LIBRARY_DEPTH)? {
            Some(path) => Ok(Some(self.load(name, path, "ansible.legacy".to_owned())?)),
            None => Ok(None),
        }
    }

    /// The nearest file called `name`, with or without an extension, in the first folder that has
    /// one.
    fn module_file(
        &self,
        folders: &[PathBuf],
        name: &str,
        depth: usize,
    ) -> Result<Option<PathBuf>> {
        let config = self.loader.config();
        let ignored =
            config.setting(&["ANSIBLE_MODULE_IGNORE_EXTS"], "defaults", "module_ignore_exts");
        let mut ignored: Vec<_> =
            ignored.as_deref().unwrap_or(NOT_MODULES).split(',').map(str::trim).collect();
        ignored.retain(|ending| !ending.is_empty());
        // Only a Windows host would be given this one.
        ignored.push(".ps1");
        let is_module = |path: &Path| {
            let is_other = ignored.iter().any(|ending| path.to_string_lossy().ends_with(ending));
            path.file_stem() == Some(name.as_ref()) && !is_other
        };
        for folder in folders {
            let mut files = self.loader.walk(folder, depth, |_| true)?;
            files.retain(|file| file.is_file() && is_module(&file.path));
            if let Some(nearest) = files.into_iter().min_by_key(|file| file.depth) {
                return Ok(Some(nearest.path));
            }
        }
        Ok(None)
    }

    fn load(&self, name: &str, path: PathBuf, package: String) -> Result<Arc<Module>> {
        let mut code = self.loader.read_raw(&path)?;
        let style = Style::of(&code);
        if style == Style::Python {
            self.install(name)?;
            code = markers::with_common_import(&code);
        }
        let imports = OnceLock::new();
        Ok(Arc::new(Module { name: name.to_owned(), path, package, code, style, imports }))
    }
}
