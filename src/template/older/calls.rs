//! Before 2.19 a filter, a test or a call that fails stops the template, so no later `default`
//! makes up for it. A few of them also gave other answers.

use super::text_types::stays_unsafe;
use super::views::{self, check_no_view, is_view};
use super::{Conversion, Older, not_followed};
use crate::error::{Error, ErrorKind, Result};
use crate::python::Args;
use crate::template::builtin_name;
use crate::template::globals::is_blank;
use crate::template::plugins::{Filter, Input, Test};
use crate::template::tree::Expr;
use crate::value::python::truthy;
use crate::value::{Kind, Value};

/// The text that these give is never converted.
const TEXT_FILTERS: [&str; 5] = ["string", "to_json", "to_nice_json", "to_yaml", "to_nice_yaml"];

/// These give back the very text that they were given, if there is nothing to change in it.
const SPARING_FILTERS: [&str; 5] = ["expanduser", "expandvars", "format", "quote", "truncate"];

/// These give an undefined value when they find nothing.
const PICKING_FILTERS: [&str; 5] = ["attr", "extract", "first", "last", "random"];

/// The options that a filter or a lookup lacks at first, and the release that brings each.
const LATER_OPTIONS: [(&str, &str, u32); 11] = [
    ("b64decode", "urlsafe", 19),
    ("b64encode", "urlsafe", 19),
    ("config", "show_origin", 16),
    ("csvfile", "keycol", 17),
    ("ini", "interpolation", 18),
    ("regex_replace", "count", 17),
    ("regex_replace", "mandatory_count", 17),
    ("to_json", "profile", 19),
    ("to_nice_json", "profile", 19),
    ("to_nice_json", "separators", 18),
    ("to_nice_yaml", "default_flow_style", 19),
];

/// The options of lookups that are true or false.
#[rustfmt::skip]
const LOOKUP_FLAGS: [&str; 16] = [
    "allow_no_value", "allow_none", "case_sensitive", "force", "force_basic_auth", "interpolation",
    "lstrip", "re", "rstrip", "show_origin", "skip", "split_lines", "use_gssapi", "use_netrc",
    "use_proxy", "validate_certs",
];

/// These only ask for a value's type, so they are false for an undefined one.
#[rustfmt::skip]
const TYPE_TESTS: [&str; 11] = [
    "boolean", "false", "float", "integer", "mapping", "none", "number", "sameas", "sequence",
    "string", "true",
];

fn is_undefined(value: &Value) -> bool {
    matches!(value.kind(), Kind::Failed(error) if error.kind() == ErrorKind::Undefined)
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
        self.check_options(filter.name, args)?;
        views::check_filter(filter.name, input, args)?;
        if let Some(result) = self.changed_filter(filter.name, input, args)? {
            return Ok(result.secret_if(input.is_secret()));
        }
        if filter.input != Input::Anything {
            input.defined()?;
        }
        if filter.name == "combine" {
            input.wholly_defined()?;
            for map in args.positional {
                map.wholly_defined().map_err(|error| error.context("in an argument"))?;
            }
        }
        let may_find_nothing = filter.input == Input::Anything
            || PICKING_FILTERS.contains(&filter.name)
            || (matches!(filter.name, "min" | "max") && !self.runtime.truthy(input)?);
        let result = match current() {
            Ok(nothing) if may_find_nothing && is_undefined(&nothing) => return Ok(nothing),
            result => raised(result, args)?,
        };
        let result = result.unsafe_if(stays_unsafe(filter.name, input));
        if filter.name == "string" && result.is_subclass() {
            // Text marked safe loses that mark.
            return Ok(Value::from(result.text()).secret_if(result.is_secret()).verbatim_if(true));
        }
        let gave_its_input = SPARING_FILTERS.contains(&filter.name) && result == *input;
        if TEXT_FILTERS.contains(&filter.name) || (gave_its_input && input.is_verbatim()) {
            Ok(result.verbatim_if(true))
        } else if may_find_nothing || (filter.moves_secrets && !is_view(&result)) {
            Ok(result)
        } else {
            Ok(result.verbatim_if(false))
        }
    }

    fn check_options(self, name: &str, args: Args) -> Result<()> {
        for (given, _) in args.named {
            for (plugin, option, since) in LATER_OPTIONS {
                if plugin == name
                    && given == option
                    && !self.runtime.loader().follows_at_least(since)
                {
                    let message = format!("'{name}' has no option '{option}' before 2.{since}");
                    return Err(Error::template(message));
                }
            }
        }
        Ok(())
    }

    /// The answer of a filter that 2.19 changed, where it differs.
    fn changed_filter(self, name: &str, input: &Value, args: Args) -> Result<Option<Value>> {
        Ok(match name {
            "bool" | "from_yaml_all" if input.is_null() => Some(Value::NULL),
            "items" if is_undefined(input) => Some(Vec::new().into()),
            "type_debug" if is_undefined(input) => Some("AnsibleUndefined".into()),
            "type_debug" if input.as_str().is_some() && !input.is_subclass() => {
                Some(self.type_of_text(input)?.into())
            }
            // Any true value turns its `boolean` on.
            "default" | "d" => {
                let [fallback, boolean] = args.bind(["default_value", "boolean"])?;
                let is_missing = match boolean {
                    _ if is_undefined(input) || is_blank(input) => true,
                    Some(boolean) => {
                        self.runtime.truthy(boolean)? && !self.runtime.truthy(input)?
                    }
                    None => return Ok(None),
                };
                Some(if is_missing {
                    fallback.cloned().unwrap_or("".into())
                } else {
                    input.clone()
                })
            }
            "ternary" if is_undefined(input) => Some(input.defined()?.clone()),
            "mandatory" if is_blank(input) => {
                return Err(Error::template("a mandatory value is an inline 'if' without 'else'"));
            }
            "mandatory" if is_undefined(input) && args.values().any(is_undefined) => {
                return Err(Error::template(
                    "a mandatory value is undefined, and so is its message",
                ));
            }
            "batch" | "slice" if args.values().any(is_blank) => {
                return Err(not_followed("a filler that is an inline 'if' without 'else'"));
            }
            "to_json" | "to_nice_json"
                if input.holds_secret()
                    && args.keyword("vault_to_text").is_some_and(|flag| !truthy(flag)) =>
            {
                return Err(not_followed("vault_to_text=false"));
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
        if test.name == "string" && input.is_decrypted() {
            return Ok(Value::from(false).secret_if(true));
        }
        if test.name == "sequence" && is_view(input) {
            return Ok(Value::from(false).secret_if(input.is_secret()));
        }
        let result = current()?.defined()?.clone();
        // These give the result's own field, whatever that is.
        let field = match (test.name, input.get("timedout")) {
            ("skip" | "skipped", _) => input.get("skipped"),
            ("timedout", Some(details)) if truthy(details) => details.get("period"),
            ("timedout", details) => details,
            _ => None,
        };
        if let Some(field) = field {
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
            Expr::Attribute(_, name) if matches!(name.as_str(), Some("format" | "format_map")) => {
                args.values().try_for_each(check_no_view)?;
                raised(runtime.invoke_expr(callee, args), args)
            }
            _ => raised(runtime.invoke_expr(callee, args), args),
        }
    }

    fn lookup(self, callee: &Expr, args: Args, is_query: bool) -> Result<Value> {
        let name = args.positional.first().map(|name| name.text().into_owned()).unwrap_or_default();
        args.values().try_for_each(check_no_view)?;
        self.check_options(builtin_name(&name), args)?;
        // Its keywords only adjust terms.
        if builtin_name(&name) == "sequence" && args.positional.len() == 1 {
            return Ok(Vec::new().into());
        }
        let result = self.runtime.invoke_expr(callee, args)?.unsafe_if(true);
        self.note_read(&result);
        // Its default also stands in for a variable that needs an undefined one.
        if builtin_name(&name) == "vars"
            && let Some(default) = args.keyword("default")
            && !args.values().any(Value::holds_failure)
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
        raised(result.wholly_defined().cloned(), args)
    }

    /// From 2.19 on, a list or a map as a lookup's flag is false.
    pub(in crate::template) fn check_lookup_flags(self, args: Args) -> Result<()> {
        for (name, value) in args.named {
            let is_container =
                value.as_map().is_some() || (value.as_list().is_some() && !value.is_tuple());
            if is_container && LOOKUP_FLAGS.contains(&name.as_str()) {
                return Err(Error::template(format!("the option '{name}' must be true or false")));
            }
        }
        Ok(())
    }

    /// What `nested` and `together` take a term for, if it is no list or map: a list of one.
    pub(in crate::template) fn sole_item(self, term: &Value) -> Option<Value> {
        match term.kind() {
            Kind::Str(text) => Some(Value::from(text.trim()).secret_if(term.is_secret())),
            Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::Float(_) => Some(term.clone()),
            _ => None,
        }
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
