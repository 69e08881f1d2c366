//! The conditions that read a task's own result: `changed_when`, `failed_when` and `until`.

use super::attempts::{HostTaskScope, NO_TRACEBACK};
use super::item::ItemResult;
use super::task_run::TaskRun;
use crate::error::{Error, Result};
use crate::flow::keywords::first_false;
use crate::layer::{Layer, Rank};
use crate::store::Scope;
use crate::value::{Map, Value};

impl TaskRun<'_, '_> {
    /// Applies `changed_when` and `failed_when`, and says whether they could be worked out.
    pub fn apply_verdicts(&self, on: &HostTaskScope, result: &mut ItemResult) -> Result<bool> {
        if result.is("skipped") {
            return Ok(true);
        }
        let task = self.task;
        if !task.changed_when.is_empty() {
            match all_hold(&self.scope_after(on, result)?, &task.changed_when, "changed_when") {
                Ok(changed) => {
                    result.fields.insert("changed", changed);
                }
                Err(error) => {
                    fail_verdict(result, "changed_when_result", error);
                    return Ok(false);
                }
            }
        }
        if !task.failed_when.is_empty() {
            match all_hold(&self.scope_after(on, result)?, &task.failed_when, "failed_when") {
                Ok(failed) => overrule_failure(result, failed),
                Err(error) => {
                    fail_verdict(result, "failed_when_result", error);
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether `until` holds or, if the task has only `retries`, whether it succeeded.
    pub fn is_done(&self, on: &HostTaskScope, result: &mut ItemResult) -> Result<bool> {
        if self.task.until.is_empty() {
            return Ok(!result.is("failed"));
        }
        let holds = all_hold(&self.scope_after(on, result)?, &self.task.until, "until");
        if holds.is_err() {
            // As in Ansible, the module's result is lost.
            result.fields = Map::new();
        }
        holds
    }

    /// The scope of the conditions that read the task's own result.
    fn scope_after<'r>(&self, on: &HostTaskScope<'r>, result: &ItemResult) -> Result<Scope<'r>> {
        let new_variables = result.new_variables(self.task, &self.batch.runner.secrets.texts());
        let mut layers = on.layers.clone();
        layers.push(Layer::new(Rank::Magic, "", new_variables));
        self.scopes.on_host(on.resolver, on.host, &layers)
    }
}

fn all_hold(scope: &Scope, conditions: &[Value], keyword: &str) -> Result<bool> {
    Ok(first_false(scope, conditions, keyword)?.is_none())
}

/// Takes the verdict of `failed_when`.
fn overrule_failure(result: &mut ItemResult, failed: bool) {
    if result.is("failed") && !failed {
        let exception = result.fields.remove("exception").unwrap_or_else(|| NO_TRACEBACK.into());
        result.fields.insert("failed_when_suppressed_exception", exception);
    }
    result.fields.insert("failed", failed);
    result.fields.insert("failed_when_result", failed);
}

/// Fails a task whose `changed_when` or `failed_when` is broken. It keeps the module's own fields.
fn fail_verdict(result: &mut ItemResult, field: &str, error: Error) {
    result.fields.insert("failed", true);
    result.fields.insert(field, error.message());
    result.error = Some(error);
}
