//! The group tree and a variable's dependencies, as graphs.

use std::hash::Hash;

use foldhash::HashSet;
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

impl Graph {
    /// The groups and their hosts. With `only`, just those hosts and the groups that hold them.
    pub fn of_groups(inventory: &Inventory, only: Option<&[HostId]>) -> Self {
        let only: Option<HashSet<HostId>> = only.map(|hosts| hosts.iter().copied().collect());
        let shows_host = |host: &HostId| only.as_ref().is_none_or(|only| only.contains(host));
        let shows_group =
            |group: &Group| only.is_none() || inventory.members(group).iter().any(shows_host);

        let mut builder = Builder(IndexMap::new());
        let mut roots = Vec::new();
        for group in inventory.groups().filter(|group| shows_group(group)) {
            // A group and a host may have the same name.
            let mut add = |kind, name| builder.node((kind, name), kind, || String::from(name));
            let position = add(NodeKind::Group, group.name().as_str());
            let mut children = Vec::new();
            for child in inventory.children(group).filter(|child| shows_group(child)) {
                children.push(add(NodeKind::Group, child.name().as_str()));
            }
            for host in group.own_hosts().iter().filter(|host| shows_host(host)) {
                children.push(add(NodeKind::Host, inventory.name(*host).as_str()));
            }
            builder.0[position].children = children;
            if group.is_root() {
                roots.push(position);
            }
        }
        builder.finish(roots)
    }

    /// What an explained value reads, at any depth.
    pub fn of_reads(explanation: &Explanation) -> Self {
        let mut builder = Builder(IndexMap::new());
        let mut waiting = vec![explanation];
        while let Some(reader) = waiting.pop() {
            let mut add = |read: &Explanation| {
                let kind = if read.value.is_ok() { NodeKind::Variable } else { NodeKind::Failure };
                let key = (read.host.clone(), read.through_hostvars, read.path.clone());
                builder.node(key, kind, || read.label())
            };
            let position = add(reader);
            let children = reader.reads.iter().map(add).collect();
            builder.0[position].children = children;
            waiting.extend(reader.reads.iter().rev().filter(|read| !read.repeated));
        }
        builder.finish(vec![0])
    }
}

/// The nodes so far, each under a key that tells it from the others.
struct Builder<K>(IndexMap<K, Node>);

impl<K: Hash + Eq> Builder<K> {
    /// The position of the node with this key, which is added if it is new.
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
