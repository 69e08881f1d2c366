//! `loop`, and the variables that each item sees.

use crate::error::Result;
use crate::flow::{Write, items_of};
use crate::playbook::Task;
use crate::store::{Scope, merge_into};
use crate::template::go;
use crate::value::{Map, Value};

pub(crate) const ITEM: &str = "item";

/// A task's items. Null is a turn without one, which is all that a task without `loop` has.
///
/// Only the items of a list that is written out may still hold templates: what a template prints
/// may come from a host, so it is data.
pub(crate) fn items(task: &Task, scope: &Scope) -> Result<Vec<Value>> {
    let Some(repeat) = &task.repeat else { return Ok(vec![Value::NULL]) };
    if repeat.items.as_list().is_some() {
        return Ok(items_of(&repeat.items));
    }
    let printed =
        scope.print_in_playbook(&repeat.items).map_err(|error| error.context("in 'loop'"))?;
    Ok(list_or_one(printed, scope).iter().map(unescaped).collect())
}

/// An item with `{{ .arch }}` in place of each `{{ "{{ .arch }}" }}`.
///
/// KubeKey renders every item, so the built-in roles escape once more a template that is to pass
/// through a loop. Only that quoting is taken off: nothing is evaluated, and the result is data.
fn unescaped(item: &Value) -> Value {
    let Some(mut rest) = item.as_str() else { return item.map_children(unescaped) };
    if !go::is_template(rest) {
        return item.clone();
    }
    let mut text = String::new();
    while let Some((before, action)) = rest.split_once("{{") {
        let (inner, after) = quoted_template(action).unwrap_or(("{{".to_owned(), action));
        text.extend([before, &inner]);
        rest = after;
    }
    Value::from(text + rest).at(item.origin()).secret_if(item.is_secret())
}

/// The template that is quoted in `"…" }}` at the start of `action`, and what follows the braces.
fn quoted_template(action: &str) -> Option<(String, &str)> {
    let action = action.trim_start();
    if !action.starts_with('"') {
        return None;
    }
    let mut texts = serde_json::Deserializer::from_str(action).into_iter::<String>();
    let inner = texts.next()?.ok()?;
    let after = action[texts.byte_offset()..].trim_start().strip_prefix("}}")?;
    if go::is_template(&inner) { Some((inner, after)) } else { None }
}

/// The items of text that is a JSON list or null, or else the text alone.
pub(super) fn list_or_one(printed: Value, scope: &Scope) -> Vec<Value> {
    let typed = go::typed(printed.clone(), scope.snapshot().loader().limits());
    if typed.as_list().is_some() || typed.is_null() { items_of(&typed) } else { vec![printed] }
}

/// One host's way through a loop, in which each item sees what the earlier ones wrote.
pub(crate) struct Turns<'r> {
    before: Scope<'r>,
    written: Map,
    has_had_item: bool,
}

impl<'r> Turns<'r> {
    pub fn new(before: Scope<'r>) -> Self {
        Self { before, written: Map::new(), has_had_item: false }
    }

    /// The variables of the next turn, and its item, which is rendered as any variable is.
    pub fn next(&mut self, item: &Value) -> Result<(Scope<'r>, Value)> {
        let mut scope = self.before.clone();
        if !self.written.is_empty() {
            scope = scope.after_writing(&self.written);
        }
        if item.is_null() {
            return Ok((scope, Value::NULL));
        }
        let mut vars = Map::from_iter([(ITEM, item)]);
        if item.is_pending() {
            vars = scope.render_write([&vars])?;
        }
        self.has_had_item = true;
        self.written.insert(ITEM, Value::NULL);
        Ok((scope.after_writing(&vars), vars.get(ITEM).cloned().unwrap_or_default()))
    }

    pub fn note(&mut self, writes: &[Write]) {
        for write in writes {
            if let Write::HostVariables { hosts, vars } = write
                && hosts.contains(&self.before.host())
            {
                merge_into(&mut self.written, vars);
            }
        }
    }

    /// The write that leaves `item` null after the loop.
    pub fn end(&self) -> Option<Write> {
        if !self.has_had_item {
            return None;
        }
        Some(super::own_write(&self.before, Map::from_iter([(ITEM, Value::NULL)])))
    }
}
