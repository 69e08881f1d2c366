//! How Python prints, compares and hashes values.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::Write;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive};
use regex::Regex;

use super::{Kind, Value};
use crate::error::{Error, Result};

/// The name of the value's Python type.
pub fn type_name(value: &Value) -> &'static str {
    match value.kind() {
        Kind::Null => "NoneType",
        Kind::Bool(_) => "bool",
        Kind::Int(_) | Kind::BigInt(_) => "int",
        Kind::Float(_) => "float",
        Kind::Str(_) | Kind::Template(_) | Kind::Vault(_) => "str",
        Kind::Bytes(_) => "bytes",
        Kind::Timestamp(timestamp) if timestamp.time.is_some() => "datetime",
        Kind::Timestamp(_) => "date",
        Kind::List(_) if value.is_tuple() => "tuple",
        Kind::List(_) => "list",
        Kind::Map(_) => "dict",
        Kind::Failed(_) => "undefined",
        Kind::Omit => "omit",
        Kind::Object(_) => "object",
    }
}

/// Python's `bool(value)`.
pub fn truthy(value: &Value) -> bool {
    match value.kind() {
        Kind::Null | Kind::Failed(_) => false,
        Kind::Bool(flag) => *flag,
        Kind::Int(number) => *number != 0,
        Kind::Float(number) => *number != 0.0,
        Kind::Str(text) => !text.is_empty(),
        Kind::Bytes(bytes) => !bytes.is_empty(),
        Kind::List(items) => !items.is_empty(),
        Kind::Map(map) => !map.is_empty(),
        _ => true,
    }
}

/// What Ansible reads as a boolean in a setting or an option, such as `yes` or `0`.
pub fn boolean(value: &Value) -> Option<bool> {
    let Some(word) = value.as_str() else {
        // Python's `1`, `1.0` and `True` are equal.
        return [false, true].into_iter().find(|flag| equal(value, &Value::from(*flag)));
    };
    match word.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" | "on" | "1" | "true" | "t" => Some(true),
        "n" | "no" | "off" | "0" | "false" | "f" => Some(false),
        _ => None,
    }
}

/// The position that `index` names in a sequence of `len` items, counting from the end if negative.
pub fn position(index: i64, len: usize) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 {
        len.checked_sub(distance)
    } else if distance < len {
        Some(distance)
    } else {
        None
    }
}

/// A boolean or an integer, as an integer that fits 64 bits.
pub fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_bool().map(i64::from))
}

/// A boolean or an integer of any size.
pub fn big_integer(value: &Value) -> Option<BigInt> {
    match value.kind() {
        Kind::BigInt(number) => Some(BigInt::clone(number)),
        _ => integer(value).map(BigInt::from),
    }
}

/// Any number, as the nearest float.
pub fn float(value: &Value) -> Option<f64> {
    match value.kind() {
        Kind::Float(number) => Some(*number),
        Kind::BigInt(number) => number.to_f64(),
        _ => integer(value).map(|number| number as f64),
    }
}

/// Python's `str(value)`. Secrets are in the clear.
pub fn text(value: &Value) -> Cow<'_, str> {
    match value.kind() {
        Kind::Str(text) | Kind::Template(text) | Kind::Vault(text) => Cow::Borrowed(text),
        Kind::Timestamp(timestamp) => timestamp.iso(' ').into(),
        _ => repr(value).into(),
    }
}

/// Python's `repr(value)`. Secrets are in the clear.
pub fn repr(value: &Value) -> String {
    let mut out = String::new();
    write_repr(value, &mut out);
    out
}

fn write_repr(value: &Value, out: &mut String) {
    match value.kind() {
        Kind::Null => out.push_str("None"),
        Kind::Bool(flag) => out.push_str(if *flag { "True" } else { "False" }),
        Kind::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
        Kind::BigInt(number) => out.push_str(&number.to_string()),
        Kind::Float(number) => out.push_str(&float_repr(*number)),
        Kind::Str(text) | Kind::Template(text) | Kind::Vault(text) => {
            write_quoted(text, is_printable, out)
        }
        Kind::Bytes(bytes) => {
            out.push('b');
            let latin1: String = bytes.iter().copied().map(char::from).collect();
            write_quoted(&latin1, |c| matches!(c, ' '..='~'), out);
        }
        Kind::Timestamp(timestamp) => out.push_str(&timestamp.python_repr()),
        Kind::List(items) => {
            out.push(if value.is_tuple() { '(' } else { '[' });
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push_str(", ");
                }
                write_repr(item, out);
            }
            out.push_str(match items.len() {
                _ if !value.is_tuple() => "]",
                1 => ",)",
                _ => ")",
            });
        }
        Kind::Map(map) => {
            out.push('{');
            for (index, (key, item)) in map.iter().enumerate() {
                if index > 0 {
                    out.push_str(", ");
                }
                write_repr(key, out);
                out.push_str(": ");
                write_repr(item, out);
            }
            out.push('}');
        }
        Kind::Omit => out.push_str("<<Omit>>"),
        Kind::Failed(_) | Kind::Object(_) => {
            let _ = write!(out, "<{}>", type_name(value));
        }
    }
}

/// Python's `str.isprintable` for one character.
pub fn is_printable(c: char) -> bool {
    static HIDDEN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[\p{C}\p{Z}]").ok());
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    !HIDDEN.as_ref().is_some_and(|hidden| hidden.is_match(c.encode_utf8(&mut [0; 4])))
}

fn write_quoted(text: &str, printable: fn(char) -> bool, out: &mut String) {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.push(quote);
    for c in text.chars() {
        let _ = match (c, u32::from(c)) {
            ('\n', _) => out.write_str("\\n"),
            ('\r', _) => out.write_str("\\r"),
            ('\t', _) => out.write_str("\\t"),
            _ if c == quote || c == '\\' => write!(out, "\\{c}"),
            _ if printable(c) => out.write_char(c),
            (_, code @ ..=0xff) => write!(out, "\\x{code:02x}"),
            (_, code @ ..=0xffff) => write!(out, "\\u{code:04x}"),
            (_, code) => write!(out, "\\U{code:08x}"),
        };
    }
    out.push(quote);
}

/// Python's `repr` of a float, such as `1.0`, `1e+16` or `nan`.
pub fn float_repr(number: f64) -> String {
    if number.is_nan() {
        return "nan".to_owned();
    }
    // Rust's debug form switches to an exponent at the same sizes, but writes it as `1e16` or
    // `1e-5`.
    let shortest = even_at_a_tie(format!("{number:?}"), number);
    if let Some((digits, power)) = shortest.split_once('e')
        && let Ok(power) = power.parse::<i32>()
    {
        return format!("{digits}e{power:+03}");
    }
    shortest
}

/// Where two texts of that length are equally near, Rust's shortest form takes the greater, and
/// Python the even one.
fn even_at_a_tie(shortest: String, number: f64) -> String {
    const FEWEST_DIGITS_OF_A_TIE: usize = 15;
    if shortest.len() <= FEWEST_DIGITS_OF_A_TIE {
        return shortest;
    }
    let Some((_, rest)) = shortest.split_once('.') else { return shortest };
    let even = match rest.find('e') {
        Some(places) => format!("{number:.places$e}"),
        None => format!("{number:.0$}", rest.len()),
    };
    if even.parse() == Ok(number) { even } else { shortest }
}

/// The order of two numbers: `None` if either isn't one, `Some(None)` if either is NaN.
fn compare_numbers(a: &Value, b: &Value) -> Option<Option<Ordering>> {
    match (a.kind(), b.kind()) {
        (Kind::Int(a), Kind::Int(b)) => Some(Some(a.cmp(b))),
        (Kind::Float(a), Kind::Float(b)) => Some(a.partial_cmp(b)),
        (Kind::Float(_), _) => compare_numbers(b, a).map(|order| order.map(Ordering::reverse)),
        (_, Kind::Float(b)) => Some(compare_integer_to_float(&big_integer(a)?, *b)),
        _ => Some(Some(big_integer(a)?.cmp(&big_integer(b)?))),
    }
}

/// Exact, since a float can't hold every large integer.
fn compare_integer_to_float(integer: &BigInt, float: f64) -> Option<Ordering> {
    let Some(floor) = BigInt::from_f64(float.floor()) else {
        // Against an infinity or NaN, any finite number gives the same answer.
        return 0.0.partial_cmp(&float);
    };
    match integer.cmp(&floor) {
        Ordering::Equal if float.fract() != 0.0 => Some(Ordering::Less),
        order => Some(order),
    }
}

/// Python's `a == b`.
pub fn equal(a: &Value, b: &Value) -> bool {
    match (a.kind(), b.kind()) {
        (Kind::Str(a) | Kind::Template(a), Kind::Str(b) | Kind::Template(b)) => a == b,
        (Kind::Str(_), _) | (_, Kind::Str(_)) => false,
        (Kind::List(x), Kind::List(y)) => {
            a.is_tuple() == b.is_tuple()
                && x.len() == y.len()
                && x.iter().zip(y.iter()).all(|(a, b)| equal(a, b))
        }
        (Kind::Map(a), Kind::Map(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, a)| b.get_key(key).is_some_and(|b| equal(a, b)))
        }
        (Kind::Timestamp(a), Kind::Timestamp(b)) => {
            a.is_comparable_with(b) && a.instant() == b.instant()
        }
        _ => match compare_numbers(a, b) {
            Some(order) => order == Some(Ordering::Equal),
            None => a == b,
        },
    }
}

/// Python's `<` and its kin. `None` means unordered, as NaN is; types that have no order are an
/// error.
pub fn compare(a: &Value, b: &Value) -> Result<Option<Ordering>> {
    match (a.defined()?.kind(), b.defined()?.kind()) {
        (Kind::Str(a), Kind::Str(b)) => Ok(Some(a.cmp(b))),
        (Kind::Bytes(a), Kind::Bytes(b)) => Ok(Some(a.cmp(b))),
        (Kind::Timestamp(a), Kind::Timestamp(b)) if a.is_comparable_with(b) => {
            Ok(Some(a.instant().cmp(&b.instant())))
        }
        (Kind::List(x), Kind::List(y)) if a.is_tuple() == b.is_tuple() => {
            match x.iter().zip(y.iter()).find(|(a, b)| !equal(a, b)) {
                Some((a, b)) => compare(a, b),
                None => Ok(Some(x.len().cmp(&y.len()))),
            }
        }
        _ => compare_numbers(a, b).ok_or_else(|| {
            Error::template(format!("{} and {} can't be put in order", type_name(a), type_name(b)))
        }),
    }
}

/// Whether Python accepts the value as a dict key or a set member.
pub fn is_hashable(value: &Value) -> bool {
    match value.kind() {
        Kind::List(items) => value.is_tuple() && items.iter().all(is_hashable),
        Kind::Map(_) => false,
        _ => true,
    }
}

/// Values that are [`equal`] hash alike, and text hashes as `str` does, so a map finds it by
/// `&str`.
pub(super) fn hash<H: Hasher>(value: &Value, state: &mut H) {
    match value.kind() {
        Kind::Str(text) | Kind::Template(text) | Kind::Vault(text) => text.as_str().hash(state),
        Kind::Bytes(bytes) => bytes.hash(state),
        Kind::Timestamp(timestamp) => timestamp.instant().hash(state),
        Kind::List(items) => items.hash(state),
        Kind::Map(map) => {
            // A sum, since the order of keys doesn't count.
            let mut sum: u64 = 0;
            for entry in map.iter() {
                sum = sum.wrapping_add(foldhash::quality::FixedState::default().hash_one(entry));
            }
            sum.hash(state);
        }
        _ => {
            let bits = match float(value) {
                // Adding zero turns -0.0 into 0.0.
                Some(number) if !number.is_nan() => Some((number + 0.0).to_bits()),
                _ => None,
            };
            bits.hash(state);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Map;

    #[test]
    fn floats_print_as_in_python() {
        let printed = [1.0, 1e15, 1e16, 1e-4, 1e-5, -1.5e300, f64::INFINITY].map(float_repr);
        assert_eq!(
            printed,
            ["1.0", "1000000000000000.0", "1e+16", "0.0001", "1e-05", "-1.5e+300", "inf"]
        );
    }

    #[test]
    fn equal_numbers_are_one_key_but_different_values() {
        let map: Map =
            [(Value::from(1), "a"), (true.into(), "b"), (1.0.into(), "c")].into_iter().collect();
        assert_eq!(repr(&map.into()), "{1: 'c'}");
        assert_ne!(Value::from(1), Value::from(1.0));
    }

    #[test]
    fn a_large_integer_is_not_rounded_to_compare_it() {
        let (above, float) = (Value::from((1_i64 << 53) + 1), Value::from(2_f64.powi(53)));
        assert_eq!(compare(&above, &float).unwrap(), Some(Ordering::Greater));
    }
}
