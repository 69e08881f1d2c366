//! Jinja2's tests.

use std::cmp::Ordering;
use std::sync::LazyLock;

use super::items::is_undefined;
use crate::error::{Error, Result};
use crate::python::{self, Args, Foreign, Operator, as_foreign, chars, markup};
use crate::template::Runtime;
use crate::template::access::is_host_map;
use crate::template::globals::is_blank;
use crate::template::plugins::{self, Input, Test};
use crate::value::{Kind, Map, Value};

/// A test of the value's type, which says nothing of a secret's content.
macro_rules! kind {
    ($name:literal, $kind:pat) => {
        Test::new($name, |_, value, args| {
            args.bind([])?;
            Ok(matches!(shape(value), $kind))
        })
        .taking(Input::Lazy)
        .structural()
    };
}

pub(super) const TESTS: &[Test] = &[
    Test::new("defined", defined::<true>).taking(Input::Anything).structural(),
    Test::new("undefined", defined::<false>).taking(Input::Anything).structural(),
    kind!("none", Kind::Null),
    kind!("boolean", Kind::Bool(_)),
    kind!("integer", Kind::Int(_) | Kind::BigInt(_)),
    kind!("float", Kind::Float(_)),
    kind!("number", Kind::Bool(_) | Kind::Int(_) | Kind::BigInt(_) | Kind::Float(_)),
    kind!("string", Kind::Str(_)),
    kind!("mapping", Kind::Map(_)),
    kind!("sequence", Kind::Str(_) | Kind::Bytes(_) | Kind::List(_) | Kind::Map(_)),
    kind!("iterable", Kind::Str(_) | Kind::Bytes(_) | Kind::List(_) | Kind::Map(_)),
    Test::new("true", |_, value, args| {
        args.bind([])?;
        Ok(value.as_bool() == Some(true))
    })
    .taking(Input::Shallow),
    Test::new("false", |_, value, args| {
        args.bind([])?;
        Ok(value.as_bool() == Some(false))
    })
    .taking(Input::Shallow),
    Test::new("escaped", |_, value, args| {
        args.bind([])?;
        Ok(markup::is_markup(value))
    })
    .taking(Input::Shallow),
    Test::new("callable", callable).taking(Input::Shallow),
    Test::new("sameas", same_as).taking(Input::Shallow),
    Test::new("lower", |runtime, value, args| {
        args.bind([])?;
        Ok(chars::is_lower(&runtime.text(value)?))
    }),
    Test::new("upper", |runtime, value, args| {
        args.bind([])?;
        Ok(chars::is_upper(&runtime.text(value)?))
    }),
    Test::new("odd", |runtime, value, args| {
        args.bind([])?;
        has_remainder(runtime, value, &2.into(), 1)
    }),
    Test::new("even", |runtime, value, args| {
        args.bind([])?;
        has_remainder(runtime, value, &2.into(), 0)
    }),
    Test::new("divisibleby", |runtime, value, args| {
        has_remainder(runtime, value, args.require(["num"])?[0], 0)
    }),
    Test::new("filter", |runtime, name, args| {
        args.bind([])?;
        plugins::FILTERS.exists(python::string(name)?, runtime.loader())
    }),
    Test::new("test", |runtime, name, args| {
        args.bind([])?;
        plugins::TESTS.exists(python::string(name)?, runtime.loader())
    }),
    Test::new("in", |runtime, value, args| runtime.is_in(value, args.require(["seq"])?[0])),
    Test::new("==", equal::<true>),
    Test::new("eq", equal::<true>),
    Test::new("equalto", equal::<true>),
    Test::new("!=", equal::<false>),
    Test::new("ne", equal::<false>),
    Test::new("<", |_, value, args| ordered(value, args, Ordering::is_lt)),
    Test::new("lt", |_, value, args| ordered(value, args, Ordering::is_lt)),
    Test::new("lessthan", |_, value, args| ordered(value, args, Ordering::is_lt)),
    Test::new("<=", |_, value, args| ordered(value, args, Ordering::is_le)),
    Test::new("le", |_, value, args| ordered(value, args, Ordering::is_le)),
    Test::new(">", |_, value, args| ordered(value, args, Ordering::is_gt)),
    Test::new("gt", |_, value, args| ordered(value, args, Ordering::is_gt)),
    Test::new("greaterthan", |_, value, args| ordered(value, args, Ordering::is_gt)),
    Test::new(">=", |_, value, args| ordered(value, args, Ordering::is_ge)),
    Test::new("ge", |_, value, args| ordered(value, args, Ordering::is_ge)),
];

/// `hostvars` is a map, which there is no need to read to say so.
fn shape(value: &Value) -> &Kind {
    static MAP: LazyLock<Value> = LazyLock::new(|| Map::new().into());
    if is_host_map(value) { MAP.kind() } else { value.kind() }
}

fn defined<const WANTED: bool>(_: &Runtime, value: &Value, args: Args) -> Result<bool> {
    args.bind([])?;
    if is_undefined(value) || is_blank(value) {
        return Ok(!WANTED);
    }
    // Any other failure is not hidden.
    value.defined()?;
    Ok(WANTED)
}

fn callable(_: &Runtime, value: &Value, args: Args) -> Result<bool> {
    args.bind([])?;
    Ok(as_foreign(value).is_some_and(Foreign::is_callable))
}

/// Python has one null, one true and one false. Whether other equal values are one object is its
/// own affair.
fn same_as(_: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let [other] = args.require(["other"])?;
    if value != other
        || matches!(value.kind(), Kind::Null | Kind::Bool(_) | Kind::Omit | Kind::Object(_))
    {
        return Ok(value == other);
    }
    Err(Error::unsupported("kkvars can't tell whether two equal values are one Python object")
        .with_hint("use =="))
}

fn has_remainder(
    runtime: &Runtime,
    value: &Value,
    divisor: &Value,
    remainder: i64,
) -> Result<bool> {
    python::equal(&python::binary(runtime, Operator::Remainder, value, divisor)?, &remainder.into())
}

fn equal<const WANTED: bool>(_: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(python::equal(value, python::only(args)?)? == WANTED)
}

fn ordered(value: &Value, args: Args, holds: fn(Ordering) -> bool) -> Result<bool> {
    Ok(python::compare(value, python::only(args)?)?.is_some_and(holds))
}
