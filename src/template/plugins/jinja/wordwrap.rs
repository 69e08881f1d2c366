//! The filter `wordwrap`, which breaks lines where Python's `textwrap` does.

use std::ops::Range;

use super::switch;
use crate::error::{Error, Result};
use crate::python::{self, Args, chars, given, markup, string, strings};
use crate::template::Runtime;
use crate::template::plugins::arguments::text_or;
use crate::value::Value;

struct Wrapper {
    width: usize,
    cuts_long_words: bool,
    /// Whether a long word is best cut after a hyphen.
    prefers_hyphens: bool,
    /// Whether a hyphen ends a word. Python does this for `true` alone, not for all that is truthy.
    splits_at_hyphens: bool,
}

pub(super) fn wordwrap(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [width, long_words, separator, hyphens] =
        args.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let (text, separator) = (string(value)?, given(separator));
    if separator.is_some_and(markup::is_markup) {
        return Err(Error::unsupported("kkvars does not wrap lines with text that is marked safe"));
    }
    let separator = text_or(separator, "\n")?;
    if text.is_empty() {
        return Ok("".into());
    }
    let wrapper = Wrapper {
        width: usize::try_from(python::bound(width.unwrap_or(&79.into()))?).unwrap_or(0),
        cuts_long_words: switch(runtime, long_words, true)?,
        prefers_hyphens: switch(runtime, hyphens, true)?,
        splits_at_hyphens: hyphens.is_none_or(|hyphens| hyphens.as_bool() == Some(true)),
    };
    if wrapper.width == 0 {
        return Err(Error::template("the width must be above zero"));
    }
    let mut lines = Vec::new();
    for paragraph in strings::lines(text, false, chars::is_line_break) {
        let paragraph: Vec<_> = paragraph.chars().collect();
        let before = lines.len();
        lines.extend(
            wrapper.lines(&paragraph).into_iter().map(|line| String::from_iter(&paragraph[line])),
        );
        if lines.len() == before {
            lines.push(String::new());
        }
    }
    strings::join(runtime, &lines, separator).map(Value::from)
}

impl Wrapper {
    fn lines(&self, text: &[char]) -> Vec<Range<usize>> {
        let is_blank =
            |piece: &Range<usize>| text[piece.clone()].iter().copied().all(chars::is_space);
        let mut pieces = self.pieces(text);
        pieces.reverse();
        let mut lines = Vec::new();
        while !pieces.is_empty() {
            pieces.pop_if(|piece| !lines.is_empty() && is_blank(piece));
            let (mut line, mut room) = (Vec::new(), self.width);
            while let Some(piece) = pieces.pop_if(|piece| piece.len() <= room) {
                room -= piece.len();
                line.push(piece);
            }
            if let Some(long) = pieces.last_mut().filter(|piece| piece.len() > self.width) {
                if self.cuts_long_words {
                    let cut = long.start + self.cut(&text[long.start..long.start + room]);
                    line.push(long.start..cut);
                    long.start = cut;
                } else if line.is_empty() {
                    line.extend(pieces.pop());
                }
            }
            line.pop_if(|piece| is_blank(piece));
            if let (Some(first), Some(last)) = (line.first(), line.last()) {
                lines.push(first.start..last.end);
            }
        }
        lines
    }

    /// How much to take of the start of a long word.
    fn cut(&self, fitting: &[char]) -> usize {
        if self.prefers_hyphens
            && let Some(hyphen) = fitting.iter().rposition(|&c| c == '-')
            && fitting[..hyphen].iter().any(|&c| c != '-')
        {
            return hyphen + 1;
        }
        fitting.len()
    }

    /// The words, the dashes and the runs of space, between which a line may break.
    fn pieces(&self, text: &[char]) -> Vec<Range<usize>> {
        let is = |at: usize, class: fn(char) -> bool| text.get(at).is_some_and(|&c| class(c));
        let space = |at| is(at, |c| matches!(c, ' ' | '\t'..='\r'));
        let hyphen = |at| is(at, |c| c == '-');
        let letter = |at| is(at, |c| chars::is_word(c) && !chars::is_decimal(c));
        let run = |start: usize, class: &dyn Fn(usize) -> bool| {
            (start..text.len()).find(|&at| !class(at)).unwrap_or(text.len())
        };
        let dash_between_words = |at: usize| {
            is(at.wrapping_sub(1), |c| chars::is_word(c) || "!\"'&.,?".contains(c))
                && hyphen(at)
                && hyphen(at + 1)
                && is(run(at, &hyphen), chars::is_word)
        };
        let after_hyphenation = |at: usize| {
            let back = |steps| at.wrapping_sub(steps);
            let two_before =
                letter(back(2)) && (letter(back(3)) || (hyphen(back(3)) && letter(back(4))));
            hyphen(back(1))
                && two_before
                && letter(at)
                && letter(at + 1 + usize::from(hyphen(at + 1)))
        };
        let (mut pieces, mut start) = (Vec::new(), 0);
        while start < text.len() {
            let splits = |at| (at > start + 1 && after_hyphenation(at)) || dash_between_words(at);
            let end = if space(start) {
                run(start, &space)
            } else if !self.splits_at_hyphens {
                run(start, &|at| !space(at))
            } else if dash_between_words(start) {
                run(start, &hyphen)
            } else {
                run(start + 1, &|at| !space(at) && !splits(at))
            };
            pieces.push(start..end);
            start = end;
        }
        pieces
    }
}
