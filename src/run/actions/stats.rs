//! `set_stats`.

use crate::error::Result;
use crate::flow::actions::{Input, fields, with_rendered_names};
use crate::merge;
use crate::run::Summary;
use crate::run::item::ItemResult;
use crate::value::{Kind, Map, Value, python};

/// What one call of `set_stats` adds to the recap.
pub(in crate::run) struct Stats {
    pub data: Map,
    per_host: bool,
    aggregate: bool,
}

pub(super) fn set_stats(input: Input, result: &mut ItemResult) -> Result<Map> {
    // As in Ansible, what doesn't spell a boolean is false.
    let flag = |name| input.option(name).map(|value| python::boolean(value) == Some(true));
    let stats = Stats {
        data: with_rendered_names(input.scope, &input.map("data")?)?,
        per_host: flag("per_host").unwrap_or(false),
        aggregate: flag("aggregate").unwrap_or(true),
    };
    let described = fields([
        ("data", stats.data.clone().into()),
        ("per_host", stats.per_host.into()),
        ("aggregate", stats.aggregate.into()),
    ]);
    result.effects.stats.push(stats);
    Ok(fields([("changed", false.into()), ("ansible_stats", described.into())]))
}

impl Stats {
    pub fn add_to(&self, summary: &mut Summary, host: &str) {
        let so_far = if self.per_host {
            summary.host_stats.entry(host.to_owned()).or_default()
        } else {
            &mut summary.stats
        };
        let mut stats = so_far.as_map().cloned().unwrap_or_default();
        for (name, new) in self.data.iter() {
            let value = match stats.get_key(name) {
                Some(old) if self.aggregate => aggregated(old, new),
                _ => new.clone(),
            };
            stats.insert(name, value);
        }
        *so_far = stats.into();
    }
}

/// Adds numbers, joins text and lists, and merges maps. A new value of another type is dropped.
fn aggregated(old: &Value, new: &Value) -> Value {
    let sum: Value = match (old.kind(), new.kind()) {
        (Kind::Int(a), Kind::Int(b)) => (i128::from(*a) + i128::from(*b)).into(),
        (Kind::Int(a), Kind::Bool(b)) => (i128::from(*a) + i128::from(*b)).into(),
        (Kind::Bool(a), Kind::Bool(b)) => (i64::from(*a) + i64::from(*b)).into(),
        (Kind::Float(a), Kind::Float(b)) => (a + b).into(),
        (Kind::Str(a), Kind::Str(b)) => format!("{a}{b}").into(),
        (Kind::List(a), Kind::List(b)) => a.iter().chain(b.iter()).collect(),
        (Kind::Map(_), Kind::Map(_)) => merge::deep(old, new),
        _ => old.clone(),
    };
    sum.secret_if(old.is_secret() || new.is_secret())
}
