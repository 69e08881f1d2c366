//! Tells a typing error from another word.

use std::cell::OnceCell;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::error::Error;

/// Nobody types a longer name, and the work for one grows as the square of its length.
const LONGEST_NAME: usize = 256;

/// Names, among which those that a word is a slip for are found without trying each.
///
/// Two names that are one slip apart are the same once each has lost a letter at most.
#[derive(Default)]
pub(super) struct Dictionary<'n> {
    names: Vec<&'n str>,
    hasher: RandomState,
    /// The hash of each such shortening with its name's position, in order.
    shortened: OnceCell<Vec<(u64, usize)>>,
}

impl<'n> Dictionary<'n> {
    pub fn new(names: impl IntoIterator<Item = &'n str>) -> Self {
        let names = names.into_iter().collect();
        Self { names, hasher: RandomState::default(), shortened: OnceCell::new() }
    }

    /// The names that `written` is a slip for, in alphabetical order.
    pub fn near(&self, written: &str) -> Vec<&'n str> {
        let shortened = self.shortened.get_or_init(|| self.shorten_all());
        let mut near = Vec::new();
        for hash in self.shortenings(written) {
            let from = shortened.partition_point(|(other, _)| *other < hash);
            for (_, position) in shortened[from..].iter().take_while(|(other, _)| *other == hash) {
                near.push(self.names[*position]);
            }
        }
        near.sort_unstable();
        near.dedup();
        near.retain(|name| is_slip_for(written, name));
        near
    }

    /// The first of those.
    pub fn meant_by(&self, written: &str) -> Option<&'n str> {
        self.near(written).first().copied()
    }

    fn shorten_all(&self) -> Vec<(u64, usize)> {
        let mut all = Vec::new();
        for (position, name) in self.names.iter().enumerate() {
            all.extend(self.shortenings(name).into_iter().map(|hash| (hash, position)));
        }
        all.sort_unstable();
        all
    }

    /// The hashes of `name`, and of it without each of its letters.
    fn shortenings(&self, name: &str) -> Vec<u64> {
        if name.len() > LONGEST_NAME {
            return Vec::new();
        }
        let mut hashes = vec![self.hasher.hash_one(name)];
        let mut shorter = String::with_capacity(name.len());
        for (at, letter) in name.char_indices() {
            shorter.clear();
            shorter.extend([&name[..at], &name[at + letter.len_utf8()..]]);
            hashes.push(self.hasher.hash_one(shorter.as_str()));
        }
        hashes
    }
}

/// One letter is wrong, missing, extra or out of turn.
pub(super) fn is_slip_for(written: &str, meant: &str) -> bool {
    if written.len().abs_diff(meant.len()) > 1 {
        return false;
    }
    let same_start = written.bytes().zip(meant.bytes()).take_while(|(a, b)| a == b).count();
    let same_end =
        written.bytes().rev().zip(meant.bytes().rev()).take_while(|(a, b)| a == b).count();
    // The distance is slow to work out.
    same_start + same_end + 2 >= written.len().max(meant.len())
        && strsim::osa_distance(written, meant) == 1
        && without_counters(written) != without_counters(meant)
}

/// Names such as `disk1` and `disk2`, or `zone_a` and `zone_b`, are a series.
fn without_counters(name: &str) -> Vec<String> {
    let words = name.split('_').filter(|word| word.len() != 1);
    words.map(|word| word.replace(|letter: char| letter.is_ascii_digit(), "")).collect()
}

/// As [`Dictionary::meant_by`], for a few names or a single search.
pub(super) fn meant_by<'n>(
    written: &str,
    names: impl IntoIterator<Item = &'n str>,
) -> Option<&'n str> {
    names.into_iter().filter(|name| is_slip_for(written, name)).min()
}

pub(super) fn with_guess(problem: Error, meant: &str) -> Error {
    problem.with_hint(format!("did you mean '{meant}'?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dictionary_finds_each_kind_of_slip_and_no_series() {
        let dictionary = Dictionary::new(["max_pods", "max_ports", "disk1", "größe"]);
        for written in ["max_pds", "max_poods", "max_pdos", "max_podz", "mxa_pods"] {
            assert_eq!(dictionary.near(written), ["max_pods"], "{written}");
        }
        assert_eq!(dictionary.near("max_pords"), ["max_pods", "max_ports"]);
        assert_eq!(dictionary.near("größ"), ["größe"]);
        for written in ["max_pods", "disk2", "min_pods", ""] {
            assert_eq!(dictionary.meant_by(written), None, "{written}");
        }
    }
}
