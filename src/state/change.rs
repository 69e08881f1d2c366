//! What a write changed, leaf by leaf.

use super::LeftOut;
use super::entry::{Entry, NO_HOST, Part, Update};
use super::patch::KeyChange;
use crate::error::Result;
use crate::merge;
use crate::passwords::with_secret_passwords;
use crate::value::{Kind, Map, Step, Value, VarPath};
use crate::vault::Keyring;

/// The outcome of a write.
#[derive(Clone, Debug)]
pub struct Change {
    revision: Option<u64>,
    updates: Vec<Update>,
    pub(super) left_out: Vec<LeftOut>,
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
    pub(super) fn new(revision: Option<u64>, updates: Vec<Update>) -> Self {
        Self { revision, updates, left_out: Vec::new() }
    }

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
        for update in &self.updates {
            if let Some(edit) = Edit::of_update(update)? {
                edit.add_leaves(&[], &mut edits);
            }
        }
        Ok(edits)
    }

    /// What the store had merged, but wasn't stored.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.left_out
    }
}

impl Edit {
    /// The same edit with its secrets decrypted.
    pub fn opened(&self, keyring: &Keyring) -> Result<Self> {
        let mut opened = self.clone();
        for value in [&mut opened.before, &mut opened.after].into_iter().flatten() {
            *value = merge::open_all(value, &|envelope| keyring.open(envelope))?;
        }
        Ok(opened)
    }

    /// The edit of a whole variable. What was applied is only a record, and has none.
    pub(super) fn of_update(update: &Update) -> Result<Option<Self>> {
        let entry = match update.new.as_ref().or(update.old.as_ref()) {
            Some(entry) if entry.part != Part::Applied => entry,
            _ => return Ok(None),
        };
        let mut edit = Self::blank(&update.host, entry)?;
        if let Some(old) = &update.old {
            edit.before = Some(old.decode()?.1);
        }
        if let Some(new) = &update.new {
            edit.after = Some(new.decode()?.1);
        }
        Ok(Some(edit))
    }

    /// The edit of one key in the variable of `entry`.
    pub(super) fn of_key(host: &str, entry: &Entry, change: KeyChange) -> Result<Self> {
        let mut edit = Self::blank(host, entry)?;
        for key in &change.path {
            edit.path = edit.path.join(step_to(key));
        }
        Ok(Self { before: change.before, after: change.after, ..edit })
    }

    fn blank(host: &str, entry: &Entry) -> Result<Self> {
        Ok(Self {
            host: if host == NO_HOST { None } else { Some(host.to_owned()) },
            part: entry.part,
            path: VarPath::variable(entry.decode_name()?.text()),
            before: None,
            after: None,
        })
    }

    /// Adds the leaves that differ, among those that lie `within` these steps into the variable.
    pub(super) fn add_leaves(mut self, within: &[Step], edits: &mut Vec<Self>) {
        for (own, wanted) in self.path.steps().iter().zip(within) {
            if Value::from(own).text() != Value::from(wanted).text() {
                return;
            }
        }
        for step in within.iter().skip(self.path.steps().len()) {
            // What lies inside an envelope can't be told apart.
            if self.sides().any(|side| matches!(side.kind(), Kind::Vault(_))) {
                break;
            }
            self = self.child(step.clone(), |side| step.child(side));
        }
        self.split(edits);
    }

    /// Goes down through maps, to the values that differ.
    fn split(self, edits: &mut Vec<Self>) {
        if self.before == self.after {
            return;
        }
        let keys: Map = self.sides().filter_map(Value::as_map).flat_map(Map::iter).collect();
        if keys.is_empty() || self.sides().any(|side| side.as_map().is_none()) {
            edits.push(self.with_secret_passwords());
            return;
        }
        for key in keys.keys() {
            self.child(step_to(key), |side| side.as_map()?.get_key(key)).split(edits);
        }
    }

    fn sides(&self) -> impl Iterator<Item = &Value> {
        self.before.iter().chain(&self.after)
    }

    fn child(&self, step: Step, pick: impl Fn(&Value) -> Option<&Value>) -> Self {
        Self {
            host: self.host.clone(),
            part: self.part,
            path: self.path.join(step),
            before: self.before.as_ref().and_then(&pick).cloned(),
            after: self.after.as_ref().and_then(&pick).cloned(),
        }
    }

    /// Version 1 stored connection passwords in the clear.
    fn with_secret_passwords(mut self) -> Self {
        for value in [&mut self.before, &mut self.after].into_iter().flatten() {
            let mut nested = value.clone();
            for step in self.path.steps().iter().rev() {
                nested = Map::from_iter([(step, nested)]).into();
            }
            let vars = with_secret_passwords(Map::from_iter([(self.path.name(), nested)]).into());
            match self.path.find(&vars) {
                Some(_) if vars.values().any(Value::is_secret) => {
                    *value = value.clone().secret_if(true);
                }
                Some(marked) => *value = marked.clone(),
                None => {}
            }
        }
        self
    }
}

pub(super) fn step_to(key: &Value) -> Step {
    match key.as_i64() {
        Some(number) => Step::Index(number),
        None => Step::Key(key.shown().into()),
    }
}
