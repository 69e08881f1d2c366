//! `for`, and its `loop` variable.

use std::sync::Arc;

use parking_lot::Mutex;

use super::frames::Parent;
use super::output::Output;
use super::statement::Flow;
use super::tree::Loop;
use super::{Runtime, python};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{Args, Foreign, foreign};
use crate::value::Value;

/// What all the passes of one loop share.
struct Run {
    each: Arc<Loop>,
    /// The scope around a recursive loop.
    outer: Option<Parent>,
    depth: usize,
    last_changed: Mutex<Option<Value>>,
}

pub(super) struct Pass {
    run: Arc<Run>,
    index: usize,
    /// How many passes come after this one.
    left: usize,
    previous: Option<Value>,
    next: Option<Value>,
}

impl Runtime<'_> {
    pub(super) fn for_each(
        &self,
        each: &Arc<Loop>,
        sequence: &Value,
        depth: usize,
        out: &mut Output,
    ) -> Result<Flow> {
        self.taint_if(sequence.is_secret());
        let run = each.uses_loop.then(|| {
            let outer = each.recursive.then(|| self.frames.borrow_mut().keep());
            Arc::new(Run { each: each.clone(), outer, depth, last_changed: Mutex::default() })
        });
        let accepts = |item: &Value| match &each.filter {
            Some(filter) => self.scoped(None, || {
                self.assign(&each.target, item.clone()).and_then(|()| self.condition(filter))
            }),
            None => Ok(true),
        };
        let mut content = self.current(sequence).into_owned();
        let mut items = self.iterate(&content)?.into_owned();
        // A condition runs just before its pass, so it sees what earlier passes did. `loop.last` and
        // its kin need the answers sooner.
        let foreseen: Vec<bool> = match each.filter {
            Some(_) if each.looks_ahead => items.iter().map(accepts).collect::<Result<_>>()?,
            _ => Vec::new(),
        };
        let is_skipped = |position: usize| foreseen.get(position) == Some(&false);
        let skipped = foreseen.iter().filter(|accepted| !**accepted).count();
        let (mut position, mut index, mut previous) = (0, 0, None);
        while let Some(item) = items.get(position).cloned() {
            let accepted = accepts(&item)?;
            if foreseen.get(position).is_some_and(|foreseen| *foreseen != accepted) {
                return Err(Error::unsupported(
                    "a loop that looks ahead can't change what its own condition reads",
                ));
            }
            position += 1;
            if !accepted {
                continue;
            }
            let flow = self.scoped(None, || {
                if let Some(run) = &run {
                    let left = items.len().saturating_sub(skipped + index + 1);
                    let next = (position..items.len())
                        .find(|at| !is_skipped(*at))
                        .map(|at| items[at].clone());
                    let pass = Pass {
                        run: run.clone(),
                        index,
                        left,
                        previous: previous.replace(item.clone()),
                        next,
                    };
                    self.set_local(&arcstr::literal!("loop"), foreign(pass));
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
}

impl Pass {
    pub fn changed(&self, runtime: &Runtime, args: Args) -> Result<Value> {
        let now = runtime.frozen(Value::tuple(args.positional))?;
        let before = self.run.last_changed.lock().replace(now.clone());
        let same = before.map_or(Ok(false), |before| python::equal(&before, &now))?;
        Ok(Value::from(!same).secret_if(now.holds_secret()))
    }

    pub fn recurse(&self, runtime: &Runtime, args: Args) -> Result<Value> {
        let outer = self
            .run
            .outer
            .ok_or_else(|| Error::template("only a loop marked 'recursive' can be called"))?;
        let [sequence] = args.require(["iterable"])?;
        let mut out = Output::default();
        let descend = || runtime.for_each(&self.run.each, sequence, self.run.depth + 1, &mut out);
        runtime.session.nested(|| runtime.scoped(Some(outer), descend))?;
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
        let neighbour = |item: &Option<Value>| {
            let none = || {
                Value::failed(Error::new(
                    ErrorKind::Undefined,
                    format!("this pass of the loop has no {name}"),
                ))
            };
            item.clone().unwrap_or_else(none)
        };
        Some(match name {
            "index" => (self.index + 1).into(),
            "index0" => self.index.into(),
            "revindex" => (self.left + 1).into(),
            "revindex0" => self.left.into(),
            "length" => (self.index + 1 + self.left).into(),
            "first" => (self.index == 0).into(),
            "last" => (self.left == 0).into(),
            "depth" => (self.run.depth + 1).into(),
            "depth0" => self.run.depth.into(),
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
