//! Before 2.19 a filter, a test or a call that fails stops the template, so no later `default`
//! makes up for it.

use super::{Conversion, Older};
use crate::error::{ErrorKind, Result};
use crate::python::Args;
use crate::template::plugins::{Filter, Input, Test};
use crate::value::{Kind, Value};

/// The text that these give is never converted.
const TEXT_FILTERS: [&str; 5] = ["string", "to_json", "to_nice_json", "to_yaml", "to_nice_yaml"];

/// These only ask for a value's type, so they are false for an undefined one.
#[rustfmt::skip]
const TYPE_TESTS: [&str; 11] = [
    "boolean", "false", "float", "integer", "mapping", "none", "number", "sameas", "sequence",
    "string", "true",
];

fn is_undefined(value: &Value) -> bool {
    matches!(value.kind(), Kind::Failed(error) if error.kind() == ErrorKind::Undefined)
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
        if filter.input != Input::Anything {
            input.defined()?;
        }
        if filter.name == "bool" && input.is_null() {
            return Ok(input.clone());
        }
        let result = self.call(args, current())?;
        if TEXT_FILTERS.contains(&filter.name) {
            Ok(result.verbatim_if(true))
        } else if filter.moves_secrets {
            Ok(result)
        } else {
            Ok(result.verbatim_if(false))
        }
    }

    pub(in crate::template) fn test(
        self,
        test: &Test,
        input: &Value,
        current: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        if is_undefined(input) && TYPE_TESTS.contains(&test.name) {
            return Ok(Value::from(false).secret_if(input.is_secret()));
        }
        current()?.defined().cloned()
    }

    /// A call may find something undefined, as `first` does in an empty list. Any other failure is
    /// raised.
    pub(in crate::template) fn call(self, _args: Args, result: Result<Value>) -> Result<Value> {
        let result = result?;
        if !is_undefined(&result) {
            result.defined()?;
        }
        Ok(result)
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
