//! Filters that make and round numbers.

use std::cmp::Ordering;

use super::switch;
use crate::error::{Error, Result};
use crate::python::{
    self, Args, Operator, binary, expected, given, parse_int, to_float, to_int, truncate,
};
use crate::template::Runtime;
use crate::template::globals::is_blank;
use crate::template::plugins::{Filter, Input};
use crate::value::{Kind, Value, python as values};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("int", int).taking(Input::Shallow),
    Filter::new("float", float).taking(Input::Shallow),
    Filter::new("abs", abs),
    Filter::new("round", round),
    Filter::new("filesizeformat", file_size),
];

fn int(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [default, base] = args.bind(["default", "base"])?;
    let exact = match value.kind() {
        _ if is_blank(value) => return Err(expected("a number", value)),
        Kind::Str(text) => in_base(text, base),
        Kind::Float(number) if number.is_infinite() => return truncate(*number),
        _ => to_int(value).ok(),
    };
    if let Some(number) = exact {
        return Ok(number);
    }
    // Jinja tries a float next, so that '4.2' gives 4, and then gives up quietly.
    match to_float(value).and_then(truncate) {
        Ok(number) => Ok(number),
        Err(_) => Ok(default.cloned().unwrap_or(0.into())),
    }
}

fn in_base(text: &str, base: Option<&Value>) -> Option<Value> {
    let base = match base {
        Some(base) => values::integer(base)?.try_into().ok()?,
        None => 10,
    };
    parse_int(text, base)
}

fn float(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [default] = args.bind(["default"])?;
    match to_float(value) {
        Err(_) if !matches!(value.kind(), Kind::BigInt(_)) && !is_blank(value) => {
            Ok(default.cloned().unwrap_or_else(|| 0.0.into()))
        }
        number => number.map(Value::from),
    }
}

fn abs(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    if let Kind::Float(number) = value.kind() {
        return Ok(number.abs().into());
    }
    let negated = python::negate(value).map_err(|_| expected("a number", value))?;
    match python::compare(value, &negated)? {
        // Multiplying turns `true` into 1.
        Some(Ordering::Greater) => binary(runtime, Operator::Multiply, value, &1.into()),
        _ => Ok(negated),
    }
}

fn round(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [precision, method] = args.bind(["precision", "method"])?;
    let zero = Value::from(0);
    let precision = precision.unwrap_or(&zero);
    let to_whole = match method.map_or(Some("common"), Value::as_str) {
        Some("common") => {
            return python::round(value, given(Some(precision)).map(python::bound).transpose()?);
        }
        Some("ceil") => f64::ceil,
        Some("floor") => f64::floor,
        _ => return Err(Error::template("the method must be 'common', 'ceil' or 'floor'")),
    };
    if values::float(value).is_none() {
        return Err(expected("a number", value));
    }
    let scale = binary(runtime, Operator::Power, &10.into(), precision)?;
    let scaled = binary(runtime, Operator::Multiply, value, &scale)?;
    let whole =
        if let Kind::Float(number) = scaled.kind() { truncate(to_whole(*number))? } else { scaled };
    binary(runtime, Operator::Divide, &whole, &scale)
}

fn file_size(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [is_binary] = args.bind(["binary"])?;
    let (base, units) = if switch(runtime, is_binary, false)? {
        (1024_u128, ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB", "ZiB", "YiB"])
    } else {
        (1000, ["kB", "MB", "GB", "TB", "PB", "EB", "ZB", "YB"])
    };
    let size = to_float(value)?;
    if size == 1.0 {
        return Ok("1 Byte".into());
    }
    if size < base as f64 {
        return Ok(format!("{} Bytes", truncate(size)?.text()).into());
    }
    let mut scales = units.into_iter().zip(2..).map(|(unit, power)| (unit, base.pow(power)));
    let largest = (units[7], base.pow(9));
    let (unit, limit) =
        scales.find(|(_, limit)| size.is_finite() && (size as u128) < *limit).unwrap_or(largest);
    let amount = python::format_value(runtime, &(base as f64 * size / limit as f64).into(), ".1f")?;
    Ok(format!("{amount} {unit}").into())
}
