//! Filters for HTML and URLs.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::{switch, urlize};
use crate::error::{Error, Result};
use crate::python::{Args, expected, markup, string, strings};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::value::{Kind, Value};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("escape", escape),
    Filter::new("e", escape),
    Filter::new("forceescape", force_escape),
    Filter::new("safe", safe),
    Filter::new("striptags", strip_tags),
    Filter::new("xmlattr", xml_attributes),
    Filter::new("urlencode", url_encode),
    Filter::new("urlize", urlize::urlize),
];

fn escape(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    markup::escaped(value).map(markup::new)
}

fn force_escape(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    Ok(markup::new(markup::escape(&runtime.text(value)?)))
}

fn safe(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    runtime.text(value).map(markup::new)
}

fn strip_tags(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    let text = without(&without(&runtime.text(value)?, "<!--", "-->"), "<", ">");
    Ok(unescape(&strings::split(&text, None, usize::MAX, false)?.join(" ")).into())
}

/// The text without each stretch from `open` to `close`.
fn without(mut text: &str, open: &str, close: &str) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some(start) = text.find(open)
        && let Some((_, after)) = text[start..].split_once(close)
    {
        out.push_str(&text[..start]);
        text = after;
    }
    out + text
}

/// Replaces HTML's references to characters, by name or by number.
fn unescape(mut text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some(at) = text.find('&') {
        out.push_str(&text[..at]);
        let (characters, rest) = numbered(&text[at..])
            .or_else(|| named(&text[at..]))
            .unwrap_or(("&".into(), &text[at + 1..]));
        out.push_str(&characters);
        text = rest;
    }
    out + text
}

fn named(text: &str) -> Option<(Cow<'static, str>, &str)> {
    const LONGEST: usize = 34;
    static NAMES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        entities::ENTITIES.iter().map(|entity| (entity.entity, entity.characters)).collect()
    });
    let mut splits = (2..=LONGEST).rev().filter_map(|length| text.split_at_checked(length));
    splits.find_map(|(name, rest)| Some(((*NAMES.get(name)?).into(), rest)))
}

fn numbered(text: &str) -> Option<(Cow<'static, str>, &str)> {
    /// HTML reads the codes from 0x80 to 0x9f as Windows does.
    const WINDOWS: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";
    let text = text.strip_prefix("&#")?;
    let (text, radix) = match text.strip_prefix(['x', 'X']) {
        Some(digits) => (digits, 16),
        None => (text, 10),
    };
    let rest = text.trim_start_matches(|c: char| c.is_digit(radix));
    let digits = text.strip_suffix(rest).filter(|digits| !digits.is_empty())?;
    let character = match u32::from_str_radix(digits, radix).ok().and_then(char::from_u32) {
        None | Some('\0') => Some(char::REPLACEMENT_CHARACTER),
        Some(c @ '\u{80}'..='\u{9f}') => WINDOWS.chars().nth(c as usize - 0x80),
        Some('\x01'..='\x08' | '\x0b' | '\x0e'..='\x1f' | '\x7f' | '\u{fdd0}'..='\u{fdef}') => None,
        // The last two codes of each plane are no characters.
        Some(c) if u32::from(c) & 0xfffe == 0xfffe => None,
        Some(c) => Some(c),
    };
    Some((String::from_iter(character).into(), rest.strip_prefix(';').unwrap_or(rest)))
}

fn xml_attributes(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [autospace] = args.bind(["autospace"])?;
    let entries = value.as_map().ok_or_else(|| expected("a dict", value))?.iter();
    let mut out = String::new();
    for (key, item) in entries.filter(|(_, item)| !item.is_null()) {
        if string(key)?.contains(|c| matches!(c, ' ' | '\t'..='\r' | '/' | '>' | '=')) {
            return Err(Error::template(format!("{key:?} can't be the name of an attribute")));
        }
        if !out.is_empty() || switch(runtime, autospace, true)? {
            out.push(' ');
        }
        out.push_str(&format!("{}=\"{}\"", markup::escaped(key)?, markup::escaped(item)?));
    }
    Ok(out.into())
}

fn url_encode(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    const IN_QUERY: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
    args.bind([])?;
    let quote = |part: &Value, set| match part.kind() {
        Kind::Bytes(bytes) => Ok(percent_encode(bytes, set).to_string()),
        _ => runtime.text(part).map(|text| percent_encode(text.as_bytes(), set).to_string()),
    };
    let field = |key: &Value, item: &Value| {
        Ok(format!("{}={}", quote(key, IN_QUERY)?, quote(item, IN_QUERY)?))
    };
    let pair = |pair: &Value| match &*runtime.iterate(pair)? {
        [key, item] => field(key, item),
        _ => Err(Error::template("each item must be a pair of a name and a value")),
    };
    let fields: Result<Vec<_>> = match value.kind() {
        Kind::Map(map) => map.iter().map(|(key, item)| field(key, item)).collect(),
        Kind::List(_) | Kind::Bytes(_) => runtime.iterate(value)?.iter().map(pair).collect(),
        _ => return quote(value, IN_PATH).map(Value::from),
    };
    Ok(fields?.join("&").replace("%20", "+").into())
}
