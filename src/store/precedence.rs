//! Which definitions of a variable count, and how they combine.

use arcstr::ArcStr;

use super::Scope;
use crate::error::Result;
use crate::layer::{Dialect, Layer, Rank};
use crate::merge;
use crate::template::Variables;
use crate::value::{Kind, Map, Value};

/// One place that defines a variable for a host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Definition {
    /// The layer that holds it.
    pub layer: Layer,
    /// The variable's name, which knows the line that it is on.
    pub key: Value,
    /// The value, as written.
    pub value: Value,
    /// Whether it is the winner, or is merged into the winner.
    pub contributes: bool,
}

/// What a definition does to those below it.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Replaces,
    /// `hash_behaviour = merge`: maps merge as written, so one behind a template doesn't.
    MergesWritten,
    /// Maps merge, behind templates too.
    Merges,
    FollowsRules,
}

impl Scope<'_> {
    fn effect(&self, layer: &Layer, name: &str, value: &Value) -> Effect {
        let follows_rules = layer.rank != Rank::Magic
            && !is_set_fact(layer)
            && self.snapshot().rules().governs(name);
        if follows_rules { Effect::FollowsRules } else { self.effect_without_rules(layer, value) }
    }

    #[inline]
    fn effect_without_rules(&self, layer: &Layer, value: &Value) -> Effect {
        let may_be_map = matches!(value.kind(), Kind::Map(_) | Kind::Template(_))
            || (layer.merges && value.is_pending());
        if !may_be_map || layer.rank == Rank::Magic {
            Effect::Replaces
        } else if layer.merges
            || (!is_set_fact(layer) && self.inventory().dialect() == Dialect::KubeKey)
        {
            Effect::Merges
        } else if self.snapshot().project.merges_maps && value.as_map().is_some() {
            Effect::MergesWritten
        } else {
            Effect::Replaces
        }
    }

    #[inline]
    pub(super) fn replaces_without_rules(&self, layer: &Layer, value: &Value) -> bool {
        self.effect_without_rules(layer, value) == Effect::Replaces
    }

    /// The layers' definitions of `name`, the highest first.
    fn written<'s>(&'s self, name: &'s str) -> impl Iterator<Item = (&'s Layer, &'s Value)> {
        self.vars
            .layers
            .iter()
            .rev()
            .filter_map(move |layer| Some((&**layer, layer.vars.get(name)?)))
    }

    /// The definitions that make up the value, the highest first.
    fn contributing<'s>(&'s self, name: &'s str) -> Vec<(Effect, &'s Value)> {
        let mut found: Vec<(Effect, &Value)> = Vec::new();
        for (layer, value) in self.written(name) {
            let hidden = match found.last() {
                Some((Effect::Replaces, _)) => true,
                Some((Effect::MergesWritten, _)) => value.as_map().is_none(),
                Some((Effect::Merges, _)) => {
                    value.as_map().is_none()
                        && value.address().is_none_or(|_| value.as_list().is_some())
                }
                _ => false,
            };
            if hidden {
                break;
            }
            found.push((self.effect(layer, name, value), value));
        }
        found
    }

    /// The built-in value of `name`, unless a layer overrides it.
    fn winning_builtin(&self, name: &str, highest: Option<&Layer>) -> Option<Value> {
        let (rank, value) = self.builtin(name)?;
        let height = |rank| self.inventory().dialect().height(rank);
        highest.is_none_or(|layer| height(layer.rank) <= height(rank)).then_some(value)
    }

    /// Every definition of a variable, the highest first.
    pub fn definitions(&self, name: &str) -> Vec<Definition> {
        let builtin = self.winning_builtin(name, self.written(name).next().map(|(layer, _)| layer));
        let contributing = if builtin.is_some() { 0 } else { self.contributing(name).len() };
        let builtin = builtin.map(|value| Definition {
            layer: Layer::new(Rank::Magic, "", Map::from_iter([(name, &value)])),
            key: name.into(),
            value,
            contributes: true,
        });
        let written = self.written(name).enumerate().map(|(index, (layer, value))| Definition {
            layer: layer.clone(),
            key: layer.vars.entry(name).map(|(key, _)| key).into(),
            value: value.clone(),
            contributes: index < contributing,
        });
        builtin.into_iter().chain(written).collect()
    }

    /// The winning definitions as written, by name in alphabetical order, without built-in variables.
    pub fn raw_variables(&self) -> Map {
        self.outline()
            .own()
            .blank
            .keys()
            .filter_map(|name| Some((name, self.raw(name.as_written()?))))
            .collect()
    }

    /// A variable as written. Where definitions combine, they combine unrendered as far as they can.
    pub(super) fn raw(&self, name: &str) -> Value {
        let rules = self.snapshot().rules();
        let lowest_first = self.contributing(name).into_iter().rev();
        let combined = lowest_first.fold(None, |below: Option<Value>, (effect, value)| {
            match (effect, &below) {
                (Effect::FollowsRules, _) => rules
                    .combine_variable(name, below.as_ref(), value)
                    .unwrap_or_else(|_| Some(value.clone())),
                (_, Some(below)) => Some(merge::deep(below, value)),
                (_, None) => Some(value.clone()),
            }
        });
        combined.unwrap_or_default()
    }

    /// A variable's definition, with its templates still to be rendered unless combining needed them.
    pub(super) fn winner(&self, name: &ArcStr) -> Option<Value> {
        let place = self.vars.outline.get().and_then(|outline| outline.place_of(name));
        if let Some(value) = place.and_then(|place| self.sole_winner(place)) {
            return Some(value.clone());
        }
        if let Some(known) = self.vars.winners.borrow().get(name) {
            return known.clone();
        }
        let highest = self.written(name).next();
        if let Some((layer, value)) = highest
            && self.effect(layer, name, value) == Effect::Replaces
            && !self.may_be_builtin(name)
            && !self.vars.underlay.contains(name)
        {
            return Some(value.clone());
        }
        let mut found = self.winning_builtin(name, highest.map(|(layer, _)| layer)).or_else(|| {
            let (layer, value) = highest?;
            match self.effect(layer, name, value) {
                Effect::Replaces => Some(value.clone()),
                _ => self
                    .combined(name)
                    .unwrap_or_else(|error| Some(Value::failed(error.at(value.origin())))),
            }
        });
        if let Some(earlier) = self.vars.underlay.get(name) {
            found = Some(found.map_or_else(
                || earlier.clone(),
                |own| self.merged(earlier, &own).unwrap_or_else(Value::failed),
            ));
        }
        if !found.as_ref().is_some_and(super::cycle::is_provisional) {
            self.vars.winners.borrow_mut().insert(name.clone(), found.clone());
        }
        found
    }

    fn combined(&self, name: &str) -> Result<Option<Value>> {
        let rules = self.snapshot().rules();
        self.contributing(name).into_iter().rev().try_fold(
            None,
            |below: Option<Value>, (effect, value)| match (effect, &below) {
                (Effect::FollowsRules, _) => {
                    let resolved =
                        |node: &Value| self.resolve(None, node).defined().map(without_tuples);
                    rules.combine_variable(
                        name,
                        below.as_ref().map(resolved).transpose()?.as_ref(),
                        &resolved(value)?,
                    )
                }
                (Effect::Merges, Some(below)) => self.merged(below, value).map(Some),
                (Effect::MergesWritten, Some(below)) => Ok(Some(merge::deep(below, value))),
                _ => Ok(Some(value.clone())),
            },
        )
    }

    /// A deep merge that renders only the templates that may hide a map from it.
    fn merged(&self, base: &Value, patch: &Value) -> Result<Value> {
        let patch = self.exposed(patch, base, false)?;
        Ok(merge::deep(&self.exposed(base, &patch, true)?, &patch))
    }

    /// `node`, rendered wherever `other` has a map, or may have one.
    fn exposed(&self, node: &Value, other: &Value, is_base: bool) -> Result<Value> {
        let may_be_map =
            other.as_map().is_some() || (!is_base && matches!(other.kind(), Kind::Template(_)));
        if !may_be_map || !node.is_pending() || node.as_list().is_some() {
            return Ok(node.clone());
        }
        let Some(entries) = node.as_map() else {
            // A base that fails has keys that can't be known, and the merge must not drop them.
            let value = self.resolve(None, node);
            return if is_base { value.defined().cloned() } else { Ok(value) };
        };
        let mut keys = entries.keys();
        node.try_map_children(|child| {
            let counterpart = keys
                .next()
                .and_then(|key| other.as_map().map_or(Some(other), |other| other.get_key(key)));
            counterpart.map_or_else(
                || Ok(child.clone()),
                |counterpart| self.exposed(child, counterpart, is_base),
            )
        })
    }
}

fn is_set_fact(layer: &Layer) -> bool {
    layer.rank == Rank::Runtime && !layer.merges
}

/// Rules compare and key plain data.
fn without_tuples(value: &Value) -> Value {
    match value.as_list() {
        _ if !value.holds_tuple() => value.clone(),
        Some(items) => items
            .iter()
            .map(without_tuples)
            .collect::<Value>()
            .at(value.origin())
            .secret_if(value.is_secret()),
        None => value.map_children(without_tuples),
    }
}
