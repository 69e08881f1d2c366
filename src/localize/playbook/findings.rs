//! What becomes of a file that the walk finds, or fails to find.

use std::path::Path;

use super::Collector;
use super::site::Site;
use crate::error::{Error, Result};
use crate::flow::Certainty;
use crate::localize::tree::file_of;
use crate::value::{Origin, Value};

impl Collector<'_, '_> {
    /// Adds a file or a whole folder, for the reference at `origin`.
    pub(super) fn add(&mut self, path: &Path, origin: Origin) -> Result<()> {
        match self.plan.add(self.tree, path) {
            Ok(_place) => Ok(()),
            Err(error) => self.fail_unless_ignored(error.at(origin)),
        }
    }

    /// Adds the files that have been read since the last call, for the reference at `origin`.
    pub(super) fn add_reads(&mut self, origin: Origin) {
        for file in self.loader.take_reads() {
            // Cached facts describe the machines, so the copy can do without one that is elsewhere.
            if self.loader.is_cached_facts(&file) && !file.starts_with(self.loader.root()) {
                continue;
            }
            if let Err(error) = self.plan.add(self.tree, &file) {
                self.notes.uncopyable.entry(file).or_default().insert(origin, error.at(origin));
            }
        }
    }

    /// Turns an error into a warning, if the user said to ignore its place.
    pub(super) fn fail_unless_ignored(&self, error: Error) -> Result<()> {
        if !self.is_ignored(error.origin()) {
            return Err(error);
        }
        self.warn(format!("ignored: {}", error.message()), error.origin());
        Ok(())
    }

    fn is_ignored(&self, origin: Origin) -> bool {
        self.ignored.iter().any(|place| match (file_of(*place), file_of(origin)) {
            (Some(ignored), Some(file)) if place.line().is_none() => file.starts_with(ignored),
            _ => *place == origin,
        })
    }

    /// Whether a missing file is an error depends on whether a run gets there.
    pub(super) fn missing(&self, mut error: Error, site: &Site, written: &Value) -> Result<()> {
        if written.holds_secret() {
            error = error.reworded("the file was not found");
        }
        let error = error.at(written.origin());
        if written.is_pending() {
            return self.missing_for_host(error, site);
        }
        self.fail_unless_unlikely(error, site)
    }

    pub(super) fn fail_unless_unlikely(&self, error: Error, site: &Site) -> Result<()> {
        if site.certainty.is_wont() {
            self.loader.warn(error.context("a run may not need this"));
            return Ok(());
        }
        self.fail_unless_ignored(error)
    }

    /// For a name that was worked out for a host, which the task may not be meant for.
    pub(super) fn missing_for_host(&self, error: Error, site: &Site) -> Result<()> {
        match site.certainty {
            Certainty::Will => return self.fail_unless_ignored(site.scope.explained(error)),
            Certainty::May(_) => self.loader.warn(error.context("a run may not need this")),
            Certainty::Wont => {}
        }
        Ok(())
    }

    pub(super) fn warn(&self, message: impl Into<String>, origin: Origin) {
        self.loader.warn(Error::invalid(message.into()).at(origin));
    }

    /// Reports what had to wait until every place had been seen.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.add_reads(Origin::default());
        for errors in self.notes.uncopyable.values() {
            let ignored = errors.values().find(|error| self.is_ignored(error.origin()));
            // A task reads a variable's file too, but the variable, which is followed first, names
            // it.
            let first_with_a_place = errors.values().find(|error| error.origin().is_known());
            if let Some(error) = ignored.or(first_with_a_place).or(errors.values().next()) {
                self.fail_unless_ignored(error.clone())?;
            }
        }
        for (variable, error) in &self.notes.unread {
            if !self.notes.read.contains(variable) {
                return Err(error.clone());
            }
        }
        Ok(())
    }
}
