//! The files that KubeKey's tasks make on the controller, which later ones test for and read.

use std::path::PathBuf;

use super::doubt_of_writes;
use super::tasks::Changes;
use crate::error::{Error, Result};
use crate::flow::kubekey::{self, files};
use crate::flow::walk::certainty::result_of;
use crate::flow::walk::{Item, Step};
use crate::playbook::Keyword;
use crate::template::go::MadeFiles;
use crate::value::Value;

pub(super) enum Made {
    /// With its content, which may be unknown.
    File(PathBuf, Value),
    /// A file or a folder with anything in it.
    Possible(PathBuf, Error),
}

impl Made {
    pub fn add_to(&self, files: &mut MadeFiles) {
        match self {
            Self::File(path, content) => files.add(path.clone(), content.clone()),
            Self::Possible(path, why) => files.add_possible(path.clone(), why.clone()),
        }
    }
}

/// A quick test, which spares most steps from being rendered.
pub(super) fn may_make_files(step: &Step) -> bool {
    match step.task.call.name() {
        "fetch" | "gen_cert" | "http_get_file" | "image" => true,
        "command" | "shell" | "copy" | "template" => {
            step.snapshot.inventory().name(step.host) == "localhost"
                || step.task.frame.keywords.get(Keyword::DelegateTo).is_some()
        }
        _ => false,
    }
}

pub(super) fn add_made_files(step: &Step, item: &Item, changes: &mut Changes) {
    if !may_make_files(step) {
        return;
    }
    let unknown = result_of(step.task);
    let made = made_by(step, item, &unknown).unwrap_or_else(|_| in_work_dir(item, &unknown));
    for made in made {
        changes.files.push(match (made, doubt_of_writes(&item.certainty)) {
            (Made::File(path, _), Some(why)) => Made::Possible(path, why.clone()),
            (made, _) => made,
        });
    }
}

/// An error means that the paths can't be told.
fn made_by(step: &Step, item: &Item, unknown: &Error) -> Result<Vec<Made>> {
    let (task, scope) = (step.task, &item.scope);
    let loader = step.snapshot.loader();
    let argument = |name| scope.print_in_playbook(task.call.args.get(name).unwrap_or(&"".into()));
    let path = |name| Ok::<_, Error>(loader.absolute(&*argument(name)?.text()));
    let file = |name| Ok::<_, Error>(Made::File(path(name)?, Value::failed(unknown.clone())));
    match task.call.name() {
        "fetch" | "http_get_file" => return Ok(vec![file("dest")?]),
        "gen_cert" => return Ok(vec![file("out_key")?, file("out_cert")?]),
        "image" => return Ok(in_work_dir(item, unknown)),
        _ => {}
    }
    let own_name = step.snapshot.inventory().host_value(step.host);
    if kubekey::delegate(task, scope)?.unwrap_or(own_name).text() != "localhost" {
        return Ok(Vec::new());
    }
    if matches!(task.call.name(), "command" | "shell") {
        return Ok(named_in(&argument("cmd")?.text(), item, unknown));
    }

    let (src, dest) = (argument("src")?, path("dest")?);
    let or_unknown = |text: Result<Value>| text.unwrap_or_else(|_| Value::failed(unknown.clone()));
    if src.text().is_empty() {
        return Ok(vec![Made::File(dest, or_unknown(argument("content")))]);
    }
    let Ok(sent) = files::sent(task, scope, &src, argument("dest")?.text().ends_with('/')) else {
        return Ok(vec![Made::Possible(dest, unknown.clone())]);
    };
    let mut made = Vec::new();
    for file in sent {
        let mut content = Value::failed(unknown.clone());
        // Other copies may be large, and only a file of variables is read back.
        if task.call.name() == "template" {
            let template = files::template(scope, &file.source);
            content = or_unknown(template.and_then(|template| scope.print_in_playbook(&template)));
        } else if crate::playbook::kubekey::is_yaml_name(&file.source) {
            content = or_unknown(scope.read_on_controller(&file.source));
        }
        made.push(Made::File(file.name.map_or(dest.clone(), |name| dest.join(name)), content));
    }
    Ok(made)
}

/// A command could write anywhere, and is taken to write where it says in KubeKey's own folder.
fn named_in(script: &str, item: &Item, why: &Error) -> Vec<Made> {
    let Some(work_dir) = work_dir(item) else { return Vec::new() };
    let mut made = Vec::new();
    for word in script.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=".contains(c)) {
        // Of a path that the shell completes, only the folder before that is known.
        let written = match word.split_once(['$', '*', '?', '[', '{']) {
            Some((start, _)) => start.rsplit_once('/').unwrap_or_default().0,
            None => word,
        };
        let path = item.scope.snapshot().loader().absolute(written);
        if !written.is_empty() && path.starts_with(&work_dir) {
            made.push(Made::Possible(path, why.clone()));
        }
    }
    made
}

/// What stands for paths that can't be told.
fn in_work_dir(item: &Item, why: &Error) -> Vec<Made> {
    Vec::from_iter(work_dir(item).map(|folder| Made::Possible(folder, why.clone())))
}

fn work_dir(item: &Item) -> Option<PathBuf> {
    let folder = item.scope.variable("work_dir").ok()??;
    Some(item.scope.snapshot().loader().absolute(&*folder.text()))
}
