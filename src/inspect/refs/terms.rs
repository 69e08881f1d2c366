//! The names in a project's files that are no variables: keys, groups and plugins.

use super::reader::Reader;
use crate::error::PluginKind;
use crate::template::VariableRead;
use crate::value::{Origin, Step, Value};

#[derive(Clone)]
pub(in crate::inspect) struct Term {
    pub kind: TermKind,
    pub text: String,
    pub origin: Origin,
}

#[derive(Clone, PartialEq)]
pub(in crate::inspect) enum TermKind {
    /// A key that a template reads in this variable, at any depth.
    Key { variable: String },
    /// A key of `groups`, what is looked for in `group_names`, or a plain name in a play's `hosts`.
    Group,
    /// A filter, a test or a lookup.
    Plugin(PluginKind),
}

impl Reader<'_> {
    /// What is in an encrypted file must not be quoted.
    pub(super) fn term(&mut self, kind: TermKind, text: &str, origin: Origin) {
        if !self.is_secret {
            self.found.terms.push(Term { kind, text: text.to_owned(), origin });
        }
    }

    pub(super) fn keys_read(&mut self, read: &VariableRead, origin: Origin) {
        let variable = read.name.text().unwrap_or_default();
        for step in read.keys.iter().flatten() {
            let Step::Key(key) = step else { continue };
            let kind = match variable {
                "groups" => TermKind::Group,
                _ => TermKind::Key { variable: variable.to_owned() },
            };
            self.term(kind, key, origin);
        }
    }

    /// The keys of every map in `value`.
    pub(super) fn keys_written(&mut self, value: &Value) {
        if self.is_secret {
            return;
        }
        if let Some(map) = value.as_map() {
            self.found.keys.extend(map.names().map(String::from));
        }
        for child in value.children() {
            self.keys_written(child);
        }
    }

    /// Projects show their optional variables as `# name: example`.
    pub(super) fn keys_commented_out(&mut self) {
        if self.is_secret {
            return;
        }
        for comment in self.text.lines().filter_map(|line| line.trim_start().strip_prefix('#')) {
            if let Some((key, _)) = comment.trim_start_matches(['#', ' ', '-']).split_once(':')
                && !key.contains(' ')
            {
                self.found.keys.push(key.to_owned());
            }
        }
    }

    pub(super) fn host_pattern(&mut self, hosts: &Value) {
        for pattern in hosts.one_or_many().iter().filter(|pattern| !pattern.is_pending()) {
            for term in pattern.as_str().unwrap_or_default().split([':', ',']) {
                let name = term.trim().trim_start_matches(['!', '&']);
                if name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter)) {
                    self.term(TermKind::Group, name, pattern.origin());
                }
            }
        }
    }
}
