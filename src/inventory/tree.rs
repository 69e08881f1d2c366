//! Hosts and groups, and how they contain each other.

use std::sync::{Arc, OnceLock};

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};

use super::source::HostLine;
use crate::error::{Error, Result};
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

    /// A small number that no other host has, below [`Inventory::id_count`](super::Inventory::id_count).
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
}

#[derive(Clone, Debug)]
pub(super) enum Given {
    Vars(Layer),
    Line(HostLine),
}

impl Host {
    pub fn add(&mut self, given: Given) {
        // Most hosts have one, and a vector would make room for four.
        self.given.reserve_exact(usize::from(self.given.is_empty()));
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
    /// Its place among all groups, from the lowest precedence to the highest.
    position: usize,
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

    /// The host that a local name stands for: the first declared one with any such name, else the implicit one.
    pub fn find_local(&self, name: &str) -> Option<HostId> {
        let implicit = LOCAL_NAMES.iter().position(|local| *local == name)?;
        let declared = LOCAL_NAMES.iter().filter_map(|local| self.find_host(local)).min();
        (self.dialect == Dialect::Ansible).then(|| declared.unwrap_or(HostId(implicit)))
    }

    pub fn find_group(&self, name: &str) -> Option<GroupId> {
        self.group_ids.get(name).copied()
    }

    /// Adds a host that isn't there yet.
    pub fn push_host(&mut self, name: &str, provenance: Option<Arc<Provenance>>) -> HostId {
        if let Some(&id) = self.host_ids.get(name) {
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
        self.find_group(name).unwrap_or_else(|| {
            let (id, name) = (self.groups.len(), crate::value::permanent(name));
            self.group_ids.insert(name.clone(), id);
            self.groups.push(Group { id, name, priority: 1, ..Group::default() });
            id
        })
    }

    pub fn join(&mut self, host: HostId, group: GroupId) {
        let groups = &mut self.hosts[host.0].groups;
        if !groups.contains(&group) {
            groups.push(group);
            self.groups[group].hosts.push(host);
        }
    }

    pub fn link(&mut self, parent: GroupId, child: GroupId, origin: Origin) {
        if !self.groups[child].parents.iter().any(|(known, _)| *known == parent) {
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
        let ungrouped_is_nested = self.groups[UNGROUPED].parents.len() > 1;
        let mut claimed = HashSet::default();
        for id in changed {
            let host = &mut self.hosts[id.0];
            let is_grouped = host.groups.iter().any(|group| *group > UNGROUPED);
            let was_ungrouped = host.groups.contains(&UNGROUPED);
            if was_ungrouped && (is_grouped || ungrouped_is_nested) {
                host.groups.retain(|group| *group != UNGROUPED);
                claimed.insert(id);
            } else if !is_grouped && !host.implicit {
                self.join(id, UNGROUPED);
            }
        }
        if !claimed.is_empty() {
            self.groups[UNGROUPED].hosts.retain(|host| !claimed.contains(host));
        }
        Ok(())
    }

    /// Works out depths and the order of precedence, and refuses groups that contain each other.
    pub fn order_groups(&mut self) -> Result<()> {
        let mut waiting: Vec<usize> = self.groups.iter().map(|group| group.parents.len()).collect();
        let mut order: Vec<GroupId> =
            (0..waiting.len()).filter(|group| waiting[*group] == 0).collect();
        let mut done = 0;
        while let Some(&id) = order.get(done) {
            done += 1;
            let depth = self.groups[id]
                .parents
                .iter()
                .map(|(parent, _)| self.groups[*parent].depth + 1)
                .max();
            self.groups[id].depth = depth.unwrap_or(0);
            for &child in &self.groups[id].children {
                waiting[child] -= 1;
                if waiting[child] == 0 {
                    order.push(child);
                }
            }
        }
        if let Some(stuck) = waiting.iter().position(|parents| *parents > 0) {
            return Err(self.cycle_above(stuck, &waiting));
        }
        let depth_counts = self.dialect == Dialect::Ansible;
        order.sort_unstable_by_key(|id| {
            let group = &self.groups[*id];
            (if depth_counts { group.depth } else { 0 }, group.priority, &group.name)
        });
        for (position, id) in order.into_iter().enumerate() {
            let group = &mut self.groups[id];
            group.position = position;
            (group.lineage, group.members, group.member_names) = Default::default();
        }
        Ok(())
    }

    fn cycle_above(&self, mut group: GroupId, waiting: &[usize]) -> Error {
        let mut chain: Vec<(GroupId, Origin)> = Vec::new();
        let mut seen = HashSet::default();
        while seen.insert(group) {
            let Some(&(parent, origin)) =
                self.groups[group].parents.iter().find(|(id, _)| waiting[*id] > 0)
            else {
                break;
            };
            chain.push((group, origin));
            group = parent;
        }
        let cycle = chain.iter().skip_while(|(id, _)| *id != group).collect::<Vec<_>>();
        let mut names = vec![self.groups[group].name.as_str()];
        names.extend(cycle.iter().rev().map(|(id, _)| self.groups[*id].name.as_str()));
        let last_written = cycle.iter().map(|(_, origin)| *origin).max().unwrap_or_default();
        Error::invalid(format!("groups contain each other: {}", names.join(" > "))).at(last_written)
    }

    /// The group and all that contain it.
    fn lineage(&self, group: GroupId) -> &[GroupId] {
        self.groups[group].lineage.get_or_init(|| {
            self.level_by_level(group, |group| group.parents.iter().map(|(parent, _)| *parent))
        })
    }

    fn level_by_level<'t, I>(
        &'t self,
        start: GroupId,
        next: impl Fn(&'t Group) -> I,
    ) -> Vec<GroupId>
    where
        I: Iterator<Item = GroupId>,
    {
        let mut found = vec![start];
        let mut seen = HashSet::from_iter([start]);
        let mut done = 0;
        while let Some(&group) = found.get(done) {
            done += 1;
            found.extend(next(&self.groups[group]).filter(|group| seen.insert(*group)));
        }
        found
    }

    /// The groups whose variables reach a host, from the lowest precedence to the highest.
    pub fn groups_of(&self, host: HostId) -> Vec<GroupId> {
        let mut groups = Vec::with_capacity(16);
        for &group in &self.host(host).groups {
            match self.dialect {
                Dialect::Ansible => groups.extend_from_slice(self.lineage(group)),
                Dialect::KubeKey => groups.push(group),
            }
        }
        groups.sort_unstable_by_key(|group| self.groups[*group].position);
        groups.dedup();
        groups
    }

    /// The hosts of a group and of all its descendants, each once.
    pub fn members(&self, group: GroupId) -> &[HostId] {
        if self.groups[group].children.is_empty() {
            return &self.groups[group].hosts;
        }
        self.groups[group].members.get_or_init(|| {
            let descendants = match self.dialect {
                Dialect::Ansible => {
                    self.level_by_level(group, |group| group.children.iter().copied())
                }
                Dialect::KubeKey => self.last_child_first(group),
            };
            let mut seen = vec![false; self.hosts.len()];
            let hosts = descendants.into_iter().flat_map(|id| &self.groups[id].hosts).copied();
            let hosts = hosts.filter(|host| !std::mem::replace(&mut seen[host.0], true));
            hosts.filter(|host| !(group == ALL && self.host(*host).implicit)).collect()
        })
    }

    /// KubeKey's order: a group's last child, then its earlier ones, then itself.
    fn last_child_first(&self, start: GroupId) -> Vec<GroupId> {
        let mut found = Vec::new();
        let mut seen = HashSet::from_iter([start]);
        let mut path = vec![(start, self.groups[start].children.iter())];
        while let Some((group, children)) = path.last_mut() {
            if let Some(&child) = children.rfind(|child| seen.insert(**child)) {
                path.push((child, self.groups[child].children.iter()));
            } else {
                found.push(*group);
                path.pop();
            }
        }
        found
    }
}
