//! `quote` and `split`.

use crate::error::Result;
use crate::template::Runtime;
use crate::template::plugins::{Args, Filter};
use crate::template::python::{call_method, string};
use crate::value::Value;

pub(super) const FILTERS: &[Filter] = &[Filter::new("quote", quote), Filter::new("split", split)];

/// Python's `shlex.quote`, to the byte. The `shlex` crate chooses other quotes.
fn quote(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    let text = if value.is_null() { "".into() } else { runtime.text(value)? };
    let is_safe = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
    Ok(if is_safe { text.into() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)).into() })
}

fn split(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    string(value)?;
    call_method(runtime, value, "split", args)
}
