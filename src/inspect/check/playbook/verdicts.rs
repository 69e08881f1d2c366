//! Decides which of the walk's problems are findings, with the whole project in view.

use foldhash::HashMap;

use super::{Problem, Reach, Walked};
use crate::error::{Cause, Error, ErrorKind};
use crate::inspect::check::failures::Failures;
use crate::inspect::check::plugins::missing_plugin;
use crate::inspect::check::project_names::ProjectNames;
use crate::inspect::check::{Code, Findings};
use crate::inspect::refs::{Index, Term, TermKind};
use crate::project::Loader;

/// A playbook, with all that is known of it.
pub(in crate::inspect::check) struct CheckedPlaybook<'a> {
    pub walked: &'a Walked,
    pub index: &'a Index,
    pub names: &'a ProjectNames<'a>,
    /// Whether a part of it couldn't be read, such as a role that is missing.
    pub has_gaps: bool,
}

impl<'a> CheckedPlaybook<'a> {
    pub fn new(walked: &'a Walked, index: &'a Index, names: &'a ProjectNames<'a>) -> Self {
        let has_gaps = walked.problems.iter().any(|problem| problem.host.is_none());
        Self { walked, index, names, has_gaps }
    }

    pub fn report(&self, loader: &Loader, failures: &mut Failures, findings: &mut Findings) {
        for (host, error) in &self.walked.failing_variables {
            if self.is_fault_of_variable(error)
                && let Some(code) = failures.code_of(error)
            {
                findings.add(code, error.clone(), &[*host]);
            }
        }
        for problem in self.walked.problems.iter().filter(|problem| !self.is_excused(problem)) {
            let code = match problem.error.kind() {
                ErrorKind::Io => Some(Code::MissingFile),
                ErrorKind::Syntax
                | ErrorKind::Invalid
                | ErrorKind::Limit
                | ErrorKind::UnknownHost
                    if problem.host.is_none() =>
                {
                    Some(Code::PlaybookError)
                }
                _ => failures.code_of(&problem.error),
            };
            if let Some(code) = code {
                findings.add_once(code, problem.error.clone(), problem.host.as_slice());
            }
        }
        self.report_as_written(loader, failures, findings);
        for error in &self.walked.unfollowed {
            failures.note_unchecked(error);
        }
    }

    /// What is wrong whichever host comes to it, and whether or not one does.
    fn report_as_written(&self, loader: &Loader, failures: &mut Failures, findings: &mut Findings) {
        for fault in self.index.faults.iter().filter(|fault| self.walked.reaches(fault.origin())) {
            if let Some(code) = failures.code_of(fault) {
                findings.add_once(code, fault.clone(), &[]);
            }
        }
        for fault in &self.walked.written_faults {
            let is_missing = fault.kind() == ErrorKind::Io;
            let code = if is_missing { Code::MissingFile } else { Code::PlaybookError };
            findings.add_once(code, fault.clone(), &[]);
        }
        if loader.config().error_on_missing_handler {
            let has_gaps = self.has_gaps || !self.walked.unfollowed.is_empty();
            for error in self.walked.handlers.missing(has_gaps) {
                findings.add_once(Code::PlaybookError, error, &[]);
            }
        }
        let mut plugins = HashMap::default();
        for Term { kind, text, origin } in &self.index.terms {
            if let TermKind::Plugin(kind) = *kind
                && let Some(error) = plugins
                    .entry((kind, text))
                    .or_insert_with(|| missing_plugin(kind, text, loader))
                && self.walked.reaches(*origin)
                && !findings.names(text, origin.source())
            {
                findings.add_once(Code::TemplateError, error.clone().at(*origin), &[]);
            }
        }
    }

    /// A variable of a play or a role that something reads is judged there, in the reader's scope.
    fn is_fault_of_variable(&self, error: &Error) -> bool {
        match error.cause() {
            Some(Cause::MissingVariable(name)) => {
                let names = &self.walked.names;
                !error.variable().is_some_and(|variable| self.names.is_used(variable))
                    && !self.names.is_input(name)
                    && !names.has_variable(name)
                    && !names.is_optional_input(name, error.origin())
            }
            Some(Cause::UnknownPlugin { .. }) => true,
            _ => matches!(error.kind(), ErrorKind::Syntax | ErrorKind::Cycle),
        }
    }

    fn is_excused(&self, Problem { error, reach, .. }: &Problem) -> bool {
        match error.cause() {
            _ if *reach == Reach::Certain => false,
            Some(Cause::MissingVariable(name)) => {
                self.names.may_be_provided(name)
                    || self.walked.names.is_given_by_ansible(name)
                    // A role that many include may ask which one did, and then read its variables.
                    || (*reach == Reach::InBranch && self.walked.names.has_variable(name))
            }
            Some(Cause::MissingAttribute(key)) => self.names.is_input_key(key, error.origin()),
            _ => false,
        }
    }
}
