//! Reading what a module printed.

use crate::format::parse_plain_json;
use crate::limits::Limits;
use crate::remote::Output;
use crate::remote::modules::support::{map, text, warn};
use crate::value::{Map, Source, Value};

/// The one internal field that is passed up. Since ansible-core 2.22 a module doesn't mask the
/// values of its `no_log` options, and lists them here for the controller to mask.
const NEW_SECRETS: &str = "_ansible_new_secrets";

/// The module's result. None of it is ever a template.
pub(crate) fn parse_reply(output: &Output, limits: &Limits) -> Map {
    let Some(mut result) = json_object(&String::from_utf8_lossy(&output.stdout), limits) else {
        return crashed(output);
    };
    result.retain(|key, _| {
        let key = key.text();
        !key.starts_with("_ansible_") || key == NEW_SECRETS
    });
    if !result.contains("failed") && result.get("rc").is_some_and(|rc| rc.text() != "0") {
        result.insert("failed", true);
    }
    // Newer modules describe a failure in a record that only Ansible can print.
    if result.get("exception").is_some_and(|exception| exception.as_map().is_some()) {
        result.remove("exception");
    }
    let warnings = result.remove("warnings").unwrap_or_default();
    let deprecations = result.remove("deprecations").unwrap_or_default();
    for notice in warnings.children().chain(deprecations.children()) {
        warn(&mut result, message(notice));
    }
    result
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

/// Reads from the first line that opens an object to the last that closes one. The rest is noise.
fn json_object(stdout: &str, limits: &Limits) -> Option<Map> {
    let lines: Vec<_> = stdout.split('\n').collect();
    let first = lines.iter().position(|line| line.trim_start().starts_with('{'))?;
    let last = lines.iter().rposition(|line| line.trim_end().ends_with('}'))?;
    let json = lines.get(first..=last)?.join("\n");
    parse_plain_json(json.trim(), Source::default(), limits).ok()?.as_map().cloned()
}

/// A warning is text, or a record whose shape depends on Ansible's version.
fn message(notice: &Value) -> Value {
    notice.get("event").unwrap_or(notice).get("msg").unwrap_or(notice).clone()
}
