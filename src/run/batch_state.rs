//! Where each host of a batch stands, and what includes have added to its play.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use arcstr::ArcStr;
use indexmap::IndexSet;

use super::batch::Ending;
use super::play::PlayRun;
use super::play_hosts::{Changes, Lists, PlayHosts};
use crate::flow::HandlerList;
use crate::inventory::{HostId, Inventory};
use crate::layer::Layer;
use crate::playbook::Role;
use crate::store::play::{PlayVariables, host_names, hosts_layer};

pub(super) struct BatchState<'a> {
    pub variables: PlayVariables<'a>,
    pub roles: Vec<Arc<Role>>,
    /// The folders that may hold modules.
    pub folders: Arc<Vec<PathBuf>>,
    pub handlers: HandlerList,
    /// Set when the batch ends before its last task.
    pub ending: Option<Ending>,
    hosts: HashMap<HostId, HostState>,
    /// By the role's name.
    role_runs: HashMap<ArcStr, Vec<RoleRun>>,
    /// The hosts that `add_host` made or changed. Ansible lists them among the play's, although
    /// they run nothing.
    added: IndexSet<HostId>,
    /// The lists of hosts as variables, until a host joins or drops out.
    hosts_layer: Option<Layer>,
}

#[derive(Default)]
pub(super) struct HostState {
    /// It failed, and skips tasks until a `rescue` or an `always`.
    pub is_failing: bool,
    /// It failed with no `rescue` or `always` left to run, which `max_fail_percentage` counts.
    pub is_lost: bool,
    /// It failed because a `run_once` task failed on another host, which costs it the nearest
    /// `rescue`.
    pub skips_rescue: bool,
    /// It met `meta: clear_host_errors` while its failure was set aside for an `always`.
    pub is_forgiven: bool,
    /// It is no longer among `ansible_play_hosts`.
    is_removed: bool,
    /// It runs nothing more in this play.
    pub has_ended: bool,
    /// It met `meta: end_role`.
    pub is_leaving_role: bool,
    /// It has passed the task that `--start-at-task` names.
    pub has_started: bool,
    /// The names and topics that it has notified since handlers last ran. They may be secrets.
    pub notified: IndexSet<String>,
    /// The handlers that it has yet to run, by position.
    pub due_handlers: BTreeSet<usize>,
}

impl HostState {
    pub fn runs_tasks(&self) -> bool {
        !self.is_failing && !self.has_ended && !self.is_leaving_role
    }
}

/// Which hosts have run a role with certain parameters.
pub(super) struct RoleRun {
    role: Arc<Role>,
    pub started: HashSet<HostId>,
    pub completed: HashSet<HostId>,
}

impl<'a> BatchState<'a> {
    pub fn new(play_run: &PlayRun, variables: PlayVariables<'a>) -> Self {
        Self {
            variables,
            roles: play_run.body.roles.clone(),
            folders: Arc::new(play_run.folders.clone()),
            handlers: HandlerList::default(),
            ending: None,
            hosts: HashMap::new(),
            role_runs: HashMap::new(),
            added: IndexSet::new(),
            hosts_layer: None,
        }
    }

    pub fn host(&mut self, host: HostId) -> &mut HostState {
        self.hosts.entry(host).or_default()
    }

    /// Puts a host among `ansible_play_hosts`.
    pub fn add(&mut self, host: HostId) {
        self.added.insert(host);
        self.hosts_layer = None;
    }

    /// Takes a host out of `ansible_play_hosts`.
    pub fn remove(&mut self, host: HostId) {
        self.host(host).is_removed = true;
        self.hosts_layer = None;
    }

    /// Ends the play for a host.
    pub fn end(&mut self, host: HostId) {
        self.host(host).has_ended = true;
        self.remove(host);
    }

    pub fn role_run(&mut self, role: &Arc<Role>) -> &mut RoleRun {
        let is_same = |run: &RoleRun| Arc::ptr_eq(&run.role, role) || run.role.repeats(role);
        let runs = self.role_runs.entry(role.name.clone()).or_default();
        let position = match runs.iter().rposition(is_same) {
            Some(position) => position,
            None => {
                let (started, completed) = Default::default();
                runs.push(RoleRun { role: role.clone(), started, completed });
                runs.len() - 1
            }
        };
        &mut runs[position]
    }

    /// `ansible_play_hosts` and its relatives.
    pub fn hosts_layer(
        &mut self,
        inventory: &Inventory,
        play_hosts: &PlayHosts,
        batch_hosts: &[HostId],
    ) -> Layer {
        if let Some(layer) = &self.hosts_layer {
            return layer.clone();
        }
        let mut removed = Vec::new();
        for (host, state) in &self.hosts {
            if state.is_removed {
                removed.push(*host);
            }
        }
        removed.sort_unstable();
        let changes = Changes { added: self.added.iter().copied().collect(), removed };
        let left = batch_hosts.iter().copied().filter(|host| changes.leaves(*host));
        let batch = host_names(inventory, left);
        let Lists { all, alive } = play_hosts.lists(inventory, changes);
        let layer = hosts_layer(all, alive, batch);
        self.hosts_layer = Some(layer.clone());
        layer
    }
}
