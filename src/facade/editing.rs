//! The checks of an editor, which can't always wait for a whole one.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use super::Project;
use crate::error::Result;
use crate::inspect::Report;

impl Project {
    /// [`check_report`](Self::check_report) for all hosts. It ends with an error once `stop` is
    /// raised.
    pub fn check_until(&self, stop: &AtomicBool) -> Result<Report> {
        Report::until(&self.snapshot(), &self.select("all")?, stop)
    }

    /// The same for only the tasks that are nearest to an edit. So findings may be missing, and one
    /// that another task would excuse may be there.
    ///
    /// `lines` are the new lines of `file`, counted from 1, and `removed` the words that they lost.
    pub fn check_near(
        &self,
        file: &Path,
        lines: Range<usize>,
        removed: &[String],
        stop: &AtomicBool,
    ) -> Result<Report> {
        Report::near(&self.snapshot(), &self.select("all")?, file, lines, removed, stop)
    }
}
