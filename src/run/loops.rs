//! Running a task once for each item of its loop.

use std::sync::Arc;

use super::Status;
use super::additions::Additions;
use super::item::ItemResult;
use super::task_run::TaskRun;
use crate::error::{ErrorKind, Result};
use crate::flow::TaskKeywords;
use crate::flow::keywords::{self, first_false};
use crate::flow::loops::{self, LoopOptions};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::Loop;
use crate::store::{Resolver, Scope};
use crate::value::{Map, Value};

impl TaskRun<'_, '_> {
    /// Runs and reports each item, and returns the result of the whole loop.
    pub fn run_loop(&self, resolver: &Resolver, host: HostId, repeat: &Loop) -> ItemResult {
        let mut whole = ItemResult::default();
        if let Err(error) = self.try_loop(resolver, host, repeat, &mut whole) {
            whole.fail(error);
        }
        whole
    }

    fn try_loop(
        &self,
        resolver: &Resolver,
        host: HostId,
        repeat: &Loop,
        whole: &mut ItemResult,
    ) -> Result<()> {
        let scope = self.scopes.on_host(resolver, host, &[])?;
        let error = match self.items_and_options(&scope, repeat) {
            Ok((list, options)) => return self.run_items(resolver, host, &list, &options, whole),
            Err(error) => error,
        };
        // `when: list is defined` guards a loop over that list. A condition that reads the item
        // can't be worked out here, and then the loop's own fault is the one to report.
        if error.kind() == ErrorKind::Undefined
            && let Ok(Some(condition)) = TaskKeywords::new(self.task, &scope).false_condition()
        {
            whole.skip(condition);
            return Ok(());
        }
        self.read_failure_keywords(&scope, whole)?;
        Err(error)
    }

    fn items_and_options(&self, scope: &Scope, repeat: &Loop) -> Result<(Value, LoopOptions)> {
        let list = loops::items(scope, self.task, repeat)?;
        Ok((list, LoopOptions::render(scope, &self.task.loop_control)?))
    }

    fn run_items(
        &self,
        resolver: &Resolver,
        host: HostId,
        list: &Value,
        options: &LoopOptions,
        whole: &mut ItemResult,
    ) -> Result<()> {
        let runner = self.batch.runner;
        let control = &self.task.loop_control;
        // Each item sees the facts that earlier ones set, and the last one's result.
        let mut carried = Arc::new(Map::new());
        // Each result may hold its own copy of a growing list, so they are kept only for a reader.
        let keeps_results =
            self.task.register.is_some() || self.context.has_rescue || runner.has_callbacks();
        if self.task.repeat.as_ref().is_some_and(|repeat| repeat.lookup.is_none()) {
            whole.keywords.insert("loop", list);
        }
        let mut totals = Totals::default();
        let mut additions = Additions::default();
        for index in 0..list.children().count() {
            if index > 0 && options.pause > 0.0 {
                runner.sleep(keywords::seconds(options.pause));
            }
            if runner.is_cancelled() {
                break;
            }
            let loop_vars = options.variables(list, index);
            let mut item = self.run_item(resolver, host, &loop_vars, &layers(&carried, &loop_vars));
            if additions.repeats(&item.effects.writes) && self.task.changed_when.is_empty() {
                item.fields.insert("changed", false);
            }
            item.fields.extend(loop_vars.cloned());
            item.label = loop_vars.get_key(&options.loop_var).cloned();
            let known = runner.secrets.texts();
            for (name, value) in item.new_variables(self.task, &known).iter() {
                Arc::make_mut(&mut carried).insert(name, value);
            }

            let mut breaks = false;
            if control.label.is_some() || !control.break_when.is_empty() {
                let scope = self.scopes.on_host(resolver, host, &layers(&carried, &loop_vars))?;
                self.apply_label(&scope, &mut item);
                breaks = self.apply_break_when(&scope, &mut item);
            }
            if runner.is_cancelled() {
                break;
            }
            let shown_label = self.report_item(resolver.snapshot().inventory().name(host), &item);
            for request in &mut item.effects.includes {
                request.label.clone_from(&shown_label);
            }
            totals.count(&item, if keeps_results { item.registered(&known) } else { Value::NULL });
            absorb(whole, item);
            if breaks {
                break;
            }
        }
        totals.sum_up(whole);
        Ok(())
    }

    fn apply_label(&self, scope: &Scope, item: &mut ItemResult) {
        match keywords::render(scope, self.task.loop_control.label.as_ref(), "label") {
            Ok(Some(label)) => item.label = Some(label),
            Ok(None) => {}
            Err(error) => item.fail(error),
        }
    }

    /// Says whether the loop ends with this item.
    fn apply_break_when(&self, scope: &Scope, item: &mut ItemResult) -> bool {
        let conditions = &self.task.loop_control.break_when;
        if conditions.is_empty() {
            return false;
        }
        let breaks = match first_false(scope, conditions, "break_when") {
            Ok(false_condition) => false_condition.is_none(),
            Err(error) => {
                item.fail(error);
                true
            }
        };
        item.fields.insert("break_when_result", breaks);
        breaks
    }
}

fn layers(carried: &Arc<Map>, loop_vars: &Map) -> [Layer; 2] {
    [Layer::new(Rank::Magic, "", carried.clone()), Layer::new(Rank::Magic, "", loop_vars.clone())]
}

/// Hands an item's effects, and what its keywords said, on to the whole loop.
fn absorb(whole: &mut ItemResult, item: ItemResult) {
    whole.no_log |= item.no_log;
    if item.status() == Status::Failed {
        whole.args = item.args;
        whole.keywords.extend(item.keywords.cloned());
    }
    whole.delegate = item.delegate;
    whole.passwords = item.passwords;
    whole.effects.append(item.effects);
}

/// How the items of a loop have ended so far.
#[derive(Default)]
struct Totals {
    results: Vec<Value>,
    any_ran: bool,
    any_changed: bool,
    any_failed: bool,
    any_failure_counts: bool,
    any_unreachable: bool,
    any_unreachable_counts: bool,
}

impl Totals {
    fn count(&mut self, item: &ItemResult, registered: Value) {
        let status = item.status();
        self.results.push(registered);
        self.any_ran |= status != Status::Skipped;
        self.any_changed |= item.is("changed");
        self.any_failed |= status == Status::Failed;
        self.any_failure_counts |= status == Status::Failed && !item.ignores_errors;
        self.any_unreachable |= status == Status::Unreachable;
        self.any_unreachable_counts |= status == Status::Unreachable && !item.ignores_unreachable;
    }

    fn sum_up(self, whole: &mut ItemResult) {
        let fields = &mut whole.fields;
        if self.results.is_empty() {
            fields.insert("changed", false);
            fields.insert("skipped", true);
            fields.insert("skipped_reason", "No items in the list");
            fields.insert("results", self.results);
            return;
        }
        whole.sums_up_items = true;
        whole.ignores_errors = !self.any_failure_counts;
        whole.ignores_unreachable = !self.any_unreachable_counts;
        fields.insert("results", self.results);
        fields.insert("skipped", !self.any_ran);
        if self.any_failed {
            fields.insert("failed", true);
        }
        if self.any_unreachable {
            fields.insert("unreachable", true);
        }
        let summary = if self.any_failed {
            "One or more items failed"
        } else if self.any_ran {
            "All items completed"
        } else {
            "All items skipped"
        };
        fields.insert("msg", summary);
        fields.insert("changed", self.any_changed);
    }
}
