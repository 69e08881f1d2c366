//! What a thread has worked out about long lists.
//!
//! Every host may ask where it stands in one group, or sort that group first. Those renders differ
//! by host and can't be shared whole, but the work on the list is the same each time.

use arcstr::ArcStr;
use foldhash::HashMap;

use super::Runtime;
use super::access::is_all_hosts;
use super::plugins::{FILTERS, TESTS};
use crate::error::Result;
use crate::python::{self, Args};
use crate::value::Value;

/// A shorter list is quicker to go through again.
const FEWEST_ITEMS: usize = 64;
/// How many lists, and how many results, are remembered.
const MOST_REMEMBERED: usize = 32;
/// An index costs about as much as this many searches.
const SEARCHES_BEFORE_INDEX: usize = 4;

/// In both, the one that was used last comes last.
#[derive(Default)]
pub(super) struct LongLists {
    searched: Vec<Searched>,
    results: Vec<Remembered>,
}

struct Searched {
    list: Value,
    searches: usize,
    /// Where each text first stands, once that has been worth working out.
    positions: HashMap<ArcStr, usize>,
}

struct Remembered {
    operation: &'static str,
    list: Value,
    positional: Vec<Value>,
    named: Vec<(ArcStr, Value)>,
    result: Value,
}

impl Remembered {
    fn is_of(&self, operation: &str, list: &Value, args: Args) -> bool {
        let names = |named: &[(ArcStr, Value)]| -> Vec<ArcStr> {
            named.iter().map(|(name, _)| name.clone()).collect()
        };
        let earlier = Args { positional: &self.positional, named: &self.named };
        self.list.address() == list.address()
            && self.operation == operation
            && self.list.is_identical(list)
            && self.positional.len() == args.positional.len()
            && names(&self.named) == names(args.named)
            && earlier.values().zip(args.values()).all(|(a, b)| a.is_identical(b))
    }
}

impl LongLists {
    fn position(&mut self, list: &Value, text: &str) -> Option<usize> {
        let known = self.searched.iter().position(|known| known.list.address() == list.address());
        let entry = match known {
            Some(at) => self.searched.remove(at),
            None => Searched { list: list.clone(), searches: 0, positions: HashMap::default() },
        };
        let entry = push_latest(&mut self.searched, entry);
        entry.searches += 1;
        if entry.searches < SEARCHES_BEFORE_INDEX {
            return list.children().position(|item| item.as_str() == Some(text));
        }
        if entry.searches == SEARCHES_BEFORE_INDEX {
            for (position, item) in list.children().enumerate() {
                if let Some(item) = item.as_written() {
                    entry.positions.entry(item.clone()).or_insert(position);
                }
            }
        }
        entry.positions.get(text).copied()
    }

    fn recall(&mut self, operation: &str, list: &Value, args: Args) -> Option<Value> {
        let at = self.results.iter().rposition(|known| known.is_of(operation, list, args))?;
        let entry = self.results.remove(at);
        Some(push_latest(&mut self.results, entry).result.clone())
    }
}

fn push_latest<T>(entries: &mut Vec<T>, latest: T) -> &mut T {
    if entries.len() == MOST_REMEMBERED {
        entries.remove(0);
    }
    entries.push_mut(latest)
}

/// Whether it is data through and through, so that reading it renders nothing and can't fail.
fn is_data(value: &Value) -> bool {
    !value.is_pending() && !value.holds_internal() && !value.holds_failure()
}

#[inline]
fn is_long_list(value: &Value) -> bool {
    value.as_list().is_some_and(|items| items.len() >= FEWEST_ITEMS) && is_data(value)
}

impl Runtime<'_> {
    /// Python's `item in container`.
    pub fn is_in(&self, item: &Value, container: &Value) -> Result<bool> {
        match item.as_str() {
            Some(text) if is_long_list(container) => {
                Ok(self.session.long_lists.borrow_mut().position(container, text).is_some())
            }
            _ => python::contains(container, item),
        }
    }

    /// `list.index(text)`. `None` leaves the call, or its error, to the method itself.
    pub(super) fn index_in_long_list(&self, list: &Value, args: Args) -> Option<usize> {
        let ([wanted], []) = (args.positional, args.named) else { return None };
        if !is_long_list(list) {
            return None;
        }
        self.session.long_lists.borrow_mut().position(list, wanted.as_str()?)
    }

    /// What a filter or an operator makes of `input`: an earlier result, or else that of `work`.
    #[inline]
    pub(super) fn remembering(
        &self,
        operation: &'static str,
        input: &Value,
        args: Args,
        work: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        if !is_long_list(input) || !self.may_remember(args) {
            return work();
        }
        if let Some(result) = self.session.long_lists.borrow_mut().recall(operation, input, args) {
            return Ok(result);
        }
        let impure_before = self.impure_calls.get();
        let (result, effects) = self.session.watch(work);
        self.session.note(effects);
        let result = result?;
        let is_repeatable = effects.is_empty()
            && self.impure_calls.get() == impure_before
            && !self.tainted.get()
            && !self.shows_identity.get();
        if is_repeatable && is_data(&result) {
            let entry = Remembered {
                operation,
                list: input.clone(),
                positional: args.positional.to_vec(),
                named: args.named.to_vec(),
                result: result.clone(),
            };
            push_latest(&mut self.session.long_lists.borrow_mut().results, entry);
        }
        Ok(result)
    }

    fn may_remember(&self, args: Args) -> bool {
        // What is read through `hostvars` is the same whoever asks. A Python filter, which `map`
        // may call, can read the host's own variables.
        args.values().all(|argument| is_data(argument) || is_all_hosts(argument))
            && !args.values().any(|argument| self.names_python_plugin(argument))
            && !self.session.traces
            && !self.tracks_identities()
    }

    fn names_python_plugin(&self, argument: &Value) -> bool {
        let Some(name) = argument.as_str() else { return false };
        FILTERS.runs_in_python(name, self.loader()) || TESTS.runs_in_python(name, self.loader())
    }
}
