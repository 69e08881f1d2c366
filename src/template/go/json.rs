//! Loaded values as Go's `encoding/json` writes them.

use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::value::RawValue;

use super::print::{exponent, print};
use super::value::GoValue;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Compact,
    Indented,
    /// Compact, with `<`, `>` and `&` as they are.
    Raw,
}

pub(super) fn write(value: &GoValue, style: Style) -> Result<String> {
    let written = match style {
        Style::Indented => serde_json::to_string_pretty(&Json(value)),
        Style::Compact | Style::Raw => serde_json::to_string(&Json(value)),
    };
    let text = written.map_err(|cause| Error::template(cause.to_string()))?;
    // These can only stand inside a string, where the escape means the same.
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let is_html = matches!(c, '<' | '>' | '&') && style != Style::Raw;
        if is_html || matches!(c, '\u{2028}' | '\u{2029}') {
            escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    Ok(escaped)
}

struct Json<'v>(&'v GoValue);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            GoValue::Missing | GoValue::Nil => serializer.serialize_none(),
            GoValue::Bool(flag) => serializer.serialize_bool(*flag),
            GoValue::Int(number) | GoValue::Int64(number) => serializer.serialize_i64(*number),
            GoValue::Float(number) => match RawValue::from_string(float(*number)) {
                Ok(raw) => raw.serialize(serializer),
                Err(_) => Err(S::Error::custom(format!("JSON has no {number}"))),
            },
            GoValue::List(list) if list.is_nil => serializer.serialize_none(),
            GoValue::List(list) => serializer.collect_seq(list.items.iter().map(Json)),
            GoValue::Dict(dict) => {
                let entries = dict.loaded();
                serializer.collect_map(entries.iter().map(|(key, item)| (key.as_str(), Json(item))))
            }
            GoValue::Time(time) => {
                serializer.serialize_str(&time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true))
            }
            other => serializer.serialize_str(&print(other)),
        }
    }
}

/// As JavaScript writes a number.
fn float(number: f64) -> String {
    match exponent(number) {
        ..-6 => format!("{number:e}"),
        -6..21 => number.to_string(),
        21.. => format!("{number:e}").replace('e', "e+"),
    }
}
