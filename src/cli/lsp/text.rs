//! A file's text, and the protocol's positions in it.

use std::ops::Range;

use kkvars::value::Origin;
use serde::{Deserialize, Serialize};

/// A line and a number of UTF-16 units into it, both counted from 0.
#[derive(Clone, Copy, Deserialize, Serialize, PartialEq)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

#[derive(Clone, Copy, Serialize, PartialEq)]
pub struct Extent {
    start: Position,
    end: Position,
}

#[derive(Default)]
pub struct Text {
    pub content: String,
    line_starts: Vec<usize>,
}

impl Text {
    pub fn new(content: String) -> Self {
        let mut line_starts = vec![0];
        for (at, ending) in content.match_indices(['\n', '\r']) {
            if ending == "\n" || !content[at + 1..].starts_with('\n') {
                line_starts.push(at + 1);
            }
        }
        Self { content, line_starts }
    }

    /// The text of a file that isn't open. An editor wouldn't count its byte order mark.
    pub fn from_disk(content: String) -> Self {
        let mut text = Self::new(content);
        if text.content.starts_with('\u{feff}') {
            text.line_starts[0] = '\u{feff}'.len_utf8();
        }
        text
    }

    /// The bytes of a line, counted from 0, without its ending. One past the last is empty.
    pub fn line(&self, line: usize) -> Range<usize> {
        let start_of = |line| self.line_starts.get(line).copied().unwrap_or(self.content.len());
        let start = start_of(line);
        let whole = &self.content[start..start_of(line.saturating_add(1))];
        start..start + whole.trim_end_matches(['\r', '\n']).len()
    }

    /// A position past the end of its line stands for that end.
    pub fn offset(&self, position: Position) -> usize {
        let line = self.line(position.line);
        let mut units = 0;
        for (at, letter) in self.content[line.clone()].char_indices() {
            units += letter.len_utf16();
            if units > position.character {
                return line.start + at;
            }
        }
        line.end
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|start| *start <= offset).saturating_sub(1);
        let before = self.content.get(self.line_starts[line]..offset).unwrap_or_default();
        Position { line, character: before.encode_utf16().count() }
    }

    pub fn extent(&self, bytes: &Range<usize>) -> Extent {
        Extent { start: self.position(bytes.start), end: self.position(bytes.end) }
    }

    /// The bytes of `word` at or after an origin on its line, or else the rest of that line.
    pub fn bytes_at(&self, origin: Origin, word: Option<&str>) -> Range<usize> {
        let line = self.line(origin.line().unwrap_or(1) - 1);
        let whole = &self.content[line.clone()];
        let column = whole.char_indices().nth(origin.column().unwrap_or(1) - 1);
        let rest = whole[column.map_or(0, |(at, _)| at)..].trim_start();
        let start = line.end - rest.len();
        match words(rest).find(|(_, found)| Some(*found) == word) {
            Some((at, found)) => start + at..start + at + found.len(),
            None => start..start + rest.trim_end().len(),
        }
    }
}

pub fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Each run of a name's characters, and where it starts.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = text.split(|letter| !is_in_name(letter)).filter(|word| !word.is_empty());
    words.map(|word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

/// The lines that an edit has changed, counted from 1.
pub struct Change {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

impl Change {
    pub fn between(before: &Text, after: &Text) -> Self {
        let [old, new] = [before, after].map(|text| text.content.lines().collect::<Vec<_>>());
        let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let (old_rest, new_rest) = (old[head..].iter().rev(), new[head..].iter().rev());
        let tail = old_rest.zip(new_rest).take_while(|(a, b)| a == b).count();
        Self { before: head + 1..old.len() - tail + 1, after: head + 1..new.len() - tail + 1 }
    }

    /// Where a line is now, unless it was changed.
    pub fn moved(&self, line: usize) -> Option<usize> {
        if line < self.before.start {
            Some(line)
        } else if line >= self.before.end {
            Some(line - self.before.end + self.after.end)
        } else {
            None
        }
    }
}
