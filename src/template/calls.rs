//! Calls filters, tests, lookups, methods and functions, and keeps failures and secrets straight.

use std::borrow::Cow;
use std::cell::OnceCell;

use arcstr::ArcStr;

use super::access::{Method, Place, is_host_map, is_peer_map};
use super::doubts::{self, blank_argument};
use super::files::Blocks;
use super::globals::{DictType, Function, Joiner, Range, is_blank};
use super::loops::Pass;
use super::macros::Closure;
use super::mutation::MUTATING_METHODS;
use super::plugins::{
    Args, FILTERS, Filter, Input, LOOKUPS, Plugin, TESTS, Test, as_foreign, downcast,
};
use super::tree::{Argument, Expr};
use super::{Runtime, python, withheld_if};
use crate::error::{Error, ErrorKind, Result};
use crate::python::kind_of;
pub(super) use crate::python::unread;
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

    fn converted(args: Args, convert: impl Fn(&Value) -> Result<Value>) -> Result<Self> {
        Ok(Self {
            positional: args.positional.iter().map(&convert).collect::<Result<_>>()?,
            named: args
                .named
                .iter()
                .map(|(name, value)| Ok((name.clone(), convert(value)?)))
                .collect::<Result<_>>()?,
        })
    }
}

/// A failure inside a filter, a test or a call doesn't stop the template: it is the call's value.
pub(super) fn deferred(result: Result<Value>) -> Result<Value> {
    match result {
        Err(error) if !is_own_refusal(&error) => Ok(Value::failed(error)),
        other => other,
    }
}

/// `value` with the messages of the failures in it withheld.
fn without_names(value: &Value, subject: &str) -> Value {
    match value.kind() {
        Kind::Failed(error) => value.with_failure(withheld_if(true, error.clone(), subject)),
        _ if value.holds_failure() => value.map_children(|child| without_names(child, subject)),
        _ => value.clone(),
    }
}

/// Whether Ansible might have gone on, in which case nothing may hide the failure.
pub(super) fn is_own_refusal(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Refused | ErrorKind::Unsupported | ErrorKind::Limit | ErrorKind::Cycle
    )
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
                    given.named.push((name.clone(), evaluate(self, value)?))
                }
                Argument::Spread(values) => {
                    given.positional.extend_from_slice(&self.iterate(&self.operand(values)?)?)
                }
                Argument::SpreadNamed(values) => {
                    let values = self.operand(values)?;
                    let invalid =
                        || Error::template("what follows ** must be a map with text keys");
                    for (name, value) in
                        self.opened(values.defined()?)?.as_map().ok_or_else(invalid)?.iter()
                    {
                        let value = value.clone().secret_if(values.is_secret() || name.is_secret());
                        given.named.push((name.as_written().ok_or_else(invalid)?.clone(), value));
                    }
                }
            }
        }
        Ok(given)
    }

    /// An argument as far settled as a plugin wants it.
    fn prepared(&self, value: &Value, input: Input) -> Result<Value> {
        match input {
            Input::Settled => self.opened_throughout(value.defined()?),
            Input::Lazy if is_host_map(value) => Ok(value.clone()),
            Input::Shallow | Input::Lazy => self.opened(value.defined()?).map(Cow::into_owned),
            Input::Anything => Ok(value.clone()),
        }
    }

    fn invoke<F>(
        &self,
        (kind, plugin): (&str, &Plugin<F>),
        value: &Value,
        args: Args,
        run: impl FnOnce(&Value, Args) -> Result<Value>,
    ) -> Result<Value> {
        let (prepared, mut failure_inside) = (OnceCell::new(), None);
        let is_plain = |value: &Value| !value.holds_internal() && !value.holds_failure();
        let (value, args) = if is_plain(value) && args.values().all(is_plain) {
            (value, args)
        } else {
            // These two show a range for what it is. To every other plugin it is a list.
            let shows_range = matches!(plugin.name, "string" | "type_debug")
                && value.holds_internal()
                && !is_host_map(value);
            // To these, what an `if` without `else` leaves is not empty text.
            let sees_blank = matches!(
                (kind, plugin.name),
                ("test", "string") | ("filter", "int" | "float" | "type_debug")
            ) && is_blank(value);
            doubts::refusal(plugin.name, value, args)
                .filter(|_| kind != "lookup")
                .map_or(Ok(()), Err)?;
            let input = if shows_range || sees_blank { Input::Anything } else { plugin.input };
            let prepare = |value: &Value| self.prepared(value, input);
            let (value, given) = match prepare(value)
                .and_then(|value| Ok((value, Given::converted(args, prepare)?)))
            {
                Ok(both) => prepared.get_or_init(|| both),
                Err(error) => return Ok(Value::failed(error)),
            };
            if input == Input::Settled {
                if kind != "lookup"
                    && !matches!(plugin.name, "replace" | "format")
                    && args.values().any(is_blank)
                {
                    return Err(blank_argument());
                }
                let mut all = [value].into_iter().chain(given.as_args().values());
                failure_inside = all.find_map(|value| value.wholly_defined().err());
            }
            // A lookup may have side effects, so it isn't tried with what is broken.
            if let Some(failure) =
                failure_inside.take_if(|failure| kind == "lookup" || is_own_refusal(failure))
            {
                return Ok(Value::failed(failure));
            }
            (value, given.as_args())
        };
        self.charge(
            1 + value
                .as_list()
                .map_or_else(|| value.as_str().map_or(0, str::len) / 256, |items| items.len() / 8),
        )?;
        let all = || args.values().chain([value]);
        let holds_secret = all().any(Value::holds_secret);
        let subject = || format!("the {kind} '{}'", plugin.name);
        let mut result = run(value, args).or_else(|error| match error.kind() {
            ErrorKind::Undefined => Ok(Value::failed(error)),
            ErrorKind::Limit => Err(error),
            _ if error.origin().line().is_some() => Err(error),
            _ => Err(withheld_if(holds_secret, error.context(subject()), &subject())),
        })?;
        if let Some(failure) = failure_inside.filter(|_| result.defined().is_ok()) {
            return if result.holds_failure() {
                Ok(Value::failed(failure))
            } else {
                Err(unread(failure, &subject()))
            };
        }
        // What is undefined is named after an argument or the input, never after an item in them.
        if result.holds_failure() && (value.is_secret() || args.values().any(Value::holds_secret)) {
            result = without_names(&result, &subject());
        }
        if downcast::<Range>(&result).is_some() {
            result = self.opened(&result)?.into_owned();
        }
        let secret = if plugin.moves_secrets { all().any(Value::is_secret) } else { holds_secret };
        let passes_through = matches!(plugin.name, "default" | "d" | "ternary" | "mandatory");
        let result = if passes_through { result } else { self.distinct_from(result, all()) };
        self.limits().admit(result.secret_if(secret))
    }

    pub(super) fn apply(&self, filter: &Filter, value: &Value, args: Args) -> Result<Value> {
        deferred(
            self.invoke(("filter", filter), value, args, |value, args| {
                (filter.run)(self, value, args)
            }),
        )
    }

    /// A test's result, which is undefined if its input is.
    pub(super) fn check(&self, test: &Test, value: &Value, args: Args) -> Result<Value> {
        deferred(self.invoke(("test", test), value, args, |value, args| {
            (test.run)(self, value, args).map(Value::from)
        }))
    }

    /// Applies a filter as a template would. An undefined input gives a `Failed` value.
    pub fn filter(&self, name: &str, value: &Value, args: Args) -> Result<Value> {
        let filter = FILTERS.find(name, self.loader())?;
        self.session.nested(|| self.apply(filter, value, args))
    }

    pub fn test(&self, name: &str, value: &Value, args: Args) -> Result<bool> {
        self.truthy(&self.check(TESTS.find(name, self.loader())?, value, args)?)
    }

    /// Runs a lookup as `query` would.
    pub fn query(&self, name: &str, args: Args) -> Result<Vec<Value>> {
        Ok(self.iterate(&self.look_up(name, args)?)?.into_owned())
    }

    /// A lookup's results as a list, or a `Failed` value if a term is undefined.
    pub(super) fn look_up(&self, name: &str, args: Args) -> Result<Value> {
        let lookup = LOOKUPS.find(name, self.loader())?;
        self.invoke(("lookup", lookup), &Value::NULL, args, |_, args| {
            (lookup.run)(self, args).map(Value::from)
        })
    }

    pub(super) fn call_expr(&self, callee: &Expr, given: Given) -> Result<Value> {
        let result = match callee {
            Expr::Attribute(receiver, name) => self.call_method(
                self.place(receiver)?,
                name.as_str().unwrap_or_default(),
                given.as_args(),
            ),
            _ => self.call(&self.value(callee)?, given.as_args()),
        };
        // A call that a failed argument kept from running may have been meant to change something.
        deferred(
            result.and_then(|value| {
                value.defined().err().filter(is_own_refusal).map_or(Ok(value), Err)
            }),
        )
    }

    pub(super) fn call(&self, callee: &Value, args: Args) -> Result<Value> {
        if callee.defined().is_err() {
            return Ok(callee.clone());
        }
        if let Some(function) = downcast::<Function>(callee) {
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

    pub(super) fn call_method(&self, receiver: Place, name: &str, args: Args) -> Result<Value> {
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
        let whole_is_secret = receiver.value.is_secret();
        match (name, args.positional) {
            _ if !is_container => {}
            _ if MUTATING_METHODS.contains(&name) => {
                return self.mutate(&self.force(receiver), name, args);
            }
            ("get", [key, fallback @ ..]) if fallback.len() < 2 && args.named.is_empty() => {
                let found = self.child(&receiver, &super::expression::as_key(key.clone())?)?;
                if found.is_none() {
                    self.observe(&receiver);
                }
                let found = found.map(|child| self.force(child)).or(fallback.first().cloned());
                return Ok(found
                    .unwrap_or_default()
                    .secret_if(whole_is_secret || key.holds_secret()));
            }
            ("keys", []) if args.named.is_empty() => {
                self.observe(&receiver);
                return Ok(Value::from(self.iterate(&self.current(&receiver.value))?.into_owned())
                    .secret_if(whole_is_secret));
            }
            _ => {}
        }
        if name != "format" && args.values().any(is_blank) {
            return Err(blank_argument());
        }
        let receiver = match (name, self.force(receiver)) {
            ("copy", receiver) => self.copied(receiver)?,
            ("items" | "values", receiver) => self.frozen(self.passed(receiver)?)?,
            (_, receiver) => self.frozen(receiver)?,
        };
        let stops_at_failure = matches!(name, "items" | "values") && !is_peer_map(&receiver);
        let receiver = self.opened(&receiver)?;
        if stops_at_failure
            && let Some(failed) = receiver.children().find(|item| item.defined().is_err())
        {
            return Ok(failed.clone());
        }
        let given = Given::converted(args, |value| {
            let value = self.frozen(value.clone())?;
            if value.holds_internal() { self.settle(&value) } else { Ok(value) }
        })?;
        let holds_secret = given.as_args().values().chain([&*receiver]).any(Value::holds_secret);
        self.charge(receiver.weight() / 256)?;
        let result = python::call_method(self, &receiver, name, given.as_args())
            .map_err(|error| withheld_if(holds_secret, error, &format!("the method '{name}'")))?;
        let secret = if matches!(name, "values" | "items" | "copy") {
            whole_is_secret
        } else {
            holds_secret
        };
        Ok(self.distinct_from(result, [&*receiver]).secret_if(secret))
    }
}
