//! The tree of a play's tasks.

use std::sync::Arc;

use super::role::Role;
use super::task::Task;

/// An item in a list of tasks.
#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// A module call, or an include that is read when the run reaches it.
    Task(Arc<Task>),
    Block(Block),
    /// An `import_tasks` or `import_role`, and what it brought in.
    Import(Arc<Task>, Vec<Node>),
    /// A role's own tasks. Its dependencies come before it, as nodes of their own.
    Role(Arc<Role>, Vec<Node>),
}

/// A `block` with its `rescue` and `always`.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    /// The tasks under `block`.
    pub body: Vec<Node>,
    /// The tasks for hosts that fail in the body.
    pub rescue: Vec<Node>,
    /// The tasks for every host that entered.
    pub always: Vec<Node>,
}

/// Which lists of a [`Block`] a traversal goes into.
type Parts = fn(&Block) -> [&[Node]; 3];

impl Block {
    pub const WHOLE: Parts = |block| [&block.body, &block.rescue, &block.always];
    /// What runs if nothing fails.
    #[cfg(feature = "run")]
    pub const WITHOUT_RESCUE: Parts = |block| [&block.body, &[], &block.always];
    #[cfg(feature = "run")]
    pub const BODY: Parts = |block| [&block.body, &[], &[]];
}

impl Node {
    /// The one traversal of tasks as they are written, for no host: each node at any depth, before
    /// those inside it.
    pub fn traverse(nodes: &[Self], parts: Parts) -> impl Iterator<Item = &Self> {
        let mut waiting: Vec<_> = nodes.iter().rev().collect();
        std::iter::from_fn(move || {
            let node = waiting.pop()?;
            waiting.extend(node.inside(parts).rev());
            Some(node)
        })
    }

    fn inside(&self, parts: Parts) -> impl DoubleEndedIterator<Item = &Self> {
        let lists: [&[Self]; 3] = match self {
            Self::Task(_) => [&[], &[], &[]],
            Self::Block(block) => parts(block),
            Self::Import(_, nodes) | Self::Role(_, nodes) => [nodes, &[], &[]],
        };
        lists.into_iter().flatten()
    }
}

/// Each task in `nodes`, at any depth and in order. An import comes before its tasks.
pub(crate) fn tasks_in(nodes: &[Node]) -> Vec<&Arc<Task>> {
    let mut tasks = Vec::new();
    for node in Node::traverse(nodes, Block::WHOLE) {
        if let Node::Task(task) | Node::Import(task, _) = node {
            tasks.push(task);
        }
    }
    tasks
}
