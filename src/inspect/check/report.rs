//! The outcome of a check.

use super::{Code, Finding, Severity};
use crate::error::{Error, ErrorKind};

/// What a check found, and what it couldn't look at.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Errors first, then by place.
    pub findings: Vec<Finding>,
    /// One for each place, such as a value that no password opens or an include that only a run
    /// can find.
    pub unchecked: Vec<Error>,
}

impl Report {
    /// The report on a playbook that `error` keeps from loading, if that is a mistake in it.
    #[doc(hidden)]
    pub fn of_broken_playbook(error: &Error) -> Option<Self> {
        let code = match error.kind() {
            _ if error.origin().line().is_none() => return None,
            ErrorKind::Io => Code::MissingFile,
            ErrorKind::Syntax | ErrorKind::Invalid => Code::PlaybookError,
            _ => return None,
        };
        let finding = Finding {
            code,
            message: error.message().to_owned(),
            hint: error.hint().map(String::from),
            origin: error.origin(),
            variable: None,
            missing: None,
            hosts: Vec::new(),
        };
        let rest = Error::new(error.kind(), "not checked: the playbook, until this is mended");
        Some(Self { findings: vec![finding], unchecked: vec![rest.at(error.origin())] })
    }

    /// Whether there is an error, or with `strict` anything at all.
    pub fn fails(&self, strict: bool) -> bool {
        let is_error = |finding: &Finding| finding.code.severity() == Severity::Error;
        self.findings.iter().any(is_error)
            || (strict && !(self.findings.is_empty() && self.unchecked.is_empty()))
    }

    /// Adds the report on another playbook of the same inventory.
    pub fn merge(&mut self, other: Self) {
        // These say that something has no effect, which one playbook that it has an effect in ends.
        let needs_both =
            |it: &Finding| matches!(it.code, Code::NeverWins | Code::UnreadFile | Code::Unused);
        let is_same = |a: &Finding, b: &Finding| {
            (a.code, a.origin, &a.variable) == (b.code, b.origin, &b.variable)
                && (needs_both(a) || a.message == b.message)
        };
        self.findings
            .retain(|own| !needs_both(own) || other.findings.iter().any(|it| is_same(own, it)));
        for finding in other.findings {
            match self.findings.iter_mut().find(|own| is_same(own, &finding)) {
                Some(own) => {
                    let all = std::mem::take(&mut own.hosts).into_iter().chain(finding.hosts);
                    own.hosts.extend(all.collect::<indexmap::IndexSet<_>>());
                }
                None if needs_both(&finding) => {}
                None => self.findings.push(finding),
            }
        }
        Finding::sort(&mut self.findings);
        for error in other.unchecked {
            if !self.unchecked.iter().any(|own| own.origin() == error.origin()) {
                self.unchecked.push(error);
            }
        }
    }
}
