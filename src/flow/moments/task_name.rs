//! How a user names a task.

use crate::flow::{Step, full_name};
use crate::value::Value;

/// A task's name, with or without its role's before it, or `FILE:LINE`.
pub(super) struct TaskName<'n> {
    text: &'n str,
    place: Option<(&'n str, usize)>,
}

impl<'n> TaskName<'n> {
    pub fn parse(text: &'n str) -> Self {
        let place = text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        Self { text: text.trim(), place }
    }

    pub fn matches(&self, step: &Step) -> bool {
        let task = step.task;
        let is_called = |name: &Value| {
            name.as_written().is_some_and(|name| name.trim() == self.text)
                || full_name(task, name, |part| part.text().into_owned()) == self.text
        };
        if self.is_at(step) || is_called(&task.name) {
            return true;
        }
        task.name.is_pending()
            && step.scope().and_then(|scope| scope.render(&task.name)).is_ok_and(|n| is_called(&n))
    }

    /// Whether it names any line of the task.
    fn is_at(&self, step: &Step) -> bool {
        let task = step.task;
        let (Some((file, line)), Some(own_file), Some(first)) =
            (self.place, task.frame.files.last(), task.origin.line())
        else {
            return false;
        };
        let loader = step.snapshot.loader();
        super::is_named(own_file, file, loader)
            && (first..=last_line(&task.written)).contains(&line)
    }
}

fn last_line(node: &Value) -> usize {
    let own = node.origin().line().unwrap_or(0);
    node.children().last().map_or(own, |last| last_line(last).max(own))
}
