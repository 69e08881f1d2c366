//! The project's files behind what only a run knows. No result can show a change in them, so their
//! own text is compared.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::files::FileTable;
use crate::error::PluginKind;
use crate::flow::{Step, kubekey};
use crate::inspect::diff::Side;
use crate::inspect::diff::leaves::Comparer;
use crate::inspect::plan::{Call, file_content};
use crate::passwords::may_hold_password;
use crate::playbook::{IncludeKind, Keyword, Task};
use crate::project::{Entry, Loader};
use crate::store::Scope;
use crate::template::{Form, Template, builtin_name};
use crate::value::{Kind, Origin, Source, Value};

/// The folders of a role or a playbook that included tasks can draw on.
const TASK_FOLDERS: [&str; 4] = ["tasks", "vars", "templates", "files"];

#[derive(Default)]
pub(super) struct Sources {
    /// What the unknown parts of tasks read, and for which hosts.
    read: IndexMap<PathBuf, IndexSet<ArcStr>>,
    /// What an include that isn't followed could bring.
    nearby: IndexMap<PathBuf, IndexSet<ArcStr>>,
    /// The files of the tasks that were walked.
    walked: HashSet<Source>,
    /// What was found for a task with these values of `src`. Other hosts are spared the search.
    found: HashMap<(Origin, Vec<Value>), Vec<PathBuf>>,
    found_nearby: HashMap<Origin, Vec<PathBuf>>,
}

impl Sources {
    pub fn add_walked(&mut self, task: &Task) {
        self.walked.insert(task.origin.source());
    }

    pub fn add_task(&mut self, task: &Task, calls: &[Call], scope: &Scope, host: &ArcStr) {
        let is_script = task.call.name() == "script";
        if !is_script && calls.iter().all(|call| call.unknown.is_empty() && call.error.is_none()) {
            return;
        }
        let mut named = Vec::new();
        for call in calls {
            let names = if is_script { &["cmd", "_raw_params"][..] } else { &["src"] };
            if call.files.iter().all(|file| file.is_known) && !call.files.is_empty() {
                continue;
            }
            // `no_log` hides the arguments as a whole, and the name of a source is no secret.
            named.extend(names.iter().filter_map(|name| call.arguments.get(name)).cloned());
        }
        let files = self.found.entry((task.origin, named)).or_insert_with_key(|(_, named)| {
            let mut search =
                Search { scope, files: IndexSet::new(), variables: HashSet::default() };
            search.task(task, named);
            search.files.into_iter().collect()
        });
        add_all(&mut self.read, files, host);
    }

    pub fn add_unfollowed(&mut self, step: &Step, scope: &Scope, host: &ArcStr) {
        let loader = scope.snapshot().loader();
        let files =
            self.found_nearby.entry(step.task.origin).or_insert_with(|| nearby(step, loader));
        add_all(&mut self.nearby, files, host);
    }
}

fn add_all(known: &mut IndexMap<PathBuf, IndexSet<ArcStr>>, files: &[PathBuf], host: &ArcStr) {
    for file in files {
        known.entry(file.clone()).or_default().insert(host.clone());
    }
}

/// Follows templates to the files that they name, through variables too.
struct Search<'s, 'r> {
    scope: &'s Scope<'r>,
    files: IndexSet<PathBuf>,
    variables: HashSet<Rc<str>>,
}

impl Search<'_, '_> {
    fn task(&mut self, task: &Task, named: &[Value]) {
        for name in named.iter().filter(|name| !name.holds_secret()) {
            match (task.call.name(), name.as_str()) {
                ("template", Some(_)) if task.frame.is_kubekey() => {
                    let sent = kubekey::files::sent(task, self.scope, name, false);
                    self.files.extend(sent.into_iter().flatten().map(|file| file.source));
                }
                ("template", Some(name)) => self.template_file(name),
                ("script", Some(line)) => {
                    self.plain_file(line.split_whitespace().next().unwrap_or_default());
                }
                ("template" | "copy", None) => self.whole_folder(task),
                _ => {}
            }
        }
        self.value(&task.written);
        for condition in task.frame.keywords.all(Keyword::When).filter_map(Value::as_written) {
            self.template(condition, Form::Condition);
        }
    }

    /// Any file there may be the one that an unknown `src` names.
    fn whole_folder(&mut self, task: &Task) {
        for home in task.frame.search_path() {
            let folder = home.join(task.call.subfolder());
            self.files.extend(files_in(self.scope.snapshot().loader(), &folder, usize::MAX));
        }
    }

    fn value(&mut self, written: &Value) {
        match written.kind() {
            Kind::Template(source) if !written.is_secret() => self.template(source, Form::Inline),
            _ if written.is_pending() => {
                for child in written.children() {
                    self.value(child);
                }
            }
            _ => {}
        }
    }

    fn template(&mut self, source: &str, form: Form) {
        // What doesn't parse has read nothing.
        let references = Template::references(source, form, self.scope.snapshot().loader());
        let references = references.unwrap_or_default();
        stacker::maybe_grow(128 << 10, 2 << 20, || {
            for name in references.files.iter().filter_map(|file| file.name.text()) {
                self.template_file(name);
            }
            for call in references.plugins.iter().filter(|call| call.kind == PluginKind::Lookup) {
                for name in call.arguments.iter().filter_map(|argument| argument.text()) {
                    match call.name.text().map(builtin_name) {
                        Some("template") => self.template_file(name),
                        Some("file") => self.plain_file(name),
                        _ => {}
                    }
                }
            }
            for name in references.variables.iter().filter_map(|read| read.name.text()) {
                self.variable(name);
            }
        });
    }

    /// A variable that is known shows a change itself.
    fn variable(&mut self, name: &str) {
        if self.variables.insert(name.into())
            && self.scope.variable(name).is_err()
            && let Some(winner) = self.scope.definitions(name).first()
        {
            self.value(&winner.value);
        }
    }

    fn plain_file(&mut self, name: &str) {
        self.files.extend(self.scope.find_file("files", name));
    }

    fn template_file(&mut self, name: &str) {
        // An include may also name a file beside the template that holds it.
        let loader = self.scope.snapshot().loader();
        let beside = || {
            let mut paths = self.files.iter().rev().map(|file| file.with_file_name(name));
            paths.find(|path| loader.is_file(path))
        };
        if let Some(file) = self.scope.find_file("templates", name).or_else(beside)
            && self.files.insert(file.clone())
            && let Ok(text) = loader.read_text(file)
        {
            self.template(&text.data, Form::File);
        }
    }
}

/// The files that an include with an unknown name could lead to.
fn nearby(step: &Step, loader: &Loader) -> Vec<PathBuf> {
    let task = step.task;
    let mut homes = task.frame.search_path();
    homes.push(step.play.folder().to_owned());
    let mut files = Vec::new();
    let subfolders = match task.include().map(|include| include.kind) {
        Some(IncludeKind::Role) => {
            homes.extend(task.frame.role().and_then(|role| role.path.parent()).map(Path::to_owned));
            for folder in &loader.config().roles_path {
                files.extend(files_in(loader, folder, usize::MAX));
            }
            &["roles"][..]
        }
        Some(IncludeKind::Tasks) => &TASK_FOLDERS,
        None => &["vars"],
    };
    // The name's fixed start may lead to another folder.
    let target = task.include().map(|include| &include.target);
    let name = target.or(task.call.args.get("file")).or(task.call.args.get("_raw_params"));
    let name = name.map(|name| name.text().into_owned()).unwrap_or_default();
    let start = name.split('{').next().unwrap_or_default();
    let (folder, _) = start.rsplit_once('/').unwrap_or_default();
    for home in &homes {
        for subfolder in subfolders {
            files.extend(files_in(loader, &home.join(subfolder), usize::MAX));
        }
        let depth = 1 + name[start.len()..].matches('/').count();
        let mut named = files_in(loader, &home.join(folder), depth);
        named.retain(|file| {
            file.extension().is_some_and(|it| it == "yml" || it == "yaml" || it == "json")
        });
        files.extend(named);
    }
    files
}

/// A folder that can't be listed is one that a run couldn't read either.
fn files_in(loader: &Loader, folder: &Path, depth: usize) -> Vec<PathBuf> {
    let is_visible = |entry: &Entry| !entry.name().as_encoded_bytes().starts_with(b".");
    let entries = loader.walk(loader.absolute(folder), depth, is_visible).unwrap_or_default();
    entries.into_iter().filter(Entry::is_file).map(|entry| entry.path).collect()
}

/// Adds a row for each file that either side's unknowns depend on, and that differs.
pub(super) fn compare(
    table: &mut FileTable,
    comparer: &Comparer,
    sides: [Side; 2],
    sources: [&Sources; 2],
) {
    let mut hosts_by_name: IndexMap<&Path, IndexSet<ArcStr>> = IndexMap::new();
    for (side, sources) in sides.iter().zip(sources) {
        let is_unwalked =
            |(file, _): &(&PathBuf, _)| !sources.walked.contains(&Source::named(file));
        for (file, hosts) in sources.read.iter().chain(sources.nearby.iter().filter(is_unwalked)) {
            let name = file.strip_prefix(side.snapshot.loader().root()).unwrap_or(file);
            hosts_by_name.entry(name).or_default().extend(hosts.iter().cloned());
        }
    }
    for (name, hosts) in hosts_by_name {
        let [old, new] = sides.map(|side| {
            let loader = side.snapshot.loader();
            let path = loader.absolute(name);
            // A file that stays locked is compared as it is.
            let content =
                file_content(loader, &path, true).or_else(|_| file_content(loader, &path, false));
            let content = content.ok()?;
            let is_hidden = may_hold_password(&content.text());
            Some(content.secret_if(is_hidden))
        });
        // A file that comes or goes with its only reader shows by that reader.
        let is_read = |sources: &&Sources| sources.read.keys().any(|file| file.ends_with(name));
        if old != new && (old.is_some() == new.is_some() || !sources.iter().any(is_read)) {
            let hosts: Vec<_> = hosts.into_iter().collect();
            table.add_file(comparer, &name.into(), true, [old.as_ref(), new.as_ref()], &hosts);
        }
    }
}
