//! How values combine at each path.

use arcstr::ArcStr;
use foldhash::HashSet;

use super::directive;
use super::pattern::Segment;
use crate::value::Value;

/// How values combine at each path. The default merges maps deeply and replaces everything else.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// In rising precedence.
    pub(super) list: Vec<Rule>,
    /// The first keys of the rules' paths.
    pub(super) variables: HashSet<ArcStr>,
    /// Whether the set `pod-spec` covers the whole document.
    pub(super) is_for_pod_specs: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub path: Vec<Segment>,
    /// `None` for a file's own `nulls` and `empty`, which hold wherever the matching rule is
    /// silent.
    pub policy: Option<Policy>,
    pub settings: Settings,
    pub is_optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Policy {
    Deep,
    Replace,
    /// `append` or `prepend`.
    Join(Order),
    Union(Order),
    /// No keys means that they are inferred.
    Keyed(Vec<ArcStr>, Order),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Append,
    Prepend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings {
    pub delete_nulls: Option<bool>,
    pub ignore_empty: Option<bool>,
}

/// The key of a keyed rule that names none.
pub(super) const INFERRED_KEY: ArcStr = arcstr::literal!("name");

impl Rules {
    /// Whether some rule names `variable` as its literal first key, so that rules apply to it
    /// across layers.
    #[inline]
    #[doc(hidden)]
    pub fn governs(&self, variable: &str) -> bool {
        self.variables.contains(variable)
    }
}

impl Rule {
    /// A path that ends in `**` means each list below, and leaves the other values alone.
    pub fn is_for_every_list(&self) -> bool {
        matches!(self.path.last(), Some(Segment::AnySteps))
    }

    /// Whether this rule for lists isn't meant for these values, which then merge as if it weren't
    /// there.
    pub fn gives_way(&self, base: Option<&Value>, patch: &Value) -> bool {
        if self.is_for_every_list() && patch.as_list().is_none() {
            return true;
        }
        let Some(Policy::Keyed(keys, _)) = &self.policy else { return false };
        if !self.is_optional {
            return false;
        }
        // The base shows what the list is. A patch that then lacks a key is a mistake.
        let sample = match base {
            Some(base) if !base.as_list().is_some_and(<[_]>::is_empty) => base,
            _ => patch,
        };
        let Some(elements) = sample.as_list() else { return true };
        let key = keys.first().cloned().unwrap_or(INFERRED_KEY);
        let fits = |element: &Value| element.get(&key).or(element.get(directive::PATCH)).is_some();
        !elements.iter().all(fits)
    }
}

impl Order {
    pub fn join<T>(self, earlier: Vec<T>, later: Vec<T>) -> Vec<T> {
        let (mut front, back) = match self {
            Self::Append => (earlier, later),
            Self::Prepend => (later, earlier),
        };
        front.extend(back);
        front
    }
}

impl Policy {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Deep => "deep",
            Self::Replace => "replace",
            Self::Join(Order::Append) => "append",
            Self::Join(Order::Prepend) => "prepend",
            Self::Union(_) => "union",
            Self::Keyed(..) => "keyed",
        }
    }

    pub fn merges_lists(&self) -> bool {
        !matches!(self, Self::Deep | Self::Replace)
    }
}
