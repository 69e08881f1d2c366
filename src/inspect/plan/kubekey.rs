//! What one item of a KubeKey task does on one host.

use std::path::Path;

use super::calls::{is_secret_option, unresolved};
use super::files::{UNKNOWN, inside, is_unresolved, read};
use super::{Call, WrittenFile};
use crate::error::{Error, Result};
use crate::flow::kubekey::{self, actions, files, results};
use crate::playbook::{Keyword, Task};
use crate::store::Scope;
use crate::value::{Map, Value};

pub(super) fn fill(call: &mut Call, task: &Task, scope: &Scope) -> Result<()> {
    if let Some(output) = actions::act(task, scope) {
        call.arguments = unresolved_arguments(task).into();
        return fill_action(call, task, output?.fields);
    }
    call.delegate = match kubekey::delegate(task, scope) {
        Err(why) if why.is_unknown() => {
            call.waits_for(why.message());
            task.frame.keywords.get(Keyword::DelegateTo).map(unresolved)
        }
        delegate => delegate?,
    };
    let mut args = files::arguments(task, scope)?;
    for (name, value) in args.iter_mut() {
        *value = known_parts(call, value, task.call.args.get_key(name))?;
        match &*name.text() {
            "mode" if let Some(bits) = value.as_i64() => *value = format!("{bits:04o}").into(),
            name if is_secret_option(name) || matches!(name, "auths" | "headers") => {
                *value = value.clone().secret_if(true);
            }
            _ => {}
        }
    }
    call.arguments = args.clone().into();
    if matches!(task.call.name(), "copy" | "template") {
        add_files(call, task, scope, args)?;
    }
    Ok(())
}

/// What stands for an action's arguments if it fails as a whole.
fn unresolved_arguments(task: &Task) -> Map {
    let shown =
        |written: &Value| if written.is_pending() { unresolved(written) } else { written.clone() };
    task.call.args.iter().map(|(name, written)| (name, shown(written))).collect()
}

/// An action's arguments show best in what it made of them.
fn fill_action(call: &mut Call, task: &Task, mut fields: Map) -> Result<()> {
    let written = Value::from(task.call.args.clone());
    let failure = if results::has_failed(&fields) { fields.remove("error") } else { None };
    fields.retain(|name, _| !["stdout", "stderr", "error"].contains(&&*name.text()));
    let arguments = match task.call.name() {
        "set_fact" => fields.remove("vars").unwrap_or_default(),
        "result" => fields.remove("result").unwrap_or_default(),
        "assert" => {
            Map::from_iter(written.get("that").map(|it| ("that", it.clone().into_plain()))).into()
        }
        _ => fields.into(),
    };
    call.arguments = known_parts(call, &arguments, Some(&written))?;
    match failure {
        Some(message) => Err(Error::invalid(message.shown())),
        None => Ok(()),
    }
}

/// `value` with each unknown in it as it was written.
fn known_parts(call: &mut Call, value: &Value, written: Option<&Value>) -> Result<Value> {
    if let Some(why) = value.unknown() {
        call.waits_for(why.message());
        return Ok(unresolved(written.unwrap_or(&UNKNOWN.into())));
    }
    if !value.defined()?.holds_failure() {
        return Ok(value.clone());
    }
    let mut written_children = written.into_iter().flat_map(Value::children);
    value.try_map_children(|child| known_parts(call, child, written_children.next()))
}

fn add_files(call: &mut Call, task: &Task, scope: &Scope, mut args: Map) -> Result<()> {
    let module = task.call.name();
    let missing = |option| Error::invalid(format!("{module} needs the option '{option}'"));
    let given =
        |name| args.get(name).filter(|it| !it.is_null() && it.as_str() != Some("")).cloned();
    let dest = given("dest").ok_or_else(|| missing("dest"))?;
    let src = match (given("src"), given("content")) {
        (Some(src), _) if is_unresolved(&src) => return add(call, dest, Err(None)),
        (Some(src), _) => src,
        (None, Some(content)) if module == "copy" => {
            if is_unresolved(&content) {
                let written = task.call.args.get("content").unwrap_or(&content);
                return add(call, dest, Err(scope.sketch_in_playbook(written).ok()));
            }
            // The file shows it.
            args.remove("content");
            call.arguments = args.into();
            return add(
                call,
                dest,
                Ok(Value::from(content.text()).secret_if(content.holds_secret())),
            );
        }
        (None, _) => return Err(missing("src")),
    };
    let sent = match files::sent(task, scope, &src, dest.text().ends_with('/')) {
        Err(why) if why.is_unknown() => {
            call.waits_for(why.message());
            return add(call, dest, Err(None));
        }
        sent => sent?,
    };
    for file in sent {
        let path = match &file.name {
            Some(name) => inside(&dest, &Value::from(name.as_path()).secret_if(src.holds_secret())),
            None => dest.clone(),
        };
        let content = match content_of(module, scope, &file.source) {
            Err(why) if why.is_unknown() => {
                call.waits_for(why.message());
                Err(sketch_of(module, scope, &file.source))
            }
            content => Ok(content?),
        };
        add(call, path, content)?;
    }
    Ok(())
}

fn content_of(module: &str, scope: &Scope, file: &Path) -> Result<Value> {
    if module == "template" {
        return scope.print_in_playbook(&files::template(scope, file)?).map(Value::into_plain);
    }
    match scope.made_on_controller(file) {
        Some(content) => content.defined().cloned(),
        None => read(scope.snapshot().loader(), file, false),
    }
}

fn sketch_of(module: &str, scope: &Scope, file: &Path) -> Option<Value> {
    if module != "template" {
        return None;
    }
    scope.sketch_in_playbook(&files::template(scope, file).ok()?).ok()
}

/// Content that isn't wholly known is an `Err`, with a sketch of it if there is one.
fn add(call: &mut Call, path: Value, content: Result<Value, Option<Value>>) -> Result<()> {
    let is_known = content.is_ok();
    let content = content.unwrap_or_else(|sketch| sketch.unwrap_or_else(|| UNKNOWN.into()));
    call.files.push(WrittenFile { path, content, is_known });
    Ok(())
}
