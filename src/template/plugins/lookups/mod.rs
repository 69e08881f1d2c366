//! Lookups. One that runs a command, fetches a URL or writes a file needs a permission of the
//! loader's.

mod commands;
mod config;
mod csvfile;
mod files;
mod first_found;
mod ini;
mod lists;
mod options;
mod password;
mod sequence;
#[cfg(feature = "http")]
mod url;
mod variables;

use std::io::{self, Read};
use std::path::PathBuf;

use super::{Input, Lookup};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;
use crate::python::strings;
use crate::template::Runtime;
use crate::value::Value;

pub(super) const LOOKUPS: &[&[Lookup]] = &[&[
    Lookup::new("config", config::config),
    Lookup::new("csvfile", csvfile::csvfile),
    Lookup::new("dict", lists::dict).taking(Input::Shallow).structural(),
    Lookup::new("env", variables::env).taking(Input::Anything),
    Lookup::new("file", files::file),
    Lookup::new("fileglob", files::fileglob),
    Lookup::new("first_found", first_found::first_found),
    Lookup::new("indexed_items", lists::indexed_items).taking(Input::Shallow).structural(),
    Lookup::new("ini", ini::ini),
    Lookup::new("inventory_hostnames", variables::inventory_hostnames),
    Lookup::new("items", lists::items).taking(Input::Shallow).structural(),
    Lookup::new("lines", commands::lines),
    Lookup::new("list", lists::list).taking(Input::Shallow).structural(),
    Lookup::new("nested", lists::nested).taking(Input::Shallow).structural(),
    Lookup::new("password", password::password),
    Lookup::new("pipe", commands::pipe),
    Lookup::new("random_choice", lists::random_choice).taking(Input::Shallow).structural(),
    Lookup::new("sequence", sequence::sequence),
    Lookup::new("subelements", lists::subelements).taking(Input::Shallow).structural(),
    Lookup::new("template", files::template).taking(Input::Shallow),
    Lookup::new("together", lists::together).taking(Input::Shallow).structural(),
    Lookup::new("unvault", files::unvault),
    #[cfg(feature = "http")]
    Lookup::new("url", url::url),
    #[cfg(not(feature = "http"))]
    Lookup::new("url", |_, _| {
        Err(Error::unsupported("kkvars was built without the feature `http`"))
    }),
    Lookup::new("varnames", variables::varnames),
    Lookup::new("vars", variables::vars).taking(Input::Shallow),
    Lookup::new("community.general.flattened", lists::flattened).structural().also_short(),
]];

/// Finds a file along the search path. An untrusted project learns nothing of what exists outside
/// it.
fn find(runtime: &Runtime, subfolder: &str, name: &str) -> Result<Option<PathBuf>> {
    let found = runtime.find_file(subfolder, name);
    match &found {
        Some(path) => runtime.loader().permit_read(path)?,
        None => runtime.loader().permit_read(from_playbook(runtime, name))?,
    }
    Ok(found)
}

fn find_or_fail(runtime: &Runtime, subfolder: &str, name: &str) -> Result<PathBuf> {
    find(runtime, subfolder, name)?.ok_or_else(|| {
        Error::new(ErrorKind::Io, format!("the file '{name}' was not found")).with_hint(format!(
            "a relative name is looked for beside the role or the playbook, and in their {subfolder}/"
        ))
    })
}

fn playbook_folder(runtime: &Runtime) -> PathBuf {
    runtime.loader().absolute(runtime.search_path().pop().unwrap_or_default())
}

/// `name` from the playbook's folder, unless it is absolute or starts at a home folder.
fn from_playbook(runtime: &Runtime, name: &str) -> PathBuf {
    if name.starts_with('~') { name.into() } else { playbook_folder(runtime).join(name) }
}

/// Reads a command's output or a download, which may never end.
fn read_within_limit(
    runtime: &Runtime,
    source: impl Read,
    failure: impl FnOnce(io::Error) -> Error,
) -> Result<Vec<u8>> {
    let past_limit = (runtime.limits().get(Limit::ValueSize) as u64).saturating_add(1);
    let mut bytes = Vec::new();
    source.take(past_limit).read_to_end(&mut bytes).map_err(failure)?;
    runtime.check_size(bytes.len())?;
    Ok(bytes)
}

/// As Python splits bytes, so only at line feeds and carriage returns.
fn split_lines(text: &str) -> impl Iterator<Item = Value> {
    strings::lines(text, false, |c| matches!(c, '\n' | '\r')).map(Value::from)
}

/// Refuses a lookup that reaches beyond the project's files, unless the user allowed it.
pub(super) fn permit_exec(runtime: &Runtime, action: &str) -> Result<()> {
    runtime.mark_impure();
    let permissions = runtime.loader().permissions();
    if permissions.untrusted {
        Err(Error::new(ErrorKind::Refused, format!("--untrusted does not {action}")))
    } else if permissions.exec {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Refused, format!("a command that only reads does not {action}"))
            .with_hint("allow it with --allow-exec"))
    }
}
