//! Paths as text, by the rules of Python's `posixpath` and `ntpath`.

use super::lone_text;
use crate::error::{Error, Result};
use crate::template::Runtime;
use crate::template::plugins::{Args, Filter, Test};
use crate::template::python::{expected, given, string};
use crate::value::Value;

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("basename", |_, value, args| Ok(split(lone_text(value, args)?, POSIX).1.into())),
    Filter::new("dirname", |_, value, args| Ok(split(lone_text(value, args)?, POSIX).0.into())),
    Filter::new("normpath", |_, value, args| Ok(normalize(lone_text(value, args)?))),
    Filter::new("splitext", |_, value, args| Ok(pair(split_extension(lone_text(value, args)?)))),
    Filter::new("path_join", path_join),
    Filter::new("relpath", relpath),
    Filter::new("commonpath", commonpath),
    Filter::new("win_splitdrive", |_, value, args| Ok(pair(split_drive(lone_text(value, args)?)))),
    Filter::new("win_basename", |_, value, args| {
        Ok(split(split_drive(lone_text(value, args)?).1, WINDOWS).1.into())
    }),
    Filter::new("win_dirname", |_, value, args| {
        let (drive, path) = split_drive(lone_text(value, args)?);
        Ok([drive, split(path, WINDOWS).0].concat().into())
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
pub(super) fn or_else(path: String, fallback: &str) -> Value {
    if path.is_empty() { fallback.into() } else { path.into() }
}

/// The folder and the last name.
fn split<'a>(path: &'a str, separators: &[char]) -> (&'a str, &'a str) {
    let (folder, name) = path.split_at(path.rfind(separators).map_or(0, |at| at + 1));
    let trimmed = folder.trim_end_matches(separators);
    (if trimmed.is_empty() { folder } else { trimmed }, name)
}

fn split_extension(path: &str) -> (&str, &str) {
    let name = split(path, POSIX).1.trim_start_matches('.');
    path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot))
}

/// The drive letter or `\\server\share`, and the rest.
fn split_drive(path: &str) -> (&str, &str) {
    let uniform = path.replace('/', "\\").to_ascii_uppercase();
    let end = if uniform.starts_with(r"\\") {
        let separators_inside = if uniform.starts_with(r"\\?\UNC\") { 5 } else { 3 };
        uniform.match_indices('\\').nth(separators_inside).map_or(path.len(), |(at, _)| at)
    } else {
        path.char_indices().nth(1).filter(|(_, c)| *c == ':').map_or(0, |(at, _)| at + 1)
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
        if name != ".." || steps.last().map_or(!path.starts_with('/'), |last| *last == "..") {
            steps.push(name);
        } else {
            steps.pop();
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
    or_else(format!("{root}{}", steps(path).join("/")), ".")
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
    let (path, start) = (absolute(string(value)?), absolute(given(start).map_or(Ok(""), string)?));
    let (path, start) = (steps(&path), steps(&start));
    let shared = shared_length(&path, &start);
    let way: Vec<&str> =
        start.iter().skip(shared).map(|_| "..").chain(path.into_iter().skip(shared)).collect();
    Ok(or_else(way.join("/"), "."))
}

fn commonpath(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let paths = paths_in(value, args)?;
    let root = match paths.iter().filter(|path| path.starts_with('/')).count() {
        0 => "",
        absolute if absolute == paths.len() => "/",
        _ => return Err(Error::template("some of the paths are absolute and some are not")),
    };
    let common = paths.into_iter().map(|path| names(path).collect::<Vec<_>>()).reduce(
        |mut common, other| {
            common.truncate(shared_length(&common, &other));
            common
        },
    );
    Ok(format!("{root}{}", common.unwrap_or_default().join("/")).into())
}
