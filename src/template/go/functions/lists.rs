//! sprig's lists. None of these changes its argument.

use super::numbers::to_integer;
use super::{Call, Function, fixed, variadic};
use crate::error::Result;
use crate::template::go::print::print;
use crate::template::go::value::{ANY_LIST, GoValue, TEXT_LIST};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic("list tuple", 0, |call| {
        Ok(call.arguments.iter().map(|item| item.value.stored()).collect::<Vec<_>>().into())
    }),
    fixed("append push mustAppend mustPush", 2, |call| {
        Ok([&call.list(0)?.items[..], &[call.any(1).stored()]].concat().into())
    }),
    fixed("prepend mustPrepend", 2, |call| {
        Ok([&[call.any(1).stored()], &call.list(0)?.items[..]].concat().into())
    }),
    variadic("concat", 0, concat),
    fixed("first mustFirst", 1, |call| match call.any(0) {
        GoValue::Addresses(addresses) => Ok(addresses.get(0).unwrap_or_default()),
        _ => Ok(call.list(0)?.items.first().cloned().unwrap_or_default()),
    }),
    fixed("last mustLast", 1, |call| match call.any(0) {
        GoValue::Addresses(addresses) => Ok(addresses.get(addresses.len() - 1).unwrap_or_default()),
        _ => Ok(call.list(0)?.items.last().cloned().unwrap_or_default()),
    }),
    fixed("rest mustRest", 1, |call| Ok(others(call.list(0)?.items.split_first()))),
    fixed("initial mustInitial", 1, |call| Ok(others(call.list(0)?.items.split_last()))),
    fixed("reverse mustReverse", 1, |call| {
        Ok(call.list(0)?.items.iter().rev().cloned().collect::<Vec<_>>().into())
    }),
    fixed("uniq mustUniq", 1, unique),
    variadic("without mustWithout", 1, |call| {
        Ok(without(call, &call.loaded_list(0)?.items, &call.loaded_from(1)?)?.into())
    }),
    fixed("compact mustCompact", 1, compact),
    fixed("has mustHas", 2, has),
    variadic("slice mustSlice", 1, slice),
    fixed("chunk mustChunk", 2, chunk),
    fixed("toStrings", 1, |call| Ok(GoValue::texts(texts(call, 0)?))),
    fixed("sortAlpha", 1, |call| {
        let mut texts = texts(call, 0)?;
        texts.sort_unstable();
        Ok(GoValue::texts(texts))
    }),
    fixed("join", 2, |call| {
        let (separator, texts) = (call.text(0)?, texts(call, 1)?);
        call.reserve(0, separator.len().saturating_mul(texts.len()))?;
        Ok(texts.join(separator).into())
    }),
];

fn others(split: Option<(&GoValue, &[GoValue])>) -> GoValue {
    match split {
        Some((_, others)) => others.to_vec().into(),
        None => GoValue::nil_list(ANY_LIST),
    }
}

fn concat(call: &Call) -> Result<GoValue> {
    let mut items = Vec::new();
    for index in 0..call.len() {
        let list = call.list(index)?;
        call.reserve(list.items.len(), items.len() + list.items.len())?;
        items.extend_from_slice(&list.items);
    }
    Ok(if items.is_empty() { GoValue::nil_list(ANY_LIST) } else { items.into() })
}

fn contains(call: &Call, items: &[GoValue], wanted: &GoValue) -> Result<bool> {
    call.reserve(items.len() / 8, 0)?;
    Ok(items.iter().any(|item| item.deep_equals(wanted)))
}

fn unique(call: &Call) -> Result<GoValue> {
    let mut kept = Vec::new();
    for item in &call.loaded_list(0)?.items {
        if !contains(call, &kept, item)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

pub(super) fn without(
    call: &Call,
    items: &[GoValue],
    unwanted: &[GoValue],
) -> Result<Vec<GoValue>> {
    let mut kept = Vec::new();
    for item in items {
        if !contains(call, unwanted, item)? {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}

fn compact(call: &Call) -> Result<GoValue> {
    let mut kept = Vec::new();
    for item in &call.list(0)?.items {
        if call.reader().is_true(item)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn has(call: &Call) -> Result<GoValue> {
    let found = match (call.loaded(0)?, call.any(1)) {
        (_, GoValue::Missing | GoValue::Nil) => false,
        (GoValue::Text(text), GoValue::Addresses(addresses)) => addresses.contains(&text),
        (GoValue::Text(text), GoValue::List(list)) if list.type_name == TEXT_LIST => {
            list.has_text(&text)
        }
        (wanted, _) => contains(call, &call.loaded_list(1)?.items, &wanted)?,
    };
    Ok(found.into())
}

fn slice(call: &Call) -> Result<GoValue> {
    let list = call.list(0)?;
    if list.items.is_empty() {
        return Ok(GoValue::Nil);
    }
    let position = |index| usize::try_from(to_integer(call.any(index))).unwrap_or(usize::MAX);
    let end = if call.len() > 2 { position(2) } else { list.items.len() };
    match list.items.get(position(1)..end) {
        Some(items) => Ok(GoValue::typed_list(list.type_name, items.to_vec())),
        None => Err(call.error("the bounds are out of range")),
    }
}

fn chunk(call: &Call) -> Result<GoValue> {
    let size = call.count(0)?;
    if size == 0 {
        return Err(call.error("the size must be at least 1"));
    }
    let chunks = call.list(1)?.items.chunks(size).map(|items| items.to_vec().into()).collect();
    Ok(GoValue::typed_list("[][]interface {}", chunks))
}

/// A list's items as text, without its nulls. Anything else counts as one item.
fn texts(call: &Call, index: usize) -> Result<Vec<String>> {
    let value = call.loaded(index)?;
    let items = match &value {
        GoValue::List(list) => list.items.as_slice(),
        other => std::slice::from_ref(other),
    };
    Ok(items.iter().filter(|item| !item.is_nil()).map(print).collect())
}
