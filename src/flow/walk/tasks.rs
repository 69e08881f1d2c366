//! Taking hosts through one task, and applying what it writes.

use std::rc::Rc;
use std::sync::Arc;

use super::batch::{Batch, Reached};
use super::certainty::{Certainty, after_fault, result_of};
use super::failures::{Failed, ignores_errors, is_guard};
use super::includes::Requests;
use super::prediction::{self, Prediction, Recipient};
use super::step::{Item, Step};
use crate::error::{Error, Result};
use crate::flow::actions::Action;
use crate::flow::{HostLayer, Tags, TaskKeywords, TaskScopes, Write};
use crate::inventory::HostId;
use crate::playbook::{Keyword, Task};
use crate::store::Draft;
use crate::store::play::SharedResults;
use crate::value::{Map, Value};

/// What a task leaves behind for some hosts.
struct Change {
    hosts: Vec<HostId>,
    certainty: Certainty,
    prediction: Rc<Prediction>,
}

impl<'w> Batch<'_, 'w> {
    pub fn walk_task(&mut self, task: &Task, hosts: &[Reached]) -> Result<()> {
        if task.frame.is_kubekey() {
            return self.walk_kubekey_task(task, hosts);
        }
        self.count_task(task)?;
        if hosts.is_empty() {
            return Ok(());
        }
        if self.is_selected_by_tags(task)? {
            self.walker.has_called_module |= calls_module(task);
            self.step_through(task, hosts)
        } else if self.walker.options.every_branch {
            let hosts: Vec<_> = hosts.iter().map(|host| host.only_if(&Certainty::Wont)).collect();
            self.step_through(task, &hosts)
        } else {
            Ok(())
        }
    }

    fn step_through(&mut self, task: &Task, hosts: &[Reached]) -> Result<()> {
        if !self.walker.visitor.wants(task) && !self.matters(task, hosts) {
            return Ok(());
        }
        let snapshot = Arc::clone(&self.walker.snapshot);
        let resolver = std::mem::take(&mut self.walker.results).resolver(&snapshot);
        let scopes = self.scopes(task);
        let mut changes = Vec::new();
        let mut failed = Failed::default();
        let mut requests = Requests::default();
        let mut meta_hosts = Vec::new();
        // Under `run_once`, whether an earlier host has run the task.
        let mut has_run = Certainty::Wont;
        let mut runs_once = None;
        for host in hosts {
            let reached = host.only_if(&has_run.negated());
            let step = self.begin_step(task, reached, &snapshot, &resolver, &scopes)?;
            if !has_run.is_wont() {
                has_run = has_run.or(&host.certainty);
                continue;
            }
            if step.reach.is_wont() {
                if task.include().is_some() {
                    self.request_includes(&step, &mut requests)?;
                }
                continue;
            }
            let mut owners = vec![host.id];
            let ran_once = *runs_once.get_or_insert_with(|| runs_once_for_all(&step));
            if ran_once {
                has_run = host.certainty.clone();
                owners = self.hosts.iter().map(|host| host.id).collect();
            }
            if task.call.name() == "meta" {
                meta_hosts.push(Reached { id: host.id, certainty: self.decided(&step)? });
            } else if task.include().is_some() {
                self.request_includes(&step, &mut requests)?;
            } else if prediction::writes_anything(task) {
                self.predict(&step, &owners, &mut changes)?;
            }
            changes.extend(registration(&step, owners));
            self.note_outcome(&step);
            self.note_failure(&step, ran_once, &mut failed);
        }
        self.walker.results = SharedResults::of(resolver);
        drop(snapshot);
        if let Err(error) = self.commit(task, &changes) {
            self.walker.visitor.fault(error.at(task.origin))?;
        }
        self.stop_failed(task, failed);
        if !meta_hosts.is_empty() {
            self.walk_meta(task, meta_hosts)?;
        }
        self.walk_includes(task, requests)
    }

    pub fn scopes(&self, task: &Task) -> TaskScopes<'w> {
        TaskScopes::new(self.play_walk.play, task, self.variables.clone(), self.base.clone())
    }

    fn is_selected_by_tags(&mut self, task: &Task) -> Result<bool> {
        if task.is_handler {
            return Ok(true);
        }
        match Tags::of(&task.frame, |tag| self.render_without_host(task, tag)) {
            Ok(tags) => Ok(self.walker.options.tag_filter().selects(&tags)),
            Err(error) if error.is_unknown() => Ok(true),
            Err(error) => self.walker.visitor.fault(error).map(|()| true),
        }
    }

    pub fn render_without_host(&self, task: &Task, written: &Value) -> Result<Value> {
        self.scopes(task).without_host(&self.walker.snapshot.resolver())?.render(written)
    }

    /// Whether the task can change what happens after it.
    fn matters(&mut self, task: &Task, hosts: &[Reached]) -> bool {
        if prediction::writes_anything(task)
            || task.include().is_some()
            || task.call.name() == "meta"
            || task.register.is_some()
            || task.frame.keywords.get(Keyword::Notify).is_some()
            || self.failures.has_rescue
            || is_guard(task)
        {
            return true;
        }
        let Some(role) = task.frame.role().filter(|role| !role.allows_duplicates) else {
            return false;
        };
        let started = &self.role_run(role).started;
        hosts.iter().any(|host| started.has(host.id).is_wont())
    }

    /// Whether a step runs. After a fault that the visitor lets pass, it may.
    pub fn decided(&mut self, step: &Step) -> Result<Certainty> {
        match step.certainty() {
            Ok(certainty) => Ok(certainty),
            Err(error) => Ok(Certainty::May(self.fault(step, error)?)),
        }
    }

    /// Tells the visitor of a fault in a step, unless the playbook expects one there. Returns the
    /// unknown that stands for what the step would have done.
    pub fn fault(&mut self, step: &Step, error: Error) -> Result<Error> {
        if error.is_unknown() {
            return Ok(error);
        }
        let unknown = after_fault(step.task, &error);
        if !ignores_errors(step) && !self.failures.has_rescue {
            let host = step.snapshot.inventory().host_value(step.host).shown();
            self.walker.visitor.fault(error.at(step.task.origin).for_host(&host))?;
        }
        Ok(unknown)
    }

    fn predict(&mut self, step: &Step, owners: &[HostId], changes: &mut Vec<Change>) -> Result<()> {
        let items = match step.items() {
            Ok(items) => items,
            Err(error) => {
                let certainty = Certainty::May(self.fault(step, error)?);
                let Ok(scope) = step.scope() else { return Ok(()) };
                let prediction = Rc::default();
                let mut item =
                    Item { scope, loop_vars: Map::new(), written: None, certainty, prediction };
                let prediction = prediction::predict(step, &item);
                item.prediction = Rc::new(Prediction { fault: None, ..prediction });
                vec![item]
            }
        };
        for Item { certainty, prediction, .. } in items {
            if let Some(fault) = &prediction.fault {
                self.fault(step, fault.clone())?;
            }
            if let Some(why) = &prediction.unfollowed {
                self.walker.visitor.unfollowed(step, why)?;
            }
            let inventory = step.snapshot.inventory();
            let hosts = match &prediction.recipient {
                _ if certainty.is_wont() => continue,
                Recipient::OwnHost => owners.to_vec(),
                Recipient::Delegate(name) => Vec::from_iter(inventory.host(&name.text())),
                Recipient::Anyone => inventory.hosts().collect(),
            };
            changes.push(Change { hosts, certainty, prediction });
        }
        Ok(())
    }

    /// Keeps what follows from the step having run: for its role and its handlers.
    fn note_outcome(&mut self, step: &Step) {
        let task = step.task;
        if let Some(role) = task.frame.role().filter(|role| !role.allows_duplicates) {
            let started = &mut self.role_run(role).started;
            let is_settled = match started.has(step.host) {
                Certainty::Will => true,
                Certainty::May(_) => !step.reach.is_will(),
                Certainty::Wont => false,
            };
            if !is_settled && !step.skips_any_item() {
                let unknown = || Certainty::May(result_of(task));
                let mut runs = step.certainty().unwrap_or_else(|_| unknown());
                // A role that has reached nothing may be tried again.
                if calls_module(task) && step.is_on(Keyword::IgnoreUnreachable) {
                    runs = runs.and(&unknown());
                }
                started.add(step.host, &runs);
            }
        }
        if task.frame.keywords.get(Keyword::Notify).is_some() {
            self.notify(step);
        }
    }

    fn commit(&mut self, task: &Task, changes: &[Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let applied = self.walker.edit(|draft| {
            for change in changes {
                change.apply(draft)?;
            }
            Ok(())
        });
        if applied.is_err() {
            // Some of the changes have been made.
            self.walker.doubt_groups()?;
            return applied;
        }
        let mut members = Vec::new();
        let mut regroups = false;
        for Change { hosts, certainty, prediction } in changes {
            members.extend_from_slice(&prediction.possible_members);
            for write in &prediction.writes {
                let (hosts, vars) = match write {
                    Write::Variables { vars, .. } => (hosts, vars),
                    Write::HostVariables { hosts, vars } => (hosts, vars),
                    Write::GlobalResult(_) => continue,
                    Write::Inventory(_) => {
                        regroups = true;
                        continue;
                    }
                };
                for host in hosts {
                    self.walker.visitor.sets(task, *host, vars, certainty);
                }
            }
        }
        if !members.is_empty() {
            self.walker.add_possible_members(&members)?;
        } else if !regroups {
            return Ok(());
        }
        self.walker.doubt_groups()
    }
}

impl Change {
    fn apply(&self, draft: &mut Draft) -> Result<()> {
        for write in &self.prediction.writes {
            write.apply(draft, &self.hosts)?;
        }
        for &host in &self.hosts {
            if self.prediction.gathers {
                draft.foresight_mut().host_mut(host).has_gathered = true;
            }
            if let Some(why) = &self.prediction.unfollowed {
                draft.foresight_mut().host_mut(host).any_variable = Some(why.clone());
            }
        }
        Ok(())
    }
}

/// What `register` stores: unknown, unless the task is sure to be skipped.
fn registration(step: &Step, hosts: Vec<HostId>) -> Option<Change> {
    let task = step.task;
    let name = task.register.as_ref()?;
    let mut result = Value::failed(result_of(task));
    if step.reach.is_will()
        && task.repeat.is_none()
        && let Ok(Certainty::Wont) = step.certainty()
        && let Ok([item]) = step.known_items()
        && let Ok(Some(condition)) = TaskKeywords::new(task, &item.scope).false_condition()
    {
        result = Value::from(Map::from_iter([
            ("changed", false.into()),
            ("skipped", true.into()),
            ("skip_reason", "Conditional result was False".into()),
            ("false_condition", condition),
        ]));
    }
    let vars = Map::from_iter([(name, result.at(name.origin()))]);
    let writes = vec![Write::variables(HostLayer::Runtime, vars)];
    let prediction = Rc::new(Prediction { writes, ..Prediction::default() });
    Some(Change { hosts, certainty: step.reach.clone(), prediction })
}

fn runs_once_for_all(step: &Step) -> bool {
    Action::named(step.task.call.name()).is_some_and(Action::runs_once)
        || step.is_on(Keyword::RunOnce)
}

/// Whether a task goes beyond the run's own variables and course.
fn calls_module(task: &Task) -> bool {
    let module = task.call.name();
    Action::named(module).is_none()
        && task.include().is_none()
        && !matches!(module, "meta" | "gather_facts")
}
