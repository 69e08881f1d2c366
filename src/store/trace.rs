//! What a value's templates read.

use std::rc::Rc;

use indexmap::IndexSet;

use super::Scope;
use super::peers::Peers;
use super::rendering::id_of;
use crate::error::Result;
use crate::inventory::HostId;
use crate::value::{Kind, Step, Value, VarPath};

/// One thing that a template read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Read {
    /// The host, if it was read through `hostvars`.
    pub host: Option<HostId>,
    /// The variable, as far into it as the template went.
    pub path: VarPath,
}

/// A value, and what it was made from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace {
    /// The value, or why there is none.
    pub value: Result<Value>,
    /// What its own templates read, in order, as far as they got. Each has a trace of its own.
    pub reads: Vec<Read>,
}

impl Scope<'_> {
    /// Resolves `path` as [`get`](Self::get) does, and reports what was read on the way. It runs no
    /// lookup again that this scope has run, and draws the same random values.
    pub fn trace(&self, path: &VarPath) -> Trace {
        let mut resolver = self.snapshot().resolver().without_sharing();
        resolver.session.traces = true;
        let peers = Rc::new(Peers::new(self.peers.variant.clone()));
        let scope = Scope {
            resolver: &resolver,
            peers,
            vars: self.extended(None, self.vars.underlay.clone()).vars,
        };
        scope.share_calls_with(self);
        let value = scope.get(path);
        let mut reads = IndexSet::new();
        for definition in
            scope.definitions(path.name()).iter().filter(|definition| definition.contributes)
        {
            scope.collect_reads(&definition.value, path.steps(), &mut reads);
        }
        Trace { value, reads: reads.into_iter().collect() }
    }

    /// Adds the reads of the templates on the way along `steps`, or under where they lead.
    fn collect_reads(&self, node: &Value, steps: &[Step], reads: &mut IndexSet<Read>) {
        match (node.kind(), steps) {
            _ if !node.is_pending() => {}
            // What an encrypted template reads would give part of its text away.
            (Kind::Template(_), _) if node.is_secret() => {}
            (Kind::Template(_), _) => {
                if let Some(own) = self.vars.rendered.reads.borrow().get(&id_of(node)) {
                    reads.extend(own.iter().cloned());
                }
            }
            (_, []) => {
                for child in node.children() {
                    self.collect_reads(child, &[], reads);
                }
            }
            (_, [step, rest @ ..]) => {
                if let Some(child) = step.child(node) {
                    self.collect_reads(child, rest, reads);
                }
            }
        }
    }
}
