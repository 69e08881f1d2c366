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
                let digits;
                (digits, rest) = escape.split_at(
                    escape.bytes().take(3).take_while(|b| matches!(b, b'0'..=b'7')).count(),
                );
                u32::from_str_radix(digits, 8).ok()
            }
            'x' | 'u' | 'U' => {
                let width = [('x', 2), ('u', 4)]
                    .iter()
                    .find(|(known, _)| *known == letter)
                    .map_or(8, |pair| pair.1);
                let digits;
                (digits, rest) = rest.split_at_checked(width).unwrap_or_default();
                u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
            }
            'N' => return Err(Error::unsupported("the escape \\N{name} is not supported")),
            _ => {
                out.push('\\');
                Some(u32::from(letter))
            }
        };
        out.push(
            code.and_then(char::from_u32)
                .ok_or_else(|| Error::syntax(format!("a \\{letter} escape is broken")))?,
        );
    }
    out.push_str(rest);
    Ok(())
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
    let broken = || Error::syntax("a number is malformed or too long");
    let integer = |text: &str, radix| {
        let parsed = (text.len() <= MOST_DIGITS)
            .then(|| BigInt::parse_bytes(text.replace('_', "").as_bytes(), radix));
        parsed.flatten().map(Value::from).ok_or_else(broken)
    };
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some((_, rest)) =
            source.split_at_checked(2).filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        {
            let (text, rest) = rest.split_at(digits(rest, radix));
            return Ok((integer(text, radix)?, rest));
        }
    }
    let whole = digits(source, 10);
    let part = |at: usize, openers: &[&str]| {
        let length = |opener: &&str| {
            let rest = source[at..]
                .strip_prefix(opener)
                .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))?;
            Some(opener.len() + digits(rest, 10))
        };
        at + openers.iter().find_map(length).unwrap_or(0)
    };
    let end = if after_dot {
        whole
    } else {
        part(part(whole, &["."]), &["e", "E", "e+", "E+", "e-", "E-"])
    };
    let (text, rest) = source.split_at(end);
    if end > whole {
        Ok((text.replace('_', "").parse::<f64>().map_err(|_| broken())?.into(), rest))
    } else if text.starts_with('0') && text.contains(|c| !matches!(c, '0' | '_')) {
        Err(Error::syntax("an integer can't start with 0")
            .with_hint("quote a file mode, or write it as 0o644"))
    } else {
        Ok((integer(text, 10)?, rest))
    }
}
