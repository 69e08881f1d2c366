//! Reading what a module printed.

use super::arguments::Protocol;
use crate::error::Result;
use crate::format::parse_plain_json;
use crate::python::raw_bytes;
use crate::remote::Output;
use crate::remote::modules::support::{map, require_utf8, text, warn};
use crate::remote::request::Request;
use crate::value::{Map, Source, Value, python};

/// The one internal field that is passed up. Since ansible-core 2.22 a module doesn't mask the
/// values of its `no_log` options, and lists them here for the controller to mask.
const NEW_SECRETS: &str = "_ansible_new_secrets";

/// The module's result. None of it is ever a template.
pub(crate) fn parse_reply(request: &Request<'_>, output: &Output) -> Result<Map> {
    let stdout = raw_bytes::to_text(&output.stdout);
    let Some((json, junk)) = json_object(&stdout) else { return Ok(crashed(output)) };
    let json = raw_bytes::unescape_in_json(json);
    let parsed = parse_plain_json(&json, Source::default(), request.loader().limits()).ok();
    let Some(mut result) = parsed.as_ref().and_then(Value::as_map).cloned() else {
        return Ok(crashed(output));
    };
    if raw_bytes::are_in(&json) {
        require_utf8(request.shell.vars)?;
    }
    let protocol = Protocol::of(request.loader())?;
    word_notices(&mut result);
    remove_reserved_fields(&mut result, &protocol);
    if !junk.is_empty() {
        warn(&mut result, format!("the module printed more after its result: {junk}"));
    }
    word_failure(&mut result, &protocol);
    Ok(result)
}

fn crashed(output: &Output) -> Map {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let message = match stderr.lines().rfind(|line| !line.trim().is_empty()) {
        Some(last_line) => format!("the module gave no JSON result: {last_line}"),
        None => "the module gave no JSON result".to_owned(),
    };
    map! {
        "failed": true,
        "msg": message,
        "module_stdout": text(&output.stdout, false),
        "module_stderr": text(&output.stderr, false),
        "rc": output.status,
    }
}

/// The text from the first line that opens an object to the last that closes one, and what follows.
fn json_object(stdout: &str) -> Option<(&str, &str)> {
    let (mut start, mut end, mut offset) = (None, None, 0);
    for line in stdout.split_inclusive(['\n', '\r']) {
        if start.is_none() && line.trim_start().starts_with('{') {
            start = Some(offset);
        }
        offset += line.len();
        if line.trim_end().ends_with('}') {
            end = Some(offset);
        }
    }
    Some((stdout.get(start?..end?)?.trim(), stdout.get(end?..)?.trim()))
}

/// Takes out the fields that would mean something else to the controller.
fn remove_reserved_fields(result: &mut Map, protocol: &Protocol<'_>) {
    result.retain(|key, _| {
        let key = key.text();
        !key.starts_with("_ansible_") || key == NEW_SECRETS
    });
    if let Some(results) = result.get("results").cloned()
        && results.as_list().is_none()
    {
        result.insert("ansible_module_results", results);
        if protocol.reserves_results() {
            result.remove("results");
            warn(
                result,
                "the module's 'results' is no list, so it is now 'ansible_module_results'",
            );
        }
    }
}

/// Gives warnings and deprecations the shape that a registered result has.
fn word_notices(result: &mut Map) {
    let mut warnings = Vec::new();
    for warning in result.remove("warnings").unwrap_or_default().children() {
        if !warnings.contains(&message(warning)) {
            warnings.push(message(warning));
        }
    }
    let mut deprecations = Vec::new();
    for notice in result.remove("deprecations").unwrap_or_default().children() {
        match notice.as_map() {
            Some(_) => deprecations.push(Value::from(deprecation(notice))),
            None => warnings.push(notice.clone()),
        }
    }
    for (name, notices) in [("warnings", warnings), ("deprecations", deprecations)] {
        if !notices.is_empty() {
            result.insert(name, notices);
        }
    }
}

fn deprecation(notice: &Value) -> Map {
    let deprecator = notice.get("deprecator").and_then(Value::as_map);
    let collection = deprecator.and_then(|plugin| plugin.get("resolved_name"));
    let mut shaped = map! {
        "msg": message(notice),
        "collection_name": notice.get("collection_name").or(collection).cloned(),
    };
    match notice.get("date") {
        Some(date) if !date.is_null() => shaped.insert("date", date),
        _ => shaped.insert("version", notice.get("version").cloned()),
    };
    let deprecator = deprecator.map(|plugin| {
        map! {"resolved_name": collection.cloned(), "type": plugin.get("type").cloned()}
    });
    shaped.insert("deprecator", deprecator);
    shaped
}

/// Marks a result as failed if its `rc` says so, and words the failure if the module didn't.
fn word_failure(result: &mut Map, protocol: &Protocol<'_>) {
    if !result.contains("failed") && result.get("rc").is_some_and(|rc| rc.text() != "0") {
        result.insert("failed", true);
    }
    let mut record = None;
    if result.get("exception").is_some_and(|exception| exception.as_map().is_some()) {
        record = result.remove("exception");
    }
    if protocol.has_error_records()
        && result.get("failed").is_some_and(python::truthy)
        && !result.contains("msg")
    {
        let cause = record.as_ref().map_or("Unknown error.".into(), message);
        result.insert("msg", format!("Task failed: Module failed: {}", cause.text()));
    }
}

/// A notice is text, or a record whose shape depends on Ansible's version.
fn message(notice: &Value) -> Value {
    notice.get("event").unwrap_or(notice).get("msg").unwrap_or(notice).clone()
}
