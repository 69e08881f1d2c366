//! What the text and Markdown forms of a comparison share.

use std::collections::HashSet;

use kkvars::inspect::{Comparison, Detail, FileChange, HostChange, Hunk, Runs, TaskChange};
use kkvars::{Error, Value};

use crate::cli::human::{self, count};
use crate::cli::sources::SourceArgs;

pub struct Page<'a> {
    pub comparison: &'a Comparison,
    /// The two hosts, if hosts are what is compared.
    pub hosts: Option<[&'a str; 2]>,
    pub sources: &'a SourceArgs,
    /// Whether nothing is shortened.
    pub full: bool,
}

impl Page<'_> {
    pub fn value(&self, value: &Value) -> String {
        human::inline(&self.sources.shown(value))
    }

    /// The hosts that come and those that go, each under a title. An empty list is left out.
    pub fn host_lists(&self) -> Vec<(&'static str, Vec<&str>)> {
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        for change in &self.comparison.hosts {
            match change {
                HostChange::Added(name) => added.push(name.as_str()),
                HostChange::Removed(name) => removed.push(name.as_str()),
            }
        }
        let mut lists = vec![("Hosts added:", added), ("Hosts removed:", removed)];
        lists.retain(|(_, names)| !names.is_empty());
        lists
    }

    /// Such as `args.mode`, with the loop's item if it has one.
    pub fn detail_name(&self, detail: &Detail) -> String {
        match &detail.item {
            Some(item) => format!("{} for {}", detail.path, self.value(item)),
            None => detail.path.to_string(),
        }
    }

    /// The faults that only one side has, each under its title.
    pub fn faults(&self) -> impl Iterator<Item = (&'static str, &Error)> {
        let old = self.comparison.old_faults.iter().map(|fault| ("No longer fails:", fault));
        old.chain(self.comparison.new_faults.iter().map(|fault| ("Now fails:", fault)))
    }

    pub fn summary(&self) -> String {
        let Comparison { changes, hosts, tasks, files, .. } = self.comparison;
        if self.comparison.is_empty() {
            return "No differences.".into();
        }
        if self.hosts.is_some() {
            return format!("{}.", count(changes.len(), "difference"));
        }
        let mut changed: HashSet<_> = changes.iter().flat_map(|change| &change.hosts).collect();
        changed.extend(tasks.iter().flat_map(|task| &task.hosts));
        changed.extend(files.iter().flat_map(|file| &file.hosts));
        let changes = count(self.comparison.len(), "change");
        format!("{changes} on {}.", count(changed.len() + hosts.len(), "host"))
    }
}

pub fn task_event(task: &TaskChange) -> &'static str {
    match (task.before, task.after) {
        (Runs::Wont, Runs::Will) => "starts running",
        (Runs::Wont, Runs::May) => "may start running",
        (Runs::Will | Runs::May, Runs::Wont) => "stops running",
        (Runs::Will, Runs::May) => "may stop running",
        (Runs::May, Runs::Will) => "is now certain to run",
        _ => "changes",
    }
}

pub fn file_event(file: &FileChange) -> &'static str {
    match (file.was_there, file.is_there) {
        _ if file.is_source => "changes, and only a run can show the effect",
        (false, _) => "is now written",
        (_, false) => "is no longer written",
        _ => "changes",
    }
}

/// A hunk's lines after their signs, as `diff` prints them.
pub fn signed_lines(hunk: &Hunk) -> Vec<(char, String)> {
    let has_break =
        [&hunk.before, &hunk.after].map(|lines| lines.last().map(|it| it.ends_with('\n')));
    let mut signed = Vec::new();
    for (sign, lines) in [('-', &hunk.before), ('+', &hunk.after)] {
        for line in lines {
            signed.push((sign, human::file_line(line)));
            if !line.ends_with('\n') && has_break.contains(&Some(true)) {
                signed.push(('\\', "no line break at the end".into()));
            }
        }
    }
    signed
}
