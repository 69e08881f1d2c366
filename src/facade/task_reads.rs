//! The answer of `explain` for a whole task: each variable that it reads.

use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::facade::Project;
use crate::flow::{Question, Step, Visitor, WalkOptions, walk};
use crate::inspect::Explanation;
use crate::inventory::HostId;
use crate::layer::Dialect;
use crate::playbook::{Keyword, Task};
use crate::project::Loader;
use crate::template::{Form, References, Template};
use crate::value::{Origin, Value, VarPath};

/// The keywords and arguments that hold an expression without braces.
const EXPRESSIONS: [&str; 6] = ["when", "changed_when", "failed_when", "until", "that", "var"];

impl Project {
    /// Explains each variable that the chosen task names in its keywords, its arguments and its
    /// template file.
    pub fn explain_task(&self, host: &str) -> Result<Vec<Explanation>> {
        let view = self.view(host, Question::default())?;
        let mut explanations = Vec::new();
        for name in self.names_in_task(host)? {
            let path = VarPath::variable(name.as_str());
            explanations.push(view.in_scope_of(&path, |it| Explanation::in_scope(it, &path))?);
        }
        Ok(explanations)
    }

    fn names_in_task(&self, host: &str) -> Result<IndexSet<String>> {
        let start = self.snapshot();
        let (Some(playbook), Some(task)) = (start.playbook(), self.task.as_deref()) else {
            return Err(Error::invalid("no task of an Ansible playbook is chosen"));
        };
        if start.inventory().dialect() == Dialect::KubeKey {
            return Err(Error::unsupported("for a KubeKey task, name the variable to explain"));
        }
        let limit = self.selection.limit.as_deref();
        let question = Question { play: self.play, task: Some(task), limit, ..Question::default() };
        let moments = question.ask(&start, playbook)?;
        let host = moments.last.host(host)?;
        let found = moments.of_host.get(&host).and_then(|found| found.task_names.first());
        let Some((&origin, _)) = found else { return Ok(IndexSet::new()) };

        let mut reader = TaskReader { origin, host, names: IndexSet::new() };
        let options = WalkOptions { limit: limit.map(str::to_owned), ..Default::default() };
        walk(&start, playbook, &options, &mut reader)?;
        // Only a part of these is worth explaining.
        reader.names.retain(|name| name != "hostvars" && name != "vars");
        Ok(reader.names)
    }
}

struct TaskReader {
    origin: Origin,
    host: HostId,
    names: IndexSet<String>,
}

impl TaskReader {
    fn read(&mut self, value: &Value, form: Form, loader: &Loader) {
        if let Some(fields) = value.as_map() {
            for (key, field) in fields.iter() {
                let is_expression = EXPRESSIONS.contains(&&*key.text());
                let form = if is_expression { Form::Condition } else { Form::Inline };
                self.read(field, form, loader);
            }
        } else if let Some(source) = value.as_written() {
            self.add(Template::references(source, form, loader));
        } else {
            for item in value.children() {
                self.read(item, form, loader);
            }
        }
    }

    /// A template that doesn't parse reads nothing.
    fn add(&mut self, found: Result<References>) {
        for read in found.iter().flat_map(|found| &found.variables) {
            self.names.extend(read.name.text().map(str::to_owned));
        }
    }
}

impl Visitor for TaskReader {
    fn watches(&self, host: HostId) -> bool {
        host == self.host
    }

    fn wants(&self, task: &Task) -> bool {
        task.origin == self.origin
    }

    fn task(&mut self, step: &Step) -> Result<()> {
        let (task, loader) = (step.task, step.snapshot.loader());
        self.read(&task.written, Form::Inline, loader);
        for condition in task.frame.keywords.all(Keyword::When) {
            self.read(condition, Form::Condition, loader);
        }
        let ("template", Some(source)) = (task.call.name(), task.call.args.get("src")) else {
            return Ok(());
        };
        for item in step.items().unwrap_or_default() {
            if let Ok(name) = item.scope.render(source)
                && let Some(path) = item.scope.find_file("templates", &name.text())
                && let Ok(file) = loader.read_text(&path)
                && !file.secret
            {
                self.add(Template::references(&file.data, Form::File, loader));
            }
        }
        Ok(())
    }

    /// The first walk has reported it.
    fn fault(&mut self, _error: Error) -> Result<()> {
        Ok(())
    }
}
