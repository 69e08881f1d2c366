//! Yes, no, or only a run can tell.

use crate::error::{Cause, Error, Result};
use crate::flow::keywords::within;
use crate::playbook::Task;
use crate::store::Scope;
use crate::value::{Value, python};

/// Whether something happens in a run.
#[derive(Clone, Debug)]
pub(crate) enum Certainty {
    Will,
    Wont,
    /// The error names what it waits for.
    May(Error),
}

impl Certainty {
    /// Whether all of `conditions` hold. One that is false settles it, even after an unknown one.
    /// `name` is their keyword.
    pub fn of_conditions<'v>(
        scope: &Scope,
        conditions: impl IntoIterator<Item = &'v Value>,
        name: &str,
    ) -> Result<Self> {
        let mut all = Self::Will;
        for condition in conditions {
            match scope.condition(condition) {
                Ok(true) => {}
                Ok(false) => return Ok(Self::Wont),
                Err(error) if error.is_unknown() => all = all.and(&Self::May(error.without_host())),
                Err(error) => return Err(within(error, name, condition)),
            }
        }
        Ok(all)
    }

    pub fn is_will(&self) -> bool {
        matches!(self, Self::Will)
    }

    pub fn is_wont(&self) -> bool {
        matches!(self, Self::Wont)
    }

    /// What it waits for, if only a run can tell.
    pub fn doubt(&self) -> Option<&Error> {
        match self {
            Self::May(why) => Some(why),
            Self::Will | Self::Wont => None,
        }
    }

    pub fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Will, _) | (_, Self::Wont) => other.clone(),
            _ => self.clone(),
        }
    }

    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Wont, _) | (_, Self::Will) => other.clone(),
            _ => self.clone(),
        }
    }

    pub fn negated(&self) -> Self {
        match self {
            Self::Will => Self::Wont,
            Self::Wont => Self::Will,
            Self::May(_) => self.clone(),
        }
    }
}

/// The unknown that stands for how `task` ends.
pub(super) fn result_of(task: &Task) -> Error {
    Error::unknown(Cause::WaitsForTask { name: shown_name(task), origin: task.origin })
}

/// The unknown that stands for what `task` would have done without `fault`.
pub(super) fn after_fault(task: &Task, fault: &Error) -> Error {
    result_of(task).with_hint(format!("that task fails: {}", fault.message()))
}

pub(super) fn fails_on_purpose(task: &Task) -> Error {
    Error::invalid(format!("the task '{}' is sure to fail", shown_name(task))).at(task.origin)
}

/// The unknown that stands for what `task` sets only if `why` turns out so.
pub(super) fn maybe_set_by(task: &Task, why: &Error) -> Error {
    // Starting again from the cause keeps a long chain of such tasks out of the message.
    let root = why.cause().cloned().map_or_else(|| why.clone(), Error::unknown);
    root.context(format_args!("the task '{}' may set it", shown_name(task))).at(task.origin)
}

fn shown_name(task: &Task) -> String {
    if python::truthy(&task.name) { task.name.shown() } else { task.call.module.shown() }
}
