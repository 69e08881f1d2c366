//! The names that every template has: `range`, `dict`, `lookup`, `omit` and the rest.

mod objects;
mod range;

use chrono::{Local, NaiveDateTime, Timelike, Utc};

pub(super) use self::objects::{Blank, Joiner, Namespace, is_blank};
pub(super) use self::range::Range;
use super::Runtime;
use super::calls::{Given, is_own_refusal};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{self, Args, Foreign, foreign};
use crate::value::{Kind, Map, Timestamp, Value};

type Body = fn(&Runtime, Args) -> Result<Value>;

pub(super) fn find(name: &str) -> Option<Value> {
    let body: Body = match name {
        "omit" => return Some(Value::new(Kind::Omit)),
        "dict" => return Some(foreign(DictType)),
        "range" => range::range,
        "namespace" => objects::namespace,
        "cycler" => objects::cycler,
        "joiner" => objects::joiner,
        "lookup" => |runtime, args| lookup(runtime, args, false),
        "query" | "q" => |runtime, args| lookup(runtime, args, true),
        "now" => |runtime, args| runtime.once("now", &Value::NULL, args, || now(runtime, args)),
        "undef" => undef,
        "lipsum" => |_, _| Err(Error::unsupported("lipsum is not supported")),
        _ => return None,
    };
    Some(foreign(Function { body, takes_undefined: matches!(name, "lookup" | "query" | "q") }))
}

pub(super) struct Function {
    body: Body,
    takes_undefined: bool,
}

impl Foreign for Function {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }
}

impl Function {
    pub fn call(&self, runtime: &Runtime, args: Args) -> Result<Value> {
        match args.values().find(|value| value.defined().is_err()) {
            Some(failed) if !self.takes_undefined => Ok(failed.clone()),
            _ => (self.body)(runtime, args),
        }
    }
}

pub(super) struct DictType;

impl Foreign for DictType {
    fn type_name(&self) -> &'static str {
        "type"
    }

    fn is_callable(&self) -> bool {
        true
    }
}

impl DictType {
    pub fn call(&self, runtime: &Runtime, args: Args) -> Result<Value> {
        for value in args.values() {
            value.defined()?;
        }
        Ok(Map::from_iter(runtime.entries(args)?).into())
    }
}

fn undef(_: &Runtime, args: Args) -> Result<Value> {
    let [hint] = args.bind(["hint"])?;
    let message = match python::given(hint) {
        Some(hint) => hint.shown(),
        None => "undef() stands in for a value".to_owned(),
    };
    Err(Error::new(ErrorKind::Undefined, message))
}

/// Whether an optional argument is given and true.
fn is_on(runtime: &Runtime, flag: Option<&Value>) -> Result<bool> {
    match flag {
        Some(flag) => runtime.truthy(flag),
        None => Ok(false),
    }
}

fn lookup(runtime: &Runtime, args: Args, always_list: bool) -> Result<Value> {
    let (name, terms) = args.positional.split_first().ok_or_else(|| Args::missing("name"))?;
    let name = match name.defined()?.as_str() {
        Some(text) if !name.is_secret() => text,
        _ => return Err(Error::template("a lookup's name must be text that is no secret")),
    };
    let as_list = always_list || is_on(runtime, args.keyword("wantlist"))?;
    let mut given = Given::converted(Args { positional: terms, ..args }, |value| {
        runtime.frozen(value.clone())
    })?;
    given
        .named
        .retain(|(name, _)| !matches!(name.as_str(), "wantlist" | "errors" | "allow_unsafe"));
    match runtime.look_up(name, given.as_args()) {
        Ok(results) if as_list => Ok(results),
        Ok(results) => Ok(as_one_value(results)),
        // What only kkvars refuses must not pass for the failure that the author expected.
        Err(error) if is_own_refusal(&error) || error.is_unknown() => Err(error),
        Err(error) => {
            match args.keyword("errors").and_then(Value::as_str) {
                Some("warn") => runtime.loader().warn(error),
                Some("ignore") => {}
                _ => return Err(error),
            }
            Ok(if as_list { Vec::new().into() } else { Value::NULL })
        }
    }
}

/// `lookup` gives one result as it is, and several texts with commas between them.
fn as_one_value(results: Value) -> Value {
    match results.as_list() {
        Some([only]) => only.clone().secret_if(results.is_secret()),
        Some(items @ [_, ..]) if items.iter().all(|item| item.as_str().is_some()) => {
            let texts: Vec<_> = items.iter().map(Value::text).collect();
            Value::from(texts.join(",")).secret_if(results.holds_secret())
        }
        _ => results,
    }
}

/// Python's times have whole microseconds.
pub(super) fn timestamp(moment: NaiveDateTime) -> Value {
    let time = moment.time().with_nanosecond(moment.nanosecond() / 1000 * 1000);
    Timestamp { date: moment.date(), time, offset: None }.into()
}

fn now(runtime: &Runtime, args: Args) -> Result<Value> {
    let [utc, format] = args.bind(["utc", "fmt"])?;
    runtime.mark_random();
    let moment =
        if is_on(runtime, utc)? { Utc::now().naive_utc() } else { Local::now().naive_local() };
    let moment = timestamp(moment);
    match format {
        Some(format) if runtime.truthy(format)? => {
            let format = Args::positional(std::slice::from_ref(format));
            python::call_method(runtime, &moment, "strftime", format)
        }
        _ => Ok(moment),
    }
}

impl Runtime<'_> {
    /// Whether templates know this name without a variable, as they do `range`.
    pub fn is_global(name: &str) -> bool {
        find(name).is_some()
    }
}
