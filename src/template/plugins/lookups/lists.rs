//! The lookups behind `with_items` and its kin, which reshape lists and maps.

use std::borrow::Cow;

use rand::seq::IndexedRandom;

use crate::error::{Error, Result};
use crate::template::Runtime;
use crate::template::plugins::{Args, ansible};
use crate::template::python::{expected, string};
use crate::value::{Map, Value, python};

pub(super) fn list(_: &Runtime, args: Args) -> Result<Vec<Value>> {
    Ok(args.positional.to_vec())
}

pub(super) fn items(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    spread(runtime, args.positional)
}

pub(super) fn indexed_items(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let items = spread(runtime, args.positional)?.into_iter().enumerate();
    Ok(items.map(|(index, item)| Value::tuple([index.into(), item])).collect())
}

pub(super) fn random_choice(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    runtime.mark_impure();
    Ok(args.positional.choose(&mut rand::rng()).cloned().into_iter().collect())
}

pub(super) fn dict(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    for term in args.positional {
        let entries = map(runtime, term)?.iter();
        term.children().try_for_each(|item| item.defined().map(drop))?;
        results.extend(
            entries
                .map(|(key, value)| Value::from(Map::from_iter([("key", key), ("value", value)]))),
        );
    }
    Ok(results)
}

pub(super) fn together(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let lists = lists(runtime, args)?;
    let rows = 0..lists.iter().map(|list| list.len()).max().unwrap_or(0);
    let row =
        |index: usize| lists.iter().map(|list| list.get(index).into()).collect::<Vec<Value>>();
    rows.map(|index| spread(runtime, &row(index)).map(Value::from)).collect()
}

pub(super) fn nested(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut lists = lists(runtime, args)?.into_iter();
    let mut rows = lists.next().unwrap_or_default().into_owned();
    for list in lists {
        runtime.charge(rows.len().saturating_mul(list.len()))?;
        let pairs =
            rows.iter().flat_map(|row| list.iter().map(move |item| [row.clone(), item.clone()]));
        rows = pairs.map(|pair| spread(runtime, &pair).map(Value::from)).collect::<Result<_>>()?;
    }
    rows.iter()
        .map(|row| spread(runtime, &runtime.iterate(opened(runtime, row))?).map(Value::from))
        .collect()
}

pub(super) fn flattened(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    flatten(runtime, args.positional, &mut results)?;
    Ok(results)
}

fn flatten(runtime: &Runtime, terms: &[Value], results: &mut Vec<Value>) -> Result<()> {
    fn true_list(value: &Value) -> Option<&[Value]> {
        value.as_list().filter(|_| !value.is_tuple())
    }
    runtime.charge(terms.len())?;
    for mut term in terms {
        while let Some([only]) = true_list(term) {
            opened(runtime, term);
            term = only;
        }
        match true_list(term) {
            Some(items) => {
                opened(runtime, term);
                flatten(runtime, items, results)?;
            }
            // These words end their list.
            None if matches!(term.as_str(), Some("None" | "null")) => break,
            None => results.push(term.clone()),
        }
    }
    Ok(())
}

pub(super) fn subelements(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let (owners, path, skips_missing) = match args.positional {
        [owners, path] => (owners, path, false),
        [owners, path, flags] => (
            owners,
            path,
            map(runtime, flags)?.get("skip_missing").and_then(python::boolean) == Some(true),
        ),
        _ => {
            return Err(Error::template(
                "it takes a list or a map, a key, and perhaps a map of flags",
            ));
        }
    };
    if owners.as_list().is_none() && owners.as_map().is_none() {
        return Err(expected("a list or a map", owners));
    }
    let path: Vec<&str> = string(opened(runtime, path))?.split('.').collect();
    // The result of a task that was skipped has nothing to loop over.
    let is_skipped = |owner: &Value| {
        owner.get("skipped").is_some_and(|skipped| skipped.as_bool() != Some(false))
    };
    let mut results = Vec::new();
    for owner in
        opened(runtime, owners).children().filter(|owner| !is_skipped(owners) && !is_skipped(owner))
    {
        let mut rest = map(runtime, &*runtime.opened(owner)?)?.clone();
        let Some(elements) = take(runtime, &mut rest, &path) else {
            if skips_missing {
                continue;
            }
            return Err(Error::template(format!("an item has no '{}'", path.join(".")))
                .with_hint("add the term {'skip_missing': true} to pass over such items"));
        };
        let rest = Value::from(rest);
        let elements =
            opened(runtime, &elements).as_list().ok_or_else(|| expected("a list", &elements))?;
        runtime.charge(elements.len())?;
        results
            .extend(elements.iter().map(|element| Value::tuple([rest.clone(), element.clone()])));
    }
    Ok(results)
}

/// Takes the value at `path` out of `owner`.
fn take(runtime: &Runtime, owner: &mut Map, path: &[&str]) -> Option<Value> {
    let (key, below) = path.split_first()?;
    if below.is_empty() {
        return owner.remove(key);
    }
    let mut inner = map(runtime, owner.get(key)?).ok()?.clone();
    let taken = take(runtime, &mut inner, below)?;
    owner.insert(*key, inner);
    Some(taken)
}

/// The parts of a value that is a secret as a whole don't carry the mark, so the result takes it.
fn opened<'v>(runtime: &Runtime, value: &'v Value) -> &'v Value {
    if value.is_secret() {
        runtime.taint();
    }
    value
}

fn map<'v>(runtime: &Runtime, value: &'v Value) -> Result<&'v Map> {
    opened(runtime, value).as_map().ok_or_else(|| expected("a map", value))
}

fn lists<'v>(runtime: &Runtime, args: Args<'v>) -> Result<Vec<Cow<'v, [Value]>>> {
    if args.positional.is_empty() {
        return Err(Error::template("it needs at least one list"));
    }
    args.positional.iter().map(|term| runtime.iterate(opened(runtime, term))).collect()
}

/// Flattens one level.
fn spread(runtime: &Runtime, terms: &[Value]) -> Result<Vec<Value>> {
    ansible::lists::flatten(runtime, terms, Some(1), false)
}
