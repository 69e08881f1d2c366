//! Dates and times, as YAML 1.1 and Python have them.

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

/// A date, perhaps with a time, perhaps with an offset from UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Timestamp {
    pub(crate) date: NaiveDate,
    pub(crate) time: Option<NaiveTime>,
    pub(crate) offset: Option<FixedOffset>,
}

impl Timestamp {
    /// ISO 8601 text, with `separator` between the date and the time.
    pub fn iso(&self, separator: char) -> String {
        let (year, month, day) = (self.date.year(), self.date.month(), self.date.day());
        let mut text = format!("{year:04}-{month:02}-{day:02}");
        if let Some(time) = self.time {
            let (hour, minute, second) = (time.hour(), time.minute(), time.second());
            text += &format!("{separator}{hour:02}:{minute:02}:{second:02}");
            let microsecond = time.nanosecond() / 1000;
            if microsecond > 0 {
                text += &format!(".{microsecond:06}");
            }
        }
        if let Some(offset) = self.offset {
            text += &offset.to_string();
        }
        text
    }

    /// The moment that it names, with the offset taken out.
    pub(crate) fn instant(&self) -> NaiveDateTime {
        let local = self.date.and_time(self.time.unwrap_or_default());
        match self.offset {
            Some(offset) => local.checked_sub_offset(offset).unwrap_or(local),
            None => local,
        }
    }

    /// Python compares only dates with dates, and times that both have an offset or both lack one.
    pub(crate) fn is_comparable_with(&self, other: &Self) -> bool {
        self.time.is_some() == other.time.is_some()
            && self.offset.is_some() == other.offset.is_some()
    }

    pub(crate) fn python_repr(&self) -> String {
        let date = format!("{}, {}, {}", self.date.year(), self.date.month(), self.date.day());
        let Some(time) = self.time else { return format!("datetime.date({date})") };
        let rest = match (time.second(), time.nanosecond() / 1000) {
            (0, 0) => String::new(),
            (second, 0) => format!(", {second}"),
            (second, micro) => format!(", {second}, {micro}"),
        };
        let zone = match self.offset.map(|offset| offset.local_minus_utc()) {
            None => String::new(),
            Some(0) => ", tzinfo=datetime.timezone.utc".to_owned(),
            Some(east @ 1..) => {
                format!(", tzinfo=datetime.timezone(datetime.timedelta(seconds={east}))")
            }
            Some(west) => {
                format!(
                    ", tzinfo=datetime.timezone(datetime.timedelta(days=-1, seconds={}))",
                    86_400 + west
                )
            }
        };
        format!("datetime.datetime({date}, {}, {}{rest}{zone})", time.hour(), time.minute())
    }
}
