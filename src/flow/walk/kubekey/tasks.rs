//! Taking hosts through one step of a KubeKey play, and applying what it writes.

use std::sync::Arc;

use super::items::without_faults;
use super::{Written, controller, doubt_of_writes, doubted, random_host};
use crate::error::{Cause, Error, Result};
use crate::flow::kubekey::loops::ITEM;
use crate::flow::kubekey::{self, actions, own_write, plays, results};
use crate::flow::walk::batch::{Batch, Reached};
use crate::flow::walk::certainty::{after_fault, maybe_set_by, result_of};
use crate::flow::walk::failures::Failed;
use crate::flow::walk::{Certainty, Item, Step};
use crate::flow::{Write, full_name};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::Task;
use crate::store::{Draft, Scope, merges};
use crate::value::{Map, Value};

/// What `setup` reports.
const FACTS: [&str; 4] = ["os", "process", "blockdevices", "gpu"];

/// What a step does to the store, each with why it may not happen.
#[derive(Default)]
pub(super) struct Changes {
    writes: Vec<(Write, Option<Error>)>,
    /// The hosts whose facts a run would have from now on.
    gathered: Vec<HostId>,
    unfollowed: Vec<(HostId, Error)>,
    pub files: Vec<controller::Made>,
}

impl Batch<'_, '_> {
    pub(in crate::flow::walk) fn walk_kubekey_task(
        &mut self,
        task: &Task,
        batch: &[Reached],
    ) -> Result<()> {
        let (hosts, options) = (plays::hosts_of_task(task, batch), self.walker.options);
        let is_selected = plays::is_selected(task, options.tag_filter());
        if !is_selected && !options.every_branch {
            return Ok(());
        }
        if !task.defines.is_empty() {
            return self.define(task, hosts);
        }
        let snapshot = Arc::clone(&self.walker.snapshot);
        let (resolver, scopes) = (snapshot.resolver(), self.scopes(task));
        let mut changes = Changes::default();
        let mut failed = Failed::default();
        for host in hosts {
            let mut reach = if is_selected { host.certainty.clone() } else { Certainty::Wont };
            if self.play_walk.by_chance.contains(&host.id) {
                reach = reach.and(&Certainty::May(random_host()));
            }
            let reached = Reached { id: host.id, certainty: reach };
            let step = self.begin_step(task, reached, &snapshot, &resolver, &scopes)?;
            if !step.reach.is_wont() {
                self.add_changes(&step, &mut changes)?;
                self.note_failure(&step, false, &mut failed);
            }
        }
        if let Err(error) = self.walker.edit(|draft| changes.apply(draft)) {
            self.walker.visitor.fault(error.at(task.origin))?;
        }
        self.stop_failed(task, failed);
        Ok(())
    }

    fn define(&mut self, task: &Task, hosts: &[Reached]) -> Result<()> {
        let before = Arc::clone(&self.walker.snapshot);
        let hosts: Vec<_> = hosts.iter().filter(|host| !host.certainty.is_wont()).collect();
        let ids: Vec<_> = hosts.iter().map(|host| host.id).collect();
        let mut rendered = Vec::new();
        let write = merges::in_turn(&ids, |scope| {
            let mut vars = kubekey::define(task, scope)?;
            let fault = without_faults(task, &mut vars);
            let doubt = hosts[rendered.len()].certainty.doubt();
            rendered.push((vars.clone(), fault));
            match doubt {
                Some(why) => Ok(doubted(&before.layers(scope.host())?.merging, &vars, why)),
                None => Ok(vars),
            }
        });
        if let Err(error) = self.walker.edit(write) {
            return self.walker.visitor.fault(error.at(task.origin));
        }
        let visitor = &mut *self.walker.visitor;
        for (host, (vars, fault)) in hosts.iter().zip(rendered) {
            if let (Some(fault), false) = (fault, self.failures.has_rescue) {
                visitor.fault(fault)?;
            }
            visitor.sets(task, host.id, &vars, &host.certainty);
            if let Some(history) = visitor.history_of(host.id) {
                history.push(Written {
                    task: None,
                    layers: task.defines.clone(),
                    rendered: vars,
                    before: before.clone(),
                    source: host.id,
                    loop_vars: Map::new(),
                    doubt: host.certainty.doubt().cloned(),
                });
            }
        }
        Ok(())
    }

    fn add_changes(&mut self, step: &Step, changes: &mut Changes) -> Result<()> {
        let task = step.task;
        let writes = actions::writes_variables(task) || task.register.is_some();
        if !(writes || task.repeat.is_some() || controller::may_make_files(step))
            && task.call.name() != "setup"
        {
            return Ok(());
        }
        let items = match step.known_items() {
            Ok(items) => items,
            Err(error) if writes => {
                let why = self.fault(step, error)?;
                let scope = step.scope()?;
                for write in super::items::writes_after_fault(task, &scope, &why) {
                    changes.writes.push((write, None));
                }
                return Ok(());
            }
            Err(_) => return Ok(()),
        };
        for item in items.iter().filter(|item| !item.certainty.is_wont()) {
            if let Some(fault) = &item.prediction.fault
                && doubt_of_writes(&item.certainty).is_none()
            {
                self.fault(step, fault.clone())?;
            }
            if let Some(why) = &item.prediction.unfollowed {
                self.walker.visitor.unfollowed(step, why)?;
                changes.unfollowed.push((step.host, why.clone()));
            }
            if task.call.name() == "setup" {
                changes.gathered.push(step.host);
            }
            controller::add_made_files(step, item, changes);
            for write in &item.prediction.writes {
                match write {
                    Write::HostVariables { hosts, vars } => {
                        let write =
                            Write::HostVariables { hosts: hosts.clone(), vars: vars.clone() };
                        self.add_write(step, &item.scope, write, Some(item), changes);
                    }
                    Write::GlobalResult(entries) => {
                        changes.writes.push((Write::GlobalResult(entries.clone()), None));
                    }
                    _ => {}
                }
            }
        }
        let scope = step.scope()?;
        if items.iter().any(|item| !item.loop_vars.is_empty()) {
            changes.writes.push((own_write(&scope, Map::from_iter([(ITEM, Value::NULL)])), None));
        }
        if let Some(vars) = registered(task, &scope, items) {
            self.add_write(step, &scope, own_write(&scope, vars), None, changes);
        }
        Ok(())
    }

    /// `item` is the one whose action writes. Without one it is `register` that does.
    fn add_write(
        &mut self,
        step: &Step,
        scope: &Scope,
        write: Write,
        item: Option<&Item>,
        changes: &mut Changes,
    ) {
        let task = step.task;
        let certainty = item.map_or(&step.reach, |item| &item.certainty);
        let doubt = doubt_of_writes(certainty).map(|why| maybe_set_by(task, why));
        if let Write::HostVariables { hosts, vars } = &write {
            for host in hosts {
                self.walker.visitor.sets(task, *host, vars, certainty);
                let Some(history) = self.walker.visitor.history_of(*host) else { continue };
                let as_written = item.and_then(|_| actions::as_written(task, scope).ok());
                let as_rendered = || Layer::new(Rank::Runtime, "register", vars.clone());
                history.push(Written {
                    task: Some((full_name(task, &task.name, Value::shown), task.origin)),
                    layers: vec![as_written.unwrap_or_else(as_rendered)],
                    rendered: vars.clone(),
                    before: step.snapshot.clone(),
                    source: step.host,
                    loop_vars: item.map(|item| item.loop_vars.clone()).unwrap_or_default(),
                    doubt: certainty.doubt().cloned(),
                });
            }
        }
        changes.writes.push((write, doubt));
    }
}

impl Changes {
    fn apply(&self, draft: &mut Draft) -> Result<()> {
        for (write, doubt) in &self.writes {
            match (write, doubt) {
                (Write::HostVariables { hosts, vars }, Some(why)) => {
                    for &host in hosts {
                        let vars = doubted(&draft.layers(host)?.merging, vars, why);
                        draft.merge_runtime(host, &vars)?;
                    }
                }
                (write, _) => write.apply(draft, &[])?,
            }
        }
        for &host in &self.gathered {
            // Facts that were given stand for those that a run would find.
            if !draft.facts(host)?.contains("os") {
                let unknown = |name: &str| Error::unknown(Cause::WaitsForFact(name.to_owned()));
                let facts = FACTS.map(|name| (name, Value::failed(unknown(name))));
                draft
                    .edit_layers(host, |layers| Arc::make_mut(&mut layers.remote).extend(facts))?;
            }
        }
        for (host, why) in &self.unfollowed {
            draft.foresight_mut().host_mut(*host).any_variable = Some(why.clone());
        }
        for made in &self.files {
            made.add_to(&mut draft.foresight_mut().made_files);
        }
        Ok(())
    }
}

/// What `register` stores. It is known for a task that is skipped, and for an action's.
fn registered(task: &Task, scope: &Scope, items: &[Item]) -> Option<Map> {
    let name = task.register.as_ref()?;
    let unknown = Value::failed(result_of(task)).at(name.origin());
    let mut turns = Vec::new();
    for item in items {
        let own_item = item.loop_vars.get(ITEM).cloned().unwrap_or_default();
        let is_sure = doubt_of_writes(&item.certainty).is_none() && task.failed_when.is_empty();
        turns.push(match actions::act(task, &item.scope) {
            _ if item.certainty.is_wont() && !own_item.holds_failure() => {
                (Value::NULL, results::skipped())
            }
            Some(Ok(output)) if is_sure => (own_item, output.fields),
            _ if task.repeat.is_some() => return Some(Map::from_iter([(name, unknown)])),
            _ => (
                own_item,
                ["stdout", "stderr", "error"].map(|it| (it, &unknown)).into_iter().collect(),
            ),
        });
    }
    Some(
        results::registered(task, scope, &turns).unwrap_or_else(|error| {
            Map::from_iter([(name, Value::failed(after_fault(task, &error)))])
        }),
    )
}
