//! YAML as Go's yaml.v3 writes and reads it.

use std::sync::LazyLock;

use regex::Regex;

use super::print::{general_float, print};
use super::value::GoValue;
use crate::value::Value;

const INDENT: usize = 4;

/// A loaded value as a document.
pub(super) fn write(value: &GoValue) -> String {
    let mut text = String::new();
    if is_block(value) {
        write_block(&mut text, value, 0);
    } else {
        write_scalar(&mut text, value, INDENT);
    }
    text
}

fn is_block(value: &GoValue) -> bool {
    match value {
        GoValue::List(list) => !list.items.is_empty(),
        GoValue::Dict(dict) => !dict.loaded().is_empty(),
        _ => false,
    }
}

/// Writes a list or a map whose lines start at `column`. The first line is already begun.
fn write_block(text: &mut String, value: &GoValue, column: usize) {
    let start_line = |text: &mut String| {
        if text.ends_with('\n') {
            text.push_str(&" ".repeat(column));
        }
    };
    if let GoValue::List(list) = value {
        for item in &list.items {
            start_line(text);
            text.push_str("- ");
            if is_block(item) {
                write_block(text, item, column + 2);
            } else {
                write_scalar(text, item, column + 2);
            }
        }
    } else if let GoValue::Dict(dict) = value {
        let entries = dict.loaded();
        let mut entries: Vec<_> = entries.iter().collect();
        entries.sort_by_cached_key(|(key, _)| natural_order(key));
        let inner = (column / INDENT + 1) * INDENT;
        for (key, item) in entries {
            start_line(text);
            text.push_str(&one_line(key));
            if is_block(item) {
                text.push_str(":\n");
                write_block(text, item, inner);
            } else {
                text.push_str(": ");
                write_scalar(text, item, inner);
            }
        }
    }
}

/// Writes a scalar and ends its line. The lines of a long text start at `column`.
fn write_scalar(text: &mut String, value: &GoValue, column: usize) {
    let line = match value {
        GoValue::Missing | GoValue::Nil => "null".to_owned(),
        GoValue::List(_) => "[]".to_owned(),
        GoValue::Dict(_) => "{}".to_owned(),
        GoValue::Bool(_) | GoValue::Int(_) | GoValue::Int64(_) => print(value),
        GoValue::Float(number) => match general_float(*number, None).as_str() {
            "+Inf" => ".inf".to_owned(),
            "-Inf" => "-.inf".to_owned(),
            "NaN" => ".nan".to_owned(),
            digits => digits.to_owned(),
        },
        GoValue::Text(lines) if fits_literal(lines) => return write_literal(text, lines, column),
        _ => one_line(&print(value)),
    };
    text.push_str(&line);
    text.push('\n');
}

fn fits_literal(text: &str) -> bool {
    text.contains('\n')
        && !text.contains(" \n")
        && !text.ends_with(' ')
        && !text.contains(|c| c != '\n' && c != '\t' && needs_escape(c))
}

fn write_literal(text: &mut String, lines: &str, column: usize) {
    text.push('|');
    if lines.starts_with([' ', '\n']) {
        text.push_str(&INDENT.to_string());
    }
    if !lines.ends_with('\n') {
        text.push('-');
    } else if lines == "\n" || lines.ends_with("\n\n") {
        text.push('+');
    }
    text.push('\n');
    for line in lines.split_terminator('\n') {
        if !line.is_empty() {
            text.push_str(&" ".repeat(column));
        }
        text.push_str(line);
        text.push('\n');
    }
}

fn needs_escape(c: char) -> bool {
    c.is_control() || c > '\u{fffd}' || matches!(c, '\u{feff}' | '\u{2028}' | '\u{2029}')
}

fn one_line(text: &str) -> String {
    if reads_as_another_type(text) || text.contains(needs_escape) {
        double_quoted(text)
    } else if is_safe_unquoted(text) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

/// It also quotes what only older readers take for a boolean or a number.
fn reads_as_another_type(text: &str) -> bool {
    static OLD_TYPES: LazyLock<Regex> = LazyLock::new(|| {
        let booleans = "y|Y|yes|Yes|YES|n|N|no|No|NO|on|On|ON|off|Off|OFF";
        let base_60 = r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?";
        let time = r"([Tt ][0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}(\.[0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2})?)?";
        let pattern =
            format!("^({booleans}|{base_60}|[0-9]{{4}}-[0-9]{{1,2}}-[0-9]{{1,2}}{time})$");
        Regex::new(&pattern).expect("the pattern is fixed")
    });
    plain_scalar(text).as_str().is_none() || OLD_TYPES.is_match(text)
}

fn is_safe_unquoted(text: &str) -> bool {
    let starts_with_indicator = text.starts_with(|c| "#,[]{}&*!|>'\"%@` ".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || ["-", "?"].contains(&text);
    !starts_with_indicator
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
}

fn double_quoted(text: &str) -> String {
    const SHORT_ESCAPES: [(char, char); 14] = [
        ('\0', '0'),
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\t', 't'),
        ('\n', 'n'),
        ('\x0b', 'v'),
        ('\x0c', 'f'),
        ('\r', 'r'),
        ('\x1b', 'e'),
        ('"', '"'),
        ('\\', '\\'),
        ('\u{85}', 'N'),
        ('\u{2028}', 'L'),
        ('\u{2029}', 'P'),
    ];
    let mut quoted = String::from('"');
    for c in text.chars() {
        match (SHORT_ESCAPES.iter().find(|(escaped, _)| *escaped == c), u32::from(c)) {
            (Some((_, letter)), _) => quoted.extend(['\\', *letter]),
            _ if !needs_escape(c) => quoted.push(c),
            (_, code @ ..0x100) => quoted.push_str(&format!("\\x{code:02X}")),
            (_, code @ ..0x10000) => quoted.push_str(&format!("\\u{code:04X}")),
            (_, code) => quoted.push_str(&format!("\\U{code:08X}")),
        }
    }
    quoted.push('"');
    quoted
}

/// A piece of a key. Signs sort before numbers and numbers before letters, so `a9` precedes `a10`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum KeyPart {
    /// The one exception: straight after a number, a letter comes first.
    Unit(char),
    Sign(char),
    Number {
        value: u128,
        digits: usize,
    },
    Letter(char),
}

fn natural_order(key: &str) -> Vec<KeyPart> {
    let mut parts = Vec::new();
    for c in key.chars() {
        match (c.to_digit(10), parts.last_mut()) {
            (Some(digit), Some(KeyPart::Number { value, digits })) => {
                *value = value.saturating_mul(10).saturating_add(digit.into());
                *digits += 1;
            }
            (Some(digit), _) => parts.push(KeyPart::Number { value: digit.into(), digits: 1 }),
            (None, Some(KeyPart::Number { .. })) if c.is_alphabetic() => {
                parts.push(KeyPart::Unit(c));
            }
            (None, _) if c.is_alphabetic() => parts.push(KeyPart::Letter(c)),
            (None, _) => parts.push(KeyPart::Sign(c)),
        }
    }
    parts
}

/// An unquoted scalar. This is YAML 1.2, so `yes` is text, but `0644` is still octal.
pub(super) fn plain_scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::NULL,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => f64::NAN.into(),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => f64::INFINITY.into(),
        "-.inf" | "-.Inf" | "-.INF" => f64::NEG_INFINITY.into(),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => text.into(),
        _ => {
            let digits = text.replace('_', "");
            match (super::functions::parse_integer(&digits), digits.parse::<f64>()) {
                (Some(number), _) => number.into(),
                (None, Ok(number)) if number.is_finite() => number.into(),
                _ => text.into(),
            }
        }
    }
}
