//! The `meta` tasks, which steer the run itself.

use super::Runner;
use super::batch::{Batch, Ending};
use super::flow::Place;
use super::step::Step;
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::playbook::{Call, Task};

#[derive(Clone, Copy, PartialEq)]
enum Meta {
    Noop,
    FlushHandlers,
    ResetConnection,
    EndHost,
    EndRole,
    EndBatch,
    EndPlay,
    ClearFacts,
    ClearHostErrors,
    RefreshInventory,
}

const ACTIONS: &[(&str, Meta)] = &[
    ("noop", Meta::Noop),
    ("flush_handlers", Meta::FlushHandlers),
    ("reset_connection", Meta::ResetConnection),
    ("end_host", Meta::EndHost),
    ("end_role", Meta::EndRole),
    ("end_batch", Meta::EndBatch),
    ("end_play", Meta::EndPlay),
    ("clear_facts", Meta::ClearFacts),
    ("clear_host_errors", Meta::ClearHostErrors),
    ("refresh_inventory", Meta::RefreshInventory),
];

fn action(task: &Task) -> Result<Meta> {
    let name = task.call.args.get(Call::FREE_FORM).map(ToString::to_string).unwrap_or_default();
    let refuse = |message: String| Error::syntax(message).at(task.origin);
    match ACTIONS.iter().find(|(known, _)| *known == name.trim()).map(|(_, action)| *action) {
        None => Err(refuse(format!("meta has no action '{name}'"))
            .suggesting(&name, ACTIONS.iter().map(|(known, _)| known))),
        Some(Meta::FlushHandlers | Meta::EndRole) if task.is_handler => {
            Err(refuse(format!("a handler can't use meta: {name}")))
        }
        Some(Meta::EndRole) if task.frame.role().is_none() => {
            Err(refuse("meta: end_role belongs in a role".into()))
        }
        Some(action) => Ok(action),
    }
}

pub(super) fn check(task: &Task) -> Result<()> {
    action(task).map(drop)
}

impl Batch<'_> {
    pub fn meta(&self, step: &Step, hosts: &[HostId], place: Place) -> Result<()> {
        use Meta::*;
        let (runner, action) = (self.runner, action(step.task)?);
        let first_decides =
            matches!(action, EndBatch | EndPlay | ClearFacts | ClearHostErrors | RefreshInventory);
        let snapshot = runner.store.snapshot();
        let resolver = snapshot.resolver();
        let mut chosen = Vec::new();
        for &host in hosts.iter().take(if first_decides { 1 } else { usize::MAX }) {
            let scope = step.scope(&resolver, Some(host), &[])?;
            let ignores_when = matches!(action, Noop | ResetConnection | RefreshInventory);
            match step.keywords(&scope).false_condition()? {
                Some(_) if ignores_when => {
                    runner.loader.warn(
                        Error::invalid("'when' has no effect on this meta task")
                            .at(step.task.origin),
                    );
                    chosen.push(host);
                }
                Some(condition) => step.report_skipped(&resolver, host, condition),
                None => chosen.push(host),
            }
        }
        match action {
            _ if chosen.is_empty() => {}
            Noop => {}
            FlushHandlers => self.flush_handlers(&chosen, place)?,
            ResetConnection => {
                chosen.iter().for_each(|host| runner.pool.reset(snapshot.inventory().name(*host)))
            }
            EndHost => chosen.iter().for_each(|host| self.state.lock().end(*host)),
            EndRole => {
                chosen.iter().for_each(|host| self.state.lock().host(*host).is_leaving_role = true)
            }
            EndBatch => self.stop(Ending::Batch),
            EndPlay => self.stop(Ending::Play),
            ClearFacts => runner.clear_facts(self.hosts)?,
            ClearHostErrors => self.clear_host_errors(),
            RefreshInventory => runner.refresh_inventory()?,
        }
        Ok(())
    }

    /// Lets failed and unreachable hosts into later plays. They stay out of this one.
    fn clear_host_errors(&self) {
        let mut state = self.state.lock();
        let mut progress = self.runner.progress.lock();
        for host in self.hosts {
            progress.failed.remove(host);
            progress.unreachable.remove(host);
            let host = state.host(*host);
            host.has_ended |= std::mem::take(&mut host.is_failing);
            host.is_lost = false;
        }
    }
}

impl Runner<'_> {
    pub(super) fn clear_facts(&self, hosts: &[HostId]) -> Result<()> {
        self.store.merge(|draft| {
            hosts.iter().try_for_each(|host| {
                draft.edit_layers(*host, |layers| layers.remote = Default::default())
            })
        })
    }

    fn refresh_inventory(&self) -> Result<()> {
        let changes = self.progress.lock().inventory_changes.clone();
        self.store.merge(|draft| {
            let extra_vars = draft.extra_vars().clone();
            let inventory = draft.inventory_mut();
            inventory.refresh(&extra_vars)?;
            changes.iter().try_for_each(|change| change.apply(inventory))
        })
    }
}
