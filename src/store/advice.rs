//! "Did you mean…?" for a variable that is missing.

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Scope;
use crate::error::Error;
use crate::value::{Origin, Value};

/// Each search goes through all of a host's names. Nobody reads the advice on more places than this.
const MOST_SEARCHES: usize = 1000;

/// The advice for each place that lacks a name, for work that meets it on host after host.
#[derive(Default)]
pub(crate) struct KnownAdvice(Mutex<HashMap<(Origin, String), Option<String>>>);

impl KnownAdvice {
    /// `error` with the hint that `search` gives it, or that it gave the first such error.
    pub fn add_to(&self, error: Error, search: impl FnOnce(Error) -> Error) -> Error {
        let Some(missing) = error.missing_variable() else { return error };
        let (key, mut known) = ((error.origin(), missing.to_owned()), self.0.lock());
        match known.get(&key) {
            Some(Some(hint)) => error.with_hint(hint),
            None if known.len() < MOST_SEARCHES => {
                let advised = search(error);
                known.insert(key, advised.hint().map(String::from));
                advised
            }
            _ => error,
        }
    }
}

impl Scope<'_> {
    /// `error` with the host, and with advice if a variable is missing.
    #[must_use]
    #[doc(hidden)]
    pub fn explained(&self, error: Error) -> Error {
        let error = self.concerning(error);
        match &self.snapshot().foresight {
            Some(walk) if walk.holds_back_effects && error.origin().is_known() => {
                walk.advice.add_to(error, |error| self.advised(error))
            }
            _ => self.advised(error),
        }
    }

    fn advised(&self, mut error: Error) -> Error {
        let Some(missing) = error.missing_variable().map(str::to_owned) else { return error };
        if missing.starts_with("ansible_") && self.vars.facts.is_empty() {
            error =
                error.with_hint("this host has no facts; gather them, or give them with --facts");
        }
        let written = self.joined_layers().flat_map(|layer| layer.vars.keys());
        let earlier = self.vars.underlay.as_map().into_iter().flat_map(|vars| vars.keys());
        let secret: Vec<&str> = self.secret_names().collect();
        let names = written.chain(earlier).filter_map(Value::as_str);
        let mut names: Vec<&str> = names.filter(|name| !secret.contains(name)).collect();
        for name in self.builtin_names() {
            names.push(name);
        }
        error.suggesting(&missing, names)
    }
}
