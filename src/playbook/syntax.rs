//! The shapes of values that every part of a playbook asks for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::template;
use crate::value::{Map, Value, python};

/// Refuses a name that templates could not use as a variable.
pub(crate) fn check_variable_name(name: &Value) -> Result<()> {
    if name.as_str().is_some_and(is_identifier) {
        return Ok(());
    }
    let error = Error::invalid(format!("'{}' is not a valid variable name", name.shown()));
    let hint = "use letters, digits and underscores, and start with a letter or an underscore";
    Err(error.at(name.origin()).with_hint(hint))
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !matches!(text, "true" | "false" | "none" | "True" | "False" | "None" | "not")
}

/// A variable's name as written under `register` or `loop_var`. Like the keys of an encrypted file,
/// one that is written out there is no secret.
pub(super) fn as_key(name: &Value) -> Value {
    if name.is_pending() { name.clone() } else { name.revealed() }
}

/// The value, unless it is null.
pub(super) fn given(value: &Value) -> Option<Value> {
    if value.is_null() { None } else { Some(value.clone()) }
}

pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub(super) fn wrong_type(value: &Value, what: &str, wanted: &str) -> Error {
    Error::syntax(format!("{what} must be {wanted}, not {}", python::type_name(value)))
        .at(value.origin())
}

pub(super) fn as_map<'v>(value: &'v Value, what: &str) -> Result<&'v Map> {
    value.as_map().ok_or_else(|| wrong_type(value, what, "a map"))
}

/// The items of a list, where null is an empty one.
pub(super) fn as_list<'v>(value: &'v Value, what: &str) -> Result<&'v [Value]> {
    match value.as_list() {
        Some(items) => Ok(items),
        None if value.is_null() => Ok(&[]),
        None => Err(wrong_type(value, what, "a list")),
    }
}

/// The value of a `vars` keyword.
pub(super) fn variables(value: &Value) -> Result<Arc<Map>> {
    if value.is_null() {
        return Ok(Arc::default());
    }
    let vars = value.as_shared_map().ok_or_else(|| wrong_type(value, "'vars'", "a map"))?;
    for name in vars.keys() {
        check_variable_name(name)?;
    }
    Ok(vars.clone())
}

/// A name that is needed before any host is known, as text. `known` gives the variables that it can
/// read, and is called only for a template.
pub(super) fn static_name(
    written: &Value,
    what: &str,
    loader: &Loader,
    known: impl FnOnce() -> Map,
) -> Result<Value> {
    let name = static_value(written, what, loader, known)?;
    if name.as_str().is_none() && name.as_i64().is_none() {
        return Err(wrong_type(&name, what, "a name").at(written.origin()));
    }
    Ok(Value::from(name.text()).at(written.origin()).secret_if(name.holds_secret()))
}

/// The same for a value of any type.
pub(super) fn static_value(
    written: &Value,
    what: &str,
    loader: &Loader,
    known: impl FnOnce() -> Map,
) -> Result<Value> {
    if !written.is_pending() {
        return Ok(written.clone());
    }
    let hint = format!("{what} is read before the run, so it sees no inventory variables or facts");
    match template::render(loader, &known(), written) {
        Ok(value) => Ok(value.at(written.origin())),
        Err(error) => Err(error.at(written.origin()).with_hint(hint)),
    }
}

/// The error for a `chain` of files or roles that leads back to `repeated`.
pub(super) fn cycle(what: &str, chain: &[PathBuf], repeated: &Path) -> Error {
    let paths = chain.iter().map(PathBuf::as_path).chain([repeated]);
    let names: Vec<_> =
        paths.map(|path| path.file_name().unwrap_or_default().to_string_lossy()).collect();
    Error::new(ErrorKind::Cycle, format!("these {what} need each other: {}", names.join(" -> ")))
}
