//! Checks each revision of a project in the background.
//!
//! What is near an edit is checked first, and adds to the findings that stand. The whole check of
//! each playbook follows, and replaces them. A later revision breaks both off.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};
use std::thread;

use indexmap::{IndexMap, IndexSet};
use kkvars::Result;
use kkvars::inspect::{Code, Finding, Report};

use super::client::{self, Level};
use super::publisher::Publisher;
use super::revision::{Revision, Target};
use super::text::{Change, Text, words};

/// As much as the main thread has, on which the commands do the same work.
const STACK_SIZE: usize = 8 << 20;

/// Starts a checker, which ends with the sender.
pub fn start() -> Sender<Arc<Revision>> {
    let (sender, revisions) = mpsc::channel();
    let check_each = move || {
        let mut checker = Checker::default();
        while let Ok(next) = revisions.recv() {
            checker.check(&revisions.try_iter().last().unwrap_or(next));
        }
        checker.publisher.withdraw();
    };
    if let Err(cause) = thread::Builder::new().stack_size(STACK_SIZE).spawn(check_each) {
        client::show(Level::Error, &format!("there will be no findings: {cause}"));
    }
    sender
}

#[derive(Default)]
struct Checker {
    previous: Option<Arc<Revision>>,
    /// The latest outcome for each target, with its lines moved to where they are now.
    reports: IndexMap<Target, Result<Report>>,
    publisher: Publisher,
}

/// A change to one file.
struct Edit {
    file: PathBuf,
    /// Its new lines, counted from 1.
    lines: Range<usize>,
    /// The words that those lines have lost.
    removed: Vec<String>,
}

impl Checker {
    fn check(&mut self, revision: &Arc<Revision>) {
        let edits = self.follow_edits(revision);
        let stop = &revision.is_outdated;
        let mut targets = IndexSet::new();
        for edit in &edits {
            let home = revision.home_of(&edit.file);
            targets.insert(home);
            let Edit { file, lines, removed } = edit;
            let project = revision.project(home);
            let near = project.and_then(|it| it.check_near(file, lines.clone(), removed, stop));
            if stop.load(Ordering::Relaxed) {
                return;
            }
            if self.add(home, near.unwrap_or_default().findings, edit, revision) {
                self.publisher.publish(revision, &self.reports);
            }
        }

        let wanted = wanted_targets(revision);
        self.reports.retain(|target, _| wanted.contains(target));
        targets.retain(|target| wanted.contains(target));
        targets.extend(wanted);
        // Until every playbook has had its say, nothing counts as unused.
        for target in &targets {
            self.reports.entry(*target).or_insert_with(|| Ok(Report::default()));
        }
        for target in targets {
            let report = revision.project(target).and_then(|project| project.check_until(stop));
            if stop.load(Ordering::Relaxed) {
                return;
            }
            self.reports.insert(target, report);
            self.publisher.publish(revision, &self.reports);
            for edit in &edits {
                // The next hover there then has nothing to wait for.
                let _ = revision.view(&edit.file);
            }
        }
    }

    /// Moves the findings with their lines, and drops those on lines that were changed.
    fn follow_edits(&mut self, revision: &Arc<Revision>) -> Vec<Edit> {
        let mut edits = Vec::new();
        let Some(previous) = self.previous.replace(revision.clone()) else { return edits };
        if previous.layout != revision.layout {
            self.reports.clear();
        }
        for file in previous.edited_in(&revision.documents) {
            let (before, after) = (previous.text(&file), revision.text(&file));
            let change = Change::between(&before, &after);
            if change.before.is_empty() && change.after.is_empty() {
                continue;
            }
            for report in self.reports.values_mut().flatten() {
                report.findings.retain_mut(|Finding { origin, .. }| {
                    if let Some(line) = origin.line()
                        && revision.file_of(*origin).as_ref() == Some(&file)
                    {
                        let Some(moved) = change.moved(line) else { return false };
                        if moved != line {
                            *origin = origin.source().line(moved);
                        }
                    }
                    true
                });
            }
            let kept = words_on(&after, change.after.clone());
            let removed = words_on(&before, change.before);
            let removed = removed.difference(&kept).map(ToString::to_string).collect();
            edits.push(Edit { file, lines: change.after, removed });
        }
        edits
    }

    /// Adds the findings of a check near an edit that are the edit's doing, and says whether there
    /// is any news.
    fn add(
        &mut self,
        target: Target,
        near: Vec<Finding>,
        edit: &Edit,
        revision: &Revision,
    ) -> bool {
        let report = self.reports.entry(target).or_insert_with(|| Ok(Report::default()));
        let Ok(report) = report else { return false };
        let is_in_file = |origin| revision.file_of(origin).as_ref() == Some(&edit.file);
        let known = report.findings.len();
        for finding in near {
            let is_on_edit = is_in_file(finding.origin)
                && finding.origin.line().is_some_and(|line| edit.lines.contains(&line));
            let is_caused = match &finding.missing {
                Some(name) => edit.removed.contains(name),
                None => matches!(finding.code, Code::TemplateError | Code::Cycle),
            };
            let is_same = |it: &Finding| (it.code, it.origin) == (finding.code, finding.origin);
            if (is_on_edit || is_caused) && !report.findings.iter().any(is_same) {
                report.findings.push(finding);
            }
        }
        report.findings.len() > known || revision.faults().iter().any(|it| is_in_file(it.origin()))
    }
}

fn words_on(text: &Text, lines: Range<usize>) -> IndexSet<&str> {
    let lines = lines.map(|line| &text.content[text.line(line - 1)]);
    lines.flat_map(words).map(|(_, word)| word).collect()
}

/// Every playbook, on the first inventory and on each that has an open file.
fn wanted_targets(revision: &Revision) -> IndexSet<Target> {
    let mut inventories = IndexSet::from([0]);
    inventories.extend(revision.documents.keys().map(|file| revision.inventory_for(file)));
    let mut targets = IndexSet::new();
    for inventory in inventories {
        targets.extend(revision.playbooks_on(inventory));
        if !revision.playbooks_on(inventory).any(|target| revision.project(target).is_ok()) {
            targets.insert(Target { inventory, playbook: None });
        }
    }
    targets
}
