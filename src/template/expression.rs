//! Evaluates expressions.

use std::cmp::Ordering;

use super::access::{LazyValue, is_host_map};
use super::calls::deferred;
use super::globals::{Blank, Range, is_blank};
use super::older::{check_is_no_view, check_no_view, check_operands, is_view};
use super::session::with_stack;
use super::tree::{Comparison, Expr};
use super::{Runtime, withheld_if};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{self, Args, Operator, downcast, foreign};
use crate::value::python::{float, is_hashable, type_name};
use crate::value::{Kind, Map, Value};

impl Runtime<'_> {
    /// An expression's value. A container keeps its identity, so that it can be changed in place.
    pub(super) fn value(&self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Constant(constant) => Ok(constant.clone()),
            _ => Ok(self.force(self.lazy(expr)?)),
        }
    }

    /// An expression's value with every change so far applied. Its items may be postponed.
    pub(super) fn frozen_value(&self, expr: &Expr) -> Result<Value> {
        self.frozen(self.value(expr)?)
    }

    /// An expression's value for a use that looks at all of it.
    pub(super) fn operand(&self, expr: &Expr) -> Result<Value> {
        self.completed(self.frozen_value(expr)?)
    }

    /// An expression's value, as a call gets it.
    pub(super) fn argument(&self, expr: &Expr) -> Result<Value> {
        self.passed(self.value(expr)?)
    }

    pub(super) fn frozen_argument(&self, expr: &Expr) -> Result<Value> {
        self.frozen(self.argument(expr)?)
    }

    pub(super) fn condition(&self, expr: &Expr) -> Result<bool> {
        self.truthy(&self.unforced(expr)?)
    }

    /// An expression's value, for a use that doesn't look at the values inside it.
    fn unforced(&self, expr: &Expr) -> Result<Value> {
        let lazy = self.lazy(expr)?;
        self.observe(&lazy);
        Ok(lazy.value)
    }

    /// An expression's value, with the templates inside it still to be rendered.
    pub(super) fn lazy(&self, expr: &Expr) -> Result<LazyValue> {
        self.charge(1)?;
        match expr {
            Expr::Constant(constant) => Ok(constant.clone().into()),
            Expr::Name(name) => match self.older() {
                Some(older) => older.unbroken(self.name(name)),
                None => Ok(self.name(name)),
            },
            _ => with_stack(|| self.compound(expr)),
        }
    }

    /// The expressions that pick one of their operands, or a part of one, leave that lazy.
    fn compound(&self, expr: &Expr) -> Result<LazyValue> {
        match expr {
            Expr::Attribute(parent, name) => match self.one_group(parent, name) {
                Some(group) => Ok(group.into()),
                None => self.step(self.lazy(parent)?, name, true),
            },
            Expr::Item(parts) => {
                let [parent, key] = &**parts;
                if let Expr::Constant(name) = key
                    && let Some(group) = self.one_group(parent, name)
                {
                    return Ok(group.into());
                }
                self.step(self.lazy(parent)?, &self.operand(key)?, false)
            }
            Expr::Default(parts) => self.default(parts),
            Expr::Conditional { condition, then, otherwise } => {
                if self.condition(condition)? {
                    self.lazy(then)
                } else if let Some(otherwise) = otherwise {
                    self.lazy(otherwise)
                } else {
                    Ok(foreign(Blank).into())
                }
            }
            Expr::And(parts) => self.short_circuit(parts, false),
            Expr::Or(parts) => self.short_circuit(parts, true),
            _ => {
                let value = self.computed(expr)?;
                if let Some(older) = self.older() {
                    older.check_folded(expr, &value)?;
                }
                Ok(self.limits().admit(self.reached(value))?.into())
            }
        }
    }

    fn default(&self, [given, fallback]: &[Expr; 2]) -> Result<LazyValue> {
        let given = self.lazy(given)?;
        // The fallback is worked out either way, and may fail, as any argument may.
        let fallback = self.lazy(fallback)?;
        // A value that is broken for another reason stays so.
        let is_undefined = matches!(given.value.kind(), Kind::Failed(error) if error.kind() == ErrorKind::Undefined);
        let mut chosen = if is_undefined || (self.older().is_some() && is_blank(&given.value)) {
            self.taint_if(given.value.is_secret());
            self.observe(&given);
            fallback
        } else {
            given
        };
        chosen.value = match downcast::<Range>(&chosen.value) {
            Some(_) => self.opened(&chosen.value)?.into_owned(),
            None => self.passed(chosen.value)?,
        };
        Ok(chosen)
    }

    /// `and` and `or`, which give the left side if its truth is `decisive`.
    fn short_circuit(&self, [left, right]: &[Expr; 2], decisive: bool) -> Result<LazyValue> {
        let left = self.lazy(left)?;
        if self.truthy(&left.value)? == decisive {
            return Ok(left);
        }
        self.observe(&left);
        self.lazy(right)
    }

    fn computed(&self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::List(items) => Ok(self.literal(self.values(items)?.into())),
            Expr::Tuple(items) => Ok(Value::tuple(self.values(items)?)),
            Expr::Map(entries) => {
                let mut map = Map::with_capacity(entries.len());
                for (key, item) in entries {
                    map.insert(as_key(self.operand(key)?)?, self.value(item)?);
                }
                Ok(self.literal(map.into()))
            }
            Expr::Not(operand) => Ok((!self.condition(operand)?).into()),
            Expr::Defined(operand) => {
                deferred(is_defined(&self.unforced(operand)?).map(Value::from))
            }
            Expr::Negative(operand) => self.unary(operand, python::negate),
            Expr::Positive(operand) => self.unary(operand, positive),
            Expr::Binary(operator, parts) => {
                let (left, right) = (self.value(&parts[0])?, self.value(&parts[1])?);
                if let (Operator::Power, Some(older)) = (operator, self.older()) {
                    older.check_power(parts, &left)?;
                }
                if self.tracks_identities() {
                    self.tracked_binary(*operator, left, right)
                } else if *operator == Operator::Add {
                    let args = Args::positional(std::slice::from_ref(&right));
                    self.remembering("+", &left, args, || self.binary(*operator, &left, &right))
                } else {
                    self.binary(*operator, &left, &right)
                }
            }
            Expr::Concat(parts) => self.concat(parts),
            Expr::Compare(first, links) => self.comparisons(first, links),
            Expr::Slice(parts) => self.slice(parts),
            Expr::Filter(filter, input, arguments) => {
                if let ("type_debug", [], Some(older)) = (filter.name, &arguments[..], self.older())
                {
                    return older.type_name(filter, input, None);
                }
                // Counting needs no copy of a literal.
                let input = match filter.name {
                    "length" | "count" => self.frozen_value(input)?,
                    _ => self.frozen_argument(input)?,
                };
                let given = self.arguments(arguments, Self::frozen_argument)?;
                let args = given.as_args();
                self.remembering(filter.name, &input, args, || self.apply(filter, &input, args))
            }
            Expr::Test(test, input, arguments) => {
                let input = self.frozen_value(input)?;
                self.check(test, &input, self.arguments(arguments, Self::frozen_value)?.as_args())
            }
            Expr::Python(plugin, input, arguments) => {
                let input = self.frozen_value(input)?;
                let given = self.arguments(arguments, Self::frozen_value)?;
                super::calls::deferred(self.call_python(plugin, Some(&input), given.as_args()))
            }
            Expr::Call(callee, arguments) => {
                self.passed(self.call_expr(callee, self.arguments(arguments, Self::argument)?)?)
            }
            Expr::Capture(body) => self.scoped(None, || self.capture(body)),
            Expr::Embedded(text) if !self.loader().config().allow_embedded_templates => {
                Ok(text.clone().into_plain())
            }
            Expr::Embedded(template) => {
                let rendered = self.variables.resolve(None, template);
                match self.older() {
                    Some(older) => older.embedded(rendered),
                    None => Ok(rendered),
                }
            }
            Expr::Unknown(error) => Err(error.clone()),
            _ => self.value(expr),
        }
    }

    fn values(&self, items: &[Expr]) -> Result<Vec<Value>> {
        items.iter().map(|item| self.value(item)).collect()
    }

    /// `value` with `hostvars` read, so that any secret in it shows in its flags.
    fn exposed(&self, value: Value) -> Result<Value> {
        let value = self.completed(value)?;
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
        let joins_lists = operator == Operator::Add && left.as_list().is_some();
        let right = &if joins_lists { right.clone() } else { self.exposed(right.clone())? };
        if self.older().is_some() {
            check_operands(left, right)?;
        }
        let holds_secret = left.holds_secret() || right.holds_secret();
        let mut result = python::binary(self, operator, left, right)
            .map_err(|error| withheld_if(holds_secret, error, "an operator"))?;
        if let Some(older) = self.older() {
            result = older.result(operator, left, result);
        }
        self.charge_for_copy(&result)?;
        let secret = if joins_lists { left.is_secret() || right.is_secret() } else { holds_secret };
        Ok(self.distinct_from(result, [left, right]).secret_if(secret))
    }

    /// A list shares its items with those that it was made from.
    fn charge_for_copy(&self, copy: &Value) -> Result<()> {
        match copy.as_list() {
            Some(items) => self.charge(items.len() / 8),
            None => self.charge(copy.weight() / 256),
        }
    }

    fn concat(&self, [left, right]: &[Expr; 2]) -> Result<Value> {
        let left = self.exposed(self.frozen_value(left)?)?;
        let right = self.exposed(self.frozen_value(right)?)?;
        if self.older().is_some() {
            check_no_view(&left)?;
            check_no_view(&right)?;
        }
        let (start, end) = (self.text(&left)?, self.text(&right)?);
        self.check_size(start.len() + end.len())?;
        self.charge((start.len() + end.len()) / 256)?;
        Ok(Value::from([start, end].concat())
            .secret_if(left.holds_secret() || right.holds_secret()))
    }

    /// `a < b <= c`, which stops at the first comparison that fails.
    fn comparisons(&self, first: &Expr, links: &[(Comparison, Expr)]) -> Result<Value> {
        let mut left = match self.older() {
            Some(older) => older.compared(first, links)?,
            None => self.operand(first)?,
        };
        let mut secret = false;
        for (index, (comparison, right)) in links.iter().enumerate() {
            let right = self.lazy(right)?;
            // Asking for a key reads none of the values.
            let asks_for_key = matches!(comparison, Comparison::In | Comparison::NotIn)
                && index + 1 == links.len()
                && (right.value.as_map().is_some() || is_host_map(&right.value));
            let right = if asks_for_key {
                self.observe(&right);
                secret |= right.value.is_secret();
                self.current(&right.value).into_owned()
            } else {
                let right = self.completed(self.frozen(self.force(right))?)?;
                secret |= right.holds_secret();
                right
            };
            secret |= left.holds_secret();
            let holds = self.holds(*comparison, &left, &right);
            if !holds.map_err(|error| withheld_if(secret, error, "a comparison"))? {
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
        let left = self.exposed(left.defined()?.clone())?;
        let right = self.exposed(right.defined()?.clone())?;
        let asks_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        if asks_equality && is_view(&left) != is_view(&right) {
            return Ok(comparison == Comparison::NotEqual);
        }
        check_is_no_view(&left)?;
        check_is_no_view(&right)?;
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
            _ if is_host_map(container) => self.has_variable(container, item.defined()?),
            Kind::Map(_) if python::contains(container, item.defined()?)? => Ok(true),
            Kind::Map(_) => container.unknown_at(item).map_or(Ok(false), Err),
            _ => {
                self.charge(container.weight() / 256)?;
                let container = self.opened(container)?;
                self.is_in(item.defined()?, &container)
            }
        }
    }

    /// `name in hostvars[host]`, which runs no lookup in the variable's value.
    fn has_variable(&self, host_map: &Value, name: &Value) -> Result<bool> {
        let (found, effects) = self.session.attempt(|| self.child(&host_map.clone().into(), name));
        if !effects.is_empty() {
            self.mark_impure();
        }
        let Some(found) = found? else { return Ok(false) };
        self.observe(&found);
        found.value.unknown().cloned().map_or(Ok(true), Err)
    }

    fn slice(&self, [sequence, start, stop, step]: &[Expr; 4]) -> Result<Value> {
        let sequence = self.value(sequence)?;
        let (start, stop, step) = (self.operand(start)?, self.operand(stop)?, self.operand(step)?);
        let secret = [&sequence, &start, &stop, &step].iter().any(|value| value.is_secret());
        if sequence.defined().is_err() {
            return Ok(sequence);
        }
        check_is_no_view(&sequence)?;
        if let Some(range) = downcast::<Range>(&sequence) {
            return Ok(range.slice([&start, &stop, &step])?.secret_if(secret));
        }
        let current = self.current(&sequence);
        let part = python::slice(&*self.opened(&current)?, &start, &stop, &step)?;
        self.charge_for_copy(&part)?;
        Ok(self.sliced(part, &current).secret_if(secret))
    }
}

/// Python's `+number`.
fn positive(number: &Value) -> Result<Value> {
    match number.as_bool() {
        Some(flag) => Ok(i64::from(flag).into()),
        None if float(number).is_some() => Ok(number.clone()),
        None => {
            let name = type_name(number);
            Err(Error::template(format!("a value of type {name} can't take a + sign")))
        }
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
