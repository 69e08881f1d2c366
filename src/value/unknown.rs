//! Values that only a run can know.

use std::sync::LazyLock;

use super::{Kind, Origin, Source, Value};
use crate::error::{Cause, Error};

/// The origin that marks a map of facts as only a part of them.
static SOME_FACTS: LazyLock<Origin> = LazyLock::new(|| Source::named("the given facts").line(0));

impl Value {
    /// What this value waits for, if only a run can know it.
    pub(crate) fn unknown(&self) -> Option<&Error> {
        match self.kind() {
            Kind::Failed(error) if error.is_unknown() => Some(error),
            _ => None,
        }
    }

    /// The same value, with each unknown in it told in words.
    pub(crate) fn with_unknowns_as_text(&self) -> Self {
        match self.unknown() {
            Some(why) => Self::from(why.message()).at(self.origin()),
            None if self.holds_failure() => self.map_children(Self::with_unknowns_as_text),
            None => self.clone(),
        }
    }

    /// This map of facts, of which a run may have more.
    pub(crate) fn with_unknown_rest(&self, why: Error) -> Self {
        if self.children().next().is_none() {
            return Self::failed(why);
        }
        self.clone().at(*SOME_FACTS)
    }

    /// The unknown under a `key` that this map lacks, if a run may have more keys.
    pub(crate) fn unknown_at(&self, key: &Value) -> Option<Error> {
        if self.origin() != *SOME_FACTS {
            return None;
        }
        Some(Error::unknown(Cause::WaitsForFact(key.shown())))
    }
}
