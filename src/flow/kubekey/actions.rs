//! KubeKey's modules that only read and write variables.

use std::path::PathBuf;
use std::sync::Arc;

use super::results::{failure, success};
use super::{as_json, loops, own_write};
use crate::error::{Error, Result};
use crate::flow::Write;
use crate::flow::actions::{Input, Output};
use crate::flow::keywords::mismatch;
use crate::layer::{Layer, Rank};
use crate::playbook::Task;
use crate::playbook::kubekey::{documents, is_yaml_name};
use crate::store::Scope;
use crate::value::{Map, Step, Value, VarPath};

type Action = fn(Input) -> Result<Output>;

/// The action of a task's module. The other modules are those of `remote`.
fn action_of(task: &Task) -> Option<Action> {
    Some(match task.call.name() {
        "add_hostvars" => add_hostvars,
        "assert" => assert,
        "debug" => debug,
        "include_vars" => include_vars,
        "result" => result,
        "set_fact" => set_fact,
        _ => return None,
    })
}

pub(crate) fn is_action(task: &Task) -> bool {
    action_of(task).is_some()
}

pub(crate) fn writes_variables(task: &Task) -> bool {
    matches!(task.call.name(), "add_hostvars" | "include_vars" | "result" | "set_fact")
}

/// The variables that an action writes, before they are rendered.
pub(crate) fn as_written(task: &Task, scope: &Scope) -> Result<Layer> {
    let input = Input { task, scope, args: &task.call.args };
    let module = task.call.name();
    Ok(match module {
        "include_vars" => Layer::new(Rank::IncludeVars, "", included(input)?.1),
        "add_hostvars" => {
            Layer::new(Rank::Runtime, module, documents::variables(input.required("vars")?)?)
        }
        _ => Layer::new(Rank::Runtime, module, input.args.clone()),
    })
}

/// Runs a task's module if it is an action. A variable that fails to render is a failed value
/// among the writes.
pub(crate) fn act(task: &Task, scope: &Scope) -> Option<Result<Output>> {
    Some(action_of(task)?(Input { task, scope, args: &task.call.args }))
}

fn set_fact(input: Input) -> Result<Output> {
    let vars = input.scope.render_write([input.args])?;
    let mut fields = success("success");
    fields.insert("vars", vars.clone());
    Ok(Output { fields, writes: vec![own_write(input.scope, vars)] })
}

/// Renders once, for the task's own host.
fn add_hostvars(input: Input) -> Result<Output> {
    let inventory = input.scope.snapshot().inventory();
    let names = target_names(input.task, input.scope)?;
    let hosts = inventory.draw_kubekey_hosts(&names);
    let vars = input.scope.render_write([&*documents::variables(input.required("vars")?)?])?;
    let mut fields = success("success");
    fields.insert("hosts", names);
    fields.insert("vars", vars.clone());
    Ok(Output { fields, writes: vec![Write::HostVariables { hosts, vars }] })
}

/// The names under the `hosts` of `add_hostvars`.
pub(crate) fn target_names(task: &Task, scope: &Scope) -> Result<Vec<Value>> {
    let written = Input { task, scope, args: &task.call.args }.required("hosts")?;
    let names = match written.as_list() {
        Some(names) => {
            names.iter().map(|name| scope.print_in_playbook(name)).collect::<Result<_>>()?
        }
        None => loops::list_or_one(scope.print_in_playbook(written)?, scope),
    };
    if names.is_empty() || names.iter().any(|name| name.as_str().is_none()) {
        return Err(mismatch(&names.into(), "hosts", "one or more names").at(written.origin()));
    }
    Ok(names)
}

fn include_vars(input: Input) -> Result<Output> {
    let (name, written) = included(input)?;
    let vars = input.scope.render_write([&*written])?;
    let mut fields = success("success");
    fields.insert("file", name);
    Ok(Output { fields, writes: vec![own_write(input.scope, vars)] })
}

/// The name that `include_vars` is given, and the variables in that file.
fn included(input: Input) -> Result<(Value, Arc<Map>)> {
    let name = input.scope.print_in_playbook(input.required("file")?)?;
    let file = vars_folder(input.task).join(&*name.text());
    if !is_yaml_name(&file) {
        let message = format!("include_vars takes a .yaml or .yml file, not '{}'", name.shown());
        return Err(Error::invalid(message).at(name.origin()));
    }
    let loader = input.scope.snapshot().loader();
    if name.holds_secret() {
        loader.source(&file).hide_name();
    }
    let text = input.scope.read_on_controller(&file).map_err(|error| {
        if name.holds_secret() && !error.is_unknown() {
            error.reworded("the file, whose name is a secret, can't be read")
        } else {
            error
        }
    })?;
    Ok((name, documents::variables(&documents::parse(&text, loader.source(&file), loader)?)?))
}

/// Where `include_vars` looks for a name that isn't absolute.
pub(crate) fn vars_folder(task: &Task) -> PathBuf {
    task.frame.kubekey_home().join("vars")
}

fn assert(input: Input) -> Result<Output> {
    let message = |name, default: &str| -> Result<Value> {
        let given = input.option(name).map(|it| input.scope.print_in_playbook(it)).transpose()?;
        Ok(given.filter(|text| !text.text().trim().is_empty()).unwrap_or_else(|| default.into()))
    };
    for condition in input.required("that")?.one_or_many() {
        let printed = input.scope.print_in_playbook(condition)?;
        if !printed.text().trim().eq_ignore_ascii_case("true") {
            let mut fields = failure(message("fail_msg", "failed")?);
            fields.insert("assertion", condition.clone().into_plain());
            return Ok(fields.into());
        }
    }
    Ok(success(message("success_msg", "success")?).into())
}

fn debug(input: Input) -> Result<Output> {
    let shown = match (input.args.get("var"), input.args.get("msg")) {
        (Some(var), _) if var.as_written().is_some() => input.scope.get(&path_in(var)?)?,
        (None, Some(msg)) if msg.children().next().is_none() => {
            input.scope.print_in_playbook(msg)?
        }
        (Some(data), _) | (None, Some(data)) => data.clone().into_plain(),
        (None, None) => return Err(Error::invalid("debug needs the option 'msg' or 'var'")),
    };
    let stdout = match shown.as_str() {
        Some(_) => shown.clone(),
        None => as_json(input.scope, &shown, "toPrettyJson")?,
    };
    let mut fields = success(stdout);
    fields.insert("msg", shown);
    Ok(fields.into())
}

/// The path in `.a.b` or `{{ .a.b }}`.
fn path_in(var: &Value) -> Result<VarPath> {
    let text = var.text();
    let bare = text.trim_start_matches("{{").trim_end_matches("}}").trim();
    let mut keys = bare.split('.');
    let (Some(""), Some(name)) = (keys.next(), keys.next()) else {
        return Err(mismatch(var, "var", "a path that starts with a dot").at(var.origin()));
    };
    Ok(keys.fold(VarPath::variable(name), |path, key| path.join(Step::Key(key.into()))))
}

fn result(input: Input) -> Result<Output> {
    let entries = printed(input.scope, &input.args.clone().into())?;
    let writes = vec![Write::GlobalResult(entries.as_map().cloned().unwrap_or_default())];
    let mut fields = success("success");
    fields.insert("result", entries);
    Ok(Output { fields, writes })
}

/// `written` with the text of each template in its place.
pub(super) fn printed(scope: &Scope, written: &Value) -> Result<Value> {
    if written.children().next().is_none() {
        return scope.print_in_playbook(written);
    }
    written.try_map_children(|child| printed(scope, child))
}

/// The variables that a write sets, if it is one of variables.
pub(crate) fn written_by(write: &Write) -> Option<&Map> {
    match write {
        Write::HostVariables { vars, .. } => Some(vars),
        _ => None,
    }
}
