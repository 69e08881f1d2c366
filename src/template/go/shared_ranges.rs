//! Shares what a long `range` prints among the hosts whose own variables give it the same values.
//!
//! A file that lists every host often differs by a line or two for each host that gets it. Sharing
//! whole templates would then leave the work growing as the square of the hosts.

use std::cell::RefCell;

use arcstr::ArcStr;
use foldhash::HashMap;
use gotmpl::parse::{Expr, ListNode, Node, PipeNode};

use super::execute::Manner;
use super::reader::Reader;
use super::sketch::CHANGING;
use crate::error::Result;
use crate::template::session::with_stack;
use crate::value::Value;

/// A range that took fewer steps isn't worth keeping.
const CHEAP_WORK: usize = 200;
/// Past this many outcomes of one range, the next host is unlikely to match any.
const MOST_OUTCOMES: usize = 16;

/// The variables that a range read from its own host. What it reads through `hostvars` is the same
/// whoever asks.
pub(super) type OwnReads = Vec<(ArcStr, Option<Value>)>;

/// By the address of the range, whose template the session keeps.
#[derive(Default)]
pub(crate) struct SharedRanges(RefCell<HashMap<(usize, Manner), Vec<Outcome>>>);

#[derive(Clone)]
pub(super) struct Outcome {
    reads: std::rc::Rc<OwnReads>,
    is_secret: bool,
    /// The text, or the failure, and the line that it came to.
    pub printed: (Result<ArcStr>, usize),
}

impl SharedRanges {
    /// What `range` prints: another host's outcome if that holds here too, or else that of `run`.
    pub(super) fn outcome(
        &self,
        range: &Node,
        manner: Manner,
        reader: &Reader,
        run: impl FnOnce() -> (Result<ArcStr>, usize),
    ) -> Outcome {
        let key = (std::ptr::from_ref(range).addr(), manner);
        let known = self.0.borrow().get(&key).cloned().unwrap_or_default();
        let is_full = known.len() >= MOST_OUTCOMES;
        if let Some(outcome) = known.into_iter().find(|it| reader.would_read_the_same(&it.reads)) {
            reader.note_secret(outcome.is_secret);
            return outcome;
        }
        let session = reader.session();
        let work_before = session.total_work();
        let ((printed, reads, is_secret), effects) = session.watch(|| reader.recording(run));
        session.note(effects);
        let is_worth_it = session.total_work() - work_before >= CHEAP_WORK && !is_full;
        let is_shared = reads.is_some() && effects.is_empty() && is_worth_it;
        let outcome = Outcome { reads: reads.unwrap_or_default().into(), is_secret, printed };
        if is_shared {
            self.0.borrow_mut().entry(key).or_default().push(outcome.clone());
        }
        outcome
    }
}

/// Whether `node` depends on the variables alone, and changes nothing around it.
pub(super) fn stands_alone(node: &Node, is_outer_local: &dyn Fn(&str) -> bool) -> bool {
    let in_list = |list: &ListNode| {
        list.nodes.iter().all(|node| with_stack(|| stands_alone(node, is_outer_local)))
    };
    match node {
        Node::Text(_) | Node::Define(_) => true,
        Node::Template(_) | Node::Break(_) | Node::Continue(_) => false,
        Node::Action(action) => in_pipe(&action.pipe, is_outer_local),
        Node::List(list) => in_list(list),
        Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
            in_pipe(&branch.pipe, is_outer_local)
                && in_list(&branch.body)
                && branch.else_body.as_ref().is_none_or(in_list)
        }
    }
}

fn in_pipe(pipe: &PipeNode, is_outer_local: &dyn Fn(&str) -> bool) -> bool {
    let mut operands = pipe.commands.iter().flat_map(|command| &command.args);
    !pipe.decl.iter().any(|name| name == "$" || is_outer_local(name))
        && operands.all(|operand| in_operand(operand, is_outer_local))
}

fn in_operand(operand: &Expr, is_outer_local: &dyn Fn(&str) -> bool) -> bool {
    match operand {
        Expr::Identifier(_, name) => {
            let name = name.as_str();
            !CHANGING.contains(&name) && !matches!(name, "tpl" | "include" | "fileExists")
        }
        Expr::Variable(_, name, _) => !is_outer_local(name),
        Expr::Pipe(_, pipe) => in_pipe(pipe, is_outer_local),
        Expr::Chain(_, inner, _) => in_operand(inner, is_outer_local),
        _ => true,
    }
}
