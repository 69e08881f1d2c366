//! Findings as SARIF 2.1.0, within what GitHub's code scanning accepts.

use std::path::{Path, PathBuf};

use kkvars::inspect::{Code, Finding};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use crate::cli::human::{count, some_of};

/// Code scanning refuses a run with more results.
const MOST_RESULTS: usize = 25_000;
/// It also refuses a log over 10 MB when compressed, which a large fleet's names would fill.
const MOST_HOSTS: usize = 100;

const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub struct Log {
    /// The top of the repository, from which readers take a relative path.
    top: PathBuf,
    /// The file that stands in for a source such as `--extra-vars`. Every result needs one.
    stand_in: PathBuf,
    /// Whether every result and host is listed, even if code scanning would refuse that.
    full: bool,
}

impl Log {
    /// A log for the project at `root`, whose inventory was read from `inventory_files`.
    pub fn new(root: &Path, inventory_files: &[PathBuf], full: bool) -> Self {
        let top = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
        let stand_in = match inventory_files.iter().find(|file| file.starts_with(top)) {
            Some(file) => file.clone(),
            None => root.join("kkvars.yml"),
        };
        Self { top: top.to_owned(), stand_in, full }
    }

    pub fn to_json(&self, findings: &[Finding]) -> Value {
        let rules: Vec<Value> = Code::ALL.iter().copied().map(rule).collect();
        // Errors come first, so it is warnings that go.
        let kept = if self.full { findings.len() } else { findings.len().min(MOST_RESULTS) };
        let results: Vec<Value> =
            findings[..kept].iter().map(|finding| self.result(finding)).collect();
        let mut run = json!({
            "tool": {
                "driver": {"name": "kkvars", "version": env!("CARGO_PKG_VERSION"), "rules": rules},
            },
            "results": results,
        });
        if kept < findings.len() {
            let rest = count(findings.len() - kept, "more finding");
            let note = json!({"message": {"text": format!("{rest} would not fit; use --full")}});
            run["invocations"] =
                json!([{"executionSuccessful": true, "toolExecutionNotifications": [note]}]);
        }
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [run],
        })
    }

    fn result(&self, finding: &Finding) -> Value {
        let mut lines = vec![finding.message.clone()];
        let location = match finding.origin.source().name() {
            Some(file) if file.is_absolute() && file.is_file() => {
                self.location(&file, finding.origin.line().unwrap_or(1))
            }
            _ => {
                lines.push(format!("source: {}", finding.origin));
                self.location(&self.stand_in, 1)
            }
        };
        if let Some(variable) = &finding.variable {
            lines.push(format!("variable: {variable}"));
        }
        if !finding.hosts.is_empty() {
            lines.push(format!("hosts: {}", some_of(&finding.hosts, false, ToString::to_string)));
        }
        if let Some(hint) = &finding.hint {
            lines.push(hint.clone());
        }
        let most_hosts = if self.full { usize::MAX } else { MOST_HOSTS };
        let hosts: Vec<&str> =
            finding.hosts.iter().take(most_hosts).map(|host| host.as_str()).collect();
        json!({
            "ruleId": finding.code.name(),
            "level": finding.code.severity().name(),
            "message": {"text": literal(&lines.join("\n"))},
            "locations": [location],
            "properties": {
                "variable": finding.variable,
                "hosts": hosts,
                "hostCount": finding.hosts.len(),
            },
        })
    }

    fn location(&self, file: &Path, line: usize) -> Value {
        let encoded =
            |path: &Path| percent_encode(path.as_os_str().as_encoded_bytes(), RESERVED).to_string();
        let uri = match file.strip_prefix(&self.top) {
            Ok(relative) => encoded(relative),
            Err(_) => format!("file://{}", encoded(file)),
        };
        json!({
            "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
        })
    }
}

fn rule(code: Code) -> Value {
    let summary = json!({"text": code.summary()});
    json!({
        "id": code.name(),
        "shortDescription": summary,
        "fullDescription": summary,
        "help": summary,
        "defaultConfiguration": {"level": code.severity().name()},
    })
}

/// In a message, `{0}` is a placeholder and `[text](target)` is a link.
fn literal(text: &str) -> String {
    let text = text.replace('{', "{{").replace('}', "}}");
    if !text.contains("](") {
        return text;
    }
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]")
}
