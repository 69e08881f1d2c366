//! Reading from `list`, `tuple` and `dict`: items, iteration, and the methods that change nothing.

use std::borrow::Cow;

use super::order::position;
use super::slice::{bound, offset};
use super::{
    Args, Budget, by_position, equal, first_and, hashable, kind_of, markup, only,
    unsupported_method,
};
use crate::error::{Error, Result};
use crate::value::{Kind, Map, Value, python};

/// Python's `container[key]`, if there is such an item.
#[inline]
pub(crate) fn item(container: &Value, key: &Value) -> Option<Value> {
    let position = |len| python::position(python::integer(key)?, len);
    match container.kind() {
        Kind::Map(map) => map.get_key(key).cloned(),
        Kind::List(items) => items.get(position(items.len())?).cloned(),
        Kind::Str(text) if python::integer(key).is_some() => {
            let character = text.chars().nth(position(text.chars().count())?)?;
            Some(markup::like(container, character.to_string()))
        }
        Kind::Bytes(bytes) => Some((*bytes.get(position(bytes.len())?)?).into()),
        _ => None,
    }
}

/// The items of a tuple, or else the value alone.
pub(super) fn tuple_items(value: &Value) -> &[Value] {
    match value.as_list() {
        Some(items) if value.is_tuple() => items,
        _ => std::slice::from_ref(value),
    }
}

/// Python's `list(value)`: items, keys, characters or bytes.
pub(crate) fn iterate<'v>(budget: &dyn Budget, value: &'v Value) -> Result<Cow<'v, [Value]>> {
    let items: Cow<[Value]> = match value.defined()?.kind() {
        Kind::List(items) => items.as_slice().into(),
        Kind::Map(map) => map.keys().cloned().collect(),
        Kind::Str(text) => {
            budget.charge(text.len())?;
            text.split_inclusive(|_| true).map(Value::from).collect()
        }
        Kind::Bytes(bytes) => {
            budget.charge(bytes.len())?;
            bytes.iter().copied().map(Value::from).collect()
        }
        _ => return Err(Error::template(format!("{} has no items to go through", kind_of(value)))),
    };
    budget.charge(items.len())?;
    if value.is_secret() {
        return Ok(items.iter().map(|item| item.clone().secret_if(true)).collect());
    }
    Ok(items)
}

/// For a failure inside an argument that a call didn't come upon. Ansible may or may not, so
/// `default` can't hide it.
pub(crate) fn unread(failure: Error, subject: &str) -> Error {
    // Nothing hides an unknown either, and a run may well know it.
    if failure.is_unknown() {
        return failure;
    }
    let message = failure.message();
    Error::unsupported(format!("{subject} was given a list or map with a broken item: {message}"))
        .at(failure.origin())
}

pub(super) fn has_method(value: &Value, name: &str) -> bool {
    match name {
        "count" | "index" => value.as_list().is_some(),
        _ if value.is_tuple() => false,
        "clear" | "copy" | "pop" => true,
        "append" | "extend" | "insert" | "remove" | "reverse" | "sort" => value.as_list().is_some(),
        "fromkeys" | "get" | "items" | "keys" | "popitem" | "setdefault" | "update" | "values" => {
            value.as_map().is_some()
        }
        _ => false,
    }
}

pub(super) fn call_on_list(list: &Value, items: &[Value], name: &str, args: Args) -> Result<Value> {
    // How far Ansible's lists read their items to compare them depends on where each list came
    // from.
    if let (Err(failure), "count" | "index") = (list.wholly_defined(), name) {
        return Err(unread(failure, &format!("the method '{name}'")));
    }
    match name {
        "copy" => {
            by_position::<0>(args, 0)?;
            Ok(list.clone())
        }
        "count" => {
            let (wanted, mut count) = (only(args)?.wholly_defined()?, 0);
            for item in items {
                count += usize::from(equal(item, wanted)?);
            }
            Ok(count.into())
        }
        "index" => {
            let (wanted, [_, start, end]) = first_and(args)?;
            let place = |part| bound(part).map(|bound| offset(bound, items.len()).min(items.len()));
            let (start, end) = (start.map_or(Ok(0), place)?, end.map_or(Ok(items.len()), place)?);
            let found =
                position(items.get(start..end).unwrap_or_default(), wanted.wholly_defined()?)?;
            found
                .map(|place| (start + place).into())
                .ok_or_else(|| Error::template(format!("{wanted:?} is not in the list")))
        }
        _ => Err(unsupported_method(name)),
    }
}

pub(super) fn call_on_map(
    budget: &dyn Budget,
    dict: &Value,
    map: &Map,
    name: &str,
    args: Args,
) -> Result<Value> {
    if matches!(name, "keys" | "values" | "items" | "copy") {
        by_position::<0>(args, 0)?;
    }
    match name {
        "get" => {
            let (key, [_, default]) = first_and(args)?;
            Ok(map.get_key(hashable(key)?).or(default).into())
        }
        "keys" => Ok(map.keys().collect()),
        "values" => Ok(map.values().collect()),
        "items" => Ok(map.cloned().map(|(key, item)| Value::tuple([key, item])).collect()),
        "copy" => Ok(dict.clone()),
        "fromkeys" if dict.origin().is_known() => {
            Err(Error::template("Ansible can't call fromkeys on a variable")
                .with_hint("use dict.fromkeys"))
        }
        "fromkeys" => {
            let (keys, [_, item]) = first_and(args)?;
            let keys = super::iterate(budget, keys)?;
            Ok(keys.iter().map(|key| Ok((hashable(key)?, item))).collect::<Result<Map>>()?.into())
        }
        _ => Err(unsupported_method(name)),
    }
}
