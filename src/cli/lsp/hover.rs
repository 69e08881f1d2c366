//! The value at a place, grouped by hosts, with where it comes from.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use kkvars::inspect::{Candidate, Explanation, Holder, Reading, Role};
use kkvars::loader::Loader;
use kkvars::{Error, ErrorKind, Map, Value};
use serde_json::{Value as Json, json};

use super::symbol::{Cursor, Symbol};
use crate::cli::human::{count, inline, shortened, some_of, visible};

const MOST_GROUPS: usize = 12;
const MOST_LINES: usize = 30;
const WIDEST_LINE: usize = 200;
/// A longer value is written in block style.
const WIDEST_INLINE: usize = 60;

pub fn answer(cursor: &Cursor) -> anyhow::Result<Json> {
    let Some(symbol) = cursor.symbol() else { return Ok(Json::Null) };
    let mut blocks = match cursor.read(&symbol) {
        Ok(reading) if is_set_by_module(&symbol, &reading) => return Ok(Json::Null),
        Ok(reading) => {
            let mut blocks = groups(&symbol, &reading, &cursor.revision.loader);
            blocks.push(footer(cursor, &reading));
            blocks
        }
        Err(error) => {
            vec![vec![format!("# {} {}", symbol.path, trouble(&error, &cursor.revision.loader))]]
        }
    };
    blocks.retain(|lines| !lines.is_empty());
    let tidy = |line: &String| shortened(&visible(line), WIDEST_LINE).into_owned();
    let blocks: Vec<_> =
        blocks.iter().map(|lines| lines.iter().map(tidy).collect::<Vec<_>>().join("\n")).collect();
    Ok(json!({
        "contents": {"kind": "markdown", "value": fenced(&blocks.join("\n\n"))},
        "range": cursor.text.extent(&symbol.bytes),
    }))
}

/// All of a hover is one block of code, so that nothing in it is taken for Markdown.
fn fenced(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}yaml\n{text}\n{fence}")
}

/// Whether it is one of the variables that `template` adds while it renders a file.
fn is_set_by_module(Symbol { reference, .. }: &Symbol, reading: &Reading) -> bool {
    reference.holder == Holder::Template
        && (reference.name == "ansible_managed" || reference.name.starts_with("template_"))
        && reading.values.iter().all(|found| found.definitions.is_empty())
}

/// The hosts that agree on the value and on its source make one group.
fn groups(symbol: &Symbol, reading: &Reading, loader: &Loader) -> Vec<Vec<String>> {
    let mut hosts_of: IndexMap<_, IndexSet<&str>> = IndexMap::new();
    for found in &reading.values {
        let mut lines = sources(found, symbol);
        lines.extend(value_lines(found, loader));
        hosts_of.entry(lines).or_default().insert(&found.host);
    }
    let left_out = hosts_of.len().saturating_sub(MOST_GROUPS);
    let mut groups = Vec::new();
    for (mut lines, hosts) in hosts_of.into_iter().take(MOST_GROUPS) {
        let hosts: Vec<_> = hosts.into_iter().collect();
        lines.insert(0, format!("# {}", some_of(&hosts, false, ToString::to_string)));
        groups.push(lines);
    }
    if left_out > 0 {
        groups.push(vec![format!("# and {}", count(left_out, "other value"))]);
    }
    groups
}

fn sources(found: &Explanation, symbol: &Symbol) -> Vec<String> {
    let is_here = |candidate: &Candidate| {
        symbol.reference.is_definition
            && candidate.origin.source() == symbol.reference.origin.source()
            && candidate.origin >= symbol.reference.origin
    };
    let mut lines = Vec::new();
    for candidate in &found.definitions {
        let verb = match candidate.role {
            Role::Wins => "from",
            Role::Merges => "merged over",
            Role::Loses if is_here(candidate) => "overrides",
            Role::Loses => continue,
        };
        lines.push(if candidate.origin.is_known() {
            format!("# {verb} {} ({})", candidate.origin, candidate.rank.name())
        } else {
            format!("# {verb} {}", candidate.rank.name())
        });
    }
    lines
}

fn value_lines(found: &Explanation, loader: &Loader) -> Vec<String> {
    let path = found.path.to_string();
    let value = match &found.value {
        Ok(value) => value.masked(),
        Err(error) if is_missing(error, found) => return vec![format!("# {path} is undefined")],
        Err(error) => return vec![format!("# {path} {}", trouble(error, loader))],
    };
    let on_one_line = inline(&value);
    let is_text_of_one_line = value.as_str().is_some_and(|text| !text.contains('\n'));
    if on_one_line.len() <= WIDEST_INLINE || is_text_of_one_line {
        return vec![format!("{path}: {on_one_line}")];
    }
    let mut text = String::new();
    kkvars::format::write_yaml(&mut text, &Value::from(Map::from_iter([(path, value)])));
    let mut lines: Vec<_> = text.lines().take(MOST_LINES).map(String::from).collect();
    let left_out = text.lines().count() - lines.len();
    if left_out > 0 {
        lines.push(format!("# and {}", count(left_out, "more line")));
    }
    lines
}

fn is_missing(error: &Error, found: &Explanation) -> bool {
    error.missing_variable() == Some(found.path.name()) && found.definitions.is_empty()
}

fn trouble(error: &Error, loader: &Loader) -> String {
    let message = error.message();
    match error.kind() {
        ErrorKind::Unknown => format!("is unknown: {message}"),
        ErrorKind::Vault => format!("is encrypted: {message}"),
        ErrorKind::Refused if loader.permissions().runs_nothing => {
            format!("is unknown in a folder that isn't among trustedFolders: {message}")
        }
        _ if error.origin().is_known() => format!("fails at {}: {message}", error.origin()),
        _ => format!("fails: {message}"),
    }
}

/// When and where the values hold, and what was left out that could change them.
fn footer(cursor: &Cursor, reading: &Reading) -> Vec<String> {
    let (revision, target) = (cursor.revision, cursor.target);
    let name = |path: &Path| revision.loader.source(path).short_name().unwrap_or_default();
    let mut parts = Vec::new();
    if !reading.moment.is_empty() {
        parts.push(reading.moment.clone());
    }
    if let Some(playbook) = target.playbook {
        parts.push(format!("in {}", name(&revision.layout.playbooks[playbook])));
    }
    if revision.layout.inventories.len() > 1 {
        let sources = &revision.layout.inventories[target.inventory];
        parts.push(format!("on {}", some_of(sources, true, |source| name(source.as_ref()))));
    }
    let mut lines = Vec::new();
    if !parts.is_empty() {
        lines.push(format!("# {}", parts.join(", ")));
    }
    if reading.is_cut {
        lines.push("# a host comes here more often than is shown".to_owned());
    }
    for fault in revision.faults() {
        lines.push(format!("# without {}: {}", fault.origin(), fault.message()));
    }
    for file in revision.locked_files() {
        lines.push(format!("# without {file}, which no password opens"));
    }
    lines
}
