//! Calls that kkvars refuses, because Ansible's answer to them depends on Python objects that kkvars doesn't model.

use super::globals::{Range, is_blank};
use crate::error::Error;
use crate::python::unread;
use crate::python::{Args, downcast};
use crate::value::{Value, python};

/// The filters and tests to which what an `if` without `else` leaves is not empty text.
const TELL_BLANK_FROM_TEXT: &str = "abs attr basename callable combine comment contains directory dirname exists \
    expanduser expandvars file fileglob filter from_yaml from_yaml_all ge greaterthan gt in indent is_abs is_dir \
    is_file is_link is_mount isnan items le lessthan link link_exists lt mount nan normpath path_join pprint realpath \
    rekey_on_member reverse split splitext test to_json to_nice_json to_nice_yaml to_yaml tojson truncate uri \
    urldecode urlsplit win_basename win_dirname win_splitdrive wordwrap";

/// Those for which a broken item makes a failure that `default` may or may not hide.
const FAIL_OTHERWISE: &str =
    "batch combinations from_yaml from_yaml_all truncate version version_compare";

/// Why the plugin `name` isn't called with these arguments, if it isn't.
pub(super) fn refusal(name: &str, value: &Value, args: Args) -> Option<Error> {
    let is_among = |names: &str| names.split(' ').any(|listed| listed == name);
    let is_range = |value: &Value| downcast::<Range>(value).is_some();
    let all = || [value].into_iter().chain(args.values());
    if is_blank(value) && is_among(TELL_BLANK_FROM_TEXT) {
        return Some(blank_argument());
    }
    let adds_a_range = matches!(name, "union" | "symmetric_difference")
        && all().any(is_range)
        && !all().flat_map(Value::children).all(python::is_hashable);
    let prints_a_range = name == "format" && args.values().any(is_range);
    if adds_a_range || prints_a_range || args.keyword("fillvalue").is_some_and(is_range) {
        return Some(Error::unsupported("a range is not data").with_hint("add '| list'"));
    }
    let doubtful =
        || if name == "batch" { args.values().collect() } else { all().collect::<Vec<_>>() };
    if is_among(FAIL_OTHERWISE) && all().all(|value| value.defined().is_ok()) {
        return doubtful()
            .iter()
            .find_map(|value| value.wholly_defined().err())
            .map(|failure| unread(failure, name));
    }
    None
}

/// Some calls take it for empty text and others refuse it.
pub(super) fn blank_argument() -> Error {
    Error::unsupported("an argument is an inline 'if' without 'else'").with_hint("add else ''")
}
