//! Reading what a module printed.

use crate::format::parse_plain_json;
use crate::limits::Limits;
use crate::remote::Output;
use crate::remote::modules::support::{map, text, warn};
use crate::value::{Map, Origin, Value, python};

/// The module's result. None of it is ever a template.
pub(crate) fn parse_reply(output: &Output, limits: &Limits) -> Map {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let Some(mut result) = json_lines(&stdout).and_then(|json| {
        parse_plain_json(json, Origin::default().source(), limits).ok()?.as_map().cloned()
    }) else {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let cause =
            stderr.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {line}"));
        return map! {
            "failed": true,
            "msg": format!("the module gave no JSON result{}", cause.unwrap_or_default()),
            "module_stdout": text(&output.stdout, false),
            "module_stderr": text(&output.stderr, false),
            "rc": output.status,
        };
    };
    result.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with("_ansible_")));
    if !result.contains("failed") && result.get("rc").is_some_and(|rc| python::text(rc) != "0") {
        result.insert("failed", true);
    }
    if result.get("exception").is_some_and(|exception| exception.as_map().is_some()) {
        result.remove("exception");
    }
    for notices in ["warnings", "deprecations"].map(|name| result.remove(name).unwrap_or_default())
    {
        notices.children().for_each(|notice| warn(&mut result, message(notice)));
    }
    result
}

/// The lines from the first that opens an object to the last that closes one. The rest is noise.
fn json_lines(stdout: &str) -> Option<&str> {
    let starts_line =
        |at: &usize| stdout.get(..*at).is_some_and(|before| is_blank(before.rsplit('\n').next()));
    let ends_line =
        |at: &usize| stdout.get(at + 1..).is_some_and(|after| is_blank(after.split('\n').next()));
    let start = stdout.match_indices('{').map(|(at, _)| at).find(starts_line)?;
    stdout.get(start..=stdout.rmatch_indices('}').map(|(at, _)| at).find(ends_line)?)
}

fn is_blank(text: Option<&str>) -> bool {
    text.is_none_or(|text| text.trim().is_empty())
}

/// A warning is text, or a record whose shape depends on Ansible's version.
fn message(notice: &Value) -> Value {
    notice.get("event").unwrap_or(notice).get("msg").unwrap_or(notice).clone()
}
