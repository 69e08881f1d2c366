//! Powers, logarithms and sizes in bytes.

use crate::error::{Error, Result};
use crate::python::regex::{Flags, Regex};
use crate::python::{Args, expected, given, string, to_float, truncate, unread};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::template::plugins::arguments::{is_on, text_or};
use crate::value::{Kind, Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("log", log),
    Filter::new("pow", |_, value, args| power(number(value)?, number(args.require(["y"])?[0])?)),
    Filter::new("root", root),
    Filter::new("human_readable", human_readable),
    Filter::new("human_to_bytes", human_to_bytes),
];

/// Each unit's letter and name, from one byte up by 1024. Ansible spells zetta with one t.
const UNITS: [(char, &str); 9] = [
    ('B', ""),
    ('K', "kilo"),
    ('M', "mega"),
    ('G', "giga"),
    ('T', "tera"),
    ('P', "peta"),
    ('E', "exa"),
    ('Z', "zeta"),
    ('Y', "yotta"),
];

fn number(value: &Value) -> Result<f64> {
    if python::float(value).is_none() {
        return Err(expected("a number", value));
    }
    to_float(value)
}

fn no_result() -> Error {
    Error::template("the result is not a real number that fits a float")
}

fn logarithm(value: &Value, of_float: fn(f64) -> f64) -> Result<f64> {
    match (number(value), value.kind()) {
        (Ok(number), _) if number <= 0.0 => Err(no_result()),
        // An integer that fits no float is split into a fraction and a power of two.
        (Err(_), Kind::BigInt(huge)) if **huge > 0.into() => {
            let fraction = number(&(&**huge >> (huge.bits() - 64)).into())? / 2_f64.powi(64);
            Ok(of_float(fraction) + of_float(2.0) * huge.bits() as f64)
        }
        (number, _) => number.map(of_float),
    }
}

fn log(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [base] = args.bind(["base"])?;
    match base {
        None => logarithm(value, f64::ln),
        Some(base) if python::equal(base, &10.into()) => logarithm(value, f64::log10),
        Some(base) if python::equal(base, &1.into()) => Err(no_result()),
        Some(base) => Ok(logarithm(value, f64::ln)? / logarithm(base, f64::ln)?),
    }
    .map(Value::from)
}

fn power(base: f64, exponent: f64) -> Result<Value> {
    let result = base.powf(exponent);
    if result.is_finite() || !base.is_finite() || !exponent.is_finite() {
        Ok(result.into())
    } else {
        Err(no_result())
    }
}

fn root(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [base] = args.bind(["base"])?;
    let number = number(value)?;
    match base {
        Some(base) if !python::equal(base, &2.into()) => match to_float(base)? {
            0.0 => Err(no_result()),
            base => power(number, 1.0 / base),
        },
        _ if number < 0.0 => Err(no_result()),
        _ => Ok(number.sqrt().into()),
    }
}

fn scale(place: usize) -> f64 {
    1024_f64.powi(place as i32)
}

fn human_readable(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [bits, unit] = args.bind(["isbits", "unit"])?;
    let size = number(value)?;
    let place = match given(unit) {
        None => (0..UNITS.len()).rfind(|place| size >= scale(*place)),
        Some(unit) => {
            let unit = string(unit)?.to_uppercase();
            UNITS.iter().position(|(letter, _)| unit.chars().eq([*letter]))
        }
    };
    let place = place.unwrap_or(0);
    let unit = match (place, is_on(bits)) {
        (0, false) => "Bytes".to_owned(),
        (0, true) => "bits".to_owned(),
        (_, bits) => format!("{}{}", UNITS[place].0, if bits { 'b' } else { 'B' }),
    };
    // Python writes `nan`.
    let amount = format!("{:.2}", size / scale(place)).to_lowercase();
    Ok(format!("{amount} {unit}").into())
}

fn human_to_bytes(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [default_unit, bits] = args.bind(["default_unit", "isbits"])?;
    let text = runtime.text(value.wholly_defined().map_err(|failure| unread(failure, "it"))?)?;
    // Before 2.18 anything may follow the size, and only part of the unit is looked at.
    let is_strict = runtime.loader().follows_at_least(18);
    let pattern = if is_strict {
        r"([0-9]*\.?[0-9]+)\s*([A-Za-z]+)?\s*"
    } else {
        r"\s*([0-9]*\.?[0-9]*)\s*([A-Za-z]+)?[\s\S]*"
    };
    let pattern = Regex::new(pattern, Flags::default(), runtime.limits())?;
    let found = pattern
        .match_whole(&text)?
        .ok_or_else(|| Error::template(format!("'{text}' is not a size")))?;
    let unit = match found.group(2) {
        Some(unit) => unit,
        None => text_or(given(default_unit), "B")?,
    };
    let (suffix, noun) = if is_on(bits) { ('b', "bit") } else { ('B', "byte") };
    let place = UNITS.iter().position(|(letter, name)| {
        if !is_strict {
            return unit.starts_with([*letter, letter.to_ascii_lowercase()])
                && (unit.chars().nth(1).is_none_or(|second| second == suffix)
                    || unit.to_lowercase().contains(noun));
        }
        unit.eq_ignore_ascii_case(&letter.to_string())
            || unit.eq_ignore_ascii_case(&format!("{name}{noun}"))
            || (!name.is_empty() && unit.chars().eq([*letter, suffix]))
    });
    let place = place.ok_or_else(|| {
        Error::template(format!("'{unit}' is not a unit of {noun}s"))
            .with_hint(format!("write M, M{suffix} or mega{noun}"))
    })?;
    truncate((to_float(&found.group(1).into())? * scale(place)).round_ties_even())
}
