//! sprig's dates and durations.

use chrono::{DateTime, Datelike, FixedOffset, Local, TimeDelta, Timelike};

use super::{Call, Function, fixed, layouts};
use crate::error::{Error, Result};
use crate::template::go::value::GoValue;

type Time = DateTime<FixedOffset>;

const DAY_LAYOUT: &str = "2006-01-02";

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("now", 0, |call| Ok(GoValue::Time(now(call)))),
    fixed("date", 2, |call| formatted(call, call.text(0)?, 1, "Local")),
    fixed("dateInZone date_in_zone", 3, |call| formatted(call, call.text(0)?, 1, call.text(2)?)),
    fixed("htmlDate", 1, |call| formatted(call, DAY_LAYOUT, 0, "Local")),
    fixed("htmlDateInZone", 2, |call| formatted(call, DAY_LAYOUT, 0, call.text(1)?)),
    fixed("unixEpoch", 1, |call| Ok(time(call, 0)?.timestamp().to_string().into())),
    // The plain forms of the next two would give a wrong date for a mistake, and not fail.
    fixed("toDate mustToDate", 2, |call| match layouts::parse(call.text(1)?, call.text(0)?) {
        Some(time) => Ok(GoValue::Time(time)),
        None => Err(call.error("the text doesn't fit the layout")),
    }),
    fixed("dateModify date_modify mustDateModify must_date_modify", 2, modified),
    fixed("ago", 1, |call| {
        Ok(print_seconds((now(call) - time_or_now(call, 0)).num_seconds()).into())
    }),
    fixed("duration", 1, |call| {
        let seconds = match call.any(0) {
            GoValue::Text(text) => text.parse().unwrap_or(0),
            GoValue::Int64(seconds) => *seconds,
            _ => 0,
        };
        Ok(print_seconds(seconds).into())
    }),
    fixed("durationRound", 1, rounded_duration),
];

fn now(call: &Call) -> Time {
    call.mark_random();
    Local::now().fixed_offset()
}

fn time(call: &Call, index: usize) -> Result<Time> {
    match call.any(index) {
        GoValue::Time(time) => Ok(*time),
        _ => Err(call.wrong_type(index, "a time")),
    }
}

/// A whole number counts seconds since 1970, and sprig takes anything else for the present.
fn time_or_now(call: &Call, index: usize) -> Time {
    let given = match call.any(index) {
        GoValue::Time(time) => Some(*time),
        GoValue::Int(seconds) | GoValue::Int64(seconds) => {
            DateTime::from_timestamp(*seconds, 0).map(|time| time.fixed_offset())
        }
        _ => None,
    };
    given.unwrap_or_else(|| now(call))
}

fn formatted(call: &Call, layout: &str, index: usize, zone: &str) -> Result<GoValue> {
    let time = time_or_now(call, index);
    let time = match zone {
        "" | "UTC" => time.to_utc().fixed_offset(),
        "Local" => time.with_timezone(&Local).fixed_offset(),
        _ => return Err(Error::unsupported("kkvars knows only the time zones UTC and Local")),
    };
    Ok(layouts::format(&time, layout).into())
}

pub(in crate::template::go) fn print_time(time: &Time) -> String {
    layouts::format(time, "2006-01-02 15:04:05.999999999 -0700 MST")
}

fn modified(call: &Call) -> Result<GoValue> {
    let (text, time) = (call.text(0)?, time(call, 1)?);
    match parse_duration(text).and_then(|change| time.checked_add_signed(change)) {
        Some(time) => Ok(GoValue::Time(time)),
        None => Err(call.error(format!("'{text}' is no duration, such as -1.5h"))),
    }
}

/// Go's durations, such as `1h30m`.
pub(crate) fn parse_duration(text: &str) -> Option<TimeDelta> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(TimeDelta::zero());
    }
    let mut nanoseconds = 0.0;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        nanoseconds += number.parse::<f64>().ok()? * unit;
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    if nanoseconds >= 2f64.powi(63) {
        return None;
    }
    let duration = TimeDelta::nanoseconds(nanoseconds as i64);
    Some(if text.starts_with('-') { -duration } else { duration })
}

fn print_seconds(seconds: i64) -> String {
    let sign = if seconds < 0 { "-" } else { "" };
    let total = seconds.unsigned_abs();
    match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    }
}

/// A duration in the largest unit that it exceeds.
fn rounded_duration(call: &Call) -> Result<GoValue> {
    const DAY: i64 = 24 * 3600;
    const UNITS: [(&str, i64); 6] =
        [("y", 365 * DAY), ("mo", 30 * DAY), ("d", DAY), ("h", 3600), ("m", 60), ("s", 1)];
    let duration = match call.any(0) {
        GoValue::Text(text) => parse_duration(text).unwrap_or_default(),
        GoValue::Int64(nanoseconds) => TimeDelta::nanoseconds(*nanoseconds),
        GoValue::Time(time) => now(call) - *time,
        _ => TimeDelta::zero(),
    };
    let duration = duration.abs();
    for (unit, seconds) in UNITS {
        if duration > TimeDelta::seconds(seconds) {
            return Ok(format!("{}{unit}", duration.num_seconds() / seconds).into());
        }
    }
    Ok("0s".into())
}

pub(super) fn method(time: &Time, call: &Call) -> Result<GoValue> {
    Ok(match call.name {
        "Unix" => GoValue::Int64(time.timestamp()),
        "UnixMilli" => GoValue::Int64(time.timestamp_millis()),
        "UTC" => GoValue::Time(time.to_utc().fixed_offset()),
        "Format" => layouts::format(time, call.text(0)?).into(),
        "Year" => GoValue::Int(time.year().into()),
        "Day" => GoValue::Int(time.day().into()),
        "Hour" => GoValue::Int(time.hour().into()),
        "Minute" => GoValue::Int(time.minute().into()),
        "Second" => GoValue::Int(time.second().into()),
        _ => return Err(call.error("kkvars knows no such field of a time")),
    })
}
