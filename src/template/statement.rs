//! Runs statements.

use arcstr::literal;

use super::Runtime;
use super::globals::Namespace;
use super::output::Output;
use super::session::with_stack;
use super::tree::{Action, Body, Expr, Statement, Target};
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
            let flow = match &statement.action {
                // This is most statements, and has no body that could need more stack.
                Action::Emit(expr) => self.emit(expr, statement.line, out),
                _ => with_stack(|| self.statement(statement, out)),
            };
            match flow {
                Ok(Flow::Done) => {}
                Ok(early) => return Ok(early),
                Err(error) => {
                    self.leave_gap(statement, self.at_line(error, statement.line), out)?
                }
            }
        }
        Ok(Flow::Done)
    }

    /// What `body` writes, as a value.
    pub(super) fn capture(&self, body: &Body) -> Result<Value> {
        let mut out = Output::default();
        self.body(body, &mut out)?;
        match self.older() {
            Some(older) => older.captured(out),
            None => out.into_value(self),
        }
    }

    fn at_line(&self, error: Error, line: usize) -> Error {
        error.at(self.files.borrow().current.line(line))
    }

    fn emit(&self, expr: &Expr, line: usize, out: &mut Output) -> Result<Flow> {
        let value = self.frozen_value(expr)?;
        match value.kind() {
            Kind::Failed(error) => {
                out.write(&Value::failed(self.at_line(error.clone(), line)), self)?
            }
            _ => out.write(&value, self)?,
        }
        Ok(Flow::Done)
    }

    fn statement(&self, statement: &Statement, out: &mut Output) -> Result<Flow> {
        match &statement.action {
            Action::Emit(expr) => return self.emit(expr, statement.line, out),
            Action::If { condition, then, otherwise } => {
                return self.body(if self.condition(condition)? { then } else { otherwise }, out);
            }
            Action::For(each) => return self.run_loop(each, &self.value(&each.sequence)?, 0, out),
            Action::With(assignments, body) => return self.with(assignments, body, out),
            Action::ReadEarly(reads) => {
                if let Some(older) = self.older() {
                    older.read_early(reads)?;
                }
            }
            Action::Break => return Ok(Flow::Break),
            Action::Continue => return Ok(Flow::Continue),
            Action::Set(target, value) => self.assign(target, self.value(value)?)?,
            Action::Macro(definition) => self.set_local(&definition.name, self.closure(definition)),
            Action::CallBlock(callee, arguments, caller) => {
                let mut given = self.arguments(arguments, Self::argument)?;
                given.named.push((literal!("caller"), self.closure(caller)));
                out.write(&self.frozen(self.call_expr(callee, given)?)?, self)?;
            }
            Action::Block { name, is_scoped } => self.block(name, 0, *is_scoped, out)?,
            Action::Extends(name) => self.extend(&self.operand(name)?, out)?,
            Action::Include { name, optional, with_context } => {
                self.include(&self.operand(name)?, *optional, *with_context, out)?;
            }
            Action::Import { name, binds, with_context } => {
                self.import(&self.operand(name)?, binds, *with_context)?;
            }
        }
        Ok(Flow::Done)
    }

    /// Every value is worked out in the outer scope, so none sees another's name.
    fn with(&self, assignments: &[(Target, Expr)], body: &Body, out: &mut Output) -> Result<Flow> {
        let mut values = Vec::new();
        for (target, value) in assignments {
            values.push((target, self.value(value)?));
        }
        self.scoped(None, || {
            for (target, value) in values {
                self.assign(target, value)?;
            }
            self.body(body, out)
        })
    }

    pub(super) fn assign(&self, target: &Target, value: Value) -> Result<()> {
        match target {
            Target::Name(name) => self.set_local(name, value),
            Target::Attribute(owner, name) => {
                match downcast::<Namespace>(&self.name(owner).value) {
                    Some(namespace) => namespace.set(name, value),
                    None => {
                        return Err(Error::template("only a namespace's attributes can be set"));
                    }
                }
            }
            Target::Unpack(targets) => self.unpack(targets, &self.reached(value))?,
        }
        Ok(())
    }

    fn unpack(&self, targets: &[Target], value: &Value) -> Result<()> {
        let current = self.current(value);
        let items = self.iterate(&current)?;
        if items.len() != targets.len() {
            let expected = targets.len();
            let found = if value.is_secret() { "another number" } else { &items.len().to_string() };
            return Err(Error::template(format!(
                "{expected} values were expected, but there are {found}"
            )));
        }
        for (target, item) in targets.iter().zip(items.iter()) {
            self.assign(target, item.clone())?;
        }
        Ok(())
    }
}
