//! Notifying handlers, and running them.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use super::batch::{Batch, State};
use super::flow::Place;
use super::step::Step;
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::playbook::{Node, Task, one_or_many};

pub(super) struct Handler {
    task: Arc<Task>,
    /// Which list of handlers it came in. A later list's handler hides an earlier one of the same name.
    list: usize,
    /// Its name alone, then after its role's names.
    names: Vec<String>,
    topics: Vec<String>,
}

impl Batch<'_> {
    pub fn add_handlers(&self, lists: &[Vec<Node>]) {
        let snapshot = self.runner.store.snapshot();
        let resolver = snapshot.resolver();
        let describe = |task: &Arc<Task>| {
            let render = |written: &crate::Value| {
                if !written.is_pending() {
                    return written.clone();
                }
                let rendered = Step::new(self, task)
                    .scope(&resolver, None, &[])
                    .and_then(|scope| scope.render(written));
                rendered.unwrap_or_else(|error| {
                    self.runner.loader.warn(
                        error
                            .context("this handler can't be notified by that name")
                            .at(task.origin),
                    );
                    crate::Value::NULL
                })
            };
            let name = Some(render(&task.name))
                .filter(|name| !name.is_null())
                .map(|name| name.to_string());
            let roles = task
                .frame
                .role()
                .into_iter()
                .flat_map(|role| [role.name.clone(), role.full_name()]);
            let qualified: Vec<_> =
                roles.filter_map(|role| Some(format!("{role} : {}", name.as_ref()?))).collect();
            let topics = task.listen.iter().flat_map(|topic| one_or_many(&render(topic)).to_vec());
            Handler {
                task: task.clone(),
                list: 0,
                names: name.into_iter().chain(qualified).collect(),
                topics: topics.map(|topic| topic.to_string()).collect(),
            }
        };
        for nodes in lists {
            let mut handlers = Vec::new();
            let mut collect = |task: &Arc<Task>| {
                handlers.extend(
                    task.include().is_none_or(|include| !include.is_static).then(|| describe(task)),
                );
                Ok::<_, Infallible>(())
            };
            let Ok(()) = nodes.iter().try_for_each(|node| node.each_task(&mut collect));
            let known = &mut self.state.lock().handlers;
            let list = known.len();
            known.extend(handlers.into_iter().map(|handler| Handler { list, ..handler }));
        }
    }

    /// Runs the handlers that each of `hosts` has notified, in the order that they were written.
    pub fn flush_handlers(&self, hosts: &[HostId], place: Place) -> Result<()> {
        let hosts = self.active(hosts);
        let mut next = 0;
        loop {
            let active = self.active(&hosts);
            let mut state = self.state.lock();
            for host in &active {
                for name in std::mem::take(&mut state.host(*host).notified) {
                    let found = state.find_handlers(&name);
                    state.host(*host).due.extend(found);
                }
            }
            // A handler that notifies an earlier one leaves it due for the next flush.
            let first_due = active
                .iter()
                .filter_map(|host| state.host(*host).due.range(next..).next().copied())
                .min();
            let Some((at, task)) =
                first_due.and_then(|at| Some((at, state.handlers.get(at)?.task.clone())))
            else {
                return Ok(());
            };
            let notifiers: Vec<_> =
                active.into_iter().filter(|host| state.host(*host).due.remove(&at)).collect();
            drop(state);
            next = at + 1;
            self.task(&task, &notifiers, place)?;
        }
    }

    pub fn notify(&self, state: &mut State, host: HostId, name: &str, task: &Task) -> Result<()> {
        if !state.find_handlers(name).is_empty() {
            let notified = &mut state.host(host).notified;
            if !notified.iter().any(|known| known == name) {
                notified.push(name.to_owned());
            }
            return Ok(());
        }
        let known =
            state.handlers.iter().flat_map(|handler| handler.names.iter().chain(&handler.topics));
        let error = Error::invalid(format!("no handler is named '{name}' or listens to it"))
            .at(task.origin)
            .suggesting(name, known);
        if self.runner.loader.config().flag("ERROR_ON_MISSING_HANDLER") {
            return Err(error);
        }
        self.runner.loader.warn(error);
        Ok(())
    }
}

impl State<'_> {
    /// The positions of the handler with this name, and of those that listen to it, one of each name.
    fn find_handlers(&self, wanted: &str) -> Vec<usize> {
        let is_wanted = |name: &String| name == wanted;
        let concerned = |(_, handler): &(usize, &Handler)| {
            handler.names.iter().chain(&handler.topics).any(is_wanted)
        };
        let mut latest_first: Vec<_> = self.handlers.iter().enumerate().filter(concerned).collect();
        latest_first.sort_by_key(|(_, handler)| std::cmp::Reverse(handler.list));
        let named = latest_first.iter().find(|(_, handler)| handler.names.iter().any(is_wanted));
        let mut seen = HashSet::new();
        let listening = latest_first.iter().filter(|(_, handler)| {
            handler.topics.iter().any(is_wanted)
                && handler.names.first().is_none_or(|name| seen.insert(name))
        });
        named.into_iter().chain(listening).map(|(at, _)| *at).collect()
    }
}
