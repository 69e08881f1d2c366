//! A comparison for the terminal.

use std::fmt::{self, Write};

use kkvars::inspect::Change;

use super::page::Page;
use crate::cli::human::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, paint, some_of, visible};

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
    writeln!(out, "{}", page.summary())?;
    Ok(out)
}

fn write_change(out: &mut String, page: &Page, change: &Change) -> fmt::Result {
    write!(out, "{}", paint(STRONG, &change.path))?;
    if page.hosts.is_none() {
        write!(out, "  {}", paint(FAINT, some_of(&change.hosts, page.full, ToString::to_string)))?;
    }
    writeln!(out)?;
    if let Some(before) = &change.before {
        writeln!(out, "  {}", paint(BAD, format!("- {}", page.value(before))))?;
    }
    if let Some(after) = &change.after {
        writeln!(out, "  {}", paint(GOOD, format!("+ {}", page.value(after))))?;
    }
    if let Some(error) = &change.failure {
        writeln!(out, "  {}", paint(DOUBTFUL, format!("! it fails: {}", error.message())))?;
    }
    writeln!(out)
}
