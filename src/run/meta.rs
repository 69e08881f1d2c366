//! The `meta` tasks, which steer the run itself.

use std::collections::HashSet;

use super::Runner;
use super::batch::{Batch, Ending};
use super::item::ItemResult;
use super::task_run::TaskRun;
use crate::error::{Error, Result};
use crate::flow::TaskKeywords;
use crate::inventory::HostId;
use crate::playbook::{Call, Task};
use crate::store::play::named_hosts;
use crate::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meta {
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

impl Meta {
    /// The action of a `meta` task, if it may stand where it does.
    pub fn of(task: &Task) -> Result<Self> {
        let written = task.call.args.get(Call::FREE_FORM).cloned().unwrap_or(Value::from(""));
        let refusal = |message: &str| Error::syntax(message).at(task.origin);
        let Some(&(name, action)) = ACTIONS.iter().find(|(name, _)| *name == written.text().trim())
        else {
            let shown = written.shown();
            let known = ACTIONS.iter().map(|(name, _)| name);
            return Err(refusal(&format!("meta has no action '{shown}'")).suggesting(&shown, known));
        };
        match action {
            Self::FlushHandlers | Self::EndRole if task.is_handler => {
                Err(refusal(&format!("a handler can't use meta: {name}")))
            }
            Self::EndRole if task.frame.role().is_none() => {
                Err(refusal("meta: end_role belongs in a role"))
            }
            _ => Ok(action),
        }
    }

    /// Whether the first host's `when` decides for the whole batch.
    fn acts_for_all(self) -> bool {
        matches!(
            self,
            Self::EndBatch
                | Self::EndPlay
                | Self::ClearFacts
                | Self::ClearHostErrors
                | Self::RefreshInventory
        )
    }

    fn ignores_when(self) -> bool {
        matches!(self, Self::Noop | Self::ResetConnection | Self::RefreshInventory)
    }
}

impl Batch<'_> {
    pub fn run_meta(&self, task_run: &TaskRun, hosts: &[HostId]) -> Result<()> {
        let action = Meta::of(task_run.task)?;
        let hosts = self.hosts_that_act(task_run, action, hosts)?;
        if hosts.is_empty() {
            return Ok(());
        }
        match action {
            Meta::Noop => {}
            Meta::FlushHandlers => self.flush_handlers(&hosts, task_run.context)?,
            Meta::ResetConnection => {
                let snapshot = self.runner.store.snapshot();
                for host in hosts {
                    self.runner.pool.reset(snapshot.inventory().name(host));
                }
            }
            Meta::EndHost => {
                for host in hosts {
                    self.state.lock().end(host);
                }
            }
            Meta::EndRole => {
                for host in hosts {
                    self.state.lock().host(host).is_leaving_role = true;
                }
            }
            Meta::EndBatch => self.stop(Ending::Batch),
            Meta::EndPlay => self.stop(Ending::Play),
            Meta::ClearFacts => self.runner.clear_facts(self.hosts)?,
            Meta::ClearHostErrors => self.clear_host_errors(),
            Meta::RefreshInventory => {
                self.runner.refresh_inventory()?;
                self.end_hosts_that_left(task_run)?;
            }
        }
        Ok(())
    }

    /// Those of `hosts` whose `when` holds. The others are reported as skipped.
    fn hosts_that_act(
        &self,
        task_run: &TaskRun,
        action: Meta,
        hosts: &[HostId],
    ) -> Result<Vec<HostId>> {
        let task = task_run.task;
        let snapshot = self.runner.store.snapshot();
        let resolver = snapshot.resolver();
        let asked = if action.acts_for_all() { 1 } else { hosts.len() };
        let mut acting = Vec::new();
        for &host in hosts.iter().take(asked) {
            let scope = task_run.scopes.on_host(&resolver, host, &[])?;
            match TaskKeywords::new(task, &scope).false_condition()? {
                None => acting.push(host),
                Some(_) if action.ignores_when() => {
                    let warning = Error::invalid("'when' has no effect on this meta task");
                    self.runner.warn(warning.at(task.origin));
                    acting.push(host);
                }
                Some(condition) => {
                    let mut result = ItemResult::default();
                    result.skip(condition);
                    task_run.report_task(snapshot.inventory().name(host), &result);
                }
            }
        }
        Ok(acting)
    }

    /// Ends the play for the hosts that its pattern no longer names.
    fn end_hosts_that_left(&self, task_run: &TaskRun) -> Result<()> {
        let snapshot = self.runner.store.snapshot();
        let resolver = snapshot.resolver();
        let scope = task_run.scopes.without_host(&resolver)?;
        let named = named_hosts(self.play_run.play, &scope, snapshot.inventory())?;
        let named = HashSet::<_>::from_iter(named);
        let mut state = self.state.lock();
        for host in &self.play_hosts.ids {
            if !named.contains(host) {
                state.end(*host);
            }
        }
        Ok(())
    }

    /// Lets failed and unreachable hosts into later plays. They stay out of this one, unless they
    /// are in an `always`.
    fn clear_host_errors(&self) {
        let mut state = self.state.lock();
        let mut progress = self.runner.progress.lock();
        for id in self.hosts {
            progress.failed.remove(id);
            progress.unreachable.remove(id);
            let host = state.host(*id);
            if host.is_failing {
                host.is_failing = false;
                host.has_ended = true;
            }
            host.is_lost = false;
            host.is_forgiven = true;
        }
    }
}

impl Runner<'_> {
    fn refresh_inventory(&self) -> Result<()> {
        let changes = self.progress.lock().inventory_changes.clone();
        let played = self.progress.lock().played.clone();
        self.store.merge(|draft| {
            let extra_vars = draft.extra_vars().clone();
            let inventory = draft.inventory_mut();
            let earlier = inventory.clone();
            inventory.refresh(&extra_vars)?;
            inventory.reopen_vars_files(earlier.playbook_dir(), &earlier, &played);
            for change in &changes {
                change.apply(inventory)?;
            }
            Ok(())
        })
    }
}
