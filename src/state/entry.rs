//! Layers as rows: one entry for each variable.

use foldhash::HashMap;

use super::backend::damaged;
use super::seal::Sealer;
use crate::error::{Error, Result};
use crate::format::exact;
use crate::value::{Map, Origin, Source, Value};

/// The host that the result layer is stored under.
pub(super) const NO_HOST: &str = "";

/// The `until` of an entry that is still current.
pub(super) const FOREVER: i64 = i64::MAX;

/// The room between positions, so that a variable can go between two others without moving them.
const GAP: i64 = 1 << 20;

/// One of the stored maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Part {
    /// A host's facts.
    Remote,
    /// What `include_vars` loaded.
    Included,
    /// What `set_fact` and `register` wrote, which replaces the layers below.
    Replacing,
    /// What `set`, `apply` and merge closures wrote, which merges over the layers below.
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

/// One variable of one layer of one host, from revision `since` up to but not including `until`.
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

/// An entry that a revision ends, starts, or both. Their values are whole.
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
        let value = exact::decode(&self.value).map_err(damaged)?;
        Ok((self.decode_name()?.at(origin), written_at(&value, origin)))
    }

    pub fn decode_name(&self) -> Result<Value> {
        exact::decode(&self.name).map_err(damaged)
    }

    pub fn holds_at(&self, revision: i64) -> bool {
        (self.since..self.until).contains(&revision)
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        self.position == other.position && self.value == other.value
    }
}

fn written_at(value: &Value, origin: Origin) -> Value {
    value.map_children(|child| written_at(child, origin)).at(origin)
}

/// The versions of each variable among a host's entries, the oldest first.
pub(super) fn by_variable(entries: &mut [Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.sort_by(|a, b| (a.part, &a.name, a.since).cmp(&(b.part, &b.name, b.since)));
    entries.chunk_by(|a, b| a.part == b.part && a.name == b.name)
}

/// The map that the entries of `part` make up.
pub(super) fn decode(entries: &[Entry], part: Part) -> Result<Map> {
    entries.iter().filter(|entry| entry.part == part).map(Entry::decode).collect()
}

/// The entries of `part`, now that it holds `vars`. They keep the envelopes and positions of the
/// part's `old` entries where they can, so that only real changes are stored.
pub(super) fn encode(
    old: &[Entry],
    part: Part,
    vars: &Map,
    sealer: &mut Sealer,
) -> Result<Vec<Entry>> {
    let last_position = old.last().map_or(0, |entry| entry.position);
    let by_name: HashMap<&str, &Entry> =
        old.iter().map(|entry| (entry.name.as_str(), entry)).collect();
    let mut entries = Vec::with_capacity(vars.len());
    let mut position = 0_i64;
    for (key, value) in vars.iter() {
        if key.holds_secret() {
            let message = "a variable's name is a secret, and names are stored in the clear";
            return Err(Error::invalid(message));
        }
        let name = exact::encode(key)?;
        let before = by_name.get(name.as_str()).copied();
        let value =
            encode_value(value, before, sealer).map_err(|error| error.in_variable(key.shown()))?;
        position = match before {
            Some(entry) if entry.position > position => entry.position,
            _ if position < last_position => position + 1,
            _ => position.saturating_add(GAP),
        };
        entries.push(Entry { part, name, since: 0, until: FOREVER, position, value });
    }
    Ok(entries)
}

fn encode_value(value: &Value, before: Option<&Entry>, sealer: &mut Sealer) -> Result<String> {
    let sealed_before = match before {
        Some(entry) if value.holds_secret() => Some(exact::decode(&entry.value)?),
        _ => None,
    };
    exact::encode(&sealer.seal(value, sealed_before.as_ref())?)
}

/// What turns a host's `old` entries into `new`.
pub(super) fn updates(host: &str, old: &[Entry], new: &[Entry]) -> Vec<Update> {
    let mut unmatched: HashMap<_, _> =
        old.iter().map(|entry| ((entry.part, &entry.name), entry)).collect();
    let mut updates = Vec::new();
    for entry in new {
        let before = unmatched.remove(&(entry.part, &entry.name));
        if !before.is_some_and(|before| before.has_same_content(entry)) {
            let (old, new) = (before.cloned(), Some(entry.clone()));
            updates.push(Update { host: host.to_owned(), old, new });
        }
    }
    for entry in old {
        if unmatched.contains_key(&(entry.part, &entry.name)) {
            updates.push(Update { host: host.to_owned(), old: Some(entry.clone()), new: None });
        }
    }
    updates
}
