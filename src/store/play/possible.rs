//! The files and roles that a name could mean, when only a run knows a part of it.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::error::Error;
use crate::layer::{Layer, Rank};
use crate::playbook::{Play, Task, resolve};
use crate::project::Loader;
use crate::store::Scope;
use crate::template::{Form, Part, Template};
use crate::value::{Kind, Map, Value};

/// A glob for all that `written` could come to.
pub(crate) fn pattern(scope: &Scope, written: &Value) -> String {
    let known = |value: crate::Result<Value>| match value {
        Ok(value) if !value.holds_secret() => Some(glob::Pattern::escape(&value.text())),
        _ => None,
    };
    if let Some(whole) = known(scope.render(written)) {
        return whole;
    }
    let (Kind::Template(source), false) = (written.kind(), written.is_secret()) else {
        return "*".to_owned();
    };
    let Ok(found) = Template::references(source, Form::Inline, scope.snapshot().loader()) else {
        return "*".to_owned();
    };
    let mut pattern = String::new();
    for part in found.output {
        let text = match part {
            Part::Text(text) => Some(glob::Pattern::escape(&text)),
            Part::Expression(source) => known(scope.evaluate(&source, written.origin())),
            Part::Unknown => None,
        };
        match text {
            Some(text) => pattern.push_str(&text),
            None if pattern.ends_with('*') => {}
            None => pattern.push('*'),
        }
    }
    pattern
}

/// The files that `include_vars` could read for `name`.
pub(crate) fn vars_files(scope: &Scope, play: &Play, task: &Task, name: &Value) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for folder in task.frame.search_path().into_iter().chain([play.folder().to_owned()]) {
        folders.push(folder.join("vars"));
        folders.push(folder);
    }
    // A role's main file is what it has without any `include_vars`.
    let mut files = files(scope, task, name, &folders);
    files.retain(|file| !file.ends_with("vars/main.yml"));
    files
}

/// The variables of every file that an item of `vars_files` could mean, each unknown.
pub(super) fn vars_files_layer(scope: &Scope, play: &Play, entry: &Value, why: &Error) -> Layer {
    let loader = scope.snapshot().loader();
    let mut vars = Map::new();
    for name in entry.one_or_many() {
        let pattern = PathBuf::from(pattern(scope, name));
        for folder in [&play.folder().join("vars"), play.folder()] {
            // What merely fits the name may be no file of variables at all.
            for found in matches(loader, folder, &pattern).iter().flat_map(|f| loader.load_vars(f))
            {
                vars.extend(found.keys().map(|name| (name, Value::failed(why.clone()))));
            }
        }
    }
    Layer::new(Rank::VarsFiles, entry.shown(), vars)
}

/// The files that `include_tasks` could read for `name`, but for those that led to it.
pub(crate) fn task_files(scope: &Scope, play: &Play, task: &Task, name: &Value) -> Vec<PathBuf> {
    let folders = resolve::folders(play, task, scope.snapshot().loader());
    let mut files = files(scope, task, name, &folders);
    files.retain(|file| !task.frame.files.contains(file));
    files
}

/// The folders of the roles that `name` could mean; none if it could be any.
pub(crate) fn roles(scope: &Scope, play: &Play, name: &Value) -> Vec<PathBuf> {
    let loader = scope.snapshot().loader();
    let pattern = pattern(scope, name);
    let mut found = Vec::new();
    if pattern != "*" {
        for folder in [&play.folder().join("roles")].into_iter().chain(&loader.config().roles_path)
        {
            found.extend(matches(loader, folder, Path::new(&pattern)));
        }
    }
    let distinct: IndexSet<_> = found.into_iter().filter(|role| loader.is_dir(role)).collect();
    distinct.into_iter().collect()
}

/// For each name that `name` stands for, the files in the first of `folders` that has any.
fn files(scope: &Scope, task: &Task, name: &Value, folders: &[PathBuf]) -> Vec<PathBuf> {
    let loader = scope.snapshot().loader();
    let mut listed = Listed::default();
    let own = pattern(scope, name);
    // A name such as `{{ item }}` is mostly one of those in the task's loop or its `vars`.
    if own == "*" {
        let loop_items = task.repeat.as_ref().map(|repeat| &repeat.items);
        for written in loop_items.into_iter().chain(task.written.get("vars")) {
            listed.collect(scope, written);
        }
    }
    if listed.names.is_empty() {
        listed.names.push(own);
    }
    listed.paths.push(String::new());

    let mut found = IndexSet::new();
    for path in &listed.paths {
        for name in &listed.names {
            let pattern = Path::new(path).join(name);
            for folder in folders {
                let mut files = matches(loader, folder, &pattern);
                files.retain(|file| loader.is_file(file));
                if !files.is_empty() {
                    found.extend(files);
                    break;
                }
            }
        }
    }
    found.into_iter().collect()
}

/// The globs of the names and folders in what `first_found` or a loop is given.
#[derive(Default)]
struct Listed {
    names: Vec<String>,
    paths: Vec<String>,
}

impl Listed {
    fn collect(&mut self, scope: &Scope, written: &Value) {
        match written.kind() {
            Kind::List(items) => {
                for item in items.iter() {
                    self.collect(scope, item);
                }
            }
            Kind::Map(entries) => {
                for (key, value) in entries.iter() {
                    if key.as_str() == Some("paths") {
                        let paths = value.one_or_many().iter();
                        self.paths.extend(paths.map(|path| pattern(scope, path)));
                    } else {
                        self.collect(scope, value);
                    }
                }
            }
            Kind::Str(_) | Kind::Template(_) => {
                let name = pattern(scope, written);
                if name != "*" {
                    self.names.push(name);
                }
            }
            _ => {}
        }
    }
}

/// The paths under `folder` that fit a glob.
fn matches(loader: &Loader, folder: &Path, pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    for part in pattern.components() {
        let text = part.as_os_str().to_string_lossy();
        let glob = match glob::Pattern::new(&text) {
            Ok(glob) if text.contains(['*', '[']) => glob,
            _ => {
                found = found.iter().map(|path| path.join(part)).collect();
                continue;
            }
        };
        // A folder that can't be read has nothing for a run either.
        let entries = found.iter().flat_map(|path| loader.list(path).unwrap_or_default());
        let fitting = entries.filter(|entry| glob.matches(&entry.name().to_string_lossy()));
        found = fitting.map(|entry| entry.path).collect();
    }
    found.iter().map(|path| loader.absolute(path)).collect()
}
