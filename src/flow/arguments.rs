//! A module's arguments, rendered over its `module_defaults`.

use super::keywords::{self, mismatch, within};
use crate::error::{Error, ErrorKind, Result};
use crate::playbook::{Call, Keyword, Play, Task};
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
#[cfg(feature = "run")]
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
            let message = format!("a task's arguments must resolve to a 'dict', not {source:?}");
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

/// The entries of `module_defaults` for `module`: those of its groups, then its own.
fn written_defaults(scope: &Scope, play: &Play, task: &Task, module: &str) -> Result<Vec<Value>> {
    // An inner entry replaces an outer one whole.
    let mut entries = Map::new();
    for written in task.frame.keywords.all(Keyword::ModuleDefaults) {
        let Some(by_module) = written.as_map() else {
            return Err(mismatch(written, "module_defaults", "a map that is written out"));
        };
        for (name, args) in by_module.iter() {
            entries.insert(present_name(scope, play, &name.text())?, args);
        }
    }

    if entries.is_empty() {
        return Ok(Vec::new());
    }

    let module = &present_name(scope, play, module)?;
    let mut of_groups = Vec::new();
    let mut own = Vec::new();
    for (name, args) in entries.iter() {
        let name = name.text();
        if let Some(group) = name.strip_prefix("group/") {
            let members = play
                .action_group(group, scope.snapshot().loader())
                .map_err(|error| error.at(args.origin()))?;
            for member in members.iter() {
                if is_same_module(&present_name(scope, play, member)?, module) {
                    of_groups.push(args.clone());
                    break;
                }
            }
        } else if name == "setup" && module == "gather_facts" {
            // What is given for the action itself wins.
            own.insert(0, args.clone());
        } else if is_same_module(&name, module) {
            own.push(args.clone());
        }
    }
    Ok([of_groups, own].concat())
}

/// A module's name after the redirects of its collections.
fn present_name(scope: &Scope, play: &Play, name: &str) -> Result<String> {
    // Redirects that go in a circle are reported where the module is looked for.
    const MOST_REDIRECTS: usize = 20;
    let loader = scope.snapshot().loader();
    let mut name = builtin_name(name).to_owned();
    for _ in 0..MOST_REDIRECTS {
        let [namespace, collection, module] = name.splitn(3, '.').collect::<Vec<_>>()[..] else {
            break;
        };
        if name.starts_with("group/") {
            break;
        }
        let root = loader.collection(namespace, collection, &[play.folder().to_owned()])?;
        let runtime = match root.map(|root| root.join("meta/runtime.yml")) {
            Some(path) if loader.is_file(&path) => loader.load(path)?,
            _ => break,
        };
        let route = || runtime.get("plugin_routing")?.get("modules")?.get(module)?.get("redirect");
        let Some(target) = route() else { break };
        name = builtin_name(&target.text()).to_owned();
    }
    Ok(name)
}

/// Either name may leave out its collection.
fn is_same_module(entry: &str, module: &str) -> bool {
    let is_short_for =
        |short: &str, full: &str| full.rsplit_once('.').is_some_and(|(_, last)| last == short);
    entry == module || is_short_for(module, entry) || is_short_for(entry, module)
}
