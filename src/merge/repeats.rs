//! Finding the values of a list that repeat an earlier one, in linear time.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use crate::value::Value;

/// About this many hashes are compared at a time, so that their table stays in the processor's cache.
const PART: usize = 4096;

/// For each item, the position of the first one that equals it.
pub(super) fn first_positions<T: Hash + Eq>(items: &[T]) -> Vec<usize> {
    let (hasher, count) =
        (foldhash::fast::RandomState::default(), items.len().div_ceil(PART).next_power_of_two());
    let mut parts: Vec<_> =
        (0..count).map(|_| Vec::with_capacity(items.len() / count * 5 / 4)).collect();
    for (at, item) in items.iter().enumerate() {
        let hash = hasher.hash_one(item);
        parts[hash as usize & (count - 1)].push((hash, at));
    }
    let (mut firsts, mut by_hash) =
        (vec![0; items.len()], HashMap::with_capacity(items.len() / count));
    for part in parts {
        by_hash.clear();
        part.into_iter().for_each(|(hash, at)| firsts[at] = *by_hash.entry(hash).or_insert(at));
    }
    // Different values can share a hash, as 1 and 1.0 do.
    let mut by_value = HashMap::new();
    for (at, first) in firsts.iter_mut().enumerate() {
        if *first != at && items[*first] != items[at] {
            *first = *by_value.entry(&items[at]).or_insert(at);
        }
    }
    firsts
}

/// The first of each value, which is a secret if any of its repeats holds one.
pub(super) fn distinct(items: &[&Value]) -> Vec<Value> {
    distinct_among(items, &first_positions(items), 0..items.len()).map(|(value, _)| value).collect()
}

/// The same for a `part` of `items`, each with the position of its first equal in the whole.
pub(super) fn distinct_among(
    items: &[&Value],
    firsts: &[usize],
    part: Range<usize>,
) -> impl Iterator<Item = (Value, usize)> {
    let (mut seen, mut repeats_secret) = (vec![false; items.len()], vec![false; items.len()]);
    let is_new = |at: &usize| {
        let is_repeat = std::mem::replace(&mut seen[firsts[*at]], true);
        repeats_secret[firsts[*at]] |= is_repeat && items[*at].holds_secret();
        !is_repeat
    };
    let kept: Vec<usize> = part.filter(is_new).collect();
    kept.into_iter()
        .map(move |at| (items[at].clone().secret_if(repeats_secret[firsts[at]]), firsts[at]))
}
