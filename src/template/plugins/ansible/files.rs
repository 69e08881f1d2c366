//! Filters and tests that look at this machine's files and environment.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{is_on, lone_text, paths};
use crate::error::{Error, Result};
use crate::project::{Loader, normalized};
use crate::python::regex::{Flags, Regex};
use crate::template::Runtime;
use crate::template::plugins::{Args, Filter, Input, Test};
use crate::template::python::string;
use crate::value::{Kind, Value};
use crate::vault;

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("realpath", realpath),
    Filter::new("fileglob", fileglob),
    Filter::new("expanduser", expanduser),
    Filter::new("expandvars", expandvars),
];

pub(super) const TESTS: &[Test] = &[
    Test::new("exists", |runtime, value, args| Ok(tested(runtime, value, args)?.exists())),
    Test::new("link_exists", |runtime, value, args| {
        Ok(tested(runtime, value, args)?.symlink_metadata().is_ok())
    }),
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
    Test::new("vaulted_file", is_vaulted_file),
    Test::new("vault_encrypted", is_vault_encrypted).taking(Input::Shallow).structural(),
];

/// As many symbolic links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// The path as the system would read it from the project's root. The empty path names nothing.
fn located(loader: &Loader, path: &str) -> Result<PathBuf> {
    if path.is_empty() {
        return Ok(PathBuf::new());
    }
    let path = loader.root().join(path);
    loader.permit_read(&path)?;
    Ok(path)
}

fn tested(runtime: &Runtime, value: &Value, args: Args) -> Result<PathBuf> {
    // A task may make the file between two uses of one template.
    runtime.mark_impure();
    located(runtime.loader(), lone_text(value, args)?)
}

fn is_file(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(tested(runtime, value, args)?.is_file())
}

fn is_dir(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(tested(runtime, value, args)?.is_dir())
}

fn is_link(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(tested(runtime, value, args)?.is_symlink())
}

fn is_mount(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let path = tested(runtime, value, args)?;
    let (Ok(own), Ok(parent)) = (path.symlink_metadata(), path.join("..").metadata()) else {
        return Ok(false);
    };
    Ok(!own.is_symlink() && (own.dev() != parent.dev() || own.ino() == parent.ino()))
}

fn is_same_file(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let [other] = args.require(["f2"])?;
    let identity = |value| {
        let path = tested(runtime, value, Args::default())?;
        path.metadata()
            .map(|file: Metadata| (file.dev(), file.ino()))
            .map_err(|cause| Error::io(path, cause))
    };
    Ok(identity(value)? == identity(other)?)
}

fn is_vaulted_file(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(vault::is_encrypted(&runtime.loader().read_raw(tested(runtime, value, args)?)?))
}

fn is_vault_encrypted(_: &Runtime, value: &Value, args: Args) -> Result<bool> {
    args.bind([])?;
    Ok(value.is_decrypted() || matches!(value.kind(), Kind::Vault(_)))
}

fn realpath(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [strict] = args.bind(["strict"])?;
    let path = runtime.loader().root().join(string(value)?);
    runtime.loader().permit_read(&path)?;
    if is_on(strict) {
        path.metadata().map_err(|cause| Error::io(&path, cause))?;
    }
    let real = without_links(&path, &mut 0)
        .ok_or_else(|| Error::io(&path, "its symbolic links go in a circle"))?;
    Ok(real.to_string_lossy().into())
}

/// Unlike `canonicalize`, it accepts a path that doesn't exist.
fn without_links(path: &Path, followed: &mut usize) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |folder, part| {
        let next = normalized(&folder.join(part));
        let Ok(target) = fs::read_link(&next) else { return Some(next) };
        *followed += 1;
        if *followed > MOST_LINKS { None } else { without_links(&folder.join(target), followed) }
    })
}

/// The files that match, in the order of the folder, as Python's `glob` has them.
fn fileglob(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let (loader, pattern) = (runtime.loader(), lone_text(value, args)?);
    runtime.mark_impure();
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut found = vec![String::new()];
    for step in pattern.split_inclusive('/') {
        let mut name: Vec<char> = step.trim_end_matches('/').chars().collect();
        name.dedup_by(|a, b| *a == '*' && *b == '*');
        let wildcard = glob::Pattern::new(&String::from_iter(name))
            .ok()
            .filter(|_| step.contains(['*', '?', '[']));
        let Some(wildcard) = wildcard else {
            found.iter_mut().for_each(|path| path.push_str(step));
            continue;
        };
        let slash = if step.ends_with('/') { "/" } else { "" };
        for folder in std::mem::take(&mut found) {
            for entry in fs::read_dir(located(loader, &format!("{folder}."))?)
                .into_iter()
                .flatten()
                .flatten()
            {
                runtime.charge(64)?;
                let name = entry.file_name().to_string_lossy().into_owned();
                found.extend(
                    wildcard.matches_with(&name, options).then(|| format!("{folder}{name}{slash}")),
                );
            }
        }
    }
    let file = |path: String| {
        located(loader, &path).map(|file| file.is_file().then_some(path)).transpose()
    };
    found.into_iter().filter_map(file).collect()
}

fn expanduser(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let Some(path) = lone_text(value, args)?.strip_prefix('~') else { return Ok(value.clone()) };
    let (user, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let home = if user.is_empty() {
        runtime
            .loader()
            .env("HOME")?
            .or_else(|| Some(std::env::home_dir()?.to_string_lossy().into_owned()))
    } else {
        let accounts = runtime.loader().read_text("/etc/passwd")?.data;
        accounts
            .lines()
            .find_map(|line| line.strip_prefix(user)?.strip_prefix(':')?.split(':').nth(4))
            .map(str::to_owned)
    };
    Ok(home.map_or_else(
        || value.clone(),
        |home| paths::or_else(format!("{}{rest}", home.trim_end_matches('/')), "/"),
    ))
}

fn expandvars(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let text = lone_text(value, args)?;
    let (mut out, mut copied) = (String::new(), 0);
    for found in Regex::new(r"(?a)\$(?:(\w+)|\{([^}=\0]+)\})", Flags::default(), runtime.limits())?
        .matches(text)
    {
        let found = found?;
        if let Some(setting) =
            runtime.loader().env(found.group(1).or(found.group(2)).unwrap_or_default())?
        {
            out.extend([text.get(copied..found.range().start).unwrap_or_default(), &setting]);
            runtime.check_size(out.len())?;
            copied = found.range().end;
        }
    }
    Ok((out + text.get(copied..).unwrap_or_default()).into())
}
