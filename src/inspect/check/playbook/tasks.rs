//! Renders all that one task would render on one host.

use std::path::PathBuf;

use super::guards::{self, Guard};
use super::reads::Reads;
use super::{Problem, Reach, Walked, files};
use crate::error::{Error, ErrorKind, PluginKind, Result};
use crate::flow::{Item, Step};
use crate::inspect::refs::DELIMITERS;
use crate::playbook::Keyword;
use crate::store::Scope;
use crate::template::{Form, RenderOptions, builtin_name};
use crate::value::{self, Map, Value};

/// The keywords that are rendered for every task that runs.
const RENDERED_KEYWORDS: [Keyword; 7] = [
    Keyword::Become,
    Keyword::BecomeUser,
    Keyword::DelegateTo,
    Keyword::Environment,
    Keyword::NoLog,
    Keyword::Notify,
    Keyword::RemoteUser,
];
/// The fields of a command's result, and the filters, that never give a boolean.
const OTHER_FIELDS: [&str; 5] = ["rc", "stdout", "stderr", "stdout_lines", "stderr_lines"];
const OTHER_FILTERS: [&str; 10] = [
    "length",
    "count",
    "int",
    "list",
    "trim",
    "lower",
    "upper",
    "string",
    "regex_search",
    "regex_findall",
];

struct TaskCheck<'c, 'a> {
    step: &'c Step<'a>,
    reads: &'c mut Reads,
    walked: &'c mut Walked,
    /// Whether a run is sure to get as far as the check has.
    is_certain: bool,
}

pub(super) fn check(step: &Step, reads: &mut Reads, walked: &mut Walked) {
    if step.reach.is_wont() {
        return;
    }
    let mut check = TaskCheck { step, reads, walked, is_certain: step.reach.is_will() };
    if let Err(error) = check.task() {
        check.report(error);
    }
}

impl TaskCheck<'_, '_> {
    fn task(&mut self) -> Result<()> {
        let task = self.step.task;
        let when = || task.frame.keywords.all(Keyword::When);
        let items = match self.step.items() {
            Ok(items) => items,
            Err(error) => {
                // A condition that only a run decides may guard what failed.
                let scope = self.step.scope()?;
                if when().any(|it| scope.condition(it).is_err_and(|why| why.is_unknown())) {
                    self.is_certain = false;
                    if lacks_key(&error) {
                        return Ok(());
                    }
                }
                if !self.is_certain && when().any(|it| fails_on_values(&scope, it)) {
                    return Ok(());
                }
                return Err(error);
            }
        };
        for item in items.iter().filter(|item| !item.certainty.is_wont()) {
            if !item.certainty.is_will() {
                self.is_certain = false;
                self.conditions(&item.scope, when());
                if let Some(repeat) = &task.repeat {
                    self.look_past_unknowns(&item.scope, &repeat.items, Form::Inline);
                }
            }
            self.is_certain = item.certainty.is_will();
            self.item(item);
        }
        Ok(())
    }

    fn item(&mut self, item: &Item) {
        let (task, scope) = (self.step.task, &item.scope);
        self.walked.handlers.note_running(task);
        let args = self.step.arguments(item);
        if !args.as_ref().is_ok_and(|args| args.values().all(Value::is_finished)) {
            for written in task.call.args.values().chain(&task.call.templated_args) {
                self.look_past_unknowns(scope, written, Form::Inline);
            }
        }
        if let Err(error) = args.and_then(|args| self.module(scope, &args)) {
            self.report(error);
        }
        self.walked.guards.note(self.step, item, self.reads);
        if task.include().is_some() {
            return;
        }
        for keyword in RENDERED_KEYWORDS {
            if let Some(written) = task.frame.keywords.get(keyword)
                && let Err(error) = scope.render(written)
            {
                self.report(error);
                self.look_past_unknowns(scope, written, Form::Inline);
            }
        }
        // These see the task's result, so they can't be evaluated here.
        for condition in task.changed_when.iter().chain(&task.failed_when).chain(&task.until) {
            self.undecided_condition(scope, condition);
        }
    }

    /// Evaluates them in order, as far as a run could.
    fn conditions<'v>(&mut self, scope: &Scope, conditions: impl IntoIterator<Item = &'v Value>) {
        for condition in conditions {
            match scope.condition(condition) {
                Ok(true) => {}
                Ok(false) => return,
                Err(why) if why.is_unknown() => {
                    self.is_certain = false;
                    self.undecided_condition(scope, condition);
                }
                Err(error) if lacks_key(&error) && !self.is_certain => return,
                Err(error) => return self.report(error),
            }
        }
    }

    fn undecided_condition(&mut self, scope: &Scope, condition: &Value) {
        self.look_past_unknowns(scope, condition, Form::Condition);
        // Whether the project's Ansible takes a number for a condition is the resolver's to say.
        if let Some(ending) = self.ending_that_is_no_boolean(scope, condition)
            && scope.condition(&Value::template("1").at(condition.origin())).is_err()
        {
            let error = Error::template(format!(
                "a condition must be true or false, and '{ending}' is neither"
            ))
            .with_hint("compare it with something, or add 'is truthy'");
            self.report(error.at(condition.origin()));
        }
    }

    /// The field or the filter that a whole condition ends with, if that shows its type.
    fn ending_that_is_no_boolean(
        &mut self,
        scope: &Scope,
        condition: &Value,
    ) -> Option<&'static str> {
        let source = condition.as_written()?;
        let references = self.reads.parsed(source, Form::Condition, scope).ok()?;
        for call in references.plugins.iter().filter(|call| call.kind == PluginKind::Filter) {
            if source.get(call.span.clone()) == Some(source.trim()) {
                let name = builtin_name(call.name.text()?);
                return OTHER_FILTERS.into_iter().find(|filter| *filter == name);
            }
        }
        match source.trim().parse::<value::VarPath>().ok()?.steps() {
            [value::Step::Key(key)]
                if references.variables.len() == 1
                    && references.plugins.is_empty()
                    && !source.trim().contains(' ') =>
            {
                OTHER_FIELDS.into_iter().find(|field| key == field)
            }
            _ => None,
        }
    }

    fn module(&mut self, scope: &Scope, args: &Map) -> Result<()> {
        let call = &self.step.task.call;
        self.walked.made_files.note(self.step, args);
        if let Some(subfolder) = files::subfolder_of(self.step.task, args)
            && let Some(name) = args.get("src")
        {
            let file = files::find(self.step, scope, subfolder, name, &self.walked.made_files)?;
            if subfolder == "templates" {
                self.template(scope, file, args)?;
            }
        }
        match call.name() {
            "assert" => {
                self.conditions(
                    scope,
                    call.args.get("that").map(Value::one_or_many).unwrap_or_default(),
                );
            }
            // `debug` may be asked for what doesn't exist, but what it shows must render.
            "debug" if let Some(shown) = args.get("var").and_then(Value::as_written) => {
                let origin = self.step.task.origin;
                match scope.evaluate(shown, origin) {
                    Err(error) if error.origin() != origin => return Err(error),
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn template(&mut self, scope: &Scope, file: Option<PathBuf>, args: &Map) -> Result<()> {
        let Some(file) = file else {
            let error =
                Error::new(ErrorKind::Unknown, "only a run can tell which file this template is");
            self.walked.unfollowed.push(error.at(self.step.task.origin));
            return Ok(());
        };
        let mut options = RenderOptions::default();
        options.syntax.extend(args.cloned().filter(|(key, _)| DELIMITERS.contains(&&*key.text())));
        options.vars.insert("template_destpath", args.get("dest").cloned().unwrap_or_default());
        let rendered = scope.render_file(&file, &options);
        if rendered.is_err() {
            let errors = self.reads.missing_in_file(scope, &file, &options.syntax);
            self.report_possible(errors);
        }
        self.walked.known.templates.insert(file);
        rendered.map(drop)
    }

    fn look_past_unknowns(&mut self, scope: &Scope, written: &Value, form: Form) {
        let errors = self.reads.missing_in(scope, written, form);
        self.report_possible(errors);
    }

    fn report_possible(&mut self, errors: Vec<(Error, Reach)>) {
        for (error, reach) in errors {
            self.report_with(error, reach);
        }
    }

    fn report(&mut self, error: Error) {
        self.report_with(error, if self.is_certain { Reach::Certain } else { Reach::Possible });
    }

    fn report_with(&mut self, error: Error, reach: Reach) {
        let host = self.step.host;
        let (error, reach) = match self.walked.guards.before(&error, host) {
            _ if error.is_unknown() => return,
            Some(Guard::Possible) => return,
            Some(Guard::Sure(guard)) => {
                let name = error.missing_variable().unwrap_or_default();
                (guards::stopped(name, guard), Reach::Certain)
            }
            None => (error.at(self.step.task.origin), reach),
        };
        self.walked.problems.push(Problem { error, host: Some(host), reach });
    }
}

/// Conditions often come in pairs, of which the first makes sure of the key that the second reads.
fn lacks_key(error: &Error) -> bool {
    error.kind() == ErrorKind::Undefined && error.missing_variable().is_none()
}

/// Whether a condition has all its names and fails all the same, as `list.index(host)` does for a
/// host that would never get there.
fn fails_on_values(scope: &Scope, condition: &Value) -> bool {
    let Some(source) = condition.as_str() else { return false };
    let outcome = scope.evaluate(source, condition.origin());
    outcome.is_err_and(|it| it.kind() == ErrorKind::Template && it.origin() == condition.origin())
}
