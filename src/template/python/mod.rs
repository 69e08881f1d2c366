//! Python's operators and methods, which Jinja leaves to the values themselves.

mod bytes;
pub(crate) mod chars;
mod containers;
mod format;
pub(crate) mod markup;
mod numbers;
mod operators;
mod order;
mod percent;
mod slice;
mod spec;
mod strftime;
pub(crate) mod strings;
mod time;

pub(crate) use bytes::{decode, encode};
pub(crate) use numbers::{parse_float, parse_int, round, to_float, to_int, truncate};
pub(crate) use operators::{Operator, binary, negate};
pub(crate) use order::{compare, contains, equal, hashable, less, sort_by_keys};
pub(crate) use percent::percent;
pub(crate) use slice::{bound, slice, slice_indices};
pub(crate) use spec::format_value;
pub(crate) use strftime::strftime;
pub(crate) use time::{TimeDelta, timedelta};

use super::Runtime;
use super::plugins::{Args, as_foreign, downcast};
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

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
    runtime: &Runtime,
    value: &Value,
    name: &str,
    args: Args,
) -> Result<Value> {
    if !has_method(value, name) {
        return Err(Error::template(format!("{} has no method '{name}'", type_name(value))));
    }
    match value.kind() {
        Kind::Str(text) if value.is_subclass() => markup::call(runtime, text, name, args),
        Kind::Str(text) => strings::call(runtime, text, name, args),
        Kind::Bytes(bytes) => bytes::call(runtime, bytes, name, args),
        Kind::List(items) => containers::call_on_list(value, items, name, args),
        Kind::Map(map) => containers::call_on_map(runtime, value, map, name, args),
        Kind::Timestamp(timestamp) => time::call(timestamp, name, args),
        _ => numbers::call(runtime, value, name, args),
    }
}

/// The name of the value's Python type, objects included.
pub(crate) fn type_name(value: &Value) -> &'static str {
    if markup::is_markup(value) {
        return "Markup";
    }
    as_foreign(value).map_or_else(|| python::type_name(value), |object| object.type_name())
}

/// The error for a value of the wrong type, or the value's own failure.
pub(crate) fn expected(wanted: &str, value: &Value) -> Error {
    value
        .defined()
        .err()
        .unwrap_or_else(|| Error::template(format!("it needs {wanted}, not {}", type_name(value))))
}

/// An argument that must be text.
pub(crate) fn string(value: &Value) -> Result<&str> {
    value.as_str().ok_or_else(|| expected("text", value))
}

/// An argument that must be an integer that fits 64 bits.
pub(crate) fn index(value: &Value) -> Result<i64> {
    python::integer(value).ok_or_else(|| match value.kind() {
        Kind::BigInt(_) => Error::template("the integer is too large"),
        _ => expected("an integer", value),
    })
}

/// An argument that says how many of something to make, where less than none is none.
pub(crate) fn count(value: &Value) -> Result<usize> {
    Ok(usize::try_from(index(value)?).unwrap_or(0))
}

/// An optional argument for which null means the same as leaving it out.
pub(crate) fn given(argument: Option<&Value>) -> Option<&Value> {
    argument.filter(|value| !value.is_null())
}

/// Python's `repr(value)`, which raises any failure inside it.
pub(crate) fn repr(runtime: &Runtime, value: &Value) -> Result<String> {
    if let Some(delta) = downcast::<TimeDelta>(value) {
        return Ok(delta.repr());
    }
    if markup::is_markup(value) {
        return Ok(format!("Markup({})", python::repr(value)));
    }
    if holds_object(value.wholly_defined()?) {
        return Err(Error::unsupported("only data can be written as text"));
    }
    Ok(python::repr(&runtime.settle(value)?))
}

/// Text that is marked safe counts, since inside a container it prints as an object.
fn holds_object(value: &Value) -> bool {
    let keys = value.as_map().into_iter().flat_map(|map| map.keys());
    as_foreign(value).is_some()
        || markup::is_markup(value)
        || value.children().chain(keys).any(holds_object)
}

/// The arguments of a method that takes none by keyword, of which the first `required` must be there.
fn by_position<'a, const N: usize>(
    args: Args<'a>,
    required: usize,
) -> Result<[Option<&'a Value>; N]> {
    if let Some((name, _)) = args.named.first() {
        return Err(Error::template(format!("it takes no arguments by name, but got '{name}'")));
    }
    if args.positional.len() < required {
        return Err(Error::template(format!(
            "it needs {required} arguments, but got {}",
            args.positional.len()
        )));
    }
    args.bind([""; N])
}

/// The first argument and up to `N - 1` more, all by position.
fn first_and<'a, const N: usize>(args: Args<'a>) -> Result<(&'a Value, [Option<&'a Value>; N])> {
    let all = by_position::<N>(args, 1)?;
    Ok((args.positional.first().ok_or_else(|| Args::missing("first"))?, all))
}

/// The only argument, by position.
pub(crate) fn only(args: Args<'_>) -> Result<&Value> {
    Ok(first_and::<1>(args)?.0)
}

fn unsupported_method(name: &str) -> Error {
    Error::unsupported(format!("kkvars does not have Python's method '{name}'"))
}
