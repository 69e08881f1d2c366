//! Filters that accept undefined values: `default`, and those that apply a filter or a test to each
//! item.

use super::items::{Attribute, is_undefined};
use crate::error::{Error, Result};
use crate::python::{Args, expected, given, string};
use crate::template::Runtime;
use crate::template::plugins::{Filter, Input};
use crate::value::Value;

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("default", default).taking(Input::Anything).structural(),
    Filter::new("d", default).taking(Input::Anything).structural(),
    Filter::new("map", map).taking(Input::Lazy).structural(),
    Filter::new("select", select::<true>).taking(Input::Lazy).structural(),
    Filter::new("reject", select::<false>).taking(Input::Lazy).structural(),
    Filter::new("selectattr", select_by_attribute::<true>).taking(Input::Lazy).structural(),
    Filter::new("rejectattr", select_by_attribute::<false>).taking(Input::Lazy).structural(),
];

fn default(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [fallback, boolean] = args.bind(["default_value", "boolean"])?;
    let replaces_false = match boolean {
        Some(flag) if is_undefined(flag) => {
            return Err(Error::template("the argument 'boolean' is undefined"));
        }
        Some(flag) => {
            flag.as_bool().ok_or_else(|| expected("true or false for 'boolean'", flag))?
        }
        None => false,
    };
    if is_undefined(value) || (replaces_false && !runtime.truthy(value)?) {
        return Ok(fallback.cloned().unwrap_or_else(|| "".into()));
    }
    value.defined().cloned()
}

/// Whether there is nothing to go through. Jinja lets null, zero and false pass for an empty list.
fn is_empty(runtime: &Runtime, value: &Value) -> Result<bool> {
    match value.as_list() {
        Some(items) => Ok(items.is_empty()),
        None => Ok(!runtime.truthy(value)?),
    }
}

/// The first positional argument, and all the others.
fn shift(args: Args<'_>) -> Option<(&Value, Args<'_>)> {
    args.positional.split_first().map(|(first, positional)| (first, Args { positional, ..args }))
}

pub(in crate::template::plugins) fn map(
    runtime: &Runtime,
    value: &Value,
    args: Args,
) -> Result<Value> {
    if is_empty(runtime, value)? {
        return Ok(Vec::new().into());
    }
    let items = runtime.iterate(value)?;
    if let Some((name, args)) = shift(args) {
        let name = string(name)?;
        return items.iter().map(|item| runtime.filter(name, item, args)).collect();
    }
    let [attribute, default] = args.bind(["attribute", "default"])?;
    let attribute =
        attribute.ok_or_else(|| Error::template("it needs a filter's name or an attribute"))?;
    let attribute = Attribute::new(Some(attribute));
    items
        .iter()
        .map(|item| Ok(attribute.find(runtime, item, given(default))?.into_owned()))
        .collect()
}

fn select<const KEEP: bool>(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    sift(runtime, value, None, args, KEEP)
}

fn select_by_attribute<const KEEP: bool>(
    runtime: &Runtime,
    value: &Value,
    args: Args,
) -> Result<Value> {
    match shift(args) {
        Some((attribute, args)) => sift(runtime, value, Some(attribute), args, KEEP),
        None if is_empty(runtime, value)? => Ok(Vec::new().into()),
        None => Err(Args::missing("attribute")),
    }
}

/// The items for which the test gives `keep`.
fn sift(
    runtime: &Runtime,
    value: &Value,
    attribute: Option<&Value>,
    args: Args,
    keep: bool,
) -> Result<Value> {
    let mut kept = Vec::new();
    if is_empty(runtime, value)? {
        return Ok(kept.into());
    }
    let attribute = Attribute::new(attribute);
    let test = match shift(args) {
        Some((name, args)) => Some((string(name)?, args)),
        None => None,
    };
    for item in runtime.iterate(value)?.iter() {
        let subject = attribute.find(runtime, item, None)?;
        let passes = match test {
            Some((name, args)) => runtime.test(name, &subject, args)?,
            None => runtime.truthy(&subject)?,
        };
        if passes == keep {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}
