//! The access and modification times that a task asks for.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};

use crate::error::Result;
use crate::remote::modules::support::options::Options;
use crate::remote::modules::support::shell::{Reply, Steps};
use crate::remote::modules::support::status::Status;
use crate::value::Map;

/// What `touch -t` takes, and Ansible's default too.
const TOUCH_FORMAT: &str = "%Y%m%d%H%M.%S";

pub struct Times(Vec<Time>);

struct Time {
    /// `mtime` or `atime`.
    name: &'static str,
    /// As `touch -t` takes it, in the host's time zone. `None` is now.
    stamp: Option<String>,
    seconds: f64,
}

impl Time {
    fn of(&self, status: &Status) -> f64 {
        if self.name == "mtime" { status.modified } else { status.accessed }
    }
}

impl Times {
    pub fn parse(options: &Options, touching: bool) -> Result<Self> {
        let mut times = Vec::new();
        for (name, option) in [("mtime", "modification_time"), ("atime", "access_time")] {
            let text = options.text_or(option, if touching { "now" } else { "preserve" });
            let stamp = match text.as_str() {
                "preserve" => continue,
                "now" => None,
                text => {
                    let format = options.text_or(&format!("{option}_format"), TOUCH_FORMAT);
                    let time = parse_time(text, &format)
                        .ok_or_else(|| options.wrong(option, &format!("like {format}")))?;
                    Some(time.format(TOUCH_FORMAT).to_string())
                }
            };
            let now = (Utc::now() - DateTime::UNIX_EPOCH).as_seconds_f64();
            times.push(Time { name, stamp, seconds: now });
        }
        Ok(Self(times))
    }

    /// Steps that have the host turn each time into seconds, by giving it to a scratch file.
    pub fn query(&self) -> Steps {
        let mut steps = Steps::new();
        for Time { name, stamp, .. } in &self.0 {
            if let Some(stamp) = stamp {
                steps.add(format!("(k_workspace && touch -t {stamp} \"$k_scratch\" &&"));
                steps.must(format!("k_from {name} k_stat \"$k_scratch\")"));
            }
        }
        steps
    }

    pub fn learn(&mut self, reply: &Reply) -> Result<()> {
        for time in &mut self.0 {
            if let Some(status) = reply.bytes(time.name) {
                time.seconds = Status::parse(status)?.modified;
            }
        }
        Ok(())
    }

    fn differing<'a>(&'a self, status: &'a Status) -> impl Iterator<Item = &'a Time> {
        self.0.iter().filter(|time| time.stamp.is_none() || time.of(status) != time.seconds)
    }

    pub fn record(&self, status: &Status, before: &mut Map, after: &mut Map) {
        for time in self.differing(status) {
            // A file that is yet to be made has no owner, and no earlier time.
            let earlier = if status.uid.is_some() { time.of(status) } else { time.seconds };
            before.insert(time.name, earlier);
            after.insert(time.name, time.seconds);
        }
    }

    /// Adds the steps that give these times to the file that the shell `word` names.
    pub fn apply(&self, word: &str, status: &Status, steps: &mut Steps) {
        let differing: Vec<_> = self.differing(status).collect();
        for alike in differing.chunk_by(|a, b| a.stamp == b.stamp) {
            let (only, time) = match alike {
                [time] => (if time.name == "mtime" { " -m" } else { " -a" }, time),
                [time, ..] => ("", time),
                [] => continue,
            };
            let stamp = time.stamp.as_ref().map(|stamp| format!(" -t {stamp}")).unwrap_or_default();
            steps.must(format!("touch -c{only}{stamp} {word}"));
        }
    }
}

/// Python's `strptime`, in which a field that the format lacks has its lowest value.
fn parse_time(text: &str, format: &str) -> Option<NaiveDateTime> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    let partial = || {
        NaiveDate::from_ymd_opt(
            parsed.year()?,
            parsed.month().unwrap_or(1),
            parsed.day().unwrap_or(1),
        )
    };
    let date = parsed.to_naive_date().ok().or_else(partial)?;
    let hour = parsed.hour_div_12().unwrap_or(0) * 12 + parsed.hour_mod_12().unwrap_or(0);
    date.and_hms_opt(hour, parsed.minute().unwrap_or(0), parsed.second().unwrap_or(0))
}
