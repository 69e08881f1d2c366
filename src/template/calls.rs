//! Calls functions, macros and methods.

use arcstr::ArcStr;

use super::access::{LazyValue, Method, is_host_map, is_peer_map};
use super::expression::as_key;
use super::files::Blocks;
use super::globals::{self, DictType, Function, Joiner, Range, is_blank};
use super::loops::Pass;
use super::macros::Closure;
use super::mutation::MUTATING_METHODS;
use super::older;
use super::tree::{Argument, Expr};
use super::unsupported_calls::blank_argument;
use super::{Runtime, withheld_if};
use crate::error::{Error, ErrorKind, Result};

use crate::python::{self, Args, as_foreign, downcast, kind_of};
use crate::value::{Kind, Map, Value};

/// Evaluated arguments.
#[derive(Default)]
pub(super) struct Given {
    pub positional: Vec<Value>,
    pub named: Vec<(ArcStr, Value)>,
}

impl Given {
    pub fn as_args(&self) -> Args<'_> {
        Args { positional: &self.positional, named: &self.named }
    }

    pub fn converted(args: Args, convert: impl Fn(&Value) -> Result<Value>) -> Result<Self> {
        let positional = args.positional.iter().map(&convert).collect::<Result<_>>()?;
        let mut named = Vec::with_capacity(args.named.len());
        for (name, value) in args.named {
            named.push((name.clone(), convert(value)?));
        }
        Ok(Self { positional, named })
    }
}

/// A failure inside a filter, a test or a call doesn't stop the template: it is the call's value.
pub(super) fn deferred(result: Result<Value>) -> Result<Value> {
    match result {
        Err(error) if !is_own_refusal(&error) => Ok(Value::failed(error)),
        other => other,
    }
}

/// Whether Ansible might have gone on, in which case nothing may hide the failure.
pub(super) fn is_own_refusal(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Refused | ErrorKind::Unsupported | ErrorKind::Limit | ErrorKind::Cycle
    )
}

/// A call that an unknown stopped may change something in a run, so nothing after it is known.
fn check_no_change_is_lost(callee: &Expr, result: &Result<Value>) -> Result<()> {
    let failure = match result {
        Ok(value) => value.defined().err(),
        Err(error) => Some(error.clone()),
    };
    let Some(unknown) = failure.filter(Error::is_unknown) else { return Ok(()) };
    let may_change_something = match callee {
        Expr::Attribute(_, name) => MUTATING_METHODS.contains(&&*name.text()),
        // A macro, or a method under another name.
        Expr::Name(name) => globals::find(name).is_none(),
        _ => true,
    };
    if may_change_something { Err(unknown) } else { Ok(()) }
}

impl Runtime<'_> {
    pub(super) fn arguments(
        &self,
        arguments: &[Argument],
        evaluate: fn(&Self, &Expr) -> Result<Value>,
    ) -> Result<Given> {
        let mut given = Given::default();
        for argument in arguments {
            match argument {
                Argument::Positional(value) => given.positional.push(evaluate(self, value)?),
                Argument::Named(name, value) => {
                    given.named.push((name.clone(), evaluate(self, value)?));
                }
                Argument::Spread(values) => {
                    for item in self.iterate(&self.frozen_value(values)?)?.iter() {
                        given.positional.push(self.reached(item.clone()));
                    }
                }
                Argument::SpreadNamed(values) => {
                    self.spread_named(&self.frozen_value(values)?, &mut given)?;
                }
            }
        }
        Ok(given)
    }

    fn spread_named(&self, values: &Value, given: &mut Given) -> Result<()> {
        let invalid = || Error::template("what follows ** must be a map with text keys");
        let opened = self.opened(values.defined()?)?;
        for (name, value) in opened.as_map().ok_or_else(invalid)?.iter() {
            let secret = values.is_secret() || name.is_secret();
            let name = name.as_written().ok_or_else(invalid)?;
            given.named.push((name.clone(), self.reached(value.clone()).secret_if(secret)));
        }
        Ok(())
    }

    pub(super) fn call_expr(&self, callee: &Expr, given: Given) -> Result<Value> {
        match self.older() {
            Some(older) => older.call(callee, given.as_args()),
            None => {
                let result = self.invoke_expr(callee, given.as_args());
                check_no_change_is_lost(callee, &result)?;
                deferred(result)
            }
        }
    }

    pub(super) fn invoke_expr(&self, callee: &Expr, args: Args) -> Result<Value> {
        let result = match callee {
            Expr::Attribute(receiver, name) => {
                let name = name.as_str().unwrap_or_default();
                self.call_method(self.lazy(receiver)?, name, args)
            }
            _ => self.call(&self.value(callee)?, args),
        };
        // A call that a failed argument kept from running may have been meant to change something.
        if let Ok(Kind::Failed(error)) = result.as_ref().map(Value::kind)
            && is_own_refusal(error)
        {
            return Err(error.clone());
        }
        result
    }

    fn call(&self, callee: &Value, args: Args) -> Result<Value> {
        if callee.defined().is_err() {
            Ok(callee.clone())
        } else if let Some(function) = downcast::<Function>(callee) {
            function.call(self, args)
        } else if let Some(closure) = downcast::<Closure>(callee) {
            closure.call(self, args)
        } else if let Some(dict) = downcast::<DictType>(callee) {
            dict.call(self, args)
        } else if let Some(method) = downcast::<Method>(callee) {
            method.call(self, args)
        } else if let Some(pass) = downcast::<Pass>(callee) {
            pass.recurse(self, args)
        } else if let Some(joiner) = downcast::<Joiner>(callee) {
            Ok(joiner.call())
        } else if let Some(blocks) = downcast::<Blocks>(callee) {
            blocks.call(self, "")
        } else {
            Err(Error::template(format!("{} can't be called", kind_of(callee))))
        }
    }

    pub(super) fn call_method(&self, receiver: LazyValue, name: &str, args: Args) -> Result<Value> {
        if let Some(result) = self.call_on_object(&receiver.value, name, args) {
            return Ok(result?.secret_if(receiver.value.is_secret()));
        }
        if receiver.value.defined().is_err() || !self.has_method(&receiver.value, name) {
            return self.call(&self.force(self.step(receiver, &name.into(), true)?), args);
        }
        if let Some(failed) = args.values().find(|value| value.defined().is_err()) {
            return Ok(failed.clone());
        }
        let is_container = matches!(receiver.value.kind(), Kind::List(_) | Kind::Map(_))
            || is_host_map(&receiver.value);
        match (name, args.positional, args.named) {
            ("format", ..) if !is_container && self.older().is_some() => {
                let pattern = receiver.value.clone();
                Ok(older::formatted(self.call_on_data(receiver, name, args)?, &pattern, args))
            }
            _ if !is_container => self.call_on_data(receiver, name, args),
            _ if MUTATING_METHODS.contains(&name) => self.mutate(&self.force(receiver), name, args),
            ("get", [key], []) => self.get(&receiver, key, &Value::NULL),
            ("get", [key, fallback], []) => self.get(&receiver, key, fallback),
            ("keys", [], []) => {
                self.observe(&receiver);
                let keys = self.iterate(&self.current(&receiver.value))?.into_owned();
                Ok(Value::from(keys).secret_if(receiver.value.is_secret()))
            }
            _ => self.call_on_data(receiver, name, args),
        }
    }

    /// Calls a method of an object that isn't data. `None` means that there is no such method.
    fn call_on_object(&self, object: &Value, name: &str, args: Args) -> Option<Result<Value>> {
        let foreign = as_foreign(object)?;
        match name {
            _ if let Some(blocks) = downcast::<Blocks>(object) => Some(blocks.call(self, name)),
            "changed" if let Some(pass) = downcast::<Pass>(object) => {
                Some(pass.changed(self, args))
            }
            "index" | "count" if let Some(range) = downcast::<Range>(object) => {
                Some(range.search(self, name, args))
            }
            "fromkeys" if downcast::<DictType>(object).is_some() => {
                Some(self.call_method(Value::from(Map::new()).into(), name, args))
            }
            _ => foreign.call_method(name, args),
        }
    }

    /// `map.get(key, fallback)`, which renders no other key.
    fn get(&self, map: &LazyValue, key: &Value, fallback: &Value) -> Result<Value> {
        let key = as_key(self.completed(key.clone())?)?;
        let found = match self.child(map, &key)? {
            Some(child) => self.force(child),
            None => {
                self.observe(map);
                fallback.clone()
            }
        };
        Ok(found.secret_if(map.value.is_secret() || key.holds_secret()))
    }

    /// Calls one of Python's own methods.
    fn call_on_data(&self, receiver: LazyValue, name: &str, args: Args) -> Result<Value> {
        if name != "format" && args.values().any(is_blank) {
            return Err(blank_argument());
        }
        let receiver = self.force(receiver);
        let whole_is_secret = receiver.is_secret();
        let lists_items = matches!(name, "items" | "values");
        let only_moves_items = lists_items || name == "copy";
        let receiver = match name {
            "copy" => self.copied(receiver)?,
            _ if lists_items => self.frozen(self.passed(receiver)?)?,
            _ => self.completed(self.frozen(receiver)?)?,
        };
        let stops_at_failure = lists_items && !is_peer_map(&receiver);
        let receiver = self.giving_postponed(only_moves_items, || self.opened(&receiver))?;
        if stops_at_failure
            && let Some(failed) = receiver.children().find(|item| item.defined().is_err())
        {
            return Ok(failed.clone());
        }
        let given = Given::converted(args, |value| {
            let value = self.completed(self.frozen(value.clone())?)?;
            if value.holds_internal() { self.settle(&value) } else { Ok(value) }
        })?;
        let holds_secret =
            receiver.holds_secret() || given.as_args().values().any(Value::holds_secret);
        self.charge(receiver.weight() / 256)?;
        if name == "index"
            && let Some(position) = self.index_in_long_list(&receiver, given.as_args())
        {
            return Ok(Value::from(position).secret_if(holds_secret));
        }
        let result = python::call_method(self, &receiver, name, given.as_args())
            .map_err(|error| withheld_if(holds_secret, error, &format!("the method '{name}'")))?;
        let secret = if only_moves_items { whole_is_secret } else { holds_secret };
        Ok(self.distinct_from(result, [&*receiver]).secret_if(secret))
    }
}
