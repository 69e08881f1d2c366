//! The handlers that will or may be notified.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::batch::{Batch, HostSet, Reached};
use super::certainty::{Certainty, result_of};
use super::step::{Item, Step};
use crate::error::Result;
use crate::flow::actions::Action;
use crate::flow::{HandlerList, TaskKeywords};
use crate::playbook::Node;
use crate::value::Value;

#[derive(Default)]
pub(super) struct Handlers {
    list: HandlerList,
    /// Who has notified each name or topic since handlers last ran. `None` is a name that only a
    /// run knows.
    notified: IndexMap<Option<String>, HostSet>,
    /// Who has yet to run each handler, by position.
    due: BTreeMap<usize, HostSet>,
}

impl Batch<'_, '_> {
    pub fn add_handlers(&mut self, lists: &[Vec<Node>]) {
        for nodes in lists {
            let added = HandlerList::read(nodes, |task, written| {
                self.render_without_host(task, written).unwrap_or(Value::NULL)
            });
            self.handlers.list.append(added);
        }
    }

    pub fn notify(&mut self, step: &Step) {
        // A task that fails notifies nothing.
        let Ok(items) = step.known_items() else { return };
        for item in items {
            let certainty = item.certainty.and(&changes(step, item));
            if certainty.is_wont() {
                continue;
            }
            let mut note = |name, certainty: &Certainty| {
                self.handlers.notified.entry(name).or_default().add(step.host, certainty);
            };
            match TaskKeywords::new(step.task, &item.scope).notified() {
                Ok(names) => {
                    for name in names {
                        note(Some(name.text().into_owned()), &certainty);
                    }
                }
                Err(why) if why.is_unknown() => note(None, &Certainty::May(why)),
                Err(_) => {}
            }
        }
    }

    /// Walks the handlers that `hosts` have notified, in the order that they were written.
    pub fn flush_handlers(&mut self, hosts: &[Reached]) -> Result<()> {
        // A handler that notifies an earlier one leaves it due for the next flush.
        let mut from = 0;
        loop {
            self.match_notified();
            let Some((&position, _)) = self.handlers.due.range(from..).next() else {
                return Ok(());
            };
            from = position + 1;
            let mut due = self.handlers.due.remove(&position).unwrap_or_default();
            let mut running = Vec::new();
            for host in hosts {
                let is_due = due.take(host.id);
                // A flush that may not happen may leave the handler for the next.
                due.add(host.id, &is_due.and(&host.certainty.negated()));
                running.push(host.only_if(&is_due));
            }
            if !due.is_empty() {
                self.handlers.due.insert(position, due);
            }
            if let Some(task) = self.handlers.list.task(position) {
                self.walk_task(&task, &self.active(&running))?;
            }
        }
    }

    /// Walks each handler as one that isn't notified.
    pub fn walk_every_handler(&mut self) -> Result<()> {
        let hosts: Vec<_> = self.hosts.iter().map(|host| host.only_if(&Certainty::Wont)).collect();
        for position in 0..self.handlers.list.len() {
            if let Some(task) = self.handlers.list.task(position) {
                self.walk_task(&task, &hosts)?;
            }
        }
        Ok(())
    }

    /// Names are matched only at a flush, since an include may have brought more handlers.
    fn match_notified(&mut self) {
        let Handlers { list, notified, due } = &mut self.handlers;
        for (name, notifiers) in notified.drain(..) {
            let positions = match name {
                Some(name) => list.find(&name),
                None => (0..list.len()).collect(),
            };
            for position in positions {
                let due = due.entry(position).or_default();
                for host in self.hosts {
                    due.add(host.id, notifiers.has(host.id));
                }
            }
        }
    }
}

/// Whether an item that runs reports a change.
fn changes(step: &Step, item: &Item) -> Certainty {
    use Action::{AddHost, GroupBy};
    let task = step.task;
    let unknown = || Certainty::May(result_of(task));
    if task.changed_when.is_empty() {
        let never_changes = task.include().is_some()
            || !matches!(Action::named(task.call.name()), None | Some(AddHost | GroupBy));
        return if never_changes { Certainty::Wont } else { unknown() };
    }
    // The conditions may read the task's own result, which is not in this scope.
    if task.register.is_some() && task.changed_when.iter().any(|test| test.as_bool().is_none()) {
        return unknown();
    }
    Certainty::of_conditions(&item.scope, &task.changed_when, "changed_when")
        .unwrap_or_else(|_| unknown())
}
