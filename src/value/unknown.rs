//! Values that only a run can know.

use super::{Kind, Map, Value};
use crate::error::{Cause, Error};

/// The key that stands for all the keys that a map may have besides its own.
const REST: &str = "...";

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
        match self.as_map() {
            Some(known) if !known.is_empty() => {
                let rest = (Self::from(REST), Self::failed(why));
                known.cloned().chain([rest]).collect::<Map>().into()
            }
            _ => Self::failed(why),
        }
    }

    /// The unknown under a `key` that this map lacks, if a run may have more keys.
    pub(crate) fn unknown_at(&self, key: &Value) -> Option<Error> {
        if !self.holds_failure() {
            return None;
        }
        self.get(REST)?.unknown()?;
        Some(Error::unknown(Cause::WaitsForFact(key.shown())))
    }
}
