//! `quote` and `split`.

use crate::error::Result;
use crate::python::{Args, call_method, markup, string};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::value::Value;

pub(super) const FILTERS: &[Filter] = &[Filter::new("quote", quote), Filter::new("split", split)];

/// Python's `shlex.quote`, to the byte. The `shlex` crate chooses other quotes.
fn quote(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    let text = if value.is_null() { "".into() } else { super::decoded(runtime, value)? };
    let is_safe = !text.is_empty()
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
    if is_safe {
        return Ok(markup::like(value, text));
    }
    // Text that is marked safe, as `tojson` gives it, escapes the quotes that are added to it.
    let is_marked = markup::is_markup(value) && !text.is_empty();
    let [end, inner] = ["'", r#"'"'"'"#]
        .map(|added| if is_marked { markup::escape(added) } else { added.to_owned() });
    let quoted = format!("{end}{}{end}", text.replace('\'', &inner));
    Ok(if is_marked { markup::new(quoted) } else { quoted.into() })
}

fn split(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    string(value)?;
    call_method(runtime, value, "split", args)
}
