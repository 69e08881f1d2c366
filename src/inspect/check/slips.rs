//! Tells a typing error from another word.

use crate::error::Error;

/// One letter is wrong, missing, extra or out of turn.
pub(super) fn is_slip_for(written: &str, meant: &str) -> bool {
    if written.len().abs_diff(meant.len()) > 1 {
        return false;
    }
    let same_start = written.bytes().zip(meant.bytes()).take_while(|(a, b)| a == b).count();
    let same_end =
        written.bytes().rev().zip(meant.bytes().rev()).take_while(|(a, b)| a == b).count();
    // The distance is slow to work out, and a project has thousands of names.
    same_start + same_end + 2 >= written.len().max(meant.len())
        && strsim::osa_distance(written, meant) == 1
        && without_counters(written) != without_counters(meant)
}

/// Names such as `disk1` and `disk2`, or `zone_a` and `zone_b`, are a series.
fn without_counters(name: &str) -> Vec<String> {
    let words = name.split('_').filter(|word| word.len() != 1);
    words.map(|word| word.replace(|letter: char| letter.is_ascii_digit(), "")).collect()
}

/// The first in alphabetical order of the names that `written` is a slip for.
pub(super) fn meant_by<'n>(
    written: &str,
    names: impl IntoIterator<Item = &'n str>,
) -> Option<&'n str> {
    names.into_iter().filter(|name| is_slip_for(written, name)).min()
}

pub(super) fn with_guess(problem: Error, meant: &str) -> Error {
    problem.with_hint(format!("did you mean '{meant}'?"))
}
