//! KubeKey's files of plays, tasks and variables: YAML 1.2, whose templates are Go's.

use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::format;
use crate::playbook::syntax::wrong_type;
use crate::project::Loader;
use crate::template::go;
use crate::value::{Kind, Map, Source, Value};

/// A file in which only the texts with both `{{` and `}}` are templates.
pub(crate) fn load(path: &Path, loader: &Loader) -> Result<Value> {
    let contents = loader.read_text(path)?;
    let text = Value::from(contents.data).secret_if(contents.secret);
    parse(&text, loader.source(path), loader).or_else(|fault| {
        let mended = Value::from(loader.mended(path, &text.text(), fault)?);
        parse(&mended.secret_if(text.is_secret()), loader.source(path), loader)
    })
}

/// The same for the text of a file. If that is a secret, so is each scalar.
pub(crate) fn parse(text: &Value, source: Source, loader: &Loader) -> Result<Value> {
    match format::parse_yaml_with_text_keys(&text.text(), source, loader.limits(), unquoted, spelt)
    {
        Ok(document) if text.is_secret() => Ok(with_go_templates(&document).with_secret_leaves()),
        Ok(document) => Ok(with_go_templates(&document)),
        // Only a hint can quote the text, and rewording drops it.
        Err(error) if text.is_secret() => Err(error.clone().reworded(error.message())),
        Err(error) => Err(error),
    }
}

/// The variables of a `vars` keyword or of a file. Any text may be a name.
pub(crate) fn variables(written: &Value) -> Result<Arc<Map>> {
    match written.kind() {
        Kind::Null => Ok(Arc::default()),
        Kind::Map(vars) => Ok(vars.clone()),
        _ => Err(wrong_type(written, "variables", "a map")),
    }
}

/// The same value as a module gets it, which is by way of JSON with sorted keys.
pub(super) fn with_sorted_keys(value: &Value) -> Value {
    let value = value.map_children(with_sorted_keys);
    let Some(map) = value.as_map() else { return value };
    let mut entries: Vec<_> = map.cloned().collect();
    entries.sort_by(|(a, _), (b, _)| a.text().cmp(&b.text()));
    Value::from(Map::from_iter(entries)).at(value.origin()).secret_if(value.is_secret())
}

/// A scalar as the text that a keyword or a key takes it for.
pub(super) fn as_text(scalar: &Value, what: &str) -> Result<Value> {
    match scalar.kind() {
        Kind::Str(_) | Kind::Template(_) | Kind::Vault(_) => Ok(scalar.clone()),
        Kind::Null | Kind::List(_) | Kind::Map(_) => Err(wrong_type(scalar, what, "text")),
        _ => Ok(spelt(scalar)),
    }
}

/// The error for a file that none of `places` has.
pub(super) fn not_found(what: &str, name: &Value, places: &str) -> Error {
    let message = format!("the {what} '{}' was not found {places}", name.shown());
    Error::new(crate::ErrorKind::Io, message).at(name.origin())
}

fn spelt(scalar: &Value) -> Value {
    let text = match scalar.kind() {
        Kind::Null => "null".into(),
        Kind::Bool(flag) => Value::from(flag.to_string()),
        _ => Value::from(scalar.text()),
    };
    text.at(scalar.origin()).secret_if(scalar.is_secret())
}

fn unquoted(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::NULL,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => format::go_number(text).unwrap_or_else(|| Value::template(text)),
    }
}

fn with_go_templates(value: &Value) -> Value {
    match value.kind() {
        Kind::Template(text) if go::is_template(text) => value.clone(),
        Kind::List(_) | Kind::Map(_) => value.map_children(with_go_templates),
        _ => value.clone().into_plain(),
    }
}
