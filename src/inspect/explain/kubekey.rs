//! Explaining what a KubeKey playbook wrote.
//!
//! The runtime layer keeps only the outcome. The walk's history of the host has each write as its
//! author wrote it, and the store that it was rendered in.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::candidates::{self, Candidate, Role};
use super::{Explainer, Explanation};
use crate::error::Result;
use crate::flow::{Setter, Written};
use crate::inspect::Reason;
use crate::layer::Rank;
use crate::store::{Context, Definition, Read, Scope, TracedLeaf};
use crate::value::{Value, VarPath};

impl Explanation {
    /// Explains `path` in a scope that the writes of `history` led to.
    pub(crate) fn with_history(scope: &Scope, path: &VarPath, history: &[Written]) -> Result<Self> {
        let mut historian =
            Historian { history, seen: HashSet::default(), traces: HashMap::default() };
        let mut explanation = historian.explain(scope, path, history.len())?;
        for write in history.iter().filter(|write| !definitions(write, path).is_empty()) {
            if let Some((name, origin)) = &write.task
                && explanation.tasks.last().is_none_or(|last| last.origin != *origin)
            {
                let setter =
                    Setter { name: name.clone(), origin: *origin, doubt: write.doubt.clone() };
                explanation.tasks.push(setter);
            }
        }
        Ok(explanation)
    }
}

struct Historian<'h> {
    history: &'h [Written],
    /// Each path that was explained, with the latest write of it.
    seen: HashSet<(Option<usize>, VarPath)>,
    traces: HashMap<usize, Rc<Vec<TracedLeaf>>>,
}

impl Historian<'_> {
    /// Explains a value as it was after the first `count` writes.
    fn explain(&mut self, scope: &Scope, path: &VarPath, count: usize) -> Result<Explanation> {
        let mut explanation = Explanation::in_scope(scope, path)?;
        let writes = self.history[..count].iter().enumerate().rev();
        let written: Vec<_> = writes
            .flat_map(|(index, write)| {
                definitions(write, path).into_iter().map(move |it| (index, it))
            })
            .collect();
        explanation.repeated =
            !self.seen.insert((written.first().map(|(index, _)| *index), path.clone()));
        let is_runtime = |candidate: &Candidate| candidate.rank == Rank::Runtime;
        let runtime = explanation.definitions.iter().position(is_runtime);
        let (Some(position), false) = (runtime, written.is_empty()) else { return Ok(explanation) };

        let Candidate { mut role, mut reason, .. } = explanation.definitions[position].clone();
        explanation.definitions.retain(|candidate| !is_runtime(candidate));
        let is_map = explanation.value.as_ref().is_ok_and(|value| value.as_map().is_some());
        let (mut candidates, mut contributing) = (Vec::new(), Vec::new());
        for (index, candidate) in written {
            if role != Role::Loses && !contributing.contains(&index) {
                contributing.push(index);
            }
            let merges = is_map && candidate.raw.as_ref().is_some_and(may_be_map);
            candidates.push(Candidate { role, reason: reason.clone(), ..candidate });
            if role != Role::Loses {
                role = if merges { Role::Merges } else { Role::Loses };
                reason = Some(Reason::Order);
            }
        }
        explanation.definitions.splice(position..position, candidates);
        if !explanation.repeated {
            for index in contributing.into_iter().rev() {
                explanation.reads.extend(self.reads_of(index, path, scope)?);
            }
        }
        if explanation.definitions.iter().any(Candidate::makes_a_password) {
            super::hide(&mut explanation.reads);
        }
        Ok(explanation)
    }

    /// What the templates at `path` in one write read, as it was then.
    fn reads_of(&mut self, index: usize, path: &VarPath, own: &Scope) -> Result<Vec<Explanation>> {
        let write = &self.history[index];
        let resolver = write.before.resolver();
        let before = resolver.scope_in(write.source, &Context::default())?;
        let before = before.after_writing(&write.loop_vars);
        let leaves = match self.traces.entry(index) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => {
                let leaves = before.trace_write(write.layers.iter().map(|layer| &*layer.vars))?;
                slot.insert(leaves.into()).clone()
            }
        };
        let mut reads = IndexSet::new();
        for leaf in leaves.iter().filter(|leaf| overlap(&leaf.path, path)) {
            reads.extend(&leaf.reads);
        }

        let mut explained = Vec::new();
        for (Read { host, path }, is_of_same_write) in reads {
            // A chain of variables may be longer than the stack has room for.
            explained.push(stacker::maybe_grow(128 << 10, 2 << 20, || match host {
                Some(host) => {
                    Explainer::default().explain(&before.through_hostvars(*host)?, true, path)
                }
                // The history is another host's.
                None if write.source != own.host() => Explanation::in_scope(&before, path),
                None if *is_of_same_write => {
                    self.explain(&before.after_writing(&write.rendered), path, index + 1)
                }
                None => self.explain(&before, path, index),
            })?);
        }
        Ok(explained)
    }
}

/// The write's definitions of `path`, the latest first.
fn definitions(write: &Written, path: &VarPath) -> Vec<Candidate> {
    let mut found = Vec::new();
    for layer in write.layers.iter().rev() {
        let Some((key, value)) = layer.vars.entry(path.name()) else { continue };
        let definition = Definition {
            layer: layer.clone(),
            key: key.clone(),
            value: value.clone(),
            contributes: true,
        };
        found.extend(candidates::at_path(&definition, path));
    }
    found
}

fn may_be_map(raw: &Value) -> bool {
    raw.as_map().is_some() || raw.is_pending()
}

/// Whether one path lies within the other.
fn overlap(a: &VarPath, b: &VarPath) -> bool {
    a.name() == b.name() && a.steps().iter().zip(b.steps()).all(|(a, b)| a == b)
}
