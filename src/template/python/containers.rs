//! The methods of `list`, `tuple` and `dict` that change nothing.

use super::order::position;
use super::slice::{bound, offset};
use super::{by_position, equal, first_and, hashable, only, unsupported_method};
use crate::error::{Error, Result};
use crate::template::Runtime;
use crate::template::calls::unread;
use crate::template::plugins::Args;
use crate::value::{Map, Value};

pub(super) fn has_method(value: &Value, name: &str) -> bool {
    match name {
        "count" | "index" => value.as_list().is_some(),
        _ if value.is_tuple() => false,
        "clear" | "copy" | "pop" => true,
        "append" | "extend" | "insert" | "remove" | "reverse" | "sort" => value.as_list().is_some(),
        "fromkeys" | "get" | "items" | "keys" | "popitem" | "setdefault" | "update" | "values" => {
            value.as_map().is_some()
        }
        _ => false,
    }
}

pub(super) fn call_on_list(list: &Value, items: &[Value], name: &str, args: Args) -> Result<Value> {
    // How far Ansible's lists read their items to compare them depends on where each list came from.
    if let (Err(failure), "count" | "index") = (list.wholly_defined(), name) {
        return Err(unread(failure, &format!("the method '{name}'")));
    }
    match name {
        "copy" => by_position::<0>(args, 0).map(|_| list.clone()),
        "count" => {
            let wanted = only(args)?.wholly_defined()?;
            items
                .iter()
                .map(|item| equal(item, wanted).map(usize::from))
                .sum::<Result<usize>>()
                .map(Value::from)
        }
        "index" => {
            let (wanted, [_, start, end]) = first_and(args)?;
            let place = |part| bound(part).map(|bound| offset(bound, items.len()).min(items.len()));
            let (start, end) = (start.map_or(Ok(0), place)?, end.map_or(Ok(items.len()), place)?);
            let found =
                position(items.get(start..end).unwrap_or_default(), wanted.wholly_defined()?)?;
            found
                .map(|place| (start + place).into())
                .ok_or_else(|| Error::template(format!("{wanted:?} is not in the list")))
        }
        _ => Err(unsupported_method(name)),
    }
}

pub(super) fn call_on_map(
    runtime: &Runtime,
    dict: &Value,
    map: &Map,
    name: &str,
    args: Args,
) -> Result<Value> {
    let bare = || by_position::<0>(args, 0);
    match name {
        "get" => {
            let (key, [_, default]) = first_and(args)?;
            Ok(map.get_key(hashable(key)?).or(default).into())
        }
        "keys" => bare().map(|_| map.keys().collect()),
        "values" => bare().map(|_| map.values().collect()),
        "items" => {
            bare().map(|_| map.cloned().map(|(key, item)| Value::tuple([key, item])).collect())
        }
        "copy" => bare().map(|_| dict.clone()),
        "fromkeys" if dict.origin().is_known() => {
            Err(Error::template("Ansible can't call fromkeys on a variable")
                .with_hint("use dict.fromkeys"))
        }
        "fromkeys" => {
            let (keys, [_, item]) = first_and(args)?;
            let keys = runtime.iterate(keys)?;
            Ok(keys.iter().map(|key| Ok((hashable(key)?, item))).collect::<Result<Map>>()?.into())
        }
        _ => Err(unsupported_method(name)),
    }
}
