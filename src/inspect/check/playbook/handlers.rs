//! The names under `notify` that no handler answers to.

use foldhash::HashSet;
use glob::Pattern;
use indexmap::IndexMap;

use crate::error::Error;
use crate::inspect::refs::glob_of;
use crate::playbook::{Keyword, Task};
use crate::project::Loader;
use crate::value::{Origin, Value};

#[derive(Default)]
pub(super) struct Handlers {
    /// The names and topics of the handlers of all plays.
    names: HashSet<String>,
    /// Those that are templates.
    patterns: Vec<Pattern>,
    /// Each name under a `notify` with its place, and the task that has it.
    notified: IndexMap<(String, Origin), Origin>,
    /// The tasks with a `notify` that some host will or may run.
    running: HashSet<Origin>,
}

impl Handlers {
    pub fn note(&mut self, task: &Task, loader: &Loader) {
        if task.is_handler {
            for name in task.listen.iter().chain([&task.name]).filter(|name| !name.is_null()) {
                if name.is_pending() || name.is_secret() {
                    let glob = Pattern::escape(&glob_of(name, loader)).replace("[*]", "*");
                    self.patterns.extend(Pattern::new(&glob));
                } else {
                    self.names.insert(name.text().into_owned());
                }
            }
        }
        let notified = task.frame.keywords.get(Keyword::Notify).map(Value::one_or_many);
        for name in notified.unwrap_or_default().iter().filter(|name| !name.is_secret()) {
            if let (Some(text), false) = (name.as_str(), name.is_pending()) {
                self.notified.insert((text.to_owned(), name.origin()), task.origin);
            }
        }
    }

    pub fn note_running(&mut self, task: &Task) {
        if task.frame.keywords.get(Keyword::Notify).is_some() {
            self.running.insert(task.origin);
        }
    }

    fn has(&self, name: &str) -> bool {
        self.names.contains(name) || self.patterns.iter().any(|names| names.matches(name))
    }

    /// A part that wasn't read may have more handlers, and so may the plays that would switch a task
    /// on. Then only a name that is near a handler's is an error.
    pub fn missing(&self, has_gaps: bool) -> Vec<Error> {
        let mut errors = Vec::new();
        for ((name, origin), task) in &self.notified {
            let without_role = name.split_once(" : ").map_or(name.as_str(), |(_, own)| own);
            if self.has(name) || self.has(without_role) {
                continue;
            }
            let error = Error::invalid(format!("no handler is named '{name}' or listens to it"))
                .suggesting(without_role, &self.names);
            if error.hint().is_some() || (!has_gaps && self.running.contains(task)) {
                errors.push(error.at(*origin).at(*task));
            }
        }
        errors
    }
}
