//! JMESPath's functions, as Python's implementation has them.

use jmespath::ast::Ast;

use super::{array, is_number, search};
use crate::error::{Error, Result};
use crate::format::{JsonOptions, python_json};
use crate::python::{
    Operator, binary, contains, expected, less, negate, parse_float, parse_int, sort_by_keys,
    string, strings, truncate,
};
use crate::template::Runtime;
use crate::value::{Kind, Map, Value};

pub(super) fn call(
    runtime: &Runtime,
    name: &str,
    arguments: &[Ast],
    current: &Value,
) -> Result<Value> {
    let argument =
        |tree| Ok::<_, Error>(runtime.opened(&search(runtime, tree, current)?)?.into_owned());
    match (name, arguments) {
        ("map", [Ast::Expref { ast, .. }, items]) => list(&argument(items)?)?
            .iter()
            .map(|item| search(runtime, ast, item.defined()?))
            .collect(),
        ("sort_by" | "min_by" | "max_by", [items, Ast::Expref { ast, .. }]) => {
            order(name, list(&argument(items)?)?, |item| search(runtime, ast, item.defined()?))
        }
        _ => apply(runtime, name, &arguments.iter().map(argument).collect::<Result<Vec<_>>>()?),
    }
}

fn list(value: &Value) -> Result<&[Value]> {
    array(value).ok_or_else(|| expected("an array", value))
}

fn object(value: &Value) -> Result<&Map> {
    value.as_map().ok_or_else(|| expected("an object", value))
}

fn number(value: &Value) -> Result<&Value> {
    if is_number(value) { Ok(value) } else { Err(expected("a number", value)) }
}

/// `sort`, `min` or `max`, by a key that is a number or text.
fn order(name: &str, items: &[Value], key: impl Fn(&Value) -> Result<Value>) -> Result<Value> {
    let mut keyed = Vec::new();
    for item in items {
        let key = key(item)?;
        if !is_number(&key) && key.as_str().is_none() {
            return Err(expected("numbers or text", &key));
        }
        keyed.push((key, item));
    }
    sort_by_keys(&mut keyed, name.starts_with("max"))?;
    let mut sorted = keyed.into_iter().map(|(_, item)| item);
    Ok(if name.starts_with("sort") { sorted.collect() } else { sorted.next().into() })
}

fn apply(runtime: &Runtime, name: &str, arguments: &[Value]) -> Result<Value> {
    runtime.charge(arguments.iter().map(|argument| argument.children().count()).sum())?;
    Ok(match (name, arguments) {
        ("abs", [value]) if less(number(value)?, &0.into())? => negate(value)?,
        ("abs", [value]) => value.clone(),
        ("ceil", [value]) => rounded(value, f64::ceil)?,
        ("floor", [value]) => rounded(value, f64::floor)?,
        ("sum", [items]) => sum(runtime, list(items)?)?,
        ("avg", [items]) => match list(items)? {
            [] => Value::NULL,
            items => binary(runtime, Operator::Divide, &sum(runtime, items)?, &items.len().into())?,
        },
        ("sort" | "min" | "max", [items]) => order(name, list(items)?, |item| Ok(item.clone()))?,
        ("contains", [subject, wanted]) => {
            if subject.as_str().is_none() {
                list(subject)?;
            }
            contains(subject, wanted)?.into()
        }
        ("starts_with", [text, start]) => string(text)?.starts_with(string(start)?).into(),
        ("ends_with", [text, end]) => string(text)?.ends_with(string(end)?).into(),
        ("join", [separator, items]) => {
            let parts = list(items)?.iter().map(string).collect::<Result<Vec<_>>>()?;
            strings::join(runtime, &parts, string(separator)?)?.into()
        }
        ("keys", [value]) => object(value)?.keys().collect(),
        ("values", [value]) => object(value)?.values().collect(),
        ("merge", [_, ..]) => {
            let objects = arguments.iter().map(object).collect::<Result<Vec<_>>>()?;
            objects.into_iter().flat_map(Map::iter).collect::<Map>().into()
        }
        ("length", [value]) => match value.kind() {
            Kind::Str(text) => text.chars().count().into(),
            Kind::Map(map) => map.len().into(),
            _ => list(value)?.len().into(),
        },
        ("reverse", [value]) => match value.as_str() {
            Some(text) => text.chars().rev().collect::<String>().into(),
            None => list(value)?.iter().rev().collect(),
        },
        ("not_null", [_, ..]) => arguments.iter().find(|value| !value.is_null()).into(),
        ("to_array", [value]) if array(value).is_none() => vec![value.clone()].into(),
        ("to_string", [value]) if value.as_str().is_none() => {
            python_json(&runtime.settle(value)?, &compact())?.into()
        }
        ("to_number", [value]) if !is_number(value) => value
            .as_str()
            .and_then(|text| parse_int(text, 10).or_else(|| parse_float(text).map(Value::from)))
            .into(),
        ("to_array" | "to_string" | "to_number", [value]) => value.clone(),
        ("type", [value]) => json_type(value).into(),
        _ => {
            return Err(Error::template(format!(
                "there is no such function of {} arguments",
                arguments.len()
            )));
        }
    })
}

fn sum(runtime: &Runtime, items: &[Value]) -> Result<Value> {
    let mut total = Value::from(0);
    for item in items {
        total = binary(runtime, Operator::Add, &total, number(item)?)?;
    }
    Ok(total)
}

fn rounded(value: &Value, round: fn(f64) -> f64) -> Result<Value> {
    match number(value)?.kind() {
        Kind::Float(float) => truncate(round(*float)),
        _ => Ok(value.clone()),
    }
}

fn json_type(value: &Value) -> Option<&'static str> {
    match value.kind() {
        Kind::Null => Some("null"),
        Kind::Bool(_) => Some("boolean"),
        Kind::Str(_) => Some("string"),
        Kind::Map(_) => Some("object"),
        _ if array(value).is_some() => Some("array"),
        _ if is_number(value) => Some("number"),
        _ => None,
    }
}

fn compact() -> JsonOptions {
    JsonOptions { separators: Some((",".into(), ":".into())), ..JsonOptions::default() }
}
