//! Writing what a task did to the store, the batch and the recap.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::batch::Batch;
use super::batch_state::BatchState;
use super::task_run::{Outcome, TaskRun};
use super::{Progress, Status};
use crate::error::Result;
use crate::flow::{HostLayer, InventoryChange, Write};
use crate::inventory::{HostId, Inventory};
use crate::playbook::Task;
use crate::store::Draft;
use crate::value::{Map, python};

impl Batch<'_> {
    /// Applies a task's outcomes in one merge. If it `ran_once`, the whole batch gets its
    /// variables.
    pub fn commit(&self, task_run: &TaskRun, outcomes: &[Outcome], ran_once: bool) -> Result<()> {
        let task = task_run.task;
        let writes_anything = |outcome: &Outcome| {
            task.register.is_some()
                || outcome.rescued_task.is_some()
                || !outcome.effects.writes.is_empty()
        };
        if outcomes.iter().any(writes_anything) {
            let merged = self.runner.store.merge_in_place(|draft| {
                for outcome in outcomes {
                    let hosts = if ran_once { self.hosts } else { &[outcome.host] };
                    write(draft, task, outcome, hosts)?;
                    for write in &outcome.effects.writes {
                        self.runner.outsiders.follow(write, draft)?;
                    }
                }
                Ok(())
            });
            merged.map_err(|error| error.at(task.origin))?;
            self.runner.cache_facts(self.hosts_with_new_facts(outcomes, ran_once))?;
            for write in outcomes.iter().flat_map(|outcome| &outcome.effects.writes) {
                self.runner.cache_facts_of_outsider(write)?;
            }
        }
        self.record(task_run, outcomes)
    }

    /// Counts a task's outcomes, stops the hosts that failed, and queues its handlers.
    pub fn record(&self, task_run: &TaskRun, outcomes: &[Outcome]) -> Result<()> {
        let task = task_run.task;
        let snapshot = self.runner.store.snapshot();
        let mut state = self.state.lock();
        let mut progress = self.runner.progress.lock();
        for outcome in outcomes {
            record_status(&mut state, &mut progress, snapshot.inventory(), task_run, outcome);
            record_effects(&mut state, &mut progress, snapshot.inventory(), outcome);
            for name in &outcome.effects.notified {
                self.notify(&mut state, outcome.host, name, task)?;
            }
        }
        Ok(())
    }

    fn hosts_with_new_facts(&self, outcomes: &[Outcome], ran_once: bool) -> BTreeSet<HostId> {
        let snapshot = self.runner.store.snapshot();
        let mut hosts = BTreeSet::new();
        for outcome in outcomes {
            for write in &outcome.effects.writes {
                let Write::Variables { layer: HostLayer::Facts, delegate, .. } = write else {
                    continue;
                };
                match delegate {
                    Some(name) => hosts.extend(snapshot.inventory().host(&name.text())),
                    None if ran_once => hosts.extend(self.hosts),
                    None => hosts.extend([outcome.host]),
                }
            }
        }
        hosts
    }
}

fn write(draft: &mut Draft, task: &Task, outcome: &Outcome, hosts: &[HostId]) -> Result<()> {
    for write in &outcome.effects.writes {
        write.apply(draft, hosts)?;
    }
    let mut vars = Map::new();
    if let Some(name) = &task.register {
        vars.insert(name, &outcome.result);
    }
    if let Some(failed_task) = &outcome.rescued_task {
        for host in hosts {
            // Its `vars` are still templates, which only this layer can hold.
            draft.edit_layers(*host, |layers| {
                Arc::make_mut(&mut layers.included).insert("ansible_failed_task", failed_task);
            })?;
        }
        vars.insert("ansible_failed_result", &outcome.result);
    }
    if !vars.is_empty() {
        for host in hosts {
            draft.replace_runtime(*host, &vars)?;
        }
    }
    Ok(())
}

/// Counts the outcome in the recap, and stops its host if it must.
fn record_status(
    state: &mut BatchState,
    progress: &mut Progress,
    inventory: &Inventory,
    task_run: &TaskRun,
    outcome: &Outcome,
) {
    let (task, host) = (task_run.task, outcome.host);
    let counts = progress.counts(inventory.name(host));
    match outcome.status {
        Status::Skipped => {
            counts.skipped += 1;
            return;
        }
        // Each thing that it includes is counted instead, once it has been read.
        Status::Ok if task.include().is_some() => {}
        Status::Ok => counts.ok += 1,
        Status::Changed => {
            counts.ok += 1;
            counts.changed += 1;
        }
        Status::Failed | Status::Unreachable if outcome.is_ignored => {
            counts.ok += 1;
            counts.ignored += 1;
            if outcome.result.get("changed").is_some_and(python::truthy) {
                counts.changed += 1;
            }
        }
        Status::Failed if task_run.context.has_rescue => {
            // An include that can't be read is rescued, but still keeps its host from later plays.
            if task.include().is_some() && outcome.result.get("reason").is_some() {
                counts.failed += 1;
                progress.failed.insert(host);
                progress.excused.insert(host);
            } else {
                counts.rescued += 1;
            }
            state.host(host).is_failing = true;
        }
        Status::Failed => {
            counts.failed += 1;
            state.remove(host);
            state.host(host).is_failing = true;
            state.host(host).is_lost = !task_run.context.has_cleanup;
        }
        Status::Unreachable => {
            counts.unreachable += 1;
            progress.unreachable.insert(host);
            state.end(host);
        }
    }
    // A role that has reached nothing may be tried again.
    if outcome.status != Status::Unreachable
        && let Some(role) = task.frame.role()
    {
        state.role_run(role).started.insert(host);
    }
}

/// Keeps what the run itself needs to know of the outcome's effects.
fn record_effects(
    state: &mut BatchState,
    progress: &mut Progress,
    inventory: &Inventory,
    outcome: &Outcome,
) {
    for write in &outcome.effects.writes {
        let Write::Inventory(change) = write else { continue };
        progress.inventory_changes.push(change.clone());
        if outcome.status == Status::Changed
            && let InventoryChange::AddHost { name, .. } = change
            && let Some(added) = inventory.host(&name.text())
        {
            state.add(added);
        }
    }
    for stats in &outcome.effects.stats {
        stats.add_to(&mut progress.summary, inventory.name(outcome.host));
    }
}
