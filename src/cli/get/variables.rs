//! What `get` reads of a host, with or without a playbook.

use arcstr::ArcStr;
use kkvars::store::{Resolved, Scope};
use kkvars::{Error, Map, Result, Value, VarPath, View};

#[derive(Clone, Copy)]
pub enum Variables<'a> {
    Plain(&'a Scope<'a>),
    /// With the view's latest scope.
    InPlaybook(&'a View, &'a Scope<'a>),
}

impl<'a> Variables<'a> {
    pub fn host(self) -> &'a str {
        match self {
            Self::Plain(scope) => scope.snapshot().inventory().name(scope.host()),
            Self::InPlaybook(view, _) => view.name(),
        }
    }

    pub fn get(self, path: &VarPath) -> Result<Value> {
        match self {
            Self::Plain(scope) => scope.get(path),
            Self::InPlaybook(view, latest) => view.get_from(latest, path),
        }
    }

    pub fn names(self) -> Result<Vec<ArcStr>> {
        match self {
            Self::Plain(scope) => Ok(scope.names()),
            Self::InPlaybook(view, _) => view.names(),
        }
    }

    pub fn all(self) -> Result<Resolved> {
        match self {
            Self::Plain(scope) => Ok(scope.marked_variables()),
            Self::InPlaybook(view, latest) => view.variables_from(latest),
        }
    }

    pub fn raw(self) -> Result<Map> {
        match self {
            Self::Plain(scope) => Ok(scope.raw_variables()),
            Self::InPlaybook(view, _) => view.raw_variables(),
        }
    }

    pub fn explained(self, failure: Error) -> Error {
        match self {
            Self::Plain(scope) => scope.explained(failure),
            Self::InPlaybook(..) => failure,
        }
    }
}
