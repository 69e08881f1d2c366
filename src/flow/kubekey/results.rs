//! What a module gives, and what `register` makes of it.

use super::as_json;
use crate::error::Result;
use crate::playbook::Task;
use crate::playbook::kubekey::documents;
use crate::store::Scope;
use crate::template::go;
use crate::value::{Map, Value};

/// The fields of a module that succeeded and printed `stdout`.
pub(crate) fn success(stdout: impl Into<Value>) -> Map {
    Map::from_iter([("stdout", stdout.into()), ("stderr", "".into()), ("error", "".into())])
}

/// The fields of a module that failed.
pub(crate) fn failure(message: impl Into<Value>) -> Map {
    let message = message.into();
    Map::from_iter([("stdout", "failed".into()), ("stderr", message.clone()), ("error", message)])
}

/// The fields of a task or an item that `when` skipped.
pub(crate) fn skipped() -> Map {
    success("skip")
}

pub(crate) fn has_failed(fields: &Map) -> bool {
    fields.get("error").is_some_and(|error| !error.text().trim().is_empty())
}

/// The variable that `register` writes, given the item and the fields of each turn. The item of a
/// skipped turn is null, so a loop that skips its only item registers a map, as in KubeKey.
pub(crate) fn registered(task: &Task, scope: &Scope, turns: &[(Value, Map)]) -> Result<Map> {
    let Some(name) = &task.register else { return Ok(Map::new()) };
    let mut entries = Vec::new();
    for (item, fields) in turns {
        let field = |name| fields.get(name).cloned().unwrap_or_else(|| "".into());
        let mut entry = Map::from_iter([
            ("stdout", parsed(task, scope, field("stdout"))),
            ("stderr", field("stderr")),
            ("error", field("error")),
        ]);
        if !item.is_null() {
            entry.insert("item", as_json(scope, item, "toJson")?);
        } else if turns.len() > 1 {
            entry.insert("item", "");
        }
        entries.push(Value::from(entry).at(name.origin()));
    }
    let value = match turns {
        [(item, _)] if item.is_null() => entries.remove(0),
        _ => Value::from(entries).at(name.origin()),
    };
    Ok(Map::from_iter([(name, value)]))
}

/// The output as `register_type` asks for it, or as it is if it doesn't parse.
fn parsed(task: &Task, scope: &Scope, stdout: Value) -> Value {
    let (loader, text) = (scope.snapshot().loader(), stdout.text());
    let like_stdout = |text: &str| Value::from(text).secret_if(stdout.holds_secret());
    match task.written.get("register_type").and_then(Value::as_str) {
        _ if stdout.holds_failure() => stdout.clone(),
        Some("json") => {
            // Go reads the first value, and leaves what follows it.
            let mut values =
                serde_json::Deserializer::from_str(&text).into_iter::<serde::de::IgnoredAny>();
            match values.next() {
                Some(Ok(_)) => {
                    go::typed(like_stdout(&text[..values.byte_offset()]), loader.limits())
                }
                _ => stdout.clone(),
            }
        }
        Some("yaml" | "yml") if !text.trim().is_empty() => {
            match documents::parse(&like_stdout(&text), Default::default(), loader) {
                // What a host prints must not open a vault either.
                Ok(value) if !value.clone().into_plain().is_pending() => value.into_plain(),
                _ => stdout.clone(),
            }
        }
        Some("yaml" | "yml") => stdout.clone(),
        _ => like_stdout(text.trim_end_matches('\n')),
    }
}
