//! Python's `datetime.strptime`, in the C locale.

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveTime, TimeDelta, Weekday};

use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::python::chars::is_space;
use crate::python::regex::{self as pyregex, Flags, Regex};
use crate::value::Timestamp;

const MONTHS: &str =
    "january|february|march|april|may|june|july|august|september|october|november|december";
const SHORT_MONTHS: &str = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec";
const DAYS: &str = "monday|tuesday|wednesday|thursday|friday|saturday|sunday";
const SHORT_DAYS: &str = "mon|tue|wed|thu|fri|sat|sun";

/// What a directive accepts. Longer numbers come first, so that `%d%m` splits as Python's does.
fn field_pattern(directive: char) -> Option<&'static str> {
    Some(match directive {
        'a' => SHORT_DAYS,
        'A' => DAYS,
        'b' => SHORT_MONTHS,
        'B' => MONTHS,
        'd' => "3[01]|[12][0-9]|[0 ]?[1-9]",
        'f' => "[0-9]{1,6}",
        'G' | 'Y' => "[0-9]{4}",
        'H' => "2[0-3]|[01]?[0-9]",
        'I' | 'm' => "1[0-2]|0?[1-9]",
        'j' => "36[0-6]|3[0-5][0-9]|[12][0-9]{2}|0?[1-9][0-9]|0{0,2}[1-9]",
        'M' => "[0-5]?[0-9]",
        'p' => "am|pm",
        'S' => "6[01]|[0-5]?[0-9]",
        'u' => "[1-7]",
        'U' | 'V' | 'W' => "5[0-3]|[0-4]?[0-9]",
        'w' => "[0-6]",
        'y' => "[0-9]{2}",
        'z' => "[+-][0-9]{2}(?:(?::[0-5][0-9]){1,2}|(?:[0-5][0-9]){1,2})|(?-i:Z)",
        'Z' => "utc|gmt",
        _ => return None,
    })
}

/// Writes the regular expression for a format, and notes the directive behind each group.
fn translate(format: &str, pattern: &mut String, directives: &mut Vec<char>) -> Result<()> {
    let mut chars = format.chars().peekable();
    while let Some(c) = chars.next() {
        if is_space(c) {
            while chars.next_if(|next| is_space(*next)).is_some() {}
            pattern.push_str(r"\s+");
            continue;
        }
        if c != '%' {
            pattern.push_str(&pyregex::escape(c.encode_utf8(&mut [0; 4])));
            continue;
        }
        match chars.next().unwrap_or(' ') {
            '%' => pattern.push('%'),
            'c' => translate("%a %b %d %H:%M:%S %Y", pattern, directives)?,
            'x' => translate("%m/%d/%y", pattern, directives)?,
            'X' => translate("%H:%M:%S", pattern, directives)?,
            directive => {
                let field = match field_pattern(directive) {
                    Some(field) if !directives.contains(&directive) => field,
                    _ => {
                        let message =
                            format!("the directive '%{directive}' is unknown or given twice");
                        return Err(Error::template(message));
                    }
                };
                pattern.extend(["(", field, ")"]);
                directives.push(directive);
            }
        }
    }
    Ok(())
}

pub(super) fn strptime(text: &str, format: &str, limits: &Limits) -> Result<Timestamp> {
    let (mut pattern, mut directives) = (String::new(), Vec::new());
    translate(format, &mut pattern, &mut directives)?;
    let regex = Regex::new(&pattern, Flags { ignore_case: true, ..Flags::default() }, limits)?;
    let no_time = || Error::template(format!("'{text}' is not a time in the format '{format}'"));
    let found = match regex.match_start(text)? {
        Some(found) if found.range().end == text.len() => found,
        _ => return Err(no_time()),
    };
    let mut fields = Fields::default();
    for (position, directive) in directives.into_iter().enumerate() {
        let field = found.group(position + 1).ok_or_else(no_time)?;
        fields.read(directive, &field.to_lowercase()).ok_or_else(no_time)?;
    }
    fields.timestamp().ok_or_else(no_time)
}

#[derive(Default)]
struct Fields {
    year: Option<u32>,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    /// From 0 for Monday.
    weekday: Option<u32>,
    /// Its number, and the weekday that it starts on.
    week: Option<(u32, u32)>,
    iso_year: Option<u32>,
    iso_week: Option<u32>,
    hour: u32,
    twelve_hours: bool,
    afternoon: bool,
    minute: u32,
    second: u32,
    microsecond: u32,
    offset: Option<FixedOffset>,
}

impl Fields {
    /// `None` if the text is out of range.
    fn read(&mut self, directive: char, text: &str) -> Option<()> {
        let number = text.trim().parse::<u32>().ok();
        let among = |names: &str| {
            names.split('|').zip(0..).find(|(name, _)| name.starts_with(text)).map(|(_, at)| at)
        };
        match directive {
            'Y' => self.year = number,
            'y' => self.year = number.map(|year| year + if year < 69 { 2000 } else { 1900 }),
            'G' => self.iso_year = number,
            'm' => self.month = number,
            'b' | 'B' => self.month = Some(among(MONTHS)? + 1),
            'd' => self.day = number,
            'j' => self.day_of_year = number,
            'a' | 'A' => self.weekday = among(DAYS),
            'u' | 'w' => self.weekday = Some((number? + 6) % 7),
            'U' => self.week = Some((number?, 6)),
            'W' => self.week = Some((number?, 0)),
            'V' => self.iso_week = number,
            'H' | 'I' => (self.hour, self.twelve_hours) = (number?, directive == 'I'),
            'p' => self.afternoon = text == "pm",
            'M' => self.minute = number?,
            'S' => self.second = number?,
            'f' => self.microsecond = format!("{text:0<6}").parse().ok()?,
            'z' => {
                let digits: String = text.chars().filter(char::is_ascii_digit).collect();
                let clock: i32 = format!("{digits:0<6}").parse().ok()?;
                let seconds = clock / 10_000 * 3600 + clock / 100 % 100 * 60 + clock % 100;
                let sign = if text.starts_with('-') { -1 } else { 1 };
                self.offset = Some(FixedOffset::east_opt(sign * seconds)?);
            }
            _ => {}
        }
        Some(())
    }

    fn date(&self) -> Option<NaiveDate> {
        if self.iso_year.is_some() || self.iso_week.is_some() {
            if self.day_of_year.is_some() || self.week.is_some() {
                return None;
            }
            let weekday = Weekday::try_from(u8::try_from(self.weekday?).ok()?).ok()?;
            let year = self.iso_year?.try_into().ok()?;
            return NaiveDate::from_isoywd_opt(year, self.iso_week?, weekday);
        }
        let new_year = NaiveDate::from_yo_opt(self.year.unwrap_or(1900).try_into().ok()?, 1)?;
        let days = match (self.day_of_year, self.week, self.weekday) {
            (Some(day), ..) => i64::from(day) - 1,
            (None, Some((week, start)), Some(weekday)) => {
                let place = |day: u32| i64::from((day + 7 - start) % 7);
                let first = place(new_year.weekday().num_days_from_monday());
                let week_start =
                    if week == 0 { -first } else { (7 - first) % 7 + 7 * (i64::from(week) - 1) };
                week_start + place(weekday)
            }
            _ => {
                return new_year
                    .with_month(self.month.unwrap_or(1))?
                    .with_day(self.day.unwrap_or(1));
            }
        };
        new_year.checked_add_signed(TimeDelta::days(days))
    }

    fn timestamp(&self) -> Option<Timestamp> {
        let hour = if self.twelve_hours {
            self.hour % 12 + 12 * u32::from(self.afternoon)
        } else {
            self.hour
        };
        let time = NaiveTime::from_hms_micro_opt(hour, self.minute, self.second, self.microsecond)?;
        let date = self.date().filter(|date| (1..=9999).contains(&date.year()))?;
        Some(Timestamp { date, time: Some(time), offset: self.offset })
    }
}
