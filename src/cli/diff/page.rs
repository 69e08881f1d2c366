//! A comparison as text or Markdown.

use std::collections::HashSet;
use std::fmt::{self, Write};

use kkvars::Value;
use kkvars::inspect::{Comparison, HostChange};

use crate::cli::human::{self, BAD, DOUBTFUL, FAINT, GOOD, STRONG, count, paint, some_of, visible};
use crate::cli::sources::SourceArgs;

pub struct Page<'a> {
    pub comparison: &'a Comparison,
    /// The two hosts, if hosts are what is compared.
    pub hosts: Option<[&'a str; 2]>,
    pub sources: &'a SourceArgs,
    pub full: bool,
}

impl Page<'_> {
    pub fn text(&self) -> Result<String, fmt::Error> {
        let mut out = String::new();
        if let Some([first, second]) = self.hosts.filter(|_| !self.comparison.is_empty()) {
            writeln!(
                out,
                "{}\n{}\n",
                paint(BAD, format!("- {first}")),
                paint(GOOD, format!("+ {second}"))
            )?;
        }
        for (title, names) in self.host_changes() {
            writeln!(
                out,
                "{} {}\n",
                paint(STRONG, title),
                some_of(&names, self.full, |name| visible(name).into_owned())
            )?;
        }
        for change in &self.comparison.changes {
            let hosts = format!(
                "  {}",
                paint(FAINT, some_of(&change.hosts, self.full, ToString::to_string))
            );
            writeln!(
                out,
                "{}{}",
                paint(STRONG, &change.path),
                if self.hosts.is_some() { "" } else { &hosts }
            )?;
            for (style, sign, value) in [(BAD, '-', &change.before), (GOOD, '+', &change.after)] {
                value.iter().try_for_each(|value| {
                    writeln!(out, "  {}", paint(style, format!("{sign} {}", self.value(value))))
                })?;
            }
            if let Some(error) = &change.failure {
                writeln!(out, "  {}", paint(DOUBTFUL, format!("! it fails: {}", error.message())))?;
            }
            out.push('\n');
        }
        writeln!(out, "{}", self.summary())?;
        Ok(out)
    }

    pub fn markdown(&self) -> Result<String, fmt::Error> {
        let mut out = format!("**{}**\n", self.summary());
        for (title, names) in self.host_changes() {
            writeln!(out, "\n{title} {}", some_of(&names, self.full, |name| code(name)))?;
        }
        match self.hosts {
            _ if self.comparison.changes.is_empty() => {}
            Some([first, second]) => writeln!(
                out,
                "\n| Variable | {} | {} |\n| --- | --- | --- |",
                code(first),
                code(second)
            )?,
            None => {
                writeln!(out, "\n| Variable | Before | After | Hosts |\n| --- | --- | --- | --- |")?
            }
        }
        for change in &self.comparison.changes {
            let cell = |value: &Option<Value>| {
                value.as_ref().map_or("*absent*".into(), |value| code(&self.value(value)))
            };
            let failure = change
                .failure
                .as_ref()
                .map(|error| format!(" **fails:** {}", code(error.message())));
            let path = code(&change.path.to_string());
            write!(
                out,
                "| {path} | {} | {}{} |",
                cell(&change.before),
                cell(&change.after),
                failure.unwrap_or_default()
            )?;
            match self.hosts {
                Some(_) => writeln!(out)?,
                None => {
                    writeln!(out, " {} |", some_of(&change.hosts, self.full, |name| code(name)))?
                }
            }
        }
        Ok(out)
    }

    fn value(&self, value: &Value) -> String {
        human::inline(&self.sources.shown(value))
    }

    fn host_changes(&self) -> impl Iterator<Item = (&'static str, Vec<&str>)> {
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        for change in &self.comparison.hosts {
            match change {
                HostChange::Added(name) => added.push(name.as_str()),
                HostChange::Removed(name) => removed.push(name.as_str()),
            }
        }
        [("Hosts added:", added), ("Hosts removed:", removed)]
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
    }

    fn summary(&self) -> String {
        let Comparison { changes, hosts, .. } = self.comparison;
        let changed: HashSet<_> = changes.iter().flat_map(|change| &change.hosts).collect();
        match self.hosts {
            _ if self.comparison.is_empty() => "No differences.".into(),
            Some(_) => format!("{}.", count(changes.len(), "difference")),
            None => format!(
                "{} on {}.",
                count(changes.len() + hosts.len(), "change"),
                count(changed.len() + hosts.len(), "host")
            ),
        }
    }
}

/// Text that stays text in a table's cell.
fn code(text: &str) -> String {
    let text = visible(text);
    if text.contains(['`', '|']) || text.trim().is_empty() {
        format!("<code>{}</code>", human::with_entities(&text, "&#", ",{}"))
    } else {
        format!("`{text}`")
    }
}
