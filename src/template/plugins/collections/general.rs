//! The small filters of `community.general`.

use crate::error::{Error, Result};
use crate::python::{Args, expected, hashable, sort_by_keys, string};
use crate::template::Runtime;
use crate::template::plugins::ansible::dicts::Combiner;
use crate::template::plugins::ansible::versions::loose_key;
use crate::template::plugins::arguments::is_on;
use crate::template::plugins::{Filter, Input};
use crate::value::{Map, Value};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("community.general.dict_kv", dict_kv).taking(Input::Shallow).structural(),
    Filter::new("community.general.lists_mergeby", lists_mergeby).structural(),
    Filter::new("community.general.version_sort", version_sort),
];

fn dict_kv(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [key] = args.require(["key"])?;
    Ok(Map::from_iter([(hashable(key)?, value)]).into())
}

fn version_sort(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [reverse] = args.bind(["reverse"])?;
    let versions = runtime.iterate(value)?;
    let mut keyed = Vec::new();
    for version in versions.iter() {
        let text = string(version)?;
        // Python fails only when it compares such a version.
        if text.is_empty() && versions.len() > 1 {
            return Err(Error::template("a version can't be empty"));
        }
        keyed.push((loose_key(text), version));
    }
    sort_by_keys(&mut keyed, is_on(reverse))?;
    Ok(keyed.into_iter().map(|(_, version)| version).collect())
}

fn lists_mergeby(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let combiner = Combiner::new(args)?;
    let (index, others) = args.positional.split_last().ok_or_else(|| Args::missing("index"))?;
    let mut lists = Vec::new();
    for term in [value].into_iter().chain(others) {
        let items = term.as_list().ok_or_else(|| expected("lists before the index", term))?;
        if items.iter().all(|item| item.as_list().is_some()) {
            lists.extend(items);
        } else {
            lists.push(term);
        }
    }
    let Some(last) = lists.pop() else { return Ok(Vec::new().into()) };
    let mut merged = last.clone();
    for earlier in lists.into_iter().rev() {
        let items = [runtime.iterate(earlier)?, runtime.iterate(&merged)?].concat();
        merged = merge_by(&items, string(index)?, &combiner)?;
    }
    Ok(merged)
}

/// One item for each value of `index`, in the order of those values. An item without one is
/// dropped.
fn merge_by(items: &[Value], index: &str, combiner: &Combiner) -> Result<Value> {
    let mut merged = Map::new();
    for item in items {
        let Some(key) = item.as_map().ok_or_else(|| expected("lists of dicts", item))?.get(index)
        else {
            continue;
        };
        let combined = match merged.get_key(hashable(key)?) {
            Some(earlier) => combiner.combine(earlier, item)?,
            None => item.clone(),
        };
        merged.insert(key, combined);
    }
    let mut keyed: Vec<_> = merged.cloned().collect();
    sort_by_keys(&mut keyed, false)?;
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}
