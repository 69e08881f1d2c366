//! Calls that can't be repeated at will, and the log that lets a second render do without them.

use std::collections::{BTreeMap, VecDeque};

use super::Runtime;
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::python::Args;
use crate::value::Value;

bitflags::bitflags! {
    /// What went into a result besides the variables, by any route.
    #[derive(Clone, Copy, Default, PartialEq)]
    pub(crate) struct Effects: u8 {
        /// Chance or the clock.
        const RANDOM = 1;
        /// A lookup that runs a command, fetches a URL or writes a file.
        const ACTION = 1 << 1;
        /// Such a lookup was held back, so the result is not the real one and must not be kept.
        const HELD_BACK = 1 << 2;
    }
}

/// The lookups that are an [`Effects::ACTION`].
pub(super) const ACTIONS: [&str; 4] = ["pipe", "lines", "url", "password"];

/// One call that had effects, and what it gave.
#[derive(Clone)]
pub(crate) struct Call {
    name: &'static str,
    /// The input, and then the arguments.
    arguments: Vec<Value>,
    result: Result<Value>,
    effects: Effects,
}

#[derive(Default)]
pub(super) struct CallLog {
    /// The calls of this render, whether they ran or were replayed.
    made: Vec<Call>,
    /// Those of an earlier render of the same template, which this one has yet to come to.
    to_replay: BTreeMap<&'static str, VecDeque<Call>>,
}

impl CallLog {
    fn next_if_same(&mut self, name: &str, input: &Value, args: Args) -> Option<Call> {
        let is_same = |call: &mut Call| call.arguments.iter().eq(arguments(input, args));
        self.to_replay.get_mut(name)?.pop_front_if(is_same)
    }
}

fn arguments<'a>(input: &'a Value, args: Args<'a>) -> impl Iterator<Item = &'a Value> {
    [input].into_iter().chain(args.values())
}

/// What stands for a result that is [`Effects::HELD_BACK`]. No template can catch a refusal.
pub(crate) fn held_back() -> Error {
    Error::new(ErrorKind::Refused, "a lookup waits until its value is read")
}

impl Runtime<'_> {
    /// Has this render take the results of an earlier one's calls, and not make them again.
    pub fn replay(&self, calls: Vec<Call>) {
        let mut log = self.calls.borrow_mut();
        for call in calls {
            log.to_replay.entry(call.name).or_default().push_back(call);
        }
    }

    /// The calls that a later render of the same template should [`replay`](Self::replay).
    pub fn take_calls(&self) -> Vec<Call> {
        let CallLog { mut made, to_replay } = self.calls.take();
        made.extend(to_replay.into_values().flatten());
        made
    }

    /// Makes a call, unless an earlier render has made it.
    pub(super) fn once(
        &self,
        name: &'static str,
        input: &Value,
        args: Args,
        run: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        let earlier = self.calls.borrow_mut().next_if_same(name, input, args);
        if let Some(call) = earlier {
            self.mark_impure();
            self.session.note(call.effects);
            let result = call.result.clone();
            self.calls.borrow_mut().made.push(call);
            return Ok(self.fresh(result?));
        }
        let (impure_before, made_before) =
            (self.impure_calls.get(), self.calls.borrow().made.len());
        let (result, effects) = self.session.watch(run);
        if effects.is_empty() {
            return result;
        }
        if self.session.holds_back_effects && effects.contains(Effects::RANDOM) {
            return Err(Error::unknown(Cause::WaitsForCall(format!("'{name}'"))));
        }
        self.session.note(effects);
        // Of `map('random')`, the log has each inner call.
        let is_innermost = self.calls.borrow().made.len() == made_before;
        let is_impure = self.impure_calls.get() > impure_before;
        if is_innermost && is_impure && !effects.contains(Effects::HELD_BACK) {
            let arguments = arguments(input, args).cloned().collect();
            let call = Call { name, arguments, result: result.clone(), effects };
            self.calls.borrow_mut().made.push(call);
        }
        result
    }

    /// Whether this is a walk of a playbook, which leaves some calls to a run.
    pub(crate) fn holds_back_effects(&self) -> bool {
        self.session.holds_back_effects
    }
}
