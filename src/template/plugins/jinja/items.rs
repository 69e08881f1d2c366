//! How filters read a sequence's items, and the `attribute` of each.

use std::borrow::Cow;

use crate::error::{Error, ErrorKind, Result};
use crate::python::{chars, given, parse_int};
use crate::template::Runtime;
use crate::template::plugins::arguments::check_defined;
use crate::value::{Kind, Value};

/// The items, for a filter that stops at an undefined one. What lies deeper in them may be
/// undefined.
pub(super) fn defined_items<'v>(runtime: &Runtime, value: &'v Value) -> Result<Cow<'v, [Value]>> {
    let items = runtime.iterate(value)?;
    if value.holds_failure() {
        check_defined(items.iter())?;
    }
    Ok(items)
}

pub(super) fn is_undefined(value: &Value) -> bool {
    matches!(value.kind(), Kind::Failed(error) if error.kind() == ErrorKind::Undefined)
}

pub(super) fn no_items() -> Error {
    Error::new(ErrorKind::Undefined, "the sequence is empty")
}

/// An `attribute` argument, such as `net.ports.0`. Without one, it gives the item itself.
pub(super) struct Attribute(Vec<Value>);

impl Attribute {
    pub fn new(argument: Option<&Value>) -> Self {
        let Some(argument) = given(argument) else { return Self(Vec::new()) };
        match argument.as_str() {
            Some(path) if path.contains('.') || path.starts_with(chars::is_decimal) => {
                Self::parse(path)
            }
            _ => Self(vec![argument.clone()]),
        }
    }

    pub fn parse(path: &str) -> Self {
        let step = |text: &str| {
            if text.chars().all(chars::is_decimal)
                && let Some(position) = parse_int(text, 10)
            {
                return position;
            }
            Value::from(text)
        };
        Self(path.split('.').map(step).collect())
    }

    /// What is missing comes back as `default` if there is one, else as a `Failed` value.
    pub fn find<'v>(
        &self,
        runtime: &Runtime,
        item: &'v Value,
        default: Option<&Value>,
    ) -> Result<Cow<'v, Value>> {
        let mut found = Cow::Borrowed(item);
        for step in &self.0 {
            let next = runtime.item(&found, step)?;
            found = Cow::Owned(match default {
                Some(default) if is_undefined(&next) => default.clone(),
                _ => next,
            });
        }
        Ok(found)
    }

    /// What is missing is an error.
    pub fn of<'v>(&self, runtime: &Runtime, item: &'v Value) -> Result<Cow<'v, Value>> {
        let found = self.find(runtime, item, None)?;
        found.defined()?;
        Ok(found)
    }
}
