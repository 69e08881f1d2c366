//! Taking the hosts of a batch through sections, blocks and roles.

use std::sync::Arc;

use foldhash::HashMap;

use super::handlers::Handlers;
use super::plays::{PlayEnd, PlayWalk};
use super::{Certainty, Walker};
use crate::error::Result;
use crate::inventory::HostId;
use crate::playbook::{Block, Body, Node, Role};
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
#[derive(Default)]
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
    /// The hosts that failed in the block that is being walked, if it has a `rescue`.
    pub failing: Option<HostSet>,
    /// Whether `meta: end_play` was met.
    pub ends_play: Certainty,
    /// How many tasks have been walked.
    pub task_count: usize,
    role_runs: Vec<RoleRun>,
}

impl<'b, 'w> Batch<'b, 'w> {
    pub fn new(
        walker: &'b mut Walker<'w>,
        play_walk: &'b PlayWalk<'w>,
        hosts: &'b [Reached],
        roles: &[Arc<Role>],
    ) -> Self {
        let mut batch = Self {
            walker,
            play_walk,
            hosts,
            variables: play_walk.variables.clone(),
            roles: roles.to_vec(),
            base: Context::default(),
            handlers: Handlers::default(),
            ended: HostSet::default(),
            leaving_role: HostSet::default(),
            failing: None,
            ends_play: Certainty::Wont,
            task_count: 0,
            role_runs: Vec::new(),
        };
        batch.list_hosts();
        batch
    }

    /// Walks the play, and says whether its later batches are called off. Tasks that can't be read
    /// are no `body`.
    pub fn walk(mut self, body: Option<&Body>) -> Result<Certainty> {
        let hosts = self.hosts;
        if !self.play_walk.gathers.is_wont() {
            let gathering: Vec<_> =
                hosts.iter().map(|host| host.only_if(&self.play_walk.gathers)).collect();
            let task = self.play_walk.play.gathering_task()?;
            self.walk_task(&task, &self.active(&gathering))?;
        }
        if let Some(body) = body {
            self.add_handlers(&body.handlers);
            for nodes in body.task_sections() {
                self.walk_nodes(nodes, hosts)?;
                self.flush_handlers(hosts)?;
            }
        }
        self.end_play()?;
        Ok(self.ends_play)
    }

    fn end_play(&mut self) -> Result<()> {
        let snapshot = Arc::clone(&self.walker.snapshot);
        let resolver = snapshot.resolver();
        let visitor = &mut *self.walker.visitor;
        for host in self.hosts {
            if !visitor.is_done() && visitor.watches(host.id) {
                visitor.play_end(&PlayEnd {
                    play: self.play_walk.play,
                    play_number: self.play_walk.number,
                    host: host.id,
                    certainty: &host.certainty,
                    snapshot: &snapshot,
                    roles: &self.roles,
                    resolver: &resolver,
                    variables: &self.variables,
                    base: &self.base,
                })?;
            }
        }
        Ok(())
    }

    /// Works out `ansible_play_hosts` and its relatives.
    pub fn list_hosts(&mut self) {
        let inventory = self.walker.snapshot.inventory();
        let names = |hosts: &[Reached], ended: &HostSet| {
            let mut ids = Vec::new();
            for host in hosts {
                match host.certainty.and(&ended.has(host.id).negated()) {
                    Certainty::Will => ids.push(host.id),
                    Certainty::Wont => {}
                    Certainty::May(why) => return Value::failed(why),
                }
            }
            host_names(inventory, ids)
        };
        let all = names(&self.play_walk.hosts, &HostSet::default());
        let alive = if self.ended.is_empty() {
            all.clone()
        } else {
            names(&self.play_walk.hosts, &self.ended)
        };
        self.base.layers = vec![hosts_layer(all, alive, names(self.hosts, &self.ended))];
    }

    /// Those of `hosts` that will or may come to the next task.
    pub fn active(&self, hosts: &[Reached]) -> Vec<Reached> {
        if self.walker.visitor.is_done() {
            return Vec::new();
        }
        let mut active = Vec::with_capacity(hosts.len());
        for host in hosts {
            let mut stopped = self.ended.has(host.id).or(self.leaving_role.has(host.id));
            if let Some(failing) = &self.failing {
                stopped = stopped.or(failing.has(host.id));
            }
            let host = host.only_if(&stopped.negated());
            if !host.certainty.is_wont() {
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

    fn walk_block(&mut self, block: &Block, hosts: &[Reached]) -> Result<()> {
        if block.rescue.is_empty() {
            self.walk_nodes(&block.body, hosts)?;
        } else {
            let outer = self.failing.replace(HostSet::default());
            self.walk_nodes(&block.body, hosts)?;
            let failed = std::mem::replace(&mut self.failing, outer).unwrap_or_default();
            let rescued: Vec<_> = hosts.iter().map(|h| h.only_if(failed.has(h.id))).collect();
            self.describe_failures(&rescued)?;
            self.walk_nodes(&block.rescue, &rescued)?;
        }
        if block.always.is_empty() {
            return Ok(());
        }
        // `always` is for the hosts that failed too, which go on failing after it.
        let failed = self.failing.as_mut().map(std::mem::take);
        self.walk_nodes(&block.always, hosts)?;
        if let (Some(failing), Some(failed)) = (&mut self.failing, failed) {
            for (host, certainty) in failed.0 {
                failing.add(host, &certainty);
            }
        }
        Ok(())
    }

    /// Sets the variables that tell a `rescue` what failed.
    fn describe_failures(&mut self, hosts: &[Reached]) -> Result<()> {
        self.walker.edit(|draft| {
            for host in hosts {
                let Some(why) = host.certainty.doubt() else { continue };
                let names = ["ansible_failed_task", "ansible_failed_result"];
                let vars = names.into_iter().map(|name| (name, Value::failed(why.clone())));
                draft.replace_runtime(host.id, &vars.collect())?;
            }
            Ok(())
        })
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
            // A host that skipped every task may run the role again.
            let run = self.role_run(role);
            let started = run.started.has(host.id).clone();
            run.completed.add(host.id, &started);
        }
        Ok(())
    }

    pub fn role_run(&mut self, role: &Arc<Role>) -> &mut RoleRun {
        let is_same = |run: &RoleRun| Arc::ptr_eq(&run.role, role) || run.role.repeats(role);
        match self.role_runs.iter().rposition(is_same) {
            Some(position) => &mut self.role_runs[position],
            None => {
                let (started, completed) = Default::default();
                self.role_runs.push_mut(RoleRun { role: role.clone(), started, completed })
            }
        }
    }
}
