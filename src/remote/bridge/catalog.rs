//! From a module's name to its code, in Ansible's order of search.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use walkdir::WalkDir;

use super::bundle::Bundles;
use crate::error::{Error, Result};
use crate::project::{Install, Loader};
use crate::remote::{actions, modules, short_name};
use crate::value::Value;

const MOST_REDIRECTS: usize = 20;

/// Files beside modules that aren't modules.
const NOT_MODULES: [&str; 11] =
    ["pyc", "pyo", "swp", "bak", "rpm", "md", "txt", "rst", "yml", "yaml", "ps1"];

#[derive(Clone)]
pub(crate) enum Found {
    /// The short name of a native module, or of an action that kkvars has.
    Own(String),
    Foreign(Arc<Module>),
}

/// How a module takes its arguments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// It imports `module_utils`.
    Python,
    /// Its one argument is a file of JSON.
    JsonFile,
    /// The JSON replaces a marker in its text.
    Embedded,
    /// Its one argument is a file of `key=value` words.
    WordsFile,
}

pub(super) const ARGUMENTS_MARKER: &str = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>";

pub(crate) struct Module {
    pub name: String,
    pub(super) path: PathBuf,
    /// The Python package that it runs in.
    pub(super) package: String,
    pub(super) code: Vec<u8>,
    pub(super) style: Style,
}

type Question = (String, Vec<PathBuf>, Vec<String>);

pub(crate) struct Catalog {
    pub(super) loader: Arc<Loader>,
    pub(super) bundles: Bundles,
    /// The folders that `--module-path` names.
    libraries: Vec<PathBuf>,
    answers: Mutex<HashMap<Question, Result<Found>>>,
    builtins: Mutex<HashMap<String, Result<Arc<Module>>>>,
}

impl Catalog {
    pub fn new(loader: Arc<Loader>, libraries: Vec<PathBuf>) -> Self {
        let (answers, builtins) = Default::default();
        Self { loader, libraries, bundles: Bundles::default(), answers, builtins }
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
        let question = (name.to_owned(), folders.to_vec(), collections.to_vec());
        self.answers
            .lock()
            .entry(question)
            .or_insert_with(|| self.search(name, folders, collections))
            .clone()
    }

    /// A module of ansible-core itself.
    pub fn builtin(&self, name: &str) -> Result<Arc<Module>> {
        let load = || {
            let path = self.install(name)?.package.join(format!("modules/{name}.py"));
            self.load(name, path, "ansible.modules".to_owned())
        };
        self.builtins.lock().entry(name.to_owned()).or_insert_with(load).clone()
    }

    /// Whether ansible-core is there, and has this module without an action plugin for it.
    pub fn stands_alone(&self, name: &str) -> bool {
        let has = |install: &Install, folder| {
            install.package.join(format!("{folder}/{name}.py")).is_file()
        };
        self.install(name)
            .is_ok_and(|install| has(install, "modules") && !has(install, "plugins/action"))
    }

    fn search(&self, name: &str, folders: &[PathBuf], collections: &[String]) -> Result<Found> {
        if !name.contains('.') {
            for collection in collections {
                if let Some(found) = self.follow(&format!("{collection}.{name}"), folders, 0)? {
                    return Ok(found);
                }
            }
        }
        self.follow(name, folders, 0)?.ok_or_else(|| {
            let shipped = self
                .install(name)
                .ok()
                .and_then(|install| install.package.join("modules").read_dir().ok());
            let shipped = shipped.into_iter().flatten().flatten();
            let names =
                shipped.filter_map(|file| Some(file.path().file_stem()?.to_str()?.to_owned()));
            Error::invalid(format!(
                "there is no module '{name}' in Ansible, its collections or a library folder"
            ))
            .with_hint("check the name, or install its collection with ansible-galaxy")
            .suggesting(short_name(name), names)
        })
    }

    fn follow(&self, name: &str, folders: &[PathBuf], redirects: usize) -> Result<Option<Found>> {
        if redirects > MOST_REDIRECTS {
            return Err(Error::invalid(format!(
                "the redirects of the module '{name}' go in a circle"
            )));
        }
        if !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))
            || name.split('.').any(str::is_empty)
        {
            return Ok(None);
        }
        let short = short_name(name);
        let (routing, root, package, short) = match short.splitn(3, '.').collect::<Vec<_>>()[..] {
            [namespace, collection, short] => {
                let Some(root) = self.loader.collection(namespace, collection, folders)? else {
                    return self.install(name).map(|_| None);
                };
                let package =
                    format!("ansible_collections.{namespace}.{collection}.plugins.modules");
                (root.join("meta/runtime.yml"), root, package, short)
            }
            _ => {
                if !name.starts_with("ansible.builtin.")
                    && let Some(module) = self.in_libraries(short, folders)?
                {
                    return Ok(Some(Found::Foreign(module)));
                }
                if actions::find(short).is_some() || modules::find(short).is_some() {
                    return Ok(Some(Found::Own(short.to_owned())));
                }
                if self.stands_alone(short) {
                    return self.builtin(short).map(Found::Foreign).map(Some);
                }
                let root = self.install(name)?.package.clone();
                (root.join("config/ansible_builtin_runtime.yml"), root, String::new(), short)
            }
        };

        let routing = if routing.is_file() { self.loader.load(routing)? } else { Value::NULL };
        let route = |kind: &str, field: &str| {
            routing.get("plugin_routing")?.get(kind)?.get(short)?.get(field)
        };
        if let Some(tombstone) = route("modules", "tombstone") {
            let advice = tombstone.get("warning_text").cloned().unwrap_or_else(|| "".into());
            return Err(Error::invalid(format!("the module '{name}' has been removed. {advice}")));
        }
        if let Some(target) = route("modules", "redirect").and_then(Value::as_str) {
            let missing = || {
                Error::invalid(format!(
                    "the module '{name}' is now '{target}', which isn't installed"
                ))
            };
            return self.follow(target, folders, redirects + 1)?.ok_or_else(missing).map(Some);
        }
        let file = short.replace('.', "/");
        let routed_action = route("action", "redirect").or(route("modules", "action_plugin"));
        if let Some(action) = routed_action
            .and_then(Value::as_str)
            .and_then(|name| name.strip_prefix("ansible.builtin."))
            && actions::find(action).is_some()
        {
            return Ok(Some(Found::Own(action.to_owned())));
        }
        if routed_action.is_some() || root.join(format!("plugins/action/{file}.py")).is_file() {
            return Err(needs_action_plugin(name));
        }
        let wanted = root.join("plugins/modules").join(file);
        if wanted.with_extension("ps1").is_file() {
            return Err(Error::unsupported(format!(
                "the module '{name}' is for Windows hosts, which kkvars can't reach"
            )));
        }
        let stem = short.rsplit('.').next().unwrap_or(short);
        let Some(path) = wanted.parent().and_then(|folder| module_file(folder, stem, 1)) else {
            return Ok(None);
        };
        let package = short
            .rsplit_once('.')
            .map_or(package.clone(), |(inner, _)| format!("{package}.{inner}"));
        self.load(stem, path, package).map(Found::Foreign).map(Some)
    }

    fn in_libraries(&self, name: &str, folders: &[PathBuf]) -> Result<Option<Arc<Module>>> {
        let search = |subfolder: &str, configured: Vec<PathBuf>| {
            let mut all = folders.iter().map(|folder| folder.join(subfolder)).chain(configured);
            all.find_map(|folder| module_file(&folder, name, 8))
        };
        let config = self.loader.config();
        let actions = config
            .setting(&["ANSIBLE_ACTION_PLUGINS"], "defaults", "action_plugins")
            .unwrap_or_default();
        let base = config.file().and_then(Path::parent).unwrap_or(Path::new(""));
        let actions = actions.split(':').filter(|folder| !folder.is_empty());
        if search(
            "action_plugins",
            actions.map(|folder| self.loader.absolute(base.join(folder))).collect(),
        )
        .is_some()
        {
            return Err(needs_action_plugin(name));
        }
        let path = search(
            "library",
            [self.libraries.clone(), config.paths("DEFAULT_MODULE_PATH")].concat(),
        );
        path.map(|path| self.load(name, path, "ansible.legacy".to_owned())).transpose()
    }

    fn load(&self, name: &str, path: PathBuf, package: String) -> Result<Arc<Module>> {
        let code = self.loader.read_raw(&path)?;
        let holds = |text: &str| memchr::memmem::find(&code, text.as_bytes()).is_some();
        let imports = [
            "from ansible.module_utils",
            "import ansible.module_utils",
            "ansible_collections.",
            ".module_utils",
        ];
        let style = if code.iter().take(1024).any(|byte| *byte == 0) {
            Style::JsonFile
        } else if imports.into_iter().any(holds) {
            self.install(name)?;
            Style::Python
        } else if holds(ARGUMENTS_MARKER) {
            Style::Embedded
        } else if holds("WANT_JSON") {
            Style::JsonFile
        } else {
            Style::WordsFile
        };
        Ok(Arc::new(Module { name: name.to_owned(), path, package, code, style }))
    }
}

fn needs_action_plugin(name: &str) -> Error {
    Error::unsupported(format!(
        "the module '{name}' needs an action plugin, which runs inside Ansible and kkvars lacks"
    ))
}

/// The nearest file in `folder` that is called `name`, with or without an extension.
fn module_file(folder: &Path, name: &str, depth: usize) -> Option<PathBuf> {
    let is_module = |path: &Path| {
        let ignored =
            path.extension().is_some_and(|end| NOT_MODULES.iter().any(|other| end == *other));
        path.file_stem().is_some_and(|stem| stem == name) && !ignored && path.is_file()
    };
    let entries = WalkDir::new(folder)
        .max_depth(depth)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| is_module(entry.path()))
        .min_by_key(walkdir::DirEntry::depth)
        .map(walkdir::DirEntry::into_path)
}
