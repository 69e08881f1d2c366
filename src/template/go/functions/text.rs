//! sprig's functions on text. Positions and lengths count bytes, as in Go.

use rand::seq::{IndexedRandom, SliceRandom};

use super::{Call, Function, fixed, variadic};
use crate::error::Result;
use crate::template::go::print::print;
use crate::template::go::quoting::quote;
use crate::template::go::value::GoValue;

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("toString", 1, |call| Ok(print(&call.loaded(0)?).into())),
    fixed("trim", 1, |call| Ok(call.text(0)?.trim().into())),
    fixed("trimAll trimall", 2, |call| {
        let unwanted = call.text(0)?;
        Ok(call.text(1)?.trim_matches(|c| unwanted.contains(c)).into())
    }),
    fixed("trimPrefix", 2, |call| {
        let text = call.text(1)?;
        Ok(text.strip_prefix(call.text(0)?).unwrap_or(text).into())
    }),
    fixed("trimSuffix", 2, |call| {
        let text = call.text(1)?;
        Ok(text.strip_suffix(call.text(0)?).unwrap_or(text).into())
    }),
    fixed("nospace", 1, |call| Ok(call.text(0)?.replace(char::is_whitespace, "").into())),
    fixed("contains", 2, |call| Ok(call.text(1)?.contains(call.text(0)?).into())),
    fixed("hasPrefix", 2, |call| Ok(call.text(1)?.starts_with(call.text(0)?).into())),
    fixed("hasSuffix", 2, |call| Ok(call.text(1)?.ends_with(call.text(0)?).into())),
    fixed("replace", 3, |call| {
        Ok(replace(call, call.text(2)?, call.text(0)?, call.text(1)?)?.into())
    }),
    fixed("repeat", 2, |call| {
        let (count, text) = (call.count(0)?, call.text(1)?);
        call.reserve(0, text.len().saturating_mul(count))?;
        Ok(text.repeat(count).into())
    }),
    fixed("indent", 2, |call| Ok(indent(call)?.into())),
    fixed("nindent", 2, |call| Ok(format!("\n{}", indent(call)?).into())),
    fixed("trunc", 2, truncate),
    fixed("substr", 3, substring),
    fixed("abbrev", 2, |call| abbreviate(call, call.text(1)?, 0, call.int(0)?)),
    fixed("abbrevboth", 3, |call| abbreviate(call, call.text(2)?, call.int(0)?, call.int(1)?)),
    fixed("plural", 3, |call| Ok(call.text(usize::from(call.int(2)? != 1))?.into())),
    variadic("cat", 0, |call| each_joined(call, str::to_owned)),
    variadic("quote", 0, |call| each_joined(call, quote)),
    variadic("squote", 0, |call| each_joined(call, |text| format!("'{text}'"))),
    fixed("splitList", 2, |call| {
        Ok(GoValue::texts(split(call.text(1)?, call.text(0)?, usize::MAX)))
    }),
    fixed("split", 2, |call| Ok(numbered(call, split(call.text(1)?, call.text(0)?, usize::MAX)))),
    fixed("splitn", 3, |call| {
        let most = usize::try_from(call.int(1)?).unwrap_or(usize::MAX);
        Ok(numbered(call, split(call.text(2)?, call.text(0)?, most)))
    }),
    fixed("randAlpha", 1, |call| random_text(call, u8::is_ascii_alphabetic)),
    fixed("randAlphaNum", 1, |call| random_text(call, u8::is_ascii_alphanumeric)),
    fixed("randNumeric", 1, |call| random_text(call, u8::is_ascii_digit)),
    fixed("randAscii", 1, |call| random_text(call, |byte| !byte.is_ascii_control())),
    fixed("shuffle", 1, |call| {
        call.mark_random();
        let mut chars: Vec<_> = call.text(0)?.chars().collect();
        chars.shuffle(&mut rand::rng());
        Ok(String::from_iter(chars).into())
    }),
];

fn replace(call: &Call, text: &str, old: &str, new: &str) -> Result<String> {
    call.reserve(text.len() / 8, text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new))
}

fn indent(call: &Call) -> Result<String> {
    call.reserve(0, call.count(0)?)?;
    let margin = " ".repeat(call.count(0)?);
    Ok(format!("{margin}{}", replace(call, call.text(1)?, "\n", &format!("\n{margin}"))?))
}

fn part<'t>(call: &Call, text: &'t str, start: usize, end: usize) -> Result<&'t str> {
    text.get(start..end)
        .ok_or_else(|| call.error("the bounds are out of range, or cut a character"))
}

/// A negative length keeps the end.
fn truncate(call: &Call) -> Result<GoValue> {
    let (length, text) = (call.int(0)?, call.text(1)?);
    let kept = usize::try_from(length.unsigned_abs()).unwrap_or(usize::MAX).min(text.len());
    let start = if length < 0 { text.len() - kept } else { 0 };
    Ok(part(call, text, start, start + kept)?.into())
}

fn substring(call: &Call) -> Result<GoValue> {
    let (start, end, text) = (call.int(0)?, call.int(1)?, call.text(2)?);
    let end = usize::try_from(end).unwrap_or(usize::MAX);
    match usize::try_from(start) {
        Ok(start) => Ok(part(call, text, start, end.min(text.len()))?.into()),
        Err(_) => Ok(part(call, text, 0, end)?.into()),
    }
}

/// At most `width` bytes around `offset`, with dots for what is left out.
fn abbreviate(call: &Call, text: &str, offset: i64, width: i64) -> Result<GoValue> {
    const DOTS: &str = "...";
    let (offset, width) = (offset.max(0) as usize, width.max(0) as usize);
    if width < 4 || (offset > 0 && width < 7) || text.len() <= width {
        return Ok(text.into());
    }
    let room = width - DOTS.len();
    let offset = offset.min(text.len() - room);
    let shortened = if offset <= 4 {
        format!("{}{DOTS}", part(call, text, 0, room)?)
    } else if offset + room < text.len() {
        format!("{DOTS}{}{DOTS}", part(call, text, offset, offset + room - DOTS.len())?)
    } else {
        format!("{DOTS}{}", part(call, text, offset, text.len())?)
    };
    Ok(shortened.into())
}

/// Each argument but the nulls, with spaces between them.
fn each_joined(call: &Call, written: fn(&str) -> String) -> Result<GoValue> {
    let values = call.loaded_from(0)?;
    let words = values.iter().filter(|value| !value.is_nil()).map(|value| written(&print(value)));
    Ok(words.collect::<Vec<_>>().join(" ").into())
}

/// An empty separator gives the characters.
fn split<'t>(text: &'t str, separator: &str, most: usize) -> Vec<&'t str> {
    if !separator.is_empty() {
        return text.splitn(most, separator).collect();
    }
    let mut parts = Vec::new();
    for (start, c) in text.char_indices().take(most) {
        let end = if parts.len() + 1 == most { text.len() } else { start + c.len_utf8() };
        parts.push(&text[start..end]);
    }
    parts
}

/// A map with the keys `_0`, `_1` and so on.
fn numbered(call: &Call, parts: Vec<&str>) -> GoValue {
    let entries = parts.into_iter().enumerate();
    let entries = entries.map(|(index, part)| (format!("_{index}").into(), part.into()));
    call.reader().typed_dict("map[string]string", entries.collect())
}

fn random_text(call: &Call, is_allowed: fn(&u8) -> bool) -> Result<GoValue> {
    let length = call.count(0)?;
    call.reserve(length, length)?;
    call.mark_random();
    let alphabet: Vec<u8> = (0..128).filter(is_allowed).collect();
    let chosen = (0..length).filter_map(|_| alphabet.choose(&mut rand::rng()));
    Ok(chosen.map(|byte| char::from(*byte)).collect::<String>().into())
}
