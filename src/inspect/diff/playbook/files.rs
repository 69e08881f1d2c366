//! The changed lines of the files that tasks write.

use std::sync::Arc;

use arcstr::ArcStr;
use indexmap::IndexMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::record::TaskRecord;
use crate::inspect::diff::leaves::Comparer;
use crate::inspect::diff::location::Location;
use crate::value::{MASK, Value};

/// One file whose lines change in the same way on each of some hosts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FileChange {
    /// Its path on the host, or in the project if it is a source.
    pub path: Value,
    /// Whether it is one of the project's files, whose effect only a run can show.
    pub is_source: bool,
    /// Whether the earlier side has it.
    pub was_there: bool,
    /// Whether the later side has it.
    pub is_there: bool,
    /// The runs of lines that differ.
    pub hunks: Vec<Hunk>,
    /// The hosts that it happens on.
    pub hosts: Vec<ArcStr>,
}

/// Lines that give way to others. Each keeps its line break.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Hunk {
    /// Where it starts in the later file, from 1.
    pub line: usize,
    /// The lines that go.
    pub before: Vec<String>,
    /// The lines that come.
    pub after: Vec<String>,
}

#[derive(Default)]
pub(super) struct FileTable {
    rows: IndexMap<FileChange, Vec<ArcStr>>,
}

/// What is written to one path, by each side, in order.
type Writes<'t> = [Vec<&'t Value>; 2];

impl FileTable {
    /// Files are matched by path, so a task may be renamed or replaced.
    pub fn add(&mut self, comparer: &Comparer, host: &ArcStr, sides: [&[Arc<TaskRecord>]; 2]) {
        let mut by_path: IndexMap<Value, Writes> = IndexMap::new();
        for side in [1, 0] {
            let calls = sides[side].iter().flat_map(|task| &task.calls);
            for file in calls.flat_map(|call| &call.files) {
                let path = if side == 0 { comparer.moved(&file.path) } else { file.path.clone() };
                by_path.entry(path).or_default()[side].push(&file.content);
            }
        }
        for (path, [mut old, mut new]) in by_path {
            // A role that runs twice writes the same again.
            old.dedup();
            new.dedup();
            for index in 0..old.len().max(new.len()) {
                let contents = [old.get(index).copied(), new.get(index).copied()];
                self.add_file(comparer, &path, false, contents, std::slice::from_ref(host));
            }
        }
    }

    pub fn add_file(
        &mut self,
        comparer: &Comparer,
        path: &Value,
        is_source: bool,
        [old, new]: [Option<&Value>; 2],
        hosts: &[ArcStr],
    ) {
        let moved = old.map(|old| comparer.moved(old));
        if old == new || moved.as_ref() == new {
            return;
        }
        // The plain side of a file would give away most of the secret one.
        let is_hidden =
            !comparer.show_secrets && old.into_iter().chain(new).any(Value::holds_secret);
        let hunks = if is_hidden {
            let [before, after] = [old, new].map(|side| side.iter().map(|_| MASK.into()).collect());
            vec![Hunk { line: 1, before, after }]
        } else {
            let [old, new] = [moved.as_ref(), new].map(|side| text_of(side, &comparer.after));
            hunks(&old, &new)
        };
        let change = FileChange {
            path: comparer.shown(path, &comparer.after),
            is_source,
            was_there: old.is_some(),
            is_there: new.is_some(),
            hunks,
            hosts: Vec::new(),
        };
        let known = self.rows.entry(change).or_default();
        if !known.ends_with(hosts) {
            known.extend_from_slice(hosts);
        }
    }

    pub fn finish(self) -> Vec<FileChange> {
        let mut changes: Vec<_> =
            self.rows.into_iter().map(|(change, hosts)| FileChange { hosts, ..change }).collect();
        changes.sort_by_cached_key(|change| (change.is_source, change.path.shown()));
        changes
    }
}

fn text_of(content: Option<&Value>, location: &Location) -> String {
    content.map(|content| location.restored(content).text().into_owned()).unwrap_or_default()
}

fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let owned = |lines: &[&str]| lines.iter().map(|line| (*line).to_owned()).collect();
    let mut hunks = Vec::new();
    for step in capture_diff_slices(Algorithm::Myers, &old, &new) {
        if step.tag() != DiffTag::Equal {
            hunks.push(Hunk {
                line: step.new_range().start + 1,
                before: owned(&old[step.old_range()]),
                after: owned(&new[step.new_range()]),
            });
        }
    }
    hunks
}
