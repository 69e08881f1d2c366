//! What one task does on one host.

use arcstr::ArcStr;

use super::{Call, Runs, files, kubekey};
use crate::error::{Error, ErrorKind, Result};
use crate::flow::{self, Certainty, Item, Step, TaskKeywords};
use crate::inventory::HostId;
use crate::passwords::is_password_name;
use crate::playbook::{Keyword, Task};
use crate::store::{Scope, Snapshot};
use crate::template::{Effects, Variables};
use crate::value::{Kind, MASK, Map, Origin, Value};

pub(super) const UNRESOLVED: &str = "__unresolved";
pub(super) const BY_CHANCE: &str = "it draws on chance or the clock";

/// Only a module knows which of its options it hides, and no module is asked. These are the usual
/// endings of their names.
const SECRET_OPTIONS: &[&str] = &["password", "passwd", "passphrase", "secret", "token"];

/// The task's calls, with secrets in the clear and marked. It fails only past a limit.
pub(in crate::inspect) fn calls_of(step: &Step) -> Result<Vec<Call>> {
    let items = match step.items() {
        Ok(items) => items,
        Err(error) => {
            let mut call = Call { runs: Runs::Will, ..Call::default() };
            call.note(error)?;
            return Ok(vec![call]);
        }
    };
    let mut calls = Vec::new();
    for item in &items {
        calls.push(call_of(step, item)?);
    }
    Ok(calls)
}

fn call_of(step: &Step, item: &Item) -> Result<Call> {
    let mut call = Call { item: loop_item(step.task, item), ..Call::default() };
    match &item.certainty {
        // A run finds the delegate before it looks at `when`.
        Certainty::Wont if step.reach.is_will() && has_broken_delegate(step.task, item) => {
            call.runs = Runs::Will;
        }
        Certainty::Wont => {}
        Certainty::Will => call.runs = Runs::Will,
        Certainty::May(why) => {
            call.runs = Runs::May;
            call.waits_for(why.message());
        }
    }
    if call.runs != Runs::Wont
        && let Err(error) = fill(&mut call, step, item)
    {
        call.note(error)?;
    }
    // A `no_log` that can't be decided may well be on.
    let no_log = TaskKeywords::new(step.task, &item.scope).is_on(Keyword::NoLog).unwrap_or(true);
    if no_log {
        call.hide();
    }
    Ok(call)
}

fn has_broken_delegate(task: &Task, item: &Item) -> bool {
    if task.frame.is_kubekey() {
        return false;
    }
    let is_skipped_loop = task.repeat.is_some() && item.loop_vars.is_empty();
    let Err(error) = TaskKeywords::new(task, &item.scope).delegate() else { return false };
    let is_excused = error.kind() == ErrorKind::Undefined
        && item.scope.snapshot().loader().has_older_templates();
    !(is_skipped_loop || is_excused || error.is_unknown())
}

fn loop_item(task: &Task, item: &Item) -> Option<Value> {
    let written = &task.repeat.as_ref()?.items;
    if task.frame.is_kubekey() {
        let known =
            |value: &Value| if value.is_finished() { value.clone() } else { unresolved(written) };
        return Some(item.loop_vars.get("item").map(known).unwrap_or_default());
    }
    if let Some(written) = &item.written {
        return Some(known_parts(&item.scope, written));
    }
    let name = item.loop_vars.get("ansible_loop_var");
    match name.and_then(|name| item.loop_vars.get_key(name)) {
        Some(value) if value.is_finished() => Some(value.clone()),
        _ => Some(unresolved(written)),
    }
}

fn fill(call: &mut Call, step: &Step, item: &Item) -> Result<()> {
    let (task, scope) = (step.task, &item.scope);
    if task.frame.is_kubekey() {
        return kubekey::fill(call, task, scope);
    }
    call.delegate = match TaskKeywords::new(task, scope).delegate() {
        Err(error) if error.kind() == ErrorKind::Unknown => {
            call.waits_for(error.message());
            task.frame.keywords.get(Keyword::DelegateTo).map(unresolved)
        }
        delegate => delegate?,
    };

    let (rendered, effects) = scope.session().watch(|| step.arguments(item));
    let mut arguments = Map::new();
    for (name, value) in rendered?.iter() {
        let written = task.call.args.get_key(name);
        let mut shown = match (value.unknown(), written) {
            (Some(why), _) => {
                call.waits_for(why.message());
                match written {
                    Some(written) => known_parts(scope, written),
                    None => unresolved(&task.call.templated_args.iter().collect()),
                }
            }
            (None, Some(written))
                if effects.contains(Effects::RANDOM) && is_random(scope, written) =>
            {
                call.waits_for(BY_CHANCE);
                known_parts(scope, written)
            }
            (None, _) => value.clone().into_plain(),
        };
        if is_secret_option(&name.text()) && shown.as_bool().is_none() {
            shown = shown.secret_if(true);
        }
        arguments.insert(name, shown);
    }
    call.arguments = arguments.into();
    files::add_written(call, task.call.name(), scope)
}

pub(super) fn is_secret_option(name: &str) -> bool {
    is_password_name(name)
        || (SECRET_OPTIONS.iter().any(|ending| name.ends_with(ending)) && name != "update_password")
}

fn is_random(scope: &Scope, written: &Value) -> bool {
    scope.session().watch(|| scope.render(written)).1.contains(Effects::RANDOM)
}

/// `written`, rendered as far as that gives what a run would.
fn known_parts(scope: &Scope, written: &Value) -> Value {
    if matches!(written.kind(), Kind::List(_) | Kind::Map(_)) {
        return written.map_children(|part| known_parts(scope, part));
    }
    match scope.session().watch(|| scope.render(written)) {
        (Ok(value), effects) if value.is_finished() && !effects.contains(Effects::RANDOM) => value,
        _ => unresolved(written),
    }
}

pub(super) fn unresolved(written: &Value) -> Value {
    Map::from_iter([(UNRESOLVED, written.clone().into_plain())]).into()
}

impl Call {
    pub(super) fn waits_for(&mut self, why: &str) {
        if !self.unknown.iter().any(|known| known == why) {
            self.unknown.push(why.to_owned());
        }
    }

    /// Keeps an error as the call's own. A limit ends the whole plan, since each further task
    /// might take as long to reach it.
    fn note(&mut self, error: Error) -> Result<()> {
        match error.kind() {
            ErrorKind::Limit => return Err(error),
            ErrorKind::Unknown => self.waits_for(error.message()),
            _ => self.error = Some(error.message().to_owned()),
        }
        Ok(())
    }

    /// Makes a secret of all that `no_log` would keep out of a run's output.
    fn hide(&mut self) {
        self.change_values(|value| value.clone().secret_if(!value.is_null()));
        if self.error.is_some() {
            self.error = Some("the details are hidden by no_log".into());
        }
    }
}

/// The task's name as it may be shown. One that can't be rendered yet stays as it is written.
pub(in crate::inspect) fn task_name(step: &Step) -> String {
    let mut name = step.task.name.clone();
    if name.is_pending()
        && let Ok(rendered) = step.scope().and_then(|scope| scope.render(&name))
    {
        name = rendered;
    }
    flow::full_name(step.task, &name, Value::shown)
}

/// Where a task is written, unless that would spell out a secret.
pub(in crate::inspect) fn task_origin(task: &Task) -> Origin {
    if task.frame.has_secret_name() { Origin::default() } else { task.origin }
}

/// A host's name as it may be shown. Secret ones are numbered, so that they stay apart.
pub(in crate::inspect) fn host_name(snapshot: &Snapshot, host: HostId) -> ArcStr {
    let inventory = snapshot.inventory();
    let name = inventory.name(host);
    if inventory.is_secret_name(name) {
        arcstr::format!("{MASK}#{}", host.index())
    } else {
        name.clone()
    }
}
