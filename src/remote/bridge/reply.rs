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
    let protocol = Protocol::of(request.loader())?;
    let Some((json, junk)) = json_object(&stdout) else { return Ok(crashed(output, &protocol)) };
    let json = raw_bytes::unescape_in_json(json);
    let parsed = parse_plain_json(&json, Source::default(), request.loader().limits()).ok();
    let Some(mut result) = parsed.as_ref().and_then(Value::as_map).cloned() else {
        return Ok(crashed(output, &protocol));
    };
    if raw_bytes::are_in(&json) {
        require_utf8(request.shell.vars)?;
    }
    let mut complaints = remove_reserved_fields(&mut result, &protocol);
    if !junk.is_empty() {
        complaints.push(format!("the module printed more after its result: {junk}"));
    }
    if protocol.has_error_records() {
        word_notices(&mut result);
    }
    for complaint in complaints {
        warn(&mut result, complaint);
    }
    if protocol.tells_if_parsed() {
        result.insert("ansible_parsed", true);
    }
    word_failure(&mut result, &protocol);
    Ok(result)
}

fn crashed(output: &Output, protocol: &Protocol<'_>) -> Map {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let message = match stderr.lines().rfind(|line| !line.trim().is_empty()) {
        Some(last_line) => format!("the module gave no JSON result: {last_line}"),
        None => "the module gave no JSON result".to_owned(),
    };
    let mut result = map! {
        "failed": true,
        "msg": message,
        "module_stdout": text(&output.stdout, false),
        "module_stderr": text(&output.stderr, false),
        "rc": output.status,
    };
    if !protocol.has_error_records() && stderr.starts_with("Traceback") {
        result.insert("exception", text(&output.stderr, false));
    }
    if protocol.tells_if_parsed() {
        result.insert("ansible_parsed", false);
    }
    result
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

/// Takes out the fields that would mean something else to the controller, and says which.
fn remove_reserved_fields(result: &mut Map, protocol: &Protocol<'_>) -> Vec<String> {
    let mut complaints = Vec::new();
    result.retain(|key, _| {
        let key = key.text();
        !key.starts_with("_ansible_") || key == NEW_SECRETS
    });
    // Only the controller says which interpreter it found.
    if let Some(mut facts) = result.get("ansible_facts").and_then(Value::as_map).cloned() {
        facts.retain(|name, _| {
            !name.text().trim_start_matches("ansible_").starts_with("discovered_interpreter_")
        });
        result.insert("ansible_facts", facts);
    }
    if let Some(results) = result.get("results").cloned()
        && results.as_list().is_none()
    {
        result.insert("ansible_module_results", results);
        if protocol.reserves_fields() {
            result.remove("results");
            let complaint = "the module's 'results' is no list, so it is 'ansible_module_results'";
            complaints.push(complaint.to_owned());
        }
    }
    for name in ["add_host", "add_group"] {
        if protocol.reserves_fields() && result.remove(name).is_some() {
            complaints
                .push(format!("the module's '{name}' was dropped: only an action may give it"));
        }
    }
    complaints
}

/// Gives warnings and deprecations the shape that a registered result has.
fn word_notices(result: &mut Map) {
    let mut warnings = Vec::new();
    for warning in result.remove("warnings").unwrap_or_default().one_or_many() {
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
