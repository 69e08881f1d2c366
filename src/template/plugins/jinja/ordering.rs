//! Filters that put items in order.

use super::items::{Attribute, defined_items, no_items};
use super::sequences::pairs;
use super::switch;
use crate::error::{Error, Result};
use crate::python::{Args, equal, index, less, sort_by_keys};
use crate::template::Runtime;
use crate::template::plugins::{Filter, Input};
use crate::value::Value;
use crate::value::python::float;

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("sort", sort).taking(Input::Lazy).structural(),
    Filter::new("dictsort", dictsort).taking(Input::Lazy).structural(),
    Filter::new("groupby", groupby).taking(Input::Lazy).structural(),
    Filter::new("min", extreme::<false>).taking(Input::Lazy).structural(),
    Filter::new("max", extreme::<true>).taking(Input::Lazy).structural(),
];

/// What an item is ordered by. The order gives away something of a secret key.
fn key(
    runtime: &Runtime,
    attribute: &Attribute,
    item: &Value,
    case_sensitive: bool,
) -> Result<Value> {
    let key = attribute.of(runtime, item)?;
    if key.holds_secret() {
        runtime.taint();
    }
    Ok(match key.as_str() {
        Some(text)
            if !case_sensitive
                && text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) =>
        {
            text.to_lowercase().into()
        }
        _ => key.into_owned(),
    })
}

fn sorted(
    items: &[Value],
    reverse: bool,
    key: impl Fn(&Value) -> Result<Value>,
) -> Result<Vec<(Value, &Value)>> {
    let mut entries =
        items.iter().map(|item| Ok((key(item)?, item))).collect::<Result<Vec<_>>>()?;
    sort_by_keys(&mut entries, reverse)?;
    Ok(entries)
}

/// Python's `sorted` wants a boolean or an integer here.
fn is_reversed(argument: Option<&Value>) -> Result<bool> {
    let number = i32::try_from(index(argument.unwrap_or(&0.into()))?);
    Ok(number.map_err(|_| Error::template("'reverse' must be true or false"))? != 0)
}

fn sort(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [reverse, case_sensitive, attribute] =
        args.bind(["reverse", "case_sensitive", "attribute"])?;
    let reverse = is_reversed(reverse)?;
    let case_sensitive = switch(runtime, case_sensitive, false)?;
    let attributes = match attribute.and_then(Value::as_str) {
        Some(paths) => paths.split(',').map(Attribute::parse).collect(),
        None => vec![Attribute::new(attribute)],
    };
    // Keys are lists, in which equal items need no order: two nulls can be sorted. Text and numbers
    // have one.
    let keys = |item: &Value| {
        let key_of = |attribute| key(runtime, attribute, item, case_sensitive);
        let [attribute] = attributes.as_slice() else {
            return attributes.iter().map(key_of).collect();
        };
        let only = key_of(attribute)?;
        let has_order = only.as_str().is_some() || float(&only).is_some();
        Ok(if has_order { only } else { vec![only].into() })
    };
    let items = defined_items(runtime, value)?;
    Ok(sorted(&items, reverse, keys)?.into_iter().map(|(_, item)| item).collect())
}

fn dictsort(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [case_sensitive, by, reverse] = args.bind(["case_sensitive", "by", "reverse"])?;
    let side = match by.map_or(Some("key"), Value::as_str) {
        Some("key") => Attribute::parse("0"),
        Some("value") => Attribute::parse("1"),
        _ => return Err(Error::template("'by' must be 'key' or 'value'")),
    };
    let case_sensitive = switch(runtime, case_sensitive, false)?;
    let pairs = pairs(runtime, value)?;
    let entries =
        sorted(&pairs, is_reversed(reverse)?, |pair| key(runtime, &side, pair, case_sensitive))?;
    Ok(entries.into_iter().map(|(_, pair)| pair).collect())
}

fn groupby(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [attribute, default, case_sensitive] =
        args.bind(["attribute", "default", "case_sensitive"])?;
    let attribute = Attribute::new(Some(attribute.ok_or_else(|| Args::missing("attribute"))?));
    let case_sensitive = switch(runtime, case_sensitive, false)?;
    // From ansible-core 2.19 on, a missing attribute is undefined before the default gets its turn.
    let default = runtime.older().and(crate::python::given(default));
    let name_of = |item: &Value| attribute.find(runtime, item, default)?.defined().cloned();
    let items = defined_items(runtime, value)?;
    let itself = Attribute::new(None);
    let entries =
        sorted(&items, false, |item| key(runtime, &itself, &name_of(item)?, case_sensitive))?;
    let (mut groups, mut entries) = (Vec::new(), entries.into_iter().peekable());
    while let Some((key, first)) = entries.next() {
        let mut members = vec![first.clone()];
        while let Some((next, item)) = entries.peek()
            && equal(&key, next)?
        {
            members.push(Value::clone(item));
            entries.next();
        }
        groups.push(Value::tuple([name_of(first)?, members.into()]).into_subclass());
    }
    Ok(groups.into())
}

fn extreme<const LARGEST: bool>(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let case_sensitive = switch(runtime, case_sensitive, false)?;
    let attribute = Attribute::new(attribute);
    let items = runtime.iterate(value)?;
    let Some((mut best, others)) = items.split_first() else { return Err(no_items()) };
    let mut best_key = key(runtime, &attribute, best, case_sensitive)?;
    for item in others {
        let item_key = key(runtime, &attribute, item, case_sensitive)?;
        let is_better =
            if LARGEST { less(&best_key, &item_key)? } else { less(&item_key, &best_key)? };
        if is_better {
            (best, best_key) = (item, item_key);
        }
    }
    Ok(best.clone())
}
