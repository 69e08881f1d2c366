//! Equality, order, membership and sorting.

use std::cmp::Ordering;

use super::{TimeDelta, downcast, expected, type_name};
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

fn is_plain(value: &Value) -> bool {
    !value.holds_failure() && !value.holds_internal()
}

/// Python does not look at the items of a container that it compares with itself.
fn is_same_container(a: &Value, b: &Value) -> bool {
    a.address().is_some() && a.address() == b.address()
}

fn deltas<'a>(a: &'a Value, b: &'a Value) -> Option<(&'a TimeDelta, &'a TimeDelta)> {
    downcast(a).zip(downcast(b))
}

/// Python's `a == b`, which raises a failure that it has to look at.
pub(crate) fn equal(a: &Value, b: &Value) -> Result<bool> {
    if is_plain(a) && is_plain(b) {
        return Ok(python::equal(a, b));
    }
    match (a.defined()?.kind(), b.defined()?.kind()) {
        _ if is_same_container(a, b) => Ok(true),
        (Kind::List(x), Kind::List(y)) if a.is_tuple() == b.is_tuple() && x.len() == y.len() => {
            Ok(first_difference(x, y)?.is_none())
        }
        (Kind::Map(x), Kind::Map(y)) if x.len() == y.len() => {
            for (key, item) in x.iter() {
                let Some(other) = y.get_key(key) else { return Ok(false) };
                if !equal(item, other)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        _ if let Some((a, b)) = deltas(a, b) => Ok(a == b),
        _ => Ok(python::equal(a, b)),
    }
}

fn first_difference<'a>(x: &'a [Value], y: &'a [Value]) -> Result<Option<(&'a Value, &'a Value)>> {
    for (a, b) in x.iter().zip(y) {
        if !equal(a, b)? {
            return Ok(Some((a, b)));
        }
    }
    Ok(None)
}

/// Python's `<` and its kin. `None` means unordered, as NaN is.
pub(crate) fn compare(a: &Value, b: &Value) -> Result<Option<Ordering>> {
    match (a.kind(), b.kind()) {
        (Kind::List(_), _) if is_same_container(a, b) => Ok(Some(Ordering::Equal)),
        (Kind::List(x), Kind::List(y)) if a.is_tuple() == b.is_tuple() => {
            match first_difference(x, y)? {
                Some((a, b)) => compare(a, b),
                None => Ok(Some(x.len().cmp(&y.len()))),
            }
        }
        _ if let Some((a, b)) = deltas(a, b) => Ok(Some(a.cmp(b))),
        _ => python::compare(a, b),
    }
}

/// Python's `a < b`.
pub(crate) fn less(a: &Value, b: &Value) -> Result<bool> {
    Ok(compare(a, b)? == Some(Ordering::Less))
}

/// The value, if it can be a dict's key or a set's member.
pub(crate) fn hashable(value: &Value) -> Result<&Value> {
    if python::is_hashable(value) {
        return value.wholly_defined();
    }
    Err(Error::template(format!("a {} that can change can't be a key", type_name(value))))
}

/// Python's `item in container`.
pub(crate) fn contains(container: &Value, item: &Value) -> Result<bool> {
    match (container.kind(), item.kind()) {
        (Kind::Str(text), Kind::Str(part)) => Ok(text.contains(part.as_str())),
        (Kind::Str(_), _) => Err(expected("text to look for in text", item)),
        (Kind::Bytes(bytes), Kind::Bytes(part)) => {
            Ok(part.is_empty() || bytes.windows(part.len()).any(|window| window == part.as_slice()))
        }
        (Kind::Bytes(bytes), _) => Ok(bytes.contains(&super::bytes::byte(item)?)),
        (Kind::List(items), _) => Ok(position(items, item)?.is_some()),
        (Kind::Map(map), _) => Ok(map.get_key(hashable(item)?).is_some()),
        _ => Err(expected("a list, a dict or text to look in", container)),
    }
}

pub(super) fn position(items: &[Value], wanted: &Value) -> Result<Option<usize>> {
    for (index, item) in items.iter().enumerate() {
        if equal(item, wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Python's `sorted`: stable even in reverse, and an error if two keys have no order. Takes `(key,
/// item)` pairs.
pub(crate) fn sort_by_keys<T>(entries: &mut [(Value, T)], reverse: bool) -> Result<()> {
    if reverse {
        entries.reverse();
    }
    if entries.iter().all(|(key, _)| key.as_str().is_some()) {
        entries.sort_by(|(a, _), (b, _)| a.as_str().cmp(&b.as_str()));
    } else if entries.iter().all(|(key, _)| key.as_i64().is_some()) {
        entries.sort_by_key(|(key, _)| key.as_i64());
    } else {
        // The standard sorts may panic on an order that isn't total, as one with NaN isn't.
        let order =
            merge_sort((0..entries.len()).collect(), &|a, b| less(&entries[a].0, &entries[b].0))?;
        arrange(entries, order);
    }
    if reverse {
        entries.reverse();
    }
    Ok(())
}

fn merge_sort(
    mut left: Vec<usize>,
    less: &impl Fn(usize, usize) -> Result<bool>,
) -> Result<Vec<usize>> {
    if left.len() < 2 {
        return Ok(left);
    }
    let mut merged = Vec::with_capacity(left.len());
    let mut right = merge_sort(left.split_off(left.len() / 2), less)?.into_iter().peekable();
    for first in merge_sort(left, less)? {
        while let Some(&second) = right.peek()
            && less(second, first)?
        {
            merged.extend(right.next());
        }
        merged.push(first);
    }
    merged.extend(right);
    Ok(merged)
}

/// Moves the item at `order[n]` to place `n`, one cycle of the permutation at a time.
fn arrange<T>(items: &mut [T], mut order: Vec<usize>) {
    for start in 0..order.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut order[place], place);
            if source == start {
                break;
            }
            items.swap(place, source);
            place = source;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorting_in_reverse_keeps_equal_keys_in_order() {
        let keys = [2.0.into(), Value::from(1), 3.into(), 1.0.into(), 2.into(), 0.5.into()];
        let mut entries: Vec<_> = keys.into_iter().zip("abcdef".chars()).collect();
        sort_by_keys(&mut entries, true).unwrap();
        assert_eq!(entries.iter().map(|(_, name)| name).collect::<String>(), "caebdf");
    }
}
