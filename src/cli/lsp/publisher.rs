//! Turns a project's reports into the editor's diagnostics, and sends those that have changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;
use kkvars::inspect::{Code, Finding, Report, Severity};
use kkvars::value::Origin;
use kkvars::{Error, ErrorKind, Result};
use serde_json::{Value as Json, json};

use super::client::{self, Level};
use super::revision::{Revision, Target};
use super::text::words;
use crate::cli::human::some_of;

const HOW_TO_TRUST: &str = "the project's scripts and plugins don't run, so some values are \
    unknown; to allow them, add the folder to trustedFolders in the editor's settings";

#[derive(Default)]
pub struct Publisher {
    /// By URI, with the version of an open file.
    sent: HashMap<String, (Option<i64>, Vec<Json>)>,
    shown: HashSet<String>,
}

/// The diagnostics of one revision, by URI.
struct Page<'r> {
    revision: &'r Revision,
    files: BTreeMap<String, Vec<Json>>,
    /// What has no place in a file.
    messages: Vec<String>,
}

impl Publisher {
    pub fn publish(&mut self, revision: &Revision, reports: &IndexMap<Target, Result<Report>>) {
        let Page { mut files, messages, .. } = Page::new(revision, reports);
        for message in messages {
            if self.shown.insert(message.clone()) {
                client::show(Level::Warning, &message);
            }
        }
        let mut versions = HashMap::new();
        for document in revision.documents.values() {
            versions.insert(&document.uri, document.version);
            if document.root == revision.loader.root() {
                files.entry(document.uri.clone()).or_default();
            }
        }
        for uri in self.sent.keys() {
            files.entry(uri.clone()).or_default();
        }
        for (uri, diagnostics) in files {
            let news = (versions.get(&uri).copied(), diagnostics);
            if self.sent.get(&uri) != Some(&news) {
                send(&uri, news.0, &news.1);
                self.sent.insert(uri, news);
            }
        }
    }

    pub fn withdraw(&self) {
        for (uri, _) in self.sent.iter().filter(|(_, (_, diagnostics))| !diagnostics.is_empty()) {
            send(uri, None, &[]);
        }
    }
}

fn send(uri: &str, version: Option<i64>, diagnostics: &[Json]) {
    let mut params = json!({"uri": uri, "diagnostics": diagnostics});
    if let Some(version) = version {
        params["version"] = version.into();
    }
    client::notify("textDocument/publishDiagnostics", params);
}

impl<'r> Page<'r> {
    fn new(revision: &'r Revision, reports: &IndexMap<Target, Result<Report>>) -> Self {
        let mut page = Self { revision, files: BTreeMap::new(), messages: Vec::new() };
        let faults = revision.faults();
        let broken: HashSet<_> =
            faults.iter().flat_map(|it| revision.file_of(it.origin())).collect();
        let is_in_broken = |origin| revision.file_of(origin).is_some_and(|it| broken.contains(&it));
        for fault in &faults {
            page.add_error(fault);
        }

        let mut by_inventory: IndexMap<usize, Report> = IndexMap::new();
        for (target, report) in reports {
            match (report, by_inventory.get_mut(&target.inventory)) {
                (Ok(report), Some(merged)) => merged.merge(report.clone()),
                (Ok(report), None) => drop(by_inventory.insert(target.inventory, report.clone())),
                (Err(error), _) if is_in_broken(error.origin()) => {}
                (Err(error), _) => page.add_error(error),
            }
        }

        // What a broken file fails to define is its own fault, and no other file's.
        let texts: Vec<_> = broken.iter().map(|file| revision.text(file)).collect();
        let unread: HashSet<_> =
            texts.iter().flat_map(|it| words(&it.content)).map(|it| it.1).collect();
        let follows_from_fault = |finding: &Finding| {
            let mut names = [&finding.missing, &finding.variable].into_iter().flatten();
            is_in_broken(finding.origin)
                || names.any(|name| unread.contains(name.as_str()))
                || (finding.code == Code::UnreadFile && !revision.omissions.is_empty())
        };
        let locked = revision.locked_files();
        for report in by_inventory.values() {
            for finding in report.findings.iter().filter(|finding| !follows_from_fault(finding)) {
                page.add_finding(finding, &locked);
            }
            if report.unchecked.iter().any(|error| page.is_for_lack_of_trust(error)) {
                page.messages.push(HOW_TO_TRUST.to_owned());
            }
        }
        page
    }

    fn is_for_lack_of_trust(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::Refused && self.revision.loader.permissions().runs_nothing
    }

    fn add_error(&mut self, error: &Error) {
        let mut lines = vec![error.message()];
        lines.extend(error.hint());
        let mut level = Level::Error;
        if self.is_for_lack_of_trust(error) {
            lines.push(HOW_TO_TRUST);
            self.messages.push(HOW_TO_TRUST.to_owned());
            level = Level::Information;
        } else if error.kind() == ErrorKind::Vault {
            level = Level::Information;
        }
        self.add(error.origin(), None, level, "unreadable", &lines.join("\n"));
    }

    fn add_finding(&mut self, finding: &Finding, locked: &[Origin]) {
        let mut level = match finding.code.severity() {
            Severity::Error => Level::Error,
            _ => Level::Warning,
        };
        let mut lines = vec![finding.message.clone()];
        lines.extend(finding.hint.clone());
        if !locked.is_empty() && matches!(finding.code, Code::Undefined | Code::Unused) {
            // Such names are the custom in encrypted files.
            if finding.missing.as_ref().is_some_and(|name| name.contains("vault")) {
                return;
            }
            let files = some_of(locked, false, ToString::to_string);
            lines.push(format!("unless it is in {files}, which no password opens"));
            level = Level::Information;
        }
        if !finding.hosts.is_empty() {
            lines.push(format!("hosts: {}", some_of(&finding.hosts, false, ToString::to_string)));
        }
        let word = finding.missing.as_deref().or(finding.variable.as_deref());
        self.add(finding.origin, word, level, finding.code.name(), &lines.join("\n"));
    }

    fn add(&mut self, origin: Origin, word: Option<&str>, level: Level, code: &str, message: &str) {
        let revision = self.revision;
        let Some(file) = revision
            .file_of(origin)
            .filter(|file| file.is_file() || revision.documents.contains_key(file))
        else {
            let place = if origin.is_known() { format!("{origin}: ") } else { String::new() };
            return self.messages.push(place + message);
        };
        let text = revision.text(&file);
        let diagnostic = json!({
            "range": text.extent(&text.bytes_at(origin, word)),
            "severity": level as u8,
            "code": code,
            "source": "kkvars",
            "message": message,
        });
        let of_file = self.files.entry(revision.uri(&file)).or_default();
        if !of_file.contains(&diagnostic) {
            of_file.push(diagnostic);
        }
    }
}
