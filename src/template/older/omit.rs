//! Before 2.19 `omit` is ordinary text, which a task takes out of its arguments and keywords.

use crate::value::{Kind, Map, Value};

/// Ansible ends it with a digest that is new in each run.
pub(super) const PLACEHOLDER: &str =
    "__omit_place_holder__0000000000000000000000000000000000000000";

fn is_placeholder(value: &Value) -> bool {
    value.as_str() == Some(PLACEHOLDER)
}

fn holds_placeholder(value: &Value) -> bool {
    is_placeholder(value) || value.children().any(holds_placeholder)
}

/// `value` as a task gets it. An item of a list stays.
pub(crate) fn without_omitted(value: Value) -> Value {
    if is_placeholder(&value) {
        Value::new(Kind::Omit).at(value.origin())
    } else {
        without_entries(&value)
    }
}

fn without_entries(value: &Value) -> Value {
    if !holds_placeholder(value) {
        return value.clone();
    }
    let Some(map) = value.as_map() else { return value.map_children(without_entries) };
    let mut kept = Map::with_capacity(map.len());
    for (key, item) in map.iter().filter(|(_, item)| !is_placeholder(item)) {
        kept.insert(key, without_entries(item));
    }
    Value::from(kept).at(value.origin()).secret_if(value.is_secret())
}
