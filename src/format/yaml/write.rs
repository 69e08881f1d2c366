//! Writes YAML for people, in a form that YAML 1.1 and 1.2 read alike.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::scalar::is_typed_when_plain;
use crate::format::{Spellings, with_stack};
use crate::value::{Kind, Map, Value, python};

/// YAML wants `? ` before a key of over 1,024 characters, and an escape takes up to six for a byte.
const LONGEST_SIMPLE_KEY: usize = 160;

/// Appends `value` in block style, with a final newline. Secrets are written in the clear.
pub fn write_yaml(out: &mut String, value: &Value) {
    Writer { out, spellings: None }.node(value, 0);
}

pub(in crate::format) fn write_spelt(out: &mut String, value: &Value, spellings: &Spellings) {
    Writer { out, spellings: Some(spellings) }.node(value, 0);
}

struct Writer<'a> {
    out: &'a mut String,
    spellings: Option<&'a Spellings>,
}

impl<'a> Writer<'a> {
    fn spelling(&self, value: &Value) -> Option<&'a str> {
        self.spellings?.in_yaml(value)
    }

    /// Writes from the middle of a line, which is indented by `indent`, to the end of the node's
    /// last line.
    fn node(&mut self, value: &Value, indent: usize) {
        if let Some(spelling) = self.spelling(value) {
            // A value that was left blank needs no space after its `:` or `-`.
            if spelling.is_empty() && self.out.ends_with(' ') {
                self.out.pop();
            }
            return write_lines(self.out, spelling, indent);
        }
        match value.kind() {
            Kind::List(items) if !items.is_empty() => with_stack(|| self.list(items, indent)),
            Kind::Map(map) if !map.is_empty() => with_stack(|| self.map(map, indent)),
            Kind::Str(text) | Kind::Template(text) if suits_block(text) => {
                write_block(self.out, text, indent);
            }
            Kind::Vault(envelope) if suits_block(envelope) => {
                self.out.push_str("!vault ");
                write_block(self.out, envelope, indent);
            }
            _ => {
                write_inline(self.out, value);
                self.out.push('\n');
            }
        }
    }

    fn list(&mut self, items: &[Value], indent: usize) {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                pad(self.out, indent);
            }
            self.out.push_str("- ");
            self.node(item, indent + 2);
        }
    }

    fn map(&mut self, map: &Map, indent: usize) {
        for (index, (key, item)) in map.iter().enumerate() {
            if index > 0 {
                pad(self.out, indent);
            }
            self.key(key, indent);
            // A list's dashes line up with its key.
            let inner = if item.as_list().is_some() { indent } else { indent + 2 };
            if item.children().next().is_some() {
                self.out.push_str(":\n");
                pad(self.out, inner);
            } else {
                self.out.push_str(": ");
            }
            self.node(item, inner);
        }
    }

    fn key(&mut self, key: &Value, indent: usize) {
        let start = self.out.len();
        match self.spelling(key) {
            Some(spelling) if suits_key(spelling) => self.out.push_str(spelling),
            _ => write_inline(self.out, key),
        }
        if self.out.len() - start > LONGEST_SIMPLE_KEY {
            self.out.insert_str(start, "? ");
            self.out.push('\n');
            pad(self.out, indent);
        }
    }
}

/// A scalar that was a key after `?`, or inside braces, may not be able to start a line.
fn suits_key(spelling: &str) -> bool {
    !spelling.is_empty()
        && !spelling.contains('\n')
        && !["---", "...", "|", ">"].iter().any(|marker| spelling.starts_with(marker))
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn write_inline(out: &mut String, value: &Value) {
    match value.kind() {
        Kind::Null => out.push_str("null"),
        Kind::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Kind::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
        Kind::Float(number) => out.push_str(&float_text(*number)),
        Kind::BigInt(_) | Kind::Timestamp(_) => out.push_str(&value.text()),
        Kind::Bytes(bytes) => {
            out.extend(["!!binary \"", &BASE64_STANDARD.encode(bytes.as_slice()), "\""]);
        }
        Kind::Vault(envelope) => {
            out.push_str("!vault ");
            write_escaped(out, envelope);
        }
        Kind::List(items) if items.is_empty() => out.push_str("[]"),
        Kind::Map(map) if map.is_empty() => out.push_str("{}"),
        _ => write_text(out, &value.text()),
    }
}

/// A float as YAML 1.1 spells it, which needs a point even before an exponent.
pub(crate) fn float_text(number: f64) -> String {
    let text = python::float_repr(number);
    match text.as_str() {
        "nan" | "inf" => format!(".{text}"),
        "-inf" => "-.inf".to_owned(),
        _ if text.contains('.') => text,
        _ => text.replace('e', ".0e"),
    }
}

fn write_text(out: &mut String, text: &str) {
    if text.chars().any(needs_escape) {
        write_escaped(out, text);
    } else if suits_plain(text) {
        out.push_str(text);
    } else {
        out.push('\'');
        out.push_str(&text.replace('\'', "''"));
        out.push('\'');
    }
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn suits_plain(text: &str) -> bool {
    let starts_well = match text.as_bytes() {
        [] | [b'-'] | [b'-', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => false,
        [b'y' | b'Y' | b'n' | b'N'] => false,
        [b'0'..=b'9' | b'-' | b'+' | b'.', ..] => !is_number_in_yaml_1_2(text),
        [first, ..] => !b" ?:,[]{}#&*!|>'\"%@`".contains(first),
    };
    starts_well
        && !text.ends_with([' ', ':'])
        && !text.as_bytes().windows(2).any(|pair| matches!(pair, b": " | b" #"))
        && !is_typed_when_plain(text)
}

fn is_number_in_yaml_1_2(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['-', '+']);
    unsigned.starts_with("0o")
        || unsigned.parse::<f64>().is_ok()
        || (text.contains('_') && is_number_in_yaml_1_2(&text.replace('_', "")))
}

fn write_escaped(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        let _ = match c {
            '\n' => out.write_str("\\n"),
            '\r' => out.write_str("\\r"),
            '\t' => out.write_str("\\t"),
            '"' | '\\' => write!(out, "\\{c}"),
            _ if needs_escape(c) => write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.write_char(c),
        };
    }
    out.push('"');
}

/// Lines that a `|` block shows exactly, with no need for an indentation or a keep indicator.
fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && !text.ends_with([' ', '\t'])
        && !text.contains(" \n")
        && !text.chars().any(|c| needs_escape(c) && !matches!(c, '\n' | '\t'))
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        write_line(out, line, indent);
    }
}

/// Ends the current line with the first line of `text`, and indents the others.
pub(in crate::format) fn write_lines(out: &mut String, text: &str, indent: usize) {
    let mut lines = text.split('\n');
    out.extend([lines.next().unwrap_or_default(), "\n"]);
    for line in lines {
        write_line(out, line, indent);
    }
}

fn write_line(out: &mut String, line: &str, indent: usize) {
    if !line.is_empty() {
        // Even a document that is one scalar indents it, so that no line can be read as `---`.
        pad(out, indent.max(2));
    }
    out.push_str(line);
    out.push('\n');
}
