//! Plays, roles and tasks, parsed into types once.

mod arguments;
mod call;
mod find;
mod keywords;
mod play;
mod role;
mod task;
mod tasks;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub(crate) use arguments::argument_errors;
pub(crate) use call::Call;
pub(crate) use keywords::{Keyword, Keywords};
pub(crate) use play::{Body, Play};
pub(crate) use role::Role;
pub(crate) use task::{Block, Frame, Include, IncludeKind, Loop, LoopControl, Node, Task};
pub(crate) use tasks::Included;

use crate::error::{Error, Result};
use crate::project::Loader;
use crate::template;
use crate::value::{Map, Origin, Value, python};

/// A playbook file, with the plays of every file that it imports.
#[derive(Debug)]
pub struct Playbook {
    path: PathBuf,
    plays: Vec<Play>,
    imports: Vec<Import>,
}

/// One `import_playbook`.
#[derive(Clone, Debug)]
pub(crate) struct Import {
    /// The name as written, which knows its line.
    pub name: Value,
    /// The file that it names.
    pub path: PathBuf,
}

/// What `import_playbook` passes down to the plays of a file.
#[derive(Clone, Default)]
struct Importer {
    /// The innermost first, since the outermost wins.
    vars: Vec<Value>,
    keywords: Keywords,
    files: Vec<PathBuf>,
}

impl Playbook {
    /// Reads the plays and the variables of their listed roles. Tasks are read when they are first needed.
    ///
    /// `path` may also be the full name of a playbook in an installed collection.
    pub fn load(path: &Path, loader: &Loader, extra_vars: &Map) -> Result<Self> {
        let installed = path.to_str().filter(|_| !loader.absolute(path).exists());
        let installed = installed.and_then(|name| find::playbook(name, loader.root(), loader).ok());
        let path = installed.unwrap_or_else(|| loader.absolute(path));
        let mut playbook = Self { path: path.clone(), plays: Vec::new(), imports: Vec::new() };
        playbook.read(&path, &Importer::default(), loader, extra_vars)?;
        Ok(playbook)
    }

    /// The top file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many plays it has, with those that it imports.
    pub fn play_count(&self) -> usize {
        self.plays.len()
    }

    /// The plays, in the order that they run.
    pub(crate) fn plays(&self) -> &[Play] {
        &self.plays
    }

    /// Every `import_playbook`, at any depth.
    pub(crate) fn imports(&self) -> &[Import] {
        &self.imports
    }

    /// Calls `visit` with every task and handler, imports and includes among them. An include whose
    /// target is written out is followed; `visit` can follow the others with [`Play::include`].
    pub(crate) fn walk(
        &self,
        loader: &Loader,
        mut visit: impl FnMut(&Play, &Task) -> Result<()>,
    ) -> Result<()> {
        self.plays.iter().try_for_each(|play| {
            let body = play.body(loader)?;
            let mut followed = HashSet::new();
            body.sections().try_for_each(|nodes| {
                play.walk(nodes, loader, &mut followed, &mut |task| visit(play, task))
            })
        })
    }

    fn read(
        &mut self,
        path: &Path,
        importer: &Importer,
        loader: &Loader,
        extra_vars: &Map,
    ) -> Result<()> {
        let document = loader.load(path)?;
        loader.note_plugins_beside(folder_of(path));
        let whole_file = crate::value::Source::named(path).line(0);
        let entries =
            document.as_list().filter(|entries| !entries.is_empty()).ok_or_else(|| {
                Error::syntax("a playbook must be a list of one or more plays")
                    .at(document.origin())
                    .at(whole_file)
            })?;
        for entry in entries {
            let fields = as_map(entry, "a play")?;
            match fields
                .iter()
                .find(|(key, _)| key.as_str().map(builtin_name) == Some("import_playbook"))
            {
                Some((_, name)) => self.import(name, fields, path, importer, loader, extra_vars)?,
                None => self.plays.push(Play::parse(entry, path, importer, loader, extra_vars)?),
            }
        }
        Ok(())
    }

    fn import(
        &mut self,
        name: &Value,
        fields: &Map,
        from: &Path,
        outer: &Importer,
        loader: &Loader,
        extra_vars: &Map,
    ) -> Result<()> {
        let mut importer = outer.clone();
        importer.files.push(from.to_owned());
        for (key, value) in fields.iter() {
            match (builtin_name(key.as_str().unwrap_or_default()), Keyword::from_key(key)) {
                ("import_playbook" | "name", _) => {}
                ("vars", _) => importer.vars.insert(0, variables(value)?.into()),
                (_, Some(keyword @ (Keyword::When | Keyword::Tags))) => {
                    importer.keywords.add(keyword, value)?
                }
                (_, Some(_)) => {
                    loader.warn(
                        Error::invalid(format!("'{key}' has no effect on import_playbook"))
                            .at(key.origin()),
                    );
                }
                _ => return Err(keywords::unknown(key, "import_playbook", &["vars"])),
            }
        }
        let mut known: Map =
            importer.vars.iter().filter_map(Value::as_map).flat_map(Map::cloned).collect();
        known.extend(extra_vars.cloned());
        known.insert("playbook_dir", path_value(folder_of(from)));
        let text = static_text(name, "import_playbook", loader, || known)?;
        let path = find::playbook(text.trim(), folder_of(from), loader)
            .map_err(|error| error.at(name.origin()))?;
        if importer.files.contains(&path) {
            return Err(cycle("playbooks", importer.files.iter().chain([&path]), name.origin()));
        }
        self.imports.push(Import { name: name.clone(), path: path.clone() });
        self.read(&path, &importer, loader, extra_vars)
    }
}

/// A module's name without `ansible.builtin.` or `ansible.legacy.`.
pub(crate) fn builtin_name(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.")
        .or_else(|| name.strip_prefix("ansible.legacy."))
        .unwrap_or(name)
}

/// A list's items, nothing for null, or else the value alone.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    match value.as_list() {
        Some(items) => items,
        None if value.is_null() => &[],
        None => std::slice::from_ref(value),
    }
}

pub(crate) fn path_value(path: &Path) -> Value {
    path.to_string_lossy().into()
}

/// Refuses a name that templates could not use as a variable.
pub(crate) fn check_variable_name(name: &Value) -> Result<()> {
    let valid = name.as_str().is_some_and(|text| {
        text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !matches!(text, "true" | "false" | "none" | "True" | "False" | "None" | "not")
    });
    if valid {
        return Ok(());
    }
    let hint = "use letters, digits and underscores, and start with a letter or an underscore";
    Err(Error::invalid(format!("'{name}' is not a valid variable name"))
        .at(name.origin())
        .with_hint(hint))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn wrong_type(value: &Value, what: &str, wanted: &str) -> Error {
    Error::syntax(format!("{what} must be {wanted}, not {}", python::type_name(value)))
        .at(value.origin())
}

fn as_map<'v>(value: &'v Value, what: &str) -> Result<&'v Map> {
    value.as_map().ok_or_else(|| wrong_type(value, what, "a map"))
}

/// The items of a list, where null is an empty one.
fn as_list<'v>(value: &'v Value, what: &str) -> Result<&'v [Value]> {
    value
        .as_list()
        .or(value.is_null().then_some(&[]))
        .ok_or_else(|| wrong_type(value, what, "a list"))
}

/// The value of a `vars` keyword.
fn variables(value: &Value) -> Result<std::sync::Arc<Map>> {
    if value.is_null() {
        return Ok(Default::default());
    }
    let vars = value.as_shared_map().ok_or_else(|| wrong_type(value, "'vars'", "a map"))?;
    vars.keys().try_for_each(check_variable_name)?;
    Ok(vars.clone())
}

/// Renders a name that is needed before any host is known.
fn static_text(
    name: &Value,
    what: &str,
    loader: &Loader,
    known: impl FnOnce() -> Map,
) -> Result<String> {
    let rendered = if name.is_pending() {
        template::render(loader, &known(), name).map_err(|error| {
            let hint = format!(
                "{what} is read before the run, so it sees no inventory variables or facts"
            );
            error.at(name.origin()).with_hint(hint)
        })?
    } else {
        name.clone()
    };
    if rendered.as_str().is_none() && rendered.as_i64().is_none() {
        return Err(wrong_type(&rendered, what, "a name").at(name.origin()));
    }
    Ok(python::text(&rendered).into_owned())
}

fn cycle<'p>(what: &str, chain: impl Iterator<Item = &'p PathBuf>, origin: Origin) -> Error {
    let names: Vec<_> =
        chain.map(|path| path.file_name().unwrap_or_default().to_string_lossy()).collect();
    Error::new(
        crate::ErrorKind::Cycle,
        format!("these {what} need each other: {}", names.join(" -> ")),
    )
    .at(origin)
}
