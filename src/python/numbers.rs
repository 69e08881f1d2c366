//! Python's `int()`, `float()` and `round()`, and the methods of numbers.

use std::borrow::Cow;
use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::{Float, FromPrimitive, Signed, Zero};

use super::operators::too_large;
use super::{Args, Budget, by_position, chars, expected, index_or, string_or, unsupported_method};
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

/// Python refuses to read a longer decimal integer.
const MOST_DIGITS: usize = 4300;

/// The text without the space around it, and with digits of any script as ASCII ones.
fn ascii_digits(text: &str) -> Option<Cow<'_, str>> {
    let text = text.trim();
    if text.is_ascii() {
        return Some(text.into());
    }
    text.chars()
        .map(
            |c| if c.is_ascii() { Some(c) } else { char::from_digit(chars::decimal_value(c)?, 10) },
        )
        .collect()
}

/// Python's `int(text, base)`. Base 0 goes by the prefix.
pub(crate) fn parse_int(text: &str, base: u32) -> Option<Value> {
    if base == 10
        && text.len() < 20
        && let Ok(number) = text.parse::<i64>()
    {
        return Some(number.into());
    }
    let text = ascii_digits(text)?;
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let prefixed = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => Some(16),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'b' | b'B', ..] => Some(2),
        _ => None,
    };
    let (radix, digits) = match prefixed.filter(|&radix| base == 0 || base == radix) {
        Some(radix) => (radix, unsigned[2..].strip_prefix('_').unwrap_or(&unsigned[2..])),
        None if base == 0
            && unsigned.starts_with('0')
            && unsigned.contains(|c| !matches!(c, '0' | '_')) =>
        {
            return None;
        }
        None => (if base == 0 { 10 } else { base }, unsigned),
    };
    if !(2..=36).contains(&radix) || digits.split('_').any(str::is_empty) {
        return None;
    }
    let digit = |c: char| c.to_digit(radix).map(|digit| digit as u8);
    let digits = digits.chars().filter(|&c| c != '_').map(digit).collect::<Option<Vec<_>>>()?;
    if digits.len() > MOST_DIGITS && !radix.is_power_of_two() {
        return None;
    }
    BigInt::from_radix_be(
        if text.starts_with('-') { Sign::Minus } else { Sign::Plus },
        &digits,
        radix,
    )
    .map(Value::from)
}

/// Python's `float(text)`.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let text = ascii_digits(text)?;
    let is_digit = |c: char| c.is_ascii_digit();
    let between_digits =
        |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    if !text.match_indices('_').all(between_digits) {
        return None;
    }
    text.replace('_', "").parse().ok()
}

/// Python's `int(value)`.
pub(crate) fn to_int(value: &Value) -> Result<Value> {
    let parse = |text: &str| {
        parse_int(text, 10).ok_or_else(|| Error::template(format!("{value:?} is not an integer")))
    };
    match value.kind() {
        Kind::Int(_) | Kind::BigInt(_) => Ok(value.clone()),
        Kind::Bool(flag) => Ok(i64::from(*flag).into()),
        Kind::Float(number) => truncate(*number),
        Kind::Str(text) => parse(text),
        Kind::Bytes(bytes) if bytes.is_ascii() => parse(&String::from_utf8_lossy(bytes)),
        _ => Err(expected("a number", value)),
    }
}

/// Python's `float(value)`.
pub(crate) fn to_float(value: &Value) -> Result<f64> {
    let parse = |text: &str| {
        parse_float(text).ok_or_else(|| Error::template(format!("{value:?} is not a number")))
    };
    match value.kind() {
        Kind::Str(text) => parse(text),
        Kind::Bytes(bytes) if bytes.is_ascii() => parse(&String::from_utf8_lossy(bytes)),
        Kind::BigInt(_) => {
            python::float(value).filter(|number| number.is_finite()).ok_or_else(too_large)
        }
        _ => python::float(value).ok_or_else(|| expected("a number", value)),
    }
}

/// The whole part of a float, as an integer.
pub(crate) fn truncate(number: f64) -> Result<Value> {
    let whole = i64::from_f64(number)
        .map(Value::from)
        .or_else(|| BigInt::from_f64(number).map(Value::from));
    whole
        .ok_or_else(|| Error::template(format!("{} is not an integer", python::float_repr(number))))
}

/// A finite float as a fraction in its lowest terms.
pub(super) fn ratio(number: f64) -> Result<(BigInt, BigInt)> {
    truncate(number)?;
    let (mantissa, exponent, sign) = number.integer_decode();
    let (above, below) =
        ((BigInt::from(mantissa) * sign) << exponent.max(0), BigInt::from(1) << (-exponent).max(0));
    let common = above.gcd(&below);
    Ok((above / &common, below / common))
}

/// The integer nearest to `a / b`, where a tie goes to the even one. `b` must not be zero.
pub(super) fn divide_to_nearest(a: &BigInt, b: &BigInt) -> BigInt {
    let (floor, rest) = a.div_mod_floor(b);
    match (rest.abs() << 1_u8).cmp(&b.abs()) {
        Ordering::Less => floor,
        Ordering::Equal if floor.is_even() => floor,
        _ => floor + 1,
    }
}

/// Python's `round(value, digits)`.
pub(crate) fn round(value: &Value, digits: Option<i64>) -> Result<Value> {
    let to_tens = |above: &BigInt, below: BigInt, digits: i64| {
        let zeros = u32::try_from(digits.unsigned_abs().min(above.bits() + 1)).unwrap_or(u32::MAX);
        let unit = BigInt::from(10).pow(zeros);
        divide_to_nearest(above, &(below * &unit)) * unit
    };
    match (value.kind(), digits) {
        (Kind::Float(number), None) => truncate(number.round_ties_even()),
        (Kind::Float(number), Some(digits)) if !number.is_finite() || digits > 330 => {
            Ok((*number).into())
        }
        (Kind::Float(number), Some(digits @ 0..)) => {
            Ok(format!("{number:.*}", digits as usize).parse().unwrap_or(*number).into())
        }
        (Kind::Float(number), Some(digits)) => {
            let (above, below) = ratio(*number)?;
            Ok(to_float(&to_tens(&above, below, digits).into())?.copysign(*number).into())
        }
        _ => {
            let number = python::big_integer(value).ok_or_else(|| expected("a number", value))?;
            match digits {
                Some(digits @ ..0) => Ok(to_tens(&number, 1.into(), digits).into()),
                _ => Ok(number.into()),
            }
        }
    }
}

pub(super) fn attribute(value: &Value, name: &str) -> Option<Value> {
    match (value.kind(), name) {
        (Kind::Float(_), "real") => Some(value.clone()),
        (Kind::Float(_), "imag") => Some(0.0.into()),
        (Kind::Float(_), _) => None,
        (_, "real" | "numerator") => to_int(value).ok(),
        (_, "imag") => Some(0.into()),
        (_, "denominator") => Some(1.into()),
        _ => None,
    }
}

pub(super) fn has_method(value: &Value, name: &str) -> bool {
    let is_float = matches!(value.kind(), Kind::Float(_));
    match name {
        "as_integer_ratio" | "conjugate" => true,
        "is_integer" | "hex" | "fromhex" => is_float,
        "bit_length" | "bit_count" | "to_bytes" | "from_bytes" => !is_float,
        _ => false,
    }
}

pub(super) fn call(budget: &dyn Budget, value: &Value, name: &str, args: Args) -> Result<Value> {
    let whole = python::big_integer(value).unwrap_or_default();
    match name {
        "to_bytes" => return to_bytes(budget, &whole, args),
        "from_bytes" if value.as_bool().is_none() => return from_bytes(budget, args),
        "from_bytes" | "fromhex" => return Err(unsupported_method(name)),
        _ => by_position::<0>(args, 0)?,
    };
    Ok(match (value.kind(), name) {
        (Kind::Float(number), "is_integer") => (number.fract() == 0.0).into(),
        (Kind::Float(number), "hex") => float_hex(*number).into(),
        (Kind::Float(number), "as_integer_ratio") => {
            Value::tuple(<[BigInt; 2]>::from(ratio(*number)?).map(Value::from))
        }
        (Kind::Float(_), _) => value.clone(),
        (_, "as_integer_ratio") => Value::tuple([whole.into(), 1.into()]),
        (_, "bit_length") => whole.bits().into(),
        (_, "bit_count") => whole.magnitude().count_ones().into(),
        _ => whole.into(),
    })
}

fn float_hex(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let (exponent, fraction) =
        ((number.to_bits() >> 52 & 0x7ff).cast_signed(), number.to_bits() & ((1 << 52) - 1));
    match (exponent, fraction) {
        (0x7ff, _) => python::float_repr(number),
        (0, 0) => format!("{sign}0x0.0p+0"),
        (0, _) => format!("{sign}0x0.{fraction:013x}p-1022"),
        _ => format!("{sign}0x1.{fraction:013x}p{:+}", exponent - 1023),
    }
}

/// The first argument, whether the bytes are big-endian, and whether they are signed.
fn byte_layout<'a>(first: &str, args: Args<'a>) -> Result<(Option<&'a Value>, bool, bool)> {
    Args::positional(args.positional).bind([""; 2])?;
    let [first, order, signed] = args.bind([first, "byteorder", "signed"])?;
    match string_or(order, "big")? {
        order @ ("big" | "little") => {
            Ok((first, order == "big", signed.is_some_and(python::truthy)))
        }
        _ => Err(Error::template("the byte order must be 'big' or 'little'")),
    }
}

fn to_bytes(budget: &dyn Budget, number: &BigInt, args: Args) -> Result<Value> {
    let (length, big_endian, signed) = byte_layout("length", args)?;
    let mut bytes = match signed {
        // Python lets -1 fit no bytes at all.
        _ if number.is_zero() || *number == BigInt::from(-1) => Vec::new(),
        true => number.to_signed_bytes_le(),
        false => number.to_bytes_le().1,
    };
    let length = match usize::try_from(index_or(length, 1)?) {
        Ok(length) if length >= bytes.len() && (signed || !number.is_negative()) => length,
        _ => return Err(Error::template("the number does not fit those bytes")),
    };
    budget.check_size(length)?;
    bytes.resize(length, if number.is_negative() { 0xff } else { 0 });
    if big_endian {
        bytes.reverse();
    }
    Ok(Value::bytes(bytes))
}

fn from_bytes(budget: &dyn Budget, args: Args) -> Result<Value> {
    let (source, big_endian, signed) = byte_layout("bytes", args)?;
    let source = source.ok_or_else(|| Args::missing("bytes"))?;
    let mut bytes = match source.kind() {
        Kind::Bytes(bytes) => bytes.to_vec(),
        Kind::Str(_) => return Err(expected("bytes", source)),
        _ => {
            super::iterate(budget, source)?.iter().map(super::bytes::byte).collect::<Result<_>>()?
        }
    };
    if big_endian {
        bytes.reverse();
    }
    Ok(if signed {
        BigInt::from_signed_bytes_le(&bytes)
    } else {
        BigInt::from_bytes_le(Sign::Plus, &bytes)
    }
    .into())
}
