//! Turning a result into an event that is safe to show.

use super::diff::unified;
use super::item::ItemResult;
use super::masking::Masker;
use super::task_run::TaskRun;
use super::{Event, Report, Status};
use crate::error::Error;
use crate::flow::items_of;
use crate::value::{Map, Value};

/// Fields that the report gives in another way, or that only a traceback would fill.
const UNSHOWN_FIELDS: &[&str] = &[
    "failed",
    "skipped",
    "diff",
    "exception",
    "failed_when_suppressed_exception",
    "warnings",
    "deprecations",
];

pub(super) const DIFF_WITH_SECRET: &str = "(the change is not shown, since it holds a secret)\n";

impl TaskRun<'_, '_> {
    /// Shows how the task ended on a host.
    pub fn report_task(&self, host: &str, result: &ItemResult) {
        self.report(host, result, |report| Event::Result(report));
        self.tell_result(host, result);
    }

    /// Shows how one item ended, and returns its label as it was shown.
    pub fn report_item(&self, host: &str, result: &ItemResult) -> Option<Value> {
        let label = self.report(host, result, |report| Event::Item(report));
        self.tell_item(host, result);
        label
    }

    fn report(
        &self,
        host: &str,
        result: &ItemResult,
        event: for<'e> fn(&'e Report<'e>) -> Event<'e>,
    ) -> Option<Value> {
        let runner = self.batch.runner;
        let masker = runner.masker().with_passwords(&result.passwords);
        let status = result.status();
        let label = match &result.label {
            Some(_) if result.no_log => Some("(censored due to no_log)".into()),
            Some(label) => Some(masker.value(label)),
            None => None,
        };
        // An include is shown once it has been read.
        if self.task.include().is_some() && status == Status::Ok {
            return label;
        }

        let delegate = match &result.delegate {
            Some(delegate) if delegate.text() != host => Some(masker.name(delegate)),
            _ => None,
        };
        let mut report = Report {
            task: &self.title,
            host: &masker.host(host),
            delegate: delegate.as_deref(),
            status,
            is_ignored: result.is_ignored(),
            item: label,
            sums_up_items: result.sums_up_items,
            result: None,
            is_prominent: result.is_prominent && !result.no_log,
            diff: None,
            error: None,
        };
        let options = &runner.options;
        if status.is_failure()
            || report.is_prominent
            || options.verbosity > 0
            || options.full_results
        {
            let fields = if result.no_log { censored(result) } else { self.shown_fields(result) };
            report.result = Some(masker.value(&fields));
        }
        if !result.no_log {
            self.pass_on_warnings(result, &masker);
            report.diff = self.shown_diff(result, &masker);
            if let Some(error) = &result.error {
                report.error =
                    Some(masker.error(error.clone().at(self.task.origin).for_host(host)));
            }
        }
        runner.console.show(event(&report));
        report.item
    }

    /// The module's warnings and deprecations are shown after the task, each once.
    fn pass_on_warnings(&self, result: &ItemResult, masker: &Masker) {
        for field in ["warnings", "deprecations"] {
            let Some(notices) = result.fields.get(field) else { continue };
            for notice in items_of(notices) {
                let message = masker.name(notice.get("msg").unwrap_or(&notice));
                self.batch.runner.loader.warn(Error::invalid(message).at(self.task.origin));
            }
        }
    }

    /// The fields that are worth showing, with secrets still in them.
    fn shown_fields(&self, result: &ItemResult) -> Value {
        let is_debug = self.task.call.name() == "debug";
        let is_debug_message = is_debug && result.fields.contains("msg");
        let mut fields = result.fields.clone();
        fields.retain(|key, _| match &*key.text() {
            name if UNSHOWN_FIELDS.contains(&name) => false,
            "invocation" => self.batch.runner.options.verbosity >= 3,
            "results" => !result.sums_up_items,
            name if is_debug_message => name == "msg",
            "changed" | "skip_reason" => !is_debug,
            "ansible_loop_var" | "ansible_index_var" | "ansible_loop" => !is_debug,
            _ => true,
        });
        // What `include_vars` read is still as written, vault envelopes included.
        Value::from(fields).into_plain()
    }

    fn shown_diff(&self, result: &ItemResult, masker: &Masker) -> Option<String> {
        if !result.shows_diff || result.status() != Status::Changed {
            return None;
        }
        let runner = self.batch.runner;
        let context = runner.loader.config().diff_context.max(0) as usize;
        let mut text = String::new();
        for diff in items_of(result.fields.get("diff")?) {
            if diff.holds_secret() && !runner.options.show_secrets {
                text += DIFF_WITH_SECRET;
            } else {
                text += &unified(&diff.revealed(), context);
            }
        }
        if text.is_empty() { None } else { Some(masker.text(&text)) }
    }
}

/// What stands for the result of a task with `no_log`.
fn censored(result: &ItemResult) -> Value {
    let mut fields = Map::new();
    fields.insert("censored", "the output has been hidden because the task has 'no_log: true'");
    fields.insert("changed", result.is("changed"));
    fields.into()
}
