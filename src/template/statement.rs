//! Runs statements.

use super::Runtime;
use super::globals::Namespace;
use super::output::Output;
use super::session::with_stack;
use super::tree::{Action, Body, Target};
use crate::error::{Error, Result};
use crate::python::downcast;
use crate::value::{Kind, Value};

/// How a body ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    Done,
    Break,
    Continue,
}

impl Runtime<'_> {
    pub(super) fn body(&self, body: &Body, out: &mut Output) -> Result<Flow> {
        for statement in body {
            let place = |error: Error| error.at(self.files.borrow().origin(statement.line));
            let flow = match &statement.action {
                Action::Emit(expr) => self
                    .operand(expr)
                    .and_then(|node| match node.kind() {
                        Kind::Failed(error) => {
                            out.write(&Value::failed(place(error.clone())), self)
                        }
                        _ => out.write(&node, self),
                    })
                    .map(|()| Flow::Done),
                action => with_stack(|| self.act(action, out)),
            };
            match flow.map_err(place)? {
                Flow::Done => {}
                early => return Ok(early),
            }
        }
        Ok(Flow::Done)
    }

    /// What `body` writes, as a value.
    pub(super) fn capture(&self, body: &Body) -> Result<Value> {
        let mut out = Output::default();
        self.body(body, &mut out)?;
        out.into_value(self)
    }

    fn act(&self, action: &Action, out: &mut Output) -> Result<Flow> {
        match action {
            Action::Emit(expr) => out.write(&self.operand(expr)?, self)?,
            Action::If { condition, then, otherwise } => {
                return self.body(if self.condition(condition)? { then } else { otherwise }, out);
            }
            Action::For(each) => return self.for_each(each, &self.value(&each.sequence)?, 0, out),
            Action::Set(target, value) => self.assign(target, self.value(value)?)?,
            Action::With(assignments, body) => {
                let values = assignments
                    .iter()
                    .map(|(_, value)| self.value(value))
                    .collect::<Result<Vec<_>>>()?;
                return self.scoped(None, || {
                    assignments
                        .iter()
                        .zip(values)
                        .try_for_each(|((target, _), value)| self.assign(target, value))?;
                    self.body(body, out)
                });
            }
            Action::Macro(definition) => self.set_local(&definition.name, self.closure(definition)),
            Action::CallBlock(callee, arguments, caller) => {
                let mut given = self.arguments(arguments, Self::argument)?;
                given.named.push((arcstr::literal!("caller"), self.closure(caller)));
                out.write(&self.frozen(self.call_expr(callee, given)?)?, self)?;
            }
            Action::Block { name, is_scoped } => self.block(name, 0, *is_scoped, out)?,
            Action::Extends(name) => self.extend(&self.operand(name)?, out)?,
            Action::Include { name, optional, with_context } => {
                self.include(&self.operand(name)?, *optional, *with_context, out)?;
            }
            Action::Import { name, binds, with_context } => {
                self.import(&self.operand(name)?, binds, *with_context)?
            }
            Action::Break => return Ok(Flow::Break),
            Action::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Done)
    }

    pub(super) fn assign(&self, target: &Target, value: Value) -> Result<()> {
        match target {
            Target::Name(name) => self.set_local(name, value),
            Target::Attribute(owner, name) => {
                let owner = self.name(owner).value;
                let only_namespaces =
                    || Error::template("only a namespace's attributes can be set");
                downcast::<Namespace>(&owner).ok_or_else(only_namespaces)?.set(name, value);
            }
            Target::Unpack(targets) => {
                let current = self.current(&value);
                let items = self.iterate(&current)?;
                if items.len() != targets.len() {
                    let count = if value.is_secret() {
                        "another number".to_owned()
                    } else {
                        items.len().to_string()
                    };
                    return Err(Error::template(format!(
                        "{} values were expected, but there are {count}",
                        targets.len()
                    )));
                }
                targets
                    .iter()
                    .zip(items.iter())
                    .try_for_each(|(target, item)| self.assign(target, item.clone()))?;
            }
        }
        Ok(())
    }
}
