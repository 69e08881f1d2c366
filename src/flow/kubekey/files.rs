//! The arguments of KubeKey's other modules, and the files that `copy` and `template` send, for
//! those who look at a task without running it.

use std::path::{Path, PathBuf};

use super::actions::printed;
use crate::error::{Error, ErrorKind, Result};
use crate::playbook::Task;
use crate::store::Scope;
use crate::value::{Map, Value};

/// A task's arguments as text. One that only a run knows is there as an [unknown](Value::unknown).
pub(crate) fn arguments(task: &Task, scope: &Scope) -> Result<Map> {
    let mut args = task.call.args.clone();
    for (name, value) in args.iter_mut() {
        if is_per_image(task, name) {
            *value = value.clone().into_plain();
            continue;
        }
        *value = match printed(scope, value) {
            Ok(text) => text,
            Err(why) if why.is_unknown() => Value::failed(why).at(value.origin()),
            Err(error) => return Err(error.context(format_args!("in '{}'", name.shown()))),
        };
    }
    Ok(args)
}

/// Whether an argument is rendered for each image, with variables that only `image` has.
pub(crate) fn is_per_image(task: &Task, name: &Value) -> bool {
    task.call.name() == "image" && matches!(name.as_str(), Some("src" | "dest"))
}

/// A file on the controller that a task sends.
pub(crate) struct Sent {
    pub source: PathBuf,
    /// Its path inside `dest`, unless `dest` is the file itself.
    pub name: Option<PathBuf>,
}

/// The files behind the `src` of `copy` or `template`. The error is an unknown if an earlier task
/// may make them.
pub(crate) fn sent(
    task: &Task,
    scope: &Scope,
    src: &Value,
    into_folder: bool,
) -> Result<Vec<Sent>> {
    let loader = scope.snapshot().loader();
    let subfolder = task.call.subfolder();
    let source = loader.absolute(task.frame.kubekey_home().join(subfolder).join(&*src.text()));
    if loader.is_dir(&source) {
        let mut files = Vec::new();
        for entry in loader.walk(&source, usize::MAX, |_| true)? {
            if entry.is_file() {
                let name = entry.path.strip_prefix(&source).ok().map(Path::to_owned);
                files.push(Sent { source: entry.path, name });
            }
        }
        return Ok(files);
    }
    if !scope.exists_on_controller(&source)? {
        let place = if src.text().starts_with('/') {
            "on the controller".to_owned()
        } else {
            format!("in the '{subfolder}' folder of the task's role or playbook")
        };
        let message = format!("the file '{}' was not found {place}", src.shown());
        return Err(Error::new(ErrorKind::Io, message).at(src.origin()));
    }
    let name = if into_folder { source.file_name().map(PathBuf::from) } else { None };
    Ok(vec![Sent { source, name }])
}

/// A template file, ready to print.
pub(crate) fn template(scope: &Scope, file: &Path) -> Result<Value> {
    let text = scope.read_on_controller(file)?;
    let origin = scope.snapshot().loader().source(file).line(0);
    Ok(Value::template(text.text().as_ref()).at(origin).secret_if(text.holds_secret()))
}
