//! Notifying handlers, and running them.

use std::sync::Arc;

use super::batch::Batch;
use super::batch_state::BatchState;
use super::blocks::BlockContext;
use super::task_run::TaskRun;
use crate::error::Result;
use crate::flow::HandlerList;
use crate::inventory::HostId;
use crate::playbook::{Node, Task};
use crate::value::Value;

impl Batch<'_> {
    pub fn add_handlers(&self, lists: &[Vec<Node>]) {
        for nodes in lists {
            let added = HandlerList::read(nodes, |task, written| self.handler_name(task, written));
            self.state.lock().handlers.append(added);
        }
    }

    /// A name or topic, rendered with no host. It is null if that can't be done, as in Ansible.
    fn handler_name(&self, task: &Task, written: &Value) -> Value {
        match TaskRun::new(self, task, BlockContext::TOP).render_without_host(written) {
            Ok(name) => name,
            Err(error) => {
                let warning = error.context("this handler can't be notified by that name");
                self.runner.warn(warning.at(task.origin));
                Value::NULL
            }
        }
    }

    pub fn notify(
        &self,
        state: &mut BatchState,
        host: HostId,
        name: &Value,
        task: &Task,
    ) -> Result<()> {
        if !state.handlers.find(&name.text()).is_empty() {
            state.host(host).notified.insert(name.text().into_owned());
            return Ok(());
        }
        let error = state.handlers.missing(name).at(task.origin);
        if self.runner.loader.config().error_on_missing_handler {
            return Err(error);
        }
        self.runner.warn(error);
        Ok(())
    }

    /// Runs the handlers that each of `hosts` has notified, in the order that they were written.
    pub fn flush_handlers(&self, hosts: &[HostId], context: BlockContext) -> Result<()> {
        let hosts = self.active(hosts);
        // A handler that notifies an earlier one leaves it due for the next flush.
        let mut from = 0;
        while let Some(due) = self.next_due(&self.active(&hosts), from) {
            let snapshot = self.runner.store.snapshot();
            for host in &due.hosts {
                self.runner.tell_notified(&due.task, snapshot.inventory().name(*host));
            }
            self.run_task(&due.task, &due.hosts, context)?;
            from = due.position + 1;
        }
        Ok(())
    }

    /// Takes the first handler, from the position `from` on, that any of `hosts` has to run.
    fn next_due(&self, hosts: &[HostId], from: usize) -> Option<DueHandler> {
        let mut state = self.state.lock();
        let mut firsts = Vec::new();
        for &host in hosts {
            // Names are matched only now, since an include may have brought more handlers.
            for name in std::mem::take(&mut state.host(host).notified) {
                let positions = state.handlers.find(&name);
                state.host(host).due_handlers.extend(positions);
            }
            firsts.extend(state.host(host).due_handlers.range(from..).next().copied());
        }
        let position = firsts.into_iter().min()?;
        let task = state.handlers.task(position)?;
        let mut due = DueHandler { position, task, hosts: Vec::new() };
        for &host in hosts {
            if state.host(host).due_handlers.remove(&position) {
                due.hosts.push(host);
            }
        }
        Some(due)
    }
}

struct DueHandler {
    position: usize,
    task: Arc<Task>,
    hosts: Vec<HostId>,
}
