//! Dates to and from text.

use chrono::{DateTime, Datelike, FixedOffset, Local, Offset, TimeDelta, Utc};

use super::strptime::strptime;
use crate::error::{Error, Result};
use crate::python::{self, Args, given, string, to_float};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::template::plugins::arguments::{is_on, text_or};
use crate::value::{Timestamp, Value};

pub(super) const FILTERS: &[Filter] =
    &[Filter::new("strftime", strftime), Filter::new("to_datetime", to_datetime)];

fn to_datetime(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [format] = args.bind(["format"])?;
    Ok(strptime(string(value)?, text_or(format, "%Y-%m-%d %H:%M:%S")?, runtime.limits())?.into())
}

fn strftime(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [second, utc] = args.bind(["second", "utc"])?;
    let seconds = given(second).map(to_float).transpose()?;
    let moment = match seconds {
        Some(seconds) => moment_at(seconds.floor())?,
        None => {
            runtime.mark_random();
            Utc::now()
        }
    };
    let offset = if is_on(utc) { Utc.fix() } else { local_offset(moment) };
    let local = moment.with_timezone(&offset);
    // From ansible-core 2.21 on it formats a datetime, which has no zone unless it is in UTC.
    if runtime.loader().follows_at_least(21) {
        let fraction = seconds.map_or(0.0, |seconds| seconds - seconds.floor());
        let local = local + TimeDelta::microseconds((fraction * 1e6).round_ties_even() as i64);
        let offset = if is_on(utc) { Some(offset) } else { None };
        let timestamp = Timestamp { date: local.date_naive(), time: Some(local.time()), offset };
        return python::strftime(&timestamp, string(value)?).map(Value::from);
    }
    // The filter is C's strftime, which differs from a datetime's in two directives.
    let mut parts = Vec::new();
    for part in string(value)?.split("%%") {
        let part = part.replace("%f", "%%f");
        parts.push(if part.contains("%Z") {
            part.replace("%Z", zone_name(moment, is_on(utc))?)
        } else {
            part
        });
    }
    let timestamp =
        Timestamp { date: local.date_naive(), time: Some(local.time()), offset: Some(offset) };
    python::strftime(&timestamp, &parts.join("%%")).map(Value::from)
}

fn moment_at(second: f64) -> Result<DateTime<Utc>> {
    match DateTime::from_timestamp(second as i64, 0) {
        Some(moment) if second.is_finite() && (1..=9999).contains(&moment.year()) => Ok(moment),
        _ => Err(Error::template("the time is not between the years 1 and 9999")),
    }
}

fn local_offset(moment: DateTime<Utc>) -> FixedOffset {
    *moment.with_timezone(&Local).offset()
}

fn zone_name(moment: DateTime<Utc>, utc: bool) -> Result<&'static str> {
    if utc {
        return Ok("GMT");
    }
    // A zone that agrees with UTC in one season only, as London's does, has another name.
    let seasons = [0, 26].map(|weeks| local_offset(moment + TimeDelta::weeks(weeks)));
    if seasons == [Utc.fix(); 2] {
        return Ok("UTC");
    }
    Err(Error::unsupported("kkvars does not know the local time zone's name").with_hint("use %z"))
}
