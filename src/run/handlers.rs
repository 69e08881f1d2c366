//! Notifying handlers, and running them.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use super::batch::Batch;
use super::batch_state::BatchState;
use super::blocks::BlockContext;
use super::task_run::TaskRun;
use crate::error::{Error, Result};
use crate::flow::items_of;
use crate::inventory::HostId;
use crate::playbook::{Node, Task, tasks_in};
use crate::value::{Kind, Value};

/// A play's handlers, in the order that they run.
#[derive(Default)]
pub(super) struct Handlers(Vec<Handler>);

struct Handler {
    task: Arc<Task>,
    /// Where its list of handlers starts. A later list's handler hides an earlier one of its name.
    list: usize,
    /// Its name alone, then after its role's names.
    names: Vec<Value>,
    /// What it listens to.
    topics: Vec<Value>,
}

impl Handlers {
    /// The positions of the handler with this name, and of those that listen to it, one of each
    /// name.
    fn find(&self, wanted: &str) -> Vec<usize> {
        let is_among = |names: &[Value]| names.iter().any(|name| name.text() == wanted);
        let mut latest_first: Vec<_> = self.0.iter().enumerate().collect();
        latest_first.retain(|(_, handler)| is_among(&handler.names) || is_among(&handler.topics));
        latest_first.sort_by_key(|(_, handler)| Reverse(handler.list));

        let mut found = Vec::new();
        if let Some((position, _)) = latest_first.iter().find(|(_, named)| is_among(&named.names)) {
            found.push(*position);
        }
        let mut listening_names = HashSet::new();
        for (position, handler) in latest_first {
            if !is_among(&handler.topics) {
                continue;
            }
            let is_hidden = match handler.names.first() {
                Some(name) => !listening_names.insert(name.text()),
                None => false,
            };
            if !is_hidden {
                found.push(position);
            }
        }
        found
    }

    fn missing(&self, wanted: &Value) -> Error {
        let error =
            Error::invalid(format!("no handler is named '{}' or listens to it", wanted.shown()));
        let known = self.0.iter().flat_map(|handler| handler.names.iter().chain(&handler.topics));
        error.suggesting(&wanted.shown(), known.map(Value::shown))
    }
}

impl Batch<'_> {
    pub fn add_handlers(&self, lists: &[Vec<Node>]) {
        for nodes in lists {
            let mut added = Vec::new();
            for task in tasks_in(nodes) {
                if !task.is_import() {
                    added.push(self.handler(task));
                }
            }
            let Handlers(known) = &mut self.state.lock().handlers;
            let list = known.len();
            known.extend(added.into_iter().map(|handler| Handler { list, ..handler }));
        }
    }

    fn handler(&self, task: &Arc<Task>) -> Handler {
        let mut names = Vec::new();
        let name = self.handler_name(task, &task.name);
        if !name.is_null() {
            names = with_role_names(task, name);
        }
        let mut topics = Vec::new();
        for written in &task.listen {
            // Unlike a name, a topic is never a template.
            let topic = match written.kind() {
                Kind::Template(_) => written.clone().into_plain(),
                _ => self.handler_name(task, written),
            };
            for topic in items_of(&topic) {
                topics.extend(with_role_names(task, topic));
            }
        }
        Handler { task: task.clone(), list: 0, names, topics }
    }

    /// A name or topic, rendered with no host. It is null if that can't be done, as in Ansible.
    fn handler_name(&self, task: &Task, written: &Value) -> Value {
        if !written.is_pending() {
            return written.clone();
        }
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
        let task = state.handlers.0.get(position)?.task.clone();
        let mut due = DueHandler { position, task, hosts: Vec::new() };
        for &host in hosts {
            if state.host(host).due_handlers.remove(&position) {
                due.hosts.push(host);
            }
        }
        Some(due)
    }
}

/// A handler's name or topic alone, then after each of its role's names.
fn with_role_names(task: &Task, name: Value) -> Vec<Value> {
    let mut names = vec![name.clone()];
    if let Some(role) = task.frame.role() {
        let is_secret = name.holds_secret() || role.has_secret_name;
        for role_name in [&role.name, &role.full_name()] {
            names.push(Value::from(format!("{role_name} : {}", name.text())).secret_if(is_secret));
        }
    }
    names
}

struct DueHandler {
    position: usize,
    task: Arc<Task>,
    hosts: Vec<HostId>,
}
