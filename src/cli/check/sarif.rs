//! Findings as SARIF 2.1.0, which code review tools read.

use std::path::Path;

use kkvars::inspect::{Code, Finding};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::cli::human::some_of;

const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn log(findings: &[Finding]) -> Value {
    let rule = |code: &Code| {
        json!({
            "id": code.name(),
            "shortDescription": {"text": code.summary()},
            "defaultConfiguration": {"level": code.severity().name()},
        })
    };
    let rules: Vec<_> = Code::ALL.iter().map(rule).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "kkvars", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "results": findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(finding: &Finding) -> Value {
    let hosts = (!finding.hosts.is_empty())
        .then(|| format!("hosts: {}", some_of(&finding.hosts, false, ToString::to_string)));
    let variable = finding.variable.as_ref().map(|name| format!("variable: {name}"));
    let lines: Vec<_> = [Some(finding.message.clone()), variable, hosts, finding.hint.clone()]
        .into_iter()
        .flatten()
        .collect();
    json!({
        "ruleId": finding.code.name(),
        "level": finding.code.severity().name(),
        // In a message, brackets would start a link.
        "message": {"text": lines.join("\n").replace('[', r"\[").replace(']', r"\]")},
        "locations": Vec::from_iter(location(finding)),
        "properties": {"variable": finding.variable, "hosts": finding.hosts.iter().map(|host| host.as_str()).collect::<Vec<_>>()},
    })
}

/// None for a source such as `--extra-vars`.
fn location(finding: &Finding) -> Option<Value> {
    let source = finding.origin.source();
    let file = source.short_name().filter(|_| source.name().is_some_and(|path| path.is_file()))?;
    let scheme = if Path::new(&file).is_absolute() { "file://" } else { "" };
    Some(json!({
        "physicalLocation": {
            "artifactLocation": {"uri": format!("{scheme}{}", utf8_percent_encode(&file, RESERVED))},
            "region": {"startLine": finding.origin.line().unwrap_or(1)},
        },
    }))
}
