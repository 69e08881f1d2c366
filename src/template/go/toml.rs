//! Loaded values as KubeKey's `toToml` writes them: sorted, plain values first, tables indented.

use super::print::{general_float, print};
use super::value::{Entries, GoValue};
use crate::error::{Error, Result};

pub(super) fn write(value: &GoValue) -> Result<String> {
    let GoValue::Dict(dict) = value else {
        return Err(Error::template(format!("TOML needs a map, not {}", value.type_name())));
    };
    let mut text = String::new();
    write_table(&mut text, &[], &dict.loaded())?;
    Ok(text)
}

fn write_table(text: &mut String, path: &[String], entries: &Entries) -> Result<()> {
    let indent = "  ".repeat(path.len());
    for (name, value) in entries {
        if !value.is_nil() && tables_in(value).is_empty() {
            text.push_str(&format!("{indent}{} = {}\n", key(name), inline(value)?));
        }
    }
    for (name, value) in entries {
        let path = [path, &[key(name)]].concat();
        let is_list = matches!(value, GoValue::List(_));
        for table in tables_in(value) {
            let GoValue::Dict(table) = table else { continue };
            if !text.is_empty() && (is_list || path.len() == 1) {
                text.push('\n');
            }
            let (open, close) = if is_list { ("[[", "]]") } else { ("[", "]") };
            text.push_str(&format!("{indent}{open}{}{close}\n", path.join(".")));
            write_table(text, &path, &table.loaded())?;
        }
    }
    Ok(())
}

/// A map, or the maps of a list that holds nothing else. Each gets a heading of its own.
fn tables_in(value: &GoValue) -> &[GoValue] {
    let is_dict = |value: &GoValue| matches!(value, GoValue::Dict(_));
    match value {
        GoValue::Dict(_) => std::slice::from_ref(value),
        GoValue::List(list) if list.items.iter().all(is_dict) => &list.items,
        _ => &[],
    }
}

fn inline(value: &GoValue) -> Result<String> {
    Ok(match value {
        GoValue::Missing | GoValue::Nil => return Err(Error::template("TOML has no null")),
        GoValue::Bool(_) | GoValue::Int(_) | GoValue::Int64(_) => print(value),
        GoValue::Float(number) if !number.is_finite() => number.to_string().to_lowercase(),
        GoValue::Float(number) => {
            let digits = general_float(*number, None);
            if digits.contains(['.', 'e']) { digits } else { digits + ".0" }
        }
        GoValue::List(list) => {
            format!("[{}]", list.items.iter().map(inline).collect::<Result<Vec<_>>>()?.join(", "))
        }
        GoValue::Dict(dict) => {
            let mut entries = Vec::new();
            for (name, item) in dict.loaded().iter().filter(|(_, item)| !item.is_nil()) {
                entries.push(format!("{} = {}", key(name), inline(item)?));
            }
            format!("{{{}}}", entries.join(", "))
        }
        _ => quoted(&print(value)),
    })
}

fn key(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if !name.is_empty() && name.chars().all(is_bare) { name.to_owned() } else { quoted(name) }
}

/// JSON's escapes are TOML's too, but for DEL.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}
