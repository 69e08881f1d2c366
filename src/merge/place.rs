//! A position in a document during a merge: the rule that applies there, and the path for its errors.

use std::fmt;

use super::pattern::Segment;
use super::rules::{Policy, Rule, Rules, Settings};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{Kind, MASK, Value, VarPath, python};

pub(super) struct Place<'a> {
    rules: &'a [Rule],
    from: Option<(&'a Place<'a>, Move<'a>)>,
    /// Each rule that may still match here or below, in order, and how many of its segments are used up.
    matches: Vec<(usize, usize)>,
    /// Whether it lies in a container that is a secret as a whole.
    hidden: bool,
}

#[derive(Clone, Copy)]
enum Move<'a> {
    Key(&'a Value),
    Element(usize),
}

impl<'a> Place<'a> {
    pub fn root(rules: &'a Rules) -> Self {
        let mut root = Self { rules: &rules.list, from: None, matches: Vec::new(), hidden: false };
        (0..rules.list.len()).for_each(|rule| root.reach(rule, 0));
        root
    }

    pub fn key<'b>(&'b self, key: &'b Value) -> Place<'b> {
        self.child(Move::Key(key))
    }

    pub fn element(&self, index: usize) -> Place<'_> {
        self.child(Move::Element(index))
    }

    /// Keeps what lies here out of messages if `container` is a secret.
    #[must_use]
    pub fn within(mut self, container: &Value) -> Self {
        self.hidden |= container.is_secret();
        self
    }

    fn child<'b>(&'b self, step: Move<'b>) -> Place<'b> {
        let mut child = Place {
            rules: self.rules,
            from: Some((self, step)),
            matches: Vec::new(),
            hidden: self.hidden,
        };
        for &(rule, used) in &self.matches {
            match (self.rules[rule].path.get(used), step) {
                (Some(Segment::AnySteps), _) => child.reach(rule, used),
                (Some(Segment::Key(name)), Move::Key(key))
                    if python::text(key) == name.as_str() =>
                {
                    child.reach(rule, used + 1);
                }
                (Some(Segment::AnyKey), Move::Key(_))
                | (Some(Segment::Element), Move::Element(_)) => {
                    child.reach(rule, used + 1);
                }
                _ => {}
            }
        }
        child
    }

    fn reach(&mut self, rule: usize, first: usize) {
        let skippable = self.rules[rule]
            .path
            .iter()
            .skip(first)
            .take_while(|next| **next == Segment::AnySteps)
            .count();
        for used in first..=first + skippable {
            // Matches arrive in order, so this is enough to keep out repeats.
            if self.matches.last().is_none_or(|last| *last < (rule, used)) {
                self.matches.push((rule, used));
            }
        }
    }

    /// The rules whose whole path matches, the last first.
    fn matching(&self) -> impl Iterator<Item = &'a Rule> {
        let rules = self.rules;
        self.matches
            .iter()
            .rev()
            .filter_map(move |&(rule, used)| rules.get(rule).filter(|it| it.path.len() == used))
    }

    fn rule(&self) -> Option<&'a Rule> {
        self.matching().find(|rule| rule.policy.is_some())
    }

    fn setting(&self, read: fn(&Settings) -> Option<bool>) -> bool {
        let defaults = self.matching().filter(|rule| rule.policy.is_none());
        self.rule()
            .into_iter()
            .chain(defaults)
            .find_map(|rule| read(&rule.settings))
            .unwrap_or(false)
    }

    pub fn deletes_nulls(&self) -> bool {
        self.setting(|settings| settings.delete_nulls)
    }

    pub fn ignores_empty(&self) -> bool {
        self.setting(|settings| settings.ignore_empty)
    }

    /// How `patch` combines with `base` here, and the base if it has a say in the result. A rule for lists on anything
    /// else is an error, unless its path ends in `**` and so means each list below.
    pub fn policy<'v>(
        &self,
        base: Option<&'v Value>,
        patch: &Value,
    ) -> Result<(&'a Policy, Option<&'v Value>)> {
        let rule = self.rule();
        let policy = rule.and_then(|rule| rule.policy.as_ref()).unwrap_or(&Policy::Deep);
        let base = base.filter(|base| !base.is_null() && *policy != Policy::Replace);
        if policy.merges_lists() && !patch.is_null() {
            let lists_only = rule.is_some_and(|rule| rule.path.last() == Some(&Segment::AnySteps));
            if patch.as_list().is_some() || !lists_only {
                let base = base.map(Value::defined).transpose()?;
                return match [patch].into_iter().chain(base).find(|side| side.as_list().is_none()) {
                    Some(_) if lists_only => Ok((policy, None)),
                    Some(wrong) => {
                        let message = format!(
                            "the {} rule needs a list, but this is {}",
                            policy.name(),
                            sort(wrong)
                        );
                        Err(self.error(wrong, message))
                    }
                    None => Ok((policy, base)),
                };
            }
        }
        Ok((&Policy::Deep, base))
    }

    pub fn error(&self, culprit: &Value, message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Merge, format!("{self}: {message}")).at(culprit.origin())
    }

    /// A part of `container`, which lies here, as a message may quote it.
    pub fn quote(&self, container: &Value, part: &Value) -> String {
        format!("{:?}", part.clone().secret_if(self.hidden || container.is_secret()))
    }

    fn write_path(&self, out: &mut String) {
        let Some((parent, step)) = self.from else { return };
        parent.write_path(out);
        let text = match step {
            Move::Element(index) => format!("[{index}]"),
            Move::Key(_) if self.hidden => MASK.to_owned(),
            Move::Key(key) => VarPath::variable(key.to_string()).to_string(),
        };
        out.extend([if out.is_empty() || text.starts_with('[') { "" } else { "." }, &text]);
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut path = String::new();
        self.write_path(&mut path);
        f.write_str(if path.is_empty() { "the document" } else { &path })
    }
}

/// What sort of value it is, for a message.
pub(super) fn sort(value: &Value) -> &'static str {
    match value.kind() {
        Kind::Null => "null",
        Kind::Map(_) => "a map",
        Kind::List(_) => "a list",
        Kind::Bool(_) => "a boolean",
        Kind::Int(_) | Kind::BigInt(_) | Kind::Float(_) => "a number",
        Kind::Str(_) | Kind::Template(_) => "text",
        _ => "a single value",
    }
}
