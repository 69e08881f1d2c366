//! A host's facts: a plain map, a file of Ansible's `jsonfile` cache, or what `setup` answered.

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
    let facts = out_of_module_result(&facts)?;
    match facts.kind() {
        Kind::Null => Ok(Map::new()),
        Kind::Map(map) => {
            Ok(map.cloned().map(|(name, fact)| (name, fact.unsafe_if(true))).collect())
        }
        _ => Err(Error::invalid("facts must be a map").at(facts.origin())),
    }
}

/// `ansible -m setup --tree` writes the module's whole result, even if it failed.
fn out_of_module_result(document: &Value) -> Result<&Value> {
    let flag = |name| document.get(name).and_then(Value::as_bool);
    let is_result = flag("changed").is_some();
    let has_failed = flag("failed") == Some(true)
        || flag("unreachable") == Some(true)
        || document.get("msg").is_some();
    if is_result && has_failed {
        let message = "this is the result of a module that failed, and holds no facts";
        return Err(Error::invalid(message).at(document.origin()));
    }
    match document.get("ansible_facts") {
        Some(facts) if is_result || document.children().count() == 1 => Ok(facts),
        _ => Ok(document),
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
