//! What can still be read of a YAML file that doesn't parse.

use std::ops::Range;

use super::{Syntax, parse_data};
use crate::limits::Limits;
use crate::value::Source;

/// How many levels deep a fault is narrowed down, and how many single lines are tried after that.
const MOST_TRIES: usize = 8;

/// `text` with spaces in place of the entries that don't parse, so that the rest keeps its place.
/// At worst, all of it is blank.
pub(crate) fn without_broken_entries(text: &str, limits: &Limits) -> String {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    blank_broken(&mut lines, 0, limits);
    // Entries that parse alone may still not go together.
    for _ in 0..MOST_TRIES {
        let text = lines.concat();
        let Err(error) = parse_data(&text, Source::default(), limits) else { return text };
        let Some(line) = error.origin().line().filter(|line| *line <= lines.len()) else { break };
        blank(&mut lines[line - 1..line]);
    }
    blank(&mut lines);
    lines.concat()
}

fn blank_broken(lines: &mut [String], depth: usize, limits: &Limits) {
    for range in entries(lines) {
        let entry = &mut lines[range];
        if is_sound(entry, limits) {
            continue;
        }
        if depth < MOST_TRIES {
            blank_broken(&mut entry[1..], depth + 1, limits);
        }
        if !is_sound(entry, limits) {
            blank(entry);
        }
    }
}

/// The lines of each entry. One starts at a line that is indented no further than the one before.
fn entries(lines: &[String]) -> Vec<Range<usize>> {
    let mut entries: Vec<Range<usize>> = Vec::new();
    let mut least = usize::MAX;
    for (number, line) in lines.iter().enumerate() {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if !content.is_empty() && !content.starts_with(['#', '}', ']']) && indent <= least {
            least = indent;
            entries.push(number..number + 1);
        } else if let Some(last) = entries.last_mut() {
            last.end = number + 1;
        }
    }
    entries
}

fn is_sound(entry: &[String], limits: &Limits) -> bool {
    let text = entry.concat();
    match parse_data(&text, Source::default(), limits) {
        Ok(value) => value.is_null() || value.as_map().is_some() || value.as_list().is_some(),
        // The anchor of an alias may be in another entry.
        Err(_) if text.contains('*') => {
            Syntax::parse(&text, Source::default(), limits).error().is_none()
        }
        Err(_) => false,
    }
}

fn blank(lines: &mut [String]) {
    for line in lines {
        let length = line.trim_end_matches(['\r', '\n']).len();
        line.replace_range(..length, &" ".repeat(length));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines that are left, which must have kept their bytes.
    fn kept(text: &str) -> Vec<String> {
        let mended = without_broken_entries(text, &Limits::default());
        assert_eq!(mended.len(), text.len());
        mended.lines().filter(|line| !line.trim().is_empty()).map(String::from).collect()
    }

    #[test]
    fn only_the_broken_entry_is_left_out() {
        assert_eq!(kept("a: &x 1\r\nb: \"é{{ \r\nc: *x\r\n"), ["a: &x 1", "c: *x"]);
        assert_eq!(kept("a: 1\nhalf\nc: 3"), ["a: 1", "c: 3"]);
        assert_eq!(kept("a: {{ b }}\nc: [1,\n  2,\nd: 4\n"), ["d: 4"]);
        assert_eq!(
            kept("- name: x\n  debug:\n    msg: '{{ \n- ping:\n"),
            ["- name: x", "  debug:", "- ping:"]
        );
    }
}
