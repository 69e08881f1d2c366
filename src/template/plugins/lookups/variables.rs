//! Lookups of variables, hosts and the environment.

use std::net::Ipv6Addr;

use super::options::{Options, each_term};
use crate::error::{Error, Result};
use crate::passwords::is_password_name;
use crate::python::regex::{Flags, Regex};
use crate::python::{Args, string};
use crate::template::Runtime;
use crate::value::{Kind, Value};

pub(super) fn env(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let options = Options::of(args);
    each_term(args, |term| {
        let name =
            term.split_whitespace().next().ok_or_else(|| Error::template("the name is empty"))?;
        Ok(match (runtime.loader().env(name)?, options.get("default")) {
            // Ansible takes passwords from variables such as `ANSIBLE_BECOME_PASS`.
            (Some(text), _) => Value::from(text).secret_if(is_password_name(&name.to_lowercase())),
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
        match options.get("default") {
            Some(default) if is_missing => Ok(default.clone()),
            _ => Ok(value),
        }
    })
}

pub(super) fn varnames(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let names = runtime.variable_names();
    let mut found = Vec::new();
    for pattern in args.positional {
        let pattern = Regex::new(string(pattern)?, Flags::default(), runtime.limits())?;
        runtime.charge(names.len())?;
        for name in &names {
            if pattern.search(name)?.is_some() {
                found.push(name.into());
            }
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
    match runtime.select_hosts(&patterns.join(",")) {
        Ok(names) => Ok(names.into_iter().map(Value::from).collect()),
        // That is how `host_pattern_mismatch = error` ends here.
        Err(error) if error.kind() == crate::ErrorKind::UnknownHost => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// A colon separates the parts of a pattern only if it has no comma, so joining patterns would
/// change them.
fn with_commas(pattern: &str) -> String {
    if pattern.contains(',') || pattern.parse::<Ipv6Addr>().is_ok() {
        return pattern.to_owned();
    }
    let mut in_brackets = false;
    let mut converted = String::new();
    for c in pattern.chars() {
        match c {
            '[' => in_brackets = true,
            ']' => in_brackets = false,
            _ => {}
        }
        converted.push(if c == ':' && !in_brackets { ',' } else { c });
    }
    converted
}
