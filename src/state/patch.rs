//! The past values of a map, kept as the keys that changed.
//!
//! A variable's current value is always stored whole, so reading it takes no longer as its history
//! grows. An earlier one may be a patch against the next, so that a small change to a large map
//! takes little room, and little time to list.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::backend::damaged;
use super::entry::{self, Entry};
use crate::error::{Error, Result};
use crate::format::exact;
use crate::value::{Map, Value};

/// No whole value starts like this, since it is none of [`exact`]'s tags.
const OPENING: &str = r#"{"!patch":"#;

/// A key, at any depth, that the next value adds, removes or replaces.
pub(super) struct KeyChange {
    pub path: Vec<Value>,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// Where the key stood in its map before.
    index: usize,
}

/// What to keep of the value `old` once `new` replaces it: a patch, if that is shorter.
pub(super) fn or_whole(old: &str, new: &str) -> Result<String> {
    if !old.starts_with('{') || !new.starts_with('{') {
        return Ok(old.to_owned());
    }
    let (before, after) = (exact::decode(old).map_err(damaged)?, exact::decode(new)?);
    let (Some(before_map), Some(after_map)) = (before.as_map(), after.as_map()) else {
        return Ok(old.to_owned());
    };
    let mut changes = Vec::new();
    compare(before_map, after_map, &mut Vec::new(), &mut changes);
    // A patch can't say everything, such as that keys swapped places.
    let restored = undo(&after, &changes.iter().collect::<Vec<_>>(), 0)?;
    let is_exact = exact::encode(&restored)? == old;
    match exact::encode(&changes.iter().map(KeyChange::to_value).collect()) {
        Ok(patch) if is_exact && OPENING.len() + patch.len() < old.len() => {
            Ok(format!("{OPENING}{patch}}}"))
        }
        _ => Ok(old.to_owned()),
    }
}

fn compare(before: &Map, after: &Map, path: &mut Vec<Value>, changes: &mut Vec<KeyChange>) {
    for (index, (key, old)) in before.iter().enumerate() {
        let new = after.get_key(key);
        path.push(key.clone());
        if let (Some(old), Some(new)) = (old.as_map(), new.and_then(Value::as_map)) {
            compare(old, new, path, changes);
        } else if new != Some(old) {
            let (before, after) = (Some(old.clone()), new.cloned());
            changes.push(KeyChange { path: path.clone(), before, after, index });
        }
        path.pop();
    }
    for (key, new) in after.iter() {
        if before.get_key(key).is_none() {
            let path = [path.as_slice(), std::slice::from_ref(key)].concat();
            changes.push(KeyChange { path, before: None, after: Some(new.clone()), index: 0 });
        }
    }
}

/// The changes that an entry holds, or `None` if it holds a whole value.
pub(super) fn changes_in(entry: &Entry) -> Result<Option<Vec<KeyChange>>> {
    let Some(rest) = entry.value.strip_prefix(OPENING) else { return Ok(None) };
    let list = exact::decode(rest.strip_suffix('}').unwrap_or_default()).map_err(damaged)?;
    let changes: Option<Vec<_>> = list.children().map(KeyChange::from_value).collect();
    Ok(Some(changes.ok_or_else(misfit)?))
}

/// A host's entries at a revision, whole and in order, from all that ended after it.
pub(super) fn entries_at(mut stored: Vec<Entry>, revision: i64) -> Result<Vec<Entry>> {
    let is_ready = |entry: &Entry| entry.since <= revision && !entry.value.starts_with(OPENING);
    let mut entries = Vec::new();
    if stored.iter().all(is_ready) {
        entries = stored;
    } else {
        for versions in entry::by_variable(&mut stored) {
            if versions[0].since <= revision {
                entries.push(first_whole(versions)?);
            }
        }
    }
    entries.sort_by_key(|entry| (entry.part, entry.position));
    Ok(entries)
}

/// The first of one variable's `versions`, with its whole value.
pub(super) fn first_whole(versions: &[Entry]) -> Result<Entry> {
    let first = versions.first().ok_or_else(misfit)?;
    let mut patches = Vec::new();
    let mut expected_since = first.since;
    for version in versions {
        if version.since != expected_since {
            break;
        }
        expected_since = version.until;
        match changes_in(version)? {
            Some(changes) => patches.push(changes),
            None if patches.is_empty() => return Ok(first.clone()),
            None => {
                let newest_first: Vec<&KeyChange> = patches.iter().rev().flatten().collect();
                let later = exact::decode(&version.value).map_err(damaged)?;
                let value = exact::encode(&undo(&later, &newest_first, 0)?)?;
                return Ok(Entry { value, ..first.clone() });
            }
        }
    }
    Err(damaged(format!("the entry of revision {expected_since} is missing")))
}

/// Takes back `changes`, the newest first. `value` is the map that the first `depth` keys of their
/// paths lead to. Each map is rebuilt once, however many of the changes lie in it.
fn undo(value: &Value, changes: &[&KeyChange], depth: usize) -> Result<Value> {
    let mut map: IndexMap<Value, Value> = value.as_map().ok_or_else(misfit)?.cloned().collect();
    let mut deeper: HashMap<&Value, Vec<&KeyChange>> = HashMap::default();
    for &change in changes {
        let key = change.path.get(depth).ok_or_else(misfit)?;
        if change.path.len() > depth + 1 {
            deeper.entry(key).or_default().push(change);
            continue;
        }
        // What happened later inside this key no longer matters.
        deeper.remove(key);
        match &change.before {
            None => map.shift_remove(key),
            Some(before) if map.contains_key(key) => map.insert(key.clone(), before.clone()),
            Some(before) => {
                map.shift_insert(change.index.min(map.len()), key.clone(), before.clone())
            }
        };
    }
    for (key, changes) in deeper {
        let child = map.get_mut(key).ok_or_else(misfit)?;
        *child = undo(child, &changes, depth + 1)?;
    }
    Ok(Map::from_iter(map).into())
}

impl KeyChange {
    fn to_value(&self) -> Value {
        let mut fields = Map::new();
        fields.insert("path", self.path.clone());
        if let Some(before) = &self.before {
            fields.insert("index", self.index);
            fields.insert("before", before);
        }
        if let Some(after) = &self.after {
            fields.insert("after", after);
        }
        fields.into()
    }

    fn from_value(fields: &Value) -> Option<Self> {
        let index = match fields.get("index") {
            Some(index) => usize::try_from(index.as_i64()?).ok()?,
            None => 0,
        };
        Some(Self {
            path: fields.get("path")?.as_list()?.to_vec(),
            before: fields.get("before").cloned(),
            after: fields.get("after").cloned(),
            index,
        })
    }
}

fn misfit() -> Error {
    damaged("a past value doesn't fit the next one")
}
