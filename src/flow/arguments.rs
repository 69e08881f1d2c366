//! A module's arguments, rendered over its `module_defaults`.

use super::keywords::{self, within};
use super::module_defaults::written_defaults;
use crate::error::{Error, ErrorKind, Result};
use crate::playbook::{Call, Play, Task};
use crate::project::Loader;
use crate::store::Scope;
use crate::template::{Variables, builtin_name};
use crate::value::{Kind, Map, Value};

/// The task's arguments for `module`. Those named in `unrendered` stay as they were written.
pub(crate) fn render(
    scope: &Scope,
    play: &Play,
    task: &Task,
    module: &str,
    unrendered: &[&str],
) -> Result<Map> {
    let mut sources = written_defaults(scope, play, task, module)?;
    sources.extend_from_slice(&task.call.templated_args);
    sources.push(task.call.args.clone().into());
    match combine(scope, &sources, unrendered) {
        // A run asks the plugin whether it takes free-form text. A walk trusts the playbook.
        Err(error)
            if error.kind() == ErrorKind::Invalid
                && task.call.templated_words.is_some()
                && scope.session().holds_back_effects
                && may_have_own_action(scope.snapshot().loader(), module) =>
        {
            with_free_form(scope, play, task, module)
        }
        args => args,
    }
}

/// Whether a collection or the project may have an action plugin of this name.
fn may_have_own_action(loader: &Loader, module: &str) -> bool {
    let name = builtin_name(module);
    let mut folders = loader.config().action_plugins.clone();
    for owner in loader.folders_with_plugins() {
        folders.push(owner.join("action_plugins"));
    }
    name.contains('.') || folders.iter().any(|it| loader.is_file(it.join(format!("{name}.py"))))
}

/// Like [`render`], for an action plugin that takes the task's templated words as free-form text.
pub(crate) fn with_free_form(scope: &Scope, play: &Play, task: &Task, module: &str) -> Result<Map> {
    let Call { args, templated_args, templated_words, .. } = &task.call;
    let mut sources = written_defaults(scope, play, task, module)?;
    for written in templated_args {
        if Some(written) == templated_words.as_ref() {
            sources.push(Map::from_iter([(Call::FREE_FORM, written)]).into());
        } else {
            sources.push(written.clone());
        }
    }
    sources.push(args.clone().into());
    combine(scope, &sources, &[])
}

/// What `module_defaults` alone gives `module`.
pub(crate) fn defaults(scope: &Scope, play: &Play, task: &Task, module: &str) -> Result<Map> {
    combine(scope, &written_defaults(scope, play, task, module)?, &[])
}

/// The arguments of an include, without `apply`, which is for the included tasks to render.
pub(crate) fn of_include(scope: &Scope, play: &Play, task: &Task) -> Result<Map> {
    let mut args = render(scope, play, task, "", &["apply"])?;
    args.remove("apply");
    Ok(args)
}

/// Later sources win, and `omit` takes an argument away.
fn combine(scope: &Scope, sources: &[Value], unrendered: &[&str]) -> Result<Map> {
    let mut args = Map::new();
    for written in sources {
        let source = match written.kind() {
            Kind::Template(_) => {
                keywords::render(scope, Some(written), "args")?.unwrap_or_default()
            }
            _ => written.clone(),
        };
        if source.is_null() {
            continue;
        }
        let Some(entries) = source.as_map() else {
            let message = format!("a task's arguments must be a map, not {source:?}");
            return Err(Error::invalid(message).at(source.origin()));
        };
        for (name, value) in entries.iter() {
            let value = if unrendered.contains(&&*name.text()) {
                value.clone()
            } else {
                render_argument(scope, name, value)?
            };
            if matches!(value.kind(), Kind::Omit) {
                args.remove_key(name);
            } else {
                args.insert(name, value.secret_if(source.is_secret()));
            }
        }
    }
    Ok(args)
}

fn render_argument(scope: &Scope, name: &Value, written: &Value) -> Result<Value> {
    match scope.render(written) {
        Ok(value) => Ok(value),
        // A walk knows the other arguments all the same.
        Err(why) if why.is_unknown() => Ok(Value::failed(why).at(written.origin())),
        Err(error) if name.as_str() == Some(Call::FREE_FORM) => Err(error.at(written.origin())),
        Err(error) => Err(within(error, &name.shown(), written)),
    }
}
