//! The `csvfile` lookup.

use super::find_or_fail;
use super::options::{Options, push_found};
use crate::error::{Error, Result};
use crate::format::parse_key_values;
use crate::python::{Args, decode, string};
use crate::template::Runtime;
use crate::value::{Value, python};

const OPTIONS: [&str; 6] = ["col", "default", "delimiter", "encoding", "file", "keycol"];

pub(super) fn csvfile(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let no_key = || Error::template("it needs a key to search for");
    if args.positional.is_empty() {
        return Err(no_key());
    }
    // One term's options stay for the next, as in Ansible.
    let mut options = Options::of(args);
    let mut results = Vec::new();
    for term in args.positional {
        let parsed = parse_key_values(string(term)?)?;
        if parsed.free_form.is_empty() {
            return Err(no_key());
        }
        options.set_inline(&parsed.pairs, &OPTIONS)?;
        let cell = search(runtime, &options, &parsed.free_form)?;
        push_found(&mut results, cell.unwrap_or_else(|| options.get("default").into()));
    }
    Ok(results)
}

fn search(runtime: &Runtime, options: &Options, key: &str) -> Result<Option<Value>> {
    let delimiter = match options.text_or("delimiter", "TAB").as_bytes() {
        b"TAB" => b'\t',
        [single] => *single,
        _ => return Err(Error::template("the delimiter must be one ASCII character, or TAB")),
    };
    let key_column = options.integer("keycol")?.unwrap_or(0);
    let column = options.integer("col")?.unwrap_or(1);
    let path = find_or_fail(runtime, "files", &options.text_or("file", "ansible.csv"))?;
    let source = runtime.loader().source(&path);
    let bytes = runtime.loader().read_raw(&path)?;
    let text = decode(&bytes, &options.text_or("encoding", "utf-8"), "strict")
        .map_err(|error| error.at(source.line(0)))?;
    let mut dialect = csv::ReaderBuilder::new();
    dialect.has_headers(false).flexible(true).delimiter(delimiter);
    for row in dialect.from_reader(text.as_bytes()).records() {
        runtime.charge(1)?;
        let row = row.map_err(|error| Error::io(&path, error))?;
        let cell = |index| match python::position(index, row.len()) {
            Some(position) => Ok(&row[position]),
            None => {
                let line = row.position().map_or(0, csv::Position::line);
                let error = Error::template(format!("this row has no column {index}"));
                Err(error.at(source.line(line as usize)))
            }
        };
        if cell(key_column)? == key {
            return Ok(Some(cell(column)?.into()));
        }
    }
    Ok(None)
}
