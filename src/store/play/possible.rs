//! The files and roles that a name could mean, when only a run knows a part of it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use arcstr::ArcStr;
use foldhash::HashMap;
use indexmap::IndexSet;

use crate::error::Error;
use crate::layer::{Layer, Rank};
use crate::playbook::{Play, Task, resolve};
use crate::project::Loader;
use crate::store::Scope;
use crate::template::{Form, Part, Template};
use crate::value::{Kind, Map, Value};

/// Searches for what names could mean. Host after host asks the same, so it remembers.
#[derive(Default)]
pub(crate) struct Possible {
    parts: RefCell<HashMap<ArcStr, Rc<[Part]>>>,
    found: RefCell<HashMap<Search, Vec<PathBuf>>>,
}

/// The globs of the names and folders in what `first_found` or a loop is given, and where they
/// start.
#[derive(Default, PartialEq, Eq, Hash)]
struct Search {
    names: Vec<String>,
    paths: Vec<String>,
    folders: Vec<PathBuf>,
}

impl Possible {
    /// A glob for all that `written` could come to.
    pub fn pattern(&self, scope: &Scope, written: &Value) -> String {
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
        let mut pattern = String::new();
        for part in self.parts_of(source, scope.snapshot().loader()).iter() {
            let text = match part {
                Part::Text(text) => Some(glob::Pattern::escape(text)),
                Part::Expression(source) => known(scope.evaluate(source, written.origin())),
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

    fn parts_of(&self, source: &ArcStr, loader: &Loader) -> Rc<[Part]> {
        let parse = || match Template::references(source, Form::Inline, loader) {
            Ok(references) => references.output.into(),
            Err(_) => Rc::from([Part::Unknown]),
        };
        self.parts.borrow_mut().entry(source.clone()).or_insert_with(parse).clone()
    }

    /// The files that `include_vars` could read for `name`.
    pub fn vars_files(
        &self,
        scope: &Scope,
        play: &Play,
        task: &Task,
        name: &Value,
    ) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for folder in task.frame.search_path().into_iter().chain([play.folder().to_owned()]) {
            folders.push(folder.join("vars"));
            folders.push(folder);
        }
        // A role's main file is what it has without any `include_vars`.
        let mut files = self.files(scope, task, name, folders);
        files.retain(|file| !file.ends_with("vars/main.yml"));
        files
    }

    /// The files that `include_tasks` could read for `name`, but for those that led to it.
    pub fn task_files(
        &self,
        scope: &Scope,
        play: &Play,
        task: &Task,
        name: &Value,
    ) -> Vec<PathBuf> {
        let folders = resolve::folders(play, task, scope.snapshot().loader());
        let mut files = self.files(scope, task, name, folders);
        files.retain(|file| !task.frame.files.contains(file));
        files
    }

    /// The folders of the roles that `name` could mean; none if it could be any.
    pub fn roles(&self, scope: &Scope, play: &Play, name: &Value) -> Vec<PathBuf> {
        let loader = scope.snapshot().loader();
        let pattern = self.pattern(scope, name);
        let mut found = Vec::new();
        if pattern != "*" {
            let own = play.folder().join("roles");
            for folder in [&own].into_iter().chain(&loader.config().roles_path) {
                found.extend(matches(loader, folder, Path::new(&pattern)));
            }
        }
        let distinct: IndexSet<_> = found.into_iter().filter(|role| loader.is_dir(role)).collect();
        distinct.into_iter().collect()
    }

    /// The names inside one `folder` of a role that `tasks_from` or its kin could give.
    pub fn role_files(&self, scope: &Scope, folder: &Path, name: &Value) -> Vec<PathBuf> {
        let pattern = self.pattern(scope, name);
        let mut search = Search { folders: vec![folder.to_owned()], ..Search::default() };
        if !pattern.ends_with('*') {
            search.names.push(format!("{pattern}.*"));
        }
        search.names.push(pattern);
        let files = self.search(search, scope.snapshot().loader());
        files.iter().filter_map(|file| file.strip_prefix(folder).ok()).map(Path::to_owned).collect()
    }

    fn files(
        &self,
        scope: &Scope,
        task: &Task,
        name: &Value,
        folders: Vec<PathBuf>,
    ) -> Vec<PathBuf> {
        let mut search = Search { folders, ..Search::default() };
        let own = self.pattern(scope, name);
        // A name such as `{{ item }}` is mostly one of those in the task's loop or its `vars`.
        if own == "*" {
            let loop_items = task.repeat.as_ref().map(|repeat| &repeat.items);
            for written in loop_items.into_iter().chain(task.written.get("vars")) {
                self.collect(scope, written, &mut search);
            }
        }
        if search.names.is_empty() {
            search.names.push(own);
        }
        self.search(search, scope.snapshot().loader())
    }

    fn collect(&self, scope: &Scope, written: &Value, search: &mut Search) {
        match written.kind() {
            Kind::List(items) => {
                for item in items.iter() {
                    self.collect(scope, item, search);
                }
            }
            Kind::Map(entries) => {
                for (key, value) in entries.iter() {
                    if key.as_str() == Some("paths") {
                        let paths = value.one_or_many().iter();
                        search.paths.extend(paths.map(|path| self.pattern(scope, path)));
                    } else {
                        self.collect(scope, value, search);
                    }
                }
            }
            Kind::Str(_) | Kind::Template(_) => {
                let name = self.pattern(scope, written);
                if name != "*" {
                    search.names.push(name);
                }
            }
            _ => {}
        }
    }

    fn search(&self, search: Search, loader: &Loader) -> Vec<PathBuf> {
        let mut found = self.found.borrow_mut();
        found.entry(search).or_insert_with_key(|search| search.files(loader)).clone()
    }
}

impl Search {
    /// For each name, the files in the first folder that has any.
    fn files(&self, loader: &Loader) -> Vec<PathBuf> {
        let mut found = IndexSet::new();
        for path in self.paths.iter().map(String::as_str).chain([""]) {
            for name in &self.names {
                let pattern = Path::new(path).join(name);
                for folder in &self.folders {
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
}

/// The variables of every file that an item of `vars_files` could mean, each unknown.
pub(super) fn vars_files_layer(scope: &Scope, play: &Play, entry: &Value, why: &Error) -> Layer {
    let loader = scope.snapshot().loader();
    let mut vars = Map::new();
    for name in entry.one_or_many() {
        let pattern = PathBuf::from(Possible::default().pattern(scope, name));
        for folder in [&play.folder().join("vars"), play.folder()] {
            // What merely fits the name may be no file of variables at all.
            for file in matches(loader, folder, &pattern) {
                for found in loader.load_play_vars(file).unwrap_or_default() {
                    vars.extend(found.keys().map(|name| (name, Value::failed(why.clone()))));
                }
            }
        }
    }
    Layer::new(Rank::VarsFiles, entry.shown(), vars)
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
