//! Paths as text, by the rules of Python's `posixpath` and `ntpath`.

use crate::error::{Error, Result};
use crate::python::{Args, expected, given, string};
use crate::template::Runtime;
use crate::template::plugins::arguments::{lone_text, text_or};
use crate::template::plugins::{Filter, Test};
use crate::value::Value;

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("basename", |_, value, args| Ok(basename(lone_text(value, args)?, POSIX).into())),
    Filter::new("dirname", |_, value, args| Ok(dirname(lone_text(value, args)?, POSIX).into())),
    Filter::new("normpath", |_, value, args| Ok(normalize(lone_text(value, args)?))).since(15),
    Filter::new("splitext", |_, value, args| Ok(pair(split_extension(lone_text(value, args)?)))),
    Filter::new("path_join", path_join),
    Filter::new("relpath", relpath),
    Filter::new("commonpath", commonpath).since(15),
    Filter::new("win_splitdrive", |_, value, args| Ok(pair(split_drive(lone_text(value, args)?)))),
    Filter::new("win_basename", |_, value, args| {
        let (_drive, path) = split_drive(lone_text(value, args)?);
        Ok(basename(path, WINDOWS).into())
    }),
    Filter::new("win_dirname", |_, value, args| {
        let (drive, path) = split_drive(lone_text(value, args)?);
        Ok([drive, dirname(path, WINDOWS)].concat().into())
    }),
];

pub(super) const TESTS: &[Test] =
    &[Test::new("abs", is_absolute), Test::new("is_abs", is_absolute)];

const POSIX: &[char] = &['/'];
const WINDOWS: &[char] = &['/', '\\'];

fn is_absolute(_: &Runtime, value: &Value, args: Args) -> Result<bool> {
    Ok(lone_text(value, args)?.starts_with('/'))
}

fn pair((first, second): (&str, &str)) -> Value {
    Value::tuple([first.into(), second.into()])
}

/// The path, or `fallback` if it is empty.
pub(super) fn path_or(path: String, fallback: &str) -> Value {
    if path.is_empty() { fallback.into() } else { path.into() }
}

fn basename<'a>(path: &'a str, separators: &[char]) -> &'a str {
    path.rsplit(separators).next().unwrap_or_default()
}

fn dirname<'a>(path: &'a str, separators: &[char]) -> &'a str {
    let folder = path.trim_end_matches(|c| !separators.contains(&c));
    match folder.trim_end_matches(separators) {
        // The root keeps its slashes.
        "" => folder,
        trimmed => trimmed,
    }
}

/// The dots that start a name begin no extension.
fn split_extension(path: &str) -> (&str, &str) {
    let name = basename(path, POSIX).trim_start_matches('.');
    match name.rfind('.') {
        Some(dot) => path.split_at(path.len() - name.len() + dot),
        None => (path, ""),
    }
}

/// The drive letter or `\\server\share`, and the rest.
fn split_drive(path: &str) -> (&str, &str) {
    let uniform = path.replace('/', "\\").to_ascii_uppercase();
    let end = if uniform.starts_with(r"\\") {
        let separators_inside = if uniform.starts_with(r"\\?\UNC\") { 5 } else { 3 };
        uniform.match_indices('\\').nth(separators_inside).map_or(path.len(), |(at, _)| at)
    } else if let Some((colon, ':')) = path.char_indices().nth(1) {
        colon + 1
    } else {
        0
    };
    path.split_at(end)
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// The names that remain once each `..` has undone the one before it.
fn steps(path: &str) -> Vec<&str> {
    let mut steps = Vec::new();
    for name in names(path) {
        match (name, steps.last()) {
            // Nothing is above the root.
            ("..", None) if path.starts_with('/') => {}
            ("..", Some(&last)) if last != ".." => {
                steps.pop();
            }
            _ => steps.push(name),
        }
    }
    steps
}

fn normalize(path: &str) -> Value {
    let root = match path.bytes().take_while(|byte| *byte == b'/').count() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    path_or(format!("{root}{}", steps(path).join("/")), ".")
}

fn join(mut path: String, next: &str) -> String {
    if next.starts_with('/') {
        path.clear();
    } else if !path.is_empty() && !path.ends_with('/') {
        path.push('/');
    }
    path + next
}

fn paths_in<'v>(value: &'v Value, args: Args) -> Result<Vec<&'v str>> {
    args.bind([])?;
    match value.as_list().ok_or_else(|| expected("a list of paths", value))? {
        [] => Err(Error::template("the list of paths is empty")),
        paths => paths.iter().map(string).collect(),
    }
}

fn path_join(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    if value.as_str().is_some() {
        return lone_text(value, args).map(Value::from);
    }
    Ok(paths_in(value, args)?.into_iter().fold(String::new(), join).into())
}

fn shared_length(a: &[&str], b: &[&str]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn relpath(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [start] = args.bind(["start"])?;
    if string(value)?.is_empty() {
        return Err(Error::template("the path is empty"));
    }
    let absolute = |path| join(runtime.loader().root().to_string_lossy().into_owned(), path);
    let path = absolute(string(value)?);
    let start = absolute(text_or(given(start), "")?);
    let (path, start) = (steps(&path), steps(&start));
    let shared = shared_length(&path, &start);
    let mut way = vec![".."; start.len() - shared];
    way.extend(&path[shared..]);
    Ok(path_or(way.join("/"), "."))
}

fn commonpath(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let paths = paths_in(value, args)?;
    let root = match paths.iter().filter(|path| path.starts_with('/')).count() {
        0 => "",
        absolute if absolute == paths.len() => "/",
        _ => return Err(Error::template("some of the paths are absolute and some are not")),
    };
    let mut all_names = paths.into_iter().map(|path| Vec::from_iter(names(path)));
    let mut common = all_names.next().unwrap_or_default();
    for other in all_names {
        common.truncate(shared_length(&common, &other));
    }
    Ok(format!("{root}{}", common.join("/")).into())
}
