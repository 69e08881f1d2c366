//! Paths that only a run can tell. All that they could name is copied.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::Collector;
use super::pattern::Pattern;
use super::site::Site;
use crate::error::{Error, ErrorKind, Result};
use crate::localize::tree::shown;
use crate::project::normalized;
use crate::value::Origin;

/// A reference that could not be rendered.
pub(super) struct Guess<'a> {
    pub pattern: Pattern,
    /// The folders that it is looked for in.
    pub starts: &'a [PathBuf],
    /// Why the pattern has gaps.
    pub cause: &'a Error,
    pub origin: Origin,
}

impl Guess<'_> {
    fn report(&self, outcome: &str) -> Error {
        let cause = self.cause.message();
        Error::invalid(format!("only a run can tell this path ({cause}), {outcome}"))
            .at(self.origin)
    }
}

impl Collector<'_, '_> {
    /// Copies all that the guess could name, and gives the files that fit it.
    pub(super) fn guess(&mut self, guess: &Guess, site: &Site) -> Result<Vec<PathBuf>> {
        if guess.pattern.is_all_gaps() && !self.notes.shortlist.is_empty() {
            return Ok(self.notes.shortlist.iter().cloned().collect());
        }
        if let Some(files) = self.copy_folders(guess, site)? {
            return Ok(files);
        }
        let hint =
            "start it with a folder, give the value with -e or --facts, or --ignore this line";
        let error = guess.report("and there is no folder that it could name").with_hint(hint);
        self.fail_unless_unlikely(error, site)?;
        Ok(Vec::new())
    }

    /// Copies the folders that the guess could name a file in, and gives the files that fit. `None`
    /// if there is no such folder.
    ///
    /// The folder of a playbook or a role is not copied whole for a bare name: only its files that
    /// fit are.
    pub(super) fn copy_folders(
        &mut self,
        guess: &Guess,
        site: &Site,
    ) -> Result<Option<Vec<PathBuf>>> {
        let Guess { cause, origin, .. } = *guess;
        if matches!(cause.kind(), ErrorKind::Syntax | ErrorKind::Limit | ErrorKind::Cycle) {
            return Err(cause.clone().at(origin));
        }
        let (prefix, wildcard) = guess.pattern.split();
        let mut folders: IndexSet<PathBuf> =
            guess.starts.iter().map(|start| normalized(&start.join(prefix))).collect();
        folders.retain(|folder| self.loader.is_dir(folder));

        let (mut fitting, mut copied) = (Vec::new(), Vec::new());
        for folder in &folders {
            if let Err(outside) = self.tree.place_of(folder) {
                self.fail_unless_ignored(outside.at(origin))?;
                return Ok(Some(Vec::new()));
            }
            let is_top = site.search_path.contains(folder);
            let files =
                self.files_that_fit(folder, &wildcard, if is_top { 1 } else { usize::MAX })?;
            let holds_tasks = site.under == "tasks" && folder.ends_with("tasks");
            if is_top && !holds_tasks {
                if files.is_empty() || wildcard.as_str() == "*" || !fitting.is_empty() {
                    continue;
                }
                for file in &files {
                    self.add(file, origin)?;
                }
                copied.push(shown(&folder.join(wildcard.as_str())));
            } else if !files.is_empty() || !prefix.is_empty() {
                self.add(folder, origin)?;
                copied.push(format!("{}/", shown(folder)));
            }
            fitting.extend(files);
        }
        if copied.is_empty() {
            return Ok(None);
        }
        self.loader.warn(guess.report(&format!("so all of {} is copied", copied.join(" and "))));
        Ok(Some(fitting))
    }

    fn files_that_fit(
        &self,
        folder: &Path,
        wildcard: &glob::Pattern,
        max_depth: usize,
    ) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in self.loader.walk(folder, max_depth, |_| true)? {
            let fits =
                entry.path.strip_prefix(folder).is_ok_and(|name| wildcard.matches_path(name));
            if fits && entry.is_file() {
                files.push(entry.path);
            }
        }
        Ok(files)
    }
}
