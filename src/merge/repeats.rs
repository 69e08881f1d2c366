//! Finding the values of a list that repeat an earlier one, in linear time.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use crate::value::Value;

/// About this many hashes are compared at a time, so that their table stays in the processor's
/// cache.
const BUCKET_SIZE: usize = 4096;

/// For each item, the position of the first one that equals it.
pub(super) fn first_positions<T: Hash + Eq>(items: &[T]) -> Vec<usize> {
    let hasher = foldhash::fast::RandomState::default();
    let bucket_count = items.len().div_ceil(BUCKET_SIZE).next_power_of_two();
    let average = items.len() / bucket_count;
    let mut buckets: Vec<_> =
        (0..bucket_count).map(|_| Vec::with_capacity(average + average / 4)).collect();
    for (at, item) in items.iter().enumerate() {
        let hash = hasher.hash_one(item);
        buckets[hash as usize & (bucket_count - 1)].push((hash, at));
    }

    let mut firsts = vec![0; items.len()];
    let mut by_hash = HashMap::with_capacity(average);
    for bucket in buckets {
        by_hash.clear();
        for (hash, at) in bucket {
            firsts[at] = *by_hash.entry(hash).or_insert(at);
        }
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
    let mut is_seen = vec![false; items.len()];
    let mut repeats_secret = vec![false; items.len()];
    let mut kept = Vec::new();
    for at in part {
        let first = firsts[at];
        if is_seen[first] {
            repeats_secret[first] |= items[at].holds_secret();
        } else {
            is_seen[first] = true;
            kept.push(at);
        }
    }
    kept.into_iter().map(move |at| {
        let first = firsts[at];
        (items[at].clone().secret_if(repeats_secret[first]), first)
    })
}
