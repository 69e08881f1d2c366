//! Evaluates expressions.

use std::cmp::Ordering;

use super::access::{Place, is_host_map};
use super::calls::deferred;
use super::globals::{Blank, Range, is_blank};
use super::session::with_stack;
use super::tree::{Comparison, Expr};
use super::{Runtime, withheld_if};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{self, Operator};
use crate::python::{downcast, foreign};
use crate::value::python::{float, is_hashable, type_name};
use crate::value::{Kind, Map, Value};

impl Runtime<'_> {
    /// An expression's value. A container keeps its identity, so that it can be changed in place.
    pub(super) fn value(&self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Constant(constant) => Ok(constant.clone()),
            _ => Ok(self.force(self.place(expr)?)),
        }
    }

    /// An expression's value as it is now, to be used up by an operator, a filter or the output.
    pub(super) fn operand(&self, expr: &Expr) -> Result<Value> {
        self.frozen(self.value(expr)?)
    }

    /// An expression's value, as a call gets it.
    pub(super) fn argument(&self, expr: &Expr) -> Result<Value> {
        self.passed(self.value(expr)?)
    }

    fn frozen_argument(&self, expr: &Expr) -> Result<Value> {
        self.frozen(self.argument(expr)?)
    }

    pub(super) fn condition(&self, expr: &Expr) -> Result<bool> {
        self.truthy(&self.unforced(expr)?)
    }

    /// An expression's value, for a use that doesn't look at the values inside it.
    fn unforced(&self, expr: &Expr) -> Result<Value> {
        let place = self.place(expr)?;
        self.observe(&place);
        Ok(place.value)
    }

    /// An expression's value, with the templates inside it still to be rendered.
    pub(super) fn place(&self, expr: &Expr) -> Result<Place> {
        self.charge(1)?;
        match expr {
            Expr::Constant(constant) => Ok(constant.clone().into()),
            Expr::Name(name) => Ok(self.name(name)),
            _ => with_stack(|| self.compound(expr)),
        }
    }

    fn compound(&self, expr: &Expr) -> Result<Place> {
        match expr {
            Expr::Attribute(parent, name) if let Some(group) = self.one_group(parent, name) => {
                Ok(group.into())
            }
            Expr::Attribute(parent, name) => self.step(self.place(parent)?, name, true),
            Expr::Item(parts)
                if let Expr::Constant(name) = &parts[1]
                    && let Some(group) = self.one_group(&parts[0], name) =>
            {
                Ok(group.into())
            }
            Expr::Item(parts) => {
                self.step(self.place(&parts[0])?, &self.operand(&parts[1])?, false)
            }
            Expr::Default(parts) => {
                let given = self.place(&parts[0])?;
                // The fallback is worked out either way, and may fail, as any argument may.
                let fallback = self.place(&parts[1])?;
                let listed = |mut place: Place| {
                    place.value = match downcast::<Range>(&place.value) {
                        Some(_) => self.opened(&place.value)?.into_owned(),
                        None => self.passed(place.value)?,
                    };
                    Ok(place)
                };
                // A value that is broken for another reason stays so.
                if given.value.defined().is_ok() || is_defined(&given.value).unwrap_or(true) {
                    return listed(given);
                }
                self.taint_if(given.value.is_secret());
                self.observe(&given);
                listed(fallback)
            }
            Expr::Conditional { condition, then, otherwise } => match otherwise {
                _ if self.condition(condition)? => self.place(then),
                Some(otherwise) => self.place(otherwise),
                None => Ok(foreign(Blank).into()),
            },
            Expr::And(parts) | Expr::Or(parts) => {
                let left = self.place(&parts[0])?;
                if self.truthy(&left.value)? == matches!(expr, Expr::Or(_)) {
                    return Ok(left);
                }
                self.observe(&left);
                self.place(&parts[1])
            }
            _ => Ok(self.limits().admit(self.computed(expr)?)?.into()),
        }
    }

    fn computed(&self, expr: &Expr) -> Result<Value> {
        let all =
            |items: &[Expr]| items.iter().map(|item| self.value(item)).collect::<Result<Vec<_>>>();
        match expr {
            Expr::List(items) => all(items).map(|items| self.literal(items.into())),
            Expr::Tuple(items) => all(items).map(Value::tuple),
            Expr::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, item)| Ok((as_key(self.operand(key)?)?, self.value(item)?)));
                entries.collect::<Result<Map>>().map(|entries| self.literal(entries.into()))
            }
            Expr::Not(operand) => Ok((!self.condition(operand)?).into()),
            Expr::Defined(operand) => {
                deferred(is_defined(&self.unforced(operand)?).map(Value::from))
            }
            Expr::Negative(operand) => self.unary(operand, python::negate),
            Expr::Positive(operand) => self.unary(operand, |number| match number.as_bool() {
                Some(flag) => Ok(i64::from(flag).into()),
                None if float(number).is_some() => Ok(number.clone()),
                None => Err(Error::template(format!(
                    "a value of type {} can't take a + sign",
                    type_name(number)
                ))),
            }),
            Expr::Binary(operator, parts) if self.edits.borrow().is_some() => {
                self.tracked_binary(*operator, self.value(&parts[0])?, self.value(&parts[1])?)
            }
            Expr::Binary(operator, parts) => {
                self.binary(*operator, &self.operand(&parts[0])?, &self.operand(&parts[1])?)
            }
            Expr::Concat(parts) => {
                let (left, right) = (
                    self.exposed(self.operand(&parts[0])?)?,
                    self.exposed(self.operand(&parts[1])?)?,
                );
                let (start, end) = (self.text(&left)?, self.text(&right)?);
                self.check_size(start.len() + end.len())?;
                self.charge((start.len() + end.len()) / 256)?;
                Ok(Value::from([start, end].concat())
                    .secret_if(left.holds_secret() || right.holds_secret()))
            }
            Expr::Compare(first, links) => self.chain(first, links),
            Expr::Slice(parts) => self.slice(parts),
            Expr::Filter(filter, input, arguments) => {
                let input = match filter.name {
                    "length" | "count" => self.operand(input)?,
                    _ => self.frozen_argument(input)?,
                };
                self.apply(
                    filter,
                    &input,
                    self.arguments(arguments, Self::frozen_argument)?.as_args(),
                )
            }
            Expr::Test(test, input, arguments) => {
                let input = self.operand(input)?;
                self.check(test, &input, self.arguments(arguments, Self::operand)?.as_args())
            }
            Expr::Call(callee, arguments) => {
                self.passed(self.call_expr(callee, self.arguments(arguments, Self::argument)?)?)
            }
            Expr::Capture(body) => self.scoped(None, || self.capture(body)),
            Expr::Embedded(template) => Ok(self.variables.resolve(None, template)),
            Expr::Unknown(error) => Err(error.clone()),
            _ => self.value(expr),
        }
    }

    /// `value` with `hostvars` read, so that any secret in it shows in its flags.
    fn exposed(&self, value: Value) -> Result<Value> {
        if is_host_map(&value) || (value.holds_internal() && value.depth() > 0) {
            self.settle(&value)
        } else {
            Ok(value)
        }
    }

    fn unary(&self, operand: &Expr, apply: fn(&Value) -> Result<Value>) -> Result<Value> {
        let operand = self.operand(operand)?;
        Ok(apply(operand.defined()?)?.secret_if(operand.holds_secret()))
    }

    pub(super) fn binary(&self, operator: Operator, left: &Value, right: &Value) -> Result<Value> {
        let joins_lists = matches!(operator, Operator::Add) && left.as_list().is_some();
        let right = &if joins_lists { right.clone() } else { self.exposed(right.clone())? };
        let secret = left.holds_secret() || right.holds_secret();
        let result = python::binary(self, operator, left, right)
            .map_err(|error| withheld_if(secret, error, "an operator"))?;
        self.charge(result.as_list().map_or(result.weight() / 256, |items| items.len() / 8))?;
        let secret = if joins_lists { left.is_secret() || right.is_secret() } else { secret };
        Ok(self.distinct_from(result, [left, right]).secret_if(secret))
    }

    fn chain(&self, first: &Expr, links: &[(Comparison, Expr)]) -> Result<Value> {
        let mut left = self.operand(first)?;
        let mut secret = false;
        for (index, (comparison, right)) in links.iter().enumerate() {
            let right = self.place(right)?;
            // Asking for a key reads none of the values.
            let asks_for_key = matches!(comparison, Comparison::In | Comparison::NotIn)
                && index + 1 == links.len();
            let right =
                if asks_for_key && (right.value.as_map().is_some() || is_host_map(&right.value)) {
                    self.observe(&right);
                    secret |= right.value.is_secret();
                    self.current(&right.value).into_owned()
                } else {
                    let right = self.frozen(self.force(right))?;
                    secret |= right.holds_secret();
                    right
                };
            secret |= left.holds_secret();
            if !self
                .holds(*comparison, &left, &right)
                .map_err(|error| withheld_if(secret, error, "a comparison"))?
            {
                return Ok(Value::from(false).secret_if(secret));
            }
            left = right;
        }
        Ok(Value::from(true).secret_if(secret))
    }

    fn holds(&self, comparison: Comparison, left: &Value, right: &Value) -> Result<bool> {
        if matches!(comparison, Comparison::In | Comparison::NotIn) {
            return Ok(self.contains(right.defined()?, left)? == (comparison == Comparison::In));
        }
        let (left, right) =
            (self.exposed(left.defined()?.clone())?, self.exposed(right.defined()?.clone())?);
        self.charge(left.weight().min(right.weight()) / 256)?;
        let ordered =
            |accept: fn(Ordering) -> bool| Ok(python::compare(&left, &right)?.is_some_and(accept));
        match comparison {
            Comparison::Less => ordered(Ordering::is_lt),
            Comparison::LessOrEqual => ordered(Ordering::is_le),
            Comparison::Greater => ordered(Ordering::is_gt),
            Comparison::GreaterOrEqual => ordered(Ordering::is_ge),
            _ => Ok(python::equal(&left, &right)? == (comparison == Comparison::Equal)),
        }
    }

    fn contains(&self, container: &Value, item: &Value) -> Result<bool> {
        match container.kind() {
            Kind::List(items) if items.is_empty() => Ok(false),
            _ if is_host_map(container) => {
                let found = self.child(&container.clone().into(), item.defined()?)?;
                Ok(found.inspect(|place| self.observe(place)).is_some())
            }
            Kind::Map(_) => python::contains(container, item.defined()?),
            _ => {
                self.charge(container.weight() / 256)?;
                python::contains(&*self.opened(container)?, item.defined()?)
            }
        }
    }

    fn slice(&self, [sequence, bounds @ ..]: &[Expr; 4]) -> Result<Value> {
        let sequence = self.value(sequence)?;
        let [start, stop, step] =
            [self.operand(&bounds[0])?, self.operand(&bounds[1])?, self.operand(&bounds[2])?];
        let secret = [&sequence, &start, &stop, &step].iter().any(|value| value.is_secret());
        if sequence.defined().is_err() {
            return Ok(sequence);
        }
        if let Some(range) = downcast::<Range>(&sequence) {
            return Ok(range.slice([&start, &stop, &step])?.secret_if(secret));
        }
        let current = self.current(&sequence);
        let part = python::slice(&*self.opened(&current)?, &start, &stop, &step)?;
        self.charge(part.as_list().map_or(part.weight() / 256, |items| items.len() / 8))?;
        Ok(self.sliced(part, &current).secret_if(secret))
    }
}

/// Whether a value exists. One that is broken for another reason raises that reason.
fn is_defined(value: &Value) -> Result<bool> {
    match value.kind() {
        Kind::Failed(error) if error.kind() == ErrorKind::Undefined => Ok(false),
        Kind::Failed(_) if value.is_decrypted() => Ok(true),
        Kind::Failed(error) => Err(error.clone()),
        _ => Ok(!is_blank(value)),
    }
}

pub(super) fn as_key(key: Value) -> Result<Value> {
    if is_hashable(key.defined()?) {
        key.wholly_defined()?;
        return Ok(key);
    }
    Err(Error::template(format!("a value of type {} can't be a map's key", type_name(&key))))
}
