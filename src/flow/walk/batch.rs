//! Taking the hosts of a batch through sections, blocks and roles.

use std::sync::Arc;

use arcstr::ArcStr;
use foldhash::HashMap;

use super::failures::Failures;
use super::handlers::Handlers;
use super::plays::{PlayEnd, PlayWalk};
use super::{Certainty, Visitor, Walker};
use crate::error::Result;
use crate::inventory::{HostId, Inventory};
use crate::playbook::{Body, Node, Role};
use crate::store::Context;
use crate::store::play::{PlayVariables, host_names, hosts_layer};
use crate::value::Value;

/// A host, and whether it comes to a place in the play.
#[derive(Clone)]
pub(super) struct Reached {
    pub id: HostId,
    pub certainty: Certainty,
}

impl Reached {
    pub fn only_if(&self, condition: &Certainty) -> Self {
        Self { id: self.id, certainty: self.certainty.and(condition) }
    }
}

/// The hosts of which something is or may be so. Of the others it is not.
#[derive(Clone, Default)]
pub(super) struct HostSet(HashMap<HostId, Certainty>);

impl HostSet {
    pub fn has(&self, host: HostId) -> &Certainty {
        self.0.get(&host).unwrap_or(&Certainty::Wont)
    }

    pub fn add(&mut self, host: HostId, certainty: &Certainty) {
        if !certainty.is_wont() {
            self.0.insert(host, self.has(host).or(certainty));
        }
    }

    pub fn take(&mut self, host: HostId) -> Certainty {
        self.0.remove(&host).unwrap_or(Certainty::Wont)
    }

    pub fn extend(&mut self, other: Self) {
        for (host, certainty) in other.0 {
            self.add(host, &certainty);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Which hosts have run a role with certain parameters.
pub(super) struct RoleRun {
    role: Arc<Role>,
    pub started: HostSet,
    completed: HostSet,
}

pub(super) struct Batch<'b, 'w> {
    pub walker: &'b mut Walker<'w>,
    pub play_walk: &'b PlayWalk<'w>,
    pub hosts: &'b [Reached],
    pub variables: PlayVariables<'w>,
    pub roles: Vec<Arc<Role>>,
    /// The lists of the play's hosts.
    pub base: Context,
    pub handlers: Handlers,
    /// The hosts that met `meta: end_host`, or one that ends the batch.
    pub ended: HostSet,
    /// The hosts that met `meta: end_role`.
    pub leaving_role: HostSet,
    pub failures: Failures,
    /// Whether `meta: end_play` was met.
    pub ends_play: Certainty,
    /// How many tasks have been walked.
    pub task_count: usize,
    /// By the role's name.
    role_runs: HashMap<ArcStr, Vec<RoleRun>>,
}

impl<'b, 'w> Batch<'b, 'w> {
    pub fn new(
        walker: &'b mut Walker<'w>,
        play_walk: &'b PlayWalk<'w>,
        hosts: &'b [Reached],
        roles: &[Arc<Role>],
    ) -> Self {
        let ended = walker.failed.clone();
        let mut batch = Self {
            walker,
            play_walk,
            hosts,
            variables: play_walk.variables.clone(),
            roles: roles.to_vec(),
            base: Context::default(),
            handlers: Handlers::default(),
            ended,
            leaving_role: HostSet::default(),
            failures: Failures::default(),
            ends_play: Certainty::Wont,
            task_count: 0,
            role_runs: HashMap::default(),
        };
        batch.list_hosts();
        batch
    }

    /// Walks the play, and says whether its later batches are called off. Tasks that can't be read
    /// are no `body`.
    pub fn walk(mut self, body: Option<&Body>) -> Result<Certainty> {
        let hosts = &self.active(self.hosts);
        if !self.play_walk.gathers.is_wont() {
            let gathering: Vec<_> =
                hosts.iter().map(|host| host.only_if(&self.play_walk.gathers)).collect();
            let task = self.play_walk.play.gathering_task()?;
            self.walk_task(&task, &self.active(&gathering))?;
        }
        self.tell_of_hosts(hosts, |visitor, start| visitor.play_entered(start))?;
        if let Some(body) = body {
            self.add_handlers(&body.handlers);
            for nodes in body.task_sections() {
                self.walk_section(nodes, &self.active(hosts))?;
            }
            if self.walker.options.every_branch {
                self.walk_every_handler()?;
            }
        }
        self.tell_of_hosts(hosts, |visitor, end| visitor.play_end(end))?;
        self.leave_failed_behind(hosts);
        Ok(self.ends_play)
    }

    /// Walks `pre_tasks`, `tasks` or `post_tasks`, and then the handlers that they notify.
    fn walk_section(&mut self, nodes: &[Node], hosts: &[Reached]) -> Result<()> {
        let force_handlers = self.play_walk.force_handlers;
        self.failures.has_cleanup = force_handlers;
        self.walk_nodes(nodes, hosts)?;
        self.failures.has_cleanup = false;
        if force_handlers {
            return self.despite_failure(hosts, |batch| batch.flush_handlers(hosts));
        }
        self.flush_handlers(hosts)
    }

    fn tell_of_hosts(
        &mut self,
        hosts: &[Reached],
        tell: impl Fn(&mut dyn Visitor, &PlayEnd) -> Result<()>,
    ) -> Result<()> {
        let snapshot = Arc::clone(&self.walker.snapshot);
        let resolver = snapshot.resolver();
        let visitor = &mut *self.walker.visitor;
        for host in hosts {
            if !visitor.is_done() && visitor.watches(host.id) {
                tell(
                    visitor,
                    &PlayEnd {
                        play: self.play_walk.play,
                        play_number: self.play_walk.number,
                        host: host.id,
                        certainty: &host.certainty,
                        snapshot: &snapshot,
                        roles: &self.roles,
                        resolver: &resolver,
                        variables: &self.variables,
                        base: &self.base,
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Works out `ansible_play_hosts` and its relatives.
    pub fn list_hosts(&mut self) {
        let inventory = self.walker.snapshot.inventory();
        let all = self.play_walk.host_names.clone();
        let mut gone = self.ended.clone();
        gone.extend(self.failures.lost.clone());
        let alive = if gone.is_empty() {
            all.clone()
        } else {
            names_of(inventory, &self.play_walk.hosts, &gone)
        };
        self.base.layers = vec![hosts_layer(all, alive, names_of(inventory, self.hosts, &gone))];
        self.base.layers.extend(self.play_walk.stand_in.clone());
    }

    /// Those of `hosts` that will or may come to the next task.
    pub fn active(&self, hosts: &[Reached]) -> Vec<Reached> {
        if self.walker.is_done() {
            return Vec::new();
        }
        let mut active = Vec::with_capacity(hosts.len());
        for host in hosts {
            let has_left = self.ended.has(host.id).or(self.leaving_role.has(host.id));
            let host = host.only_if(&has_left.or(self.failures.failing.has(host.id)).negated());
            if !host.certainty.is_wont() || self.walker.options.every_branch {
                active.push(host);
            }
        }
        active
    }

    pub fn walk_nodes(&mut self, nodes: &[Node], hosts: &[Reached]) -> Result<()> {
        for node in nodes {
            let hosts = self.active(hosts);
            if hosts.is_empty() {
                break;
            }
            // Includes may nest deeper than a thread's stack allows.
            stacker::maybe_grow(256 << 10, 2 << 20, || match node {
                Node::Task(task) => self.walk_task(task, &hosts),
                Node::Block(block) => self.walk_block(block, &hosts),
                Node::Import(_, nodes) => self.walk_nodes(nodes, &hosts),
                Node::Role(role, nodes) => self.walk_role(role, nodes, hosts),
            })?;
        }
        Ok(())
    }

    fn walk_role(&mut self, role: &Arc<Role>, nodes: &[Node], hosts: Vec<Reached>) -> Result<()> {
        let mut hosts = hosts;
        if !role.allows_duplicates {
            let completed = &self.role_run(role).completed;
            for host in &mut hosts {
                *host = host.only_if(&completed.has(host.id).negated());
            }
        }
        self.walk_nodes(nodes, &hosts)?;
        for host in &hosts {
            self.leaving_role.take(host.id);
            // A host that failed, or skipped every task, may run the role again.
            let has_passed = self.failures.failing.has(host.id).negated();
            let run = self.role_run(role);
            let started = run.started.has(host.id).and(&has_passed);
            run.completed.add(host.id, &started);
        }
        Ok(())
    }

    pub fn role_run(&mut self, role: &Arc<Role>) -> &mut RoleRun {
        let is_same = |run: &RoleRun| Arc::ptr_eq(&run.role, role) || run.role.repeats(role);
        let runs = self.role_runs.entry(role.name.clone()).or_default();
        match runs.iter().rposition(is_same) {
            Some(position) => &mut runs[position],
            None => {
                let (started, completed) = Default::default();
                runs.push_mut(RoleRun { role: role.clone(), started, completed })
            }
        }
    }
}

/// The names of the `hosts` that aren't `gone`, which are unknown if one is in doubt.
pub(super) fn names_of(inventory: &Inventory, hosts: &[Reached], gone: &HostSet) -> Value {
    let mut ids = Vec::new();
    for host in hosts {
        match host.certainty.and(&gone.has(host.id).negated()) {
            Certainty::Will => ids.push(host.id),
            Certainty::Wont => {}
            Certainty::May(why) => return Value::failed(why),
        }
    }
    host_names(inventory, ids)
}
