//! sprig's maps. `set`, `unset` and the merges change their first argument, within one render.

use std::rc::Rc;

use super::{Call, Function, fixed, variadic};
use crate::error::Result;
use crate::template::go::print::print;
use crate::template::go::value::{Dict, Entries, GoValue};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic("dict", 0, dict),
    fixed("get", 2, |call| Ok(entry(call, 0, call.text(1)?)?.unwrap_or_else(|| "".into()))),
    fixed("hasKey", 2, |call| Ok(entry(call, 0, call.text(1)?)?.is_some().into())),
    fixed("set", 3, set),
    fixed("unset", 2, |call| {
        let dict = call.dict(0)?;
        // An unread entry would come back.
        call.reader().entries(&dict)?;
        dict.entries.borrow_mut().remove(call.text(1)?);
        Ok(GoValue::Dict(dict))
    }),
    variadic("keys", 0, keys),
    fixed("values", 1, |call| Ok(call.entries(0)?.into_values().collect::<Vec<_>>().into())),
    variadic("pluck", 1, pluck),
    variadic("pick", 1, pick),
    variadic("omit", 1, omit),
    variadic("dig", 3, dig),
    variadic("merge mustMerge", 1, |call| merge_all(call, false)),
    variadic("mergeOverwrite mustMergeOverwrite", 1, |call| merge_all(call, true)),
    fixed("deepCopy mustDeepCopy", 1, |call| match call.loaded(0)? {
        GoValue::Missing | GoValue::Nil => Err(call.wrong_type(0, "a value")),
        value => Ok(deep_copy(call, &value)),
    }),
];

fn entry(call: &Call, index: usize, key: &str) -> Result<Option<GoValue>> {
    call.reader().entry(&*call.dict(index)?, key)
}

fn dict(call: &Call) -> Result<GoValue> {
    let mut entries = Entries::new();
    for index in (0..call.len()).step_by(2) {
        let value = if index + 1 < call.len() { call.any(index + 1).stored() } else { "".into() };
        entries.insert(print(&call.loaded(index)?).into(), value);
    }
    Ok(call.reader().dict(entries))
}

fn set(call: &Call) -> Result<GoValue> {
    if call.any(0).is_nil() {
        return Err(call.wrong_type(0, "a map"));
    }
    let dict = call.dict(0)?;
    dict.entries.borrow_mut().insert(call.text(1)?.into(), call.any(2).stored());
    Ok(GoValue::Dict(dict))
}

/// Go's order is random, so any fixed one will do.
fn keys(call: &Call) -> Result<GoValue> {
    let mut keys = Vec::new();
    for index in 0..call.len() {
        keys.extend(call.reader().keys(&*call.dict(index)?)?);
    }
    Ok(GoValue::texts(keys))
}

fn pluck(call: &Call) -> Result<GoValue> {
    let mut found = Vec::new();
    for index in 1..call.len() {
        found.extend(entry(call, index, call.text(0)?)?);
    }
    Ok(found.into())
}

fn pick(call: &Call) -> Result<GoValue> {
    let mut entries = Entries::new();
    for index in 1..call.len() {
        let key = call.text(index)?;
        if let Some(value) = entry(call, 0, key)? {
            entries.insert(key.into(), value);
        }
    }
    Ok(call.reader().dict(entries))
}

fn omit(call: &Call) -> Result<GoValue> {
    let mut entries = call.entries(0)?;
    for index in 1..call.len() {
        entries.remove(call.text(index)?);
    }
    Ok(call.reader().dict(entries))
}

/// `dig KEY… DEFAULT MAP`
fn dig(call: &Call) -> Result<GoValue> {
    let default = call.len() - 2;
    let mut value = call.any(call.len() - 1).clone();
    for index in 0..default {
        let GoValue::Dict(dict) = &value else {
            return Err(call.error(format!("{} has no keys", value.type_name())));
        };
        match call.reader().entry(dict, call.text(index)?)? {
            Some(found) => value = found,
            None => return Ok(call.any(default).clone()),
        }
    }
    Ok(value)
}

fn merge_all(call: &Call, overwrites: bool) -> Result<GoValue> {
    let target = call.dict(0)?;
    for index in 1..call.len() {
        merge(call, &target, &call.dict(index)?, overwrites)?;
    }
    Ok(GoValue::Dict(target))
}

/// Maps merge deeply. Anything else of `source` wins if it `overwrites`, or if `target`'s is empty.
fn merge(call: &Call, target: &Rc<Dict>, source: &Rc<Dict>, overwrites: bool) -> Result<()> {
    let reader = call.reader();
    for (key, new) in reader.entries(source)? {
        let old = reader.entry(target, &key)?.unwrap_or_default();
        if let (GoValue::Dict(old), GoValue::Dict(new)) = (&old, &new) {
            reader.session().nested(|| merge(call, old, new, overwrites))?;
        } else if overwrites || (!new.is_nil() && !reader.is_true(&old)?) {
            target.entries.borrow_mut().insert(key, new);
        }
    }
    Ok(())
}

fn deep_copy(call: &Call, value: &GoValue) -> GoValue {
    match value {
        GoValue::List(list) if !list.is_nil => {
            let items = list.items.iter().map(|item| deep_copy(call, item));
            GoValue::typed_list(list.type_name, items.collect())
        }
        GoValue::Dict(dict) => {
            let entries = dict.loaded();
            let copies = entries.iter().map(|(key, item)| (key.clone(), deep_copy(call, item)));
            call.reader().typed_dict(dict.type_name, copies.collect())
        }
        _ => value.clone(),
    }
}
