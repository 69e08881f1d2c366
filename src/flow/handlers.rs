//! Which handlers a name or a topic notifies.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::items_of;
use crate::error::Error;
use crate::playbook::{Node, Task, tasks_in};
use crate::value::{Kind, Value};

/// A play's handlers, in the order that they run.
#[derive(Default)]
pub(crate) struct HandlerList {
    handlers: Vec<Handler>,
    /// The positions of the handlers that have a name or a topic, in order.
    positions: HashMap<String, Vec<usize>>,
}

struct Handler {
    task: Arc<Task>,
    /// Where its list of handlers starts. A later list's handler hides an earlier one of its name.
    list: usize,
    /// Its name alone, then after its role's names.
    names: Vec<Value>,
    /// What it listens to.
    topics: Vec<Value>,
}

impl HandlerList {
    /// One list of handlers. `render` is for the names and topics that are templates, and gives
    /// null for one that can't be rendered.
    pub fn read(nodes: &[Node], render: impl Fn(&Task, &Value) -> Value) -> Self {
        let mut handlers = Self::default();
        for task in tasks_in(nodes) {
            if !task.is_import() {
                handlers.push(Handler::new(task, |written| {
                    if written.is_pending() { render(task, written) } else { written.clone() }
                }));
            }
        }
        handlers
    }

    fn push(&mut self, handler: Handler) {
        let position = self.len();
        for name in handler.names.iter().chain(&handler.topics) {
            let positions = self.positions.entry(name.text().into_owned()).or_default();
            if positions.last() != Some(&position) {
                positions.push(position);
            }
        }
        self.handlers.push(handler);
    }

    pub fn append(&mut self, later: Self) {
        let list = self.len();
        for handler in later.handlers {
            self.push(Handler { list, ..handler });
        }
    }

    pub fn len(&self) -> usize {
        self.handlers.len()
    }

    pub fn task(&self, position: usize) -> Option<Arc<Task>> {
        Some(self.handlers.get(position)?.task.clone())
    }

    /// The positions of the handler with this name, and of those that listen to it, one of each
    /// name.
    pub fn find(&self, wanted: &str) -> Vec<usize> {
        let is_among = |names: &[Value]| names.iter().any(|name| name.text() == wanted);
        let positions = self.positions.get(wanted).into_iter().flatten();
        let mut latest_first: Vec<_> = positions.map(|&at| (at, &self.handlers[at])).collect();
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

    /// The error for a name that [finds](Self::find) nothing.
    pub fn missing(&self, wanted: &Value) -> Error {
        let error =
            Error::invalid(format!("no handler is named '{}' or listens to it", wanted.shown()));
        let known =
            self.handlers.iter().flat_map(|handler| handler.names.iter().chain(&handler.topics));
        error.suggesting(&wanted.shown(), known.map(Value::shown))
    }
}

impl Handler {
    fn new(task: &Arc<Task>, render: impl Fn(&Value) -> Value) -> Self {
        let name = render(&task.name);
        let names = if name.is_null() { Vec::new() } else { with_role_names(task, name) };
        let mut topics = Vec::new();
        for written in &task.listen {
            // Unlike a name, a topic is never a template.
            let topic = match written.kind() {
                Kind::Template(_) => written.clone().into_plain(),
                _ => render(written),
            };
            for topic in items_of(&topic) {
                topics.extend(with_role_names(task, topic));
            }
        }
        Self { task: task.clone(), list: 0, names, topics }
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
