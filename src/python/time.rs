//! Python's `date`, `datetime` and `timedelta`.

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveTime, Timelike};
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{ToPrimitive, Zero};

use super::numbers::{divide_to_nearest, ratio};
use super::operators::{by_zero, divide};
use super::strftime::local_seconds;
use super::{
    Args, Foreign, Operator, by_position, downcast, foreign, index, strftime, string, string_or,
    strings, unsupported_method,
};
use crate::error::{Error, Result};
use crate::value::{Kind, Timestamp, Value, python};

const SECOND: i128 = 1_000_000;
const DAY: i128 = 86_400 * SECOND;

/// A length of time, in microseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimeDelta(i128);

pub(crate) fn timedelta(microseconds: i128) -> Result<Value> {
    if microseconds.div_euclid(DAY).abs() >= 1_000_000_000 {
        return Err(out_of_range());
    }
    Ok(foreign(TimeDelta(microseconds)))
}

fn out_of_range() -> Error {
    Error::template("the date or time is out of range")
}

impl TimeDelta {
    pub fn microseconds(self) -> i128 {
        self.0
    }

    fn parts(self) -> [(&'static str, i128); 3] {
        let (days, rest) = self.0.div_mod_floor(&DAY);
        [("days", days), ("seconds", rest / SECOND), ("microseconds", rest % SECOND)]
    }

    pub(super) fn repr(self) -> String {
        let parts = self.parts().into_iter().filter(|(_, size)| *size != 0);
        let parts: Vec<_> = parts.map(|(name, size)| format!("{name}={size}")).collect();
        format!(
            "datetime.timedelta({})",
            if parts.is_empty() { "0".to_owned() } else { parts.join(", ") }
        )
    }
}

impl Foreign for TimeDelta {
    fn type_name(&self) -> &'static str {
        "timedelta"
    }

    fn text(&self) -> Option<String> {
        let [(_, days), (_, seconds), (_, microseconds)] = self.parts();
        let days = match days {
            0 => String::new(),
            1 | -1 => format!("{days} day, "),
            _ => format!("{days} days, "),
        };
        let fraction =
            if microseconds == 0 { String::new() } else { format!(".{microseconds:06}") };
        Some(format!(
            "{days}{}:{:02}:{:02}{fraction}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        ))
    }

    fn is_truthy(&self) -> bool {
        self.0 != 0
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        self.parts().into_iter().find(|(part, _)| *part == name).map(|(_, size)| size.into())
    }

    fn call_method(&self, name: &str, args: Args) -> Option<Result<Value>> {
        match name {
            "total_seconds" => Some(by_position::<0>(args, 0).and_then(|[]| seconds(self.0))),
            _ => None,
        }
    }
}

fn seconds(microseconds: i128) -> Result<Value> {
    divide(&microseconds.into(), &SECOND.into()).map(Value::from)
}

fn since_1970(timestamp: &Timestamp) -> i128 {
    timestamp.instant().and_utc().timestamp_micros().into()
}

/// `None` if the operator doesn't take these types.
pub(super) fn arithmetic(op: Operator, a: &Value, b: &Value) -> Option<Result<Value>> {
    use Operator::{Add, Divide, FloorDivide, Multiply, Remainder, Subtract};
    let length = |value| downcast::<TimeDelta>(value).map(|delta| delta.0);
    Some(match (op, a.kind(), b.kind(), length(a), length(b)) {
        (Subtract, Kind::Timestamp(a), Kind::Timestamp(b), ..) if a.is_comparable_with(b) => {
            timedelta(since_1970(a) - since_1970(b))
        }
        (Add, Kind::Timestamp(start), _, _, Some(delta))
        | (Add, _, Kind::Timestamp(start), Some(delta), _) => shifted(start, delta, 1),
        (Subtract, Kind::Timestamp(start), _, _, Some(delta)) => shifted(start, delta, -1),
        (Add, .., Some(a), Some(b)) => timedelta(a + b),
        (Subtract, .., Some(a), Some(b)) => timedelta(a - b),
        (Divide | FloorDivide | Remainder, .., Some(_), Some(0)) => Err(by_zero()),
        (Divide, .., Some(a), Some(b)) => divide(&a.into(), &b.into()).map(Value::from),
        (FloorDivide, .., Some(a), Some(b)) => Ok(Integer::div_floor(&a, &b).into()),
        (Remainder, .., Some(a), Some(b)) => timedelta(a.mod_floor(&b)),
        (FloorDivide, _, Kind::Float(_), ..) => return None,
        (Multiply | Divide | FloorDivide, .., Some(delta), None) => scaled(op, delta, fraction(b)?),
        (Multiply, .., None, Some(delta)) => scaled(op, delta, fraction(a)?),
        _ => return None,
    })
}

fn fraction(number: &Value) -> Option<(BigInt, BigInt)> {
    match number.kind() {
        Kind::Float(number) => ratio(*number).ok(),
        _ => Some((python::big_integer(number)?, 1.into())),
    }
}

fn scaled(op: Operator, delta: i128, (above, below): (BigInt, BigInt)) -> Result<Value> {
    let microseconds = match op {
        Operator::Multiply => divide_to_nearest(&(above * delta), &below),
        _ if above.is_zero() => return Err(by_zero()),
        Operator::Divide => divide_to_nearest(&(below * delta), &above),
        _ => BigInt::from(delta).div_floor(&above),
    };
    timedelta(microseconds.to_i128().ok_or_else(out_of_range)?)
}

fn shifted(start: &Timestamp, delta: i128, sign: i128) -> Result<Value> {
    // A date moves by whole days only.
    let delta = sign * if start.time.is_some() { delta } else { delta - delta.rem_euclid(DAY) };
    let delta = chrono::TimeDelta::microseconds(i64::try_from(delta).map_err(|_| out_of_range())?);
    let end = start.date.and_time(start.time.unwrap_or_default()).checked_add_signed(delta);
    let end = end.filter(|end| (1..=9999).contains(&end.year())).ok_or_else(out_of_range)?;
    Ok(Timestamp { date: end.date(), time: start.time.map(|_| end.time()), offset: start.offset }
        .into())
}

pub(super) fn zone_name(offset: FixedOffset) -> String {
    if offset.local_minus_utc() == 0 { "UTC".to_owned() } else { format!("UTC{offset}") }
}

fn part(timestamp: &Timestamp, name: &str) -> Option<u32> {
    Some(match name {
        "year" => timestamp.date.year().unsigned_abs(),
        "month" => timestamp.date.month(),
        "day" => timestamp.date.day(),
        "hour" => timestamp.time?.hour(),
        "minute" => timestamp.time?.minute(),
        "second" => timestamp.time?.second(),
        "microsecond" => timestamp.time?.nanosecond() / 1000,
        "fold" => timestamp.time.map(|_| 0)?,
        _ => return None,
    })
}

pub(super) fn attribute(timestamp: &Timestamp, name: &str) -> Option<Value> {
    match name {
        "tzinfo" => {
            timestamp.time.map(|_| timestamp.offset.map(|offset| foreign(Zone(offset))).into())
        }
        "min" | "max" => {
            let (date, time) = match name {
                "min" => (NaiveDate::from_ymd_opt(1, 1, 1)?, NaiveTime::MIN),
                _ => (
                    NaiveDate::from_ymd_opt(9999, 12, 31)?,
                    NaiveTime::from_hms_micro_opt(23, 59, 59, 999_999)?,
                ),
            };
            Some(Timestamp { date, time: timestamp.time.map(|_| time), offset: None }.into())
        }
        "resolution" => timedelta(if timestamp.time.is_some() { 1 } else { DAY }).ok(),
        _ => part(timestamp, name).map(Value::from),
    }
}

struct Zone(FixedOffset);

impl Foreign for Zone {
    fn type_name(&self) -> &'static str {
        "timezone"
    }

    fn text(&self) -> Option<String> {
        Some(zone_name(self.0))
    }
}

#[rustfmt::skip]
pub(super) fn has_method(timestamp: &Timestamp, name: &str) -> bool {
    match name {
        "ctime" | "fromisocalendar" | "fromisoformat" | "fromordinal" | "fromtimestamp" | "isocalendar" | "isoformat"
        | "isoweekday" | "replace" | "strftime" | "timetuple" | "today" | "toordinal" | "weekday" => true,
        "astimezone" | "combine" | "date" | "dst" | "now" | "strptime" | "time" | "timestamp" | "timetz" | "tzname"
        | "utcfromtimestamp" | "utcnow" | "utcoffset" | "utctimetuple" => timestamp.time.is_some(),
        _ => false,
    }
}

pub(super) fn call(timestamp: &Timestamp, name: &str, args: Args) -> Result<Value> {
    let date = timestamp.date;
    let result = match name {
        "strftime" => {
            return strftime(timestamp, string(args.require(["format"])?[0])?).map(Value::from);
        }
        "isoformat" if timestamp.time.is_some() => {
            return iso_format(timestamp, args).map(Value::from);
        }
        "replace" => return replace(timestamp, args).map(Value::from),
        "isoformat" => timestamp.iso('T').into(),
        "ctime" => strftime(timestamp, "%a %b %e %H:%M:%S %4Y")?.into(),
        "weekday" => date.weekday().num_days_from_monday().into(),
        "isoweekday" => date.weekday().number_from_monday().into(),
        "isocalendar" => {
            let week = date.iso_week();
            Value::tuple([
                week.year().into(),
                week.week().into(),
                date.weekday().number_from_monday().into(),
            ])
        }
        "toordinal" => date.num_days_from_ce().into(),
        "date" => Timestamp { date, time: None, offset: None }.into(),
        "timestamp" if timestamp.offset.is_some() => seconds(since_1970(timestamp))?,
        "timestamp" => {
            let microseconds = f64::from(part(timestamp, "microsecond").unwrap_or(0));
            (local_seconds(timestamp.instant())? as f64 + microseconds / 1e6).into()
        }
        "tzname" => timestamp.offset.map(zone_name).into(),
        "utcoffset" => timestamp
            .offset
            .map(|offset| timedelta(i128::from(offset.local_minus_utc()) * SECOND))
            .transpose()?
            .into(),
        "dst" => Value::NULL,
        _ => return Err(unsupported_method(name)),
    };
    by_position::<0>(args, 0)?;
    Ok(result)
}

fn iso_format(timestamp: &Timestamp, args: Args) -> Result<String> {
    let [separator, detail] = args.bind(["sep", "timespec"])?;
    let separator = separator.map_or(Ok('T'), strings::character)?;
    let format = match string_or(detail, "auto")? {
        "auto" => return Ok(timestamp.iso(separator)),
        "hours" => "%H",
        "minutes" => "%H:%M",
        "seconds" => "%T",
        "milliseconds" => "%T%.3f",
        "microseconds" => "%T%.6f",
        other => return Err(Error::template(format!("'{other}' is not a timespec"))),
    };
    let offset = timestamp.offset.map(|offset| offset.to_string()).unwrap_or_default();
    Ok(format!(
        "{}{separator}{}{offset}",
        timestamp.date,
        timestamp.time.unwrap_or_default().format(format)
    ))
}

fn replace(timestamp: &Timestamp, args: Args) -> Result<Timestamp> {
    const NAMES: [&str; 8] =
        ["year", "month", "day", "hour", "minute", "second", "microsecond", "tzinfo"];
    if timestamp.time.is_none() {
        args.bind(["year", "month", "day"])?;
    }
    let [numbers @ .., zone] = args.bind(NAMES)?;
    let mut parts = [0; 7];
    for ((slot, name), number) in parts.iter_mut().zip(NAMES).zip(numbers) {
        *slot = match number {
            Some(number) => u32::try_from(index(number)?).map_err(|_| out_of_range())?,
            None => part(timestamp, name).unwrap_or(0),
        };
    }
    let [year @ 1..=9999, month, day, hour, minute, second, microsecond @ ..1_000_000] = parts
    else {
        return Err(out_of_range());
    };
    let time = NaiveTime::from_hms_micro_opt(hour, minute, second, microsecond)
        .ok_or_else(out_of_range)?;
    let offset = match zone {
        None => timestamp.offset,
        Some(zone) if zone.is_null() => None,
        Some(zone) => {
            Some(downcast::<Zone>(zone).ok_or_else(|| super::expected("a time zone", zone))?.0)
        }
    };
    let date = NaiveDate::from_ymd_opt(year.cast_signed(), month, day).ok_or_else(out_of_range)?;
    Ok(Timestamp { date, time: timestamp.time.map(|_| time), offset })
}
