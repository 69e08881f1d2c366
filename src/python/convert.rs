//! Takes a value as the type that an operation needs, or says why it isn't one.

use std::borrow::Cow;

use super::{TimeDelta, as_foreign, downcast, markup, not_data, type_name};
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

/// The error for a value of the wrong type, or the value's own failure.
pub(crate) fn expected(wanted: &str, value: &Value) -> Error {
    match value.kind() {
        Kind::Failed(failure) => failure.clone(),
        _ => Error::template(format!("it needs {wanted}, not {}", type_name(value))),
    }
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

/// An optional argument that must be an integer.
pub(super) fn index_or(argument: Option<&Value>, default: i64) -> Result<i64> {
    argument.map_or(Ok(default), index)
}

/// An optional argument that must be text.
pub(super) fn string_or<'v>(argument: Option<&'v Value>, default: &'v str) -> Result<&'v str> {
    argument.map_or(Ok(default), string)
}

/// Python's `str(value)`, which raises any failure inside it.
pub(crate) fn text(value: &Value) -> Result<Cow<'_, str>> {
    if !value.holds_internal() && value.children().next().is_none() {
        return Ok(value.defined()?.text());
    }
    match as_foreign(value) {
        Some(object) => object.text().map(Cow::Owned).ok_or_else(|| not_data(object)),
        None => repr(value).map(Cow::Owned),
    }
}

/// Python's `repr(value)`, which raises any failure inside it.
pub(crate) fn repr(value: &Value) -> Result<String> {
    if let Some(delta) = downcast::<TimeDelta>(value) {
        return Ok(delta.repr());
    }
    if markup::is_markup(value) {
        return Ok(format!("Markup({})", python::repr(value)));
    }
    check_is_data(value)?;
    Ok(python::repr(value))
}

/// Refuses a value that holds a failure, or an object that Python would print with its address.
pub(crate) fn check_is_data(value: &Value) -> Result<()> {
    if holds_object(value.wholly_defined()?) {
        return Err(Error::unsupported("only data can be written as text"));
    }
    Ok(())
}

/// Text that is marked safe counts, since inside a container it prints as an object.
fn holds_object(value: &Value) -> bool {
    let keys = value.as_map().into_iter().flat_map(|map| map.keys());
    as_foreign(value).is_some()
        || markup::is_markup(value)
        || value.children().chain(keys).any(holds_object)
}
