//! Before 2.19 a map's `keys`, `values` and `items` give views, which print as no list does.
//! kkvars keeps a view as a marked list, and refuses to make text of one.

use super::not_followed;
use crate::error::{Error, Result};
use crate::python::Args;
use crate::value::Value;

/// The filters that make no text of a container, so that a view is as good as a list to them.
#[rustfmt::skip]
const TAKE_VIEWS: &[&str] = &[
    "batch", "bool", "combinations", "combine", "count", "d", "default", "dict2items", "dictsort",
    "difference", "extract", "first", "flatten", "groupby", "intersect", "items", "items2dict",
    "last", "length", "list", "mandatory", "map", "max", "min", "permutations", "product",
    "random", "reject", "rejectattr", "rekey_on_member", "reverse", "select", "selectattr",
    "shuffle", "slice", "sort", "subelements", "sum", "symmetric_difference", "ternary", "union",
    "unique", "zip", "zip_longest",
];

/// These write a view as they write a list.
const JSON_FILTERS: [&str; 2] = ["to_json", "to_nice_json"];

pub(in crate::template) fn is_view(value: &Value) -> bool {
    value.is_verbatim() && value.as_list().is_some()
}

/// Fails if `value`, which is about to become text, is or holds a view.
pub(in crate::template) fn check_no_view(value: &Value) -> Result<()> {
    if is_view(value) {
        return Err(view_as_text());
    }
    value.children().try_for_each(check_no_view)
}

/// The same for all that a filter may make text of.
pub(super) fn check_filter(name: &str, input: &Value, args: Args) -> Result<()> {
    if TAKE_VIEWS.contains(&name) || JSON_FILTERS.contains(&name) || name.contains('.') {
        return Ok(());
    }
    match name {
        "join" => input.children().try_for_each(check_no_view)?,
        _ => check_no_view(input)?,
    }
    args.values().try_for_each(check_no_view)
}

fn view_as_text() -> Error {
    not_followed("a map's keys(), values() or items() as text").with_hint("add '| list'")
}
