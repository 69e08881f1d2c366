//! Layers as rows: one entry for each variable.

use foldhash::HashMap;

use super::backend::damaged;
use super::seal::Sealer;
use super::tables::FOREVER;
use crate::error::{Error, Result};
use crate::format::exact;
use crate::value::{Map, Origin, Source, Value};

/// The host that the result layer is stored under.
pub(super) const NO_HOST: &str = "";

/// The room between positions, so that a variable can be put between two others without moving them.
const GAP: i64 = 1 << 20;

/// One of the stored maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Part {
    /// A host's facts.
    Remote,
    /// What `include_vars` loaded.
    Included,
    /// The runtime entries that replace the layers below: what `set_fact` and `register` wrote.
    Replacing,
    /// The runtime entries that merge over the layers below: what `set`, `apply` and merge closures wrote.
    Merging,
    /// The document that was last applied to a host under each name.
    Applied,
    /// The global result.
    Result,
}

impl Part {
    /// The name that is stored and shown.
    pub fn name(self) -> &'static str {
        match self {
            Self::Remote => "facts",
            Self::Included => "include_vars",
            Self::Replacing => "set_fact",
            Self::Merging => "runtime",
            Self::Applied => "applied",
            Self::Result => "result",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        let all = [
            Self::Remote,
            Self::Included,
            Self::Replacing,
            Self::Merging,
            Self::Applied,
            Self::Result,
        ];
        all.into_iter().find(|part| part.name() == name)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub part: Part,
    /// The variable's name, encoded like its value, since a key may be of any type.
    pub name: String,
    pub since: i64,
    pub until: i64,
    pub position: i64,
    pub value: String,
}

/// An entry that a revision ends, starts, or both.
#[derive(Clone, Debug)]
pub(super) struct Update {
    pub host: String,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Entry {
    /// The variable's name and value, whose origin is the revision that wrote them.
    pub fn decode(&self) -> Result<(Value, Value)> {
        let origin = Source::named(format!("revision {}", self.since)).line(0);
        let read =
            |text| exact::decode(text).map(|value| written_at(&value, origin)).map_err(damaged);
        Ok((read(&self.name)?, read(&self.value)?))
    }
}

fn written_at(value: &Value, origin: Origin) -> Value {
    value.map_children(|child| written_at(child, origin)).at(origin)
}

/// The map that the entries of `part` make up.
pub(super) fn decode(entries: &[Entry], part: Part) -> Result<Map> {
    entries.iter().filter(|entry| entry.part == part).map(Entry::decode).collect()
}

/// The entries of a host whose `part` is now `vars`. They keep the envelopes and positions of `old` where they can.
pub(super) fn encode(
    old: Vec<Entry>,
    part: Part,
    vars: &Map,
    sealer: &mut Sealer,
) -> Result<Vec<Entry>> {
    let (same_part, mut entries): (Vec<_>, Vec<_>) =
        old.into_iter().partition(|entry| entry.part == part);
    let end = same_part.last().map_or(0, |entry| entry.position);
    let by_name: HashMap<&str, &Entry> =
        same_part.iter().map(|entry| (entry.name.as_str(), entry)).collect();
    let mut position = 0;
    for (key, value) in vars.iter() {
        if key.holds_secret() {
            return Err(Error::invalid(
                "a variable's name is a secret, and names are stored in the clear",
            ));
        }
        let name = exact::encode(key)?;
        let before = by_name.get(name.as_str());
        let sealed_before = before
            .filter(|_| value.holds_secret())
            .map(|entry| exact::decode(&entry.value))
            .transpose()?;
        let text =
            sealer.seal(value, sealed_before.as_ref()).and_then(|sealed| exact::encode(&sealed));
        let value = text.map_err(|error| error.in_variable(key.to_string()))?;
        position = match before {
            Some(entry) if entry.position > position => entry.position,
            _ => position.saturating_add(if position < end { 1 } else { GAP }),
        };
        entries.push(Entry { part, name, since: 0, until: FOREVER, position, value });
    }
    Ok(entries)
}

/// What turns a host's `old` entries into `new`.
pub(super) fn updates(host: &str, old: &[Entry], new: &[Entry]) -> Vec<Update> {
    let mut unmatched: HashMap<_, _> =
        old.iter().map(|entry| ((entry.part, &entry.name), entry)).collect();
    let update = |old: Option<&Entry>, new: Option<&Entry>| Update {
        host: host.to_owned(),
        old: old.cloned(),
        new: new.cloned(),
    };
    let mut updates = Vec::new();
    for entry in new {
        let before = unmatched.remove(&(entry.part, &entry.name));
        if before
            .is_none_or(|before| before.position != entry.position || before.value != entry.value)
        {
            updates.push(update(before, Some(entry)));
        }
    }
    let gone = old.iter().filter(|entry| unmatched.contains_key(&(entry.part, &entry.name)));
    updates.extend(gone.map(|entry| update(Some(entry), None)));
    updates
}
