//! The functions of `text/template` itself.

use std::cmp::Ordering;

use super::{Call, Function, fixed, variadic};
use crate::error::Result;
use crate::template::go::print::{print, print_all};
use crate::template::go::printf::printf;
use crate::template::go::value::{GROUPS_DICT, GoValue, TEXT_LIST};

pub(super) const FUNCTIONS: &[Function] = &[
    // With arguments these two never get here, since they don't work all of them out.
    variadic("and or", 1, |call| Ok(call.any(0).clone())),
    variadic("call", 1, |call| Err(call.wrong_type(0, "a function"))),
    fixed("not", 1, |call| Ok((!call.reader().is_true(call.any(0))?).into())),
    fixed("len", 1, length),
    variadic("index", 1, index),
    variadic("eq", 2, |call| Ok(equals_any(call)?.into())),
    fixed("ne", 2, |call| Ok((!equals_any(call)?).into())),
    fixed("lt", 2, |call| Ok((order(call)? == Some(Ordering::Less)).into())),
    fixed("le", 2, |call| Ok(order(call)?.is_some_and(Ordering::is_le).into())),
    fixed("gt", 2, |call| Ok(order(call)?.is_none_or(Ordering::is_gt).into())),
    fixed("ge", 2, |call| Ok(order(call)?.is_none_or(Ordering::is_ge).into())),
    variadic("print", 0, |call| Ok(print_all(&call.loaded_from(0)?).into())),
    variadic("println", 0, print_line),
    variadic("printf", 1, |call| Ok(printf(call.text(0)?, &call.loaded_from(1)?)?.into())),
    variadic("html", 0, |call| Ok(gotmpl::html_escape(&to_escape(call)?).into())),
    variadic("js", 0, |call| Ok(gotmpl::js_escape(&to_escape(call)?).into())),
    variadic("urlquery", 0, |call| Ok(gotmpl::url_encode(&to_escape(call)?).into())),
];

fn length(call: &Call) -> Result<GoValue> {
    let length = match call.any(0) {
        GoValue::Text(text) => text.len() as u128,
        GoValue::List(list) => list.items.len() as u128,
        GoValue::Dict(dict) => call.reader().keys(dict)?.len() as u128,
        GoValue::Addresses(addresses) => addresses.len(),
        _ => return Err(call.wrong_type(0, "a string, a list or a map")),
    };
    i64::try_from(length).map(GoValue::Int).map_err(|_| call.error("the length is too large"))
}

fn index(call: &Call) -> Result<GoValue> {
    let mut value = call.any(0).clone();
    if value.is_nil() {
        return Err(call.wrong_type(0, "a string, a list or a map"));
    }
    for step in 1..call.len() {
        let position = || match call.any(step).as_integer() {
            Some(position) => Ok(usize::try_from(position).unwrap_or(usize::MAX)),
            None => Err(call.wrong_type(step, "a whole number")),
        };
        let found = match &value {
            GoValue::Dict(dict) => match call.reader().entry(dict, call.text(step)?)? {
                Some(found) => Some(found),
                None if dict.type_name == GROUPS_DICT => Some(GoValue::nil_list(TEXT_LIST)),
                None => Some(GoValue::Nil),
            },
            GoValue::List(list) => list.items.get(position()?).cloned(),
            GoValue::Addresses(addresses) => addresses.get(position()? as u128),
            GoValue::Text(text) => {
                text.as_bytes().get(position()?).map(|byte| GoValue::Int((*byte).into()))
            }
            other => return Err(call.error(format!("{} has no parts", other.type_name()))),
        };
        value = found
            .ok_or_else(|| call.error(format!("{} is out of range", print(call.any(step)))))?;
    }
    Ok(value)
}

fn equals_any(call: &Call) -> Result<bool> {
    for index in 1..call.len() {
        let is_equal = match (call.any(0), call.any(index)) {
            (GoValue::List(list), other) | (other, GoValue::List(list)) if other.is_nil() => {
                list.is_nil
            }
            (a, b) if a.is_nil() || b.is_nil() => a.is_nil() && b.is_nil(),
            (GoValue::Bool(a), GoValue::Bool(b)) => a == b,
            (GoValue::Time(a), GoValue::Time(b)) => a == b,
            (a, b) => compare(call, a, b)? == Some(Ordering::Equal),
        };
        if is_equal {
            return Ok(true);
        }
    }
    Ok(false)
}

fn order(call: &Call) -> Result<Option<Ordering>> {
    compare(call, call.any(0), call.any(1))
}

/// `None` for a float that is no number.
fn compare(call: &Call, a: &GoValue, b: &GoValue) -> Result<Option<Ordering>> {
    match (a, b) {
        (GoValue::Int(a) | GoValue::Int64(a), GoValue::Int(b) | GoValue::Int64(b)) => {
            Ok(Some(a.cmp(b)))
        }
        (GoValue::Float(a), GoValue::Float(b)) => Ok(a.partial_cmp(b)),
        (GoValue::Text(a), GoValue::Text(b)) => Ok(Some(a.cmp(b))),
        _ => Err(call.error(format!("{} and {} don't compare", a.type_name(), b.type_name()))),
    }
}

fn print_line(call: &Call) -> Result<GoValue> {
    let words: Vec<_> = call.loaded_from(0)?.iter().map(print).collect();
    Ok((words.join(" ") + "\n").into())
}

fn to_escape(call: &Call) -> Result<String> {
    let mut values = call.loaded_from(0)?;
    for value in values.iter_mut().filter(|value| value.is_nil()) {
        *value = "<no value>".into();
    }
    Ok(print_all(&values))
}
