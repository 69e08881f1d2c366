//! Which lists and maps are one object in Ansible. That shows when one is changed in place, and as
//! YAML's anchors.
//!
//! Ansible copies a literal whenever it passes into or out of a call, and gives each template its
//! own copy of a variable. kkvars shares far more than that, so a render in which identity may show
//! is done again with those copies.

use std::cell::RefMut;

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};

use super::Runtime;
use super::mutation::Edits;
use super::postponed::{Postponed, is_postponed};
use super::syntax::Form;
use crate::error::Result;
use crate::python::{Operator, downcast, foreign};
use crate::value::{Kind, Value};

#[derive(Default)]
pub(super) struct Identities {
    /// Whether two containers have one address only where they are one object in Ansible.
    is_exact: bool,
    /// The lists and maps that the template spelt out, by address. Keeping them keeps the addresses
    /// taken.
    literals: HashMap<usize, Value>,
    variables: HashMap<ArcStr, Value>,
    /// By the address of a postponed item that has been read: that item, and what it came to.
    reached: HashMap<usize, (Value, Value)>,
}

/// The address of a list or a map. A tuple has no identity that shows.
pub(super) fn identity(value: &Value) -> Option<usize> {
    match value.kind() {
        Kind::List(_) | Kind::Map(_) if !value.is_tuple() => value.address(),
        _ => None,
    }
}

/// Whether a list or a map occurs in it more than once. A postponed item may turn out to be one.
pub(super) fn has_repeats(value: &Value) -> bool {
    fn visit(value: &Value, seen: &mut HashSet<usize>) -> bool {
        let address = if is_postponed(value) { value.address() } else { identity(value) };
        address.is_some_and(|address| !seen.insert(address))
            || value.children().any(|child| visit(child, seen))
    }
    visit(value, &mut HashSet::default())
}

fn deep_copy(value: &Value) -> Value {
    match downcast::<Postponed>(value) {
        Some(item) => foreign(item.clone()).secret_if(value.is_secret()),
        None => value.map_children(deep_copy),
    }
}

/// As `==`, to which a postponed item differs from its copy.
fn is_same_data(a: &Value, b: &Value) -> bool {
    match (a.kind(), b.kind()) {
        _ if !a.holds_internal() => a == b,
        (Kind::List(a), Kind::List(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_same_data(a, b))
        }
        (Kind::Map(a), Kind::Map(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_same_data(a, b))
        }
        _ if is_postponed(a) => downcast::<Postponed>(a) == downcast(b),
        _ => a == b,
    }
}

impl Runtime<'_> {
    /// Whether the template may change a container in place, or shows which are one object.
    #[inline]
    pub(super) fn tracks_identities(&self) -> bool {
        self.edits.borrow().is_some()
    }

    fn identities(&self) -> Option<RefMut<'_, Identities>> {
        RefMut::filter_map(self.edits.borrow_mut(), |edits| Some(&mut edits.as_mut()?.identities))
            .ok()
    }

    pub(super) fn is_exact(&self) -> bool {
        self.identities().is_some_and(|identities| identities.is_exact)
    }

    /// Forgets all changes, and keeps identities exact from here on.
    pub(super) fn become_exact(&self) {
        let mut edits = Box::<Edits>::default();
        edits.identities.is_exact = true;
        self.edits.replace(Some(edits));
    }

    /// `value` as data that Ansible builds anew each time, so that it shares no part with anything.
    pub(super) fn fresh(&self, value: Value) -> Value {
        if self.is_exact() { deep_copy(&value) } else { value }
    }

    /// A host variable under an identity of its own, even if another variable holds the same value.
    pub(super) fn own_copy(&self, name: &ArcStr) -> Option<Value> {
        if let Some(known) = self.identities()?.variables.get(name) {
            return Some(known.clone());
        }
        let value = self.force(self.host_variable(None, name)?);
        let copy = if self.is_exact() {
            self.rebuilt(&self.variables.definition(name).unwrap_or_default(), &value)
        } else {
            value.map_children(Value::clone)
        };
        self.identities()?.variables.insert(name.clone(), copy.clone());
        Some(copy)
    }

    /// What the postponed `item` came to in this render, if it has been read.
    pub(super) fn already_reached(&self, item: &Value) -> Option<Value> {
        Some(self.identities()?.reached.get(&item.address()?)?.1.clone())
    }

    /// Like [`own_copy`](Self::own_copy), for the postponed `item` that came to `value`.
    pub(super) fn own_item(&self, item: &Value, postponed: &Postponed, value: Value) -> Value {
        let copy = match postponed.owner {
            _ if !self.is_exact() => value.map_children(Value::clone),
            None => self.rebuilt(&postponed.node, &value),
            Some(_) => deep_copy(&value),
        };
        if let (Some(mut identities), Some(address)) = (self.identities(), item.address()) {
            identities.reached.insert(address, (item.clone(), copy.clone()));
        }
        copy
    }

    /// A copy of `value`, which `node` came to, in which only what a template repeated is repeated.
    fn rebuilt(&self, node: &Value, value: &Value) -> Value {
        if !node.is_pending() || !has_repeats(value) {
            return deep_copy(value);
        }
        let Kind::Template(source) = node.kind() else {
            let mut nodes = node.children();
            return value.map_children(|child| self.rebuilt(nodes.next().unwrap_or(child), child));
        };
        match self.render_exactly(node, source) {
            Ok(again) if is_same_data(&again, value) => again.secret_if(value.is_secret()),
            // A file that it reads may have changed, and then its first result stands.
            _ => deep_copy(value),
        }
    }

    fn render_exactly(&self, node: &Value, source: &ArcStr) -> Result<Value> {
        let inner = Runtime::new(self.variables);
        inner.become_exact();
        inner.replay(self.variables.earlier_calls(node));
        let template = self.session.compile(source, Form::Inline)?;
        self.session.as_reader(node, || inner.passed(inner.run(&template)?))
    }

    /// Notes that the template spelt out this list or map.
    pub(super) fn literal(&self, value: Value) -> Value {
        if let (Some(mut identities), Some(address)) = (self.identities(), identity(&value)) {
            identities.literals.insert(address, value.clone());
        }
        value
    }

    fn is_literal(&self, value: &Value) -> bool {
        let edits = self.edits.borrow();
        let Some(edits) = edits.as_deref() else { return false };
        let address = identity(edits.original(value));
        address.is_some_and(|address| edits.identities.literals.contains_key(&address))
    }

    /// Whether Ansible copies a container on its way through a call or an operator, which it does
    /// from 2.19 on.
    fn copies_in_passing(&self) -> bool {
        self.tracks_identities() && self.older().is_none()
    }

    /// `value` as it passes into or out of a filter or a call.
    #[inline]
    pub(super) fn passed(&self, value: Value) -> Result<Value> {
        if !self.copies_in_passing() || !(value.is_tuple() || self.is_literal(&value)) {
            return Ok(value);
        }
        let content = self.current(&value);
        self.charge(1 + content.children().count() / 8)?;
        let copy = content.try_map_children(|child| self.passed(child.clone()))?;
        Ok(copy.secret_if(value.is_secret()))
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
        if !self.copies_in_passing() {
            return false;
        }
        match (self.identities(), identity(value)) {
            (Some(identities), Some(address)) if identities.is_exact => {
                let items = identities.reached.values().map(|(_, reached)| reached);
                identities.variables.values().chain(items).any(|known| holds(known, address))
            }
            _ => false,
        }
    }

    /// An operator's result, in a render that tracks identities.
    pub(super) fn tracked_binary(
        &self,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        let is_spelt_out = |side: &Value| identity(side).is_none() || self.is_literal(side);
        if self.is_exact() && is_spelt_out(&left) && is_spelt_out(&right) {
            let result = self.binary(operator, &self.frozen(left)?, &self.frozen(right)?)?;
            return Ok(self.literal(result));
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
        let is_shared = self.tracks_identities()
            && inputs.into_iter().any(|input| input.address() == result.address());
        if is_shared { result.map_children(Value::clone) } else { result }
    }
}
