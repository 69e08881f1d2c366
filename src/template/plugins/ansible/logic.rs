//! Filters and tests about truth, type and being defined.

use crate::error::{Error, ErrorKind, Result};
use crate::python::{Args, given, type_name, unread};
use crate::template::Runtime;
use crate::template::access::is_host_map;
use crate::template::plugins::arguments::{check_defined, is_on};
use crate::template::plugins::{Filter, Input, Test};
use crate::value::{Kind, Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("bool", to_bool),
    Filter::new("ternary", ternary).taking(Input::Anything).structural(),
    Filter::new("mandatory", mandatory).taking(Input::Anything).structural(),
    Filter::new("type_debug", type_debug).taking(Input::Anything).structural(),
];

pub(super) const TESTS: &[Test] = &[
    Test::new("truthy", is_truthy).taking(Input::Shallow),
    Test::new("falsy", |runtime, value, args| Ok(!is_truthy(runtime, value, args)?))
        .taking(Input::Shallow),
    Test::new("any", |runtime, value, args| has_item(runtime, value, args, true))
        .taking(Input::Shallow),
    Test::new("all", |runtime, value, args| Ok(!has_item(runtime, value, args, false)?))
        .taking(Input::Shallow),
    Test::new("contains", is_container_of).taking(Input::Shallow),
    Test::new("nan", is_nan).taking(Input::Shallow),
    Test::new("isnan", is_nan).taking(Input::Shallow),
];

/// Stricter than a setting's reading of a boolean: `y` and `t` are false.
fn to_bool(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    Ok(Value::from(match value.wholly_defined()?.as_str() {
        Some(text) => ["yes", "on", "true", "1"].iter().any(|word| text.eq_ignore_ascii_case(word)),
        None => python::equal(value, &true.into()),
    }))
}

fn ternary(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [when_true, when_false, when_null] = args.bind(["true_val", "false_val", "none_val"])?;
    let when_true = when_true.ok_or_else(|| Args::missing("true_val"))?;
    let when_false = when_false.ok_or_else(|| Args::missing("false_val"))?;
    match given(when_null) {
        Some(chosen) if value.is_null() => Ok(chosen.clone()),
        _ if runtime.truthy(value)? => Ok(when_true.clone()),
        _ => Ok(when_false.clone()),
    }
}

fn mandatory(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [message] = args.bind(["msg"])?;
    match (value.defined(), given(message)) {
        (Err(cause), Some(message)) if cause.kind() == ErrorKind::Undefined => {
            Err(Error::template(runtime.text(message)?))
        }
        (Err(cause), None) if cause.kind() == ErrorKind::Undefined => {
            Err(Error::template(cause.message()))
        }
        _ => Ok(value.clone()),
    }
}

fn type_debug(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    Ok(Value::from(match value.kind() {
        Kind::Failed(cause) if cause.kind() == ErrorKind::Undefined => "UndefinedMarker",
        Kind::Failed(cause) if cause.is_unknown() => return Ok(value.clone()),
        // Ansible's answer for these depends on how it came by them.
        Kind::Failed(cause) => return Err(no_type_name(cause.message())),
        _ if type_name(value) == "builtin_function_or_method" => {
            return Err(no_type_name("it is a method"));
        }
        Kind::Omit => "_OmitType",
        _ if is_host_map(value) && runtime.variable("hostvars") == *value => "HostVars",
        _ if is_host_map(value) => "HostVarsVars",
        _ => type_name(value),
    }))
}

fn no_type_name(reason: &str) -> Error {
    Error::unsupported(format!("kkvars names no type for this value: {reason}"))
}

fn is_container_of(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let [wanted] = args.require(["value"])?;
    if value.holds_failure() {
        check_defined(value.as_list().unwrap_or_default())?;
    }
    let found = runtime.is_in(wanted, value)?;
    wanted.wholly_defined().map_err(|failure| unread(failure, "it"))?;
    Ok(found)
}

fn is_truthy(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let [convert] = args.bind(["convert_bool"])?;
    if is_on(convert) {
        value.wholly_defined().map_err(|failure| unread(failure, "convert_bool"))?;
        if let Some(truth) = python::boolean(value) {
            return Ok(truth);
        }
    }
    runtime.truthy(value)
}

/// Stops at the first item with this truth, so a later one may be undefined.
fn has_item(runtime: &Runtime, value: &Value, args: Args, truth: bool) -> Result<bool> {
    args.bind([])?;
    for item in runtime.iterate(value)?.iter() {
        if runtime.truthy(item)? == truth {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_nan(_: &Runtime, value: &Value, args: Args) -> Result<bool> {
    args.bind([])?;
    Ok(python::float(value).is_some_and(f64::is_nan))
}
