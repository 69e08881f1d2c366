//! What a write changed, leaf by leaf.

use super::entry::{Entry, NO_HOST, Part, Update};
use crate::error::Result;
use crate::merge;
use crate::value::{Kind, Map, Step, Value, VarPath};
use crate::vault::Keyring;

/// The outcome of a write.
#[derive(Clone, Debug)]
pub struct Change {
    pub(super) revision: Option<u64>,
    pub(super) updates: Vec<Update>,
}

/// One leaf that changed. A secret is still in its envelope, and prints as a mask.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Edit {
    /// `None` for the global result.
    pub host: Option<String>,
    /// The stored map that it is in.
    pub part: Part,
    /// Where in that map.
    pub path: VarPath,
    /// `None` if it was added.
    pub before: Option<Value>,
    /// `None` if it was removed.
    pub after: Option<Value>,
}

impl Change {
    /// The new revision, or `None` after a dry run.
    pub fn revision(&self) -> Option<u64> {
        self.revision
    }

    /// The hosts whose stored layers changed.
    pub fn hosts(&self) -> Vec<&str> {
        let mut hosts: Vec<&str> = self.updates.iter().map(|update| update.host.as_str()).collect();
        hosts.retain(|host| *host != NO_HOST);
        hosts.dedup();
        hosts
    }

    /// The leaves that changed.
    pub fn edits(&self) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        self.updates.iter().try_for_each(|update| update.edits(None, &mut edits))?;
        Ok(edits)
    }
}

impl Edit {
    /// The same edit with its secrets decrypted.
    pub fn opened(&self, keyring: &Keyring) -> Result<Self> {
        let open = |side: &Option<Value>| {
            side.as_ref().map(|it| merge::open_all(it, &|it| keyring.open(it))).transpose()
        };
        Ok(Self { before: open(&self.before)?, after: open(&self.after)?, ..self.clone() })
    }

    fn child(&self, step: Step, pick: impl Fn(&Value) -> Option<&Value>) -> Self {
        let [before, after] =
            [&self.before, &self.after].map(|side| side.as_ref().and_then(&pick).cloned());
        Self { host: self.host.clone(), part: self.part, path: self.path.join(step), before, after }
    }

    /// Goes down through maps, to the values that differ.
    fn split(self, edits: &mut Vec<Self>) {
        if self.before == self.after {
            return;
        }
        let sides = || self.before.iter().chain(&self.after);
        let keys: Map = sides().filter_map(Value::as_map).flat_map(Map::iter).collect();
        if keys.is_empty() || sides().any(|side| side.as_map().is_none()) {
            return edits.push(self);
        }
        for key in keys.keys() {
            let step = key.as_i64().map_or_else(|| Step::Key(key.to_string().into()), Step::Index);
            self.child(step, |side| side.as_map()?.get_key(key)).split(edits);
        }
    }
}

impl Update {
    /// Adds the leaves that it changes, under `within` if that is given. What was applied is only a record.
    pub(super) fn edits(&self, within: Option<&VarPath>, edits: &mut Vec<Edit>) -> Result<()> {
        let Some(entry) =
            self.new.as_ref().or(self.old.as_ref()).filter(|entry| entry.part != Part::Applied)
        else {
            return Ok(());
        };
        let path = VarPath::variable(entry.decode()?.0.to_string());
        if within.is_some_and(|within| within.name() != path.name()) {
            return Ok(());
        }
        let value = |side: &Option<Entry>| {
            side.as_ref().map(|entry| entry.decode().map(|(_, value)| value)).transpose()
        };
        let host = (self.host != NO_HOST).then(|| self.host.clone());
        let mut edit = Edit {
            host,
            part: entry.part,
            path,
            before: value(&self.old)?,
            after: value(&self.new)?,
        };
        for step in within.map_or(&[][..], VarPath::steps) {
            // What lies inside an envelope can't be told apart.
            if edit
                .before
                .iter()
                .chain(&edit.after)
                .any(|side| matches!(side.kind(), Kind::Vault(_)))
            {
                break;
            }
            edit = edit.child(step.clone(), |side| step.child(side));
        }
        edit.split(edits);
        Ok(())
    }
}
