//! `get -o table`: a row per host.

use indexmap::IndexSet;
use kkvars::{Map, Value, VarPath};

/// One column for the value at `path`, or without a path, a row per variable.
pub fn render(path: Option<&VarPath>, hosts: &[(&str, Value)]) -> String {
    let header = match path {
        Some(path) => vec!["HOST".to_owned(), path.to_string()],
        None => ["HOST", "VARIABLE", "VALUE"].map(str::to_owned).into(),
    };
    let mut rows = vec![header];
    for (host, value) in hosts {
        match (path, value.as_map()) {
            (None, Some(variables)) => {
                for (name, value) in variables.iter() {
                    rows.push(vec![(*host).to_owned(), cell(name), cell(value)]);
                }
            }
            _ => rows.push(vec![(*host).to_owned(), cell(value)]),
        }
    }
    aligned(&rows)
}

/// A column for each of the paths that are the keys of the hosts' values.
pub fn render_columns(hosts: &[(&str, Value)]) -> String {
    let mut paths = IndexSet::new();
    for (_, values) in hosts {
        paths.extend(values.as_map().into_iter().flat_map(Map::names));
    }
    let mut rows = vec![["HOST"].iter().chain(&paths).map(|title| (*title).to_owned()).collect()];
    for (host, values) in hosts {
        let cells = paths.iter().map(|path| values.get(path).map_or("-".to_owned(), cell));
        rows.push([(*host).to_owned()].into_iter().chain(cells).collect());
    }
    aligned(&rows)
}

/// The rows as lines. The last column isn't padded, since values can be very long.
fn aligned(rows: &[Vec<String>]) -> String {
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = String::new();
    for row in rows {
        let Some((last, others)) = row.split_last() else { continue };
        for (cell, width) in others.iter().zip(&widths) {
            text.push_str(cell);
            text.push_str(&" ".repeat(width + 2 - cell.chars().count()));
        }
        text.push_str(last);
        text.push('\n');
    }
    text
}

/// A value on one line: plain text as it is, and anything else as JSON.
fn cell(value: &Value) -> String {
    if let Some(text) = value.as_str()
        && !text.is_empty()
        && text.trim() == text
        && !text.contains(char::is_control)
    {
        return text.to_owned();
    }
    let mut json = String::new();
    kkvars::format::write_json(&mut json, value, 0);
    let mut one_line = String::new();
    for line in json.lines() {
        one_line.push_str(line.trim_start());
        if line.ends_with(',') {
            one_line.push(' ');
        }
    }
    one_line
}
