//! The hosts that fail, and what that ends.
//!
//! A *guard* is a task that fails on purpose: `fail`, `assert`, or one with `failed_when`. Outside
//! a block with a `rescue`, only a guard that is sure to fail stops a host.

use super::batch::{Batch, HostSet, Reached};
use super::certainty::{Certainty, fails_on_purpose, result_of};
use super::prediction;
use super::step::{Item, Step};
use crate::error::{Error, Result};
use crate::flow::actions::Action;
use crate::flow::keywords;
use crate::inventory::HostId;
use crate::playbook::{Block, Keyword, Task};
use crate::store::Context;
use crate::value::Value;

/// Where the hosts of a batch stand with failure.
#[derive(Default)]
pub(super) struct Failures {
    /// The hosts that skip tasks until a `rescue` or an `always`.
    pub failing: HostSet,
    /// The hosts that failed with no `rescue` left. They are out of `ansible_play_hosts`.
    pub lost: HostSet,
    /// Whether a block around the current task has a `rescue`.
    pub has_rescue: bool,
    /// The same for an `always`, or handlers under `force_handlers`.
    pub has_cleanup: bool,
    /// The hosts that met `meta: clear_host_errors` while their failure was set aside.
    forgiven: HostSet,
    /// How many hosts count towards `max_fail_percentage`.
    count: usize,
    /// The unknown that stands for the result of the last task that could fail.
    last_result: Option<Error>,
}

/// Who fails in one task.
#[derive(Default)]
pub(super) struct Failed {
    hosts: Vec<Reached>,
    /// Whether they take the whole batch with them.
    is_fatal: bool,
    ran_once: bool,
}

pub(super) fn is_guard(task: &Task) -> bool {
    matches!(Action::named(task.call.name()), Some(Action::Assert | Action::Fail))
        || (!task.failed_when.is_empty() && task.register.is_none())
}

impl Batch<'_, '_> {
    /// Adds the step's host to `failed` if it fails there, or may in a block with a `rescue`.
    pub fn note_failure(&mut self, step: &Step, ran_once: bool, failed: &mut Failed) {
        let has_rescue = self.failures.has_rescue;
        if !(has_rescue || is_guard(step.task)) || ignores_errors(step) {
            return;
        }
        let certainty = if fails_for_sure(step) {
            if !has_rescue {
                let host = step.snapshot.inventory().host_value(step.host).shown();
                self.walker.visitor.guard_fails(step, fails_on_purpose(step.task).for_host(&host));
                if !self.walker.options.stops_at_guards {
                    return;
                }
            }
            Certainty::Will
        } else if has_rescue && may_fail(step) {
            let unknown = Certainty::May(result_of(step.task));
            step.certainty().unwrap_or_else(|_| unknown.clone()).and(&unknown)
        } else {
            return;
        };
        if failed.hosts.is_empty() {
            failed.is_fatal = ran_once || step.task.frame.is_kubekey() || errors_are_fatal(step);
            failed.ran_once = ran_once;
        }
        failed.hosts.push(Reached { id: step.host, certainty });
    }

    /// Stops the hosts that `task` failed on, and those that go down with them.
    pub fn stop_failed(&mut self, task: &Task, failed: Failed) {
        if failed.hosts.is_empty() {
            return;
        }
        let failures = &mut self.failures;
        failures.last_result = Some(result_of(task));
        let mut any = Certainty::Wont;
        for host in &failed.hosts {
            failures.failing.add(host.id, &host.certainty);
            any = any.or(&host.certainty);
        }
        if failed.is_fatal {
            // Those that didn't run the task themselves miss the nearest `rescue`, but not the next.
            if failed.ran_once && failures.has_rescue {
                any = any.and(&Certainty::May(result_of(task)));
            }
            for host in self.hosts {
                failures.failing.add(host.id, &any.and(&self.ended.has(host.id).negated()));
            }
        }
        if failures.has_rescue {
            return;
        }
        for host in &failed.hosts {
            failures.lost.add(host.id, &Certainty::Will);
        }
        if !failures.has_cleanup {
            failures.count += failed.hosts.len();
        }
        if self.is_past_max_fail_percentage() {
            self.walker.has_ended = true;
        }
        self.list_hosts();
    }

    fn is_past_max_fail_percentage(&self) -> bool {
        const NAME: &str = "max_fail_percentage";
        let resolver = self.walker.snapshot.resolver();
        let most = || {
            let scope = self.variables.without_host(&resolver, Context::default()).ok()?;
            let given = keywords::render(&scope, self.play_walk.play.option(NAME), NAME).ok()??;
            given.text().replace('%', "").trim().parse::<f64>().ok()
        };
        most()
            .is_some_and(|most| self.failures.count as f64 / self.hosts.len() as f64 > most / 100.0)
    }

    /// A missing include can be rescued, but still keeps its hosts from later plays.
    pub fn fail_include(&mut self, task: &Task, hosts: Vec<Reached>) {
        if !self.failures.has_rescue {
            return;
        }
        if self.walker.options.stops_at_guards {
            for host in &hosts {
                self.walker.failed.add(host.id, &host.certainty);
            }
        }
        self.stop_failed(task, Failed { hosts, ..Failed::default() });
    }

    pub fn walk_block(&mut self, block: &Block, hosts: &[Reached]) -> Result<()> {
        let Failures { has_rescue, has_cleanup, .. } = self.failures;
        self.failures.has_cleanup |= !block.always.is_empty();
        if block.rescue.is_empty() {
            self.walk_nodes(&block.body, hosts)?;
        } else {
            let earlier = self.take_failing(hosts);
            self.failures.has_rescue = true;
            self.walk_nodes(&block.body, hosts)?;
            self.failures.has_rescue = has_rescue;
            let failed = self.take_failing(hosts);
            let rescued: Vec<_> = hosts.iter().map(|h| h.only_if(failed.has(h.id))).collect();
            if !self.play_walk.play.frame.is_kubekey() {
                self.describe_failures(&rescued)?;
            }
            self.walk_nodes(&block.rescue, &rescued)?;
            self.failures.failing.extend(earlier);
        }
        self.failures.has_cleanup = has_cleanup;
        if block.always.is_empty() {
            return Ok(());
        }
        self.despite_failure(hosts, |batch| batch.walk_nodes(&block.always, hosts))
    }

    /// Lets the failing among `hosts` take part in `work`, and fails them again afterwards.
    pub fn despite_failure(
        &mut self,
        hosts: &[Reached],
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let failed = self.take_failing(hosts);
        for host in hosts.iter().filter(|host| !failed.has(host.id).is_wont()) {
            self.failures.forgiven.take(host.id);
        }
        work(self)?;
        let Failures { failing, forgiven, .. } = &mut self.failures;
        for host in hosts {
            failing.add(host.id, &failed.has(host.id).and(&forgiven.has(host.id).negated()));
        }
        Ok(())
    }

    fn take_failing(&mut self, hosts: &[Reached]) -> HostSet {
        let mut taken = HostSet::default();
        for host in hosts {
            taken.add(host.id, &self.failures.failing.take(host.id));
        }
        taken
    }

    /// Sets the variables that tell a `rescue` what failed.
    fn describe_failures(&mut self, hosts: &[Reached]) -> Result<()> {
        let Some(last_result) = &self.failures.last_result else { return Ok(()) };
        self.walker.edit(|draft| {
            for host in hosts.iter().filter(|host| !host.certainty.is_wont()) {
                let why = host.certainty.doubt().unwrap_or(last_result);
                let names = ["ansible_failed_task", "ansible_failed_result"];
                let vars = names.into_iter().map(|name| (name, Value::failed(why.clone())));
                draft.replace_runtime(host.id, &vars.collect())?;
            }
            Ok(())
        })
    }

    /// Lets failed hosts into later plays. They stay out of this one, unless they are in an `always`.
    pub fn clear_host_errors(&mut self, clears: &Certainty) {
        for host in self.hosts {
            let failing = self.failures.failing.take(host.id);
            self.ended.add(host.id, &failing);
            self.failures.forgiven.add(host.id, clears);
            let failed = self.walker.failed.take(host.id).or(&failing);
            self.walker.failed.add(host.id, &failed.and(&clears.negated()));
        }
    }

    /// Keeps the hosts that have failed from later plays. A batch whose hosts have all failed in it
    /// ends the playbook.
    pub fn leave_failed_behind(&mut self, starters: &[Reached]) {
        let failed = &mut self.walker.failed;
        failed.extend(std::mem::take(&mut self.failures.failing));
        let is_out = |host: HostId| failed.has(host).is_will();
        if starters.len() == self.hosts.len() && starters.iter().all(|host| is_out(host.id)) {
            self.walker.has_ended = true;
        }
    }
}

fn fails_for_sure(step: &Step) -> bool {
    is_guard(step.task)
        && step.reach.is_will()
        && step.known_items().is_ok_and(|items| {
            items.iter().any(|item| item.certainty.is_will() && guard_fails(step.task, item))
        })
}

fn guard_fails(task: &Task, item: &Item) -> bool {
    if task.frame.is_kubekey() {
        return super::kubekey::guard_fails(task, item);
    }
    if !task.failed_when.is_empty() {
        // The conditions may read the task's result or what it sets, which this scope lacks.
        return task.register.is_none()
            && !prediction::writes_anything(task)
            && Certainty::of_conditions(&item.scope, &task.failed_when, "failed_when")
                .is_ok_and(|fails| fails.is_will());
    }
    match (Action::named(task.call.name()), task.call.args.get("that")) {
        (Some(Action::Assert), Some(that)) => {
            Certainty::of_conditions(&item.scope, that.one_or_many(), "that")
                .is_ok_and(|holds| holds.is_wont())
        }
        (action, _) => action == Some(Action::Fail),
    }
}

fn may_fail(step: &Step) -> bool {
    let task = step.task;
    if task.call.name() == "meta" {
        return false;
    }
    let only_writes =
        Action::named(task.call.name()).is_some() && prediction::writes_anything(task);
    if !(only_writes || task.include().is_some()) || !task.failed_when.is_empty() {
        return true;
    }
    match step.known_items() {
        Ok(items) => items.iter().any(|item| item.prediction.fault.is_some()),
        Err(_) => true,
    }
}

/// Whether `ignore_errors` is on, or only a run can tell.
pub(super) fn ignores_errors(step: &Step) -> bool {
    step.flag(Keyword::IgnoreErrors).unwrap_or_else(|error| Some(error.is_unknown())) == Some(true)
}

fn errors_are_fatal(step: &Step) -> bool {
    let by_default = step.snapshot.loader().config().any_errors_fatal;
    step.flag(Keyword::AnyErrorsFatal).is_ok_and(|given| given.unwrap_or(by_default))
}
