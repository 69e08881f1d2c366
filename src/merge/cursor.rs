//! A position in a document during a merge: the rule that applies there, and the path for its
//! errors.

use std::fmt;

use super::pattern::Segment;
use super::rules::{Policy, Rule, Rules, Settings};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{Kind, MASK, Value, VarPath};

pub(super) struct MergeCursor<'a> {
    rules: &'a [Rule],
    parent: Option<(&'a MergeCursor<'a>, Step<'a>)>,
    /// How far the paths that may still match, here or below, have got. In order, without repeats.
    progress: Vec<Progress>,
    /// Whether it lies in a container that is a secret as a whole.
    is_secret: bool,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a Value),
    Element(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    rule: usize,
    /// How many segments of the rule's path have matched.
    matched: usize,
}

impl Progress {
    fn advanced(self) -> Self {
        Self { matched: self.matched + 1, ..self }
    }
}

impl<'a> MergeCursor<'a> {
    pub fn root(rules: &'a Rules) -> Self {
        let mut root =
            Self { rules: &rules.list, parent: None, progress: Vec::new(), is_secret: false };
        for rule in 0..rules.list.len() {
            root.reach(Progress { rule, matched: 0 });
        }
        root
    }

    pub fn key<'b>(&'b self, key: &'b Value) -> MergeCursor<'b> {
        self.child(Step::Key(key))
    }

    pub fn element(&self, index: usize) -> MergeCursor<'_> {
        self.child(Step::Element(index))
    }

    /// Keeps what lies here out of messages if `container` is a secret.
    #[must_use]
    pub fn within(mut self, container: &Value) -> Self {
        self.is_secret |= container.is_secret();
        self
    }

    /// The same position, with the rules for the kind of Kubernetes object that lies here. `None`
    /// if no rule asks for a kind here, or there is no such object.
    pub fn in_object(&self, base: Option<&Value>, patch: &Value) -> Option<Self> {
        let awaits_object = |at: &Progress| matches!(self.next(*at), Some(Segment::Object(_)));
        if !self.progress.iter().any(awaits_object) {
            return None;
        }
        // A patch may leave the kind to its base.
        let field = |name: &str| patch.get(name).or_else(|| base?.get(name))?.as_str();
        let (api_version, kind) = (field("apiVersion")?, field("kind")?);

        let mut inside = Self { progress: Vec::new(), ..*self };
        for &at in &self.progress {
            match self.next(at) {
                Some(Segment::Object(wanted)) if wanted.accepts(api_version, kind) => {
                    inside.reach(at.advanced());
                }
                _ => inside.reach(at),
            }
        }
        Some(inside)
    }

    fn child<'b>(&'b self, step: Step<'b>) -> MergeCursor<'b> {
        let mut child = MergeCursor { parent: Some((self, step)), progress: Vec::new(), ..*self };
        for &at in &self.progress {
            match (self.next(at), step) {
                (Some(Segment::AnySteps), _) => child.reach(at),
                (Some(Segment::Key(name)), Step::Key(key)) if key.text() == name.as_str() => {
                    child.reach(at.advanced());
                }
                (Some(Segment::AnyKey), Step::Key(_))
                | (Some(Segment::Element), Step::Element(_)) => child.reach(at.advanced()),
                _ => {}
            }
        }
        child
    }

    /// The segment that has to match next. `None` once the whole path has.
    fn next(&self, at: Progress) -> Option<&'a Segment> {
        self.rules[at.rule].path.get(at.matched)
    }

    /// Notes `at`, and what follows each `**` there, since that may match nothing.
    fn reach(&mut self, mut at: Progress) {
        loop {
            // They arrive in order, so this is enough to keep out repeats.
            if self.progress.last().is_none_or(|last| *last < at) {
                self.progress.push(at);
            }
            if !matches!(self.next(at), Some(Segment::AnySteps)) {
                return;
            }
            at = at.advanced();
        }
    }

    /// The rules whose whole path matches, the last first.
    fn matching(&self) -> impl Iterator<Item = &'a Rule> {
        let complete = self.progress.iter().rev().filter(|at| self.next(**at).is_none());
        complete.map(|at| &self.rules[at.rule])
    }

    fn rule(&self) -> Option<&'a Rule> {
        self.matching().find(|rule| rule.policy.is_some())
    }

    /// What the rule here says, or else its file.
    fn setting(&self, read: fn(&Settings) -> Option<bool>) -> bool {
        if let Some(rule) = self.rule()
            && let Some(is_on) = read(&rule.settings)
        {
            return is_on;
        }
        let mut of_files = self.matching().filter(|rule| rule.policy.is_none());
        of_files.find_map(|rule| read(&rule.settings)).unwrap_or(false)
    }

    pub fn deletes_nulls(&self) -> bool {
        self.setting(|settings| settings.delete_nulls)
    }

    pub fn ignores_empty(&self) -> bool {
        self.setting(|settings| settings.ignore_empty)
    }

    pub fn is_keyed(&self) -> bool {
        self.rule().is_some_and(|rule| matches!(rule.policy, Some(Policy::Keyed(..))))
    }

    /// How `patch` combines with `base` here, and the base if it has a say in the result.
    pub fn policy<'v>(
        &self,
        base: Option<&'v Value>,
        patch: &Value,
    ) -> Result<(&'a Policy, Option<&'v Value>)> {
        let base = base.filter(|base| !base.is_null());
        let Some(rule @ Rule { policy: Some(policy), .. }) = self.rule() else {
            return Ok((&Policy::Deep, base));
        };
        if *policy == Policy::Replace {
            return Ok((&Policy::Deep, None));
        }
        if !policy.merges_lists() || patch.is_null() || rule.gives_way(base, patch) {
            return Ok((&Policy::Deep, base));
        }
        if let Some(base) = base {
            base.defined()?;
        }
        let wrong = match base {
            _ if patch.as_list().is_none() => patch,
            None => return Ok((policy, None)),
            Some(base) if base.as_list().is_some() => return Ok((policy, Some(base))),
            Some(_) if rule.is_for_every_list() => return Ok((policy, None)),
            Some(base) => base,
        };
        let (name, found) = (policy.name(), described(wrong));
        Err(self.error(wrong, format!("the {name} rule needs a list, but this is {found}")))
    }

    pub fn error(&self, culprit: &Value, message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Merge, format!("{self}: {message}")).at(culprit.origin())
    }

    /// A part of `container`, which lies here, as a message may quote it.
    pub fn quote(&self, container: &Value, part: &Value) -> String {
        format!("{:?}", part.clone().secret_if(self.is_secret || container.is_secret()))
    }

    fn write_path(&self, out: &mut String) {
        let Some((parent, step)) = self.parent else { return };
        parent.write_path(out);
        let text = match step {
            Step::Element(index) => format!("[{index}]"),
            Step::Key(_) if self.is_secret => MASK.to_owned(),
            Step::Key(key) => VarPath::variable(key.shown()).to_string(),
        };
        if !out.is_empty() && !text.starts_with('[') {
            out.push('.');
        }
        out.push_str(&text);
    }
}

impl fmt::Display for MergeCursor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut path = String::new();
        self.write_path(&mut path);
        f.write_str(if path.is_empty() { "the document" } else { &path })
    }
}

/// What sort of value it is, for a message.
pub(super) fn described(value: &Value) -> &'static str {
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
