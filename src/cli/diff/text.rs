//! A comparison for the terminal.

use std::fmt::{self, Write};

use kkvars::Value;
use kkvars::inspect::{Change, FileChange, TaskChange};

use super::page::{Page, file_event, signed_lines, task_event};
use crate::cli::human::{
    BAD, DOUBTFUL, FAINT, GOOD, PLACE, STRONG, file_path, paint, some_of, visible,
};

pub fn render(page: &Page) -> Result<String, fmt::Error> {
    let mut out = String::new();
    if let Some([first, second]) = page.hosts
        && !page.comparison.is_empty()
    {
        writeln!(out, "{}", paint(BAD, format!("- {first}")))?;
        writeln!(out, "{}\n", paint(GOOD, format!("+ {second}")))?;
    }
    for (title, names) in page.host_lists() {
        let names = some_of(&names, page.full, |name| visible(name).into_owned());
        writeln!(out, "{} {names}\n", paint(STRONG, title))?;
    }
    for change in &page.comparison.changes {
        write_change(&mut out, page, change)?;
    }
    for task in &page.comparison.tasks {
        write_task(&mut out, page, task)?;
    }
    for file in &page.comparison.files {
        write_file(&mut out, page, file)?;
    }
    for (title, fault) in page.faults() {
        writeln!(out, "{} {}\n", paint(STRONG, title), visible(&fault.to_string()))?;
    }
    writeln!(out, "{}", page.summary())?;
    Ok(out)
}

fn write_change(out: &mut String, page: &Page, change: &Change) -> fmt::Result {
    write!(out, "{}", paint(STRONG, &change.path))?;
    if page.hosts.is_none() {
        write!(out, "  {}", hosts(page, &change.hosts))?;
    }
    writeln!(out)?;
    write_sides(out, page, "  ", [&change.before, &change.after])?;
    if let Some(error) = &change.failure {
        writeln!(out, "  {}", paint(DOUBTFUL, format!("! it fails: {}", error.message())))?;
    }
    writeln!(out)
}

fn hosts(page: &Page, names: &[impl ToString]) -> String {
    paint(FAINT, some_of(names, page.full, ToString::to_string))
}

fn write_sides(
    out: &mut String,
    page: &Page,
    indent: &str,
    [before, after]: [&Option<Value>; 2],
) -> fmt::Result {
    if let Some(before) = before {
        writeln!(out, "{indent}{}", paint(BAD, format!("- {}", page.value(before))))?;
    }
    if let Some(after) = after {
        writeln!(out, "{indent}{}", paint(GOOD, format!("+ {}", page.value(after))))?;
    }
    Ok(())
}

fn write_task(out: &mut String, page: &Page, task: &TaskChange) -> fmt::Result {
    let (name, event) = (paint(STRONG, &task.name), task_event(task));
    writeln!(out, "Task {name} {event}  {}", hosts(page, &task.hosts))?;
    writeln!(out, "  {}", paint(PLACE, task.origin))?;
    for detail in &task.details {
        writeln!(out, "  {}", visible(&page.detail_name(detail)))?;
        write_sides(out, page, "    ", [&detail.before, &detail.after])?;
    }
    writeln!(out)
}

fn write_file(out: &mut String, page: &Page, file: &FileChange) -> fmt::Result {
    let kind = if file.is_source { "Source" } else { "File" };
    let path = paint(STRONG, file_path(&page.sources.shown(&file.path)));
    writeln!(out, "{kind} {path} {}  {}", file_event(file), hosts(page, &file.hosts))?;
    for hunk in &file.hunks {
        writeln!(out, "  {}", paint(PLACE, format!("line {}", hunk.line)))?;
        for (sign, line) in signed_lines(hunk) {
            let style = match sign {
                '-' => BAD,
                '+' => GOOD,
                _ => FAINT,
            };
            writeln!(out, "  {style}{sign} {line}{style:#}")?;
        }
    }
    writeln!(out)
}
