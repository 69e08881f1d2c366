//! Jinja's small objects: namespaces, cyclers, joiners, and the value of an `if` without `else`.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use arcstr::ArcStr;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::python::{Args, Foreign, downcast, foreign};
use crate::template::Runtime;
use crate::template::calls::Given;
use crate::template::session::with_stack;
use crate::value::{Map, Value};

/// What `a if b` gives when `b` is false: it prints as nothing, and is no value.
pub(in crate::template) struct Blank;

pub(in crate::template) fn is_blank(value: &Value) -> bool {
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

/// A `namespace()`, or the names that an imported file defines.
pub(in crate::template) struct Namespace(Mutex<Map>);

pub(super) fn namespace(runtime: &Runtime, args: Args) -> Result<Value> {
    Ok(foreign(Namespace::new(Map::from_iter(runtime.entries(args)?))))
}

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
        with_stack(|| drop(attributes));
    }
}

struct Cycler {
    /// Never empty.
    items: Vec<Value>,
    turns: AtomicUsize,
}

pub(super) fn cycler(runtime: &Runtime, args: Args) -> Result<Value> {
    let given = Given::converted(args, |value| runtime.completed(value.clone()))?;
    if given.positional.is_empty() {
        return Err(Error::template("cycler needs values to cycle through"));
    }
    if given.as_args().values().any(Value::holds_internal) {
        return Err(Error::unsupported("kkvars cycles only through data"));
    }
    Ok(foreign(Cycler { items: given.positional, turns: AtomicUsize::new(0) }))
}

impl Cycler {
    fn item_after(&self, turns: usize) -> Value {
        self.items[turns % self.items.len()].clone()
    }
}

impl Foreign for Cycler {
    fn type_name(&self) -> &'static str {
        "Cycler"
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        match name {
            "current" => Some(self.item_after(self.turns.load(Ordering::Relaxed))),
            _ => None,
        }
    }

    fn call_method(&self, name: &str, _: Args) -> Option<Result<Value>> {
        match name {
            "next" => Some(Ok(self.item_after(self.turns.fetch_add(1, Ordering::Relaxed)))),
            "reset" => {
                self.turns.store(0, Ordering::Relaxed);
                Some(Ok(Value::NULL))
            }
            _ => None,
        }
    }
}

/// Gives nothing on its first call, and its separator after that.
pub(in crate::template) struct Joiner {
    separator: Value,
    was_called: AtomicBool,
}

pub(super) fn joiner(_: &Runtime, args: Args) -> Result<Value> {
    let [separator] = args.bind(["sep"])?;
    let separator = separator.cloned().unwrap_or_else(|| ", ".into());
    Ok(foreign(Joiner { separator, was_called: AtomicBool::new(false) }))
}

impl Joiner {
    pub fn call(&self) -> Value {
        if self.was_called.swap(true, Ordering::Relaxed) {
            self.separator.clone()
        } else {
            "".into()
        }
    }
}

impl Foreign for Joiner {
    fn type_name(&self) -> &'static str {
        "Joiner"
    }

    fn is_callable(&self) -> bool {
        true
    }
}
