//! The pieces that every reader builds values from.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use arcstr::ArcStr;
use num_bigint::BigInt;

use crate::error::Result;
use crate::value::{Map, Value, python};

/// Python refuses longer decimal numbers, whose conversion takes quadratic time.
pub(super) const MOST_DIGITS: usize = 4300;

/// An integer from bare digits with an optional sign.
pub(super) fn integer(digits: &str, radix: u32) -> Option<Value> {
    if let Ok(small) = i64::from_str_radix(digits, radix) {
        return Some(small.into());
    }
    if radix == 10 && digits.trim_start_matches(['-', '+']).len() > MOST_DIGITS {
        return None;
    }
    BigInt::parse_bytes(digits.as_bytes(), radix).map(Value::from)
}

/// A repeated key keeps its first position, and takes its last value and line.
pub(super) fn map_of(entries: &[(Value, Value)]) -> Map {
    let mut map = Map::with_capacity(entries.len());
    map.extend(entries.iter().cloned());
    if map.len() == entries.len() {
        return map;
    }
    let last_keys: Map = entries.iter().map(|(key, _)| (key, key)).collect();
    let mut placed = Map::with_capacity(map.len());
    for ((first_key, last_key), value) in last_keys.iter().zip(map.values()) {
        placed.insert(first_key.clone().at(last_key.origin()), value);
    }
    placed
}

/// Shares short text that repeats, as the keys of a large inventory do. Each slot keeps the last
/// text that hashed to it, so the table never grows.
pub(super) struct SharedText(Vec<ArcStr>);

impl SharedText {
    pub fn for_input(input: &str) -> Self {
        Self(vec![ArcStr::new(); (input.len() / 64).clamp(1, 4096)])
    }

    pub fn get(&mut self, text: &str) -> ArcStr {
        const LONGEST_SHARED: usize = 48;
        if text.len() > LONGEST_SHARED {
            return text.into();
        }
        let index = foldhash::fast::FixedState::default().hash_one(text) as usize % self.0.len();
        let slot = &mut self.0[index];
        if slot != text {
            *slot = text.into();
        }
        slot.clone()
    }

    /// Text from a trusted file, which may be a template.
    pub fn trusted(&mut self, text: &str) -> Value {
        Value::template(self.get(text)).with_own_templates()
    }
}

/// A map's entries in Python's order of their keys. Keys that can't be compared are an error.
pub(crate) fn sorted_entries(map: &Map) -> Result<Vec<(&Value, &Value)>> {
    merge_sort(&map.iter().collect::<Vec<_>>())
}

/// The standard sort can't stop at a failure, and may panic on an order that isn't total.
fn merge_sort<'a>(entries: &[(&'a Value, &'a Value)]) -> Result<Vec<(&'a Value, &'a Value)>> {
    if entries.len() < 2 {
        return Ok(entries.to_vec());
    }
    let (left, right) = entries.split_at(entries.len() / 2);
    let mut left = merge_sort(left)?.into_iter().peekable();
    let mut sorted = Vec::with_capacity(entries.len());
    for entry in merge_sort(right)? {
        while let Some((key, _)) = left.peek()
            && python::compare(entry.0, key)? != Some(Ordering::Less)
        {
            sorted.extend(left.next());
        }
        sorted.push(entry);
    }
    sorted.extend(left);
    Ok(sorted)
}
