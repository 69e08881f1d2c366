//! sprig's functions on words: letter case and line wrapping.

use super::{Call, Function, fixed};
use crate::error::{Error, Result};
use crate::template::go::value::GoValue;

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("upper", 1, |call| Ok(call.text(0)?.chars().map(upper).collect::<String>().into())),
    fixed("lower", 1, |call| Ok(call.text(0)?.chars().map(lower).collect::<String>().into())),
    fixed("swapcase", 1, |call| {
        let swapped = |c: char| if c.is_uppercase() { lower(c) } else { upper(c) };
        Ok(call.text(0)?.chars().map(swapped).collect::<String>().into())
    }),
    fixed("title", 1, |call| {
        let ends_word =
            |c: char| c.is_whitespace() || (c.is_ascii() && !c.is_alphanumeric() && c != '_');
        Ok(with_word_starts(call.text(0)?, ends_word, upper).into())
    }),
    fixed("untitle", 1, |call| {
        Ok(with_word_starts(call.text(0)?, char::is_whitespace, lower).into())
    }),
    fixed("initials", 1, |call| {
        let words = call.text(0)?.split_whitespace();
        Ok(words.filter_map(|word| word.chars().next()).collect::<String>().into())
    }),
    fixed("snakecase", 1, |call| Ok(name_parts(call)?.join("_").to_lowercase().into())),
    fixed("kebabcase", 1, |call| Ok(name_parts(call)?.join("-").to_lowercase().into())),
    fixed("camelcase", 1, camel_case),
    fixed("wrap", 2, |call| wrap(call, call.text(1)?, "\n", false)),
    fixed("wrapWith", 3, |call| wrap(call, call.text(2)?, call.text(1)?, true)),
];

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn with_word_starts(text: &str, ends_word: fn(char) -> bool, change: fn(char) -> char) -> String {
    let mut changed = String::with_capacity(text.len());
    let mut is_start = true;
    for c in text.chars() {
        changed.push(if is_start { change(c) } else { c });
        is_start = ends_word(c);
    }
    changed
}

/// sprig has rules of its own for digits and signs, which differ between its releases.
fn plain_words<'c>(call: &'c Call) -> Result<Vec<&'c str>> {
    let words: Vec<_> = call.text(0)?.split([' ', '_', '-']).collect();
    let is_plain = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic());
    if words == [""] || words.iter().all(is_plain) {
        Ok(words)
    } else {
        let limit = "takes only letters in kkvars, with one space, _ or - between words";
        Err(Error::unsupported(format!("{} {limit}", call.name)))
    }
}

/// `HTTPServer name` has the parts `HTTP`, `Server` and `name`.
fn name_parts<'c>(call: &'c Call) -> Result<Vec<&'c str>> {
    let mut parts = Vec::new();
    for word in plain_words(call)? {
        let is_lower = |at: usize| word.as_bytes().get(at).is_some_and(u8::is_ascii_lowercase);
        let mut start = 0;
        for at in 1..word.len() {
            if !is_lower(at) && (is_lower(at - 1) || is_lower(at + 1)) {
                parts.push(&word[start..at]);
                start = at;
            }
        }
        parts.push(&word[start..]);
    }
    Ok(parts)
}

fn camel_case(call: &Call) -> Result<GoValue> {
    let words = plain_words(call)?;
    if words.iter().any(|word| word.chars().skip(1).any(char::is_uppercase)) {
        return Err(Error::unsupported("camelcase takes no capitals inside a word in kkvars"));
    }
    let capitalized = words.iter().map(|word| with_word_starts(word, |_| false, upper));
    Ok(capitalized.collect::<String>().into())
}

fn wrap(call: &Call, text: &str, line_end: &str, cuts_words: bool) -> Result<GoValue> {
    let width = usize::try_from(call.int(0)?).unwrap_or(1).max(1);
    let line_end = if line_end.is_empty() { "\n" } else { line_end };
    call.reserve(text.len(), (text.len() / width).saturating_mul(line_end.len()))?;
    let is_space = |byte: &u8| *byte == b' ';
    let mut wrapped = Vec::new();
    let mut rest = text.as_bytes();
    while rest.len() > width {
        if is_space(&rest[0]) {
            rest = &rest[1..];
            continue;
        }
        let (end, next) = match rest[..=width].iter().rposition(is_space) {
            Some(space) => (space, space + 1),
            None if cuts_words => (width, width),
            None => match rest.iter().position(is_space) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        wrapped.extend_from_slice(&rest[..end]);
        wrapped.extend_from_slice(line_end.as_bytes());
        rest = &rest[next..];
    }
    wrapped.extend_from_slice(rest);
    String::from_utf8(wrapped).map(Into::into).map_err(|_| call.error("the width cuts a character"))
}
