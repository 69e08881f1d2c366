//! String and number literals, as Jinja2 reads them.

use num_bigint::BigInt;

use crate::error::{Error, Result};
use crate::value::Value;

/// Python refuses to read a longer integer.
const MOST_DIGITS: usize = 4300;

/// Splits the quoted string at the start of `source` into its raw content and what follows it.
pub(super) fn string(source: &str) -> Result<(&str, &str)> {
    let bytes = source.as_bytes();
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        if byte == bytes[0] {
            return Ok((&source[1..at], &source[at + 1..]));
        }
        at += if byte == b'\\' { 2 } else { 1 };
    }
    Err(Error::syntax("a string has no closing quote"))
}

/// Applies Python's backslash escapes. One that Python doesn't know keeps its backslash.
pub(super) fn unescape(raw: &str, out: &mut String) -> Result<()> {
    let mut rest = raw;
    while let Some((before, escape)) = rest.split_once('\\') {
        out.push_str(before);
        let letter = escape.chars().next().unwrap_or('\\');
        rest = escape.get(letter.len_utf8()..).unwrap_or_default();
        let code = match letter {
            '\n' => continue,
            '\\' | '\'' | '"' => Some(u32::from(letter)),
            'a' => Some(7),
            'b' => Some(8),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            '0'..='7' => {
                let length = escape.chars().take(3).take_while(|c| c.is_digit(8)).count();
                rest = &escape[length..];
                u32::from_str_radix(&escape[..length], 8).ok()
            }
            'x' => take_hex(&mut rest, 2),
            'u' => take_hex(&mut rest, 4),
            'U' => take_hex(&mut rest, 8),
            'N' => return Err(Error::unsupported("the escape \\N{name} is not supported")),
            _ => {
                out.push('\\');
                Some(u32::from(letter))
            }
        };
        match code.and_then(char::from_u32) {
            Some(character) => out.push(character),
            None => return Err(Error::syntax(format!("a \\{letter} escape is broken"))),
        }
    }
    out.push_str(rest);
    Ok(())
}

fn take_hex(rest: &mut &str, length: usize) -> Option<u32> {
    let (digits, after) = rest.split_at_checked(length)?;
    *rest = after;
    // Rust would take a sign.
    if digits.starts_with('+') { None } else { u32::from_str_radix(digits, 16).ok() }
}

/// The length of the digits at the start of `text`, with single underscores allowed before each.
fn digits(text: &str, radix: u32) -> usize {
    let bytes = text.as_bytes();
    let mut end = 0;
    loop {
        let at = end + usize::from(bytes.get(end) == Some(&b'_'));
        if !bytes.get(at).is_some_and(|byte| char::from(*byte).is_digit(radix)) {
            return end;
        }
        end = at + 1;
    }
}

/// Splits the number at the start of `source` from what follows it. After a dot it is an index,
/// so that `rows.0.1` holds no float.
pub(super) fn number(source: &str, after_dot: bool) -> Result<(Value, &str)> {
    let radix = match source.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    if radix != 10 {
        let (text, rest) = source[2..].split_at(digits(&source[2..], radix));
        return Ok((integer(text, radix)?, rest));
    }
    let whole = digits(source, 10);
    let mut end = whole;
    if !after_dot {
        end += digits_after(&source[end..], &["."]);
        end += digits_after(&source[end..], &["e", "E", "e+", "E+", "e-", "E-"]);
    }
    let (text, rest) = source.split_at(end);
    if end > whole {
        let float: f64 = text.replace('_', "").parse().map_err(|_| malformed())?;
        Ok((float.into(), rest))
    } else if text.starts_with('0') && text.contains(|c| !matches!(c, '0' | '_')) {
        Err(Error::syntax("an integer can't start with 0")
            .with_hint("quote a file mode, or write it as 0o644"))
    } else {
        Ok((integer(text, 10)?, rest))
    }
}

/// The length of a fraction or an exponent at the start of `text`, or 0 if there is none.
fn digits_after(text: &str, openers: &[&str]) -> usize {
    for opener in openers {
        if let Some(rest) = text.strip_prefix(opener)
            && rest.starts_with(|c: char| c.is_ascii_digit())
        {
            return opener.len() + digits(rest, 10);
        }
    }
    0
}

fn integer(text: &str, radix: u32) -> Result<Value> {
    if text.len() > MOST_DIGITS {
        return Err(malformed());
    }
    let number = BigInt::parse_bytes(text.replace('_', "").as_bytes(), radix);
    number.map(Value::from).ok_or_else(malformed)
}

fn malformed() -> Error {
    Error::syntax("a number is malformed or too long")
}
