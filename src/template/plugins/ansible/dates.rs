//! Dates to and from text.

use chrono::{DateTime, Datelike, FixedOffset, Local, Offset, TimeDelta, Utc};

use super::is_on;
use super::strptime::strptime;
use crate::error::{Error, Result};
use crate::template::Runtime;
use crate::template::plugins::{Args, Filter};
use crate::template::python::{self, given, string, to_float};
use crate::value::{Timestamp, Value};

pub(super) const FILTERS: &[Filter] =
    &[Filter::new("strftime", strftime), Filter::new("to_datetime", to_datetime)];

fn to_datetime(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [format] = args.bind(["format"])?;
    strptime(string(value)?, format.map_or(Ok("%Y-%m-%d %H:%M:%S"), string)?, runtime.limits())
        .map(Value::from)
}

fn strftime(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [second, utc] = args.bind(["second", "utc"])?;
    let moment = match given(second) {
        Some(second) => {
            let second = Some(to_float(second)?.floor()).filter(|second| second.is_finite());
            let moment = second.and_then(|second| DateTime::from_timestamp(second as i64, 0));
            let moment = moment.filter(|moment| (1..=9999).contains(&moment.year()));
            moment.ok_or_else(|| Error::template("the time is not between the years 1 and 9999"))?
        }
        None => {
            runtime.mark_impure();
            Utc::now()
        }
    };
    let offset = if is_on(utc) { Utc.fix() } else { local_offset(moment) };
    let local = moment.with_timezone(&offset);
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

fn local_offset(moment: DateTime<Utc>) -> FixedOffset {
    *moment.with_timezone(&Local).offset()
}

fn zone_name(moment: DateTime<Utc>, utc: bool) -> Result<&'static str> {
    let seasons = [0, 26].map(|weeks| local_offset(moment + TimeDelta::weeks(weeks)));
    match seasons == [Utc.fix(); 2] {
        _ if utc => Ok("GMT"),
        true => Ok("UTC"),
        false => Err(Error::unsupported("kkvars does not know the local time zone's name")
            .with_hint("use %z")),
    }
}
