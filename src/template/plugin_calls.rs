//! Calls filters, tests and lookups, and keeps failures and secrets straight around them.

use std::borrow::Cow;

use super::access::is_host_map;
use super::calls::{Given, deferred, is_own_refusal};
use super::effects::ACTIONS;
use super::globals::{Range, is_blank};
use super::plugins::{FILTERS, Filter, Found, Input, LOOKUPS, Plugin, TESTS, Test};
use super::postponed::{Reads, holds_postponed};
use super::unsupported_calls::{self, blank_argument};
use super::{Runtime, withheld_if};
use crate::error::{Error, ErrorKind, PluginKind, Result};
use crate::python::{Args, downcast, unread};
use crate::value::{Kind, Value};

/// What the engine needs to know of a plugin, whatever its kind.
#[derive(Clone, Copy)]
struct Callee {
    kind: PluginKind,
    name: &'static str,
    input: Input,
    moves_secrets: bool,
}

impl Callee {
    fn new<F>(kind: PluginKind, plugin: &Plugin<F>) -> Self {
        Self { kind, name: plugin.name, input: plugin.input, moves_secrets: plugin.moves_secrets }
    }

    fn subject(self) -> String {
        format!("the {} '{}'", self.kind, self.name)
    }

    /// How far its arguments are settled for this input.
    fn input_for(self, value: &Value) -> Input {
        // To every other plugin a range is a list.
        let shows_object = matches!(self.name, "string" | "type_debug")
            && value.holds_internal()
            && !is_host_map(value);
        // To these, what an `if` without `else` leaves is not empty text.
        let sees_blank = matches!(
            (self.kind, self.name),
            (PluginKind::Test, "string") | (PluginKind::Filter, "int" | "float" | "type_debug")
        );
        if shows_object || (sees_blank && is_blank(value)) { Input::Anything } else { self.input }
    }
}

/// The lookups whose results hosts share, although they read files.
const FILE_LOOKUPS: [&str; 6] = ["csvfile", "file", "fileglob", "first_found", "ini", "unvault"];

type Run<'a> = &'a dyn Fn(&Value, Args) -> Result<Value>;

fn is_plain(value: &Value) -> bool {
    !value.holds_internal() && !value.holds_failure()
}

impl Runtime<'_> {
    pub(super) fn apply(&self, filter: &Filter, value: &Value, args: Args) -> Result<Value> {
        let run = |value: &Value, args: Args| (filter.run)(self, value, args);
        let current = || self.invoke(Callee::new(PluginKind::Filter, filter), value, args, &run);
        match self.older() {
            Some(older) => older.filter(filter, value, args, current),
            None => deferred(current()),
        }
    }

    /// A test's result, which is undefined if its input is.
    pub(super) fn check(&self, test: &Test, value: &Value, args: Args) -> Result<Value> {
        let run = |value: &Value, args: Args| (test.run)(self, value, args).map(Value::from);
        let current = || self.invoke(Callee::new(PluginKind::Test, test), value, args, &run);
        match self.older() {
            Some(older) => older.test(test, value, current),
            None => deferred(current()),
        }
    }

    /// A lookup's results as a list, or a `Failed` value if a term is undefined.
    pub(super) fn look_up(&self, name: &str, args: Args) -> Result<Value> {
        let lookup = match LOOKUPS.find(name, self.loader())? {
            Found::Native(lookup) => lookup,
            Found::Python(lookup) => return self.call_python(&lookup, None, args),
        };
        let run = |_: &Value, args: Args| {
            if let Some(older) = self.older() {
                older.check_lookup_flags(args)?;
            }
            if ACTIONS.contains(&lookup.name) {
                self.session.begin_action()?;
            }
            // In a run, the last item or attempt of the same task may have changed the file.
            if self.session.reader().is_some() && FILE_LOOKUPS.contains(&lookup.name) {
                self.mark_impure();
            }
            let names_secret =
                lookup.name == "vars" && args.positional.iter().any(Value::holds_secret);
            self.hiding_reads_if(names_secret, || (lookup.run)(self, args)).map(Value::from)
        };
        self.invoke(Callee::new(PluginKind::Lookup, lookup), &Value::NULL, args, &run)
    }

    /// Applies a filter as a template would. An undefined input gives a `Failed` value.
    pub fn filter(&self, name: &str, value: &Value, args: Args) -> Result<Value> {
        let filter = match FILTERS.find(name, self.loader())? {
            Found::Native(filter) => filter,
            Found::Python(filter) => return deferred(self.call_python(&filter, Some(value), args)),
        };
        self.for_plugin(self.session.nested(|| self.apply(filter, value, args))?)
    }

    pub fn test(&self, name: &str, value: &Value, args: Args) -> Result<bool> {
        self.truthy(&match TESTS.find(name, self.loader())? {
            Found::Native(test) => self.check(test, value, args)?,
            Found::Python(test) => self.call_python(&test, Some(value), args)?,
        })
    }

    /// Runs a lookup as `query` would.
    pub fn query(&self, name: &str, args: Args) -> Result<Vec<Value>> {
        Ok(self.iterate(&self.for_plugin(self.look_up(name, args)?)?)?.into_owned())
    }

    fn invoke(&self, callee: Callee, value: &Value, args: Args, run: Run) -> Result<Value> {
        if is_plain(value) && args.values().all(is_plain) {
            // With plain arguments, only the `vars` lookup can come upon a postponed item.
            let takes_postponed = callee.kind == PluginKind::Lookup && callee.name == "vars";
            return self.giving_postponed(takes_postponed, || {
                self.run_plugin(callee, value, args, run, None)
            });
        }
        let reads = Reads::of(callee.kind, callee.name, args);
        self.giving_postponed(reads.takes_postponed(), || {
            let may_meet_postponed = reads == Reads::SharedKeys
                || holds_postponed(value)
                || args.values().any(holds_postponed);
            if !may_meet_postponed {
                return self.settle_and_run(callee, value, args, run);
            }
            let (value, given) = self.as_far_as_read(reads, callee.name, value, args)?;
            self.settle_and_run(callee, &value, given.as_args(), run)
        })
    }

    /// For arguments that may hold failures, or objects such as `hostvars`.
    fn settle_and_run(&self, callee: Callee, value: &Value, args: Args, run: Run) -> Result<Value> {
        let is_lookup = callee.kind == PluginKind::Lookup;
        if !is_lookup {
            unsupported_calls::check(callee.name, value, args)?;
        }
        let input = callee.input_for(value);
        let (value, given) = match self.settled_arguments(input, value, args) {
            Ok(settled) => settled,
            Err(error) => return Ok(Value::failed(error)),
        };
        let mut failure_inside = None;
        if input == Input::Settled {
            let takes_blank = is_lookup || matches!(callee.name, "replace" | "format");
            if !takes_blank && args.values().any(is_blank) {
                return Err(blank_argument());
            }
            let mut all = [&value].into_iter().chain(given.as_args().values());
            failure_inside = all.find_map(|value| value.wholly_defined().err());
        }
        match failure_inside {
            // A lookup may have side effects, so it isn't tried with what is broken.
            Some(failure) if is_lookup || is_own_refusal(&failure) => Ok(Value::failed(failure)),
            _ => self.run_plugin(callee, &value, given.as_args(), run, failure_inside),
        }
    }

    fn settled_arguments(&self, input: Input, value: &Value, args: Args) -> Result<(Value, Given)> {
        let settle = |value: &Value| match input {
            Input::Settled => self.opened_throughout(value.defined()?),
            Input::Lazy if is_host_map(value) => Ok(value.clone()),
            Input::Shallow | Input::Lazy => self.opened(value.defined()?).map(Cow::into_owned),
            Input::Anything => Ok(value.clone()),
        };
        Ok((settle(value)?, Given::converted(args, settle)?))
    }

    /// `failure_inside` is one in the arguments of a plugin that needs them whole.
    fn run_plugin(
        &self,
        callee: Callee,
        value: &Value,
        args: Args,
        run: Run,
        failure_inside: Option<Error>,
    ) -> Result<Value> {
        self.charge(match value.kind() {
            Kind::List(items) => 1 + items.len() / 8,
            Kind::Str(text) => 1 + text.len() / 256,
            _ => 1,
        })?;
        let all = || args.values().chain([value]);
        let holds_secret = all().any(Value::holds_secret);
        let mut result = match self.once(callee.name, value, args, || run(value, args)) {
            Ok(result) => self.reached(result),
            Err(error) if error.kind() == ErrorKind::Undefined => Value::failed(error),
            Err(error) if error.kind() == ErrorKind::Limit || error.origin().line().is_some() => {
                return Err(error);
            }
            Err(error) => {
                let subject = callee.subject();
                return Err(withheld_if(holds_secret, error.context(&subject), &subject));
            }
        };
        if let Some(failure) = failure_inside
            && result.defined().is_ok()
        {
            return if result.holds_failure() {
                Ok(Value::failed(failure))
            } else {
                Err(unread(failure, &callee.subject()))
            };
        }
        // What is undefined is named after an argument or the input, never after an item in them.
        if result.holds_failure() && (value.is_secret() || args.values().any(Value::holds_secret)) {
            result = without_names(&result, &callee.subject());
        }
        if downcast::<Range>(&result).is_some() {
            result = self.opened(&result)?.into_owned();
        }
        let passes_through = matches!(callee.name, "default" | "d" | "ternary" | "mandatory");
        if !passes_through {
            result = self.distinct_from(result, all());
        }
        let secret = if callee.moves_secrets { all().any(Value::is_secret) } else { holds_secret };
        self.limits().admit(result.secret_if(secret))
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
