//! Jinja2's own filters and tests.

mod html;
mod items;
mod numbers;
mod ordering;
mod pprint;
mod predicates;
mod selection;
mod sequences;
mod text;
mod urlize;
mod wordwrap;

pub(super) use selection::map;
pub(super) use sequences::pairs;

use super::{Filter, Test};
use crate::error::Result;
use crate::template::Runtime;
use crate::value::Value;

pub(super) const FILTERS: &[&[Filter]] = &[
    html::FILTERS,
    numbers::FILTERS,
    ordering::FILTERS,
    selection::FILTERS,
    sequences::FILTERS,
    text::FILTERS,
];
pub(super) const TESTS: &[&[Test]] = &[predicates::TESTS];

/// An optional argument that switches something on if it is truthy.
fn switch(runtime: &Runtime, argument: Option<&Value>, default: bool) -> Result<bool> {
    match argument {
        Some(argument) => runtime.truthy(argument),
        None => Ok(default),
    }
}
