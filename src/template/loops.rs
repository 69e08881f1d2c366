//! `for`, and its `loop` variable.

use std::sync::Arc;

use arcstr::literal;
use parking_lot::Mutex;

use super::Runtime;
use super::frames::Parent;
use super::output::Output;
use super::statement::Flow;
use super::tree::Loop;
use crate::error::{Error, ErrorKind, Result};
use crate::python::{self, Args, Foreign, foreign};
use crate::value::Value;

/// What all the passes of one loop share.
struct LoopState {
    each: Arc<Loop>,
    /// The scope around a recursive loop.
    outer: Option<Parent>,
    depth: usize,
    last_changed: Mutex<Option<Value>>,
}

/// The `loop` variable of one pass.
pub(super) struct Pass {
    state: Arc<LoopState>,
    index: usize,
    /// How many passes come after this one.
    left: usize,
    previous: Option<Value>,
    next: Option<Value>,
}

/// What a loop's condition said of an item before the loop began.
#[derive(Clone, Copy)]
struct Foreseen {
    is_accepted: bool,
    /// Whether it took a lookup or a random draw, which must not be made again.
    is_final: bool,
}

impl Runtime<'_> {
    pub(super) fn run_loop(
        &self,
        each: &Arc<Loop>,
        sequence: &Value,
        depth: usize,
        out: &mut Output,
    ) -> Result<Flow> {
        self.taint_if(sequence.is_secret());
        let state = self.loop_state(each, depth);
        let mut content = self.current(sequence).into_owned();
        let mut items = self.iterate(&content)?.into_owned();
        let foreseen = self.foresee(each, &items)?;
        let is_skipped = |position: usize| foreseen.get(position).is_some_and(|it| !it.is_accepted);
        let skipped = foreseen.iter().filter(|item| !item.is_accepted).count();
        let (mut position, mut index, mut previous) = (0, 0, None);
        while let Some(item) = items.get(position).cloned() {
            let is_accepted = self.accepts_now(each, &item, foreseen.get(position))?;
            position += 1;
            if !is_accepted {
                continue;
            }
            let flow = self.scoped(None, || {
                if let Some(state) = &state {
                    let next = (position..items.len()).find(|at| !is_skipped(*at));
                    let pass = Pass {
                        state: state.clone(),
                        index,
                        left: items.len().saturating_sub(skipped + index + 1),
                        previous: previous.replace(item.clone()),
                        next: next.map(|at| items[at].clone()),
                    };
                    self.set_local(&literal!("loop"), foreign(pass));
                }
                self.assign(&each.target, item)?;
                self.body(&each.body, out)
            })?;
            index += 1;
            if flow == Flow::Break {
                break;
            }
            // Python goes through a list as it is now, so a pass can add to it or take from it.
            let now = self.current(sequence);
            if now.address() != content.address() {
                if now.as_map().is_some_and(|map| map.len() != items.len()) {
                    return Err(Error::template(
                        "a map changed its size while a loop went through it",
                    ));
                }
                content = now.into_owned();
                items = self.iterate(&content)?.into_owned();
            }
        }
        if index > 0 {
            Ok(Flow::Done)
        } else {
            self.scoped(None, || self.body(&each.otherwise, out))
        }
    }

    /// `None` for a loop whose body doesn't mention `loop`.
    fn loop_state(&self, each: &Arc<Loop>, depth: usize) -> Option<Arc<LoopState>> {
        if !each.uses_loop {
            return None;
        }
        let outer = if each.recursive { Some(self.frames.borrow_mut().keep()) } else { None };
        Some(Arc::new(LoopState {
            each: each.clone(),
            outer,
            depth,
            last_changed: Mutex::default(),
        }))
    }

    fn accepts(&self, each: &Loop, item: &Value) -> Result<bool> {
        let Some(filter) = &each.filter else { return Ok(true) };
        self.scoped(None, || {
            self.assign(&each.target, item.clone())?;
            self.condition(filter)
        })
    }

    /// A condition runs just before its pass, so it sees what earlier passes did. `loop.last` and
    /// its kin need the answers sooner.
    fn foresee(&self, each: &Loop, items: &[Value]) -> Result<Vec<Foreseen>> {
        let mut foreseen = Vec::new();
        if each.filter.is_some() && each.looks_ahead {
            for item in items {
                let impure_before = self.impure_calls.get();
                let is_accepted = self.accepts(each, item)?;
                foreseen.push(Foreseen {
                    is_accepted,
                    is_final: self.impure_calls.get() > impure_before,
                });
            }
        }
        Ok(foreseen)
    }

    fn accepts_now(&self, each: &Loop, item: &Value, foreseen: Option<&Foreseen>) -> Result<bool> {
        let Some(foreseen) = foreseen else { return self.accepts(each, item) };
        if !foreseen.is_final && self.accepts(each, item)? != foreseen.is_accepted {
            return Err(Error::unsupported(
                "a loop that looks ahead can't change what its own condition reads",
            ));
        }
        Ok(foreseen.is_accepted)
    }
}

impl Pass {
    /// `loop.changed(…)`: whether its arguments differ from those of the last call.
    pub fn changed(&self, runtime: &Runtime, args: Args) -> Result<Value> {
        let now = runtime.completed(runtime.frozen(Value::tuple(args.positional))?)?;
        let before = self.state.last_changed.lock().replace(now.clone());
        let has_changed = match before {
            Some(before) => !python::equal(&before, &now)?,
            None => true,
        };
        Ok(Value::from(has_changed).secret_if(now.holds_secret()))
    }

    /// `loop(…)`: the same loop, over another sequence.
    pub fn recurse(&self, runtime: &Runtime, args: Args) -> Result<Value> {
        let LoopState { each, outer: Some(outer), depth, .. } = &*self.state else {
            return Err(Error::template("only a loop marked 'recursive' can be called"));
        };
        let [sequence] = args.require(["iterable"])?;
        let mut out = Output::default();
        let descend = || runtime.run_loop(each, sequence, depth + 1, &mut out);
        runtime.session.nested(|| runtime.scoped(Some(*outer), descend))?;
        out.into_value(runtime)
    }
}

impl Foreign for Pass {
    fn type_name(&self) -> &'static str {
        "LoopContext"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        let neighbour = |item: &Option<Value>| match item {
            Some(item) => item.clone(),
            None => {
                let message = format!("this pass of the loop has no {name}");
                Value::failed(Error::new(ErrorKind::Undefined, message))
            }
        };
        Some(match name {
            "index" => (self.index + 1).into(),
            "index0" => self.index.into(),
            "revindex" => (self.left + 1).into(),
            "revindex0" => self.left.into(),
            "length" => (self.index + 1 + self.left).into(),
            "first" => (self.index == 0).into(),
            "last" => (self.left == 0).into(),
            "depth" => (self.state.depth + 1).into(),
            "depth0" => self.state.depth.into(),
            "previtem" => neighbour(&self.previous),
            "nextitem" => neighbour(&self.next),
            _ => return None,
        })
    }

    fn call_method(&self, name: &str, args: Args) -> Option<Result<Value>> {
        match (name, args.positional) {
            ("cycle", []) => {
                Some(Err(Error::template("loop.cycle needs something to cycle through")))
            }
            ("cycle", choices) => Some(Ok(choices[self.index % choices.len()].clone())),
            _ => None,
        }
    }
}
