//! `range`, which holds no items until something needs them.

use crate::error::{Error, Result};
use crate::python::{self, Args, Foreign, foreign};
use crate::template::Runtime;
use crate::value::python::integer;
use crate::value::{Kind, Value};

pub(in crate::template) struct Range {
    start: i64,
    stop: i64,
    step: i64,
}

pub(super) fn range(_: &Runtime, args: Args) -> Result<Value> {
    if args.values().any(|bound| matches!(bound.kind(), Kind::BigInt(_))) {
        return Err(too_large());
    }
    let numbers: Option<Vec<i64>> = args.positional.iter().map(integer).collect();
    let (start, stop, step) = match (numbers.as_deref(), args.named) {
        (Some(&[stop]), []) => (0, stop, 1),
        (Some(&[start, stop]), []) => (start, stop, 1),
        (Some(&[start, stop, step]), []) if step != 0 => (start, stop, step),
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
        match (at(first), at(last), self.step.checked_mul(stride)) {
            (Some(start), Some(stop), Some(step)) => Ok(foreign(Self { start, stop, step })),
            _ => Err(too_large()),
        }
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
        match name {
            "start" => Some(self.start.into()),
            "stop" => Some(self.stop.into()),
            "step" => Some(self.step.into()),
            _ => None,
        }
    }
}
