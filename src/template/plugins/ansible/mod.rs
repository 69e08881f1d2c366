//! The filters and tests of `ansible.builtin`.

mod comment;
pub(crate) mod crypt;
mod dates;
pub(super) mod dicts;
pub(super) mod digests;
pub(super) mod files;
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

use super::{Filter, Test};
use crate::error::Result;
use crate::python::decode;
use crate::template::Runtime;
use crate::value::{Kind, Value};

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

/// The text of a value, for the plugins that decode bytes instead of printing them as `b'…'`.
fn decoded<'v>(runtime: &Runtime, value: &'v Value) -> Result<Cow<'v, str>> {
    match value.kind() {
        Kind::Bytes(bytes) => decode(bytes, "utf-8", "strict").map(Cow::from),
        _ => runtime.text(value),
    }
}
