//! Arithmetic, and what the same signs do to text and lists.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Pow, Signed, ToPrimitive, Zero};

use super::{
    Budget, TimeDelta, count, downcast, expected, markup, percent, time, timedelta, to_float,
    type_name,
};
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

impl Operator {
    fn sign(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::FloorDivide => "//",
            Self::Remainder => "%",
            Self::Power => "**",
        }
    }
}

pub(crate) fn binary(budget: &dyn Budget, op: Operator, a: &Value, b: &Value) -> Result<Value> {
    use Kind::{BigInt as Big, Bool, Bytes, Float, Int, List, Str};
    match (op, a.defined()?.kind(), b.kind()) {
        (_, Bool(_) | Int(_) | Big(_), Bool(_) | Int(_) | Big(_)) => {
            if let (Some(a), Some(b)) = (python::integer(a), python::integer(b))
                && let Some(result) = small_integers(op, a, b)
            {
                return Ok(result.into());
            }
            let big = |value| python::big_integer(value).unwrap_or_default();
            integers(budget, op, &big(a), &big(b))
        }
        (_, Bool(_) | Int(_) | Big(_) | Float(_), Bool(_) | Int(_) | Big(_) | Float(_)) => {
            floats(op, to_float(a)?, to_float(b)?).map(Value::from)
        }
        (Operator::Add, Str(_), Str(_)) if a.is_subclass() || b.is_subclass() => {
            markup::add(budget, a, b)
        }
        (Operator::Add, Str(a), Str(b)) => {
            budget.check_size(a.len() + b.len())?;
            Ok([a.as_str(), b.as_str()].concat().into())
        }
        (Operator::Add, Bytes(a), Bytes(b)) => {
            budget.check_size(a.len() + b.len())?;
            Ok(Value::bytes([a.as_slice(), b.as_slice()].concat()))
        }
        (Operator::Add, List(x), List(y)) if a.is_tuple() == b.is_tuple() => {
            reserve_items(budget, x.len() + y.len())?;
            Ok(sequence_like(a, [x.as_slice(), y.as_slice()].concat()))
        }
        (Operator::Multiply, Str(_) | Bytes(_) | List(_), Bool(_) | Int(_) | Big(_)) => {
            repeat(budget, a, count(b)?)
        }
        (Operator::Multiply, Bool(_) | Int(_) | Big(_), Str(_) | Bytes(_) | List(_)) => {
            repeat(budget, b, count(a)?)
        }
        (Operator::Remainder, Str(format), _) if a.is_subclass() => {
            markup::remainder(budget, format, b)
        }
        (Operator::Remainder, Str(format), _) => percent(budget, format, b).map(Value::from),
        (_, _, Kind::Failed(error)) => Err(error.clone()),
        (Operator::Remainder, Bytes(_), _) => {
            Err(Error::unsupported("kkvars does not format bytes with %"))
        }
        _ => time::arithmetic(op, a, b).unwrap_or_else(|| {
            Err(Error::template(format!(
                "'{}' does not work on {} and {}",
                op.sign(),
                type_name(a),
                type_name(b)
            )))
        }),
    }
}

pub(crate) fn negate(value: &Value) -> Result<Value> {
    if let Kind::Float(number) = value.kind() {
        return Ok((-number).into());
    }
    if let Some(number) = python::integer(value) {
        return Ok((-i128::from(number)).into());
    }
    if let Some(delta) = downcast::<TimeDelta>(value) {
        return timedelta(-delta.microseconds());
    }
    python::big_integer(value)
        .map(|number| (-number).into())
        .ok_or_else(|| expected("a number after '-'", value))
}

/// A list or a tuple, whichever `model` is.
pub(super) fn sequence_like(model: &Value, items: Vec<Value>) -> Value {
    if model.is_tuple() { Value::tuple(items) } else { items.into() }
}

/// Copying an item is much cheaper than a step of a template.
fn reserve_items(budget: &dyn Budget, items: usize) -> Result<()> {
    budget.check_size(items.saturating_mul(size_of::<Value>()))?;
    budget.charge(items / 64)
}

fn repeat(budget: &dyn Budget, sequence: &Value, times: usize) -> Result<Value> {
    match sequence.kind() {
        Kind::Str(text) => {
            budget.check_size(text.len().saturating_mul(times))?;
            Ok(markup::like(sequence, text.as_str().repeat(times)))
        }
        Kind::Bytes(bytes) => {
            budget.check_size(bytes.len().saturating_mul(times))?;
            Ok(Value::bytes(bytes.repeat(times)))
        }
        _ => {
            let items = sequence.as_list().unwrap_or_default();
            let total = items.len().saturating_mul(times);
            reserve_items(budget, total)?;
            Ok(sequence_like(sequence, items.iter().cycle().take(total).cloned().collect()))
        }
    }
}

/// `None` leaves the rest to [`integers`]: overflow, a float result, or an error.
fn small_integers(op: Operator, a: i64, b: i64) -> Option<i64> {
    match op {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide => None,
        Operator::FloorDivide => a.checked_div(b).map(|_| Integer::div_floor(&a, &b)),
        Operator::Remainder => a.checked_rem(b).map(|_| a.mod_floor(&b)),
        Operator::Power => a.checked_pow(u32::try_from(b).ok()?),
    }
}

/// Multiplying and printing a long integer take time that grows with the square of its length.
pub(super) fn reserve_bits(budget: &dyn Budget, bits: u64) -> Result<()> {
    let bytes = usize::try_from(bits / 8).unwrap_or(usize::MAX);
    budget.check_size(bytes)?;
    budget.charge((bytes / 16).saturating_pow(2))
}

fn integers(budget: &dyn Budget, op: Operator, a: &BigInt, b: &BigInt) -> Result<Value> {
    Ok(match op {
        Operator::Add => (a + b).into(),
        Operator::Subtract => (a - b).into(),
        Operator::Multiply => {
            reserve_bits(budget, a.bits() + b.bits())?;
            (a * b).into()
        }
        Operator::Divide | Operator::FloorDivide | Operator::Remainder if b.is_zero() => {
            return Err(by_zero());
        }
        Operator::Divide => divide(a, b)?.into(),
        Operator::FloorDivide => a.div_floor(b).into(),
        Operator::Remainder => a.mod_floor(b).into(),
        Operator::Power if b.is_negative() => {
            floats(op, to_float(&a.clone().into())?, to_float(&b.clone().into())?)?.into()
        }
        Operator::Power if b.is_zero() || (a.magnitude().is_one() && b.is_even()) => 1.into(),
        Operator::Power if a.bits() <= 1 => a.clone().into(),
        Operator::Power => {
            let power = b.to_u64().unwrap_or(u64::MAX);
            reserve_bits(budget, a.bits().saturating_mul(power))?;
            Pow::pow(a, power).into()
        }
    })
}

/// The float nearest to `a / b`, without rounding either side first.
pub(super) fn divide(a: &BigInt, b: &BigInt) -> Result<f64> {
    if b.is_zero() {
        return Err(by_zero());
    }
    // A float holds 53 bits exactly.
    if a.bits().max(b.bits()) <= 53
        && let (Some(a), Some(b)) = (a.to_f64(), b.to_f64())
    {
        return Ok(a / b);
    }
    // Scaled so, the quotient has about 64 bits, and its last bit stands for any remainder.
    let shift = 64 + b.bits().cast_signed() - a.bits().cast_signed();
    let (quotient, rest) = (a.abs() << shift.max(0)).div_rem(&(b.abs() << (-shift).max(0)));
    let scaled = (quotient.to_u128().unwrap_or_default() | u128::from(!rest.is_zero())) as f64;
    let power = (-shift).clamp(-2000, 2000) as i32;
    let size = scaled * 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2);
    if size.is_infinite() {
        return Err(too_large());
    }
    Ok(if a.is_negative() == b.is_negative() { size } else { -size })
}

fn floats(op: Operator, a: f64, b: f64) -> Result<f64> {
    Ok(match op {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide | Operator::FloorDivide | Operator::Remainder if b == 0.0 => {
            return Err(by_zero());
        }
        Operator::Divide => a / b,
        Operator::FloorDivide => floor_and_remainder(a, b).0,
        Operator::Remainder => floor_and_remainder(a, b).1,
        Operator::Power if !a.is_finite() || !b.is_finite() => a.powf(b),
        Operator::Power if a == 0.0 && b < 0.0 => return Err(by_zero()),
        Operator::Power if a < 0.0 && b.fract() != 0.0 => {
            return Err(Error::unsupported("the power is a complex number"));
        }
        Operator::Power if !a.powf(b).is_finite() => return Err(too_large()),
        Operator::Power => a.powf(b),
    })
}

/// The remainder takes the sign of `b`.
fn floor_and_remainder(a: f64, b: f64) -> (f64, f64) {
    let mut rest = a % b;
    let mut quotient = (a - rest) / b;
    if rest == 0.0 {
        rest = 0_f64.copysign(b);
    } else if (b < 0.0) != (rest < 0.0) {
        rest += b;
        quotient -= 1.0;
    }
    if quotient == 0.0 {
        return (0_f64.copysign(a / b), rest);
    }
    let floor = quotient.floor();
    (if quotient - floor > 0.5 { floor + 1.0 } else { floor }, rest)
}

pub(super) fn by_zero() -> Error {
    Error::template("division by zero")
}

pub(super) fn too_large() -> Error {
    Error::template("the number is too large for a float")
}
