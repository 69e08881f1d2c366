//! Filters that count, pick from, regroup or add up a sequence.

use std::borrow::Cow;

use super::items::{Attribute, defined_items, no_items};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{self, Args, Operator, expected, given, markup, strings};
use crate::template::Runtime;
use crate::template::access::{is_host_map, is_peer_map};
use crate::template::plugins::arguments::{check_defined, true_list};
use crate::template::plugins::{Filter, Input};
use crate::value::{Kind, Value};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("length", length).taking(Input::Lazy).structural(),
    Filter::new("count", length).taking(Input::Lazy).structural(),
    Filter::new("list", list).taking(Input::Lazy).structural(),
    Filter::new("first", first).taking(Input::Lazy).structural(),
    Filter::new("last", last).taking(Input::Shallow).structural(),
    Filter::new("reverse", reverse).taking(Input::Shallow).structural(),
    Filter::new("items", items).taking(Input::Lazy).structural(),
    Filter::new("batch", batch).taking(Input::Lazy).structural(),
    Filter::new("slice", slice).taking(Input::Lazy).structural(),
    Filter::new("attr", attr).taking(Input::Lazy).structural(),
    // These two may read one public attribute of items that hold secrets too, so they mark their
    // own results.
    Filter::new("join", join).taking(Input::Lazy).structural(),
    Filter::new("sum", sum).taking(Input::Lazy).structural(),
];

/// Python's `len`.
pub(super) fn len(runtime: &Runtime, value: &Value) -> Result<usize> {
    Ok(match value.kind() {
        Kind::Str(text) => text.chars().count(),
        Kind::Bytes(bytes) => bytes.len(),
        Kind::Map(map) => map.len(),
        _ => runtime.iterate(value)?.len(),
    })
}

fn length(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    len(runtime, value).map(Value::from)
}

fn list(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    Ok(match defined_items(runtime, value)? {
        Cow::Borrowed(_) if !value.is_tuple() && !value.is_subclass() => value.clone(),
        items => items.into_owned().into(),
    })
}

fn first(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    let found = match value.as_map() {
        Some(map) => map.keys().next().cloned(),
        None => runtime.iterate(value)?.first().cloned(),
    };
    found.ok_or_else(no_items)
}

fn last(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    runtime.iterate(value)?.last().map(|item| markup::like(value, item)).ok_or_else(no_items)
}

fn reverse(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    Ok(match value.as_str() {
        Some(text) => markup::like(value, String::from_iter(text.chars().rev())),
        None => defined_items(runtime, value)?.iter().rev().collect(),
    })
}

/// A dict's entries as tuples.
pub(crate) fn pairs(runtime: &Runtime, value: &Value) -> Result<Vec<Value>> {
    let opened = runtime.opened(value)?;
    let map = opened.as_map().ok_or_else(|| expected("a dict", value))?;
    if !is_peer_map(value) {
        check_defined(map.values())?;
    }
    Ok(map.cloned().map(|(key, item)| Value::tuple([key, item])).collect())
}

fn items(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    pairs(runtime, value).map(Value::from)
}

fn batch(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [size, filler] = args.bind(["linecount", "fill_with"])?;
    let size = size.ok_or_else(|| Args::missing("linecount"))?;
    let (mut batches, mut current) = (Vec::new(), Vec::new());
    for item in defined_items(runtime, value)?.iter() {
        if python::equal(&current.len().into(), size)? {
            batches.push(std::mem::take(&mut current).into());
        }
        current.push(item.clone());
    }
    if !current.is_empty() {
        if let Some(filler) = given(filler)
            && python::less(&current.len().into(), size)?
        {
            let size = python::count(size)?;
            runtime.charge(size)?;
            current.resize(size, filler.clone());
        }
        batches.push(current.into());
    }
    Ok(batches.into())
}

fn slice(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [columns, filler] = args.bind(["slices", "fill_with"])?;
    let items = defined_items(runtime, value)?;
    let columns = match python::index(columns.ok_or_else(|| Args::missing("slices"))?)? {
        0 => return Err(Error::template("it can't make zero slices")),
        columns => usize::try_from(columns).unwrap_or(0),
    };
    runtime.charge(columns)?;
    let mut rest = items.iter();
    let mut slices = Vec::new();
    for number in 0..columns {
        // The first slices take the items that are left over, and the others the filler.
        let is_long = number < items.len() % columns;
        let length = items.len() / columns + usize::from(is_long);
        let mut slice: Vec<Value> = rest.by_ref().take(length).cloned().collect();
        if !is_long && let Some(filler) = given(filler) {
            slice.push(filler.clone());
        }
        slices.push(Value::from(slice));
    }
    Ok(slices.into())
}

fn attr(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let name = python::string(args.require(["name"])?[0])?;
    if (value.as_map().is_some() || is_host_map(value)) && !runtime.has_method(value, name) {
        return Err(Error::new(
            ErrorKind::Undefined,
            format!("a dict has no attribute '{name}'; keys don't count"),
        ));
    }
    runtime.attribute(value, name)
}

fn join(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [separator, attribute] = args.bind(["d", "attribute"])?;
    let mut secret = separator.is_some_and(Value::holds_secret);
    let separator =
        separator.map(|separator| runtime.text(separator)).transpose()?.unwrap_or_default();
    let (attribute, items) = (Attribute::new(attribute), runtime.iterate(value)?);
    let parts = items.iter().map(|item| attribute.of(runtime, item)).collect::<Result<Vec<_>>>()?;
    secret |= parts.iter().any(|part| part.holds_secret());
    let texts = parts.iter().map(|part| runtime.text(part)).collect::<Result<Vec<_>>>()?;
    Ok(Value::from(strings::join(runtime, &texts, &separator)?).secret_if(secret))
}

fn sum(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [attribute, start] = args.bind(["attribute", "start"])?;
    let attribute = Attribute::new(attribute);
    let mut total = start.cloned().unwrap_or(0.into());
    if matches!(total.kind(), Kind::Str(_) | Kind::Bytes(_)) {
        return Err(Error::template("it can't add up text").with_hint("use the filter 'join'"));
    }
    let items = runtime.iterate(value)?;
    let parts = items.iter().map(|item| attribute.of(runtime, item));
    // Adding lists one by one would copy the total each time.
    if let Some(start) = true_list(&total) {
        let mut joined = start.to_vec();
        let mut secret = false;
        for part in parts {
            let part = part?;
            let more = true_list(&part).ok_or_else(|| expected("lists", &part))?;
            runtime.check_size((joined.len() + more.len()).saturating_mul(size_of::<Value>()))?;
            joined.extend_from_slice(more);
            secret |= part.is_secret();
        }
        return Ok(Value::from(joined).secret_if(secret));
    }
    for part in parts {
        let part = part?;
        total = python::binary(runtime, Operator::Add, &total, &part)?
            .secret_if(total.is_secret() || part.is_secret());
    }
    Ok(total)
}
