//! Filters and tests that look at this machine's files and environment.

use std::path::{Path, PathBuf};

use super::paths::path_or;
use crate::error::{Error, ErrorKind, Result};
use crate::project::{Entry, FileKind, Loader, Metadata};
use crate::python::{Args, string};
use crate::template::Runtime;
use crate::template::plugins::arguments::{is_on, lone_text};
use crate::template::plugins::{Filter, Test};
use crate::value::Value;

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("realpath", realpath),
    Filter::new("fileglob", fileglob),
    Filter::new("expanduser", expanduser),
    Filter::new("expandvars", expandvars),
];

pub(super) const TESTS: &[Test] = &[
    Test::new("exists", exists),
    Test::new("link_exists", link_exists),
    Test::new("file", is_file),
    Test::new("is_file", is_file),
    Test::new("directory", is_dir),
    Test::new("is_dir", is_dir),
    Test::new("link", is_link),
    Test::new("is_link", is_link),
    Test::new("mount", is_mount),
    Test::new("is_mount", is_mount),
    Test::new("same_file", is_same_file),
    Test::new("is_same_file", is_same_file),
];

/// How many steps of the work limit a name in a listed folder is worth.
const STEPS_PER_ENTRY: usize = 64;
const NOT_THERE: &str = "there is no such file or directory";

/// The path as the system would read it from the project's root, where `~` is a name like any
/// other. The empty path names nothing.
fn located(loader: &Loader, path: &str) -> PathBuf {
    if path.is_empty() { PathBuf::new() } else { loader.root().join(path) }
}

fn tested_path(runtime: &Runtime, value: &Value, args: Args) -> Result<PathBuf> {
    // A task may make the file between two uses of one template.
    runtime.mark_impure();
    Ok(located(runtime.loader(), lone_text(value, args)?))
}

fn metadata(runtime: &Runtime, value: &Value, args: Args) -> Result<Option<Metadata>> {
    runtime.loader().metadata(tested_path(runtime, value, args)?)
}

fn exists(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(metadata(runtime, value, args)?.is_some())
}

fn link_exists(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(exists(runtime, value, args)? || is_link(runtime, value, args)?)
}

fn is_file(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(metadata(runtime, value, args)?.is_some_and(|found| found.kind == FileKind::File))
}

fn is_dir(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(metadata(runtime, value, args)?.is_some_and(|found| found.kind == FileKind::Folder))
}

fn is_link(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let path = tested_path(runtime, value, args)?;
    if path == Path::new("") {
        return Ok(false);
    }
    runtime.loader().permit_read(&path)?;
    match runtime.loader().read_link(path) {
        // To Python, what can't be reached is no link.
        Err(error) if error.kind() == ErrorKind::Io => Ok(false),
        target => Ok(target?.is_some()),
    }
}

/// A mount point is on another device than its parent, or is its own parent.
fn is_mount(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    if !is_dir(runtime, value, args)? || is_link(runtime, value, args)? {
        return Ok(false);
    }
    let path = tested_path(runtime, value, args)?;
    let id =
        |path: &Path| Ok::<_, Error>(runtime.loader().metadata(path)?.and_then(|found| found.id));
    match (id(&path)?, id(&path.join(".."))?) {
        (Some((device, inode)), Some((parent_device, parent_inode))) => {
            Ok(device != parent_device || inode == parent_inode)
        }
        _ => Ok(false),
    }
}

fn is_same_file(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let [other] = args.require(["f2"])?;
    let loader = runtime.loader();
    let first = tested_path(runtime, value, Args::default())?;
    let second = tested_path(runtime, other, Args::default())?;
    match (existing(loader, &first)?.id, existing(loader, &second)?.id) {
        (Some(first), Some(second)) => Ok(first == second),
        // What is on no disk has no hard links.
        _ => Ok(loader.real_path(first)? == loader.real_path(second)?),
    }
}

fn existing(loader: &Loader, path: &Path) -> Result<Metadata> {
    loader.metadata(path)?.ok_or_else(|| Error::io(path, NOT_THERE))
}

fn realpath(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [strict] = args.bind(["strict"])?;
    let loader = runtime.loader();
    let path = loader.root().join(string(value)?);
    if is_on(strict) {
        existing(loader, &path)?;
    }
    Ok(loader.real_path(path)?.to_string_lossy().into())
}

/// The files that match, in the order of the folder, as Python's `glob` has them.
fn fileglob(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    runtime.mark_impure();
    let loader = runtime.loader();
    let mut found = vec![String::new()];
    for step in lone_text(value, args)?.split_inclusive('/') {
        let (name, slash) = step.split_at(step.trim_end_matches('/').len());
        if !name.contains(['*', '?', '[']) {
            for path in &mut found {
                path.push_str(step);
            }
            continue;
        }
        for folder in std::mem::take(&mut found) {
            for entry in matching_entries(runtime, &loader.root().join(&folder), name)? {
                found.push(format!("{folder}{}{slash}", entry.name().to_string_lossy()));
            }
        }
    }
    let mut files = Vec::new();
    for path in found {
        if loader
            .metadata(located(loader, &path))?
            .is_some_and(|found| found.kind == FileKind::File)
        {
            files.push(Value::from(path));
        }
    }
    Ok(files.into())
}

/// What Python's `glob` finds for one name in `folder`, in the folder's own order.
pub(crate) fn matching_entries(
    runtime: &Runtime,
    folder: &Path,
    pattern: &str,
) -> Result<Vec<Entry>> {
    let mut entries = match runtime.loader().list(folder) {
        // To Python, a folder that can't be listed is empty.
        Err(error) if error.kind() == ErrorKind::Io => return Ok(Vec::new()),
        entries => entries?,
    };
    runtime.charge(entries.len().saturating_mul(STEPS_PER_ENTRY))?;
    // Two stars mean nothing special to it either.
    let mut characters: Vec<char> = pattern.chars().collect();
    characters.dedup_by(|a, b| *a == '*' && *b == '*');
    let rules =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    match glob::Pattern::new(&String::from_iter(characters)) {
        Ok(glob) => {
            entries.retain(|entry| glob.matches_with(&entry.name().to_string_lossy(), rules))
        }
        // A bracket that isn't closed stands for itself.
        Err(_) => entries.retain(|entry| entry.name() == pattern),
    }
    Ok(entries)
}

fn expanduser(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let Some(path) = lone_text(value, args)?.strip_prefix('~') else { return Ok(value.clone()) };
    let (user, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let loader = runtime.loader();
    let home = if !user.is_empty() {
        loader.user_home(user)?
    } else if let Some(home) = loader.env("HOME")? {
        // Python takes even an empty one.
        Some(home.into())
    } else {
        loader.home()?
    };
    match home {
        Some(home) => {
            Ok(path_or(format!("{}{rest}", home.to_string_lossy().trim_end_matches('/')), "/"))
        }
        None => Ok(value.clone()),
    }
}

fn expandvars(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    Ok(runtime.loader().expand_vars(lone_text(value, args)?)?.into())
}
