//! The names that every template has: `range`, `dict`, `lookup`, `omit` and the rest.

use std::sync::atomic::{AtomicUsize, Ordering};

use arcstr::ArcStr;
use chrono::{Local, NaiveDateTime, Timelike, Utc};
use parking_lot::Mutex;

use super::calls::{Given, is_own_refusal};
use super::{Runtime, python};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{Args, Foreign, downcast, foreign};
use crate::value::python::{integer, text};
use crate::value::{Kind, Map, Timestamp, Value};

type Body = fn(&Runtime, Args) -> Result<Value>;

pub(super) fn find(name: &str) -> Option<Value> {
    let body: Body = match name {
        "omit" => return Some(Value::new(Kind::Omit)),
        "range" => range,
        "dict" => return Some(foreign(DictType)),
        "namespace" => |runtime, args| {
            Ok(foreign(Namespace::new(runtime.entries(args)?.into_iter().collect())))
        },
        "cycler" => cycler,
        "joiner" => |_, args| {
            let separator = args.bind(["sep"])?[0].cloned().unwrap_or_else(|| ", ".into());
            Ok(foreign(Joiner(separator, AtomicUsize::new(0))))
        },
        "lookup" => |runtime, args| lookup(runtime, args, false),
        "query" | "q" => |runtime, args| lookup(runtime, args, true),
        "now" => |runtime, args| runtime.once("now", &Value::NULL, args, || now(runtime, args)),
        "undef" => |_, args| {
            let hint = args.bind(["hint"])?[0].filter(|hint| !hint.is_null());
            Err(Error::new(
                ErrorKind::Undefined,
                hint.map_or("undef() stands in for a value".to_owned(), Value::to_string),
            ))
        },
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

fn lookup(runtime: &Runtime, args: Args, always_list: bool) -> Result<Value> {
    let (name, terms) = args.positional.split_first().ok_or_else(|| Args::missing("name"))?;
    let name = name.defined()?.as_str().filter(|_| !name.is_secret());
    let name =
        name.ok_or_else(|| Error::template("a lookup's name must be text that is no secret"))?;
    let as_list =
        always_list || args.keyword("wantlist").map_or(Ok(false), |flag| runtime.truthy(flag))?;
    let positional =
        terms.iter().map(|term| runtime.frozen(term.clone())).collect::<Result<Vec<_>>>()?;
    let options = args
        .named
        .iter()
        .filter(|(name, _)| !matches!(name.as_str(), "wantlist" | "errors" | "allow_unsafe"));
    let named = options
        .map(|(name, value)| Ok((name.clone(), runtime.frozen(value.clone())?)))
        .collect::<Result<Vec<_>>>()?;
    let results = match runtime.look_up(name, Args { positional: &positional, named: &named }) {
        Ok(results) => results,
        // What only kkvars refuses must not pass for the failure that the author expected.
        Err(error) if is_own_refusal(&error) => return Err(error),
        Err(error) => {
            match args.keyword("errors").and_then(Value::as_str) {
                Some("warn") => runtime.loader().warn(error),
                Some("ignore") => {}
                _ => return Err(error),
            }
            return Ok(if as_list { Vec::new().into() } else { Value::NULL });
        }
    };
    Ok(match results.as_list() {
        Some([only]) if !as_list => only.clone().secret_if(results.is_secret()),
        Some(items @ [_, ..]) if !as_list && items.iter().all(|item| item.as_str().is_some()) => {
            Value::from(items.iter().map(text).collect::<Vec<_>>().join(","))
                .secret_if(results.holds_secret())
        }
        _ => results,
    })
}

pub(super) fn timestamp(moment: NaiveDateTime) -> Value {
    let time = moment.time().with_nanosecond(moment.nanosecond() / 1000 * 1000);
    Timestamp { date: moment.date(), time, offset: None }.into()
}

fn now(runtime: &Runtime, args: Args) -> Result<Value> {
    let [utc, format] = args.bind(["utc", "fmt"])?;
    runtime.mark_random();
    let utc = utc.map_or(Ok(false), |flag| runtime.truthy(flag))?;
    let moment = timestamp(if utc { Utc::now().naive_utc() } else { Local::now().naive_local() });
    match format {
        Some(format) if runtime.truthy(format)? => python::call_method(
            runtime,
            &moment,
            "strftime",
            Args::positional(std::slice::from_ref(format)),
        ),
        _ => Ok(moment),
    }
}

/// What `a if b` gives when `b` is false: it prints as nothing, and is no value.
pub(super) struct Blank;

pub(super) fn is_blank(value: &Value) -> bool {
    downcast::<Blank>(value).is_some()
}

impl Foreign for Blank {
    fn type_name(&self) -> &'static str {
        "Undefined"
    }

    fn text(&self) -> Option<String> {
        Some(String::new())
    }

    fn is_truthy(&self) -> bool {
        false
    }
}

pub(super) struct Range {
    start: i64,
    stop: i64,
    step: i64,
}

fn range(_: &Runtime, args: Args) -> Result<Value> {
    if args.values().any(|bound| matches!(bound.kind(), Kind::BigInt(_))) {
        return Err(too_large());
    }
    let numbers = args
        .positional
        .iter()
        .map(integer)
        .collect::<Option<Vec<_>>>()
        .filter(|_| args.named.is_empty());
    let (start, stop, step) = match numbers.as_deref() {
        Some(&[stop]) => (0, stop, 1),
        Some(&[start, stop]) => (start, stop, 1),
        Some(&[start, stop, step]) if step != 0 => (start, stop, step),
        _ => {
            return Err(Error::template(
                "range takes one to three integers, and a step that isn't 0",
            ));
        }
    };
    Ok(foreign(Range { start, stop, step }).secret_if(args.values().any(Value::is_secret)))
}

fn too_large() -> Error {
    Error::unsupported("the integer is too large for a range")
}

impl Range {
    fn len(&self) -> usize {
        let (distance, step) =
            (i128::from(self.stop) - i128::from(self.start), i128::from(self.step));
        usize::try_from(((distance + step - step.signum()) / step).max(0)).unwrap_or(usize::MAX)
    }

    pub fn slice(&self, bounds: [&Value; 3]) -> Result<Value> {
        let (first, last, stride) = python::slice_indices(self.len(), bounds)?;
        let at = |index: i64| self.step.checked_mul(index)?.checked_add(self.start);
        let sliced = || {
            Some(Self { start: at(first)?, stop: at(last)?, step: self.step.checked_mul(stride)? })
        };
        sliced().map(foreign).ok_or_else(too_large)
    }

    /// Calls `index` or `count`.
    pub fn search(&self, runtime: &Runtime, method: &str, args: Args) -> Result<Value> {
        python::only(args)?;
        python::call_method(runtime, &self.items(runtime)?, method, args)
    }

    pub fn items(&self, runtime: &Runtime) -> Result<Value> {
        runtime.check_size(self.len().saturating_mul(size_of::<Value>()))?;
        runtime.charge(self.len())?;
        Ok(std::iter::successors(Some(self.start), |number| number.checked_add(self.step))
            .take(self.len())
            .collect())
    }
}

impl Foreign for Range {
    fn type_name(&self) -> &'static str {
        "range"
    }

    fn text(&self) -> Option<String> {
        let Self { start, stop, step } = self;
        Some(if *step == 1 {
            format!("range({start}, {stop})")
        } else {
            format!("range({start}, {stop}, {step})")
        })
    }

    fn is_truthy(&self) -> bool {
        self.len() > 0
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        let mut fields =
            [("start", self.start), ("stop", self.stop), ("step", self.step)].into_iter();
        fields.find(|(field, _)| *field == name).map(|(_, number)| number.into())
    }
}

/// A `namespace()`, or the names that an imported file defines.
pub(super) struct Namespace(Mutex<Map>);

impl Namespace {
    pub fn new(attributes: Map) -> Self {
        Self(Mutex::new(attributes))
    }

    pub fn set(&self, name: &ArcStr, value: Value) {
        self.0.lock().insert(name, value);
    }
}

impl Foreign for Namespace {
    fn type_name(&self) -> &'static str {
        "Namespace"
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        self.0.lock().get(name).cloned()
    }
}

/// Namespaces can nest without limit, so dropping one must not use the thread's stack alone.
impl Drop for Namespace {
    fn drop(&mut self) {
        let attributes = std::mem::take(self.0.get_mut());
        super::session::with_stack(|| drop(attributes));
    }
}

struct Cycler(Vec<Value>, AtomicUsize);

fn cycler(runtime: &Runtime, args: Args) -> Result<Value> {
    let given = Given::converted(args, |value| runtime.completed(value.clone()))?;
    let args = given.as_args();
    if args.positional.is_empty() {
        return Err(Error::template("cycler needs values to cycle through"));
    }
    if args.values().any(Value::holds_internal) {
        return Err(Error::unsupported("kkvars cycles only through data"));
    }
    Ok(foreign(Cycler(args.positional.to_vec(), AtomicUsize::new(0))))
}

impl Foreign for Cycler {
    fn type_name(&self) -> &'static str {
        "Cycler"
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        self.0
            .get(self.1.load(Ordering::Relaxed) % self.0.len())
            .filter(|_| name == "current")
            .cloned()
    }

    fn call_method(&self, name: &str, _: Args) -> Option<Result<Value>> {
        match name {
            "next" => {
                self.0.get(self.1.fetch_add(1, Ordering::Relaxed) % self.0.len()).cloned().map(Ok)
            }
            "reset" => {
                self.1.store(0, Ordering::Relaxed);
                Some(Ok(Value::NULL))
            }
            _ => None,
        }
    }
}

/// Gives nothing on its first call, and its separator after that.
pub(super) struct Joiner(Value, AtomicUsize);

impl Foreign for Joiner {
    fn type_name(&self) -> &'static str {
        "Joiner"
    }

    fn is_callable(&self) -> bool {
        true
    }
}

impl Joiner {
    pub fn call(&self) -> Value {
        if self.1.fetch_add(1, Ordering::Relaxed) == 0 { "".into() } else { self.0.clone() }
    }
}
