//! What a KubeKey playbook means, where that differs from Ansible's. Runs and walks both ask here.
//!
//! | | Ansible | KubeKey | in |
//! | --- | --- | --- | --- |
//! | templates | Jinja, rendered when read | Go's, rendered once, when written | `store::kubekey` |
//! | `vars` and defaults | layers around a task | writes that last, whatever `when` and tags say | [`define`] |
//! | `hosts` | a pattern | names, `group[0]` and `group\|random` | [`plays`] |
//! | facts | for each batch, by default | for the whole play, on request | [`plays`] |
//! | `serial: "N%"` | rounds down | rounds up | [`plays`] |
//! | `run_once` | its results reach every host | they stay on the first | [`plays`] |
//! | a failure | stops its host | fails the task on every host | [`plays`] |
//! | `when` | must be a boolean | holds if it prints `true` | [`conditions`] |
//! | `loop` | a list | a list, or text that may be JSON | [`loops`] |
//! | `register` | replaces, with the module's fields | merges, with three texts | [`results`] |
//! | modules | Ansible's | its own | [`actions`] |
//!
//! Blocks, `rescue` and `always` are the same in both.

pub(crate) mod actions;
pub(crate) mod conditions;
pub(crate) mod files;
pub(crate) mod loops;
pub(crate) mod plays;
pub(crate) mod results;

use super::Write;
use crate::error::{Error, Result};
use crate::playbook::{Keyword, Task};
use crate::store::Scope;
use crate::value::{Map, Value};

/// What a step that [`defines`](Task::defines) variables writes for one host.
pub(crate) fn define(task: &Task, scope: &Scope) -> Result<Map> {
    scope.render_write(task.defines.iter().map(|layer| &*layer.vars))
}

/// A write into the runtime layer of the host of `scope`.
pub(crate) fn own_write(scope: &Scope, vars: Map) -> Write {
    Write::HostVariables { hosts: vec![scope.host()], vars }
}

/// Whether a task, or something around it, turns a flag on.
pub(crate) fn is_on(task: &Task, keyword: Keyword) -> bool {
    task.frame.keywords.get(keyword).is_some()
}

/// The host that a task's module connects to in place of its own.
pub(crate) fn delegate(task: &Task, scope: &Scope) -> Result<Option<Value>> {
    let Some(written) = task.frame.keywords.get(Keyword::DelegateTo) else { return Ok(None) };
    if written.as_str() == Some("") {
        return Ok(None);
    }
    let name =
        scope.print_in_playbook(written).map_err(|error| error.context("in 'delegate_to'"))?;
    if ["", "<no value>"].contains(&name.text().trim()) {
        return Err(Error::template("'delegate_to' gives no host's name").at(written.origin()));
    }
    Ok(Some(name))
}

/// `value` as Go writes JSON. `function` is `toJson` or one of its kin.
fn as_json(scope: &Scope, value: &Value, function: &str) -> Result<Value> {
    let scope = scope.with_more(Map::from_iter([("value", value)]), std::iter::empty());
    scope.print_in_playbook(&Value::template(format!("{{{{ {function} .value }}}}")))
}
