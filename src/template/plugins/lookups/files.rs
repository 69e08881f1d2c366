//! Lookups that read, render or list files.

use std::path::{Path, PathBuf};

use super::options::{Options, each_term};
use super::{find, find_or_fail};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{Args, string, strings, unread};
use crate::template::calls::deferred;
use crate::template::older::Conversion;
use crate::template::plugins::ansible::files::matching_entries;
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
    let mut syntax = Map::new();
    for name in SYNTAX_OPTIONS {
        if let Some(delimiter) = options.text(name) {
            syntax.insert(name, delimiter);
        }
    }
    // The option came with 2.19.
    syntax.insert("trim_blocks", options.flag("trim_blocks", true) || runtime.older().is_some());
    let conversion = Conversion::of_lookup(
        runtime.loader(),
        options.flag("convert_data", true),
        options.flag("jinja2_native", false),
    );
    let mut settings = RenderOptions { syntax, vars: options.map("template_vars")? };
    if let Some(failure) = settings.vars.values().find_map(|value| value.defined().err()) {
        // Ansible comes upon it before the lookup starts, so `errors='ignore'` must not hide it.
        return Err(if failure.kind() == ErrorKind::Undefined {
            failure
        } else {
            unread(failure, "template_vars")
        });
    }
    if runtime.older().is_some() {
        // They go through Ansible's templating first, which makes lists of tuples.
        for value in settings.vars.values_mut().filter(|value| value.is_tuple()) {
            *value = runtime.finish(value)?;
        }
    }
    each_term(args, |name| {
        let path = find_or_fail(runtime, "templates", name)?;
        let rendered = runtime.render_file_with(&path, &settings, conversion);
        match runtime.older() {
            Some(older) => Ok(older.looked_up(rendered?, conversion)),
            None => deferred(rendered),
        }
    })
}

pub(super) fn fileglob(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    for term in args.positional {
        let (folders, pattern) = folders_and_pattern(runtime, string(term)?)?;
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

/// The folders to try in turn. Only a term's last part is a pattern.
fn folders_and_pattern<'t>(runtime: &Runtime, term: &'t str) -> Result<(Vec<PathBuf>, &'t str)> {
    match term.rsplit_once('/') {
        Some(("", pattern)) => Ok((vec!["/".into()], pattern)),
        Some((folder, pattern)) => Ok((Vec::from_iter(find(runtime, "files", folder)?), pattern)),
        None => {
            let folders = runtime.search_path().into_iter();
            Ok((folders.flat_map(|folder| [folder.join("files"), folder]).collect(), term))
        }
    }
}

/// In the folder's own order, as in Ansible.
fn matching_files(runtime: &Runtime, folder: &Path, pattern: &str) -> Result<Vec<Value>> {
    let mut files = Vec::new();
    for entry in matching_entries(runtime, folder, pattern)? {
        if entry.is_file() {
            runtime.loader().permit_read(&entry.path)?;
            files.push(entry.path.to_string_lossy().into());
        }
    }
    Ok(files)
}
