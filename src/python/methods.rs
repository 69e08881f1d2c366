//! Finds an attribute or a method by the type of its object.

use super::{
    Args, Budget, as_foreign, bytes, containers, markup, numbers, strings, time, type_name,
};
use crate::error::{Error, Result};
use crate::value::{Kind, Value};

/// A data attribute, such as a date's year.
pub(crate) fn attribute(value: &Value, name: &str) -> Option<Value> {
    match value.kind() {
        Kind::Bool(_) | Kind::Int(_) | Kind::BigInt(_) | Kind::Float(_) => {
            numbers::attribute(value, name)
        }
        Kind::Timestamp(timestamp) => time::attribute(timestamp, name),
        // The tuples that `groupby` makes have names for their two items.
        Kind::List(items) if value.is_tuple() && value.is_subclass() => {
            items.get(["grouper", "list"].iter().position(|field| *field == name)?).cloned()
        }
        Kind::Object(_) => as_foreign(value)?.attribute(name),
        _ => None,
    }
}

/// Whether Python's type has this method. Those that change a list or a dict count too.
pub(crate) fn has_method(value: &Value, name: &str) -> bool {
    match value.kind() {
        Kind::Str(_) => strings::is_shared_method(name) || strings::is_text_method(name),
        Kind::Bytes(_) => {
            strings::is_shared_method(name) || matches!(name, "decode" | "hex" | "fromhex")
        }
        Kind::List(_) | Kind::Map(_) => containers::has_method(value, name),
        Kind::Bool(_) | Kind::Int(_) | Kind::BigInt(_) | Kind::Float(_) => {
            numbers::has_method(value, name)
        }
        Kind::Timestamp(timestamp) => time::has_method(timestamp, name),
        _ => false,
    }
}

/// Calls a method that leaves its object as it is.
pub(crate) fn call_method(
    budget: &dyn Budget,
    value: &Value,
    name: &str,
    args: Args,
) -> Result<Value> {
    if !has_method(value, name) {
        return Err(Error::template(format!("{} has no method '{name}'", type_name(value))));
    }
    match value.kind() {
        Kind::Str(text) if value.is_subclass() => markup::call(budget, text, name, args),
        Kind::Str(text) => strings::call(budget, text, name, args),
        Kind::Bytes(bytes) => bytes::call(budget, bytes, name, args),
        Kind::List(items) => containers::call_on_list(value, items, name, args),
        Kind::Map(map) => containers::call_on_map(budget, value, map, name, args),
        Kind::Timestamp(timestamp) => time::call(timestamp, name, args),
        _ => numbers::call(budget, value, name, args),
    }
}

pub(super) fn unsupported_method(name: &str) -> Error {
    Error::unsupported(format!("kkvars does not have Python's method '{name}'"))
}
