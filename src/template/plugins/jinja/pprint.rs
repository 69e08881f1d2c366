//! The filter `pprint`. From 2.19 on Python does not recognise Ansible's lists and dicts, so it
//! lays out only text and tuples.

use crate::error::{Error, Result};
use crate::format::sorted_entries;
use crate::python::{Args, chars, repr, strings};
use crate::template::Runtime;
use crate::value::{Kind, Map, Value, python};

const WIDTH: usize = 80;

pub(super) fn pprint(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    let text = match runtime.older() {
        Some(_) => layout(&with_sorted_keys(value)?, 0, 0, true)?,
        None => layout(value, 0, 0, false)?,
    };
    Ok(text.into())
}

fn with_sorted_keys(value: &Value) -> Result<Value> {
    let value = value.try_map_children(with_sorted_keys)?;
    let Some(map) = value.as_map() else { return Ok(value) };
    match sorted_entries(map) {
        Ok(entries) => Ok(Map::from_iter(entries).into()),
        Err(_) => Err(Error::unsupported("kkvars does not lay out keys that have no order")),
    }
}

/// `value` as it is written at column `indent`, with `trailing` characters to follow on its last
/// line. Lists and maps are broken into lines only if they `are_plain` ones to Python.
fn layout(value: &Value, indent: usize, trailing: usize, are_plain: bool) -> Result<String> {
    let flat = repr(value)?;
    if indent + flat.chars().count() + trailing <= WIDTH || value.is_subclass() {
        return Ok(flat);
    }
    let next_line = |indent| format!("\n{:indent$}", "");
    Ok(match value.kind() {
        Kind::Str(text) if indent == 0 => match literals(text, 1, 1).as_slice() {
            [] | [_] => flat,
            several => format!("({})", several.join(&next_line(1))),
        },
        Kind::Str(text) if !text.is_empty() => {
            literals(text, indent, trailing).join(&next_line(indent))
        }
        Kind::List(items) if are_plain || value.is_tuple() => {
            let (open, close) = match (value.is_tuple(), items.len()) {
                (false, _) => ("[", "]"),
                (true, 1) => ("(", ",)"),
                (true, _) => ("(", ")"),
            };
            let mut lines = Vec::new();
            for (place, item) in items.iter().enumerate() {
                let after =
                    if place + 1 == items.len() { trailing + close.len() } else { ",".len() };
                lines.push(layout(item, indent + 1, after, are_plain)?);
            }
            format!("{open}{}{close}", lines.join(&format!(",{}", next_line(indent + 1))))
        }
        Kind::Map(map) if are_plain => {
            let mut lines = Vec::new();
            for (place, (key, item)) in map.iter().enumerate() {
                let after = if place + 1 == map.len() { trailing + "}".len() } else { ",".len() };
                let key = format!("{}: ", repr(key)?);
                let item = layout(item, indent + 1 + key.chars().count(), after, are_plain)?;
                lines.push(key + &item);
            }
            format!("{{{}}}", lines.join(&format!(",{}", next_line(indent + 1))))
        }
        Kind::Bytes(_) => return Err(Error::unsupported("kkvars does not lay out long bytes")),
        _ => flat,
    })
}

/// Quoted pieces of `text` that each fit a line, cut after line breaks and spaces.
fn literals(text: &str, indent: usize, trailing: usize) -> Vec<String> {
    let quoted = |piece: &str| python::repr(&piece.into());
    let fits = |start, end| {
        let after = if end == text.len() { trailing } else { 0 };
        indent + quoted(&text[start..end]).chars().count() + after <= WIDTH
    };
    let (mut pieces, mut end) = (Vec::new(), 0);
    for mut line in strings::lines(text, true, chars::is_line_break) {
        let mut start = end;
        while !line.is_empty() {
            let rest = line
                .trim_start_matches(|c| !chars::is_space(c))
                .trim_start_matches(chars::is_space);
            let word_end = end + line.len() - rest.len();
            if start < end && !fits(start, word_end) {
                pieces.push(quoted(&text[start..end]));
                start = end;
            }
            (line, end) = (rest, word_end);
        }
        pieces.push(quoted(&text[start..end]));
    }
    pieces
}
