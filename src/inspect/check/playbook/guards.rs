//! The tasks that stop a run which lacks an input, as `fail` with `when: name is not defined` does.
//!
//! No run gets past one to the tasks that read the input.

use foldhash::HashMap;

use super::reads::Reads;
use crate::error::{Cause, Error, ErrorKind};
use crate::flow::{Item, Step, Tags};
use crate::inventory::HostId;
use crate::playbook::Keyword;
use crate::template::Form;
use crate::value::{Origin, Value};

#[derive(Default)]
pub(super) struct Guards(HashMap<HostId, HashMap<String, Guard>>);

#[derive(Clone, Copy)]
pub(super) enum Guard {
    /// It stops every run of the playbook.
    Sure(Origin),
    /// It stops those that ask for its tags, or that take a branch.
    Possible,
}

impl Guards {
    /// Takes an item that will or may run.
    pub fn note(&mut self, step: &Step, item: &Item, reads: &mut Reads) {
        let (task, scope) = (step.task, &item.scope);
        let mut is_sure = item.certainty.is_will() && !is_for_some_tags(step);
        let mut conditions = Vec::new();
        match task.call.name() {
            _ if task.frame.keywords.get(Keyword::IgnoreErrors).is_some() => return,
            "fail" => conditions.extend(task.frame.keywords.all(Keyword::When)),
            "assert" => {
                let all = task.call.args.get("that").map(Value::one_or_many).unwrap_or_default();
                conditions.extend(all.iter().filter(|it| !matches!(scope.condition(it), Ok(true))));
                is_sure &= conditions.iter().any(|it| matches!(scope.condition(it), Ok(false)));
            }
            _ => return,
        }
        let guard = if is_sure { Guard::Sure(task.origin) } else { Guard::Possible };
        for source in conditions.into_iter().filter_map(Value::as_written) {
            let Ok(references) = reads.parsed(source, Form::Condition, scope) else { continue };
            for read in references.variables.iter().filter(|read| read.guard.is_some()) {
                if let Some(name) = read.name.text() {
                    self.0.entry(step.host).or_default().entry(name.to_owned()).or_insert(guard);
                }
            }
        }
    }

    /// The earlier task that stops `host` for want of the variable that `error` lacks.
    pub fn before(&self, error: &Error, host: HostId) -> Option<Guard> {
        self.0.get(&host)?.get(error.missing_variable()?).copied()
    }
}

/// The error for a [`Guard::Sure`].
pub(super) fn stopped(name: &str, guard: Origin) -> Error {
    Error::new(ErrorKind::Undefined, format!("'{name}' is undefined, so this task stops the run"))
        .with_cause(Cause::MissingVariable(name.to_owned()))
        .with_hint("define it, or give it with -e")
        .at(guard)
}

/// Some playbooks are a set of commands, each with a tag, and are never run whole.
fn is_for_some_tags(step: &Step) -> bool {
    let Ok(tags) = Tags::of(&step.task.frame, |tag| Ok(tag.clone())) else { return true };
    tags.iter().next().is_some() && !tags.iter().any(|tag| tag.as_str() == Some("always"))
}
