//! `set_fact`, and KubeKey's `add_hostvars` and `result`.

use indexmap::IndexSet;

use super::{Input, Output, fields};
use crate::error::{Error, Result};
use crate::flow::keywords::mismatch;
use crate::flow::{HostLayer, Write, items_of};
use crate::playbook::check_variable_name;
use crate::store::Scope;
use crate::template::older;
use crate::value::{Map, Value};

pub(crate) fn set_fact(input: Input) -> Result<Output> {
    let mut vars = with_rendered_names(input.scope, input.args)?;
    vars.remove("cacheable");
    for (_, value) in vars.iter_mut() {
        *value = older::fact_value(value, input.scope.snapshot().loader());
    }
    if vars.is_empty() {
        return Err(Error::invalid("set_fact needs at least one variable"));
    }
    let mut writes = Vec::new();
    if input.flag("cacheable")? == Some(true) {
        writes.push(Write::variables(HostLayer::Facts, vars.clone()));
    }
    writes.push(Write::variables(HostLayer::Runtime, vars.clone()));
    Ok(Output { fields: fields([("ansible_facts", vars.into())]), writes })
}

/// The same variables, with any templates in their names rendered.
pub(crate) fn with_rendered_names(scope: &Scope, vars: &Map) -> Result<Map> {
    let mut renamed = Map::new();
    for (key, value) in vars.iter() {
        // A key with no line was computed or came from a host, so it is no template.
        let name = match key.as_str() {
            Some(text) if key.origin().is_known() => {
                scope.render(&Value::template(text).at(key.origin()))?.at(key.origin())
            }
            _ => key.clone(),
        };
        check_variable_name(&name)?;
        renamed.insert(name, value);
    }
    Ok(renamed)
}

pub(crate) fn add_hostvars(input: Input) -> Result<Output> {
    let inventory = input.scope.snapshot().inventory();
    let mut hosts = IndexSet::new();
    for pattern in items_of(input.required("hosts")?) {
        match inventory.select_known(&pattern.text()) {
            Ok(selected) => hosts.extend(selected),
            Err(error) if pattern.holds_secret() => {
                return Err(error.reworded("a secret under 'hosts' names no host or group"));
            }
            Err(error) => return Err(error.at(pattern.origin())),
        }
    }

    // A map is rendered entry by entry, so that later entries can read earlier ones.
    let written = input.required("vars")?;
    let node = match written.as_map() {
        Some(_) => written.clone(),
        None => input.scope.render(written)?,
    };
    if node.as_map().is_none() {
        return Err(mismatch(&node, "vars", "a map").at(written.origin()));
    }
    let vars = input.scope.render_nodes(&[node])?;

    let names = hosts.iter().map(|host| inventory.host_value(*host)).collect();
    Ok(Output {
        fields: fields([
            ("changed", false.into()),
            ("hosts", names),
            ("vars", vars.clone().into()),
        ]),
        writes: vec![Write::HostVariables { hosts: hosts.into_iter().collect(), vars }],
    })
}

pub(crate) fn result(input: Input) -> Result<Output> {
    if input.args.is_empty() {
        return Err(Error::invalid("result needs at least one key"));
    }
    Ok(Output {
        fields: fields([("changed", false.into()), ("result", input.args.clone().into())]),
        writes: vec![Write::GlobalResult(input.args.clone())],
    })
}
