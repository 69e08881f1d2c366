//! Which lists and maps are one object in Ansible. That shows when one is changed in place, and as YAML's anchors.
//!
//! Ansible copies a literal whenever it passes into or out of a call, and gives each template its own copy of a
//! variable. kkvars shares far more than that, so a render in which identity may show is done again with those copies.

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};

use super::Runtime;
use super::mutation::Edits;
use super::syntax::Form;
use crate::error::Result;
use crate::python::Operator;
use crate::value::{Kind, Value};

#[derive(Default)]
pub(super) struct Identities {
    /// Whether two containers have one address only where they are one object in Ansible.
    pub is_exact: bool,
    /// The lists and maps that the template spelt out, by address. Keeping them keeps the addresses taken.
    literals: HashMap<usize, Value>,
    variables: HashMap<ArcStr, Value>,
}

/// The address of a list or a map. A tuple has no identity that shows.
pub(super) fn identity(value: &Value) -> Option<usize> {
    value
        .address()
        .filter(|_| matches!(value.kind(), Kind::List(_) | Kind::Map(_)) && !value.is_tuple())
}

/// Whether a list or a map occurs in it more than once.
pub(super) fn has_repeats(value: &Value) -> bool {
    fn visit(value: &Value, seen: &mut HashSet<usize>) -> bool {
        identity(value).is_some_and(|address| !seen.insert(address))
            || value.children().any(|child| visit(child, seen))
    }
    visit(value, &mut HashSet::default())
}

fn deep_copy(value: &Value) -> Value {
    value.map_children(deep_copy)
}

impl Runtime<'_> {
    fn identities<T>(&self, work: impl FnOnce(&mut Identities) -> T) -> Option<T> {
        self.edits.borrow_mut().as_mut().map(|edits| work(&mut edits.identities))
    }

    pub(super) fn is_exact(&self) -> bool {
        self.identities(|identities| identities.is_exact) == Some(true)
    }

    /// Forgets all changes, and keeps identities exact from here on.
    pub(super) fn become_exact(&self) {
        let mut edits = Box::<Edits>::default();
        edits.identities.is_exact = true;
        self.edits.replace(Some(edits));
    }

    /// `value` as data that Ansible builds anew each time, so that no part of it is a part of anything else.
    pub(super) fn fresh(&self, value: Value) -> Value {
        if self.is_exact() { deep_copy(&value) } else { value }
    }

    /// A host variable under an identity of its own, even if another variable holds the same value.
    pub(super) fn own_copy(&self, name: &ArcStr) -> Option<Value> {
        if let Some(known) =
            self.identities(|identities| identities.variables.get(name).cloned()).flatten()
        {
            return Some(known);
        }
        let value = self.force(self.host_variable(None, name)?);
        let copy = match self.is_exact() {
            true => self.rebuilt(&self.variables.definition(name).unwrap_or_default(), &value),
            false => value.map_children(Value::clone),
        };
        self.identities(|identities| identities.variables.insert(name.clone(), copy.clone()));
        Some(copy)
    }

    /// A copy of `value`, which `node` came to, in which only what a template repeated is repeated.
    fn rebuilt(&self, node: &Value, value: &Value) -> Value {
        match node.kind() {
            _ if !node.is_pending() || !has_repeats(value) => deep_copy(value),
            Kind::Template(source) => {
                let inner = Runtime::new(self.variables);
                inner.become_exact();
                let again = self
                    .session
                    .compile(source, Form::Inline)
                    .and_then(|template| inner.run(&template));
                // One that isn't pure may come out otherwise, and then its first result stands.
                let again =
                    again.and_then(|again| inner.passed(again)).ok().filter(|again| again == value);
                again.map_or_else(|| deep_copy(value), |again| again.secret_if(value.is_secret()))
            }
            _ => {
                let mut nodes = node.children();
                value.map_children(|child| self.rebuilt(nodes.next().unwrap_or(child), child))
            }
        }
    }

    /// Notes that the template spelt out this list or map.
    pub(super) fn literal(&self, value: Value) -> Value {
        self.identities(|identities| {
            identity(&value).map(|address| identities.literals.insert(address, value.clone()))
        });
        value
    }

    fn is_literal(&self, value: &Value) -> bool {
        let edits = self.edits.borrow();
        let is_noted = |edits: &Edits| {
            identity(edits.original(value))
                .is_some_and(|address| edits.identities.literals.contains_key(&address))
        };
        edits.as_deref().is_some_and(is_noted)
    }

    /// `value` as it passes into or out of a filter or a call.
    #[inline]
    pub(super) fn passed(&self, value: Value) -> Result<Value> {
        if self.edits.borrow().is_none() || !(value.is_tuple() || self.is_literal(&value)) {
            return Ok(value);
        }
        let content = self.current(&value);
        self.charge(1 + content.children().count() / 8)?;
        Ok(content
            .try_map_children(|child| self.passed(child.clone()))?
            .secret_if(value.is_secret()))
    }

    /// The operand of `+`, `*` or `copy`. The items of a variable are copied along with it.
    pub(super) fn copied(&self, value: Value) -> Result<Value> {
        if self.is_in_variable(&value) {
            Ok(deep_copy(&self.frozen(value)?))
        } else {
            self.frozen(self.passed(value)?)
        }
    }

    /// `part`, a slice of `whole`. The items of a variable are copied here too.
    pub(super) fn sliced(&self, part: Value, whole: &Value) -> Value {
        if self.is_in_variable(whole) {
            deep_copy(&part)
        } else {
            self.distinct_from(part, [whole])
        }
    }

    fn is_in_variable(&self, value: &Value) -> bool {
        fn holds(outer: &Value, address: usize) -> bool {
            outer.address() == Some(address) || outer.children().any(|child| holds(child, address))
        }
        let Some(address) = identity(value).filter(|_| self.is_exact()) else { return false };
        self.identities(|identities| {
            identities.variables.values().any(|known| holds(known, address))
        }) == Some(true)
    }

    /// An operator's result, in a render that tracks identities.
    pub(super) fn tracked_binary(
        &self,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        if self.is_exact()
            && [&left, &right].iter().all(|side| identity(side).is_none() || self.is_literal(side))
        {
            return Ok(self.literal(self.binary(
                operator,
                &self.frozen(left)?,
                &self.frozen(right)?,
            )?));
        }
        let repeats_a_variable = operator == Operator::Multiply
            && (self.is_in_variable(&left) || self.is_in_variable(&right));
        let result = self.binary(operator, &self.copied(left)?, &self.copied(right)?)?;
        Ok(if repeats_a_variable { deep_copy(&result) } else { result })
    }

    /// `result`, copied if it shares its identity with an input that Python would have copied.
    pub(super) fn distinct_from<'v>(
        &self,
        result: Value,
        inputs: impl IntoIterator<Item = &'v Value>,
    ) -> Value {
        let shared = self.edits.borrow().is_some()
            && inputs.into_iter().any(|input| input.address() == result.address());
        if shared { result.map_children(Value::clone) } else { result }
    }
}
