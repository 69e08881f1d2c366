//! A host's facts: a plain map, or a file of Ansible's `jsonfile` cache.

use super::{parse_data, parse_plain_json, plain_scalar};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::value::{Kind, Map, Source, Value};

/// Reads a file of facts, in which no text is a template. An empty file has no facts.
pub fn parse_facts(text: &str, source: Source, limits: &Limits) -> Result<Map> {
    let mut facts = parse_data(text, source, limits)?.into_plain();
    // Since 2.19 the cache holds the facts as JSON text inside JSON.
    if let Some(payload) = facts.get("__payload__").and_then(Value::as_str) {
        facts = parse_plain_json(payload, source, limits)?;
    }
    if text.contains("__ansible_type") {
        facts = untagged(&facts)?;
    }
    match facts.kind() {
        Kind::Null => Ok(Map::new()),
        Kind::Map(map) => Ok(Map::clone(map)),
        _ => Err(Error::invalid("facts must be a map").at(facts.origin())),
    }
}

/// Takes off the wrappers in which the cache keeps a value's type and origin.
fn untagged(value: &Value) -> Result<Value> {
    let Some(type_name) = value.get("__ansible_type").and_then(Value::as_str) else {
        return value.try_map_children(untagged);
    };
    let iso = value.get("iso8601").and_then(Value::as_str);
    let plain = match (type_name, value.get("value"), iso) {
        ("EncryptedString", Some(content), _) if let Some(envelope) = content.as_written() => {
            Value::new(Kind::Vault(envelope.clone()))
        }
        ("AnsibleSerializableDate" | "AnsibleSerializableDateTime", _, Some(iso)) => {
            plain_scalar(iso)?
        }
        ("AnsibleSerializableTime", _, Some(iso)) => iso.into(),
        (_, Some(content), _) if type_name.starts_with("_AnsibleTagged") => untagged(content)?,
        _ => {
            let message =
                format!("the fact cache holds a value of type {type_name}, which kkvars lacks");
            return Err(Error::unsupported(message).at(value.origin()));
        }
    };
    Ok(plain.at(value.origin()))
}
