//! Writes YAML for people, in a form that YAML 1.1 and 1.2 read alike.

use std::fmt::Write;

use base64::Engine;

use super::scalar::is_typed_when_plain;
use crate::format::with_stack;
use crate::value::{Kind, Value, python};

/// YAML wants `? ` before a key of over 1,024 characters, and an escape takes up to six for a byte.
const LONGEST_SIMPLE_KEY: usize = 160;

/// Appends `value` in block style, with a final newline. Secrets are written in the clear.
pub fn write_yaml(out: &mut String, value: &Value) {
    write_node(out, value, 0);
}

/// Writes from the middle of a line, which is indented by `indent`, to the end of the node's last line.
fn write_node(out: &mut String, value: &Value, indent: usize) {
    match value.kind() {
        Kind::List(items) if !items.is_empty() => with_stack(|| {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index > 0 { indent } else { 0 });
                out.push_str("- ");
                write_node(out, item, indent + 2);
            }
        }),
        Kind::Map(map) if !map.is_empty() => with_stack(|| {
            for (index, (key, item)) in map.iter().enumerate() {
                pad(out, if index > 0 { indent } else { 0 });
                write_entry(out, key, item, indent);
            }
        }),
        Kind::Str(text) | Kind::Template(text) if suits_block(text) => {
            write_block(out, text, indent)
        }
        Kind::Vault(envelope) if suits_block(envelope) => {
            out.push_str("!vault ");
            write_block(out, envelope, indent);
        }
        _ => {
            write_inline(out, value);
            out.push('\n');
        }
    }
}

fn write_entry(out: &mut String, key: &Value, item: &Value, indent: usize) {
    let start = out.len();
    write_inline(out, key);
    if out.len() - start > LONGEST_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    let inner = if item.as_list().is_some() { indent } else { indent + 2 };
    if item.children().next().is_some() {
        out.push_str(":\n");
        pad(out, inner);
    } else {
        out.push_str(": ");
    }
    write_node(out, item, inner);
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
        Kind::BigInt(_) | Kind::Timestamp(_) => out.push_str(&python::text(value)),
        Kind::Bytes(bytes) => {
            let _ = write!(
                out,
                "!!binary \"{}\"",
                base64::engine::general_purpose::STANDARD.encode(bytes.as_slice())
            );
        }
        Kind::Vault(envelope) => {
            out.push_str("!vault ");
            write_escaped(out, envelope);
        }
        Kind::List(items) if items.is_empty() => out.push_str("[]"),
        Kind::Map(map) if map.is_empty() => out.push_str("{}"),
        _ => write_text(out, &python::text(value)),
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
        pad(out, if line.is_empty() { 0 } else { indent.max(2) });
        out.push_str(line);
        out.push('\n');
    }
}
