//! Lookups of variables, hosts and the environment.

use std::net::Ipv6Addr;

use super::options::{Options, each_term};
use crate::error::{Error, Result};
use crate::python::regex::{Flags, Regex};
use crate::template::Runtime;
use crate::template::plugins::Args;
use crate::template::python::string;
use crate::value::{Kind, Value};

pub(super) fn env(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let options = Options::of(args);
    each_term(args, |term| {
        let name =
            term.split_whitespace().next().ok_or_else(|| Error::template("the name is empty"))?;
        Ok(match (runtime.loader().env(name)?, options.get("default")) {
            (Some(text), _) => text.into(),
            (None, Some(default)) => match default.kind() {
                Kind::Failed(error) => {
                    Value::failed(error.clone().context(format!("${name} is not set")))
                }
                _ => default.clone(),
            },
            (None, None) => "".into(),
        })
    })
}

pub(super) fn vars(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let options = Options::of(args);
    each_term(args, |name| {
        let value = runtime.variable(name);
        let is_missing =
            matches!(value.kind(), Kind::Failed(error) if error.missing_variable() == Some(name));
        Ok(options.get("default").filter(|_| is_missing).cloned().unwrap_or(value))
    })
}

pub(super) fn varnames(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let (names, mut found) = (runtime.variable_names(), Vec::new());
    for pattern in args.positional {
        let pattern = Regex::new(string(pattern)?, Flags::default(), runtime.limits())?;
        runtime.charge(names.len())?;
        for name in &names {
            found.extend(pattern.search(name)?.map(|_| Value::from(name)));
        }
    }
    Ok(found)
}

pub(super) fn inventory_hostnames(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let patterns = match args.positional {
        [] => return Ok(Vec::new()),
        [only] => vec![string(only)?.to_owned()],
        terms => terms.iter().map(|term| string(term).map(with_commas)).collect::<Result<_>>()?,
    };
    Ok(runtime.select_hosts(&patterns.join(","))?.into_iter().map(Value::from).collect())
}

/// A colon separates the parts of a pattern only if it has no comma, so joining patterns would change them.
fn with_commas(pattern: &str) -> String {
    if pattern.contains(',') || pattern.parse::<Ipv6Addr>().is_ok() {
        return pattern.to_owned();
    }
    let mut in_brackets = false;
    let converted = pattern.chars().map(|c| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        if c == ':' && !in_brackets { ',' } else { c }
    });
    converted.collect()
}
