//! Paths that only a run can tell.

use std::path::PathBuf;

use walkdir::{DirEntry, WalkDir};

use super::jinja::split_outside;
use super::{Certainty, Site, Walker};
use crate::error::{Error, ErrorKind, Result};
use crate::localize::plan::shown;
use crate::project::normalized;
use crate::store::Scope;
use crate::value::{Origin, Value, python};

/// Stands for what is not known. No path has it.
const GAP: char = '\0';

/// A path with gaps.
pub(super) struct Pattern(String);

impl Pattern {
    pub fn anything() -> Self {
        Self(GAP.into())
    }

    pub fn of_template(written: &Value, scope: &Scope) -> Self {
        let Some(source) = written.as_written() else { return Self::anything() };
        let (mut rest, ends_open) =
            source.split_once("{%").map_or((source.as_str(), false), |(start, _)| (start, true));
        let mut pattern = String::new();
        while let Some((before, inside)) = rest.split_once("{{") {
            let (expression, after) = inside.split_once("}}").unwrap_or((inside, ""));
            pattern.extend([before, &Self::of_expression(expression.trim_matches('-'), scope).0]);
            rest = after;
        }
        pattern.push_str(rest);
        pattern.extend(ends_open.then_some(GAP));
        Self(pattern)
    }

    /// Of a sum such as `role_path + '/files/' + name`, the terms that are known.
    pub fn of_expression(expression: &str, scope: &Scope) -> Self {
        let term = |term: &str| match scope.evaluate(term, Origin::default()) {
            Ok(value) if value.as_str().is_some_and(|text| text.contains("{{")) => {
                Self::of_template(&value, scope).0
            }
            Ok(value) if !value.holds_secret() => python::text(&value).into_owned(),
            _ => GAP.into(),
        };
        Self(split_outside(expression, &['+', '~']).into_iter().map(term).collect())
    }

    pub fn first_word(self) -> Self {
        Self(self.0.split_whitespace().next().unwrap_or_default().into())
    }

    pub fn known(&self) -> Option<&str> {
        (!self.0.contains(GAP)).then_some(&self.0)
    }

    /// The folder that is known, and what is asked of the names in it.
    fn split(&self) -> (&str, glob::Pattern) {
        let known = self.0.split(GAP).next().unwrap_or_default();
        let (folder, rest) = self.0.split_at(known.rfind('/').map_or(0, |slash| slash + 1));
        let parts = Vec::from_iter(rest.split(GAP).map(glob::Pattern::escape));
        let mut wildcard = parts.join("*");
        while wildcard.contains("**") {
            wildcard = wildcard.replace("**", "*");
        }
        (folder, glob::Pattern::new(&wildcard).unwrap_or_default())
    }
}

impl Walker<'_, '_> {
    /// Copies all that `pattern` could name, and gives the files that fit it. `cause` is why it has gaps.
    pub(super) fn guess(
        &mut self,
        pattern: &Pattern,
        starts: &[PathBuf],
        cause: &Error,
        site: &Site,
        origin: Origin,
    ) -> Result<Vec<PathBuf>> {
        if pattern.0.chars().all(|c| c == GAP) && !self.notes.shortlist.is_empty() {
            return Ok(self.notes.shortlist.iter().cloned().collect());
        }
        let files = self.copy_folders(pattern, starts, cause, site, origin)?;
        if files.is_none() {
            let error = untold(cause, "and there is no folder that it could name").at(origin);
            let error = error.with_hint(
                "start it with a folder, give the value with -e or --facts, or --ignore this line",
            );
            match site.certainty {
                Certainty::Unlikely => self.loader.warn(error.context("a run may not need this")),
                _ => self.excuse(error)?,
            }
        }
        Ok(files.unwrap_or_default())
    }

    /// Copies the folders that `pattern` could name a file in, if there are any, and gives the files that fit.
    ///
    /// The folder of a playbook or a role is not copied whole for a bare name: only its files that fit are.
    pub(super) fn copy_folders(
        &mut self,
        pattern: &Pattern,
        starts: &[PathBuf],
        cause: &Error,
        site: &Site,
        origin: Origin,
    ) -> Result<Option<Vec<PathBuf>>> {
        if matches!(cause.kind(), ErrorKind::Syntax | ErrorKind::Limit | ErrorKind::Cycle) {
            return Err(cause.clone().at(origin));
        }
        let (prefix, wildcard) = pattern.split();
        let folders = starts
            .iter()
            .map(|start| normalized(&start.join(prefix)))
            .filter(|folder| folder.is_dir());
        let folders: indexmap::IndexSet<_> = folders.collect();
        let (mut fitting, mut copied) = (Vec::new(), Vec::new());
        for folder in &folders {
            if let Err(outside) = self.tree.place_of(folder) {
                return self.excuse(outside.at(origin)).map(|()| Some(Vec::new()));
            }
            let is_top = site.search_path.contains(folder);
            let files = WalkDir::new(folder).follow_links(true).max_depth(if is_top {
                1
            } else {
                usize::MAX
            });
            let fits = |file: &PathBuf| {
                file.is_file()
                    && file.strip_prefix(folder).is_ok_and(|name| wildcard.matches_path(name))
            };
            let files = Vec::from_iter(
                files
                    .sort_by_file_name()
                    .into_iter()
                    .flatten()
                    .map(DirEntry::into_path)
                    .filter(fits),
            );
            let holds_tasks = site.under == "tasks" && folder.ends_with("tasks");
            if is_top && !holds_tasks {
                if files.is_empty() || wildcard.as_str() == "*" || !fitting.is_empty() {
                    continue;
                }
                files.iter().try_for_each(|file| self.add(file, origin))?;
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
        self.loader.warn(
            untold(cause, &format!("so all of {} is copied", copied.join(" and "))).at(origin),
        );
        Ok(Some(fitting))
    }
}

fn untold(cause: &Error, outcome: &str) -> Error {
    Error::invalid(format!("only a run can tell this path ({}), {outcome}", cause.message()))
}
