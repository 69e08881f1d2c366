//! Lookups that read, render or list files.

use std::fs;
use std::path::Path;

use glob::{MatchOptions, Pattern};

use super::options::{Options, each_term};
use super::{find, find_or_fail};
use crate::error::{Error, ErrorKind, Result};
use crate::template::calls::{deferred, unread};
use crate::template::plugins::Args;
use crate::template::python::{string, strings};
use crate::template::{RenderOptions, Runtime};
use crate::value::{Map, Value};

const SYNTAX_OPTIONS: [&str; 4] =
    ["variable_start_string", "variable_end_string", "comment_start_string", "comment_end_string"];

pub(super) fn file(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let options = Options::of(args);
    each_term(args, |name| {
        content(runtime, name, options.flag("lstrip", false), options.flag("rstrip", true))
    })
}

pub(super) fn unvault(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    each_term(args, |name| content(runtime, name, false, false))
}

/// A file's text is passed on exactly, so a byte order mark stays.
fn content(runtime: &Runtime, name: &str, strips_start: bool, strips_end: bool) -> Result<Value> {
    let path = find_or_fail(runtime, "files", name)?;
    let contents = runtime.loader().read(&path)?;
    let text = str::from_utf8(&contents.data)
        .map_err(|_| Error::unsupported(format!("'{name}' is not UTF-8 text")))?;
    Ok(Value::from(strings::strip(text, None, strips_start, strips_end)).secret_if(contents.secret))
}

pub(super) fn template(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let options = Options::of(args);
    let mut syntax: Map =
        SYNTAX_OPTIONS.into_iter().filter_map(|name| Some((name, options.text(name)?))).collect();
    syntax.insert("trim_blocks", options.flag("trim_blocks", true));
    let settings = RenderOptions { syntax, vars: options.map("template_vars")? };
    if let Some(failure) = settings.vars.values().find_map(|value| value.defined().err()) {
        // Ansible comes upon it before the lookup starts, so `errors='ignore'` must not hide it.
        return Err(if failure.kind() == ErrorKind::Undefined {
            failure
        } else {
            unread(failure, "template_vars")
        });
    }
    each_term(args, |name| {
        deferred(runtime.render_file(&find_or_fail(runtime, "templates", name)?, &settings))
    })
}

pub(super) fn fileglob(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    for term in args.positional {
        let term = string(term)?;
        // Only the last part is a pattern.
        let (folders, pattern) = match term.rsplit_once('/') {
            Some(("", pattern)) => (vec!["/".into()], pattern),
            Some((folder, pattern)) => (Vec::from_iter(find(runtime, "files", folder)?), pattern),
            None => (
                runtime
                    .search_path()
                    .into_iter()
                    .flat_map(|folder| [folder.join("files"), folder])
                    .collect(),
                term,
            ),
        };
        for folder in folders {
            let files = matching_files(runtime, &runtime.loader().absolute(folder), pattern)?;
            if !files.is_empty() {
                results.extend(files);
                break;
            }
        }
    }
    Ok(results)
}

/// In the folder's own order, as in Ansible.
fn matching_files(runtime: &Runtime, folder: &Path, pattern: &str) -> Result<Vec<Value>> {
    runtime.loader().permit_read(folder)?;
    let mut characters: Vec<char> = pattern.chars().collect();
    characters.dedup_by(|a, b| *a == '*' && *b == '*');
    let glob = Pattern::new(&String::from_iter(characters));
    let rules = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        runtime.charge(1)?;
        let (name, path) = (entry.file_name(), entry.path());
        let name = name.to_string_lossy();
        if glob.as_ref().map_or(name == pattern, |glob| glob.matches_with(&name, rules)) {
            runtime.loader().permit_read(&path)?;
            files.extend(path.is_file().then(|| Value::from(path.to_string_lossy())));
        }
    }
    Ok(files)
}
