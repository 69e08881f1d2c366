//! The items of a KubeKey task on one host, and what each would write.

use std::rc::Rc;

use super::{doubt_of_writes, doubted};
use crate::error::{Error, Result};
use crate::flow::Write;
use crate::flow::kubekey::loops::{self, ITEM, Turns};
use crate::flow::kubekey::{actions, conditions, own_write, results};
use crate::flow::walk::certainty::after_fault;
use crate::flow::walk::prediction::Prediction;
use crate::flow::walk::{Certainty, Item, Step};
use crate::playbook::kubekey::{documents, is_yaml_name};
use crate::playbook::{Keyword, Task};
use crate::store::{Scope, merge_into};
use crate::value::{Kind, Map, Value};

impl<'a> Step<'a> {
    pub(in crate::flow::walk) fn kubekey_items(&self) -> Result<Vec<Item<'a>>> {
        let scope = self.scope()?;
        let (written, reach) = match loops::items(self.task, &scope) {
            _ if self.reach.is_wont() => (vec![Value::NULL], Certainty::Wont),
            Ok(items) => (items, self.reach.clone()),
            Err(why) if why.is_unknown() => {
                (vec![Value::failed(why.clone())], Certainty::May(why).and(&self.reach))
            }
            Err(error) => return Err(error),
        };
        let mut turns = Turns::new(scope);
        let mut items = Vec::new();
        for item in &written {
            let (scope, item) = turns.next(item)?;
            if let Some(fault) = first_fault(&item) {
                return Err(fault.clone());
            }
            let certainty = if reach.is_wont() {
                Certainty::Wont
            } else {
                when(self.task, &scope)?.and(&reach)
            };
            let mut prediction = Prediction::default();
            if !certainty.is_wont() {
                prediction = predict(self.task, &scope);
                note(&mut turns, &prediction.writes, doubt_of_writes(&certainty));
            }
            let mut loop_vars = Map::new();
            if !item.is_null() {
                loop_vars.insert(ITEM, item);
            }
            items.push(Item {
                scope,
                loop_vars,
                written: None,
                certainty,
                prediction: Rc::new(prediction),
            });
        }
        Ok(items)
    }
}

/// One condition that is false settles it, even after an unknown one.
fn when(task: &Task, scope: &Scope) -> Result<Certainty> {
    let mut all = Certainty::Will;
    for condition in task.frame.keywords.all(Keyword::When) {
        match conditions::holds(scope, condition) {
            Ok(true) => {}
            Ok(false) => return Ok(Certainty::Wont),
            Err(why) if why.is_unknown() => all = all.and(&Certainty::May(why)),
            // An earlier condition may well guard this one.
            Err(_) if !all.is_will() => break,
            Err(error) => return Err(error.context("in 'when'")),
        }
    }
    Ok(all)
}

/// Whether an item is sure to fail an `assert`, or by its `failed_when`.
pub(in crate::flow::walk) fn guard_fails(task: &Task, item: &Item) -> bool {
    let is_false_assert = task.call.name() == "assert"
        && matches!(actions::act(task, &item.scope), Some(Ok(it)) if results::has_failed(&it.fields));
    is_false_assert || conditions::fails_anyway(task, &item.scope).is_ok_and(|fails| fails)
}

fn note(turns: &mut Turns, writes: &[Write], doubt: Option<&Error>) {
    let Some(why) = doubt else { return turns.note(writes) };
    for write in writes {
        if let Write::HostVariables { hosts, vars } = write {
            let vars = doubted(&Map::new(), vars, why);
            turns.note(&[Write::HostVariables { hosts: hosts.clone(), vars }]);
        }
    }
}

fn predict(task: &Task, scope: &Scope) -> Prediction {
    let mut prediction = Prediction::default();
    if !actions::writes_variables(task) {
        return prediction;
    }
    match actions::act(task, scope) {
        Some(Ok(output)) if !results::has_failed(&output.fields) => {
            prediction.writes = output.writes
        }
        Some(Err(error)) => {
            let why = if error.is_unknown() { error.clone() } else { after_fault(task, &error) };
            prediction.writes = possible_writes(task, scope, &why);
            if !error.is_unknown() {
                prediction.fault = Some(error);
            } else if task.call.name() == "include_vars" && prediction.writes.is_empty() {
                prediction.unfollowed = Some(error);
            }
        }
        _ => {}
    }
    for vars in prediction.writes.iter_mut().filter_map(Write::vars_mut) {
        prediction.fault = prediction.fault.take().or(without_faults(task, vars));
    }
    prediction
}

/// What an action may write, when its file or its hosts are unknown.
fn possible_writes(task: &Task, scope: &Scope, why: &Error) -> Vec<Write> {
    let snapshot = scope.snapshot();
    if let ("add_hostvars", Some(vars)) = (task.call.name(), task.call.args.get("vars")) {
        let vars = with_unknown_leaves(vars, why).as_map().cloned().unwrap_or_default();
        return vec![Write::HostVariables { hosts: snapshot.inventory().hosts().collect(), vars }];
    }
    let has_unknown_name = |name| scope.print_in_playbook(name).is_err();
    if task.call.name() != "include_vars" || !task.call.args.values().any(has_unknown_name) {
        return Vec::new();
    }
    let loader = snapshot.loader();
    let mut vars = Map::new();
    // Any file there may be meant, and one that doesn't parse sets nothing.
    for entry in loader.walk(actions::vars_folder(task), usize::MAX, |_| true).unwrap_or_default() {
        if is_yaml_name(&entry.path)
            && let Ok(document) = documents::load(&entry.path, loader)
            && let Some(found) = with_unknown_leaves(&document, why).as_map()
        {
            merge_into(&mut vars, found);
        }
    }
    if vars.is_empty() { Vec::new() } else { vec![own_write(scope, vars)] }
}

fn with_unknown_leaves(value: &Value, why: &Error) -> Value {
    match value.as_map() {
        Some(_) => value.map_children(|child| with_unknown_leaves(child, why)),
        None => Value::failed(why.clone()).at(value.origin()),
    }
}

/// The first failure in a rendered value that is no unknown.
fn first_fault(value: &Value) -> Option<&Error> {
    match value.kind() {
        Kind::Failed(error) if !error.is_unknown() => Some(error),
        _ if value.holds_failure() => value.children().find_map(first_fault),
        _ => None,
    }
}

/// Makes unknowns of the variables that failed to render, and returns the first such fault.
pub(super) fn without_faults(task: &Task, vars: &mut Map) -> Option<Error> {
    fn replaced(task: &Task, value: &Value) -> Value {
        match value.kind() {
            Kind::Failed(error) if !error.is_unknown() => {
                value.with_failure(after_fault(task, error))
            }
            _ if value.holds_failure() => value.map_children(|child| replaced(task, child)),
            _ => value.clone(),
        }
    }
    let fault = vars.values().find_map(first_fault)?.clone();
    for value in vars.values_mut() {
        *value = replaced(task, value);
    }
    Some(fault)
}

/// What a task may have written, whose loop or `when` fails.
pub(super) fn writes_after_fault(task: &Task, scope: &Scope, why: &Error) -> Vec<Write> {
    let mut writes = possible_writes(task, scope, why);
    let mut own = Map::new();
    if task.call.name() == "set_fact" {
        own.extend(task.call.args.iter().map(|(name, it)| (name, with_unknown_leaves(it, why))));
    }
    own.extend(task.register.iter().map(|name| (name, Value::failed(why.clone()))));
    writes.push(own_write(scope, own));
    writes
}
