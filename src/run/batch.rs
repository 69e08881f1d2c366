//! The hosts that go through a play together.

use parking_lot::Mutex;

use super::Runner;
use super::batch_state::BatchState;
use super::blocks::BlockContext;
use super::facts_modules::GATHERED;
use super::forks::{ForkLimiter, in_parallel};
use super::play::{PlayRun, Start, Strategy};
use super::play_hosts::PlayHosts;
use crate::error::Result;
use crate::inventory::HostId;
use crate::playbook::Task;
use crate::store::play::PlayVariables;

/// Under the free strategy this many hosts may be under way, or as many as there are forks. Each
/// has a thread, which takes a megabyte.
const MOST_FREE_HOSTS: usize = 64;

/// How much ends with a batch.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Batch,
    Play,
    Playbook,
}

/// Whoever locks both `state` and the runner's progress locks `state` first.
pub(super) struct Batch<'a> {
    pub runner: &'a Runner<'a>,
    pub play_run: &'a PlayRun<'a>,
    pub play_hosts: &'a PlayHosts,
    pub hosts: &'a [HostId],
    pub forks: ForkLimiter,
    pub state: Mutex<BatchState<'a>>,
}

impl<'a> Batch<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        play_run: &'a PlayRun<'a>,
        variables: PlayVariables<'a>,
        play_hosts: &'a PlayHosts,
        hosts: &'a [HostId],
    ) -> Self {
        let mut state = BatchState::new(play_run, variables);
        let mut progress = runner.progress.lock();
        progress.excused.clear();
        for host in progress.failed.iter().chain(&progress.unreachable) {
            state.end(*host);
        }
        // An earlier batch may have refreshed the inventory.
        let snapshot = runner.store.snapshot();
        for &host in hosts {
            if !snapshot.inventory().has_host(host) {
                state.end(host);
            }
        }
        let forks = ForkLimiter::new(runner.options.forks);
        Self { runner, play_run, play_hosts, hosts, forks, state: Mutex::new(state) }
    }

    pub fn run(&self) -> Result<Ending> {
        let starters = self.active(self.hosts);
        if starters.is_empty() || matches!(self.play_run.start, Start::InLaterPlay) {
            return Ok(Ending::Batch);
        }
        self.add_handlers(&self.play_run.body.handlers);
        let forks = self.runner.options.forks;
        match self.play_run.strategy {
            Strategy::Linear => self.run_sections(&starters)?,
            Strategy::Free => self.run_each_alone(&starters, forks.max(MOST_FREE_HOSTS))?,
            Strategy::HostPinned => self.run_each_alone(&starters, forks)?,
        }

        let mut state = self.state.lock();
        let mut progress = self.runner.progress.lock();
        for &host in &starters {
            if state.host(host).is_failing {
                progress.failed.insert(host);
                progress.excused.remove(&host);
            }
        }
        let all_failed_here = starters.len() == self.hosts.len()
            && starters.iter().all(|host| progress.is_out(*host));
        Ok(if all_failed_here { Ending::Playbook } else { state.ending.unwrap_or(Ending::Batch) })
    }

    /// Takes each host through the whole play on a thread of its own.
    fn run_each_alone(&self, hosts: &[HostId], threads: usize) -> Result<()> {
        let run_alone = |(): &(), host: &HostId| {
            let outcome = self.run_sections(&[*host]);
            if outcome.is_err() {
                self.stop(Ending::Playbook);
            }
            outcome
        };
        in_parallel(hosts, threads, || (), run_alone)?.into_iter().collect()
    }

    /// Gathers facts, and runs `pre_tasks`, `tasks` and `post_tasks`, each with its handlers.
    fn run_sections(&self, hosts: &[HostId]) -> Result<()> {
        if let Some(task) = &self.play_run.gathering_task {
            self.gather_facts(task, hosts)?;
        }
        let force_handlers = self.play_run.force_handlers;
        let context = BlockContext { has_rescue: false, has_cleanup: force_handlers };
        for nodes in self.play_run.body.task_sections() {
            let hosts = self.active(hosts);
            self.run_nodes(nodes, &hosts, context)?;
            if force_handlers {
                self.despite_failure(&hosts, || self.flush_handlers(&hosts, BlockContext::TOP))?;
            } else {
                self.flush_handlers(&hosts, BlockContext::TOP)?;
            }
        }
        Ok(())
    }

    fn gather_facts(&self, task: &Task, hosts: &[HostId]) -> Result<()> {
        let mut in_need = Vec::new();
        let snapshot = self.runner.store.snapshot();
        for &host in hosts {
            if !(self.play_run.gathers_once && snapshot.facts(host)?.contains(GATHERED)) {
                in_need.push(host);
            }
        }
        self.run_task(task, &in_need, BlockContext::TOP)
    }

    /// Whether all hosts end a task before any starts the next.
    pub fn is_in_lockstep(&self) -> bool {
        self.play_run.strategy == Strategy::Linear
    }

    /// Those of `hosts` that run the next task.
    pub fn active(&self, hosts: &[HostId]) -> Vec<HostId> {
        let mut state = self.state.lock();
        if state.ending.is_some() || self.runner.is_cancelled() {
            return Vec::new();
        }
        hosts.iter().copied().filter(|host| state.host(*host).runs_tasks()).collect()
    }

    pub fn stop(&self, ending: Ending) {
        self.state.lock().ending = Some(ending);
    }

    /// Clears the failure of those of `hosts` that have one and can go on, and returns them.
    pub fn take_failures(&self, hosts: &[HostId]) -> Vec<HostId> {
        let mut state = self.state.lock();
        if state.ending.is_some() {
            return Vec::new();
        }
        let mut failed = Vec::new();
        for &id in hosts {
            let host = state.host(id);
            if host.is_failing && !host.has_ended {
                host.is_failing = false;
                failed.push(id);
            }
        }
        failed
    }

    /// Lets failed hosts take part in `work`, and fails them again afterwards.
    pub fn despite_failure(
        &self,
        hosts: &[HostId],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let failed = self.take_failures(hosts);
        for host in &failed {
            self.state.lock().host(*host).is_forgiven = false;
        }
        let outcome = work();
        let mut state = self.state.lock();
        for id in failed {
            let host = state.host(id);
            host.is_failing |= !host.is_forgiven;
        }
        outcome
    }

    /// Fails every host, for `any_errors_fatal` and `run_once`. They still run `rescue` and
    /// `always`.
    pub fn fail_all(&self, ran_once: bool) {
        let mut state = self.state.lock();
        for host in self.hosts {
            let host = state.host(*host);
            host.skips_rescue = ran_once && !host.is_failing;
            if !host.has_ended {
                host.is_failing = true;
            }
        }
    }

    pub fn enforce_max_fail_percentage(&self) {
        let Some(most) = self.play_run.max_fail_percentage else { return };
        let mut state = self.state.lock();
        let lost = self.hosts.iter().filter(|host| state.host(**host).is_lost).count();
        if lost as f64 / self.hosts.len() as f64 > most / 100.0 {
            state.ending = Some(Ending::Playbook);
            self.runner.announce_no_hosts_left();
        }
    }
}
