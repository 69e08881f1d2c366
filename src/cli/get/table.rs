//! `get -o table`: a row per host.

use kkvars::{Value, VarPath};

/// One column for the value at `path`, or without a path, a row per variable.
pub fn render(path: Option<&VarPath>, hosts: &[(&str, Value)]) -> String {
    let mut rows = vec![match path {
        Some(path) => vec!["HOST".to_owned(), path.to_string()],
        None => ["HOST", "VARIABLE", "VALUE"].map(str::to_owned).into(),
    }];
    for (host, value) in hosts {
        match value.as_map().filter(|_| path.is_none()) {
            Some(variables) => rows.extend(
                variables
                    .iter()
                    .map(|(name, value)| vec![(*host).to_owned(), cell(name), cell(value)]),
            ),
            None => rows.push(vec![(*host).to_owned(), cell(value)]),
        }
    }
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths = [width(0), width(1)].map(Option::unwrap_or_default);
    let mut text = String::new();
    for (last, others) in rows.iter().filter_map(|row| row.split_last()) {
        for (cell, width) in others.iter().zip(widths) {
            text.push_str(cell);
            text.extend(std::iter::repeat_n(' ', width + 2 - cell.chars().count()));
        }
        text.push_str(last);
        text.push('\n');
    }
    text
}

/// A value on one line: plain text as it is, and anything else as JSON.
fn cell(value: &Value) -> String {
    match value.as_str() {
        Some(text)
            if !text.is_empty() && text.trim() == text && !text.contains(char::is_control) =>
        {
            text.to_owned()
        }
        _ => {
            let mut json = String::new();
            kkvars::format::write_json(&mut json, value, 0);
            json.lines()
                .map(str::trim_start)
                .flat_map(|line| [line, if line.ends_with(',') { " " } else { "" }])
                .collect()
        }
    }
}
