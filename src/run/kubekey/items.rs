//! One task on one host, item by item.

use super::tasks::Attempt;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::kubekey::loops::{self, Turns};
use crate::flow::kubekey::{actions, conditions, is_on, own_write, results};
use crate::inventory::HostId;
use crate::playbook::Keyword;
use crate::run::Status;
use crate::run::item::ItemResult;
use crate::run::masking::passwords_in;
use crate::run::task_run::TaskRun;
use crate::store::{Resolver, Scope};
use crate::value::{Map, Value};

impl TaskRun<'_, '_> {
    pub(super) fn attempt_kubekey_task(&self, resolver: &Resolver, host: HostId) -> Attempt {
        let mut attempt = Attempt { host, result: self.blank_result(), facts: None };
        let scope = self.scopes.on_host(resolver, host, &[]);
        if let Err(error) = scope.and_then(|scope| self.run_turns(&scope, &mut attempt)) {
            attempt.result.sums_up_items = false;
            fail(&mut attempt.result, error);
        }
        attempt
    }

    fn blank_result(&self) -> ItemResult {
        ItemResult {
            no_log: is_on(self.task, Keyword::NoLog),
            ignores_errors: is_on(self.task, Keyword::IgnoreErrors),
            ..ItemResult::default()
        }
    }

    /// An item that fails doesn't stop the others.
    fn run_turns(&self, scope: &Scope, attempt: &mut Attempt) -> Result<()> {
        let runner = self.batch.runner;
        let passwords = passwords_in(scope, &runner.options);
        attempt.result.passwords.clone_from(&passwords);
        let mut turns = Turns::new(scope.clone());
        let (mut ended, mut writes, mut statuses) = (Vec::new(), Vec::new(), Vec::new());
        let items = loops::items(self.task, scope).inspect_err(|_| {
            // KubeKey registers the items that it has run, which are none.
            if let Some(name) = &self.task.register {
                let vars = Map::from_iter([(name, Vec::new())]);
                attempt.result.effects.writes.push(own_write(scope, vars));
            }
        })?;
        for item in &items {
            if runner.is_cancelled() {
                break;
            }
            let mut result = ItemResult { passwords: passwords.clone(), ..self.blank_result() };
            if let Err(error) = self.run_turn(&mut turns, item, &mut result) {
                fail(&mut result, error);
            }
            turns.note(&result.effects.writes);
            writes.append(&mut result.effects.writes);
            statuses.push(result.status());
            attempt.facts = result.fields.get("facts").cloned().or(attempt.facts.take());
            ended.push(as_registered(&result));
            if self.task.repeat.is_some() {
                self.report_item(scope.snapshot().inventory().name(attempt.host), &result);
            } else {
                attempt.result = result;
            }
        }

        let result = &mut attempt.result;
        if self.task.repeat.is_some() {
            result.sums_up_items = true;
            result.fields.insert("failed", statuses.contains(&Status::Failed));
            result.fields.insert("skipped", statuses.iter().all(|it| *it == Status::Skipped));
        }
        writes.extend(turns.end());
        if self.task.register.is_some() {
            writes.push(own_write(scope, results::registered(self.task, scope, &ended)?));
        }
        result.effects.writes = writes;
        Ok(())
    }

    fn run_turn(&self, turns: &mut Turns, item: &Value, result: &mut ItemResult) -> Result<()> {
        let task = self.task;
        if task.repeat.is_some() {
            result.label = Some(item.clone().into_plain());
        }
        let (scope, item) = turns.next(item)?;
        if task.repeat.is_some() {
            result.label = Some(item.wholly_defined()?.clone());
        }
        if let Some(condition) = conditions::first_false(task, &scope)? {
            result.fields = results::skipped();
            result.skip(condition.clone().into_plain());
            return Ok(());
        }
        match actions::act(task, &scope).transpose()? {
            Some(output) => {
                for value in
                    output.writes.iter().filter_map(actions::written_by).flat_map(Map::values)
                {
                    value.wholly_defined()?;
                }
                result.fields = output.fields;
                result.effects.writes = output.writes;
                result.is_prominent = task.call.name() == "debug";
            }
            None => self.call_kubekey_module(&scope, result)?,
        }
        if !results::has_failed(&result.fields) && conditions::fails_anyway(task, &scope)? {
            result.fields.insert("error", "'failed_when' holds");
        }
        if results::has_failed(&result.fields) {
            result.fields.insert("failed", true);
        }
        Ok(())
    }
}

/// To KubeKey, a host that can't be reached has failed like any other.
fn fail(result: &mut ItemResult, error: Error) {
    result.fields.extend(results::failure(error.message()).cloned());
    if error.kind() == ErrorKind::Unreachable {
        result.fields.insert("failed", true);
    } else {
        result.fail(error);
        result.fields.remove("msg");
    }
}

/// The item and the fields that `register` takes from a turn.
fn as_registered(result: &ItemResult) -> (Value, Map) {
    let mut item = result.label.clone().unwrap_or_default();
    if result.status() == Status::Skipped {
        item = Value::NULL;
    }
    let hidden = |value: &Value| value.clone().secret_if(result.no_log);
    (hidden(&item), result.fields.iter().map(|(name, value)| (name, hidden(value))).collect())
}
