//! Changes references in a file's text, and no other byte.

use crate::error::{Error, Result};
use crate::format::{Event, EventKind, ScalarStyle, is_typed_when_plain, yaml_events};
use crate::value::Origin;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Edit {
    pub origin: Origin,
    pub place: Place,
    pub old: String,
    pub new: String,
    /// Whether the copy is wrong without it, rather than untidy.
    pub is_needed: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Place {
    /// The YAML scalar at the edit's line under this key, or the word `key=old` in one.
    Field(String),
    /// A string literal in Jinja.
    Quoted,
    /// The settings of an INI file.
    Settings,
}

pub(super) fn apply(text: &str, edits: &[Edit]) -> Result<String> {
    // From the bottom up, so that a scalar that loses its line breaks moves no edit that is yet to be made.
    let mut edits = Vec::from_iter(edits);
    edits.sort_by_key(|edit| std::cmp::Reverse(edit.origin));
    edits.into_iter().try_fold(text.to_owned(), |text, edit| match edit.applied(&text) {
        Some(changed) => Ok(changed),
        None if edit.is_needed => Err(edit.impossible()),
        None => Ok(text),
    })
}

impl Edit {
    pub fn impossible(&self) -> Error {
        Error::unsupported("this reference can't be rewritten in place")
            .at(self.origin)
            .with_hint("make it relative")
    }

    fn applied(&self, text: &str) -> Option<String> {
        let (old, new) = (&self.old, &self.new);
        match &self.place {
            Place::Field(key) => self.in_yaml(text, key),
            Place::Quoted => Some(["'", "\""].iter().fold(text.into(), |text, q| {
                text.replace(&format!("{q}{old}"), &format!("{q}{new}"))
            })),
            Place::Settings => {
                let changed = |line: &str| {
                    if line.starts_with(['#', ';']) { line.into() } else { line.replace(old, new) }
                };
                Some(text.split_inclusive('\n').map(changed).collect())
            }
        }
    }

    fn in_yaml(&self, text: &str, wanted: &str) -> Option<String> {
        // For each open map, its current key and whether a value is due; `None` for a list.
        let mut open: Vec<Option<(String, bool)>> = Vec::new();
        let mut changes = Vec::new();
        for event in yaml_events(text, self.origin.source()) {
            let event = event.ok()?;
            if matches!(event.kind, EventKind::MappingEnd | EventKind::SequenceEnd) {
                open.pop();
                continue;
            }
            let mut is_key = false;
            if let Some(Some((key, value_is_due))) = open.last_mut() {
                *value_is_due = !*value_is_due;
                is_key = *value_is_due;
                if let (true, EventKind::Scalar(name, _)) = (is_key, &event.kind) {
                    *key = name.to_string();
                }
            }
            // An alias may give the same text another meaning.
            let may_change = self.is_needed || event.anchor.is_none();
            match &event.kind {
                EventKind::MappingStart { .. } => open.push(Some(Default::default())),
                EventKind::SequenceStart { .. } => open.push(None),
                EventKind::Scalar(value, style)
                    if !is_key && event.origin == self.origin && may_change =>
                {
                    let key = open.iter().flatten().next_back().map_or("", |(key, _)| key);
                    let is_wanted = wanted.is_empty() || key.eq_ignore_ascii_case(wanted);
                    if let Some(changed) = self.changed(value, is_wanted, wanted) {
                        changes.push((
                            event.span.clone(),
                            respelt(text, &event, *style, value, &changed)?,
                        ));
                    }
                }
                _ => {}
            }
        }
        let mut text = (!changes.is_empty()).then(|| text.to_owned())?;
        changes.into_iter().rev().for_each(|(span, spelling)| text.replace_range(span, &spelling));
        Some(text)
    }

    fn changed(&self, value: &str, is_wanted: bool, key: &str) -> Option<String> {
        if let Some(rest) = value.strip_prefix(&self.old).filter(|_| is_wanted) {
            return (rest.is_empty() || rest.starts_with([' ', '\n']))
                .then(|| format!("{}{rest}", self.new));
        }
        ["", "'", "\""].into_iter().find_map(|quote| {
            let (before, after) = value.split_once(&format!("{key}={quote}{}{quote}", self.old))?;
            let quote = if quote.is_empty() && self.new.contains(' ') { "\"" } else { quote };
            Some(format!("{before}{key}={quote}{}{quote}{after}", self.new))
        })
    }
}

/// The source of a scalar with a new value, in the style that it had if that can hold the value.
fn respelt(text: &str, event: &Event, style: ScalarStyle, old: &str, new: &str) -> Option<String> {
    let source = text.get(event.span.clone())?;
    let is_inert = |c: char| c.is_alphanumeric() || "/._-=+@~".contains(c);
    let fits = match style {
        ScalarStyle::Plain => {
            new.chars().all(|c| is_inert(c) || old.contains(c))
                && !new.starts_with(['@', '{'])
                && !is_typed_when_plain(new)
        }
        ScalarStyle::SingleQuoted => !new.contains('\''),
        ScalarStyle::DoubleQuoted => !new.contains(['"', '\\']),
        ScalarStyle::Literal | ScalarStyle::Folded => true,
    };
    let by_line = || {
        let (mut spelling, mut rest) = (String::new(), source);
        for (old, new) in old.lines().zip(new.lines()) {
            let (before, after) = rest.split_once(old)?;
            spelling.extend([before, new]);
            rest = after;
        }
        Some(spelling + rest)
    };
    (fits && old.lines().count() == new.lines().count()).then(by_line).flatten().or_else(|| {
        let anchor = event.anchor.as_ref().map(|name| format!("&{name} ")).unwrap_or_default();
        let line_end = source.get(source.trim_end().len()..)?;
        Some(format!("{anchor}{}{line_end}", serde_json::to_string(new).ok()?))
    })
}
