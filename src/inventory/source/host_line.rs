//! A host's line in an INI inventory: its name, and the variables after it.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use arcstr::ArcStr;

use crate::error::{Error, Result};
use crate::format;
use crate::inventory::address;
use crate::layer::{Layer, Rank};
use crate::limits::Limits;
use crate::value::{Kind, Map, Origin, Value};

/// How one file's values are read.
#[derive(Debug)]
pub(super) struct Typing {
    pub limits: Limits,
    pub secret: bool,
}

impl Typing {
    /// A Python literal if the text is one, and else the text.
    pub fn value(&self, text: &str, origin: Origin) -> Value {
        // Ports and addresses are most of an inventory, and need no parser.
        let value = match text.parse::<u32>() {
            Ok(number) if !text.starts_with(['0', '+']) => number.into(),
            _ if is_dotted_number(text) => text.into(),
            _ => format::parse_python_literal(text, &self.limits)
                .unwrap_or_else(|| Value::template(text)),
        };
        let value = written_at(value, origin);
        if self.secret { value.with_secret_leaves() } else { value }
    }

    /// The `name=value` words of `text`. A repeated name starts another map, so that the loser
    /// stays on record.
    pub fn assignments(&self, text: &str, origin: Origin) -> Result<Vec<Map>> {
        let mut maps = Vec::with_capacity(1);
        let mut vars = Map::new();
        for word in (Words { rest: text }) {
            let word = word?;
            let (key, text) = word.split_once('=').ok_or_else(|| {
                Error::syntax("expected name=value after the host")
                    .with_hint("put a value with spaces in quotes")
            })?;
            if vars.contains(key) {
                maps.push(std::mem::take(&mut vars));
            }
            vars.insert(Value::from(key).at(origin), self.value(text, origin));
        }
        maps.push(vars);
        Ok(maps)
    }
}

/// Variables that are typed only when their host needs them, since most look-ups concern few hosts.
#[derive(Clone, Debug)]
pub(in crate::inventory) struct HostLine {
    text: Box<str>,
    origin: Origin,
    typing: Arc<Typing>,
    layers: OnceLock<Box<[Layer]>>,
}

impl HostLine {
    /// `None` unless the text is nothing but unquoted `name=value` words, which can't fail later.
    pub(super) fn plain(text: &str, origin: Origin, typing: &Arc<Typing>) -> Option<Self> {
        let mut is_plain = true;
        // Whether the current word has had no `=` so far.
        let mut lacks_equals = false;
        let mut starts_word = true;
        // One pass without branches, since a large inventory's load time is spent here.
        for byte in text.bytes() {
            let is_space = byte == b' ';
            is_plain &= !(ends_plain_text(byte) & (!is_space | lacks_equals));
            lacks_equals = (lacks_equals | starts_word) & !is_space & (byte != b'=');
            starts_word = is_space;
        }
        if !is_plain || lacks_equals {
            return None;
        }
        Some(Self { text: text.into(), origin, typing: typing.clone(), layers: OnceLock::new() })
    }

    pub fn layers(&self, host: &ArcStr) -> &[Layer] {
        self.layers.get_or_init(|| {
            // `plain` let through only text that has no error.
            let maps = self.typing.assignments(&self.text, self.origin).unwrap_or_default();
            maps.into_iter().map(|vars| Layer::new(Rank::InventoryHost, host, vars)).collect()
        })
    }
}

/// Digits with two dots or more, as in an address or a version. Python has no such literal.
fn is_dotted_number(text: &str) -> bool {
    text.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit())
        && text.bytes().filter(|byte| *byte == b'.').count() > 1
        && text.split('.').all(address::is_digits)
}

fn written_at(value: Value, origin: Origin) -> Value {
    let placed = |part: &Value| written_at(part.clone(), origin);
    match value.kind() {
        Kind::List(_) => value.map_children(placed).at(origin),
        Kind::Map(map) => {
            Value::from(map.iter().map(|(key, item)| (placed(key), placed(item))).collect::<Map>())
                .at(origin)
        }
        _ => value.at(origin),
    }
}

/// The first word and the rest, if that word is an ordinary name, with no quote, range or port.
pub(super) fn split_plain_name(line: &str) -> Option<(&str, &str)> {
    const IS_IN_NAME: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < 128u8 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_');
            byte += 1;
        }
        table
    };
    let end = line.bytes().position(|byte| !IS_IN_NAME[usize::from(byte)]);
    let (name, rest) = line.split_at(end.unwrap_or(line.len()));
    let starts_as_name = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    let is_whole_word = rest.is_empty() || rest.starts_with([' ', '\t']);
    if starts_as_name && is_whole_word { Some((name, rest)) } else { None }
}

fn ends_plain_text(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < 128u8 {
            table[byte as usize] =
                matches!(byte, b' ' | b'\t' | b'\r' | b'#' | b'"' | b'\'' | b'\\');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// The words of a host's line. Unlike a shell, and the `shlex` crate, Ansible ends the line at a
/// `#` within a word.
pub(super) struct Words<'l> {
    pub rest: &'l str,
}

impl<'l> Iterator for Words<'l> {
    type Item = Result<Cow<'l, str>>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.rest.trim_start_matches([' ', '\t', '\r']);
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        let end = line.bytes().position(ends_plain_text);
        let (plain, rest) = line.split_at(end.unwrap_or(line.len()));
        self.rest = rest;
        Some(if rest.starts_with(['"', '\'', '\\']) {
            self.quoted(plain).map(Cow::Owned)
        } else {
            Ok(plain.into())
        })
    }
}

impl Words<'_> {
    fn quoted(&mut self, start: &str) -> Result<String> {
        let mut word = start.to_owned();
        let mut quote = None;
        let mut characters = std::mem::take(&mut self.rest).chars();
        while let Some(c) = characters.next() {
            match (quote, c) {
                (None, '#') => return Ok(word),
                (None, ' ' | '\t' | '\r') => break,
                (None, '"' | '\'') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                (None | Some('"'), '\\') => {
                    let escaped = characters
                        .next()
                        .ok_or_else(|| Error::syntax("the line ends in a backslash"))?;
                    // Between double quotes, a backslash escapes only a quote or itself.
                    if quote.is_some() && !matches!(escaped, '"' | '\\') {
                        word.push('\\');
                    }
                    word.push(escaped);
                }
                _ => word.push(c),
            }
        }
        self.rest = characters.as_str();
        match quote {
            Some(quote) => Err(Error::syntax(format!("a {quote} is never closed"))),
            None => Ok(word),
        }
    }
}
