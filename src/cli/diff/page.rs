//! What the text and Markdown forms of a comparison share.

use std::collections::HashSet;

use kkvars::Value;
use kkvars::inspect::{Comparison, HostChange};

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

    pub fn summary(&self) -> String {
        let Comparison { changes, hosts, .. } = self.comparison;
        if self.comparison.is_empty() {
            return "No differences.".into();
        }
        if self.hosts.is_some() {
            return format!("{}.", count(changes.len(), "difference"));
        }
        let changed: HashSet<_> = changes.iter().flat_map(|change| &change.hosts).collect();
        let changes = count(changes.len() + hosts.len(), "change");
        format!("{changes} on {}.", count(changed.len() + hosts.len(), "host"))
    }
}
