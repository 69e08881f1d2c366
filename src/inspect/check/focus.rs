//! How much of a check an editor waits for.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;
use indexmap::IndexSet;

use super::{Report, check_within};
use crate::error::{Error, ErrorKind, Result};
use crate::inspect::{Holder, Reference, all_refs};
use crate::inventory::HostId;
use crate::playbook::Task;
use crate::store::Snapshot;
use crate::value::Source;

/// How many files count as near an edit. The whole check sees to the rest.
const MOST_FILES: usize = 8;

/// The files whose tasks and variables are to be checked, and for how long. The default is all.
#[derive(Default)]
pub(super) struct Focus<'a> {
    stop: Option<&'a AtomicBool>,
    files: Option<IndexSet<Source>>,
    templates: Vec<PathBuf>,
}

impl Report {
    pub(crate) fn until(snapshot: &Snapshot, hosts: &[HostId], stop: &AtomicBool) -> Result<Self> {
        check_within(snapshot, hosts, &Focus { stop: Some(stop), ..Focus::default() }, || {})
    }

    pub(crate) fn near(
        snapshot: &Snapshot,
        hosts: &[HostId],
        file: &Path,
        lines: Range<usize>,
        removed: &[String],
        stop: &AtomicBool,
    ) -> Result<Self> {
        let focus = Focus { stop: Some(stop), ..Focus::near(snapshot, file, lines, removed)? };
        check_within(snapshot, hosts, &focus, || {})
    }
}

impl Focus<'_> {
    fn near(
        snapshot: &Snapshot,
        file: &Path,
        lines: Range<usize>,
        removed: &[String],
    ) -> Result<Self> {
        let file = snapshot.loader().real_path(file)?;
        let references = all_refs(snapshot)?;
        let mut by_file: HashMap<Source, Vec<&Reference>> = HashMap::default();
        for reference in &references {
            by_file.entry(reference.origin.source()).or_default().push(reference);
        }
        let is_edited = |source: &Source| {
            let name = source.name().filter(|name| name.file_name() == file.file_name());
            name.is_some_and(|it| snapshot.loader().real_path(it).is_ok_and(|it| it == file))
        };
        let mut files: IndexSet<_> = by_file.keys().copied().filter(is_edited).collect();
        files.insert(Source::named(&file));

        // From the changed variables to their readers, and on through the variables among those.
        let mut names: IndexSet<&str> = removed.iter().map(String::as_str).collect();
        for in_file in files.iter().filter_map(|file| by_file.get(file)) {
            let lines = lines.clone().take(MOST_FILES);
            names.extend(lines.filter_map(|line| variable_around(in_file, line)));
        }
        let mut next = 0;
        while let Some(&name) = names.get_index(next) {
            next += 1;
            for used in references.iter().filter(|it| !it.is_definition && it.name == name) {
                if files.len() >= MOST_FILES {
                    break;
                }
                let source = used.origin.source();
                files.insert(source);
                if matches!(used.holder, Holder::Variables | Holder::Inventory) {
                    let line = used.origin.line().unwrap_or(0);
                    names.extend(variable_around(&by_file[&source], line));
                }
            }
        }

        let mut templates = Vec::new();
        for file in &files {
            if by_file.get(file).is_some_and(|all| all[0].holder == Holder::Template) {
                templates.extend(file.name().map(|name| name.to_path_buf()));
            }
        }
        Ok(Self { stop: None, files: Some(files), templates })
    }

    pub fn has_file(&self, source: Source) -> bool {
        self.files.as_ref().is_none_or(|files| files.contains(&source))
    }

    pub fn has_task(&self, task: &Task) -> bool {
        let may_write = |template: &PathBuf| {
            task.call.name().ends_with("template")
                && task.frame.role().is_none_or(|role| template.starts_with(&role.path))
        };
        self.has_file(task.origin.source()) || self.templates.iter().any(may_write)
    }

    pub fn go_on(&self) -> Result<()> {
        if self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) {
            return Err(Error::new(ErrorKind::Refused, "the check was broken off"));
        }
        Ok(())
    }
}

/// The last variable that a file defines at or before a line.
fn variable_around<'r>(in_file: &[&'r Reference], line: usize) -> Option<&'r str> {
    let before = in_file.iter().filter(|it| it.is_definition && it.origin.line() <= Some(line));
    Some(&before.max_by_key(|definition| definition.origin)?.name)
}
