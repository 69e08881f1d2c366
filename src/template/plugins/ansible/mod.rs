//! The filters and tests of `ansible.builtin`.

mod comment;
pub(crate) mod crypt;
mod dates;
pub(super) mod dicts;
pub(super) mod digests;
mod files;
mod int_set;
pub(super) mod lists;
mod logic;
mod numbers;
mod paths;
pub(super) mod random;
mod regexes;
mod results;
mod sets;
mod strptime;
mod text;
mod urls;
pub(super) mod versions;

use std::borrow::Cow;

use super::{Args, Filter, Test};
use crate::error::Result;
use crate::template::Runtime;
use crate::template::python::{decode, string};
use crate::value::{Kind, Value, python};

pub(super) const FILTERS: &[&[Filter]] = &[
    comment::FILTERS,
    crypt::FILTERS,
    dates::FILTERS,
    dicts::FILTERS,
    digests::FILTERS,
    files::FILTERS,
    lists::FILTERS,
    logic::FILTERS,
    numbers::FILTERS,
    paths::FILTERS,
    random::FILTERS,
    regexes::FILTERS,
    sets::FILTERS,
    text::FILTERS,
    urls::FILTERS,
];
pub(super) const TESTS: &[&[Test]] = &[
    files::TESTS,
    logic::TESTS,
    paths::TESTS,
    regexes::TESTS,
    results::TESTS,
    sets::TESTS,
    urls::TESTS,
    versions::TESTS,
];

/// An optional switch that is off by default.
pub(super) fn is_on(switch: Option<&Value>) -> bool {
    switch.is_some_and(python::truthy)
}

/// The input of a plugin that takes text and no arguments.
fn lone_text<'v>(value: &'v Value, args: Args) -> Result<&'v str> {
    args.bind([])?;
    string(value)
}

/// The arguments by name alone, for a plugin that takes any number by position.
pub(super) fn named_only(args: Args) -> Args {
    Args { positional: &[], named: args.named }
}

/// The text of a value, for the plugins that decode bytes instead of printing them as `b'…'`.
fn decoded<'v>(runtime: &Runtime, value: &'v Value) -> Result<Cow<'v, str>> {
    match value.kind() {
        Kind::Bytes(bytes) => decode(bytes, "utf-8", "strict").map(Cow::from),
        _ => runtime.text(value),
    }
}
