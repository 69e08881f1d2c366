//! Text that is marked safe for HTML, as `escape`, `safe` and `tojson` give it. It escapes what is
//! added to it.

use std::borrow::Cow;

use super::{Args, Budget, percent, strings};
use crate::error::{Error, Result};
use crate::value::{Kind, Value};

pub(crate) fn new(text: impl Into<Value>) -> Value {
    text.into().into_subclass()
}

pub(crate) fn is_markup(value: &Value) -> bool {
    value.is_subclass() && value.as_str().is_some()
}

/// `text`, marked safe if `model` is.
pub(crate) fn like(model: &Value, text: impl Into<Value>) -> Value {
    if is_markup(model) { new(text) } else { text.into() }
}

pub(crate) fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&#34;"),
            '\'' => out.push_str("&#39;"),
            _ => out.push(c),
        }
    }
    out
}

/// The value as text, escaped unless it is marked safe.
pub(crate) fn escaped(value: &Value) -> Result<Cow<'_, str>> {
    let text = super::text(value)?;
    Ok(if is_markup(value) { text } else { escape(&text).into() })
}

pub(super) fn add(budget: &dyn Budget, a: &Value, b: &Value) -> Result<Value> {
    strings::join(budget, &[escaped(a)?, escaped(b)?], "").map(new)
}

/// Python escapes each field after it has formatted it, which is the same only while there is
/// nothing to escape.
fn formatted(format: &str, text: String) -> Result<Value> {
    let specials = |text: &str| text.matches(['&', '<', '>', '"', '\'']).count();
    if specials(&text) > specials(format) {
        return Err(Error::unsupported(
            "kkvars does not escape values for a format that is marked safe",
        ));
    }
    Ok(new(text))
}

pub(super) fn remainder(budget: &dyn Budget, format: &str, values: &Value) -> Result<Value> {
    formatted(format, percent(budget, format, values)?)
}

pub(super) fn call(budget: &dyn Budget, text: &str, name: &str, args: Args) -> Result<Value> {
    let escape_text = |value: &Value| escaped(value).map(Value::from);
    let mut positional = args.positional.to_vec();
    match (name, positional.as_mut_slice()) {
        ("replace" | "center" | "ljust" | "rjust", [_, added, ..]) => *added = escape_text(added)?,
        ("join", [items]) => {
            *items =
                super::iterate(budget, items)?.iter().map(escape_text).collect::<Result<_>>()?
        }
        _ => {}
    }
    let result = strings::call(budget, text, name, Args { positional: &positional, ..args })?;
    Ok(match result.kind() {
        Kind::Str(filled) if name.starts_with("format") => formatted(text, filled.to_string())?,
        Kind::Str(_) => new(result),
        Kind::List(_) => result.map_children(|part| new(part)),
        _ => result,
    })
}
