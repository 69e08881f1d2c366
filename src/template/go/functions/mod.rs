//! The functions of Go templates, one table per family.

mod addresses;
mod builtin;
mod call;
mod dates;
mod dicts;
mod encodings;
mod kubekey;
mod layouts;
mod lists;
mod logic;
mod numbers;
mod paths;
mod regexes;
mod text;
mod versions;
mod words;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::HashMap;

pub(super) use addresses::Addresses;
pub(super) use call::{Argument, Call};
pub(crate) use dates::parse_duration;
pub(super) use dates::print_time;
pub(super) use numbers::parse_integer;
pub(super) use versions::Version;

use super::value::GoValue;
use crate::error::{Error, Result};

pub(super) struct Function {
    /// Its names, with spaces between them. sprig's `must…` forms mostly differ only in how Go
    /// reports a failure.
    names: &'static str,
    argument_count: RangeInclusive<usize>,
    body: fn(&Call) -> Result<GoValue>,
}

/// A function of exactly `count` arguments.
const fn fixed(names: &'static str, count: usize, body: fn(&Call) -> Result<GoValue>) -> Function {
    Function { names, argument_count: count..=count, body }
}

/// A function of `least` arguments or more.
const fn variadic(
    names: &'static str,
    least: usize,
    body: fn(&Call) -> Result<GoValue>,
) -> Function {
    Function { names, argument_count: least..=usize::MAX, body }
}

const FAMILIES: [&[Function]; 14] = [
    addresses::FUNCTIONS,
    builtin::FUNCTIONS,
    dates::FUNCTIONS,
    dicts::FUNCTIONS,
    encodings::FUNCTIONS,
    kubekey::FUNCTIONS,
    lists::FUNCTIONS,
    logic::FUNCTIONS,
    numbers::FUNCTIONS,
    paths::FUNCTIONS,
    regexes::FUNCTIONS,
    text::FUNCTIONS,
    versions::FUNCTIONS,
    words::FUNCTIONS,
];

static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let mut by_name = HashMap::default();
    for function in FAMILIES.into_iter().flatten() {
        by_name.extend(function.names.split(' ').map(|name| (name, function)));
    }
    by_name
});

pub(super) fn find(name: &str) -> Option<&'static Function> {
    BY_NAME.get(name).copied()
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    BY_NAME.keys().copied()
}

/// `receiver.Name ARGUMENTS`, where the receiver is no map.
pub(super) fn method(receiver: &GoValue, call: &Call) -> Result<GoValue> {
    match receiver {
        GoValue::Version(version) => versions::method(version, call),
        GoValue::Time(time) => dates::method(time, call),
        GoValue::Dict(_) => {
            Err(Error::template(format!(".{} is no function, but has arguments", call.name)))
        }
        _ => Err(Error::template(format!("{} has no field {}", receiver.type_name(), call.name))),
    }
}
