//! Changes references in a file's text, and no other byte.

use std::cmp::Reverse;

use crate::error::{Error, Result};
use crate::format::{Event, EventKind, ScalarStyle, is_typed_when_plain, yaml_events};
use crate::value::Origin;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Edit {
    pub origin: Origin,
    pub target: EditTarget,
    pub old: String,
    pub new: String,
    /// Whether the copy is wrong without it, rather than untidy.
    pub is_needed: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum EditTarget {
    /// The YAML scalar at the edit's line under this key, or the word `key=old` in one. An empty
    /// key stands for any.
    Field(String),
    /// The start of a string literal in Jinja.
    Quoted,
    /// The settings of an INI file.
    Settings,
}

pub(super) fn apply(text: &str, edits: &[Edit]) -> Result<String> {
    // From the bottom up, so that a scalar that loses its line breaks moves no edit that is yet to
    // be made.
    let mut edits = Vec::from_iter(edits);
    edits.sort_by_key(|edit| Reverse(edit.origin));
    let mut text = text.to_owned();
    for edit in edits {
        match edit.applied(&text) {
            Some(changed) => text = changed,
            None if edit.is_needed => {
                let error = Error::unsupported("this reference can't be rewritten in place");
                return Err(error.at(edit.origin).with_hint("make it relative"));
            }
            None => {}
        }
    }
    Ok(text)
}

impl Edit {
    /// `None` if the edit can't be made.
    fn applied(&self, text: &str) -> Option<String> {
        let Self { old, new, .. } = self;
        match &self.target {
            EditTarget::Field(key) => self.in_yaml(text, key),
            EditTarget::Quoted => {
                let text = text.replace(&format!("'{old}"), &format!("'{new}"));
                Some(text.replace(&format!("\"{old}"), &format!("\"{new}")))
            }
            EditTarget::Settings => {
                let changed = |line: &str| {
                    if line.starts_with(['#', ';']) { line.into() } else { line.replace(old, new) }
                };
                Some(text.split_inclusive('\n').map(changed).collect())
            }
        }
    }

    fn in_yaml(&self, text: &str, wanted_key: &str) -> Option<String> {
        let mut keys = Keys::default();
        let mut changes = Vec::new();
        for event in yaml_events(text, self.origin.source()) {
            let event = event.ok()?;
            let is_key = keys.advance(&event.kind);
            let EventKind::Scalar(value, style) = &event.kind else { continue };
            // An alias may give the same text another meaning.
            let may_change = self.is_needed || event.anchor.is_none();
            if is_key || event.origin != self.origin || !may_change {
                continue;
            }
            let is_wanted =
                wanted_key.is_empty() || keys.current().eq_ignore_ascii_case(wanted_key);
            let changed = match value.strip_prefix(&self.old) {
                Some(rest) if is_wanted => self.as_first_word(rest),
                _ => self.as_argument(value, wanted_key),
            };
            if let Some(changed) = changed {
                let spelling = respelt(text, &event, *style, value, &changed)?;
                changes.push((event.span.clone(), spelling));
            }
        }
        if changes.is_empty() {
            return None;
        }
        let mut text = text.to_owned();
        for (span, spelling) in changes.into_iter().rev() {
            text.replace_range(span, &spelling);
        }
        Some(text)
    }

    /// The new value of a scalar in which `rest` follows the old path.
    fn as_first_word(&self, rest: &str) -> Option<String> {
        if rest.is_empty() || rest.starts_with([' ', '\n']) {
            return Some(format!("{}{rest}", self.new));
        }
        None
    }

    /// The new value of a scalar that has `key=old` in it.
    fn as_argument(&self, value: &str, key: &str) -> Option<String> {
        for quote in ["", "'", "\""] {
            let word = format!("{key}={quote}{}{quote}", self.old);
            if let Some((before, after)) = value.split_once(&word) {
                let quote = if quote.is_empty() && self.new.contains(' ') { "\"" } else { quote };
                return Some(format!("{before}{key}={quote}{}{quote}{after}", self.new));
            }
        }
        None
    }
}

/// Tells which key a stream of YAML events is under.
#[derive(Default)]
struct Keys(Vec<Container>);

enum Container {
    List,
    Map { key: String, value_is_due: bool },
}

impl Keys {
    /// Takes the next event, and tells whether it is a key.
    fn advance(&mut self, event: &EventKind) -> bool {
        if matches!(event, EventKind::MappingEnd | EventKind::SequenceEnd) {
            self.0.pop();
            return false;
        }
        let mut is_key = false;
        if let Some(Container::Map { key, value_is_due }) = self.0.last_mut() {
            is_key = !*value_is_due;
            *value_is_due = is_key;
            if is_key && let EventKind::Scalar(name, _) = event {
                *key = name.to_string();
            }
        }
        match event {
            EventKind::MappingStart { .. } => {
                self.0.push(Container::Map { key: String::new(), value_is_due: false });
            }
            EventKind::SequenceStart { .. } => self.0.push(Container::List),
            _ => {}
        }
        is_key
    }

    /// The last key of the nearest map.
    fn current(&self) -> &str {
        for container in self.0.iter().rev() {
            if let Container::Map { key, .. } = container {
                return key;
            }
        }
        ""
    }
}

/// The source of a scalar with a new value, in the style that it had if that can hold the value.
fn respelt(text: &str, event: &Event, style: ScalarStyle, old: &str, new: &str) -> Option<String> {
    let source = text.get(event.span.clone())?;
    if can_hold(style, old, new)
        && let Some(spelling) = replaced_by_line(source, old, new)
    {
        return Some(spelling);
    }
    let anchor = event.anchor.as_ref().map(|name| format!("&{name} ")).unwrap_or_default();
    let line_end = source.get(source.trim_end().len()..)?;
    Some(format!("{anchor}{}{line_end}", serde_json::Value::from(new)))
}

fn can_hold(style: ScalarStyle, old: &str, new: &str) -> bool {
    let is_inert = |c: char| c.is_alphanumeric() || "/._-=+@~".contains(c);
    match style {
        ScalarStyle::Plain => {
            new.chars().all(|c| is_inert(c) || old.contains(c))
                && !new.starts_with(['@', '{'])
                && !is_typed_when_plain(new)
        }
        ScalarStyle::SingleQuoted => !new.contains('\''),
        ScalarStyle::DoubleQuoted => !new.contains(['"', '\\']),
        ScalarStyle::Literal | ScalarStyle::Folded => true,
    }
}

/// Line by line, which keeps quotes and indentation. `None` if the source spells `old` otherwise.
fn replaced_by_line(source: &str, old: &str, new: &str) -> Option<String> {
    if old.lines().count() != new.lines().count() {
        return None;
    }
    let mut spelling = String::new();
    let mut rest = source;
    for (old_line, new_line) in old.lines().zip(new.lines()) {
        let (before, after) = rest.split_once(old_line)?;
        spelling.extend([before, new_line]);
        rest = after;
    }
    Some(spelling + rest)
}
