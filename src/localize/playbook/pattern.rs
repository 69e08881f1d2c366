//! Paths with gaps, where a part of a template isn't known yet.

use crate::store::Scope;
use crate::template::{Form, Part, Template};
use crate::value::{Origin, Value};

/// Stands for what is not known. No path has it.
const GAP: char = '\0';

pub(super) struct Pattern(String);

impl Pattern {
    pub fn anything() -> Self {
        Self(GAP.into())
    }

    pub fn of_template(written: &Value, scope: &Scope) -> Self {
        Self::of_parts(&parts(written, scope), scope)
    }

    /// Of a sum such as `role_path + '/files/' + name`, the terms that are known.
    pub fn of_parts(parts: &[Part], scope: &Scope) -> Self {
        let mut pattern = String::new();
        for part in parts {
            match part {
                Part::Text(text) => pattern.push_str(text),
                Part::Expression(source) => match scope.evaluate(source, Origin::default()) {
                    // Warnings quote the pattern.
                    Ok(value) if !value.holds_secret() => pattern.push_str(&value.text()),
                    _ => pattern.push(GAP),
                },
                Part::Unknown => pattern.push(GAP),
            }
        }
        Self(pattern)
    }

    pub fn first_word(self) -> Self {
        Self(self.0.split_whitespace().next().unwrap_or_default().into())
    }

    /// The path, if it has no gap.
    pub fn known(&self) -> Option<&str> {
        if self.0.contains(GAP) { None } else { Some(&self.0) }
    }

    pub fn is_all_gaps(&self) -> bool {
        self.0.chars().all(|c| c == GAP)
    }

    /// The folder that is known, and what is asked of the names in it.
    pub fn split(&self) -> (&str, glob::Pattern) {
        let known = self.0.split(GAP).next().unwrap_or_default();
        let (folder, rest) = self.0.split_at(known.rfind('/').map_or(0, |slash| slash + 1));
        let mut wildcard = Vec::from_iter(rest.split(GAP).map(glob::Pattern::escape)).join("*");
        // To `glob`, two stars mean something else.
        while wildcard.contains("**") {
            wildcard = wildcard.replace("**", "*");
        }
        (folder, glob::Pattern::new(&wildcard).unwrap_or_default())
    }
}

/// The pieces of the text that `written` comes to.
pub(super) fn parts(written: &Value, scope: &Scope) -> Vec<Part> {
    let Some(source) = written.as_written() else { return vec![Part::Unknown] };
    if !written.is_pending() {
        return vec![Part::Text(source.clone())];
    }
    match Template::references(source, Form::Inline, scope.snapshot().loader()) {
        Ok(references) => references.output,
        Err(_) => vec![Part::Unknown],
    }
}
