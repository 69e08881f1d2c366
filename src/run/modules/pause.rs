//! `pause`.

use chrono::Local;

use super::{Job, fields};
use crate::error::{Error, Result};
use crate::run::{Event, keywords};
use crate::value::{Map, Value};

pub(super) fn run(job: &mut Job) -> Result<Map> {
    let runner = job.step.batch.runner;
    let (minutes, seconds) = (job.number("minutes")?, job.number("seconds")?);
    if minutes.is_some() && seconds.is_some() {
        return Err(Error::invalid("pause takes 'minutes' or 'seconds', but not both"));
    }
    let echo = job.flag("echo")?.unwrap_or(true);
    let prompt = job.option("prompt").map(|prompt| format!("[{}]\n{prompt}:", job.step.title.name));
    let start = Local::now();
    let mut typed = String::new();
    match minutes.map(|minutes| minutes.trunc() * 60.0).or(seconds) {
        Some(length) => {
            let length = keywords::seconds(length.trunc().max(1.0));
            runner.console.show(Event::Note(&format!("Pausing for {} seconds", length.as_secs())));
            prompt.iter().for_each(|prompt| runner.console.show(Event::Note(prompt)));
            let limit =
                job.step.keywords(job.scope).timeout(runner)?.filter(|limit| *limit < length);
            runner.sleep(limit.unwrap_or(length));
            if let Some(limit) = limit {
                return Err(Error::invalid(format!(
                    "the task timed out after {} seconds",
                    limit.as_secs()
                )));
            }
        }
        None => match runner
            .console
            .ask(&prompt.unwrap_or_else(|| "Press Enter to go on:".into()), echo)
        {
            Some(answer) => typed = answer,
            None => runner.loader.warn(
                Error::invalid("nobody is at the terminal, so pause goes on")
                    .at(job.step.task.origin),
            ),
        },
    }
    if runner.is_cancelled() {
        return Err(Error::invalid("the pause was interrupted"));
    }
    let stop = Local::now();
    let elapsed = (stop - start).as_seconds_f64();
    let (amount, unit) =
        if seconds.is_some() { (elapsed, "seconds") } else { (elapsed / 60.0, "minutes") };
    let stamp = |time: chrono::DateTime<Local>| Value::from(time.format("%F %T%.6f").to_string());
    Ok(fields([
        ("changed", false.into()),
        ("rc", 0.into()),
        ("stderr", "".into()),
        (
            "stdout",
            format!("Paused for {} {unit}", Value::from((amount * 100.0).round() / 100.0)).into(),
        ),
        ("start", stamp(start)),
        ("stop", stamp(stop)),
        ("delta", (stop - start).num_seconds().into()),
        ("echo", echo.into()),
        ("user_input", typed.into()),
    ]))
}
