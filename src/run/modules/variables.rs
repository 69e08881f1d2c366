//! `set_fact` and `set_stats`, and KubeKey's `add_hostvars` and `result`.

use indexmap::IndexSet;

use super::{Job, fields};
use crate::error::{Error, Result};
use crate::playbook::{check_variable_name, one_or_many};
use crate::run::commit::{Effect, Variables};
use crate::run::keywords::mismatch;
use crate::value::{Kind, Map, Value, python};

/// The same entries, with any templates in their names rendered.
fn with_rendered_names(job: &Job, vars: &Map) -> Result<Map> {
    let entry = |(key, value): (&Value, &Value)| {
        let written = key
            .as_str()
            .filter(|_| key.origin().is_known())
            .map(|text| Value::template(text).at(key.origin()));
        let name = written
            .map_or_else(|| Ok(key.clone()), |written| job.scope.render(&written))?
            .at(key.origin());
        check_variable_name(&name).map(|()| (name, value.clone()))
    };
    vars.iter().map(entry).collect()
}

pub(super) fn set_fact(job: &mut Job) -> Result<Map> {
    let mut vars = with_rendered_names(job, job.args)?;
    vars.remove("cacheable");
    if vars.is_empty() {
        return Err(Error::invalid("set_fact needs at least one variable"));
    }
    let kinds = (job.flag("cacheable")? == Some(true))
        .then_some(Variables::Facts)
        .into_iter()
        .chain([Variables::Set]);
    job.turn.effects.extend(kinds.map(|kind| Effect::Variables {
        kind,
        vars: vars.clone(),
        delegate: None,
    }));
    Ok(fields([("ansible_facts", vars.into())]))
}

pub(super) fn set_stats(job: &mut Job) -> Result<Map> {
    let data = with_rendered_names(job, job.map("data")?.unwrap_or(&Map::new()))?;
    let (per_host, aggregate) =
        (job.flag("per_host")?.unwrap_or(false), job.flag("aggregate")?.unwrap_or(true));
    let stats = fields([
        ("data", data.clone().into()),
        ("per_host", per_host.into()),
        ("aggregate", aggregate.into()),
    ]);
    job.turn.effects.push(Effect::Stats { data, per_host, aggregate });
    Ok(fields([("changed", false.into()), ("ansible_stats", stats.into())]))
}

pub(super) fn add_hostvars(job: &mut Job) -> Result<Map> {
    let inventory = job.resolver.snapshot().inventory();
    let mut hosts = IndexSet::new();
    for name in one_or_many(job.required("hosts")?) {
        hosts.extend(
            inventory.select_known(&python::text(name)).map_err(|error| error.at(name.origin()))?,
        );
    }
    let written = job.required("vars")?;
    let node = if matches!(written.kind(), Kind::Map(_)) {
        written.clone()
    } else {
        job.scope.render(written)?
    };
    if node.as_map().is_none() {
        return Err(mismatch(&node, "vars", "a map").at(written.origin()));
    }
    let vars = job.scope.render_nodes(&[node])?;
    job.step
        .batch
        .runner
        .store
        .merge(|draft| hosts.iter().try_for_each(|host| draft.merge_runtime(*host, &vars)))?;
    let names = hosts.iter().map(|host| inventory.name(*host)).collect();
    Ok(fields([("changed", false.into()), ("hosts", names), ("vars", vars.into())]))
}

pub(super) fn result(job: &mut Job) -> Result<Map> {
    if job.args.is_empty() {
        return Err(Error::invalid("result needs at least one key"));
    }
    job.step.batch.runner.store.merge(|draft| draft.merge_result(job.args))?;
    Ok(fields([("changed", false.into()), ("result", job.args.clone().into())]))
}
