//! sprig's arithmetic. It takes anything for a number, and what is none counts as 0.

use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode, Zero};

use super::{Call, Function, fixed, variadic};
use crate::error::Result;
use crate::template::go::print::print;
use crate::template::go::value::GoValue::{self, Float, Int, Int64};

/// How many decimals `divf` keeps.
const DIVISION_DECIMALS: i64 = 16;

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("int", 1, |call| Ok(Int(to_integer(call.any(0))))),
    fixed("int64", 1, |call| Ok(Int64(to_integer(call.any(0))))),
    fixed("float64", 1, |call| Ok(Float(to_float(call.any(0))))),
    fixed("atoi", 1, |call| Ok(Int(call.text(0)?.parse().unwrap_or(0)))),
    fixed("toDecimal", 1, |call| {
        Ok(Int64(i64::from_str_radix(&print(&call.loaded(0)?), 8).unwrap_or(0)))
    }),
    variadic("add", 0, |call| Ok(over_integers(call, i64::wrapping_add))),
    fixed("add1", 1, |call| Ok(Int64(to_integer(call.any(0)).wrapping_add(1)))),
    fixed("sub", 2, |call| Ok(over_integers(call, i64::wrapping_sub))),
    variadic("mul", 1, |call| Ok(over_integers(call, i64::wrapping_mul))),
    fixed("div", 2, |call| divide(call, i64::wrapping_div)),
    fixed("mod", 2, |call| divide(call, i64::wrapping_rem)),
    variadic("max biggest", 1, |call| Ok(over_integers(call, i64::max))),
    variadic("min", 1, |call| Ok(over_integers(call, i64::min))),
    variadic("maxf", 1, |call| Ok(Float(floats(call).fold(f64::NEG_INFINITY, f64::max)))),
    variadic("minf", 1, |call| Ok(Float(floats(call).fold(f64::INFINITY, f64::min)))),
    variadic("addf", 0, |call| over_decimals(call, |a, b| Some(a + b))),
    fixed("add1f", 1, |call| Ok(to_nearest_float(&(decimal(call, to_float(call.any(0)))? + 1)))),
    variadic("subf", 1, |call| over_decimals(call, |a, b| Some(a - b))),
    variadic("mulf", 1, |call| over_decimals(call, |a, b| Some(a * b))),
    variadic("divf", 1, |call| over_decimals(call, divide_decimals)),
    fixed("floor", 1, |call| Ok(Float(to_float(call.any(0)).floor()))),
    fixed("ceil", 1, |call| Ok(Float(to_float(call.any(0)).ceil()))),
    variadic("round", 2, round),
    fixed("randInt", 2, random_integer),
    fixed("until", 1, |call| {
        let stop = call.int(0)?;
        Ok(integer_list(steps(call, 0, stop, if stop < 0 { -1 } else { 1 })?))
    }),
    fixed("untilStep", 3, |call| {
        Ok(integer_list(steps(call, call.int(0)?, call.int(1)?, call.int(2)?)?))
    }),
    variadic("seq", 0, sequence),
];

/// An integer as Go source writes it: with a sign, and in the base that its prefix gives.
pub(in crate::template::go) fn parse_integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned.as_str()),
        _ => (10, unsigned.as_str()),
    };
    if digits.starts_with(['+', '-', '_']) || digits.ends_with('_') {
        return None;
    }
    let size = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    i64::try_from(if text.starts_with('-') { -size } else { size }).ok()
}

pub(super) fn to_integer(value: &GoValue) -> i64 {
    match value {
        Int(number) | Int64(number) => *number,
        // What doesn't fit becomes the lowest integer, as it does in Go on x86.
        Float(number) if number.abs() < 2f64.powi(63) => *number as i64,
        Float(_) => i64::MIN,
        GoValue::Bool(flag) => i64::from(*flag),
        GoValue::Text(text) => {
            let whole = match text.split_once('.') {
                Some((whole, zeros)) if !zeros.is_empty() && zeros.bytes().all(|c| c == b'0') => {
                    whole
                }
                _ => text,
            };
            parse_integer(whole).unwrap_or(0)
        }
        _ => 0,
    }
}

fn to_float(value: &GoValue) -> f64 {
    match value {
        Float(number) => *number,
        GoValue::Text(text) => text.parse().unwrap_or(0.0),
        other => to_integer(other) as f64,
    }
}

fn floats<'c>(call: &'c Call) -> impl Iterator<Item = f64> + 'c {
    call.arguments.iter().map(|argument| to_float(&argument.value))
}

fn over_integers(call: &Call, operation: fn(i64, i64) -> i64) -> GoValue {
    let numbers = call.arguments.iter().map(|argument| to_integer(&argument.value));
    Int64(numbers.reduce(operation).unwrap_or(0))
}

fn divide(call: &Call, operation: fn(i64, i64) -> i64) -> Result<GoValue> {
    if to_integer(call.any(1)) == 0 {
        return Err(call.error("division by zero"));
    }
    Ok(over_integers(call, operation))
}

/// sprig works in decimals, so that 0.1 and 0.2 make 0.3.
fn over_decimals(
    call: &Call,
    operation: fn(BigDecimal, BigDecimal) -> Option<BigDecimal>,
) -> Result<GoValue> {
    let mut numbers = floats(call);
    let mut result = decimal(call, numbers.next().unwrap_or(0.0))?;
    for number in numbers {
        let Some(next) = operation(result, decimal(call, number)?) else {
            return Err(call.error("division by zero"));
        };
        result = next;
    }
    Ok(to_nearest_float(&result))
}

fn divide_decimals(a: BigDecimal, b: BigDecimal) -> Option<BigDecimal> {
    if b.is_zero() {
        return None;
    }
    Some((a / b).with_scale_round(DIVISION_DECIMALS, RoundingMode::HalfUp))
}

fn decimal(call: &Call, number: f64) -> Result<BigDecimal> {
    BigDecimal::from_str(&format!("{number:e}")).map_err(|_| call.error("the number isn't finite"))
}

fn to_nearest_float(number: &BigDecimal) -> GoValue {
    Float(number.to_scientific_notation().parse().unwrap_or(f64::NAN))
}

fn round(call: &Call) -> Result<GoValue> {
    let scale = 10f64.powf(call.int(1)? as f64);
    let up_from = if call.len() > 2 { call.float(2)? } else { 0.5 };
    let scaled = to_float(call.any(0)) * scale;
    let rounded = if scaled.fract() >= up_from { scaled.ceil() } else { scaled.floor() };
    Ok(Float(rounded / scale))
}

fn random_integer(call: &Call) -> Result<GoValue> {
    let range = call.int(0)?..call.int(1)?;
    if range.is_empty() {
        return Err(call.error("the second number must be above the first"));
    }
    call.mark_random();
    let count = usize::try_from(range.end.abs_diff(range.start)).unwrap_or(usize::MAX);
    let drawn = call.reader().session().loader.draw(count);
    Ok(Int(range.start.wrapping_add_unsigned(drawn as u64)))
}

/// From `start` up or down to just before `stop`.
fn steps(call: &Call, start: i64, stop: i64, step: i64) -> Result<Vec<i64>> {
    let distance = i128::from(stop) - i128::from(start);
    if step == 0 || distance.signum() != i128::from(step.signum()) {
        return Ok(Vec::new());
    }
    let count = distance.unsigned_abs().div_ceil(step.unsigned_abs().into());
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    call.reserve(count.saturating_mul(4), count)?;
    Ok((0..count as i64).map(|index| start.wrapping_add(index.wrapping_mul(step))).collect())
}

fn integer_list(numbers: Vec<i64>) -> GoValue {
    GoValue::typed_list("[]int", numbers.into_iter().map(Int).collect())
}

/// As the `seq` command: `LAST`, `FIRST LAST` or `FIRST STEP LAST`.
fn sequence(call: &Call) -> Result<GoValue> {
    let (first, last) = match call.len() {
        1 => (1, call.int(0)?),
        2 | 3 => (call.int(0)?, call.int(call.len() - 1)?),
        _ => return Ok("".into()),
    };
    let direction = if last < first { -1 } else { 1 };
    let step = if call.len() == 3 { call.int(1)? } else { direction };
    let numbers = steps(call, first, last.saturating_add(direction), step)?;
    Ok(numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(" ").into())
}
