//! The settings of `ansible.cfg` and the `ANSIBLE_*` environment.

mod table;

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::format::ini::{Options, Sections};
use crate::value::{Origin, Source, Value, python};

use crate::vault::expand_home;
use table::{SETTINGS, Setting, Type};

const FILE_NAME: &str = "ansible.cfg";

/// Ansible's settings, by the names that `ansible-config list` gives them.
///
/// The environment beats the file, which beats the default. [`Config::default`] has only the defaults.
#[derive(Clone, Debug)]
pub struct Config(Arc<Loaded>);

#[derive(Debug, Default)]
struct Loaded {
    file: Option<PathBuf>,
    sections: Sections,
    reads_environment: bool,
    values: HashMap<&'static str, Value>,
    warnings: Vec<Error>,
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
    /// Reads the environment and the first of `ANSIBLE_CONFIG`, `root/ansible.cfg`, `~/.ansible.cfg` and
    /// `/etc/ansible/ansible.cfg` that exists. `root` stands for the current folder.
    pub fn discover(root: &Path) -> Result<Self> {
        let root = &std::path::absolute(root).map_err(|cause| Error::io(root, cause))?;
        let mut warnings = Vec::new();
        let file = find_file(root, &mut warnings);
        Self::read(root, Loaded { file, warnings, ..Loaded::default() })
    }

    /// Reads the environment and this very file.
    #[cfg(feature = "localize")]
    pub(crate) fn with_file(root: &Path, file: Option<PathBuf>) -> Result<Self> {
        Self::read(root, Loaded { file, ..Loaded::default() })
    }

    fn read(root: &Path, mut loaded: Loaded) -> Result<Self> {
        loaded.reads_environment = true;
        if let Some(file) = &loaded.file {
            let bytes = std::fs::read(file).map_err(|cause| Error::io(file, cause))?;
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

    /// What the user should hear about how the file was found.
    pub fn warnings(&self) -> &[Error] {
        &self.0.warnings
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
        (self.reads_environment && !name.is_empty()).then(|| std::env::var(name).ok())?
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
            path_value(&resolve(&text.replace("{{CWD}}", &root.to_string_lossy()), base))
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
            Type::SearchPath => text.split(':').map(path).collect(),
            Type::PathList => {
                text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(path).collect()
            }
        };
        Ok(value.at(origin))
    }
}

fn find_file(root: &Path, warnings: &mut Vec<Error>) -> Option<PathBuf> {
    let named = std::env::var("ANSIBLE_CONFIG").ok().map(|path| resolve(&path, root));
    let named = named.map(|path| if path.is_dir() { path.join(FILE_NAME) } else { path });
    if let Some(file) = named.filter(|path| path.is_file()) {
        return Some(file);
    }
    let local = root.join(FILE_NAME);
    if local.is_file() {
        // Anyone could have put it there.
        if !root.metadata().is_ok_and(|folder| folder.permissions().mode() & 0o002 != 0) {
            return Some(local);
        }
        let warning = Error::invalid(
            "ignored, as Ansible ignores it, since every user can write to its folder",
        );
        warnings.push(
            warning
                .at(Source::named(&local).line(0))
                .with_hint("name it in ANSIBLE_CONFIG to use it"),
        );
    }
    ["~/.ansible.cfg", "/etc/ansible/ansible.cfg"]
        .map(|path| resolve(path, root))
        .into_iter()
        .find(|path| path.is_file())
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
fn resolve(text: &str, base: &Path) -> PathBuf {
    let whole = base.join(expand_home(Path::new(&expand_variables(text))));
    let mut clean = PathBuf::new();
    for part in whole.components() {
        match part {
            Component::ParentDir => drop(clean.pop()),
            part => clean.push(part),
        }
    }
    clean
}

/// Replaces `$NAME` and `${NAME}`. A name that isn't set stays as written.
fn expand_variables(text: &str) -> String {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let bare_end =
            piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
        let braced = piece.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (name, rest) = braced.unwrap_or(piece.split_at(bare_end));
        match std::env::var(name) {
            Ok(value) => expanded.extend([&value, rest]),
            Err(_) => expanded.extend(["$", piece]),
        }
    }
    expanded
}
