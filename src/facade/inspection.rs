//! The answers of `explain`, `check`, `diff` and `graph`.

use std::path::Path;

use super::Project;
use crate::error::Result;
use crate::flow::Question;
use crate::inspect::{
    self, Comparison, Explanation, FileView, Finding, Graph, Reference, Report, Side,
};
use crate::store::Scope;

impl Project {
    /// Where a value comes from, what it overrides and what it reads.
    pub fn explain(&self, host: &str, path: &str) -> Result<Explanation> {
        let explanation = self.explain_in_playbook(host, path)?;
        #[cfg(feature = "state")]
        let explanation = {
            let state = self.state.state(&self.inventories, self.snapshot().loader())?;
            super::revisions::narrowed(explanation, &state)?
        };
        Ok(explanation)
    }

    /// Every definition and use of the variables that a name or a glob matches.
    pub fn refs(&self, name: &str) -> Result<Vec<Reference>> {
        inspect::refs(&self.snapshot(), name)
    }

    /// The same for all variables, in no order.
    pub fn all_refs(&self) -> Result<Vec<Reference>> {
        inspect::all_refs(&self.snapshot())
    }

    /// The hosts' variables at each line of a file.
    pub fn file_view(&self, file: impl AsRef<Path>) -> Result<FileView> {
        FileView::new(self.snapshot(), file.as_ref())
    }

    fn explain_in_playbook(&self, host: &str, path: &str) -> Result<Explanation> {
        let path: crate::VarPath = path.parse()?;
        let view =
            self.view(host, Question { variable: Some(path.name()), ..Question::default() })?;
        if !view.history.is_empty() {
            let explain = |scope: &Scope| Explanation::with_history(scope, &path, &view.history);
            return view.in_scope_of(&path, explain);
        }
        let mut explanation =
            view.in_scope_of(&path, |scope| Explanation::in_scope(scope, &path))?;
        explanation.tasks = view.setters;
        Ok(explanation)
    }

    /// The errors and likely mistakes in the variables of a pattern's hosts.
    pub fn check(&self, pattern: &str) -> Result<Vec<Finding>> {
        let snapshot = self.snapshot();
        inspect::check(&snapshot, &self.selection.select(&snapshot, pattern)?, || {})
    }

    /// The same, with the places that couldn't be checked.
    pub fn check_report(&self, pattern: &str) -> Result<Report> {
        let snapshot = self.snapshot();
        inspect::check_report(&snapshot, &self.selection.select(&snapshot, pattern)?, || {})
    }

    /// The values of a pattern's hosts that differ in a `later` state of the project. Secrets come
    /// back masked.
    pub fn diff(&self, later: &Self, pattern: &str) -> Result<Comparison> {
        let (before, after) = (self.snapshot(), later.snapshot());
        let [old_hosts, new_hosts] = self.selection.select_in_either([&before, &after], pattern);
        inspect::diff(Side::new(&before, &old_hosts?), Side::new(&after, &new_hosts?), false, || {})
    }

    /// The values that differ between two hosts.
    pub fn diff_hosts(&self, first: &str, second: &str) -> Result<Comparison> {
        let snapshot = self.snapshot();
        inspect::diff_hosts(&snapshot, snapshot.host(first)?, snapshot.host(second)?)
    }

    /// A pattern's hosts and the groups that hold them. Without a pattern or a selection, empty
    /// groups are there too.
    pub fn group_graph(&self, pattern: Option<&str>) -> Result<Graph> {
        let snapshot = self.snapshot();
        if pattern.is_none() && self.selection.limit.is_none() && self.selection.condition.is_none()
        {
            return Ok(Graph::of_groups(snapshot.inventory(), None));
        }
        let hosts = self.selection.select(&snapshot, pattern.unwrap_or("all"))?;
        Ok(Graph::of_groups(snapshot.inventory(), Some(&hosts)))
    }

    /// What a value reads, at any depth.
    pub fn variable_graph(&self, host: &str, path: &str) -> Result<Graph> {
        let explanation = self.explain_in_playbook(host, path)?;
        // A failure is worth drawing, but a misspelt name is not.
        if explanation.reads.is_empty()
            && let Err(error) = explanation.value
        {
            return Err(error);
        }
        Ok(Graph::of_reads(&explanation))
    }
}
