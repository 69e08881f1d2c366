//! The names and keys that fit at a position.
//!
//! What is being typed seldom parses, so this goes by the text before the position.

use indexmap::IndexMap;
use kkvars::VarPath;
use kkvars::inspect::Holder;
use kkvars::value::Step;
use serde_json::{Value as Json, json};

use super::symbol::Cursor;
use super::text::is_in_name;
use crate::cli::human::{inline, shortened};

/// The protocol's `CompletionItemKind`s.
const FIELD: u8 = 5;
const VARIABLE: u8 = 6;
const WIDEST_DETAIL: usize = 60;

/// The keywords whose values are expressions without braces.
const CONDITIONS: [&str; 7] =
    ["when", "changed_when", "failed_when", "until", "break_when", "that", "var"];

pub fn answer(cursor: &Cursor) -> anyhow::Result<Json> {
    let typed = &cursor.text.content[..cursor.offset];
    let before = typed.trim_end_matches(is_in_name);
    let wanted = if is_in_expression(cursor, before) {
        wanted_in_expression(before)
    } else {
        wanted_as_key(cursor, before)
    };
    let (kind, choices) = match wanted {
        Wanted::Nothing => return Ok(json!([])),
        Wanted::Name => (VARIABLE, names(cursor)),
        Wanted::Key { of, after_dot } => (FIELD, keys(cursor, &of, after_dot)),
    };
    let range = cursor.text.extent(&(before.len()..cursor.offset));
    let item = |(label, detail): (String, Option<String>)| {
        let mut item =
            json!({"label": label, "kind": kind, "textEdit": {"range": range, "newText": label}});
        if let Some(detail) = detail {
            item["detail"] = detail.into();
        }
        item
    };
    Ok(choices.into_iter().map(item).collect())
}

enum Wanted {
    Nothing,
    Name,
    Key { of: VarPath, after_dot: bool },
}

fn is_in_expression(cursor: &Cursor, before: &str) -> bool {
    let last = |marks: [&str; 2]| marks.iter().filter_map(|mark| before.rfind(mark)).max();
    last(["{{", "{%"]) > last(["}}", "%}"])
        || keys_above(cursor, before).first().is_some_and(|key| CONDITIONS.contains(key))
}

/// The YAML keys that lead to the end of `before`, by their indentation, the innermost first.
fn keys_above<'t>(cursor: &Cursor, before: &'t str) -> Vec<&'t str> {
    let line_start = cursor.text.line(cursor.line - 1).start.min(before.len());
    let (earlier, own) = before.split_at(line_start);
    let mut keys = Vec::from_iter(key_of(own));
    let mut least = indent_of(own);
    for line in earlier.lines().rev().filter(|line| !line.trim_start().starts_with('#')) {
        if !line.trim().is_empty() && indent_of(line) < least {
            least = indent_of(line);
            keys.extend(key_of(line));
        }
    }
    keys
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '-']).len()
}

fn key_of(line: &str) -> Option<&str> {
    let (key, _) = line[indent_of(line)..].split_once(':')?;
    if key.chars().all(|letter| is_in_name(letter) || letter == '.') { Some(key) } else { None }
}

fn wanted_in_expression(before: &str) -> Wanted {
    let (owner, after_dot) = if let Some(owner) = before.strip_suffix('.') {
        (owner, true)
    } else if let Some(owner) = before.strip_suffix("['").or(before.strip_suffix("[\"")) {
        (owner, false)
    } else if before.trim_end().ends_with('|') || before.ends_with(['\'', '"']) {
        return Wanted::Nothing;
    } else {
        return Wanted::Name;
    };
    // Go's templates write `.name` and `$.name`.
    let mut path = path_at_end(owner).trim_start_matches('.');
    if let Some(rest) = path.strip_prefix("hostvars[") {
        path = after_bracket(rest).trim_start_matches('.');
    }
    if (path.is_empty() && !owner.ends_with(')')) || path == "vars" {
        return Wanted::Name;
    }
    match path.parse() {
        Ok(of) => Wanted::Key { of, after_dot },
        Err(_) => Wanted::Nothing,
    }
}

/// The names, dots and brackets with which `text` ends.
fn path_at_end(text: &str) -> &str {
    let mut depth = 0;
    for (at, letter) in text.char_indices().rev() {
        match letter {
            ']' => depth += 1,
            '[' if depth > 0 => depth -= 1,
            _ if letter != '\n' && (depth > 0 || letter == '.' || is_in_name(letter)) => {}
            _ => return &text[at + letter.len_utf8()..],
        }
    }
    text
}

/// What follows the bracket that closes an open one.
fn after_bracket(text: &str) -> &str {
    let mut depth = 0;
    for (at, letter) in text.char_indices() {
        match letter {
            '[' => depth += 1,
            ']' if depth == 0 => return &text[at + 1..],
            ']' => depth -= 1,
            _ => {}
        }
    }
    ""
}

/// Where variables are defined, a key may be the name of one to override, or a key of one.
fn wanted_as_key(cursor: &Cursor, before: &str) -> Wanted {
    let line = &before[cursor.text.line(cursor.line - 1).start.min(before.len())..];
    let is_template = cursor.view.references().iter().any(|it| it.holder == Holder::Template);
    if !line.trim().is_empty() || is_template {
        return Wanted::Nothing;
    }
    let mut keys = keys_above(cursor, before);
    let is_list = cursor.text.content.lines().any(|line| line.starts_with("- "));
    match keys.iter().position(|key| *key == "vars" || key.ends_with("set_fact")) {
        Some(holder) => keys.truncate(holder),
        None if is_list => return Wanted::Nothing,
        None => {}
    }
    let Some(name) = keys.pop() else { return Wanted::Name };
    let steps = keys.into_iter().rev().map(|key| Step::Key(key.into()));
    let of = steps.fold(VarPath::variable(name), |path, step| path.join(step));
    Wanted::Key { of, after_dot: false }
}

/// All that the project defines, with the place of one definition, and the rest of those in scope.
fn names(cursor: &Cursor) -> IndexMap<String, Option<String>> {
    let mut names = IndexMap::new();
    for found in cursor.revision.references() {
        if found.is_definition && !found.name.contains('*') {
            names.entry(found.name.clone()).or_insert_with(|| Some(found.origin.to_string()));
        }
    }
    let in_scope = cursor.view.names(cursor.line);
    for name in in_scope.iter().map(|name| name.as_str()).chain(["groups", "hostvars"]) {
        names.entry(name.to_owned()).or_default();
    }
    names.sort_keys();
    names
}

/// Those that the value has on any host, with one host's item. If a part of the value fails, and
/// where it is being overridden, its definitions still tell.
fn keys(cursor: &Cursor, path: &VarPath, after_dot: bool) -> IndexMap<String, Option<String>> {
    let mut keys = IndexMap::new();
    let Ok(reading) = cursor.view.read(cursor.line, path, None) else { return keys };
    let is_definition = !is_in_expression(cursor, &cursor.text.content[..cursor.offset]);
    for found in &reading.values {
        let mut maps = Vec::from_iter(found.value.as_ref().ok());
        if maps.is_empty() || is_definition {
            maps.extend(found.definitions.iter().filter_map(|candidate| candidate.raw.as_ref()));
        }
        for masked in maps.into_iter().map(|map| map.masked()) {
            for (key, item) in masked.as_map().into_iter().flat_map(|map| map.iter()) {
                let key = key.shown();
                if !after_dot || key.chars().all(is_in_name) {
                    let detail = || Some(shortened(&inline(item), WIDEST_DETAIL).into_owned());
                    keys.entry(key).or_insert_with(detail);
                }
            }
        }
    }
    keys
}
