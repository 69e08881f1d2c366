//! The order of groups by precedence, and the order of a group's hosts.

use std::sync::OnceLock;

use foldhash::HashSet;

use super::{ALL, Group, GroupId, HostId, Tree};
use crate::error::{Error, Result};
use crate::layer::Dialect;
use crate::value::Origin;

impl Group {
    fn forget_members(&mut self) {
        self.members = OnceLock::new();
        self.member_names = OnceLock::new();
    }
}

impl Tree {
    /// Works out depths, and refuses groups that contain each other.
    pub fn order_groups(&mut self) -> Result<()> {
        // How many of its parents have no depth yet. Only in or below a cycle do any remain.
        let mut waiting: Vec<usize> = self.groups.iter().map(|group| group.parents.len()).collect();
        let mut order: Vec<GroupId> =
            (0..waiting.len()).filter(|group| waiting[*group] == 0).collect();
        let mut done = 0;
        while let Some(&id) = order.get(done) {
            done += 1;
            self.place_below_parents(id);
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
        for group in &mut self.groups {
            group.forget_members();
        }
        Ok(())
    }

    /// Works out a group's depth from those of its parents.
    pub(super) fn place_below_parents(&mut self, id: GroupId) {
        let parents = self.groups[id].parents.iter();
        let depth = parents.map(|(parent, _)| self.groups[*parent].depth + 1).max();
        self.groups[id].depth = depth.unwrap_or(0);
        self.groups[id].lineage = OnceLock::new();
    }

    /// For a group whose hosts have changed, and with them those of all that contain it.
    pub(super) fn forget_members_above(&mut self, group: GroupId) {
        for id in self.lineage(group).to_vec() {
            self.groups[id].forget_members();
        }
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
        let depth_counts = self.dialect == Dialect::Ansible;
        groups.sort_unstable_by_key(|id| {
            let group = &self.groups[*id];
            (if depth_counts { group.depth } else { 0 }, group.priority, &group.name)
        });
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
            let mut members = Vec::new();
            for &host in descendants.iter().flat_map(|id| &self.groups[*id].hosts) {
                let is_hidden = group == ALL && self.host(host).implicit;
                if !seen[host.0] && !is_hidden {
                    seen[host.0] = true;
                    members.push(host);
                }
            }
            members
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
