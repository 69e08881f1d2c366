//! Taking hosts through lists of tasks, blocks and roles.

use std::sync::Arc;

use super::batch::Batch;
use super::play::Start;
use crate::error::Result;
use crate::inventory::HostId;
use crate::playbook::{Block, Node, Role, Task};

/// What the blocks around a task would run after it fails.
#[derive(Clone, Copy)]
pub(super) struct BlockContext {
    pub has_rescue: bool,
    /// An `always`, or handlers under `force_handlers`.
    pub has_cleanup: bool,
}

impl BlockContext {
    /// Outside every block.
    pub const TOP: Self = Self { has_rescue: false, has_cleanup: false };
}

impl Batch<'_> {
    pub fn run_nodes(&self, nodes: &[Node], hosts: &[HostId], context: BlockContext) -> Result<()> {
        for node in nodes {
            let hosts = self.active(hosts);
            if hosts.is_empty() {
                break;
            }
            // Includes may nest deeper than a thread's stack allows.
            stacker::maybe_grow(256 << 10, 2 << 20, || match node {
                Node::Task(task) => self.run_task(task, &self.past_start(task, hosts), context),
                Node::Block(block) => self.run_block(block, &hosts, context),
                Node::Import(_, nodes) => self.run_nodes(nodes, &hosts, context),
                Node::Role(role, nodes) => self.run_role(role, nodes, hosts, context),
            })?;
        }
        Ok(())
    }

    /// Those of `hosts` that have reached the task that `--start-at-task` names.
    fn past_start(&self, task: &Arc<Task>, mut hosts: Vec<HostId>) -> Vec<HostId> {
        let Start::At(first_task) = &self.play_run.start else { return hosts };
        let mut state = self.state.lock();
        if Arc::ptr_eq(task, first_task) {
            for host in &hosts {
                state.host(*host).has_started = true;
            }
        }
        hosts.retain(|host| state.host(*host).has_started);
        hosts
    }

    fn run_block(&self, block: &Block, hosts: &[HostId], outer: BlockContext) -> Result<()> {
        let has_cleanup = outer.has_cleanup || !block.always.is_empty();
        let has_rescue = outer.has_rescue || !block.rescue.is_empty();
        self.run_nodes(&block.body, hosts, BlockContext { has_rescue, has_cleanup })?;
        if !block.rescue.is_empty() {
            let rescued = self.take_failures(&self.may_be_rescued(hosts));
            self.run_nodes(&block.rescue, &rescued, BlockContext { has_cleanup, ..outer })?;
        }
        self.despite_failure(hosts, || self.run_nodes(&block.always, hosts, outer))
    }

    /// A host that skips this `rescue` may take the next.
    fn may_be_rescued(&self, hosts: &[HostId]) -> Vec<HostId> {
        let mut state = self.state.lock();
        let mut eligible = Vec::new();
        for &id in hosts {
            let host = state.host(id);
            if host.skips_rescue {
                host.skips_rescue = false;
            } else {
                eligible.push(id);
            }
        }
        eligible
    }

    fn run_role(
        &self,
        role: &Arc<Role>,
        nodes: &[Node],
        mut hosts: Vec<HostId>,
        context: BlockContext,
    ) -> Result<()> {
        if !role.allows_duplicates {
            let mut state = self.state.lock();
            let run = state.role_run(role);
            hosts.retain(|host| !run.completed.contains(host));
        }
        self.run_nodes(nodes, &hosts, context)?;

        let mut state = self.state.lock();
        for host in &hosts {
            state.host(*host).is_leaving_role = false;
        }
        // A host that failed, or skipped every task, may run the role again.
        hosts.retain(|host| !state.host(*host).is_failing);
        let run = state.role_run(role);
        hosts.retain(|host| run.started.contains(host));
        run.completed.extend(hosts);
        Ok(())
    }
}
