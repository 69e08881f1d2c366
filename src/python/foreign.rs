//! Python objects that aren't data, such as a `timedelta` or a macro.

use std::any::Any;

use super::{Args, markup};
use crate::error::{Error, Result};
use crate::value::{Value, python};

/// An object that a template can hold, and that can't be a variable's value.
pub(crate) trait Foreign: Any + Send + Sync {
    fn type_name(&self) -> &'static str;

    /// Python's `str`, where that is the same on every run.
    fn text(&self) -> Option<String> {
        None
    }

    fn is_truthy(&self) -> bool {
        true
    }

    fn is_callable(&self) -> bool {
        false
    }

    fn attribute(&self, _name: &str) -> Option<Value> {
        None
    }

    /// Calls a method that needs nothing but its object. `None` means that there is no such method.
    fn call_method(&self, _name: &str, _args: Args) -> Option<Result<Value>> {
        None
    }
}

pub(crate) fn foreign(object: impl Foreign) -> Value {
    Value::object::<Box<dyn Foreign>>(Box::new(object))
}

pub(crate) fn as_foreign(value: &Value) -> Option<&dyn Foreign> {
    value.as_object::<Box<dyn Foreign>>().map(Box::as_ref)
}

pub(crate) fn downcast<T: Foreign>(value: &Value) -> Option<&T> {
    (as_foreign(value)? as &dyn Any).downcast_ref()
}

/// The name of the value's Python type, objects included.
pub(crate) fn type_name(value: &Value) -> &'static str {
    match as_foreign(value) {
        Some(object) => object.type_name(),
        None if markup::is_markup(value) => "Markup",
        None => python::type_name(value),
    }
}

/// "a value of type int", for messages.
pub(crate) fn kind_of(value: &Value) -> String {
    format!("a value of type {}", type_name(value))
}

/// The error for an object where only data will do.
pub(crate) fn not_data(object: &dyn Foreign) -> Error {
    let error = Error::template(format!("a value of type {} is not data", object.type_name()));
    match object.type_name() {
        "range" => error.with_hint("add '| list'"),
        "Undefined" => {
            error.reworded("an inline 'if' without 'else' gave no value").with_hint("add else ''")
        }
        _ if object.is_callable() => {
            error.with_hint("call it, or read a key of that name with ['brackets']")
        }
        _ => error,
    }
}
