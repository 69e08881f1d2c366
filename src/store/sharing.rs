//! Shares a node's result among all the hosts whose reads give the same values.
//!
//! A render is a function of what it reads from its own host: what it reads through `hostvars` is
//! the same whoever asks. So each node keeps a decision tree. An inner step is a read to repeat on
//! the next host, a branch is a value that the read gave, and a leaf is the result.

use std::cell::{Cell, RefCell};
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use arcstr::ArcStr;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::rendering::{NodeId, id_of};
use super::{Read, Scope, cycle};
use crate::error::Result;
use crate::inventory::HostId;
use crate::template::{Call, Effects, Form, Owner, Session, Template, Variables};
use crate::value::{Kind, Map, Value, VarPath};

/// A cheap node that keeps giving new results is no longer worth recording.
const MISSES_BEFORE_GIVING_UP: usize = 16;
const CHEAP_WORK: usize = 200;
const FEW_BRANCHES: usize = 8;
/// Bounds on what is remembered: reads per render, and the weight of all results per resolver.
const MOST_READS: usize = 512;
const MOST_WEIGHT: usize = 256 << 20;
/// A container with more items is recorded by what its items read, and not item by item. A table
/// with a row for each host would otherwise cost each host as much as there are hosts.
const FEW_ITEMS: usize = 128;

#[derive(Clone, Default)]
pub(super) struct Sharing {
    trees: Vec<Tree>,
    by_node: HashMap<NodeId, usize>,
    weight: usize,
}

#[derive(Clone)]
struct Tree {
    /// Keeps the node's address taken.
    _node: Value,
    template: Option<Result<Arc<Template>>>,
    /// The root is first. Empty until a render is recorded, and again after giving up.
    steps: Vec<Step>,
    hits: usize,
    misses: usize,
    gave_up: bool,
}

#[derive(Clone)]
enum Step {
    Ask(Question, IndexMap<Answer, usize, foldhash::fast::RandomState>),
    /// The result, and the effects of what went into it, such as another host's random variable.
    Done(Value, Effects),
}

#[derive(Clone)]
pub(super) enum Question {
    Variable(ArcStr),
    Group(ArcStr),
    Node(Value),
    SearchPath,
}

impl PartialEq for Question {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Variable(a), Self::Variable(b)) | (Self::Group(a), Self::Group(b)) => a == b,
            (Self::Node(a), Self::Node(b)) => id_of(a) == id_of(b),
            (a, b) => matches!((a, b), (Self::SearchPath, Self::SearchPath)),
        }
    }
}

impl Eq for Question {}

impl Hash for Question {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Variable(name) | Self::Group(name) => name.hash(state),
            Self::Node(node) => id_of(node).hash(state),
            Self::SearchPath => {}
        }
    }
}

#[derive(Clone)]
pub(super) struct Answer(pub Option<Value>);

impl PartialEq for Answer {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Some(a), Some(b)) => a.is_identical(b),
            (a, b) => a.is_none() && b.is_none(),
        }
    }
}

impl Eq for Answer {}

impl Hash for Answer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // A large value, such as `groups`, is nearly always the very same one.
        match &self.0 {
            Some(value) if value.weight() < 1024 => value.hash(state),
            large => large.as_ref().map(Value::weight).hash(state),
        }
    }
}

impl Sharing {
    /// Whether it is too large to keep for another resolver.
    pub fn is_heavy(&self) -> bool {
        self.weight > MOST_WEIGHT / 16
    }

    fn tree_of(&mut self, node: &Value, session: &Session) -> usize {
        *self.by_node.entry(id_of(node)).or_insert_with(|| {
            let (_node, template) = (node.clone(), compiled(node, session));
            self.trees.push(Tree {
                _node,
                template,
                steps: Vec::new(),
                hits: 0,
                misses: 0,
                gave_up: false,
            });
            self.trees.len() - 1
        })
    }

    fn record(
        &mut self,
        tree: usize,
        reads: Vec<(Question, Answer)>,
        result: &Value,
        effects: Effects,
        work: usize,
    ) {
        let Tree { steps, hits, misses, gave_up, .. } = &mut self.trees[tree];
        *misses += 1;
        if work < CHEAP_WORK && *misses > MISSES_BEFORE_GIVING_UP + *hits * 2 {
            (*steps, *gave_up) = (Vec::new(), true);
            return;
        }
        self.weight += result.weight() + size_of::<Step>() * reads.len();
        if self.weight > MOST_WEIGHT {
            return;
        }
        let mut at = 0;
        for (question, answer) in reads {
            if at == steps.len() {
                steps.push(Step::Ask(question, IndexMap::default()));
            }
            let end = steps.len();
            let Step::Ask(_, branches) = &mut steps[at] else { return };
            at = *branches.entry(answer).or_insert(end);
        }
        if at == steps.len() {
            steps.push(Step::Done(result.clone(), effects));
        }
    }
}

fn compiled(node: &Value, session: &Session) -> Option<Result<Arc<Template>>> {
    if let Kind::Template(source) = node.kind() {
        Some(session.compile(source, Form::Inline))
    } else {
        None
    }
}

impl Scope<'_> {
    /// What a template or a pending container comes to: another host's result, if that holds here
    /// too.
    pub(super) fn shared_or_fresh(&self, node: &Value) -> (Value, Effects) {
        let session = self.session();
        let Some(sharing) = &self.resolver.sharing else { return self.unshared(node) };
        let tree = sharing.borrow_mut().tree_of(node, session);
        // The reads of a replay that ends nowhere are made again below, and their effects with
        // them.
        let (replayed, effects_of_reads) = session.watch(|| match node.kind() {
            Kind::Template(_) => session.nested(|| Ok(self.replay(sharing, tree))),
            _ => Ok(self.replay_items(sharing, tree)),
        });
        match replayed {
            Ok(Some((result, effects))) => return (result, effects | effects_of_reads),
            Ok(None) => {}
            Err(error) => return (Value::failed(error.at(node.origin())), Effects::empty()),
        }
        let (template, gave_up) = {
            let tree = &sharing.borrow().trees[tree];
            (tree.template.clone(), tree.gave_up)
        };
        let is_table = node.children().nth(FEW_ITEMS).is_some();
        let mut recorder = Recorder::new(self, !gave_up && !is_table);
        let work_before = session.total_work();
        let (result, effects) =
            session.watch(|| self.render_afresh(node, template.as_ref(), &recorder));
        let is_final = !effects.contains(Effects::HELD_BACK) && !cycle::is_provisional(&result);
        if is_table && !gave_up {
            recorder = Recorder::new(self, true);
            let ((), of_reads) =
                session.attempt(|| self.note_reads_of_items(sharing, node, &recorder));
            if !of_reads.is_empty() {
                recorder.forbid_sharing();
            }
        }
        let is_readers_own = session.reader().is_some() && !effects.is_empty();
        if recorder.shares.get() && is_final && !is_readers_own {
            let (reads, work) = (recorder.reads.into_inner(), session.total_work() - work_before);
            sharing.borrow_mut().record(tree, reads, &result, effects, work);
        }
        (result, effects)
    }

    /// Has `recorder` repeat the reads of the templates in a container that was just rendered.
    /// An item that has effects is postponed, which no other host can share.
    fn note_reads_of_items(&self, sharing: &RefCell<Sharing>, node: &Value, recorder: &Recorder) {
        for item in node.children().filter(|item| item.is_pending()) {
            match item.kind() {
                _ if !recorder.shares.get() => return,
                Kind::List(_) | Kind::Map(_) => self.note_reads_of_items(sharing, item, recorder),
                // What an envelope holds is the same for every host.
                Kind::Vault(_) => {}
                _ => {
                    let tree = sharing.borrow_mut().tree_of(item, self.session());
                    let ask = |question: &Question| Answer(recorder.ask(question.clone()));
                    if replay_with(sharing, tree, ask)
                        .is_none_or(|(_, effects)| !effects.is_empty())
                    {
                        recorder.forbid_sharing();
                    }
                }
            }
        }
    }

    fn unshared(&self, node: &Value) -> (Value, Effects) {
        let (session, recorder) = (self.session(), Recorder::new(self, false));
        let template = compiled(node, session);
        let outcome = session.watch(|| self.render_afresh(node, template.as_ref(), &recorder));
        if session.traces {
            self.vars.rendered.reads.borrow_mut().insert(id_of(node), recorder.paths.into_inner());
        }
        outcome
    }

    /// An item that has no effects for one host may have some for the next, who must postpone it.
    fn replay_items(&self, sharing: &RefCell<Sharing>, tree: usize) -> Option<(Value, Effects)> {
        let (replayed, effects) = self.session().attempt(|| self.replay(sharing, tree));
        if effects.is_empty() { replayed } else { None }
    }

    fn replay(&self, sharing: &RefCell<Sharing>, tree: usize) -> Option<(Value, Effects)> {
        replay_with(sharing, tree, |question| self.answer(question))
    }

    /// A node's shared result, if it has one without effects, and the reads that lead to it.
    pub(super) fn shared_with_reads(&self, node: &Value) -> Option<(Value, Vec<Question>)> {
        let sharing = self.resolver.sharing.as_ref()?;
        let tree = sharing.borrow_mut().tree_of(node, self.session());
        let mut questions = Vec::new();
        let ask = |question: &Question| self.answer(questions.push_mut(question.clone()));
        let (replayed, of_reads) = self.session().attempt(|| replay_with(sharing, tree, ask));
        let (value, effects) = replayed?;
        if (effects | of_reads).is_empty() { Some((value, questions)) } else { None }
    }

    pub(super) fn answer(&self, question: &Question) -> Answer {
        Answer(match question {
            Question::Variable(name) => self.lookup(None, name),
            Question::Group(name) => self.group(name),
            Question::Node(node) => Some(self.resolve(None, node)),
            Question::SearchPath => Some(
                self.search_path()
                    .iter()
                    .map(|folder| Value::bytes(folder.as_os_str().as_encoded_bytes()))
                    .collect(),
            ),
        })
    }
}

/// Follows a tree by the answers that `ask` gives, to a result if it has one for them.
#[inline]
fn replay_with(
    sharing: &RefCell<Sharing>,
    tree: usize,
    mut ask: impl FnMut(&Question) -> Answer,
) -> Option<(Value, Effects)> {
    let mut at = 0;
    loop {
        // Answering may render other nodes, so nothing stays borrowed across it.
        let question = {
            let tree = &mut sharing.borrow_mut().trees[tree];
            match tree.steps.get(at)? {
                Step::Ask(question, _) => question.clone(),
                Step::Done(result, effects) => {
                    tree.hits += 1;
                    return Some((result.clone(), *effects));
                }
            }
        };
        let answer = ask(&question);
        let sharing = sharing.borrow();
        let Step::Ask(_, branches) = sharing.trees[tree].steps.get(at)? else { return None };
        // Comparing with a few is cheaper than hashing, since an equal value is mostly the very
        // same one.
        at = *match branches.len() {
            ..=FEW_BRANCHES => branches.iter().find(|(known, _)| **known == answer)?.1,
            _ => branches.get(&answer)?,
        };
    }
}

/// A scope that notes what one render reads from it.
pub(super) struct Recorder<'a> {
    scope: &'a Scope<'a>,
    shares: Cell<bool>,
    reads: RefCell<Vec<(Question, Answer)>>,
    paths: RefCell<Vec<Read>>,
}

impl<'a> Recorder<'a> {
    fn new(scope: &'a Scope<'a>, shares: bool) -> Self {
        Self {
            scope,
            shares: Cell::new(shares),
            reads: RefCell::default(),
            paths: RefCell::default(),
        }
    }

    pub fn forbid_sharing(&self) {
        self.shares.set(false);
    }

    fn ask(&self, question: Question) -> Option<Value> {
        let answer = self.scope.answer(&question);
        let mut reads = self.reads.borrow_mut();
        // An answer that met a template in progress may not be the same when it is asked again.
        if reads.len() >= MOST_READS || answer.0.as_ref().is_some_and(cycle::is_provisional) {
            self.forbid_sharing();
        } else if reads.iter().all(|(earlier, _)| *earlier != question) {
            reads.push((question, answer.clone()));
        }
        answer.0
    }
}

impl Variables for Recorder<'_> {
    fn session(&self) -> &Session<'_> {
        self.scope.session()
    }

    fn lookup(&self, owner: Owner, name: &ArcStr) -> Option<Value> {
        if owner.is_none() && self.shares.get() {
            self.ask(Question::Variable(name.clone()))
        } else {
            self.scope.lookup(owner, name)
        }
    }

    fn resolve(&self, owner: Owner, node: &Value) -> Value {
        if owner.is_none() && self.shares.get() && node.is_pending() {
            return self.ask(Question::Node(node.clone())).unwrap_or_default();
        }
        self.scope.resolve(owner, node)
    }

    fn group(&self, name: &ArcStr) -> Option<Value> {
        if self.shares.get() {
            self.ask(Question::Group(name.clone()))
        } else {
            self.scope.group(name)
        }
    }

    fn definition(&self, name: &ArcStr) -> Option<Value> {
        self.forbid_sharing();
        self.scope.definition(name)
    }

    fn earlier_calls(&self, node: &Value) -> Vec<Call> {
        self.scope.earlier_calls(node)
    }

    fn names(&self, owner: Owner) -> Vec<ArcStr> {
        if owner.is_none() {
            self.forbid_sharing();
        }
        Variables::names(self.scope, owner)
    }

    fn has_secret_name(&self, owner: Owner) -> bool {
        self.scope.has_secret_name(owner)
    }

    fn overridden(
        &self,
        overrides: &Map,
        work: &dyn Fn(&dyn Variables) -> Result<Value>,
    ) -> Result<Value> {
        self.forbid_sharing();
        self.scope.overridden(overrides, work)
    }

    fn search_path(&self) -> Vec<PathBuf> {
        if self.shares.get() {
            self.ask(Question::SearchPath);
        }
        self.scope.search_path()
    }

    fn hosts(&self) -> Vec<(ArcStr, usize)> {
        self.scope.hosts()
    }

    fn host(&self, name: &str) -> Option<usize> {
        Variables::host(self.scope, name)
    }

    fn select(&self, pattern: &str) -> Result<Vec<ArcStr>> {
        self.scope.select(pattern)
    }

    fn observe(&self, owner: Owner, path: VarPath) {
        self.paths.borrow_mut().push(Read { host: owner.map(HostId::from_index), path });
    }
}
