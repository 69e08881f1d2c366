//! Before 2.19 a map's `keys`, `values` and `items` give views, which print as no list does.
//! kkvars keeps a view as a marked list, and refuses to make text of one or to use it as a list.

use super::not_followed;
use crate::error::{Error, Result};
use crate::python::Args;
use crate::value::Value;
use crate::value::python::is_hashable;

/// The filters that make no text of a container, so that a view is as good as a list to them.
#[rustfmt::skip]
const TAKE_VIEWS: &[&str] = &[
    "batch", "bool", "combinations", "combine", "count", "d", "default", "dict2items", "dictsort",
    "difference", "extract", "first", "groupby", "intersect", "items", "items2dict",
    "last", "length", "list", "mandatory", "map", "max", "min", "permutations", "product",
    "reject", "rejectattr", "rekey_on_member", "reverse", "select", "selectattr",
    "shuffle", "slice", "sort", "subelements", "symmetric_difference", "ternary", "union",
    "unique", "zip", "zip_longest",
];

/// These take a view apart as they do a list, but not one that is an item.
const JOINING_FILTERS: [&str; 2] = ["flatten", "sum"];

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

/// Fails if `value`, which is about to be compared, sliced or joined to another, is a view.
pub(in crate::template) fn check_is_no_view(value: &Value) -> Result<()> {
    if is_view(value) {
        let what = "a map's keys(), values() or items() as a list";
        return Err(not_followed(what).with_hint("add '| list'"));
    }
    Ok(())
}

/// The same for an arithmetic operator, of which `%` makes text.
pub(in crate::template) fn check_operands(left: &Value, right: &Value) -> Result<()> {
    if left.as_str().is_some() {
        check_no_view(right)?;
    }
    check_is_no_view(left)?;
    check_is_no_view(right)
}

/// The same for all that a filter may make text of.
pub(super) fn check_filter(name: &str, input: &Value, args: Args) -> Result<()> {
    if JOINING_FILTERS.contains(&name) {
        return input.children().try_for_each(check_is_no_view);
    }
    // Where they can't make sets, these two add their operands.
    if matches!(name, "union" | "symmetric_difference") {
        let operands = || args.values().chain([input]);
        if !operands().flat_map(Value::children).all(is_hashable) {
            return operands().try_for_each(check_is_no_view);
        }
    }
    if TAKE_VIEWS.contains(&name) || name.contains('.') {
        return Ok(());
    }
    match name {
        "random" => check_is_no_view(input)?,
        "join" => input.children().try_for_each(check_no_view)?,
        _ => check_no_view(input)?,
    }
    args.values().try_for_each(check_no_view)
}

fn view_as_text() -> Error {
    not_followed("a map's keys(), values() or items() as text").with_hint("add '| list'")
}
