//! A task's results as callbacks get them: masked, and under `no_log` with nothing but the status.

use crate::run::Status;
use crate::run::item::ItemResult;
use crate::run::masking::Masker;
use crate::run::report::DIFF_WITH_SECRET;
use crate::run::task_run::TaskRun;
use crate::value::{Map, Value};

/// All that a result keeps under `no_log`.
const STATUS_FIELDS: &[&str] = &["changed", "skipped", "unreachable", "attempts"];
/// kkvars shows warnings itself, and has no tracebacks.
const DROPPED_FIELDS: &[&str] =
    &["warnings", "deprecations", "exception", "failed_when_suppressed_exception"];

impl TaskRun<'_, '_> {
    pub fn tell_result(&self, host: &str, result: &ItemResult) {
        if !self.batch.runner.callbacks_hear_hosts() {
            return;
        }
        let mut event = self.result_event(host, result, Map::new());
        let method = match result.status() {
            Status::Ok | Status::Changed => "v2_runner_on_ok",
            Status::Skipped => "v2_runner_on_skipped",
            Status::Unreachable => "v2_runner_on_unreachable",
            Status::Failed => {
                event.insert("options", Map::from_iter([("ignore_errors", result.is_ignored())]));
                "v2_runner_on_failed"
            }
        };
        self.tell_diff(result, &event);
        self.batch.runner.tell(method, event);
    }

    pub fn tell_item(&self, host: &str, result: &ItemResult) {
        if !self.batch.runner.callbacks_hear_hosts() {
            return;
        }
        let event = self.result_event(host, result, Map::new());
        let method = match result.status() {
            Status::Ok | Status::Changed => "v2_runner_item_on_ok",
            Status::Skipped => "v2_runner_item_on_skipped",
            Status::Failed | Status::Unreachable => "v2_runner_item_on_failed",
        };
        self.tell_diff(result, &event);
        self.batch.runner.tell(method, event);
    }

    /// `attempts` is the most that there may be.
    pub fn tell_retry(&self, host: &str, result: &ItemResult, attempts: u64) {
        if self.batch.runner.callbacks_hear_hosts() {
            let event = self.result_event(host, result, Map::from_iter([("retries", attempts)]));
            self.batch.runner.tell("v2_runner_retry", event);
        }
    }

    fn tell_diff(&self, result: &ItemResult, event: &Map) {
        let has_diff = result.shows_diff && result.fields.contains("diff") && !result.no_log;
        if has_diff && !result.status().is_failure() {
            self.batch.runner.tell("v2_on_file_diff", event.clone());
        }
    }

    fn result_event(&self, host: &str, result: &ItemResult, more_fields: Map) -> Map {
        let masker = self.batch.runner.masker().with_passwords(&result.passwords);
        let mut task = self.description();
        let mut fields = self.fields_for_callbacks(result, &masker);
        fields.extend(more_fields.cloned());
        task.keywords.insert("no_log", result.no_log);
        task.keywords.insert("ignore_errors", result.ignores_errors);
        task.keywords.insert("ignore_unreachable", result.ignores_unreachable);
        if result.no_log {
            task.keywords.insert("args", Map::new());
        } else if let Some(args) = &result.args {
            task.keywords.insert("args", masker.value(&Value::from(args.clone()).into_plain()));
        }
        if let Some(delegate) = &result.delegate {
            let name = masker.value(delegate);
            task.keywords.insert("delegate_to", &name);
            fields.insert("_ansible_delegated_vars", Map::from_iter([("ansible_host", name)]));
        }
        Map::from_iter([
            ("task", Value::from(task)),
            ("host", masker.host(host).into()),
            ("result", fields.into()),
        ])
    }

    fn fields_for_callbacks(&self, result: &ItemResult, masker: &Masker) -> Map {
        let mut fields = result.fields.clone();
        if result.no_log {
            fields.retain(|name, _| STATUS_FIELDS.contains(&&*name.text()));
        } else {
            fields.retain(|name, _| !DROPPED_FIELDS.contains(&&*name.text()));
            if let Some(label) = &result.label {
                fields.insert("_ansible_item_label", label);
            }
            if result.is_prominent {
                fields.insert("_ansible_verbose_always", true);
            }
        }
        // Two masked sides would look like no change.
        if fields.get("diff").is_some_and(Value::holds_secret)
            && !self.batch.runner.options.show_secrets
        {
            fields.insert("diff", Map::from_iter([("prepared", DIFF_WITH_SECRET)]));
        }
        let masked = masker.value(&Value::from(fields).into_plain());
        let mut fields = masked.as_map().cloned().unwrap_or_default();
        fields.insert("changed", result.is("changed"));
        fields.insert("failed", result.status() == Status::Failed);
        fields.insert("_ansible_no_log", result.no_log);
        fields
    }
}
