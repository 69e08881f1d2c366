//! One step on all its hosts.

use std::sync::atomic::Ordering;

use crate::error::{Error, Result};
use crate::flow::kubekey::{self, actions, is_on, plays};
use crate::inventory::HostId;
use crate::playbook::{Keyword, Task};
use crate::run::batch::Batch;
use crate::run::blocks::BlockContext;
use crate::run::forks::in_parallel;
use crate::run::item::{Effects, ItemResult};
use crate::run::task_run::{Outcome, TaskRun};
use crate::run::{Event, Status};
use crate::store::{Resolver, merges};
use crate::value::Value;

/// One host's try at a task.
pub(super) struct Attempt {
    pub host: HostId,
    /// Unlike in Ansible, its writes land even if it failed.
    pub result: ItemResult,
    /// What `setup` found.
    pub facts: Option<Value>,
}

impl Batch<'_> {
    pub(in crate::run) fn run_kubekey_task(
        &self,
        task: &Task,
        batch: &[HostId],
        context: BlockContext,
    ) -> Result<()> {
        let hosts = plays::hosts_of_task(task, batch);
        if hosts.is_empty() || !plays::is_selected(task, self.runner.options.tag_filter()) {
            return Ok(());
        }
        let task_run = TaskRun::new(self, task, context);
        let results = if !task.defines.is_empty() {
            self.define(&task_run, hosts)
        } else if task.is_gathering
            || (self.has_reached_start(task) && self.is_confirmed(&task_run.title.name))
        {
            task_run.announce();
            self.try_until_done(&task_run, hosts)?
        } else {
            Vec::new()
        };

        let outcomes: Vec<_> =
            results.iter().map(|(host, result)| outcome(*host, result)).collect();
        self.record(&task_run, &outcomes)?;
        self.runner.show_warnings();
        if outcomes.iter().any(Outcome::is_fatal) {
            self.fail_all(false);
        }
        Ok(())
    }

    /// `--start-at-task` passes over tasks, but not over the variables that later ones need.
    fn has_reached_start(&self, task: &Task) -> bool {
        let Some(wanted) = &self.runner.options.start_at_task else { return true };
        let mut progress = self.runner.progress.lock();
        progress.reached_start |= crate::run::play::is_task_named(task, wanted);
        progress.reached_start
    }

    /// Writes variables. The step is shown only if it fails, as a task that failed on one host.
    fn define(&self, task_run: &TaskRun, hosts: &[HostId]) -> Vec<(HostId, ItemResult)> {
        let write = merges::in_turn(hosts, |scope| {
            let vars = kubekey::define(task_run.task, scope)?;
            for value in vars.values() {
                value.wholly_defined()?;
            }
            Ok(vars)
        });
        let Err(error) = self.runner.store.merge(write) else { return Vec::new() };
        let snapshot = self.runner.store.snapshot();
        let inventory = snapshot.inventory();
        let host = error.host().and_then(|name| inventory.host(name)).unwrap_or(hosts[0]);
        let no_log = is_on(task_run.task, Keyword::NoLog);
        let mut result = ItemResult { no_log, ..ItemResult::default() };
        result.fail(error);
        task_run.announce();
        task_run.report_task(inventory.name(host), &result);
        vec![(host, result)]
    }

    /// `retries` repeats a task on all its hosts, at once, while it fails on any.
    fn try_until_done(
        &self,
        task_run: &TaskRun,
        hosts: &[HostId],
    ) -> Result<Vec<(HostId, ItemResult)>> {
        let runner = self.runner;
        let retries = task_run.task.retries.as_ref().and_then(Value::as_i64);
        let mut left = retries.and_then(|count| u64::try_from(count).ok()).unwrap_or(0);
        loop {
            let attempts = self.try_once(task_run, hosts, left == 0)?;
            self.write(&attempts).map_err(|error| error.at(task_run.task.origin))?;
            let snapshot = runner.store.snapshot();
            let name_of = |attempt: &Attempt| snapshot.inventory().name(attempt.host);
            let is_fatal = |attempt: &&Attempt| outcome(attempt.host, &attempt.result).is_fatal();
            let failed: Vec<_> = attempts.iter().filter(is_fatal).collect();
            if left > 0 && !failed.is_empty() && !runner.is_cancelled() {
                for attempt in failed {
                    let host = &runner.masker().host(name_of(attempt));
                    runner.console.show(Event::Retry { task: &task_run.title, host, left });
                }
                left -= 1;
                continue;
            }
            if left > 0 {
                for attempt in &attempts {
                    task_run.report_task(name_of(attempt), &attempt.result);
                }
            }
            return Ok(attempts
                .into_iter()
                .map(|attempt| (attempt.host, attempt.result))
                .collect());
        }
    }

    /// Only the last try is sure to count, so only it is reported as each host ends.
    fn try_once(
        &self,
        task_run: &TaskRun,
        hosts: &[HostId],
        is_last: bool,
    ) -> Result<Vec<Attempt>> {
        let runner = self.runner;
        let snapshot = runner.store.snapshot();
        let threads = if actions::is_action(task_run.task) { 1 } else { runner.options.forks };
        let work = |resolver: &Resolver, host: &HostId| {
            let name = snapshot.inventory().name(*host);
            if runner.is_cancelled() {
                return None;
            }
            let (task, shown) = (&task_run.title, runner.masker().host(name));
            runner.console.show(Event::HostStarted { task, host: &shown });
            task_run.tell_host_starts(name);
            let attempt = task_run.attempt_kubekey_task(resolver, *host);
            if runner.is_cancelled() && attempt.result.status() == Status::Failed {
                return None;
            }
            if is_last {
                task_run.report_task(name, &attempt.result);
            }
            let ends_run = is_last
                && !task_run.context.has_rescue
                && outcome(*host, &attempt.result).is_fatal();
            runner.console.show(Event::HostEnded {
                task,
                host: &shown,
                play: runner.play_number.load(Ordering::Relaxed),
                failure: if ends_run { Some(Status::Failed) } else { None },
            });
            Some(attempt)
        };
        let attempts = in_parallel(hosts, threads, || snapshot.resolver(), work)?;
        Ok(attempts.into_iter().flatten().collect())
    }

    fn write(&self, attempts: &[Attempt]) -> Result<(), Error> {
        self.runner.store.merge(|draft| {
            for Attempt { host, result, facts } in attempts {
                if let Some(facts) = facts {
                    draft.set_remote(*host, facts)?;
                }
                for write in &result.effects.writes {
                    write.apply(draft, &[*host])?;
                }
            }
            Ok(())
        })
    }
}

fn outcome(host: HostId, result: &ItemResult) -> Outcome {
    Outcome {
        host,
        status: result.status(),
        is_ignored: result.is_ignored(),
        result: Value::NULL,
        effects: Effects::default(),
        rescued_task: None,
    }
}
