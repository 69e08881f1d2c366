//! What a task means for one host, whoever asks: its variables, keywords, loop and arguments, and
//! what it writes. Nothing here schedules, prints, or contacts a host.

pub(crate) mod actions;
pub(crate) mod arguments;
pub(crate) mod keywords;
pub(crate) mod loops;
mod scopes;
mod tags;
mod writes;

pub(crate) use keywords::TaskKeywords;
pub(crate) use scopes::TaskScopes;
pub(crate) use tags::{TagFilter, Tags};
pub(crate) use writes::{HostLayer, InventoryChange, Write};

use crate::value::Value;

/// A list's items, or else the value alone. The items of a secret list are secrets.
pub(crate) fn items_of(value: &Value) -> Vec<Value> {
    value.one_or_many().iter().map(|item| item.clone().secret_if(value.is_secret())).collect()
}

/// Text that was worked out from `source`, and so is a secret if that is.
pub(crate) fn made_from(source: &Value, text: &str) -> Value {
    Value::from(text).secret_if(source.holds_secret())
}
