//! Decides which of the walk's problems are findings, with the whole project in view.

use super::{Problem, Walked};
use crate::error::{Cause, Error, ErrorKind};
use crate::inspect::check::failures::Failures;
use crate::inspect::check::project_names::ProjectNames;
use crate::inspect::check::{Code, Findings};
use crate::inspect::refs::Index;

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

    pub fn report(&self, failures: &mut Failures, findings: &mut Findings) {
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
        for fault in self.index.faults.iter().filter(|fault| self.walked.reaches(fault.origin())) {
            if let Some(code) = failures.code_of(fault) {
                findings.add_once(code, fault.clone(), &[]);
            }
        }
        for error in &self.walked.unfollowed {
            failures.note_unchecked(error);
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

    fn is_excused(&self, problem: &Problem) -> bool {
        match problem.error.missing_variable() {
            Some(name) if !problem.is_certain => {
                self.names.may_be_provided(name) || self.walked.names.is_given_by_ansible(name)
            }
            _ => false,
        }
    }
}
