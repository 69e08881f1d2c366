//! The files that tasks read on the controller.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::error::{Error, ErrorKind, Result};
use crate::flow::Step;
use crate::inspect::check::names::parts_of;
use crate::inspect::check::slips::{meant_by, with_guess};
use crate::playbook::{Call, Keyword, Task};
use crate::project::Loader;
use crate::store::Scope;
use crate::template::Part;
use crate::value::{Map, Origin, Value, VarPath, python};

const CONTROLLER: [&str; 2] = ["localhost", "127.0.0.1"];

/// What the tasks so far may have written on the controller.
#[derive(Default)]
pub(super) struct MadeFiles {
    /// The words of their arguments, and the first task that has each.
    words: IndexMap<String, Origin>,
}

impl MadeFiles {
    pub fn note(&mut self, step: &Step, args: &Map) {
        let keyword = |keyword| step.task.frame.keywords.get(keyword).and_then(Value::as_str);
        let host = step.snapshot.inventory().name(step.host).as_str();
        if step.task.call.name() != "fetch"
            && keyword(Keyword::Connection) != Some("local")
            && !CONTROLLER.contains(&keyword(Keyword::DelegateTo).unwrap_or(host))
        {
            return;
        }
        for (_, value) in args.iter().filter(|(option, _)| option.as_str() != Some("src")) {
            for word in value.as_str().unwrap_or_default().split_whitespace() {
                self.words.entry(word.to_owned()).or_insert(step.task.origin);
            }
        }
    }

    /// Whether another task than `reader` names the file, or a folder that it is in.
    fn may_have(&self, file: &Path, reader: &Task) -> bool {
        let mut earlier = self.words.iter().filter(|(_, origin)| **origin != reader.origin);
        earlier.any(|(word, _)| {
            let mut paths = file.ancestors().filter(|path| path.file_name().is_some());
            paths.any(|path| Path::new(word).ends_with(path))
                || Path::new(word).file_name() == file.file_name()
        })
    }
}

/// The subfolder in which a task's `src` is looked for, if that is a file on the controller.
pub(super) fn subfolder_of(task: &Task, args: &Map) -> Option<&'static str> {
    let is_remote = args.get("remote_src").is_some_and(|flag| python::boolean(flag) != Some(false));
    match task.call.name() {
        "template" | "win_template" | "ansible.windows.win_template" => Some("templates"),
        name if name.ends_with("config_template") => Some("templates"),
        "copy" | "unarchive" if !is_remote && !args.contains("copy") => Some("files"),
        _ => None,
    }
}

/// `None` if only a run knows the name, or if an earlier task may make the file.
pub(super) fn find(
    step: &Step,
    scope: &Scope,
    subfolder: &str,
    name: &Value,
    made: &MadeFiles,
) -> Result<Option<PathBuf>> {
    let Some(text) = name.as_str() else { return Ok(None) };
    if let Some(file) = scope.find_file(subfolder, text) {
        return Ok(Some(file));
    }
    let (task, path) = (step.task, Path::new(text));
    let is_in_project = path.starts_with(step.play.folder())
        || task.frame.roles.iter().any(|role| path.starts_with(&role.path));
    let meant = if name.is_secret() { None } else { near_file(step, subfolder, path) };
    if (text.starts_with(['/', '~']) && !is_in_project)
        || (meant.is_none() && made.may_have(path, task))
    {
        return Ok(None);
    }
    let message = format!("the file '{}' was not found in any '{subfolder}' folder", name.shown());
    let written = task.call.args.get("src").map(Value::origin).unwrap_or_default();
    let error = Error::new(ErrorKind::Io, message).at(written).at(task.origin);
    match meant {
        Some(meant) => Err(with_guess(error, &meant)),
        None => Err(error),
    }
}

/// The error for a task whose file has the same name for every host, and is missing. This needs
/// neither the task to run nor its other arguments to render.
pub(super) fn missing_as_written(step: &Step, made: &MadeFiles) -> Option<Error> {
    let args = &step.task.call.args;
    let (subfolder, written) = match step.task.call.name() {
        "include_vars" => ("vars", args.get("file").or(args.get(Call::FREE_FORM))?),
        _ => (subfolder_of(step.task, args)?, args.get("src")?),
    };
    // The walk reports what `include_vars` lacks where it runs.
    let is_reported = subfolder == "vars" && !step.certainty().is_ok_and(|it| it.is_wont());
    if is_reported || !is_fixed(written, step.task, step.snapshot.loader()) {
        return None;
    }
    let scope = step.scope().ok()?;
    let error = find(step, &scope, subfolder, &scope.render(written).ok()?, made).err()?;
    // Whoever switches a task on may be expected to bring its certificate, but not its template.
    if subfolder == "templates" || error.hint().is_some() { Some(error) } else { None }
}

/// Whether no variable of a host goes into a name that `task` has.
pub(super) fn is_fixed(name: &Value, task: &Task, loader: &Loader) -> bool {
    parts_of(name, loader).iter().all(|part| match part {
        Part::Text(_) => true,
        Part::Expression(source) => {
            matches!(source.trim(), "role_path" | "playbook_dir") || is_written_item(source, task)
        }
        Part::Unknown => false,
    })
}

/// Whether an expression is `item` or a path into it, and each item has plain text there.
fn is_written_item(expression: &str, task: &Task) -> bool {
    let items = task.repeat.as_ref().and_then(|repeat| repeat.items.as_list());
    let (Some(items), Ok(path)) = (items, expression.trim().parse::<VarPath>()) else {
        return false;
    };
    let is_text = |item: &Value| {
        path.find(&Map::from_iter([("item", item)])).is_some_and(|part| part.as_str().is_some())
    };
    task.loop_control.loop_var.is_none() && items.iter().all(is_text)
}

/// A file whose name is one letter off that of the missing one.
fn near_file(step: &Step, subfolder: &str, missing: &Path) -> Option<String> {
    let (name, parent) = (missing.file_name()?.to_str()?, missing.parent()?);
    let mut names = Vec::new();
    for folder in step.task.frame.search_path().into_iter().chain([step.play.folder().to_owned()]) {
        for folder in [folder.join(subfolder).join(parent), folder.join(parent)] {
            let entries = step.snapshot.loader().list(folder).unwrap_or_default();
            names.extend(entries.iter().map(|entry| entry.name().to_string_lossy().into_owned()));
        }
    }
    meant_by(name, names.iter().map(String::as_str)).map(String::from)
}
