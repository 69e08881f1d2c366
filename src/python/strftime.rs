//! `strftime`, as Python has it on Linux in the C locale.

use chrono::{Datelike, Local, NaiveDateTime, Timelike};

use super::spec::{take, take_number};
use super::time::zone_name;
use crate::error::{Error, Result};
use crate::value::Timestamp;

/// Python gives up on much longer fields too.
const WIDEST: usize = 1000;

enum Field {
    /// A number, its usual width and its usual padding.
    Number(i64, usize, char),
    Text(String),
}

/// One `%…` of a format.
struct Directive<'a> {
    written: &'a str,
    flags: String,
    width: usize,
    letter: char,
}

pub(crate) fn strftime(timestamp: &Timestamp, format: &str) -> Result<String> {
    // Some releases of Python stop there, and others go on.
    if format.contains('\0') {
        return Err(Error::unsupported("kkvars does not have the time format of a NUL character"));
    }
    let (mut out, mut rest) = (String::new(), format);
    while let Some(at) = rest.find('%') {
        out.push_str(&rest[..at]);
        let directive = Directive::parse(&rest[at..])?;
        rest = &rest[at + directive.written.len()..];
        // The C library copies a directive that it doesn't know.
        let unknown = || Field::Text(directive.written.to_owned());
        directive.write(field(timestamp, directive.letter)?.unwrap_or_else(unknown), &mut out);
    }
    Ok(out + rest)
}

impl<'a> Directive<'a> {
    /// Reads the one that `text` starts with.
    fn parse(text: &'a str) -> Result<Self> {
        let mut rest = &text[1..];
        let flags: String = std::iter::from_fn(|| take(&mut rest, "-_0^#")).collect();
        let width = take_number(&mut rest).unwrap_or(0);
        let modifier = take(&mut rest, "EO");
        let mut chars = rest.chars();
        let letter = chars.next().unwrap_or_default();
        let written = &text[..text.len() - chars.as_str().len()];
        let is_unusual = match modifier {
            Some('E') => !"cCxXyY".contains(letter),
            Some(_) => !"deHImMSuUVwWy".contains(letter),
            None => written.len() > 2 && "zZf".contains(letter),
        };
        if is_unusual || width > WIDEST {
            return Err(Error::unsupported(format!(
                "kkvars does not have the time format '{written}'"
            )));
        }
        Ok(Self { written, flags, width, letter })
    }

    fn write(&self, field: Field, out: &mut String) {
        let padding = self.flags.chars().rfind(|flag| "-_0".contains(*flag));
        let (text, width, usual_fill) = match field {
            Field::Number(number, ..) if padding == Some('-') => {
                (number.to_string(), self.width, ' ')
            }
            Field::Number(number, usual_width, fill) => {
                (number.to_string(), self.width.max(usual_width), fill)
            }
            Field::Text(text) => (self.in_its_case(text), self.width, ' '),
        };
        let fill = match padding {
            Some('0') => '0',
            Some(_) => ' ',
            None => usual_fill,
        };
        out.extend(std::iter::repeat_n(fill, width.saturating_sub(text.chars().count())));
        out.push_str(&text);
    }

    /// `^` asks for capitals, and `#` for the other case.
    fn in_its_case(&self, text: String) -> String {
        let swaps_case = self.flags.contains('#');
        if self.letter == 'P' || (self.letter == 'p' && swaps_case) {
            text.to_lowercase()
        } else if self.flags.contains('^') || (swaps_case && "aAbBh".contains(self.letter)) {
            text.to_ascii_uppercase()
        } else {
            text
        }
    }
}

/// Seconds since 1970 of a time on this machine's clock.
pub(super) fn local_seconds(moment: NaiveDateTime) -> Result<i64> {
    let local = moment.and_local_timezone(Local).earliest();
    local
        .map(|local| local.timestamp())
        .ok_or_else(|| Error::unsupported("the local clock skips that time"))
}

fn field(timestamp: &Timestamp, letter: char) -> Result<Option<Field>> {
    let moment = timestamp.date.and_time(timestamp.time.unwrap_or_default());
    let two_digits = |number: u32| Field::Number(number.into(), 2, '0');
    let spaced = |number: u32| Field::Number(number.into(), 2, ' ');
    let plain = |number: i64| Field::Number(number, 1, '0');
    let name = |format| Field::Text(moment.format(format).to_string());
    let several = |format| strftime(timestamp, format).map(Field::Text);
    let week = |days_into_week: u32| two_digits((moment.ordinal0() + 7 - days_into_week) / 7);
    Ok(Some(match letter {
        'a' => name("%a"),
        'A' => name("%A"),
        'b' | 'h' => name("%b"),
        'B' => name("%B"),
        'c' => several("%a %b %e %H:%M:%S %Y")?,
        'C' => plain((moment.year() / 100).into()),
        'd' => two_digits(moment.day()),
        'D' | 'x' => several("%m/%d/%y")?,
        'e' => spaced(moment.day()),
        'f' => name("%6f"),
        'F' => several("%Y-%m-%d")?,
        'g' => two_digits(moment.iso_week().year().unsigned_abs() % 100),
        'G' => plain(moment.iso_week().year().into()),
        'H' => two_digits(moment.hour()),
        'I' => two_digits(moment.hour12().1),
        'j' => Field::Number(moment.ordinal().into(), 3, '0'),
        'k' => spaced(moment.hour()),
        'l' => spaced(moment.hour12().1),
        'm' => two_digits(moment.month()),
        'M' => two_digits(moment.minute()),
        'n' => name("\n"),
        'p' | 'P' => name("%p"),
        'r' => several("%I:%M:%S %p")?,
        'R' => several("%H:%M")?,
        's' => Field::Number(local_seconds(moment)?, 1, ' '),
        'S' => two_digits(moment.second()),
        't' => name("\t"),
        'T' | 'X' => several("%H:%M:%S")?,
        'u' => plain(moment.weekday().number_from_monday().into()),
        'U' => week(moment.weekday().num_days_from_sunday()),
        'V' => two_digits(moment.iso_week().week()),
        'w' => plain(moment.weekday().num_days_from_sunday().into()),
        'W' => week(moment.weekday().num_days_from_monday()),
        'y' => two_digits(moment.year().unsigned_abs() % 100),
        'Y' => plain(moment.year().into()),
        'z' => Field::Text(
            timestamp.offset.map(|offset| offset.to_string().replace(':', "")).unwrap_or_default(),
        ),
        'Z' => Field::Text(timestamp.offset.map(zone_name).unwrap_or_default()),
        '%' => name("%%"),
        _ => return Ok(None),
    }))
}
