//! Go's date layouts, which show by example how `Mon Jan 2 15:04:05 MST 2006` would be written.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, FixedOffset, Local, TimeZone, Timelike};

/// Each part of a layout with its strftime form. A longer one precedes those that it starts with.
const PARTS: [(&str, &str); 31] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("_2006", "_%Y"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("_2", "%e"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00:00", "%::z"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("-07", "%:::z"),
    ("Z07:00", "%:z"),
    ("Z0700", "%z"),
    ("Z07", "%:::z"),
    ("%", "%%"),
];

enum Piece<'l> {
    Literal(&'l str),
    Part {
        example: &'static str,
        strftime: &'static str,
    },
    /// A point and zeros for that many digits of a second, or nines to leave out final zeros.
    Fraction(&'l str),
}

fn pieces(layout: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = layout;
    while let Some(c) = rest.chars().next() {
        let part = PARTS.iter().find(|(example, _)| rest.starts_with(example));
        let (piece, length) = match (fraction_length(rest), part) {
            (Some(length), _) => (Piece::Fraction(&rest[..length]), length),
            (None, Some(&(example, strftime))) => {
                (Piece::Part { example, strftime }, example.len())
            }
            (None, None) => (Piece::Literal(&rest[..c.len_utf8()]), c.len_utf8()),
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    pieces
}

fn fraction_length(layout: &str) -> Option<usize> {
    let digits = layout.strip_prefix(['.', ','])?;
    let digit = digits.chars().next().filter(|digit| matches!(digit, '0' | '9'))?;
    let after = digits.trim_start_matches(digit);
    if after.starts_with(|c: char| c.is_ascii_digit()) {
        None
    } else {
        Some(layout.len() - after.len())
    }
}

pub(super) fn format(time: &DateTime<FixedOffset>, layout: &str) -> String {
    let is_utc = time.offset().local_minus_utc() == 0;
    let mut text = String::new();
    for piece in pieces(layout) {
        match piece {
            Piece::Literal(literal) => text.push_str(literal),
            Piece::Part { example: "MST", .. } if is_utc => text.push_str("UTC"),
            Piece::Part { example: "MST", .. } => text.push_str(&time.format("%z").to_string()),
            Piece::Part { example, .. } if is_utc && example.starts_with('Z') => text.push('Z'),
            Piece::Part { strftime, .. } => text.push_str(&time.format(strftime).to_string()),
            Piece::Fraction(example) => {
                let all = format!("{}{:09}", &example[..1], time.nanosecond());
                let digits = &all[..example.len().min(all.len())];
                if example.ends_with('9') {
                    text.push_str(digits.trim_end_matches('0').trim_end_matches(['.', ',']));
                } else {
                    text.push_str(digits);
                }
            }
        }
    }
    text
}

/// A time without an offset is local, and what the layout leaves out is at its start.
pub(super) fn parse(text: &str, layout: &str) -> Option<DateTime<FixedOffset>> {
    let mut format = String::new();
    for piece in pieces(layout) {
        format.push_str(match piece {
            Piece::Literal(literal) => literal,
            Piece::Part { example, .. } if example.starts_with('Z') => "%#z",
            Piece::Part { strftime, .. } => strftime,
            Piece::Fraction(_) => "%.f",
        });
    }
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(&format)).ok()?;
    // Setting a field that the text gave fails, and leaves it as it is.
    if parsed.ordinal().is_none() {
        let _given = (parsed.set_month(1), parsed.set_day(1));
    }
    if parsed.year_mod_100().is_none() {
        let _given = parsed.set_year(0);
    }
    let _given = (parsed.set_ampm(false), parsed.set_hour12(12), parsed.set_minute(0));
    match parsed.offset() {
        Some(_) => parsed.to_datetime().ok(),
        None => {
            let local = parsed.to_naive_datetime_with_offset(0).ok()?;
            Some(Local.from_local_datetime(&local).earliest()?.fixed_offset())
        }
    }
}
