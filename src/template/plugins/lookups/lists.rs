//! The lookups behind `with_items` and its kin, which reshape lists and maps.

use std::borrow::Cow;

use rand::seq::IndexedRandom;

use crate::error::{Error, Result};
use crate::python::{Args, expected, string};
use crate::template::Runtime;
use crate::template::plugins::ansible;
use crate::template::plugins::arguments::true_list;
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
    runtime.mark_random();
    Ok(args.positional.choose(&mut rand::rng()).cloned().into_iter().collect())
}

pub(super) fn dict(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    for term in args.positional {
        for (key, value) in map(runtime, term)?.iter() {
            results.push(Map::from_iter([("key", key), ("value", value.defined()?)]).into());
        }
    }
    Ok(results)
}

pub(super) fn together(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let lists = lists(runtime, args)?;
    let longest = lists.iter().map(|list| list.len()).max().unwrap_or(0);
    let mut rows = Vec::new();
    for index in 0..longest {
        // A list that has ended gives null.
        let row: Vec<Value> = lists.iter().map(|list| list.get(index).into()).collect();
        rows.push(spread(runtime, &row)?.into());
    }
    Ok(rows)
}

pub(super) fn nested(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut lists = lists(runtime, args)?.into_iter();
    let mut rows = lists.next().unwrap_or_default().into_owned();
    for list in lists {
        runtime.charge(rows.len().saturating_mul(list.len()))?;
        let mut longer_rows = Vec::new();
        for row in &rows {
            for item in list.iter() {
                longer_rows.push(spread(runtime, &[row.clone(), item.clone()])?.into());
            }
        }
        rows = longer_rows;
    }
    for row in &mut rows {
        let items = spread(runtime, &runtime.iterate(opened(runtime, row))?)?;
        *row = items.into();
    }
    Ok(rows)
}

pub(super) fn flattened(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    flatten(runtime, args.positional, &mut results)?;
    Ok(results)
}

fn flatten(runtime: &Runtime, terms: &[Value], results: &mut Vec<Value>) -> Result<()> {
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
        [owners, path, flags] => {
            let skip_missing = map(runtime, flags)?.get("skip_missing");
            (owners, path, skip_missing.and_then(python::boolean) == Some(true))
        }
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
    for owner in opened(runtime, owners).children() {
        if is_skipped(owners) || is_skipped(owner) {
            continue;
        }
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
        for element in elements {
            results.push(Value::tuple([rest.clone(), element.clone()]));
        }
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
    let mut lists = Vec::new();
    for term in args.positional {
        lists.push(match runtime.older().and_then(|older| older.sole_item(term)) {
            Some(item) => vec![item].into(),
            None => runtime.iterate(opened(runtime, term))?,
        });
    }
    Ok(lists)
}

/// Flattens one level.
fn spread(runtime: &Runtime, terms: &[Value]) -> Result<Vec<Value>> {
    ansible::lists::flatten(runtime, terms, Some(1), false)
}
