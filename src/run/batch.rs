//! The hosts that go through a play together, and where each of them stands.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use parking_lot::Mutex;

use super::flow::Place;
use super::handlers::Handler;
use super::play::Strategy;
use super::slots::{Slots, in_parallel};
use super::{Event, Runner};
use crate::error::Result;
use crate::inventory::HostId;
use crate::layer::Layer;
use crate::playbook::{Body, Play, Role, Task};
use crate::store::play::{PlayVariables, host_names, hosts_layer};
use crate::value::{Map, Value};

/// Under the free strategy each host under way has a thread, and this many may be under way.
const MOST_FREE_HOSTS: usize = 256;

/// A play with its own keywords worked out.
pub(super) struct Plan<'p> {
    pub play: &'p Play,
    pub body: &'p Body,
    /// The answers to `vars_prompt`.
    pub answers: Map,
    pub strategy: Strategy,
    /// The task that gathers facts first, if the play does.
    pub gather: Option<Arc<Task>>,
    /// Whether hosts whose facts are known are spared that.
    pub gathers_once: bool,
    pub force_handlers: bool,
    /// `max_fail_percentage`.
    pub most_failed: Option<f64>,
    /// The folders of the playbook and its roles.
    pub folders: Vec<PathBuf>,
    /// The task that `--start-at-task` names.
    pub first_task: Option<Arc<Task>>,
    /// Whether that task is in a later play.
    pub is_passed_over: bool,
}

/// How much ends with a batch.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Batch,
    Play,
    Playbook,
}

pub(super) struct Batch<'a> {
    pub runner: &'a Runner<'a>,
    pub plan: &'a Plan<'a>,
    /// The hosts of every batch of the play.
    pub play_hosts: &'a [HostId],
    pub hosts: &'a [HostId],
    pub slots: Slots,
    pub state: Mutex<State<'a>>,
}

pub(super) struct State<'a> {
    hosts: HashMap<HostId, HostState>,
    pub variables: PlayVariables<'a>,
    pub roles: Vec<Arc<Role>>,
    pub folders: Arc<Vec<PathBuf>>,
    pub handlers: Vec<Handler>,
    role_runs: Vec<RoleRun>,
    /// The hosts that `add_host` made or changed, which Ansible lists among the play's although they run nothing.
    added: IndexSet<HostId>,
    /// The lists of hosts as variables, until a host drops out.
    hosts_layer: Option<Layer>,
    /// Set when the batch ends before its last task.
    pub ending: Option<Ending>,
}

#[derive(Default)]
pub(super) struct HostState {
    /// It failed, and skips tasks until a `rescue` or an `always`.
    pub is_failing: bool,
    /// It failed with no `rescue` or `always` left to run, which is what `max_fail_percentage` counts.
    pub is_lost: bool,
    /// It failed because a `run_once` task failed on another host, which costs it the nearest `rescue`.
    pub skips_rescue: bool,
    /// It is no longer among `ansible_play_hosts`.
    is_removed: bool,
    /// It runs nothing more in this play.
    pub has_ended: bool,
    /// It met `meta: end_role`.
    pub is_leaving_role: bool,
    pub awaits_first_task: bool,
    /// The names and topics that it has notified since handlers last ran.
    pub notified: Vec<String>,
    /// The handlers that it has yet to run, by position.
    pub due: BTreeSet<usize>,
}

/// Which hosts have run a role with certain parameters.
pub(super) struct RoleRun {
    role: Arc<Role>,
    pub started: HashSet<HostId>,
    pub completed: HashSet<HostId>,
}

impl State<'_> {
    pub fn host(&mut self, host: HostId) -> &mut HostState {
        self.hosts.entry(host).or_default()
    }

    /// Takes a host out of `ansible_play_hosts`.
    pub fn remove(&mut self, host: HostId) {
        self.host(host).is_removed = true;
        self.hosts_layer = None;
    }

    pub fn add(&mut self, host: HostId) {
        self.added.insert(host);
        self.hosts_layer = None;
    }

    pub fn end(&mut self, host: HostId) {
        self.host(host).has_ended = true;
        self.remove(host);
    }

    pub fn role_run(&mut self, role: &Arc<Role>) -> &mut RoleRun {
        let known = self
            .role_runs
            .iter()
            .rposition(|run| Arc::ptr_eq(&run.role, role) || run.role.repeats(role));
        let at = known.unwrap_or(self.role_runs.len());
        if known.is_none() {
            self.role_runs.push(RoleRun {
                role: role.clone(),
                started: HashSet::new(),
                completed: HashSet::new(),
            });
        }
        &mut self.role_runs[at]
    }
}

impl<'a> Batch<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        plan: &'a Plan<'a>,
        variables: PlayVariables<'a>,
        play_hosts: &'a [HostId],
        hosts: &'a [HostId],
    ) -> Self {
        let mut state = State {
            hosts: HashMap::new(),
            variables,
            roles: plan.body.roles.clone(),
            folders: Arc::new(plan.folders.clone()),
            handlers: Vec::new(),
            role_runs: Vec::new(),
            added: IndexSet::new(),
            hosts_layer: None,
            ending: None,
        };
        let progress = runner.progress.lock();
        progress.failed.iter().chain(&progress.unreachable).for_each(|host| state.end(*host));
        hosts
            .iter()
            .for_each(|host| state.host(*host).awaits_first_task = plan.first_task.is_some());
        Self { runner, plan, play_hosts, hosts, slots: Slots::default(), state: Mutex::new(state) }
    }

    pub fn run(&self) -> Result<Ending> {
        let starters = self.active(self.hosts);
        if self.plan.is_passed_over || starters.is_empty() {
            return Ok(Ending::Batch);
        }
        self.add_handlers(&self.plan.body.handlers);
        let forks = self.runner.options.forks;
        let each_alone = |threads| {
            let alone = |_: &(), host: &HostId| {
                self.sections(&[*host]).inspect_err(|_| self.stop(Ending::Playbook))
            };
            in_parallel(&starters, threads, || (), alone)?.into_iter().collect()
        };
        match self.plan.strategy {
            Strategy::Linear => self.sections(&starters),
            Strategy::Free => each_alone(forks.max(MOST_FREE_HOSTS)),
            Strategy::HostPinned => each_alone(forks),
        }?;

        let mut state = self.state.lock();
        let mut progress = self.runner.progress.lock();
        progress.failed.extend(starters.iter().filter(|host| state.host(**host).is_failing));
        let is_out = |host| progress.failed.contains(host) || progress.unreachable.contains(host);
        let all_failed_here = starters.len() == self.hosts.len() && starters.iter().all(is_out);
        Ok(if all_failed_here { Ending::Playbook } else { state.ending.unwrap_or(Ending::Batch) })
    }

    fn sections(&self, hosts: &[HostId]) -> Result<()> {
        if let Some(gather) = &self.plan.gather {
            let snapshot = self.runner.store.snapshot();
            let is_known = |host: &HostId| {
                snapshot.layers(*host).is_ok_and(|layers| layers.remote.contains("module_setup"))
            };
            let unknown: Vec<_> = hosts
                .iter()
                .copied()
                .filter(|host| !(self.plan.gathers_once && is_known(host)))
                .collect();
            self.task(gather, &unknown, Place::default())?;
        }
        let body = self.plan.body;
        for nodes in [&body.pre_tasks, &body.tasks, &body.post_tasks] {
            let hosts = self.active(hosts);
            let place = Place { has_cleanup: self.plan.force_handlers, ..Place::default() };
            self.nodes(nodes, &hosts, place)?;
            let flush = || self.flush_handlers(&hosts, Place::default());
            if self.plan.force_handlers { self.despite_failure(&hosts, flush) } else { flush() }?;
        }
        Ok(())
    }

    /// Those of `hosts` that run the next task.
    pub fn active(&self, hosts: &[HostId]) -> Vec<HostId> {
        let mut state = self.state.lock();
        let goes_on = state.ending.is_none() && !self.runner.is_cancelled();
        let is_active = |host: &HostState| {
            goes_on && !(host.is_failing || host.has_ended || host.is_leaving_role)
        };
        hosts.iter().copied().filter(|host| is_active(state.host(*host))).collect()
    }

    pub fn stop(&self, ending: Ending) {
        self.state.lock().ending = Some(ending);
    }

    /// Clears the failure of those of `hosts` that have one and can go on, and returns them.
    pub fn take_failures(&self, hosts: &[HostId]) -> Vec<HostId> {
        let mut state = self.state.lock();
        let goes_on = state.ending.is_none();
        let take = |host: &mut HostState| {
            goes_on && !host.has_ended && std::mem::take(&mut host.is_failing)
        };
        hosts.iter().copied().filter(|host| take(state.host(*host))).collect()
    }

    /// Lets failed hosts take part in `work`, and fails them again afterwards.
    pub fn despite_failure(
        &self,
        hosts: &[HostId],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let failed = self.take_failures(hosts);
        let done = work();
        let mut state = self.state.lock();
        failed.iter().for_each(|host| state.host(*host).is_failing = true);
        done
    }

    /// Fails every host, for `any_errors_fatal`. They still run `rescue` and `always`.
    pub fn fail_all(&self, ran_once: bool) {
        let mut state = self.state.lock();
        for host in self.hosts {
            let host = state.host(*host);
            host.skips_rescue = ran_once && !host.is_failing;
            host.is_failing |= !host.has_ended;
        }
    }

    pub fn enforce_max_fail_percentage(&self) {
        let Some(most) = self.plan.most_failed.filter(|_| self.plan.strategy == Strategy::Linear)
        else {
            return;
        };
        let mut state = self.state.lock();
        let lost = self.hosts.iter().filter(|host| state.host(**host).is_lost).count();
        if lost as f64 / self.hosts.len() as f64 > most / 100.0 {
            state.ending = Some(Ending::Playbook);
            self.runner.console.show(Event::NoHostsLeft);
        }
    }

    pub fn hosts_layer(&self) -> Layer {
        let mut state = self.state.lock();
        let State { hosts, added, hosts_layer: cached, .. } = &mut *state;
        let build = || {
            let snapshot = self.runner.store.snapshot();
            let is_in = |host: &HostId| hosts.get(host).is_none_or(|state| !state.is_removed);
            let left = |among: &[HostId]| -> Value {
                host_names(snapshot.inventory(), among.iter().copied().filter(is_in))
            };
            let all = Vec::from_iter(
                self.play_hosts.iter().chain(&*added).copied().collect::<IndexSet<_>>(),
            );
            hosts_layer(
                host_names(snapshot.inventory(), all.iter().copied()),
                left(&all),
                left(self.hosts),
            )
        };
        cached.get_or_insert_with(build).clone()
    }
}
