//! Before 2.19 a filter, a test or a call that fails stops the template, so no later `default`
//! makes up for it. A few of them also gave other answers.

use super::{Conversion, Older, not_followed};
use crate::error::{Error, ErrorKind, Result};
use crate::python::Args;
use crate::template::builtin_name;
use crate::template::plugins::{Filter, Input, Test};
use crate::template::tree::Expr;
use crate::value::{Kind, Value};

/// The text that these give is never converted.
const TEXT_FILTERS: [&str; 5] = ["string", "to_json", "to_nice_json", "to_yaml", "to_nice_yaml"];

/// These give an undefined value when they find nothing.
const PICKING_FILTERS: [&str; 5] = ["attr", "extract", "first", "last", "random"];

/// These only ask for a value's type, so they are false for an undefined one.
#[rustfmt::skip]
const TYPE_TESTS: [&str; 11] = [
    "boolean", "false", "float", "integer", "mapping", "none", "number", "sameas", "sequence",
    "string", "true",
];

fn is_undefined(value: &Value) -> bool {
    matches!(value.kind(), Kind::Failed(error) if error.kind() == ErrorKind::Undefined)
}

/// Whether it is what a map's `keys`, `values` or `items` gives, which prints as no list does.
pub(in crate::template) fn is_view(value: &Value) -> bool {
    value.is_verbatim() && value.as_list().is_some()
}

pub(super) fn view_as_text() -> Error {
    not_followed("a map's keys(), values() or items() as text").with_hint("add '| list'")
}

/// Raises a failed result. Ansible passes over an undefined argument that it has no use for.
fn raised(result: Result<Value>, args: Args) -> Result<Value> {
    match result.and_then(|value| value.defined().cloned()) {
        Err(error) if args.values().any(Value::holds_failure) => {
            Err(error.context("in an argument"))
        }
        other => other,
    }
}

impl Older<'_, '_> {
    /// What `filter` gives, where `current` is how 2.19 works it out.
    pub(in crate::template) fn filter(
        self,
        filter: &Filter,
        input: &Value,
        args: Args,
        current: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        if let Some(result) = self.changed_filter(filter.name, input, args)? {
            return Ok(result.secret_if(input.is_secret()));
        }
        if filter.name == "string" && is_view(input) {
            return Err(view_as_text());
        }
        if filter.input != Input::Anything {
            input.defined()?;
        }
        let may_find_nothing = filter.input == Input::Anything
            || PICKING_FILTERS.contains(&filter.name)
            || (matches!(filter.name, "min" | "max") && !self.runtime.truthy(input)?);
        let result = match current() {
            Ok(nothing) if may_find_nothing && is_undefined(&nothing) => return Ok(nothing),
            result => raised(result, args)?,
        };
        if TEXT_FILTERS.contains(&filter.name) {
            Ok(result.verbatim_if(true))
        } else if filter.input == Input::Anything || (filter.moves_secrets && !is_view(&result)) {
            Ok(result)
        } else {
            Ok(result.verbatim_if(false))
        }
    }

    /// The answer of a filter that 2.19 changed, where it differs.
    fn changed_filter(self, name: &str, input: &Value, args: Args) -> Result<Option<Value>> {
        Ok(match name {
            "bool" if input.is_null() => Some(Value::NULL),
            "items" if is_undefined(input) => Some(Vec::new().into()),
            "type_debug" if is_undefined(input) => Some("AnsibleUndefined".into()),
            "type_debug" if is_view(input) => return Err(view_as_text()),
            "type_debug" if input.is_verbatim() => Some("NativeJinjaText".into()),
            "type_debug" if input.is_trusted() => Some("AnsibleUnicode".into()),
            // Any true value turns its `boolean` on.
            "default" | "d" => {
                let [fallback, Some(boolean)] = args.bind(["default_value", "boolean"])? else {
                    return Ok(None);
                };
                let is_missing = is_undefined(input)
                    || (self.runtime.truthy(boolean)? && !self.runtime.truthy(input)?);
                Some(if is_missing {
                    fallback.cloned().unwrap_or("".into())
                } else {
                    input.clone()
                })
            }
            "b64encode" | "b64decode" if args.keyword("urlsafe").is_some() => {
                return Err(Error::template(format!("'{name}' has no 'urlsafe' before 2.19")));
            }
            _ => None,
        })
    }

    /// What `test` gives, where `current` is how 2.19 works it out.
    pub(in crate::template) fn test(
        self,
        test: &Test,
        input: &Value,
        current: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        let claims_to_be = matches!(test.name, "callable" | "escaped");
        if is_undefined(input) && (claims_to_be || TYPE_TESTS.contains(&test.name)) {
            return Ok(Value::from(claims_to_be).secret_if(input.is_secret()));
        }
        let result = current()?.defined()?.clone();
        // It gives the result's own field, whatever that is.
        if let ("skip" | "skipped", Some(field)) = (test.name, input.get("skipped")) {
            return Ok(field.clone().secret_if(input.is_secret()));
        }
        if matches!(test.name, "filter" | "test") && result.as_bool() == Some(false) {
            return Err(not_followed(&format!("'is {}' of a name that is none", test.name)));
        }
        Ok(result)
    }

    /// What a call of a function, a macro or a method gives.
    pub(in crate::template) fn call(self, callee: &Expr, args: Args) -> Result<Value> {
        let runtime = self.runtime;
        match callee {
            Expr::Name(name) if name == "undef" => match runtime.invoke_expr(callee, args) {
                Err(error) if error.kind() == ErrorKind::Undefined => Ok(Value::failed(error)),
                other => other,
            },
            Expr::Name(name) if matches!(name.as_str(), "lookup" | "query" | "q") => {
                self.lookup(callee, args, name != "lookup")
            }
            // The fallback may be undefined, and is then only an error where it is used.
            Expr::Attribute(_, name)
                if name.as_str() == Some("get")
                    && let [key, fallback] = args.positional
                    && is_undefined(fallback) =>
            {
                let marker = Value::new(Kind::Omit);
                let asked = [key.clone(), marker.clone()];
                let found = raised(runtime.invoke_expr(callee, Args::positional(&asked)), args)?;
                Ok(if found == marker { fallback.clone() } else { found })
            }
            Expr::Attribute(_, name)
                if matches!(name.as_str(), Some("keys" | "values" | "items")) =>
            {
                let view = raised(runtime.invoke_expr(callee, args), args)?;
                let is_list = view.as_list().is_some();
                Ok(view.verbatim_if(is_list))
            }
            _ => raised(runtime.invoke_expr(callee, args), args),
        }
    }

    fn lookup(self, callee: &Expr, args: Args, is_query: bool) -> Result<Value> {
        let name = args.positional.first().map(|name| name.text().into_owned()).unwrap_or_default();
        if args.values().any(is_view) {
            return Err(view_as_text());
        }
        // Its keywords only adjust terms.
        if builtin_name(&name) == "sequence" && args.positional.len() == 1 {
            return Ok(Vec::new().into());
        }
        let result = self.runtime.invoke_expr(callee, args)?;
        // Its default also stands in for a variable that needs an undefined one.
        if builtin_name(&name) == "vars"
            && let Some(default) = args.keyword("default")
            && !args.positional.iter().any(Value::holds_failure)
        {
            let or_default = |found: &Value| match found.wholly_defined() {
                Err(error) if error.kind() == ErrorKind::Undefined => default.clone(),
                _ => found.clone(),
            };
            let is_list = is_query
                || args.positional.len() > 2
                || args.keyword("wantlist").and_then(Value::as_bool) == Some(true);
            return Ok(if is_list { result.map_children(or_default) } else { or_default(&result) });
        }
        raised(Ok(result), args)
    }

    /// With `jinja2_native`, the text of a `template` lookup that didn't ask for it stays text.
    pub(in crate::template) fn looked_up(self, file: Value, conversion: Conversion) -> Value {
        if self.conversion == Conversion::Native && conversion != Conversion::Native {
            Value::from(file.text()).secret_if(file.holds_secret()).verbatim_if(true)
        } else {
            file
        }
    }
}
