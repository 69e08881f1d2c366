//! Hosts and groups, and how they contain each other.

mod order;

use std::sync::{Arc, OnceLock};

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};

use super::source::HostLine;
use crate::error::Result;
use crate::layer::{Dialect, Layer, Rank};
use crate::value::{Map, Origin, Value};

/// The names that reach the local machine without being declared.
pub(super) const LOCAL_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// The variable that orders groups of equal depth, where an inventory source sets it on a group.
pub(crate) const PRIORITY: &str = "ansible_group_priority";

/// A host of one [`Inventory`](super::Inventory). It means nothing to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(usize);

impl HostId {
    pub(crate) fn from_index(index: usize) -> Self {
        Self(index)
    }

    /// A small number that no other host of its inventory has.
    pub fn index(self) -> usize {
        self.0
    }
}

pub(super) type GroupId = usize;
pub(super) const ALL: GroupId = 0;
pub(super) const UNGROUPED: GroupId = 1;

/// The values of `inventory_file` and `inventory_dir`.
#[derive(Debug, Default)]
pub(super) struct Provenance {
    pub file: Value,
    pub folder: Value,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Host {
    pub name: ArcStr,
    /// The groups that list it themselves.
    pub groups: Vec<GroupId>,
    /// One for each place that gives it variables.
    given: Vec<Given>,
    pub provenance: Option<Arc<Provenance>>,
    /// Whether it is a local host that no source declares.
    pub implicit: bool,
    /// Whether a KubeKey Inventory's own `all` or `ungrouped` lists it, which counts as a group.
    pub is_listed: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Given {
    Vars(Layer),
    Line(HostLine),
}

impl Host {
    pub fn add(&mut self, given: Given) {
        // Most hosts have one, and a vector would make room for four.
        if self.given.is_empty() {
            self.given.reserve_exact(1);
        }
        self.given.push(given);
    }

    pub fn add_vars(&mut self, vars: impl Into<Arc<Map>>) {
        self.add(Given::Vars(Layer::new(Rank::InventoryHost, &self.name, vars)));
    }

    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.given.iter().flat_map(|given| match given {
            Given::Vars(layer) => std::slice::from_ref(layer),
            Given::Line(line) => line.layers(&self.name),
        })
    }
}

/// A named set of hosts and other groups.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub(super) id: GroupId,
    pub(super) name: ArcStr,
    pub(super) hosts: Vec<HostId>,
    pub(super) children: Vec<GroupId>,
    /// Each with the place that made it a parent.
    parents: Vec<(GroupId, Origin)>,
    /// One for each place that gives it variables.
    pub(super) layers: Vec<Layer>,
    pub(super) priority: i64,
    depth: usize,
    lineage: OnceLock<Vec<GroupId>>,
    members: OnceLock<Vec<HostId>>,
    pub(super) member_names: OnceLock<Value>,
}

impl Group {
    /// Its name.
    pub fn name(&self) -> &ArcStr {
        &self.name
    }

    /// The hosts that it lists itself, without those of its children.
    pub fn own_hosts(&self) -> &[HostId] {
        &self.hosts
    }

    /// The length of its longest chain of parents. A deeper group's variables win.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Its `ansible_group_priority`, which decides between groups of equal depth.
    pub fn priority(&self) -> i64 {
        self.priority
    }

    /// The variables that inventory sources give it, without those of `group_vars`.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Whether no group contains it.
    pub fn is_root(&self) -> bool {
        self.parents.is_empty()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Tree {
    pub dialect: Dialect,
    /// An implicit host for each of [`LOCAL_NAMES`], then the declared ones.
    pub hosts: Vec<Host>,
    pub groups: Vec<Group>,
    /// KubeKey's `spec.vars`, which reach even the hosts that `all` doesn't list.
    pub common: Vec<Layer>,
    host_ids: HashMap<ArcStr, HostId>,
    group_ids: HashMap<ArcStr, GroupId>,
    /// The hosts that the sources no longer list. They keep their ids.
    gone: Arc<HashSet<HostId>>,
}

impl Tree {
    pub fn new(dialect: Dialect) -> Self {
        let mut tree = Self {
            dialect,
            hosts: Vec::new(),
            groups: Vec::new(),
            common: Vec::new(),
            host_ids: HashMap::default(),
            group_ids: HashMap::default(),
            gone: Arc::default(),
        };
        tree.add_group("all");
        tree.add_group("ungrouped");
        if dialect == Dialect::Ansible {
            tree.link(ALL, UNGROUPED, Origin::default());
            let vars = Arc::new(Map::from_iter([
                ("ansible_connection", Value::from("local")),
                ("ansible_python_interpreter", Value::template("{{ ansible_playbook_python }}")),
            ]));
            tree.hosts.extend(LOCAL_NAMES.map(|name| Host {
                name: name.into(),
                given: vec![Given::Vars(Layer::new(Rank::InventoryHost, name, vars.clone()))],
                implicit: true,
                ..Host::default()
            }));
        }
        tree
    }

    /// An empty tree in which each of this one's hosts gets its id back.
    pub fn emptied(&self) -> Self {
        let mut tree = Self::new(self.dialect);
        let declared = self.hosts.iter().skip(tree.hosts.len());
        tree.hosts.extend(declared.map(|host| Host { name: host.name.clone(), ..Host::default() }));
        tree.host_ids.clone_from(&self.host_ids);
        tree.gone = Arc::new(self.host_ids.values().copied().collect());
        tree
    }

    pub fn host(&self, id: HostId) -> &Host {
        &self.hosts[id.0]
    }

    pub fn host_mut(&mut self, id: HostId) -> &mut Host {
        &mut self.hosts[id.0]
    }

    /// The hosts that `hostvars` lists, in the order that they were declared.
    pub fn host_ids(&self) -> impl Iterator<Item = HostId> + use<> {
        let first = if self.dialect == Dialect::Ansible { LOCAL_NAMES.len() } else { 0 };
        let gone = self.gone.clone();
        (first..self.hosts.len()).map(HostId).filter(move |host| !gone.contains(host))
    }

    pub fn find_host(&self, name: &str) -> Option<HostId> {
        self.host_ids.get(name).copied().filter(|host| !self.gone.contains(host))
    }

    /// The host that a local name stands for: the first declared one with any such name, else the
    /// implicit one.
    pub fn find_local(&self, name: &str) -> Option<HostId> {
        if self.dialect != Dialect::Ansible {
            return None;
        }
        let implicit = LOCAL_NAMES.iter().position(|local| *local == name)?;
        let declared = LOCAL_NAMES.iter().filter_map(|local| self.find_host(local)).min();
        Some(declared.unwrap_or(HostId(implicit)))
    }

    pub fn find_group(&self, name: &str) -> Option<GroupId> {
        self.group_ids.get(name).copied()
    }

    pub fn make_room_for_hosts(&mut self, count: usize) {
        self.hosts.reserve(count);
        self.host_ids.reserve(count);
    }

    /// Adds a host that isn't there yet.
    pub fn push_host(&mut self, name: &str, provenance: Option<Arc<Provenance>>) -> HostId {
        if !self.gone.is_empty()
            && let Some(&id) = self.host_ids.get(name)
        {
            Arc::make_mut(&mut self.gone).remove(&id);
            self.hosts[id.0].provenance = provenance;
            return id;
        }
        let (id, name) = (HostId(self.hosts.len()), ArcStr::from(name));
        self.host_ids.insert(name.clone(), id);
        self.hosts.push(Host { name, provenance, ..Host::default() });
        id
    }

    pub fn add_group(&mut self, name: &str) -> GroupId {
        if let Some(id) = self.find_group(name) {
            return id;
        }
        let id = self.groups.len();
        let name = crate::value::permanent(name);
        self.group_ids.insert(name.clone(), id);
        self.groups.push(Group { id, name, priority: 1, ..Group::default() });
        id
    }

    pub fn join(&mut self, host: HostId, group: GroupId) {
        let groups = &mut self.hosts[host.0].groups;
        if !groups.contains(&group) {
            groups.push(group);
            self.groups[group].hosts.push(host);
        }
    }

    pub fn link(&mut self, parent: GroupId, child: GroupId, origin: Origin) {
        if !self.is_parent(parent, child) {
            self.groups[child].parents.push((parent, origin));
            self.groups[parent].children.push(child);
        }
    }

    /// Puts loose groups under `all`, and makes `ungrouped` true of the `changed` hosts.
    pub fn complete(&mut self, changed: impl Iterator<Item = HostId>) -> Result<()> {
        if self.dialect == Dialect::Ansible {
            for group in UNGROUPED..self.groups.len() {
                if self.groups[group].is_root() {
                    self.link(ALL, group, Origin::default());
                }
            }
        }
        self.order_groups()?;
        self.settle_ungrouped(changed);
        Ok(())
    }

    /// Does the work of [`complete`](Self::complete) after `host` has joined groups, in a time that
    /// doesn't grow with the inventory. `touched` are those groups, each after any new parent, and
    /// none that has a new parent may have children.
    pub fn complete_host(&mut self, host: HostId, touched: &[GroupId]) {
        let mut by_age = touched.to_vec();
        by_age.sort_unstable();
        for group in by_age {
            if self.dialect == Dialect::Ansible && group != ALL && self.groups[group].is_root() {
                self.link(ALL, group, Origin::default());
            }
        }
        for &group in touched {
            self.place_below_parents(group);
        }
        self.settle_ungrouped([host].into_iter());
        for &group in touched.iter().chain(&[ALL, UNGROUPED]) {
            self.forget_members_above(group);
        }
    }

    pub fn is_parent(&self, parent: GroupId, child: GroupId) -> bool {
        self.groups[child].parents.iter().any(|(known, _)| *known == parent)
    }

    fn settle_ungrouped(&mut self, changed: impl Iterator<Item = HostId>) {
        let ungrouped_is_nested = self.groups[UNGROUPED].parents.len() > 1;
        let mut claimed = HashSet::default();
        for id in changed {
            let host = &mut self.hosts[id.0];
            let is_grouped = host.is_listed || host.groups.iter().any(|group| *group > UNGROUPED);
            let was_ungrouped = host.groups.contains(&UNGROUPED);
            if was_ungrouped && (is_grouped || ungrouped_is_nested) {
                host.groups.retain(|group| *group != UNGROUPED);
                claimed.insert(id);
            } else if !is_grouped && !host.implicit {
                self.join(id, UNGROUPED);
            }
        }
        let ungrouped = &mut self.groups[UNGROUPED].hosts;
        if claimed.len() > 1 {
            ungrouped.retain(|host| !claimed.contains(host));
        } else if !claimed.is_empty()
            && let Some(position) = ungrouped.iter().position(|host| claimed.contains(host))
        {
            // `group_by` takes the hosts out one by one, and each is then the first.
            ungrouped.remove(position);
        }
    }
}
