//! `value[start:stop:step]`.

use num_traits::Signed;

use super::operators::sequence_like;
use super::{expected, given, index, markup};
use crate::error::{Error, Result};
use crate::value::{Kind, Value};

/// Null stands for a part that is left out.
pub(crate) fn slice(value: &Value, start: &Value, stop: &Value, step: &Value) -> Result<Value> {
    let [start, stop, step] = [start, stop, step].map(|part| given(Some(part)).map(bound).transpose());
    let (start, stop, step) = (start?, stop?, step?.unwrap_or(1));
    if step == 0 {
        return Err(Error::template("a slice's step can't be zero"));
    }
    let part = match value.kind() {
        Kind::Str(text) if text.is_ascii() => {
            pick(text.as_bytes(), start, stop, step).into_iter().map(char::from).collect::<String>().into()
        }
        Kind::Str(text) => String::from_iter(pick(&text.chars().collect::<Vec<_>>(), start, stop, step)).into(),
        Kind::Bytes(bytes) => Value::bytes(pick(bytes, start, stop, step)),
        Kind::List(items) => sequence_like(value, pick(items, start, stop, step)),
        _ => return Err(expected("a list or text to slice", value)),
    };
    Ok(markup::like(value, part))
}

/// An integer of any size, as one that is just as far out of range.
pub(crate) fn bound(value: &Value) -> Result<i64> {
    match value.kind() {
        Kind::BigInt(number) => Ok(if number.is_negative() { -i64::MAX } else { i64::MAX }),
        _ => index(value),
    }
}

/// Where `bound` falls in `len` items, counting from the end if negative. It may be past the end.
pub(super) fn offset(bound: i64, len: usize) -> usize {
    let distance = usize::try_from(bound.unsigned_abs()).unwrap_or(usize::MAX);
    if bound < 0 { len.saturating_sub(distance) } else { distance }
}

fn pick<T: Clone>(items: &[T], start: Option<i64>, stop: Option<i64>, step: i64) -> Vec<T> {
    let len = items.len();
    let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
    let before = |bound: i64| offset(bound, len).min(len);
    let after = |bound: i64| if bound == -1 { len } else { before(bound.saturating_add(1)) };
    if step > 0 {
        let run = items.get(start.map_or(0, before)..stop.map_or(len, before)).unwrap_or_default();
        run.iter().step_by(stride).cloned().collect()
    } else {
        let run = items.get(stop.map_or(0, after)..start.map_or(len, after)).unwrap_or_default();
        run.iter().rev().step_by(stride).cloned().collect()
    }
}
