//! Calls that kkvars refuses, because Ansible's answer to them depends on Python objects that
//! kkvars doesn't model.

use super::globals::{Range, is_blank};
use crate::error::{Error, Result};
use crate::python::{Args, downcast, unread};
use crate::value::{Value, python};

/// The filters and tests to which what an `if` without `else` leaves is not empty text.
#[rustfmt::skip]
const TELL_BLANK_FROM_TEXT: &[&str] = &[
    "abs", "attr", "basename", "callable", "combine", "comment", "contains", "directory",
    "dirname", "exists", "expanduser", "expandvars", "file", "fileglob", "filter", "from_yaml",
    "from_yaml_all", "ge", "greaterthan", "gt", "in", "indent", "is_abs", "is_dir", "is_file",
    "is_link", "is_mount", "isnan", "items", "le", "lessthan", "link", "link_exists", "lt",
    "mount", "nan", "normpath", "path_join", "pprint", "realpath", "rekey_on_member", "reverse",
    "split", "splitext", "test", "to_json", "to_nice_json", "to_nice_yaml", "to_yaml", "tojson",
    "truncate", "uri", "urldecode", "urlsplit", "win_basename", "win_dirname", "win_splitdrive",
    "wordwrap",
];

/// Those for which a broken item makes a failure that `default` may or may not hide.
const FAIL_OTHERWISE: &[&str] = &[
    "batch",
    "combinations",
    "from_yaml",
    "from_yaml_all",
    "truncate",
    "version",
    "version_compare",
];

/// Fails if the filter or test `name` isn't called with these arguments.
pub(super) fn check(name: &str, value: &Value, args: Args) -> Result<()> {
    let is_range = |value: &Value| downcast::<Range>(value).is_some();
    let all = || [value].into_iter().chain(args.values());
    if is_blank(value) && TELL_BLANK_FROM_TEXT.contains(&name) {
        return Err(blank_argument());
    }
    let adds_a_range = matches!(name, "union" | "symmetric_difference")
        && all().any(is_range)
        && !all().flat_map(Value::children).all(python::is_hashable);
    let prints_a_range = name == "format" && args.values().any(is_range);
    if adds_a_range || prints_a_range || args.keyword("fillvalue").is_some_and(is_range) {
        return Err(Error::unsupported("a range is not data").with_hint("add '| list'"));
    }
    if FAIL_OTHERWISE.contains(&name) && all().all(|value| value.defined().is_ok()) {
        // `batch` only moves the items of its input.
        for doubtful in all().skip(usize::from(name == "batch")) {
            doubtful.wholly_defined().map_err(|failure| unread(failure, name))?;
        }
    }
    Ok(())
}

/// Some calls take it for empty text and others refuse it.
pub(super) fn blank_argument() -> Error {
    Error::unsupported("an argument is an inline 'if' without 'else'").with_hint("add else ''")
}
