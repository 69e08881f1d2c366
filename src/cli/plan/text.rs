//! A plan for the terminal.

use std::collections::HashSet;
use std::fmt::{self, Write};

use kkvars::inspect::{Call, Outcome, Plan, PlannedTask, Runs, WrittenFile};

use crate::cli::human::{
    BAD, DOUBTFUL, FAINT, GOOD, PLACE, STRONG, count, file_line, file_path, inline, paint, some_of,
    visible,
};

pub fn render(plan: &Plan, full: bool) -> Result<String, fmt::Error> {
    let mut out = String::new();
    for play in &plan.plays {
        writeln!(out, "{}\n", paint(STRONG, format!("PLAY {}: {}", play.number, play.name)))?;
        for task in &play.tasks {
            write_task(&mut out, task, full)?;
        }
    }
    writeln!(out, "{}", summary(plan))?;
    Ok(out)
}

fn write_task(out: &mut String, task: &PlannedTask, full: bool) -> fmt::Result {
    let kind = if task.is_handler { "handler, " } else { "" };
    let module = paint(FAINT, format!("({kind}{})", task.module));
    writeln!(out, "{} {module}  {}", paint(STRONG, &task.name), paint(PLACE, task.origin))?;
    for outcome in &task.outcomes {
        let hosts = some_of(&outcome.hosts, full, |name| visible(name).into_owned());
        writeln!(out, "  {} on {hosts}", verdict(outcome.runs()))?;
        if outcome.runs() == Runs::Wont {
            continue;
        }
        for call in &outcome.calls {
            write_call(out, call)?;
        }
    }
    writeln!(out)
}

fn verdict(runs: Runs) -> String {
    match runs {
        Runs::Will => paint(GOOD, "will run"),
        Runs::May => paint(DOUBTFUL, "may run"),
        Runs::Wont => paint(FAINT, "won't run"),
    }
}

fn write_call(out: &mut String, call: &Call) -> fmt::Result {
    let mut indent = "    ";
    if let Some(item) = &call.item {
        writeln!(out, "{indent}{} for {}", verdict(call.runs), inline(item))?;
        indent = "      ";
    }
    for why in &call.unknown {
        writeln!(out, "{indent}{}", paint(DOUBTFUL, format!("? {why}")))?;
    }
    if let Some(delegate) = &call.delegate {
        writeln!(out, "{indent}delegated to {}", inline(delegate))?;
    }
    if let Some(arguments) = call.arguments.as_map() {
        for (name, value) in arguments.iter() {
            writeln!(out, "{indent}{}: {}", visible(&name.text()), inline(value))?;
        }
    } else if !call.arguments.is_null() {
        writeln!(out, "{indent}{}", inline(&call.arguments))?;
    }
    for file in &call.files {
        write_file(out, file, indent)?;
    }
    if let Some(error) = &call.error {
        writeln!(out, "{indent}{}", paint(BAD, format!("! it fails: {error}")))?;
    }
    Ok(())
}

fn write_file(out: &mut String, file: &WrittenFile, indent: &str) -> fmt::Result {
    writeln!(out, "{indent}writes {}", paint(STRONG, file_path(&file.path)))?;
    let Some(text) = file.content.as_str() else {
        return writeln!(out, "{indent}{}", inline(&file.content));
    };
    for line in text.split_inclusive('\n') {
        writeln!(out, "{indent}{} {}", paint(FAINT, '│'), file_line(line))?;
    }
    Ok(())
}

/// A task counts once for each host.
fn summary(plan: &Plan) -> String {
    let total = |runs| -> usize {
        let alike = plan.outcomes().filter(|outcome| outcome.runs() == runs);
        alike.map(|outcome| outcome.hosts.len()).sum()
    };
    let hosts: HashSet<_> = plan.outcomes().flat_map(|Outcome { hosts, .. }| hosts).collect();
    format!(
        "On {}, {} will run, {} may and {} won't.",
        count(hosts.len(), "host"),
        count(total(Runs::Will), "task"),
        total(Runs::May),
        total(Runs::Wont),
    )
}
