//! The items of a task's `loop` or `with_*`, and the variables that each item brings.

use super::keywords::{self, within};
use crate::error::{Error, ErrorKind, Result};
use crate::playbook::{Loop, LoopControl, Task, check_variable_name};
use crate::store::Scope;
use crate::template::builtin_name;
use crate::value::{Kind, Map, Value, python};

/// The list that a task loops over.
pub(crate) fn items(scope: &Scope, task: &Task, repeat: &Loop) -> Result<Value> {
    let written = &repeat.items;
    if let Some(lookup) = &repeat.lookup {
        return look_up(scope, task, lookup, written)
            .map_err(|error| within(error, &format!("with_{lookup}"), written));
    }
    let list = scope.render_as_data(written).map_err(|error| within(error, "loop", written))?;
    if list.as_list().is_none() {
        let message = format!("'loop' needs a list, not {}", python::type_name(&list));
        return Err(Error::invalid(message).at(written.origin()));
    }
    Ok(list)
}

fn look_up(scope: &Scope, task: &Task, lookup: &str, written: &Value) -> Result<Value> {
    if builtin_name(lookup) == "first_found" {
        // It passes over names that can't be rendered, and looks where the task's module would.
        let mut terms = vec![Map::from_iter([("_subfolder", task.call.subfolder())]).into()];
        if let Some(defined) = without_undefined(scope, written)? {
            terms.extend(super::items_of(&defined));
        }
        return Ok(Value::from(scope.query("first_found", &terms)?).unsafe_if(true));
    }
    let terms = scope.render_as_data(written)?;
    let items = match terms.as_list() {
        Some(several) => scope.query(lookup, several)?,
        None => scope.query(lookup, std::slice::from_ref(&terms))?,
    };
    Ok(Value::from(items).secret_if(terms.is_secret()).unsafe_if(true))
}

/// Renders each scalar in `written`, and leaves out those that are undefined or `omit`.
fn without_undefined(scope: &Scope, written: &Value) -> Result<Option<Value>> {
    match written.kind() {
        Kind::List(_) => {
            let mut defined = Vec::new();
            for item in written.one_or_many() {
                defined.extend(without_undefined(scope, item)?);
            }
            Ok(Some(defined.into()))
        }
        Kind::Map(entries) => {
            let mut defined = Map::new();
            for (key, item) in entries.iter() {
                if let Some(item) = without_undefined(scope, item)? {
                    defined.insert(key, item);
                }
            }
            Ok(Some(defined.into()))
        }
        _ => match scope.render(written) {
            Ok(value) if matches!(value.kind(), Kind::Omit) => Ok(None),
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() == ErrorKind::Undefined => Ok(None),
            Err(error) => Err(error),
        },
    }
}

/// The options of `loop_control` that hold for all items, as one host sees them.
pub(crate) struct LoopOptions {
    pub loop_var: Value,
    index_var: Option<Value>,
    /// Seconds between items.
    pub pause: f64,
    extended: bool,
    lists_all_items: bool,
}

impl LoopOptions {
    pub fn render(scope: &Scope, written: &LoopControl) -> Result<Self> {
        let all_items = written.extended_allitems.as_ref();
        Ok(Self {
            loop_var: variable_name(scope, written.loop_var.as_ref(), "loop_var")?
                .unwrap_or_else(|| "item".into()),
            index_var: variable_name(scope, written.index_var.as_ref(), "index_var")?,
            pause: keywords::number(scope, written.pause.as_ref(), "pause")?.unwrap_or(0.0),
            extended: keywords::flag(scope, written.extended.as_ref(), "extended")? == Some(true),
            lists_all_items: keywords::flag(scope, all_items, "extended_allitems")? != Some(false),
        })
    }

    /// The variables of the item at `index`.
    pub fn variables(&self, list: &Value, index: usize) -> Map {
        let mut vars = Map::new();
        vars.insert(&self.loop_var, item_at(list, index));
        vars.insert("ansible_loop_var", &self.loop_var);
        if let Some(name) = &self.index_var {
            vars.insert(name, index);
            vars.insert("ansible_index_var", name);
        }
        if self.extended {
            vars.insert("ansible_loop", self.position(list, index));
        }
        vars
    }

    /// The value of `ansible_loop`.
    fn position(&self, list: &Value, index: usize) -> Map {
        let length = list.one_or_many().len();
        let left = length - index;
        let mut position = Map::from_iter([
            ("index", Value::from(index + 1)),
            ("index0", index.into()),
            ("first", (index == 0).into()),
            ("last", (left == 1).into()),
            ("length", length.into()),
            ("revindex", left.into()),
            ("revindex0", (left - 1).into()),
        ]);
        if self.lists_all_items {
            position.insert("allitems", list);
        }
        if left > 1 {
            position.insert("nextitem", item_at(list, index + 1));
        }
        if index > 0 {
            position.insert("previtem", item_at(list, index - 1));
        }
        position
    }
}

fn item_at(list: &Value, index: usize) -> Value {
    let item = Value::from(list.one_or_many().get(index));
    item.secret_if(list.is_secret()).unsafe_if(list.is_wholly_unsafe())
}

fn variable_name(scope: &Scope, written: Option<&Value>, option: &str) -> Result<Option<Value>> {
    let name = keywords::render(scope, written, option)?;
    if let Some(name) = &name {
        check_variable_name(name)?;
    }
    Ok(name)
}
