//! `value[start:stop:step]`.

use num_traits::Signed;

use super::operators::sequence_like;
use super::{expected, given, index, markup};
use crate::error::{Error, Result};
use crate::value::{Kind, Value};

/// Null stands for a part that is left out.
pub(crate) fn slice(value: &Value, start: &Value, stop: &Value, step: &Value) -> Result<Value> {
    let bounds = [start, stop, step];
    let part = match value.kind() {
        Kind::Str(text) if text.is_ascii() => {
            pick(text.as_bytes(), bounds)?.into_iter().map(char::from).collect::<String>().into()
        }
        Kind::Str(text) => {
            String::from_iter(pick(&text.chars().collect::<Vec<_>>(), bounds)?).into()
        }
        Kind::Bytes(bytes) => Value::bytes(pick(bytes, bounds)?),
        Kind::List(items) => sequence_like(value, pick(items, bounds)?),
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

/// The first position, the one to stop before, and the step, as Python's `slice.indices` gives
/// them.
pub(crate) fn slice_indices(len: usize, bounds: [&Value; 3]) -> Result<(i64, i64, i64)> {
    let [start, stop, step] = bounds.map(|part| given(Some(part)).map(bound).transpose());
    let (len, step) = (i64::try_from(len).unwrap_or(i64::MAX), step?.unwrap_or(1));
    let (lowest, highest, from, to) = match step {
        0 => return Err(Error::template("a slice's step can't be zero")),
        1.. => (0, len, 0, len),
        _ => (-1, len - 1, len - 1, -1),
    };
    let place = |bound: i64| (if bound < 0 { bound + len } else { bound }).clamp(lowest, highest);
    Ok((start?.map_or(from, place), stop?.map_or(to, place), step))
}

fn pick<T: Clone>(items: &[T], bounds: [&Value; 3]) -> Result<Vec<T>> {
    let (start, stop, step) = slice_indices(items.len(), bounds)?;
    let places = std::iter::successors(Some(start), |place| place.checked_add(step));
    let places = places.take_while(|place| if step > 0 { *place < stop } else { *place > stop });
    Ok(places.filter_map(|place| items.get(usize::try_from(place).ok()?).cloned()).collect())
}
