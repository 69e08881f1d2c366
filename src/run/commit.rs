//! Writing what a task did to the store and to the recap.

use std::sync::Arc;

use super::batch::Batch;
use super::flow::Place;
use super::step::Outcome;
use super::{Counts, Progress, Status};
use crate::error::Result;
use crate::inventory::{HostId, Inventory};
use crate::merge;
use crate::playbook::Task;
use crate::store::Draft;
use crate::value::{Kind, Map, Value, python};

/// What a task asks for besides its result. It happens only if the task succeeds.
pub(super) enum Effect {
    /// Variables for the task's host, or under `delegate_facts` for its delegate.
    Variables {
        kind: Variables,
        vars: Map,
        delegate: Option<String>,
    },
    Inventory(InventoryChange),
    Stats {
        data: Map,
        per_host: bool,
        aggregate: bool,
    },
    Notify(String),
    Include {
        args: Value,
        loop_vars: Value,
        label: Option<Value>,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Variables {
    /// Facts from a module.
    Facts,
    /// From `set_fact`.
    Set,
    /// From `include_vars`.
    Included,
}

#[derive(Clone)]
pub(super) enum InventoryChange {
    AddHost { name: String, groups: Vec<String>, vars: Map },
    AddToGroup { host: HostId, group: String, parents: Vec<String> },
}

impl InventoryChange {
    pub fn apply(&self, inventory: &mut Inventory) -> Result<()> {
        match self {
            Self::AddHost { name, groups, vars } => {
                inventory.add_host(name, groups, vars.clone()).map(drop)
            }
            Self::AddToGroup { host, group, parents } => {
                inventory.add_to_group(*host, group, parents)
            }
        }
    }
}

impl Progress {
    pub fn counts(&mut self, host: &str) -> &mut Counts {
        self.summary.hosts.entry(host.to_owned()).or_default()
    }
}

impl Batch<'_> {
    /// Applies a task's outcomes in one merge. `sharers` all get the variables of a task that ran once.
    pub fn commit(
        &self,
        task: &Task,
        outcomes: &[Outcome],
        sharers: Option<&[HostId]>,
        place: Place,
    ) -> Result<()> {
        let is_rescued = |outcome: &Outcome| {
            outcome.status == Status::Failed && !outcome.is_ignored && place.has_rescue
        };
        if task.register.is_some()
            || outcomes.iter().any(|outcome| !outcome.effects.is_empty() || is_rescued(outcome))
        {
            let written = self.runner.store.merge(|draft| {
                outcomes.iter().try_for_each(|outcome| {
                    let hosts = sharers.unwrap_or(std::slice::from_ref(&outcome.host));
                    outcome.effects.iter().try_for_each(|effect| write(draft, effect, hosts))?;
                    let mut vars =
                        Map::from_iter(task.register.iter().map(|name| (name, &outcome.result)));
                    if is_rescued(outcome) {
                        vars.insert("ansible_failed_task", &outcome.failed_task);
                        vars.insert("ansible_failed_result", &outcome.result);
                    }
                    hosts
                        .iter()
                        .filter(|_| !vars.is_empty())
                        .try_for_each(|host| draft.replace_runtime(*host, &vars))
                })
            });
            written.map_err(|error| error.at(task.origin))?;
        }
        outcomes.iter().try_for_each(|outcome| self.record(task, outcome, place))
    }

    fn record(&self, task: &Task, outcome: &Outcome, place: Place) -> Result<()> {
        let (host, snapshot) = (outcome.host, self.runner.store.snapshot());
        let name = snapshot.inventory().name(host);
        let mut state = self.state.lock();
        let mut progress = self.runner.progress.lock();
        let counts = progress.counts(name);
        match outcome.status {
            Status::Skipped => counts.skipped += 1,
            // Each thing that it includes is counted instead, once it has been read.
            Status::Ok if task.include().is_some() => {}
            Status::Ok | Status::Changed => {
                counts.ok += 1;
                counts.changed += u64::from(outcome.status == Status::Changed);
            }
            Status::Failed | Status::Unreachable if outcome.is_ignored => {
                counts.ok += 1;
                counts.ignored += 1;
                counts.changed +=
                    u64::from(outcome.result.get("changed").is_some_and(python::truthy));
            }
            Status::Failed if place.has_rescue => {
                // Ansible counts an include that can't be read as failed, even though the rescue runs.
                let is_unread = outcome.result.get("reason").is_some() && task.include().is_some();
                *if is_unread { &mut counts.failed } else { &mut counts.rescued } += 1;
                state.host(host).is_failing = true;
            }
            Status::Failed => {
                counts.failed += 1;
                state.remove(host);
                state.host(host).is_failing = true;
                state.host(host).is_lost = !place.has_cleanup;
            }
            Status::Unreachable => {
                counts.unreachable += 1;
                progress.unreachable.insert(host);
                state.end(host);
            }
        }
        if let Some(role) = task.frame.role().filter(|_| outcome.status != Status::Skipped) {
            state.role_run(role).started.insert(host);
        }
        for effect in &outcome.effects {
            match effect {
                Effect::Notify(handler) => self.notify(&mut state, host, handler, task)?,
                Effect::Inventory(change) => {
                    if let (InventoryChange::AddHost { name, .. }, Status::Changed) =
                        (change, outcome.status)
                    {
                        snapshot
                            .inventory()
                            .host(name)
                            .into_iter()
                            .for_each(|added| state.add(added));
                    }
                    progress.inventory_changes.push(change.clone());
                }
                Effect::Stats { data, per_host, aggregate } => {
                    let summary = &mut progress.summary;
                    let stats = if *per_host {
                        summary.host_stats.entry(name.to_string()).or_default()
                    } else {
                        &mut summary.stats
                    };
                    *stats = with_stats(stats, data, *aggregate);
                }
                Effect::Variables { .. } | Effect::Include { .. } => {}
            }
        }
        Ok(())
    }
}

fn write(draft: &mut Draft, effect: &Effect, hosts: &[HostId]) -> Result<()> {
    match effect {
        Effect::Inventory(change) => change.apply(draft.inventory_mut()),
        Effect::Variables { kind, vars, delegate: Some(name) } => {
            match draft.inventory().host(name) {
                Some(host) => write_variables(draft, host, *kind, vars),
                // Nothing could read the facts of a host that isn't in the inventory.
                None => Ok(()),
            }
        }
        Effect::Variables { kind, vars, .. } => {
            hosts.iter().try_for_each(|host| write_variables(draft, *host, *kind, vars))
        }
        _ => Ok(()),
    }
}

fn write_variables(draft: &mut Draft, host: HostId, kind: Variables, vars: &Map) -> Result<()> {
    let merges = draft.loader().config().text("DEFAULT_HASH_BEHAVIOUR").as_deref() == Some("merge");
    match kind {
        Variables::Set => draft.replace_runtime(host, vars),
        Variables::Facts => draft
            .edit_layers(host, |layers| Arc::make_mut(&mut layers.remote).extend(vars.cloned())),
        Variables::Included => draft.edit_layers(host, |layers| {
            let included = Arc::make_mut(&mut layers.included);
            for (name, value) in vars.iter() {
                let merged = included
                    .get_key(name)
                    .filter(|_| merges)
                    .map(|earlier| merge::deep(earlier, value));
                included.insert(name, merged.unwrap_or_else(|| value.clone()));
            }
        }),
    }
}

/// Aggregating adds numbers, joins text and lists, and merges maps. A value of another type is dropped.
fn with_stats(stats: &Value, data: &Map, aggregate: bool) -> Value {
    let mut stats = stats.as_map().cloned().unwrap_or_default();
    for (name, new) in data.iter() {
        let value = match stats.get_key(name).filter(|_| aggregate) {
            None => new.clone(),
            Some(old) => match (old.kind(), new.kind()) {
                (Kind::Int(a), Kind::Int(b)) => (i128::from(*a) + i128::from(*b)).into(),
                (Kind::Int(a), Kind::Bool(b)) => (i128::from(*a) + i128::from(*b)).into(),
                (Kind::Bool(a), Kind::Bool(b)) => (i64::from(*a) + i64::from(*b)).into(),
                (Kind::Float(a), Kind::Float(b)) => (a + b).into(),
                (Kind::Str(a), Kind::Str(b)) => format!("{a}{b}").into(),
                (Kind::List(a), Kind::List(b)) => a.iter().chain(b.iter()).collect(),
                (Kind::Map(_), Kind::Map(_)) => merge::deep(old, new),
                _ => old.clone(),
            }
            .secret_if(old.is_secret() || new.is_secret()),
        };
        stats.insert(name, value);
    }
    stats.into()
}
