//! Writes JSON byte for byte as Python's `json.dumps` does.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use crate::error::{Error, Result};
use crate::format::{Spellings, sorted_entries, with_stack};
use crate::limits::{Limit, Limits};
use crate::value::{Kind, Map, Value, python};

/// The arguments of `json.dumps`, with its defaults.
#[derive(Clone, Debug)]
pub(crate) struct JsonOptions {
    pub indent: Option<Cow<'static, str>>,
    /// Between items, and after a key.
    pub separators: Option<(String, String)>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    pub allow_nan: bool,
    /// Writes dates as ISO text, as Ansible's encoder does.
    pub as_ansible: bool,
    /// Makes keys text before it sorts them, as that encoder does from ansible-core 2.19 on.
    pub converts_keys: bool,
    /// Bounds the size of the text.
    pub limits: Limits,
}

impl Default for JsonOptions {
    fn default() -> Self {
        Self {
            indent: None,
            separators: None,
            sort_keys: false,
            ensure_ascii: true,
            allow_nan: true,
            as_ansible: true,
            converts_keys: true,
            limits: Limits::default(),
        }
    }
}

/// Appends `value` with two-space indentation, as if it were nested `indent_level` deep, and no
/// final newline. Secrets are written in the clear, and what JSON has no type for is written as
/// text.
pub fn write_json(out: &mut String, value: &Value, indent_level: usize) {
    write_for_people(out, value, indent_level, None);
}

pub(in crate::format) fn write_spelt(out: &mut String, value: &Value, spellings: &Spellings) {
    write_for_people(out, value, 0, Some(spellings));
}

fn write_for_people(out: &mut String, value: &Value, level: usize, spellings: Option<&Spellings>) {
    static OPTIONS: LazyLock<JsonOptions> = LazyLock::new(|| JsonOptions {
        indent: Some("  ".into()),
        ensure_ascii: false,
        ..JsonOptions::default()
    });
    let mut writer = Writer { lenient: true, spellings, ..Writer::new(out, &OPTIONS) };
    // A lenient writer has no failures.
    let _ = writer.value(value, level);
}

pub(crate) fn python_json(value: &Value, options: &JsonOptions) -> Result<String> {
    let mut out = String::new();
    Writer::new(&mut out, options).value(value, 0)?;
    Ok(out)
}

struct Writer<'a> {
    out: &'a mut String,
    options: &'a JsonOptions,
    comma: &'a str,
    colon: &'a str,
    /// Writes as text what Python would refuse.
    lenient: bool,
    spellings: Option<&'a Spellings>,
    /// A newline and the deepest indentation so far.
    margin: String,
}

impl<'a> Writer<'a> {
    fn new(out: &'a mut String, options: &'a JsonOptions) -> Self {
        let (comma, colon) = match &options.separators {
            Some((comma, colon)) => (comma.as_str(), colon.as_str()),
            None if options.indent.is_some() => (",", ": "),
            None => (", ", ": "),
        };
        Self { out, options, comma, colon, lenient: false, spellings: None, margin: String::new() }
    }

    fn value(&mut self, value: &Value, level: usize) -> Result<()> {
        match value.kind() {
            Kind::Str(text) | Kind::Template(text) => self.string(text),
            Kind::Null => self.out.push_str("null"),
            Kind::Bool(flag) => self.out.push_str(if *flag { "true" } else { "false" }),
            Kind::Int(number) => self.out.push_str(itoa::Buffer::new().format(*number)),
            Kind::BigInt(number) => self.out.push_str(&number.to_string()),
            Kind::Float(number) => match self.spellings.and_then(|known| known.in_json(value)) {
                Some(spelling) => self.out.push_str(spelling),
                None => self.float(*number)?,
            },
            Kind::List(items) => self.container(['[', ']'], items.iter(), level, Self::value)?,
            Kind::Map(map) => self.map(map, level)?,
            Kind::Vault(envelope) => {
                self.map(&Map::from_iter([("__ansible_vault", envelope)]), level)?
            }
            Kind::Timestamp(timestamp) if self.options.as_ansible => {
                self.string(&timestamp.iso('T'))
            }
            Kind::Bytes(bytes) if self.lenient => self.string(&String::from_utf8_lossy(bytes)),
            _ if self.lenient => self.string(&value.text()),
            _ => return Err(unwritable(value.defined()?, "value")),
        }
        Ok(())
    }

    fn float(&mut self, number: f64) -> Result<()> {
        if number.is_finite() {
            self.out.push_str(&python::float_repr(number));
        } else if !self.options.allow_nan {
            return Err(Error::template("strict JSON has no NaN or infinity"));
        } else if number.is_nan() {
            self.out.push_str("NaN");
        } else {
            self.out.push_str(if number < 0.0 { "-Infinity" } else { "Infinity" });
        }
        Ok(())
    }

    fn map(&mut self, map: &Map, level: usize) -> Result<()> {
        if self.options.converts_keys && !self.lenient && map.keys().any(is_bare) {
            let mut renamed = Map::with_capacity(map.len());
            for (key, value) in map.iter() {
                if is_bare(key) {
                    renamed.insert(python_json(key, self.options)?, value);
                } else {
                    renamed.insert(key, value);
                }
            }
            self.map(&renamed, level)
        } else if self.options.sort_keys {
            self.container(['{', '}'], sorted_entries(map)?.into_iter(), level, Self::entry)
        } else {
            self.container(['{', '}'], map.iter(), level, Self::entry)
        }
    }

    fn entry(&mut self, (key, value): (&Value, &Value), level: usize) -> Result<()> {
        match key.kind() {
            Kind::Str(text) | Kind::Template(text) => self.string(text),
            _ if is_bare(key) => {
                self.out.push('"');
                self.value(key, level)?;
                self.out.push('"');
            }
            Kind::Timestamp(_) | Kind::Bytes(_) if self.lenient => self.value(key, level)?,
            _ if self.lenient => self.string(&key.text()),
            _ => return Err(unwritable(key, "key")),
        }
        push_separator(self.out, self.colon);
        self.value(value, level)
    }

    fn container<T>(
        &mut self,
        [open, close]: [char; 2],
        items: impl Iterator<Item = T>,
        level: usize,
        write: impl Fn(&mut Self, T, usize) -> Result<()>,
    ) -> Result<()> {
        with_stack(|| {
            self.out.push(open);
            let mut is_empty = true;
            for item in items {
                if !is_empty {
                    push_separator(self.out, self.comma);
                }
                is_empty = false;
                if !self.lenient {
                    self.options.limits.check(Limit::ValueSize, self.out.len())?;
                }
                self.new_line(level + 1);
                write(self, item, level + 1)?;
            }
            if !is_empty {
                self.new_line(level);
            }
            self.out.push(close);
            Ok(())
        })
    }

    #[inline]
    fn new_line(&mut self, level: usize) {
        let Some(indent) = &self.options.indent else { return };
        let width = 1 + level * indent.len();
        if self.margin.len() < width {
            self.margin = format!("\n{}", indent.repeat(level + 4));
        }
        self.out.push_str(&self.margin[..width]);
    }

    fn string(&mut self, mut text: &str) {
        let highest = if self.options.ensure_ascii { b'~' } else { u8::MAX };
        let is_special =
            |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\') | (byte > highest);
        self.out.push('"');
        let has_special = self.options.ensure_ascii || needs_escapes(text.as_bytes());
        while has_special && let Some(at) = text.bytes().position(is_special) {
            let (plain, rest) = text.split_at(at);
            self.out.push_str(plain);
            let mut rest = rest.chars();
            match rest.next().unwrap_or_default() {
                '"' => self.out.push_str("\\\""),
                '\\' => self.out.push_str("\\\\"),
                '\n' => self.out.push_str("\\n"),
                '\r' => self.out.push_str("\\r"),
                '\t' => self.out.push_str("\\t"),
                '\u{8}' => self.out.push_str("\\b"),
                '\u{c}' => self.out.push_str("\\f"),
                other if let Some(byte) = crate::python::raw_bytes::byte_of(other) => {
                    let _ = write!(self.out, "\\udc{byte:02x}");
                }
                other => {
                    for unit in other.encode_utf16(&mut [0; 2]) {
                        let _ = write!(self.out, "\\u{unit:04x}");
                    }
                }
            }
            text = rest.as_str();
        }
        self.out.push_str(text);
        self.out.push('"');
    }
}

/// Text of a known length is written without a call.
#[inline]
fn push_separator(out: &mut String, separator: &str) {
    match separator {
        "," => out.push(','),
        ": " => out.push_str(": "),
        other => out.push_str(other),
    }
}

/// Whether it holds a quote, a backslash or a control character. It tests eight bytes at once,
/// since most text is too short for the compiler's wider loops.
#[inline]
fn needs_escapes(text: &[u8]) -> bool {
    const ONES: u64 = u64::MAX / 255;
    let has_below = |word: u64, bound: u8| {
        word.wrapping_sub(ONES * u64::from(bound)) & !word & (ONES << 7) != 0
    };
    let has = |word: u64, byte: u8| has_below(word ^ (ONES * u64::from(byte)), 1);
    // `|` and `fold` in place of `||` and `any` leave the loops without a branch.
    let Some(last) = text.last_chunk() else {
        return text.iter().fold(false, |found, byte| {
            found | (*byte < b' ') | (*byte == b'"') | (*byte == b'\\')
        });
    };
    let words = text.as_chunks().0.iter().chain([last]).map(|word| u64::from_ne_bytes(*word));
    words.fold(false, |found, word| {
        found | has_below(word, b' ') | has(word, b'"') | has(word, b'\\')
    })
}

/// Whether JSON writes it without quotes or brackets.
fn is_bare(value: &Value) -> bool {
    matches!(
        value.kind(),
        Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::BigInt(_) | Kind::Float(_)
    )
}

fn unwritable(value: &Value, role: &str) -> Error {
    Error::template(format!("JSON has no {role} of type {}", python::type_name(value)))
}
