//! Filters and tests that take a regular expression.

use std::sync::Arc;

use super::decoded;
use crate::error::{Error, Result};
use crate::python::regex::{self as pyregex, Flags, Regex};
use crate::python::{Args, index, markup, string};
use crate::template::Runtime;
use crate::template::plugins::arguments::{if_truthy, is_on, text_or};
use crate::template::plugins::{Filter, Test};
use crate::value::{Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("regex_replace", regex_replace),
    Filter::new("regex_search", regex_search),
    Filter::new("regex_findall", regex_findall),
    Filter::new("regex_escape", regex_escape),
];

pub(super) const TESTS: &[Test] = &[
    Test::new("match", |runtime, value, args| {
        matches(runtime, value, args.bind(TEST_ARGUMENTS)?, "match")
    }),
    Test::new("search", |runtime, value, args| {
        matches(runtime, value, args.bind(TEST_ARGUMENTS)?, "search")
    }),
    Test::new("regex", |runtime, value, args| {
        let [rest @ .., how] = args.bind(["pattern", "ignorecase", "multiline", "match_type"])?;
        matches(runtime, value, rest, text_or(how, "search")?)
    }),
];

const TEST_ARGUMENTS: [&str; 3] = ["pattern", "ignorecase", "multiline"];

fn compile(
    runtime: &Runtime,
    [pattern, ignore_case, multiline]: [Option<&Value>; 3],
) -> Result<Arc<Regex>> {
    let flags =
        Flags { ignore_case: is_on(ignore_case), multiline: is_on(multiline), dot_all: false };
    Regex::new(text_or(pattern, "")?, flags, runtime.limits())
}

fn matches(
    runtime: &Runtime,
    value: &Value,
    pattern: [Option<&Value>; 3],
    how: &str,
) -> Result<bool> {
    let regex = compile(runtime, pattern)?;
    let text = decoded(runtime, value)?;
    let found = match how {
        "match" => regex.match_start(&text),
        "fullmatch" => regex.match_whole(&text),
        "search" | "findall" => regex.search(&text),
        _ => Err(Error::template("match_type must be search, match or fullmatch")),
    };
    Ok(found?.is_some())
}

fn regex_replace(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [pattern, replacement, ignore_case, multiline, count, mandatory] = args.bind([
        "pattern",
        "replacement",
        "ignorecase",
        "multiline",
        "count",
        "mandatory_count",
    ])?;
    let regex = compile(runtime, [pattern, ignore_case, multiline])?;
    let text = decoded(runtime, value)?;
    let replacement = text_or(replacement, "")?;
    let (replaced, made) = match usize::try_from(index(count.unwrap_or(&0.into()))?) {
        Ok(count) => regex.replace(&text, replacement, count)?,
        Err(_) => {
            // A negative count replaces nothing, but the replacement must still be valid.
            regex.replace("", replacement, 0)?;
            (text.into_owned(), 0)
        }
    };
    runtime.charge(made)?;
    if let Some(wanted) = if_truthy(mandatory)
        && !python::equal(wanted, &made.into())
    {
        let wanted = wanted.shown();
        return Err(Error::template(format!(
            "the pattern must match {wanted} times, but matched {made}"
        )));
    }
    Ok(replaced.into())
}

fn regex_search(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let pattern =
        args.positional.first().or(args.keyword("regex")).ok_or_else(|| Args::missing("regex"))?;
    let regex =
        compile(runtime, [Some(pattern), args.keyword("ignorecase"), args.keyword("multiline")])?;
    let groups =
        args.positional.iter().skip(1).map(|reference| group_number(&regex, string(reference)?));
    let groups = groups.collect::<Result<Vec<_>>>()?;
    let text = decoded(runtime, value)?;
    let Some(found) = regex.search(&text)? else { return Ok(Value::NULL) };
    if groups.is_empty() {
        return Ok(found.group(0).into());
    }
    let mut texts = Vec::new();
    for number in groups {
        let number = number.ok_or_else(|| Error::template("the pattern has no such group"))?;
        texts.push(Value::from(found.group(number)));
    }
    Ok(texts.into())
}

/// The group that `\1` or `\g<name>` names. A group that is missing matters only if the pattern
/// matches.
fn group_number(regex: &Regex, reference: &str) -> Result<Option<usize>> {
    if let Some((name, _)) = reference.strip_prefix(r"\g<").and_then(|rest| rest.rsplit_once('>')) {
        return Ok(regex.group_named(name));
    }
    let rest = reference.strip_prefix('\\').unwrap_or_default();
    let digits = rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    match digits.parse() {
        Ok(number) if number <= regex.groups() => Ok(Some(number)),
        Ok(_) => Ok(None),
        Err(_) => {
            Err(Error::template(format!(r"'{reference}' is not a group such as \1 or \g<name>")))
        }
    }
}

fn regex_findall(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [pattern, multiline, ignore_case] = args.bind(["regex", "multiline", "ignorecase"])?;
    let pattern = pattern.ok_or_else(|| Args::missing("regex"))?;
    let regex = compile(runtime, [Some(pattern), ignore_case, multiline])?;
    let text = decoded(runtime, value)?;
    let mut matches = Vec::new();
    for found in regex.matches(&text) {
        let found = found?;
        runtime.charge(1 + regex.groups())?;
        let group = |number| Value::from(found.group(number).unwrap_or_default());
        matches.push(match regex.groups() {
            only @ (0 | 1) => group(only),
            last => Value::tuple(Vec::from_iter((1..=last).map(group))),
        });
    }
    Ok(matches.into())
}

fn regex_escape(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [syntax] = args.bind(["re_type"])?;
    match text_or(syntax, "python")? {
        "python" => Ok(markup::like(value, pyregex::escape(&decoded(runtime, value)?))),
        "posix_basic" => Ok(pyregex::escape_any(&decoded(runtime, value)?, r"[].^$*\").into()),
        "posix_extended" if runtime.loader().follows_at_least(22) => {
            Ok(pyregex::escape_any(&decoded(runtime, value)?, r"[].^$*\+?(){}|").into())
        }
        _ => Err(Error::template("re_type must be python or posix_basic")),
    }
}
