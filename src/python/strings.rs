//! The methods of `str`.

use super::containers::tuple_items;
use super::slice::{bound, offset};
use super::{
    Args, Budget, by_position, chars, codecs, count, expected, first_and, format, given, index,
    index_or, only, string, string_or, unsupported_method,
};
use crate::error::{Error, Result};
use crate::value::{Kind, Map, Value, python};

/// Whether both `str` and `bytes` have this method.
#[rustfmt::skip]
pub(super) fn is_shared_method(name: &str) -> bool {
    matches!(
        name,
        "capitalize" | "center" | "count" | "endswith" | "expandtabs" | "find" | "index" | "isalnum" | "isalpha"
            | "isascii" | "isdigit" | "islower" | "isspace" | "istitle" | "isupper" | "join" | "ljust" | "lower"
            | "lstrip" | "maketrans" | "partition" | "removeprefix" | "removesuffix" | "replace" | "rfind" | "rindex"
            | "rjust" | "rpartition" | "rsplit" | "rstrip" | "split" | "splitlines" | "startswith" | "strip"
            | "swapcase" | "title" | "translate" | "upper" | "zfill"
    )
}

pub(super) fn is_text_method(name: &str) -> bool {
    matches!(
        name,
        "casefold"
            | "encode"
            | "format"
            | "format_map"
            | "isdecimal"
            | "isidentifier"
            | "isnumeric"
            | "isprintable"
    )
}

pub(super) fn call(budget: &dyn Budget, text: &str, name: &str, args: Args) -> Result<Value> {
    Ok(match name {
        "split" | "rsplit" => {
            let [separator, most] = args.bind(["sep", "maxsplit"])?;
            let most = usize::try_from(index_or(most, -1)?).unwrap_or(usize::MAX);
            split(text, given(separator).map(string).transpose()?, most, name == "rsplit")?
                .into_iter()
                .collect()
        }
        "splitlines" => lines(text, keeps_ends(args)?, chars::is_line_break).collect(),
        "startswith" | "endswith" => has_edge(text, name == "startswith", args)?.into(),
        "strip" | "lstrip" | "rstrip" => {
            let [set] = by_position(args, 0)?;
            strip(text, given(set).map(string).transpose()?, name != "rstrip", name != "lstrip")
                .into()
        }
        "replace" => {
            let [old, new, most] = by_position(args, 2)?;
            let (old, new) = (string_or(old, "")?, string_or(new, "")?);
            replace(budget, text, old, new, index_or(most, -1)?)?.into()
        }
        "join" => {
            let items = super::iterate(budget, only(args)?)?;
            join(budget, &items.iter().map(string).collect::<Result<Vec<_>>>()?, text)?.into()
        }
        "find" | "rfind" | "index" | "rindex" | "count" => search(text, name, args)?,
        "format" => {
            format::format(budget, text, args.positional, &|name| Ok(args.keyword(name).cloned()))?
                .into()
        }
        "format_map" => {
            let map = only(args)?;
            let find = |name: &str| {
                Ok(map.as_map().ok_or_else(|| expected("a dict", map))?.get(name).cloned())
            };
            format::format(budget, text, &[], &find)?.into()
        }
        "removeprefix" => text.strip_prefix(string(only(args)?)?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(string(only(args)?)?).unwrap_or(text).into(),
        "partition" | "rpartition" => partition(text, string(only(args)?)?, name == "rpartition")?,
        "center" | "ljust" | "rjust" => justify(budget, text, name, args)?.into(),
        "zfill" => {
            let room = count(only(args)?)?.saturating_sub(text.chars().count());
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            (sign.to_owned() + &pad(budget, digits, '0', room, 0)?).into()
        }
        "expandtabs" => {
            expand_tabs(budget, text, args.bind(["tabsize"])?[0].map_or(Ok(8), tab_size)?)?.into()
        }
        "encode" => {
            let (encoding, errors) = codecs::codec_arguments(args)?;
            Value::bytes(codecs::encode(text, encoding, errors)?)
        }
        "maketrans" => translation_table(args)?.into(),
        "translate" => translate(budget, text, only(args)?)?.into(),
        _ => {
            by_position::<0>(args, 0)?;
            call_without_arguments(text, name)?
        }
    })
}

fn partition(text: &str, separator: &str, from_end: bool) -> Result<Value> {
    let separator = not_empty(separator)?;
    let found = if from_end { text.rsplit_once(separator) } else { text.split_once(separator) };
    let parts = match found {
        Some((before, after)) => [before, separator, after],
        None if from_end => ["", "", text],
        None => [text, "", ""],
    };
    Ok(Value::tuple(parts.map(Value::from)))
}

fn justify(budget: &dyn Budget, text: &str, method: &str, args: Args) -> Result<String> {
    let (width, [_, fill]) = first_and(args)?;
    let (width, fill) = (count(width)?, fill.map_or(Ok(' '), character)?);
    let room = width.saturating_sub(text.chars().count());
    let before = match method {
        // The odd character goes to the left only if the width is odd.
        "center" => room / 2 + (room & width & 1),
        "ljust" => 0,
        _ => room,
    };
    pad(budget, text, fill, before, room - before)
}

fn call_without_arguments(text: &str, name: &str) -> Result<Value> {
    let all = |class: fn(char) -> bool| Value::from(!text.is_empty() && text.chars().all(class));
    Ok(match name {
        "lower" => text.to_lowercase().into(),
        "upper" => text.to_uppercase().into(),
        "capitalize" => chars::capitalize(text).into(),
        "title" => chars::title(text).into(),
        "swapcase" => chars::swapcase(text).into(),
        "casefold" => chars::casefold(text).into(),
        "isalnum" => all(chars::is_alphanumeric),
        "isalpha" => all(chars::is_alpha),
        "isdecimal" => all(chars::is_decimal),
        "isdigit" => all(chars::is_digit),
        "isnumeric" => all(chars::is_numeric),
        "isspace" => all(chars::is_space),
        "isascii" => text.is_ascii().into(),
        "isprintable" => text.chars().all(python::is_printable).into(),
        "isidentifier" => (text.starts_with(chars::is_identifier_start)
            && text.chars().all(chars::is_identifier_part))
        .into(),
        "islower" => chars::is_lower(text).into(),
        "isupper" => chars::is_upper(text).into(),
        "istitle" => chars::is_title(text).into(),
        _ => return Err(unsupported_method(name)),
    })
}

pub(super) fn keeps_ends(args: Args) -> Result<bool> {
    Ok(index_or(args.bind(["keepends"])?[0], 0)? != 0)
}

pub(super) fn character(value: &Value) -> Result<char> {
    string(value)?.parse().map_err(|_| Error::template("it needs exactly one character"))
}

fn not_empty(separator: &str) -> Result<&str> {
    if separator.is_empty() {
        Err(Error::template("the separator is empty"))
    } else {
        Ok(separator)
    }
}

/// Splits at `separator`, or at runs of white space, at most `most` times.
pub(crate) fn split<'a>(
    text: &'a str,
    separator: Option<&str>,
    most: usize,
    from_end: bool,
) -> Result<Vec<&'a str>> {
    let mut parts = Vec::new();
    match separator.map(not_empty).transpose()? {
        Some(separator) if from_end => {
            parts.extend(text.rsplitn(most.saturating_add(1), separator))
        }
        Some(separator) => parts.extend(text.splitn(most.saturating_add(1), separator)),
        None => {
            let mut rest = strip(text, None, !from_end, from_end);
            while !rest.is_empty() {
                let cut = match from_end {
                    _ if parts.len() == most => None,
                    true => rest.rsplit_once(chars::is_space).map(|(others, word)| (word, others)),
                    false => rest.split_once(chars::is_space),
                };
                let (word, others) = cut.unwrap_or((rest, ""));
                parts.push(word);
                rest = strip(others, None, !from_end, from_end);
            }
        }
    }
    if from_end {
        parts.reverse();
    }
    Ok(parts)
}

/// Python's `splitlines`. Pass [`chars::is_line_break`] for text.
pub(crate) fn lines(
    mut text: &str,
    keep_ends: bool,
    is_break: fn(char) -> bool,
) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let (end, next) = match text.match_indices(is_break).next() {
            Some((at, _)) if text[at..].starts_with("\r\n") => (at, at + 2),
            Some((at, found)) => (at, at + found.len()),
            None => (text.len(), text.len()),
        };
        let line = &text[..if keep_ends { next } else { end }];
        text = &text[next..];
        Some(line)
    })
}

/// Takes the characters of `set`, or white space, off the start, the end or both.
pub(crate) fn strip<'a>(text: &'a str, set: Option<&str>, start: bool, end: bool) -> &'a str {
    let unwanted = |c| set.map_or_else(|| chars::is_space(c), |set| set.contains(c));
    let text = if start { text.trim_start_matches(unwanted) } else { text };
    if end { text.trim_end_matches(unwanted) } else { text }
}

/// Replaces the first `most` matches, or all if it is negative.
pub(crate) fn replace(
    budget: &dyn Budget,
    text: &str,
    old: &str,
    new: &str,
    most: i64,
) -> Result<String> {
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    if new.len() > old.len() {
        let growth = text.matches(old).take(most).count().saturating_mul(new.len() - old.len());
        budget.check_size(text.len().saturating_add(growth))?;
    }
    Ok(text.replacen(old, new, most))
}

pub(crate) fn join<S: std::borrow::Borrow<str>>(
    budget: &dyn Budget,
    parts: &[S],
    separator: &str,
) -> Result<String> {
    budget.check_size(parts.iter().map(|part| part.borrow().len() + separator.len()).sum())?;
    Ok(parts.join(separator))
}

pub(crate) fn pad(
    budget: &dyn Budget,
    text: &str,
    fill: char,
    before: usize,
    after: usize,
) -> Result<String> {
    budget.check_size(
        before.saturating_add(after).saturating_mul(fill.len_utf8()).saturating_add(text.len()),
    )?;
    let filling = |length| std::iter::repeat_n(fill, length);
    Ok(filling(before).chain(text.chars()).chain(filling(after)).collect())
}

/// The part of `text` between two optional bounds, and how many characters come before it.
fn window<'a>(
    text: &'a str,
    start: Option<&Value>,
    end: Option<&Value>,
) -> Result<Option<(usize, &'a str)>> {
    if start.is_none() && end.is_none() {
        return Ok(Some((0, text)));
    }
    let len = text.chars().count();
    let place = |part, absent| match given(part) {
        Some(part) => Ok::<_, Error>(offset(bound(part)?, len)),
        None => Ok(absent),
    };
    let (start, end) = (place(start, 0)?, place(end, len)?.min(len));
    if start > end {
        return Ok(None);
    }
    let byte = |place| text.char_indices().nth(place).map_or(text.len(), |(at, _)| at);
    Ok(Some((start, &text[byte(start)..byte(end)])))
}

/// `startswith` and `endswith`.
fn has_edge(text: &str, at_start: bool, args: Args) -> Result<bool> {
    let (wanted, [_, start, end]) = first_and(args)?;
    let window = window(text, start, end)?;
    for edge in tuple_items(wanted) {
        let edge = string(edge)?;
        let Some((_, text)) = window else { continue };
        if (at_start && text.starts_with(edge)) || (!at_start && text.ends_with(edge)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn search(text: &str, name: &str, args: Args) -> Result<Value> {
    let (part, [_, start, end]) = first_and(args)?;
    let (part, window) = (string(part)?, window(text, start, end)?);
    if name == "count" {
        return Ok(window.map_or(0, |(_, text)| text.matches(part).count()).into());
    }
    let found = window.and_then(|(skipped, text)| {
        let at = if name.starts_with('r') { text.rfind(part) } else { text.find(part) }?;
        Some(skipped + text[..at].chars().count())
    });
    match found {
        Some(place) => Ok(place.into()),
        None if name.ends_with("find") => Ok((-1).into()),
        None => Err(Error::template("the text does not hold what was looked for")),
    }
}

fn tab_size(value: &Value) -> Result<usize> {
    i32::try_from(index(value)?).map_err(|_| Error::template("the tab size is too large"))?;
    count(value)
}

fn expand_tabs(budget: &dyn Budget, text: &str, size: usize) -> Result<String> {
    budget.check_size(text.matches('\t').count().saturating_mul(size))?;
    let (mut out, mut column) = (String::with_capacity(text.len()), 0_usize);
    for c in text.chars() {
        if c == '\t' {
            let spaces = if size == 0 { 0 } else { size - column % size };
            out.extend(std::iter::repeat_n(' ', spaces));
        } else {
            out.push(c);
        }
        column = if matches!(c, '\t' | '\n' | '\r') { 0 } else { column + 1 };
    }
    Ok(out)
}

fn translation_table(args: Args) -> Result<Map> {
    let (from, [_, to, dropped]) = first_and(args)?;
    let Some(to) = to else {
        let entries = from.as_map().ok_or_else(|| expected("a dict", from))?.cloned();
        let code = |key: Value| match python::big_integer(&key) {
            Some(_) => Ok(key),
            None => character(&key).map(|c| u32::from(c).into()),
        };
        return entries.map(|(key, item)| Ok((code(key)?, item))).collect();
    };
    let codes = |text| string(text).map(|text| text.chars().map(u32::from).collect::<Vec<_>>());
    let (from, to) = (codes(from)?, codes(to)?);
    if from.len() != to.len() {
        return Err(Error::template("the first two arguments must be of the same length"));
    }
    let mut table: Map = from.into_iter().zip(to).collect();
    if let Some(dropped) = dropped {
        table.extend(codes(dropped)?.into_iter().map(|code| (code, Value::NULL)));
    }
    Ok(table)
}

fn translate(budget: &dyn Budget, text: &str, table: &Value) -> Result<String> {
    let listed = match table.kind() {
        Kind::Map(_) => Default::default(),
        _ if text.is_empty() => Default::default(),
        _ => super::iterate(budget, table)?,
    };
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let entry = match table.as_map() {
            Some(map) => map.get_key(&u32::from(c).into()),
            None => listed.get(c as usize),
        };
        match entry {
            None => out.push(c),
            Some(entry) if entry.is_null() => {}
            Some(entry) => match entry.as_str() {
                Some(replacement) => out.push_str(replacement),
                None => out.push(from_code(entry)?),
            },
        }
        budget.check_size(out.len())?;
    }
    Ok(out)
}

/// Python's `chr`.
pub(super) fn from_code(code: &Value) -> Result<char> {
    let c = u32::try_from(index(code)?).ok().and_then(char::from_u32);
    c.ok_or_else(|| Error::template("the number is not a character's code"))
}
