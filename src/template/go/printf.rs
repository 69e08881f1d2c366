//! Go's `printf`, which prints a mistake into its output instead of failing.

use std::iter::Peekable;
use std::str::Chars;

use super::print::{container, general_float, print, scientific_float, word_for};
use super::quoting::{quote, quote_char};
use super::value::GoValue;
use crate::error::{Error, Result};

/// Go refuses a wider field too.
const WIDEST: usize = 1_000_000;
/// Rust's own formatting stops a little above this.
const MOST_DECIMALS: usize = 60_000;

/// One `%…` of the format.
#[derive(Default)]
struct Directive {
    flags: String,
    width: usize,
    precision: Option<usize>,
    verb: char,
}

pub(super) fn printf(format: &str, values: &[GoValue]) -> Result<String> {
    let mut text = String::new();
    let mut chars = format.chars().peekable();
    let mut next = 0;
    let mut is_reordered = false;
    while let Some(c) = chars.next() {
        if c != '%' {
            text.push(c);
            continue;
        }
        let mut directive = Directive::read(&mut chars)?;
        if chars.next_if_eq(&'[').is_some() {
            next = number(&mut chars).unwrap_or(0).wrapping_sub(1);
            chars.next_if_eq(&']');
            is_reordered = true;
        }
        let Some(verb) = chars.next() else {
            text.push_str("%!(NOVERB)");
            break;
        };
        directive.verb = verb;
        match values.get(next) {
            _ if verb == '%' => text.push('%'),
            _ if verb == '*' || verb == 'p' || (verb == 'v' && directive.has('#')) => {
                return Err(Error::unsupported("printf has no %*, %p or %#v in kkvars"));
            }
            Some(value) => {
                text.push_str(&directive.apply(value));
                next += 1;
            }
            None if is_reordered => text.push_str(&format!("%!{verb}(BADINDEX)")),
            None => text.push_str(&format!("%!{verb}(MISSING)")),
        }
    }
    if !is_reordered && next < values.len() {
        let extra: Vec<_> = values[next..].iter().map(with_type).collect();
        text.push_str(&format!("%!(EXTRA {})", extra.join(", ")));
    }
    Ok(text)
}

fn number(chars: &mut Peekable<Chars>) -> Option<usize> {
    let digits: String = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)).collect();
    if digits.is_empty() { None } else { Some(digits.parse().unwrap_or(usize::MAX)) }
}

fn with_type(value: &GoValue) -> String {
    if value.is_nil() { print(value) } else { format!("{}={}", value.type_name(), print(value)) }
}

impl Directive {
    fn read(chars: &mut Peekable<Chars>) -> Result<Self> {
        let flags = std::iter::from_fn(|| chars.next_if(|c| "+-# 0".contains(*c))).collect();
        let width = number(chars).unwrap_or(0);
        let precision = chars.next_if_eq(&'.').map(|_| number(chars).unwrap_or(0));
        if width > WIDEST || precision.is_some_and(|precision| precision > MOST_DECIMALS) {
            return Err(Error::template("a width or precision of printf is too large"));
        }
        Ok(Self { flags, width, precision, verb: 'v' })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn apply(&self, value: &GoValue) -> String {
        let formatted =
            match value {
                _ if self.verb == 'T' => Some(self.padded(value.type_name())),
                GoValue::List(_) | GoValue::Dict(_) => Some(container(value, |part| {
                    if part.is_nil() { print(part) } else { self.apply(part) }
                })),
                GoValue::Missing | GoValue::Nil if self.verb == 'v' => Some(self.padded("<nil>")),
                GoValue::Bool(_) if matches!(self.verb, 'v' | 't') => {
                    Some(self.padded(&print(value)))
                }
                GoValue::Missing | GoValue::Nil | GoValue::Bool(_) => None,
                GoValue::Int(number) | GoValue::Int64(number) => self.integer(*number),
                GoValue::Float(number) => self.float(*number),
                _ => self.text(&print(value)),
            };
        formatted.unwrap_or_else(|| format!("%!{}({})", self.verb, with_type(value)))
    }

    fn text(&self, text: &str) -> Option<String> {
        let kept: String = text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        Some(self.padded(&match self.verb {
            's' | 'v' => kept,
            'q' => quote(&kept),
            'x' => hex::encode(kept),
            'X' => hex::encode_upper(kept),
            _ => return None,
        }))
    }

    fn integer(&self, number: i64) -> Option<String> {
        let size = number.unsigned_abs();
        let character = u32::try_from(number).ok().and_then(char::from_u32).unwrap_or('\u{fffd}');
        let (prefix, digits) = match self.verb {
            'd' | 'v' => ("", size.to_string()),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            'o' => ("0", format!("{size:o}")),
            'b' => ("0b", format!("{size:b}")),
            'c' => return Some(self.padded(&character.to_string())),
            'q' => return Some(self.padded(&quote_char(character))),
            'U' => return Some(self.padded(&format!("U+{size:04X}"))),
            _ => return None,
        };
        let prefix = if self.has('#') { prefix } else { "" };
        let least = self.precision.unwrap_or(0);
        Some(self.signed(number < 0, &format!("{prefix}{digits:0>least$}")))
    }

    fn float(&self, number: f64) -> Option<String> {
        let decimals = self.precision.unwrap_or(6);
        let digits = match self.verb {
            'f' | 'F' => format!("{:.decimals$}", number.abs()),
            'e' | 'E' => scientific_float(number.abs(), Some(decimals)),
            'g' | 'G' | 'v' => general_float(number.abs(), self.precision),
            _ => return None,
        };
        if let Some(word) = word_for(number) {
            return Some(self.padded(word));
        }
        let digits = if self.verb.is_uppercase() { digits.to_uppercase() } else { digits };
        Some(self.signed(number.is_sign_negative(), &digits))
    }

    /// Zeros go between the sign and the digits.
    fn signed(&self, is_negative: bool, digits: &str) -> String {
        let sign = match () {
            () if is_negative => "-",
            () if self.has('+') && self.verb != 'v' => "+",
            () if self.has(' ') => " ",
            () => "",
        };
        if self.has('0') && !self.has('-') {
            let zeros = "0".repeat(self.width.saturating_sub(sign.len() + digits.len()));
            format!("{sign}{zeros}{digits}")
        } else {
            self.padded(&format!("{sign}{digits}"))
        }
    }

    fn padded(&self, text: &str) -> String {
        let missing = self.width.saturating_sub(text.chars().count());
        if self.has('-') {
            format!("{text}{}", " ".repeat(missing))
        } else {
            format!("{}{text}", if self.has('0') { "0" } else { " " }.repeat(missing))
        }
    }
}
