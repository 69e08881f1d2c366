//! Pairs the items of two sequences that stand for each other.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// An item of each side, or of only one.
pub(super) type Aligned<'t, T> = (Option<&'t T>, Option<&'t T>);

/// What two items must share to be paired, as a [`likeness`].
pub(super) type Key<T> = fn(&T) -> u64;

pub(super) fn likeness(shared: impl Hash) -> u64 {
    FixedState::default().hash_one(shared)
}

/// Pairs by the first of `keys`, in order. What lies between those pairs is paired by the next key.
pub(super) fn align<'t, T>(old: &'t [T], new: &'t [T], keys: &[Key<T>]) -> Vec<Aligned<'t, T>> {
    let Some((key, looser)) = keys.split_first() else {
        let gone = old.iter().map(|item| (Some(item), None));
        return gone.chain(new.iter().map(|item| (None, Some(item)))).collect();
    };
    let [old_keys, new_keys] = [old, new].map(|items| items.iter().map(key).collect::<Vec<_>>());
    let mut aligned = Vec::new();
    for step in capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys) {
        let (old, new) = (&old[step.old_range()], &new[step.new_range()]);
        if step.tag() == DiffTag::Equal {
            aligned.extend(old.iter().zip(new).map(|(old, new)| (Some(old), Some(new))));
        } else {
            aligned.extend(align(old, new, looser));
        }
    }
    aligned
}
