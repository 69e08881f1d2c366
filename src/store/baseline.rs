//! The results that every host so far has had in common.
//!
//! [Sharing](super::sharing) repeats a template's reads on each host, and those of each template
//! that it reads. A baseline turns that around. It asks a host once for each definition that its
//! results rest on, and forgets the results of those that differ. The rest hold as they are.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;
use indexmap::IndexMap;

use super::Scope;
use super::rendering::{NodeId, id_of};
use super::sharing::{Answer, Question};
use crate::template::{Variables, with_stack};
use crate::value::{Kind, Value};

/// Making a baseline costs about as much as a host does, so it waits until this many were alike.
const HOSTS_BEFORE: usize = 3;

#[derive(Default)]
pub(super) struct Baseline {
    hosts: Cell<usize>,
    inputs: RefCell<IndexMap<Question, Input, foldhash::fast::RandomState>>,
    results: RefCell<HashMap<NodeId, Common>>,
}

/// A read, answered without rendering what it finds.
struct Input {
    answer: Answer,
    readers: Vec<NodeId>,
}

struct Common {
    /// Keeps the node's address taken.
    _node: Value,
    value: Value,
    readers: Vec<NodeId>,
}

impl Baseline {
    #[inline]
    pub fn result(&self, id: NodeId) -> Option<Value> {
        Some(self.results.borrow().get(&id)?.value.clone())
    }

    /// Forgets the results that might not hold for `scope`, and says whether any are left.
    pub fn narrow_to(&self, scope: &Scope) -> bool {
        let mut outdated = Vec::new();
        let mut inputs = self.inputs.borrow_mut();
        for (question, input) in inputs.iter_mut() {
            if scope.unrendered_answer(question).as_ref() != Some(&input.answer) {
                outdated.append(&mut input.readers);
            }
        }
        let mut results = self.results.borrow_mut();
        if !outdated.is_empty() {
            while let Some(id) = outdated.pop() {
                if let Some(common) = results.remove(&id) {
                    outdated.extend(common.readers);
                }
            }
            inputs.retain(|_, input| input.readers.iter().any(|id| results.contains_key(id)));
        }
        !results.is_empty()
    }

    /// Counts a host that has rendered `nodes`. One host's results become the baseline: it never
    /// grows after that, since earlier scopes have been compared only with what it had then.
    pub fn learn_from<'v>(&self, scope: &Scope, nodes: impl Iterator<Item = &'v Value>) {
        self.hosts.set(self.hosts.get() + 1);
        if self.hosts.get() != HOSTS_BEFORE {
            return;
        }
        let mut builder = Builder::new(scope);
        for node in nodes.filter(|node| node.is_pending()) {
            builder.add(node);
        }
        self.inputs.replace(builder.inputs);
        self.results.replace(builder.results);
    }
}

struct Builder<'b, 'r> {
    scope: &'b Scope<'r>,
    inputs: IndexMap<Question, Input, foldhash::fast::RandomState>,
    results: HashMap<NodeId, Common>,
    /// The nodes that have been tried. Keeping them keeps their addresses taken.
    tried: HashMap<NodeId, Value>,
}

impl<'b, 'r> Builder<'b, 'r> {
    fn new(scope: &'b Scope<'r>) -> Self {
        let (inputs, results, tried) = Default::default();
        Self { scope, inputs, results, tried }
    }

    /// Adds a node's result, if all that went into it is an input or another such result.
    fn add(&mut self, node: &Value) {
        let id = id_of(node);
        if self.tried.insert(id, node.clone()).is_some() {
            return;
        }
        let Some((value, questions)) = self.scope.shared_with_reads(node) else { return };
        for question in questions {
            if with_stack(|| self.add_read(question, id)).is_none() {
                return;
            }
        }
        self.results.insert(id, Common { _node: node.clone(), value, readers: Vec::new() });
    }

    /// `None` if the answer can't be taken to hold for another host.
    fn add_read(&mut self, question: Question, reader: NodeId) -> Option<()> {
        let rendered = match question {
            Question::Node(node) => node,
            question => {
                let answer = self.scope.unrendered_answer(&question)?;
                let found = answer.0.clone();
                let new = || Input { answer, readers: Vec::new() };
                self.inputs.entry(question).or_insert_with(new).readers.push(reader);
                match found {
                    // The items of a container are rendered by reads of their own.
                    Some(node) if matches!(node.kind(), Kind::Template(_)) => node,
                    _ => return Some(()),
                }
            }
        };
        // What an envelope holds is the same for every host.
        if !matches!(rendered.kind(), Kind::Vault(_)) {
            self.add(&rendered);
            self.results.get_mut(&id_of(&rendered))?.readers.push(reader);
        }
        Some(())
    }
}

impl Scope<'_> {
    /// The answer with a variable as it is written. `None` if combining its definitions has effects.
    fn unrendered_answer(&self, question: &Question) -> Option<Answer> {
        let (answer, effects) = self.session().attempt(|| match question {
            Question::Variable(name) => Answer(self.winner(name)),
            other => self.answer(other),
        });
        if effects.is_empty() { Some(answer) } else { None }
    }
}
