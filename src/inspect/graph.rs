//! The group tree and a variable's dependencies, as graphs.

use std::hash::Hash;

use indexmap::IndexMap;

use super::Explanation;
use crate::inventory::{Group, HostId, Inventory};

/// What a [`Node`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NodeKind {
    /// A group.
    Group,
    /// A host.
    Host,
    /// A variable, or a part of one.
    Variable,
    /// A variable that is undefined or fails.
    Failure,
}

/// A group, a host or a variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// Its name, which may hold any characters.
    pub label: String,
    /// What it stands for.
    pub kind: NodeKind,
    /// The positions in [`Graph::nodes`] of what it contains or reads.
    pub children: Vec<usize>,
}

/// Nodes that point to each other. Variables that need each other make a cycle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Graph {
    /// Every node, each once.
    pub nodes: Vec<Node>,
    /// The positions of the nodes to start from.
    pub roots: Vec<usize>,
}

struct Builder<K>(IndexMap<K, Node>);

impl<K: Hash + Eq> Builder<K> {
    fn node(&mut self, key: K, kind: NodeKind, label: impl FnOnce() -> String) -> usize {
        let entry = self.0.entry(key);
        let position = entry.index();
        entry.or_insert_with(|| Node { label: label(), kind, children: Vec::new() });
        position
    }

    fn finish(self, roots: Vec<usize>) -> Graph {
        Graph { nodes: self.0.into_values().collect(), roots }
    }
}

impl Graph {
    /// The groups and their hosts. With `only`, just those hosts and the groups that hold them.
    pub fn of_groups(inventory: &Inventory, only: Option<&[HostId]>) -> Self {
        let only: Option<foldhash::HashSet<HostId>> =
            only.map(|hosts| hosts.iter().copied().collect());
        let shows_host = |host: &&HostId| only.as_ref().is_none_or(|only| only.contains(host));
        let shows_group = |group: &&Group| {
            only.is_none() || inventory.members(group).iter().any(|host| shows_host(&host))
        };
        let mut builder = Builder(IndexMap::new());
        let mut roots = Vec::new();
        for group in inventory.groups().filter(shows_group) {
            let mut add = |kind, name| builder.node((kind, name), kind, || String::from(name));
            let position = add(NodeKind::Group, group.name().as_str());
            let groups = inventory
                .children(group)
                .filter(shows_group)
                .map(|child| (NodeKind::Group, child.name()));
            let hosts = group
                .own_hosts()
                .iter()
                .filter(shows_host)
                .map(|host| (NodeKind::Host, inventory.name(*host)));
            let children =
                groups.chain(hosts).map(|(kind, name)| add(kind, name.as_str())).collect();
            builder.0[position].children = children;
            roots.extend(group.is_root().then_some(position));
        }
        builder.finish(roots)
    }

    /// What an explained value reads, at any depth.
    pub fn of_reads(explanation: &Explanation) -> Self {
        let mut builder = Builder(IndexMap::new());
        let mut waiting = vec![explanation];
        while let Some(reader) = waiting.pop() {
            let mut add = |node: &Explanation| {
                let kind = if node.value.is_ok() { NodeKind::Variable } else { NodeKind::Failure };
                builder.node(
                    (node.host.clone(), node.through_hostvars, node.path.clone()),
                    kind,
                    || node.label(),
                )
            };
            let position = add(reader);
            let children = reader.reads.iter().map(add).collect();
            builder.0[position].children = children;
            waiting.extend(reader.reads.iter().rev().filter(|read| !read.repeated));
        }
        builder.finish(vec![0])
    }
}

impl Explanation {
    /// Its path as a template would write it.
    pub fn label(&self) -> String {
        if self.through_hostvars {
            format!("hostvars['{}'].{}", self.host, self.path)
        } else {
            self.path.to_string()
        }
    }
}
