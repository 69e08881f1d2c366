//! The ways in which many plugins read their input and their optional arguments.

use crate::error::Result;
use crate::python::{Args, string};
use crate::value::{Value, python};

/// An optional switch that is off by default.
pub(super) fn is_on(switch: Option<&Value>) -> bool {
    switch.is_some_and(python::truthy)
}

/// An optional argument for which any false value means the same as leaving it out.
pub(super) fn if_truthy(argument: Option<&Value>) -> Option<&Value> {
    argument.filter(|argument| python::truthy(argument))
}

/// An optional argument that must be text.
pub(super) fn text_or<'v>(argument: Option<&'v Value>, default: &'v str) -> Result<&'v str> {
    match argument {
        Some(argument) => string(argument),
        None => Ok(default),
    }
}

/// The input of a plugin that takes text and no arguments.
pub(super) fn lone_text<'v>(value: &'v Value, args: Args) -> Result<&'v str> {
    args.bind([])?;
    string(value)
}

/// The arguments by name alone, for a plugin that takes any number by position.
pub(super) fn named_only(args: Args) -> Args {
    Args { positional: &[], named: args.named }
}

/// The items of a list, where Python code asks for a `list` and a tuple won't do.
pub(super) fn true_list(value: &Value) -> Option<&[Value]> {
    if value.is_tuple() { None } else { value.as_list() }
}

/// Fails at the first undefined item, as Ansible does when it iterates. What lies deeper may be
/// undefined.
pub(super) fn check_defined<'v>(items: impl IntoIterator<Item = &'v Value>) -> Result<()> {
    for item in items {
        item.defined()?;
    }
    Ok(())
}
