//! The types that YAML 1.1 gives to scalars.

use base64::Engine;
use chrono::{FixedOffset, NaiveDate, NaiveTime};
use num_bigint::BigInt;

use crate::error::{Error, Result};
use crate::format::entries::{MOST_DIGITS, integer};
use crate::value::{Timestamp, Value, python};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Text,
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Binary,
    /// `<<`, which means something only as a key.
    Merge,
    /// `=`, which is text as a key and an error anywhere else.
    Equals,
}

impl Type {
    /// The type that a tag such as `!!int` names, from the part after `!!`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "str" | "python/unicode" => Self::Text,
            "null" => Self::Null,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "float" => Self::Float,
            "timestamp" => Self::Timestamp,
            "binary" => Self::Binary,
            "merge" => Self::Merge,
            "value" => Self::Equals,
            _ => return None,
        })
    }

    /// The type of `text` when it has neither quotes nor a tag.
    pub fn implied_by(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "yes" | "Yes" | "YES" | "no" | "No" | "NO" | "on" | "On" | "ON" | "off" | "Off"
            | "OFF" => Self::Bool,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Self::Bool,
            "<<" => Self::Merge,
            "=" => Self::Equals,
            _ if !starts_like_number(text) => Self::Text,
            _ if is_int(unsigned(text)) => Self::Int,
            _ if is_float(text) => Self::Float,
            _ if is_timestamp(text) => Self::Timestamp,
            _ => Self::Text,
        }
    }

    pub fn construct(self, text: &str) -> Result<Value> {
        let (value, expected) = match self {
            Self::Text => return Ok(text.into()),
            Self::Null => return Ok(Value::NULL),
            Self::Bool => (boolean(text), "a boolean"),
            Self::Int => (int(text.replace('_', "").trim()), "an integer"),
            Self::Float => (float(text.replace('_', "").to_ascii_lowercase().trim()), "a number"),
            Self::Timestamp => (
                TimestampParts::split(text).and_then(TimestampParts::timestamp).map(Value::from),
                "a date",
            ),
            Self::Binary => (binary(text), "base64"),
            Self::Merge | Self::Equals => (None, "a special key"),
        };
        value.ok_or_else(|| {
            Error::syntax(format!(
                "YAML reads this value as {expected}, and it is not valid as one"
            ))
            .with_hint("put it in quotes if it is text")
        })
    }
}

/// What `text` means as a scalar without quotes. Text comes back plain.
pub(crate) fn plain_scalar(text: &str) -> Result<Value> {
    Type::implied_by(text).construct(text)
}

/// Whether `text` needs quotes to stay text.
pub(crate) fn is_typed_when_plain(text: &str) -> bool {
    Type::implied_by(text) != Type::Text
}

fn starts_like_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '+' | '.'))
}

/// A month or a day may have one digit only if a time follows.
fn is_timestamp(text: &str) -> bool {
    let Some(parts) = TimestampParts::split(text) else { return false };
    parts.time.is_some() || text.len() == "2001-02-03".len()
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

fn only_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

/// Decimal digits, perhaps followed by base 60 places such as `:59`.
fn is_whole_number(text: &str) -> bool {
    let mut places = text.split(':');
    let head = places.next().unwrap_or_default();
    let is_place =
        |place: &str| matches!(place.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    head.starts_with(|c: char| c.is_ascii_digit()) && only_digits(head, 10) && places.all(is_place)
}

fn is_int(text: &str) -> bool {
    match text.as_bytes() {
        [b'0', b'b', _, ..] => only_digits(&text[2..], 2),
        [b'0', b'x', _, ..] => only_digits(&text[2..], 16),
        [b'0', ..] => only_digits(text, 8),
        _ => is_whole_number(text),
    }
}

fn is_float(text: &str) -> bool {
    if matches!(unsigned(text), ".inf" | ".Inf" | ".INF")
        || matches!(text, ".nan" | ".NaN" | ".NAN")
    {
        return true;
    }
    let Some((whole, rest)) = text.split_once('.') else { return false };
    let fraction = match rest.split_once(['e', 'E']) {
        None => rest,
        Some((fraction, power)) => match power.as_bytes() {
            [b'-' | b'+', digits @ ..] if is_number(digits) && !whole.contains(':') => fraction,
            _ => return false,
        },
    };
    only_digits(fraction, 10)
        && match whole {
            "" => fraction.starts_with(|c: char| c.is_ascii_digit()),
            _ => is_whole_number(unsigned(whole)),
        }
}

fn is_number(digits: &[u8]) -> bool {
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

fn boolean(text: &str) -> Option<Value> {
    let is_one_of = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_one_of(["yes", "true", "on"]) {
        Some(true.into())
    } else if is_one_of(["no", "false", "off"]) {
        Some(false.into())
    } else {
        None
    }
}

fn int(text: &str) -> Option<Value> {
    let digits = unsigned(text);
    let size = match digits.as_bytes() {
        [b'0', b'b', ..] => integer(&digits[2..], 2)?,
        [b'0', b'x', ..] => integer(&digits[2..], 16)?,
        [b'0', b'o', ..] => integer(&digits[2..], 8)?,
        [b'0', ..] => integer(digits, 8)?,
        _ if digits.contains(':') && digits.len() <= MOST_DIGITS => {
            let mut sum = BigInt::ZERO;
            for place in digits.split(':') {
                sum = sum * 60 + place.parse::<BigInt>().ok()?;
            }
            sum.into()
        }
        _ => integer(digits, 10)?,
    };
    Some(if text.starts_with('-') { (-python::big_integer(&size)?).into() } else { size })
}

fn float(text: &str) -> Option<Value> {
    let size = match unsigned(text) {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        digits => {
            // From the smallest place up, which rounds as Python's reader does.
            let (mut sum, mut unit) = (0.0, 1.0);
            for place in digits.rsplit(':') {
                sum += place.parse::<f64>().ok()? * unit;
                unit *= 60.0;
            }
            sum
        }
    };
    Some(if text.starts_with('-') { -size } else { size }.into())
}

fn binary(text: &str) -> Option<Value> {
    use base64::engine::{GeneralPurpose, general_purpose::PAD};
    let engine =
        GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    let digits = text
        .replace(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"+/=".contains(c), "");
    engine.decode(digits).ok().map(Value::bytes)
}

/// Text in the shape of a timestamp, whose numbers may still be out of range.
struct TimestampParts {
    date: [u32; 3],
    /// Hours, minutes, seconds and microseconds.
    time: Option<[u32; 4]>,
    seconds_east: Option<i32>,
}

impl TimestampParts {
    fn split(mut text: &str) -> Option<Self> {
        let rest = &mut text;
        let date = [field(rest, "", 4, 4)?, field(rest, "-", 1, 2)?, field(rest, "-", 1, 2)?];
        if rest.is_empty() {
            return Some(Self { date, time: None, seconds_east: None });
        }
        *rest = match rest.strip_prefix(['T', 't']) {
            Some(time) => time,
            None => skip_blanks(rest.strip_prefix([' ', '\t'])?),
        };
        let mut time =
            [field(rest, "", 1, 2)?, field(rest, ":", 2, 2)?, field(rest, ":", 2, 2)?, 0];
        if let Some(fraction) = rest.strip_prefix('.') {
            *rest = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
            time[3] = format!("{:0<6.6}", &fraction[..fraction.len() - rest.len()]).parse().ok()?;
        }
        let seconds_east = if rest.is_empty() { None } else { Some(zone(skip_blanks(rest))?) };
        Some(Self { date, time: Some(time), seconds_east })
    }

    fn timestamp(self) -> Option<Timestamp> {
        let [year, month, day] = self.date;
        // Python's calendar has no year 0.
        if year == 0 {
            return None;
        }
        let date = NaiveDate::from_ymd_opt(year.cast_signed(), month, day)?;
        let time = match self.time {
            Some([hour, minute, second, micro]) => {
                Some(NaiveTime::from_hms_micro_opt(hour, minute, second, micro)?)
            }
            None => None,
        };
        let offset = match self.seconds_east {
            Some(seconds) => Some(FixedOffset::east_opt(seconds)?),
            None => None,
        };
        Some(Timestamp { date, time, offset })
    }
}

/// The seconds east of UTC that `Z`, `+1` or `-05:30` stands for.
fn zone(mut text: &str) -> Option<i32> {
    if text == "Z" {
        return Some(0);
    }
    let (sign, direction) = if text.starts_with('-') { ("-", -1) } else { ("+", 1) };
    let hours = field(&mut text, sign, 1, 2)?;
    let minutes = if text.is_empty() { 0 } else { field(&mut text, ":", 2, 2)? };
    if !text.is_empty() {
        return None;
    }
    Some(direction * (hours * 3600 + minutes * 60).cast_signed())
}

fn skip_blanks(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}

/// Takes `prefix` and a number of `fewest` to `most` digits off the front of `rest`.
fn field(rest: &mut &str, prefix: &str, fewest: usize, most: usize) -> Option<u32> {
    let text = rest.strip_prefix(prefix)?;
    let (digits, after) =
        text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
    *rest = after;
    if digits.len() < fewest { None } else { digits.parse().ok() }
}
