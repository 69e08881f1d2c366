//! `pause`.

use std::time::Duration;

use chrono::{DateTime, Local};

use crate::error::{Error, Result};
use crate::flow::actions::{Input, fields};
use crate::flow::{TaskKeywords, keywords};
use crate::run::task_run::TaskRun;
use crate::run::{Event, Runner};
use crate::value::{Map, Value};

pub(super) fn pause(input: Input, task_run: &TaskRun) -> Result<Map> {
    let runner = task_run.batch.runner;
    let seconds = input.number("seconds")?;
    let length = match (input.number("minutes")?, seconds) {
        (Some(_), Some(_)) => {
            return Err(Error::invalid("pause takes 'minutes' or 'seconds', but not both"));
        }
        (Some(minutes), None) => Some(minutes.trunc() * 60.0),
        (None, seconds) => seconds,
    };
    let echo = input.flag("echo")?.unwrap_or(true);
    let prompt = input
        .option("prompt")
        .map(|prompt| format!("[{}]\n{}:", task_run.title.name, runner.masker().name(prompt)));

    let start = Local::now();
    let typed = match length {
        Some(length) => {
            wait(input, runner, keywords::seconds(length.trunc().max(1.0)), prompt.as_deref())?;
            String::new()
        }
        None => ask(input, runner, prompt.as_deref().unwrap_or("Press Enter to go on:"), echo),
    };
    if runner.is_cancelled() {
        return Err(Error::invalid("the pause was interrupted"));
    }
    let stop = Local::now();

    let elapsed = (stop - start).as_seconds_f64();
    let (amount, unit) =
        if seconds.is_some() { (elapsed, "seconds") } else { (elapsed / 60.0, "minutes") };
    let rounded = Value::from((amount * 100.0).round() / 100.0);
    Ok(fields([
        ("changed", false.into()),
        ("rc", 0.into()),
        ("stderr", "".into()),
        ("stdout", format!("Paused for {} {unit}", rounded.text()).into()),
        ("start", timestamp(start)),
        ("stop", timestamp(stop)),
        ("delta", (stop - start).num_seconds().into()),
        ("echo", echo.into()),
        // What is typed unseen is a secret.
        ("user_input", Value::from(typed).secret_if(!echo)),
    ]))
}

fn wait(input: Input, runner: &Runner, length: Duration, prompt: Option<&str>) -> Result<()> {
    runner.console.show(Event::Note(&format!("Pausing for {} seconds", length.as_secs())));
    if let Some(prompt) = prompt {
        runner.console.show(Event::Note(prompt));
    }
    match TaskKeywords::new(input.task, input.scope).timeout()? {
        Some(limit) if limit < length => {
            runner.sleep(limit);
            Err(Error::invalid(format!("the task timed out after {} seconds", limit.as_secs())))
        }
        _ => {
            runner.sleep(length);
            Ok(())
        }
    }
}

fn ask(input: Input, runner: &Runner, prompt: &str, echo: bool) -> String {
    runner.console.ask(prompt, echo).unwrap_or_else(|| {
        let warning = Error::invalid("nobody is at the terminal, so pause goes on");
        runner.warn(warning.at(input.task.origin));
        String::new()
    })
}

fn timestamp(time: DateTime<Local>) -> Value {
    time.format("%F %T%.6f").to_string().into()
}
