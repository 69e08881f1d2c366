//! Python's `format(value, spec)`, and the layout of numbers that `%` shares with it.

use num_bigint::BigInt;
use num_traits::Signed;

use super::strings::{from_code, pad};
use super::{Budget, strftime, to_float, type_name};
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

/// Rust can't print a float with many more digits than this.
const MOST_PRECISION: usize = 60_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub no_negative_zero: bool,
    pub alternate: bool,
    pub zeros: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the next character off `rest`, if it is one of `choices`.
pub(super) fn take(rest: &mut &str, choices: &str) -> Option<char> {
    let c = rest.chars().next().filter(|&c| choices.contains(c))?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

/// Takes the digits off the start of `rest`.
pub(super) fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, tail) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = tail;
    // The size limit refuses a number that is too large.
    if digits.is_empty() { None } else { Some(digits.parse().unwrap_or(usize::MAX)) }
}

pub(crate) fn format_value(budget: &dyn Budget, value: &Value, text: &str) -> Result<String> {
    if text.is_empty() {
        return Ok(super::text(value)?.into_owned());
    }
    let invalid = || Error::template(format!("'{text}' is not a format for {}", type_name(value)));
    if let Kind::Timestamp(timestamp) = value.defined()?.kind() {
        return strftime(timestamp, text);
    }
    let spec = Spec::parse(text).ok_or_else(invalid)?;
    let is_plain =
        spec.sign.is_none() && !spec.alternate && spec.grouping.is_none() && !spec.no_negative_zero;
    let is_whole = spec.precision.is_none() && !spec.no_negative_zero;
    match (value.kind(), python::big_integer(value), spec.kind, spec.grouping) {
        (Kind::Str(text), _, None | Some('s'), _) if is_plain && spec.align != Some('=') => {
            spec.text(budget, text)
        }
        (_, Some(_), Some('c'), _) if is_plain && is_whole => {
            spec.number(budget, false, "", "", &from_code(value)?.to_string())
        }
        (_, Some(number), None | Some('d'), _)
        | (_, Some(number), Some('n'), None)
        | (_, Some(number), Some('b' | 'o' | 'x' | 'X'), None | Some('_'))
            if is_whole =>
        {
            spec.integer(budget, &number)
        }
        (Kind::Float(number), _, None, _) | (Kind::Float(number), _, Some('n'), None) => {
            spec.float(budget, *number)
        }
        (Kind::Float(_), _, Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%'), _)
        | (_, Some(_), Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%'), _) => {
            spec.float(budget, to_float(value)?)
        }
        _ => Err(invalid()),
    }
}

impl Spec {
    fn parse(mut rest: &str) -> Option<Self> {
        const ALIGNMENTS: &str = "<>=^";
        // Any character is the fill, if an alignment follows it.
        let (mut chars, mut fill) = (rest.chars(), None);
        let first = chars.next();
        if chars.as_str().starts_with(|c| ALIGNMENTS.contains(c)) {
            (fill, rest) = (first, chars.as_str());
        }
        let rest = &mut rest;
        Some(Self {
            fill,
            align: take(rest, ALIGNMENTS),
            sign: take(rest, "+- "),
            no_negative_zero: take(rest, "z").is_some(),
            alternate: take(rest, "#").is_some(),
            zeros: fill.is_none() && take(rest, "0").is_some(),
            width: take_number(rest).unwrap_or(0),
            grouping: take(rest, ",_"),
            precision: if take(rest, ".").is_some() { Some(take_number(rest)?) } else { None },
            kind: if rest.is_empty() { None } else { Some(rest.parse().ok()?) },
        })
    }

    fn filler(&self) -> char {
        self.fill.unwrap_or(if self.zeros { '0' } else { ' ' })
    }

    fn aligned(
        &self,
        budget: &dyn Budget,
        text: &str,
        align: char,
        width: usize,
    ) -> Result<String> {
        let room = width.saturating_sub(text.chars().count());
        let before = match align {
            '<' => 0,
            '^' => room / 2,
            _ => room,
        };
        pad(budget, text, self.filler(), before, room - before)
    }

    pub fn text(&self, budget: &dyn Budget, text: &str) -> Result<String> {
        let end = self
            .precision
            .and_then(|most| text.char_indices().nth(most))
            .map_or(text.len(), |(at, _)| at);
        self.aligned(budget, &text[..end], self.align.unwrap_or('<'), self.width)
    }

    /// Here the precision is the least number of digits, as `%` has it.
    pub fn integer(&self, budget: &dyn Budget, number: &BigInt) -> Result<String> {
        let size = number.magnitude();
        let (prefix, digits) = match self.kind {
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x') => ("0x", format!("{size:x}")),
            Some('X') => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let digits =
            pad(budget, &digits, '0', self.precision.unwrap_or(0).saturating_sub(digits.len()), 0)?;
        self.number(
            budget,
            number.is_negative(),
            if self.alternate { prefix } else { "" },
            &digits,
            "",
        )
    }

    pub fn float(&self, budget: &dyn Budget, number: f64) -> Result<String> {
        let precision = self.precision.unwrap_or(6);
        if precision > MOST_PRECISION {
            return Err(Error::unsupported(format!(
                "kkvars prints at most {MOST_PRECISION} digits of a float"
            )));
        }
        let size = number.abs() * if self.kind == Some('%') { 100.0 } else { 1.0 };
        let mut body = match self.kind {
            _ if !size.is_finite() => python::float_repr(size),
            None if self.precision.is_none() => python::float_repr(size),
            Some('f' | 'F' | '%') => format!("{size:.precision$}"),
            Some('e' | 'E') => {
                let (digits, power) = scientific(size, precision);
                format!("{digits}e{power:+03}")
            }
            _ => self.general(size, precision.max(1)),
        };
        let mantissa_end = body.find('e').unwrap_or(body.len());
        let is_zero = body[..mantissa_end].bytes().all(|byte| matches!(byte, b'0' | b'.'));
        if self.alternate && size.is_finite() && !body.contains('.') {
            body.insert(mantissa_end, '.');
        }
        match self.kind {
            Some('%') => body.push('%'),
            Some('E' | 'F' | 'G') => body.make_ascii_uppercase(),
            _ => {}
        }
        let negative =
            number.is_sign_negative() && !number.is_nan() && !(self.no_negative_zero && is_zero);
        let (whole, rest) = body.split_at(body.bytes().take_while(u8::is_ascii_digit).count());
        self.number(budget, negative, "", whole, rest)
    }

    /// `significant` digits, with an exponent only if the number is too large or small for them.
    fn general(&self, size: f64, significant: usize) -> String {
        let (digits, power) = scientific(size, significant - 1);
        let places = significant as i64 - 1 - power;
        let tidy = |digits: &str| match self.alternate || !digits.contains('.') {
            true => digits.to_owned(),
            false => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        };
        // Without a letter for the type, a fixed number always shows a digit after the point.
        if power < -4 || places < i64::from(self.kind.is_none()) {
            return format!("{}e{power:+03}", tidy(&digits));
        }
        let fixed = tidy(&format!("{size:.*}", places as usize));
        if self.kind.is_none() && !fixed.contains('.') { fixed + ".0" } else { fixed }
    }

    fn number(
        &self,
        budget: &dyn Budget,
        negative: bool,
        prefix: &str,
        digits: &str,
        rest: &str,
    ) -> Result<String> {
        budget.check_size(self.width)?;
        let mut lead = match self.sign {
            _ if negative => "-".to_owned(),
            Some('-') | None => String::new(),
            Some(sign) => sign.to_string(),
        };
        lead.push_str(prefix);
        let align = self.align.unwrap_or(if self.zeros { '=' } else { '>' });
        let room = self.width.saturating_sub(lead.len());
        let body = match self.grouping {
            Some(separator) if !digits.is_empty() => {
                let run = if matches!(self.kind, Some('b' | 'o' | 'x' | 'X')) { 4 } else { 3 };
                let least = if align == '=' && self.filler() == '0' {
                    room.saturating_sub(rest.len())
                } else {
                    0
                };
                grouped(digits, separator, run, least) + rest
            }
            _ => [digits, rest].concat(),
        };
        match align {
            '=' => Ok(lead + &self.aligned(budget, &body, align, room)?),
            _ => self.aligned(budget, &(lead + &body), align, self.width),
        }
    }
}

fn scientific(size: f64, places: usize) -> (String, i64) {
    let text = format!("{size:.places$e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, ""));
    (digits.to_owned(), power.parse().unwrap_or(0))
}

/// Puts `separator` between runs of digits, and adds zeros until there are `least` characters.
fn grouped(digits: &str, separator: char, run: usize, least: usize) -> String {
    let mut backwards = String::new();
    for (place, digit) in digits.chars().rev().chain(std::iter::repeat('0')).enumerate() {
        if place >= digits.len() && backwards.len() >= least {
            break;
        }
        if place > 0 && place % run == 0 {
            backwards.push(separator);
        }
        backwards.push(digit);
    }
    backwards.chars().rev().collect()
}
