//! Finds a project's inventories and playbooks.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::project::{Entry, Loader};
use crate::store::Sources;
use crate::template::builtin_name;
use crate::value::Value;

const SETTINGS: &str = "kkvars.yml";
const KEYS: [&str; 4] = ["inventory", "playbooks", "config", "extra_vars"];
/// The usual names of an inventory's file, without its extension, or of its folder.
const INVENTORY_NAMES: [&str; 8] = [
    "inventory",
    "inventories",
    "hosts",
    "environments",
    "production",
    "prod",
    "staging",
    "development",
];
/// An inventory of such a name is less likely the user's own.
const SAMPLE_NAMES: [&str; 5] = ["example", "examples", "local", "sample", "test"];
const MAIN_PLAYBOOKS: [&str; 6] =
    ["site", "main", "playbook", "cluster", "create_cluster", "setup"];

/// What a project is made of: what `project` in its `kkvars.yml` says, and else what its files
/// suggest. Nothing is run to find out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The alternatives, the likeliest first. Each is a list of sources, as `-i` takes them.
    pub inventories: Vec<Vec<String>>,
    /// Those that no other imports, the likeliest first.
    pub playbooks: Vec<PathBuf>,
    /// A KubeKey `kind: Config`.
    pub config: Option<PathBuf>,
    /// As `-e` takes them.
    pub extra_vars: Vec<String>,
}

impl Layout {
    /// That of the loader's project.
    pub fn find(loader: &Loader) -> Result<Self> {
        let mut settings = Value::NULL;
        if loader.exists(SETTINGS) {
            settings = loader.load_vars(SETTINGS)?.get("project").cloned().unwrap_or_default();
        }
        check_keys(&settings)?;
        let top = visible_entries(loader.root(), loader);
        let inventories = match settings.get("inventory") {
            Some(named) => named.one_or_many().iter().map(texts).collect::<Result<_>>()?,
            None => find_inventories(&top, loader),
        };
        let playbooks = match settings.get("playbooks") {
            Some(named) => texts(named)?.iter().map(|name| loader.absolute(name)).collect(),
            None => find_playbooks(&top, loader),
        };
        let config = match settings.get("config") {
            Some(named) => texts(named)?.pop().map(PathBuf::from),
            None => of_kubekey_kind("Config", &top, loader).into_iter().next(),
        };
        let extra_vars = settings.get("extra_vars").map(texts).transpose()?.unwrap_or_default();
        Ok(Self { inventories, playbooks, config, extra_vars })
    }

    /// The sources for one of its inventories and one of its playbooks, by their positions.
    pub fn sources(&self, inventory: usize, playbook: Option<usize>) -> Sources {
        Sources {
            inventories: self.inventories.get(inventory).cloned().unwrap_or_default(),
            playbook: playbook.and_then(|position| self.playbooks.get(position)).cloned(),
            kubekey_config: self.config.clone(),
            extra_vars: self.extra_vars.clone(),
            ..Sources::default()
        }
    }
}

fn check_keys(settings: &Value) -> Result<()> {
    if settings.is_null() {
        return Ok(());
    }
    let Some(map) = settings.as_map() else {
        return Err(Error::invalid("'project' must be a map").at(settings.origin()));
    };
    match map.keys().find(|key| !KEYS.contains(&&*key.text())) {
        Some(key) => {
            let name = key.shown();
            let message = format!("'project' has no '{name}'; it takes {}", KEYS.join(", "));
            Err(Error::invalid(message).at(key.origin()).suggesting(&name, KEYS))
        }
        None => Ok(()),
    }
}

fn texts(setting: &Value) -> Result<Vec<String>> {
    let text = |item: &Value| match item.as_written() {
        Some(text) => Ok(text.to_string()),
        None => Err(Error::invalid("expected text, or a list of texts").at(item.origin())),
    };
    setting.one_or_many().iter().map(text).collect()
}

fn visible_entries(folder: &Path, loader: &Loader) -> Vec<Entry> {
    let is_visible = |entry: &Entry| !entry.name().to_string_lossy().starts_with('.');
    loader.walk(folder, 1, is_visible).unwrap_or_default()
}

fn stem_of(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn extension_of(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

fn is_yaml(entry: &Entry) -> bool {
    entry.is_file() && matches!(extension_of(&entry.path), "yml" | "yaml")
}

/// Reads without the loader's cache, for which a broken file would be a fault of the project.
fn peek(file: &Path, loader: &Loader) -> Value {
    let Ok(text) = loader.read_text(file) else { return Value::NULL };
    let parse = |text: &str| crate::format::parse_data(text, loader.source(file), loader.limits());
    loader.remembered(("peek", file), &text.data, || {
        let mended = || crate::format::without_broken_entries(&text.data, loader.limits());
        parse(&text.data).or_else(|_| parse(&mended())).unwrap_or_default()
    })
}

fn of_kubekey_kind(kind: &str, entries: &[Entry], loader: &Loader) -> Vec<PathBuf> {
    let files = entries.iter().filter(|entry| is_yaml(entry)).map(|entry| entry.path.clone());
    files.filter(|file| crate::inventory::kubekey_kind(&peek(file, loader)) == Some(kind)).collect()
}

fn find_inventories(top: &[Entry], loader: &Loader) -> Vec<Vec<String>> {
    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let configured = &loader.config().inventory;
    if configured.origin.is_known() {
        return vec![configured.value.iter().map(text).collect()];
    }
    let mut found = IndexSet::new();
    for name in INVENTORY_NAMES {
        for entry in top.iter().filter(|entry| stem_of(&entry.path) == name) {
            if entry.is_dir() {
                found.extend(environments_in(&entry.path, loader));
            } else if is_inventory_file(entry, loader) {
                found.insert(entry.path.clone());
            }
        }
    }
    found.extend(of_kubekey_kind("Inventory", top, loader));
    let is_sample =
        |path: &PathBuf| path.iter().rev().take(2).any(|it| SAMPLE_NAMES.iter().any(|s| it == *s));
    found.sort_by_cached_key(is_sample);
    found.iter().map(|path| vec![text(path)]).collect()
}

/// `production.yml` could be a playbook too, or a file of variables.
fn is_inventory_file(entry: &Entry, loader: &Loader) -> bool {
    if !is_yaml(entry) {
        return matches!(extension_of(&entry.path), "" | "ini" | "toml" | "json" | "py" | "sh");
    }
    let document = peek(&entry.path, loader);
    let is_group = |group: &Value| ["hosts", "children"].iter().any(|it| group.get(it).is_some());
    document.as_map().is_some_and(|map| map.contains("plugin") || map.values().any(is_group))
}

/// The folder itself if it holds sources, and else each folder in it that does.
fn environments_in(folder: &Path, loader: &Loader) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(source_for(folder, loader));
    if found.is_empty() {
        for entry in visible_entries(folder, loader).iter().filter(|entry| entry.is_dir()) {
            if !matches!(stem_of(&entry.path), "group_vars" | "host_vars") {
                found.extend(source_for(&entry.path, loader));
            }
        }
    }
    found
}

/// A lone file is named itself, since the settings may have a folder's `.ini` files ignored.
fn source_for(folder: &Path, loader: &Loader) -> Option<PathBuf> {
    let mut files = visible_entries(folder, loader);
    files.retain(|entry| entry.is_file() && is_inventory_file(entry, loader));
    match &files[..] {
        [] => None,
        [only] if extension_of(&only.path) == "ini" => Some(only.path.clone()),
        _ => Some(folder.to_owned()),
    }
}

fn find_playbooks(top: &[Entry], loader: &Loader) -> Vec<PathBuf> {
    let nested = visible_entries(&loader.absolute("playbooks"), loader);
    let mut playbooks = Vec::new();
    let mut imported = HashSet::default();
    for entry in top.iter().chain(&nested).filter(|entry| is_yaml(entry)) {
        let document = peek(&entry.path, loader);
        let mut is_playbook = false;
        for play in document.as_list().into_iter().flatten().filter_map(Value::as_map) {
            for (key, value) in play.iter() {
                match builtin_name(&key.text()) {
                    "hosts" => is_playbook = true,
                    "import_playbook" => {
                        is_playbook = true;
                        imported.insert(loader.absolute(entry.path.with_file_name(&*value.text())));
                    }
                    _ => {}
                }
            }
        }
        if is_playbook {
            playbooks.push(entry.path.clone());
        }
    }
    playbooks.retain(|playbook| !imported.contains(playbook));
    let rank = |path: &PathBuf| MAIN_PLAYBOOKS.iter().position(|name| *name == stem_of(path));
    playbooks.sort_by_key(|path| rank(path).unwrap_or(usize::MAX));
    playbooks
}
