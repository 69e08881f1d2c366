//! The settings of `ansible.cfg` and the `ANSIBLE_*` environment.

mod table;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::format::ini::{Options, Sections};
use crate::value::{Origin, Source, Value, python};

use super::environment::{Environment, expand_variables};
use super::{Loader, normalized};
use table::{SETTINGS, Setting, Type};

const FILE_NAME: &str = "ansible.cfg";

/// Which file holds the settings. The environment beats it.
#[derive(Clone, Debug)]
pub enum ConfigFile {
    /// The first of `ANSIBLE_CONFIG`, the root's `ansible.cfg`, `~/.ansible.cfg` and
    /// `/etc/ansible/ansible.cfg` that exists. An untrusted project has only its own.
    Search,
    /// This very file.
    Named(PathBuf),
    /// No file.
    None,
}

/// Ansible's settings, by the names that `ansible-config list` gives them.
///
/// The environment beats the file, which beats the default. [`Config::default`] has only the defaults.
#[derive(Clone, Debug)]
pub struct Config(Arc<Loaded>);

#[derive(Debug, Default)]
struct Loaded {
    file: Option<PathBuf>,
    sections: Sections,
    environment: Environment,
    values: HashMap<&'static str, Value>,
}

impl Default for Config {
    fn default() -> Self {
        let mut loaded = Loaded::default();
        // Only what a user wrote can be invalid.
        loaded.settle(Path::new(".")).unwrap_or_default();
        Self(Arc::new(loaded))
    }
}

impl Config {
    pub(super) fn read(loader: &Loader, choice: ConfigFile) -> Result<Self> {
        let file = match choice {
            ConfigFile::Search => find_file(loader)?,
            ConfigFile::Named(file) => Some(loader.absolute(file)),
            ConfigFile::None => None,
        };
        let root = loader.root();
        let mut loaded = Loaded { file, environment: loader.environment, ..Loaded::default() };
        if let Some(file) = &loaded.file {
            let bytes = loader.read_raw(file)?;
            let options = Options { inline_comments: true, ..Options::default() };
            let source = Source::named(file);
            loaded.sections =
                Sections::parse(&crate::format::decode(bytes, source)?, source, options)?;
        }
        loaded.settle(root)?;
        Ok(Self(Arc::new(loaded)))
    }

    /// The file that was read.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    /// A setting in its own type, with the place that set it. Null if it has no value, and `None` if kkvars
    /// doesn't know the name.
    pub fn value(&self, name: &str) -> Option<Value> {
        self.0.values.get(name).cloned()
    }

    /// Whether the environment or the file sets it.
    pub fn is_set(&self, name: &str) -> bool {
        self.0.values.get(name).is_some_and(|value| value.origin().is_known())
    }

    /// A setting as text.
    pub fn text(&self, name: &str) -> Option<String> {
        self.0.values.get(name).filter(|value| !value.is_null()).map(Value::to_string)
    }

    /// Whether a boolean setting is on.
    pub fn flag(&self, name: &str) -> bool {
        self.0.values.get(name).and_then(Value::as_bool).unwrap_or(false)
    }

    /// An integer setting.
    pub fn integer(&self, name: &str) -> Option<i64> {
        self.0.values.get(name)?.as_i64()
    }

    /// The items of a list setting. Any other setting is a list of one.
    pub fn list(&self, name: &str) -> Vec<String> {
        match self.0.values.get(name).and_then(Value::as_list) {
            Some(items) => items.iter().map(Value::to_string).collect(),
            None => self.text(name).into_iter().collect(),
        }
    }

    /// The absolute paths of a path setting.
    pub fn paths(&self, name: &str) -> Vec<PathBuf> {
        self.list(name).into_iter().map(PathBuf::from).collect()
    }

    /// A plugin's own setting: the last of `env` that is set, else `key` in `section` of the file.
    pub fn setting(&self, env: &[&str], section: &str, key: &str) -> Option<String> {
        let from_file =
            || self.0.sections.get(section, key).map(|entry| unquote(&entry.text).to_owned());
        env.iter().rev().find_map(|name| self.0.variable(name)).or_else(from_file)
    }
}

impl Loaded {
    fn variable(&self, name: &str) -> Option<String> {
        self.environment.variable(name)
    }

    fn settle(&mut self, root: &Path) -> Result<()> {
        self.values.insert("CONFIG_FILE", self.file.as_deref().map(path_value).into());
        for setting in SETTINGS {
            let value = self.read(setting, root)?;
            self.values.insert(setting.name, value);
        }
        Ok(())
    }

    fn read(&self, setting: &Setting, root: &Path) -> Result<Value> {
        let in_file = setting.keys.iter().rev().find_map(|key| {
            let (section, key) = key.split_once('.').unwrap_or(("defaults", key));
            self.sections.get(section, key)
        });
        let (text, origin, base) = match (self.variable(setting.env), in_file, setting.default) {
            (Some(text), ..) => (text, Source::named(format!("${}", setting.env)).line(0), root),
            (None, Some(entry), _) => {
                let is_text = matches!(setting.kind, Type::Text | Type::Choice(_));
                let text = if is_text { unquote(&entry.text) } else { &entry.text };
                (
                    text.to_owned(),
                    entry.origin,
                    self.file.as_deref().and_then(Path::parent).unwrap_or(root),
                )
            }
            (None, None, Some(default)) => {
                let home =
                    self.values.get("ANSIBLE_HOME").and_then(Value::as_str).unwrap_or_default();
                (default.replacen('@', home, 1), Origin::default(), root)
            }
            (None, None, None) => return Ok(Value::NULL),
        };
        let invalid = |expected: String| {
            let name = setting.keys.last().unwrap_or(&setting.name);
            Error::invalid(format!("the setting {name} must be {expected}, not '{text}'"))
                .at(origin)
        };
        let path = |text: &str| {
            path_value(&resolve(
                &text.replace("{{CWD}}", &root.to_string_lossy()),
                base,
                self.environment,
            ))
        };
        let value = match setting.kind {
            Type::Choice(choices) if !choices.contains(&text.as_str()) => {
                return Err(invalid(format!("one of {}", choices.join(", "))));
            }
            Type::Text | Type::Choice(_) => text.as_str().into(),
            Type::Flag => python::boolean(&text.as_str().into()).unwrap_or(false).into(),
            Type::Integer => {
                text.trim().parse::<i64>().map_err(|_| invalid("an integer".into()))?.into()
            }
            Type::List if text.is_empty() => Vec::new().into(),
            Type::List => text.split(',').map(|item| unquote(item.trim())).collect(),
            Type::Path if text.is_empty() => Value::NULL,
            Type::Path => path(&text),
            Type::SearchPath => {
                let mut folders: Vec<_> = text.split(':').map(path).collect();
                if self.environment == Environment::Empty {
                    // A search passes over what is plainly not an untrusted project's own.
                    folders.retain(|folder| {
                        let folder = Path::new(folder.as_str().unwrap_or_default());
                        folder.starts_with(root) && !folder.starts_with(root.join("~"))
                    });
                }
                folders.into()
            }
            Type::PathList => {
                text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(path).collect()
            }
        };
        Ok(value.at(origin))
    }
}

fn find_file(loader: &Loader) -> Result<Option<PathBuf>> {
    let root = loader.root();
    if let Some(named) = loader.environment.variable("ANSIBLE_CONFIG") {
        let mut file = resolve(&named, root, loader.environment);
        if loader.is_dir(&file) {
            file.push(FILE_NAME);
        }
        if loader.is_file(&file) {
            return Ok(Some(file));
        }
    }
    let local = root.join(FILE_NAME);
    if loader.is_file(&local) {
        let anyone_can_write = loader.metadata(root)?.is_some_and(|root| root.mode & 0o002 != 0);
        if !anyone_can_write {
            return Ok(Some(local));
        }
        loader.warn(
            Error::invalid(
                "ignored, as Ansible ignores it, since every user can write to its folder",
            )
            .at(Source::named(&local).line(0))
            .with_hint("name it in ANSIBLE_CONFIG to use it"),
        );
    }
    if loader.permissions.untrusted {
        return Ok(None);
    }
    let shared = ["~/.ansible.cfg", "/etc/ansible/ansible.cfg"].map(|path| loader.absolute(path));
    Ok(shared.into_iter().find(|path| loader.is_file(path)))
}

fn unquote(text: &str) -> &str {
    let inside = |quote: char| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.ends_with('\\'))
    };
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

fn path_value(path: &Path) -> Value {
    path.to_string_lossy().into()
}

/// Expands `$NAME` and `~`, and makes the path absolute without following links.
fn resolve(text: &str, base: &Path, environment: Environment) -> PathBuf {
    let expanded = expand_variables(text, |name| Ok(environment.variable(name)));
    normalized(&base.join(environment.expand_home(Path::new(&expanded.unwrap_or_default()))))
}
