//! Which definitions of a variable count, and how they combine.

use arcstr::ArcStr;

use super::Scope;
use crate::error::Result;
use crate::layer::{Dialect, Layer, Rank};
use crate::merge;
use crate::template::Variables;
use crate::value::{HashedKey, Kind, Map, Value};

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
            || (!is_set_fact(layer) && self.inventory().precedence() == Dialect::KubeKey)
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
        let highest_first = self.joined_layers().flat_map(|layer| layer.parts_for(name)).rev();
        let key = HashedKey::new(name);
        highest_first.filter_map(move |layer| Some((layer, layer.vars.get_hashed(key)?)))
    }

    /// The first of those, beside a layer of its rank.
    fn highest(&self, name: &str) -> Option<(&Layer, &Value)> {
        let key = HashedKey::new(name);
        self.joined_layers().rev().find_map(|layer| Some((layer, layer.vars.get_hashed(key)?)))
    }

    /// The definitions that make up the value, the highest first.
    fn contributing<'s>(&'s self, name: &'s str) -> Vec<(Effect, &'s Value)> {
        let mut found: Vec<(Effect, &Value)> = Vec::new();
        for (layer, value) in self.written(name) {
            let is_hidden = match found.last() {
                Some((Effect::Replaces, _)) => true,
                Some((Effect::MergesWritten, _)) => value.as_map().is_none(),
                Some((Effect::Merges, _)) => {
                    !matches!(value.kind(), Kind::Map(_) | Kind::Template(_) | Kind::Vault(_))
                        && value.unknown().is_none()
                }
                Some((Effect::FollowsRules, _)) | None => false,
            };
            if is_hidden {
                break;
            }
            found.push((self.effect(layer, name, value), value));
        }
        found
    }

    /// The built-in value of `name`, unless a layer overrides it.
    fn winning_builtin(&self, name: &str, highest: Option<&Layer>) -> Option<Value> {
        let (rank, value) = self.builtin(name)?;
        let dialect = self.inventory().precedence();
        match highest {
            Some(layer) if dialect.height(layer.rank) > dialect.height(rank) => None,
            _ => Some(value),
        }
    }

    /// Every definition of a variable, the highest first.
    pub fn definitions(&self, name: &str) -> Vec<Definition> {
        let mut definitions = Vec::new();
        let mut contributing = self.contributing(name).len();
        let highest = self.highest(name).map(|(layer, _)| layer);
        if let Some(value) = self.winning_builtin(name, highest) {
            let layer = Layer::new(Rank::Magic, "", Map::from_iter([(name, &value)]));
            definitions.push(Definition { layer, key: name.into(), value, contributes: true });
            contributing = 0;
        }
        for (index, (layer, value)) in self.written(name).enumerate() {
            definitions.push(Definition {
                layer: layer.clone(),
                key: layer.vars.entry(name).map(|(key, _)| key).into(),
                value: value.clone(),
                contributes: index < contributing,
            });
        }
        definitions
    }

    /// The winning definitions as written, by name in alphabetical order, without built-in
    /// variables.
    pub fn raw_variables(&self) -> Map {
        let mut variables = Map::new();
        for key in self.name_index().blank.keys() {
            let Some(name) = key.as_str() else { continue };
            if self.written(name).any(|(layer, _)| layer.rank != Rank::Magic) {
                variables.insert(key, self.raw(name));
            }
        }
        variables
    }

    /// Every variable that [`names`](Self::names) lists, with its templates still to be rendered.
    pub(crate) fn unrendered(&self) -> Map {
        let mut variables = Map::new();
        for name in self.names() {
            if let Some(value) = self.winner(&name) {
                variables.insert(name, value);
            }
        }
        variables
    }

    /// A variable as written. Where definitions combine, they combine unrendered as far as they
    /// can.
    pub(super) fn raw(&self, name: &str) -> Value {
        let rules = self.snapshot().rules();
        let mut below = None;
        for (effect, value) in self.contributing(name).into_iter().rev() {
            below = match (effect, &below) {
                (Effect::FollowsRules, _) => {
                    match rules.combine_variable(name, below.as_ref(), value) {
                        Ok(combined) => combined,
                        // A template stands where the rule needs a list or a map.
                        Err(_) => Some(value.clone()),
                    }
                }
                (_, Some(below)) => Some(merge::deep(below, value)),
                (_, None) => Some(value.clone()),
            };
        }
        below.unwrap_or_default().with_unknowns_as_text()
    }

    /// A variable's definition, with its templates still to be rendered unless combining needed
    /// them.
    #[inline]
    pub(super) fn winner(&self, name: &ArcStr) -> Option<Value> {
        if let Some(index) = self.vars.name_index.get()
            && let Some(winner) = index.winner_of(name)
            && let Some(value) = self.sole_winner(winner)
        {
            return Some(value.clone());
        }
        self.search_winner(name)
    }

    /// The same, for a name that no index answers.
    #[inline(never)]
    pub(super) fn search_winner(&self, name: &ArcStr) -> Option<Value> {
        if let Some(known) = self.vars.winners.borrow().get(name) {
            return known.clone();
        }
        let highest = self.highest(name);
        if let Some((layer, value)) = highest
            && self.effect(layer, name, value) == Effect::Replaces
            && !self.may_be_builtin(name)
            && self.vars.underlay.get(name).is_none()
        {
            return Some(value.clone());
        }
        let (found, effects) = self.session().watch(|| {
            let own = self.builtin_or_combined(name, highest);
            match (self.vars.underlay.get(name), own) {
                (Some(earlier), Some(own)) => {
                    Some(self.merged(earlier, &own).unwrap_or_else(Value::failed))
                }
                (Some(earlier), None) => Some(earlier.clone()),
                (None, own) => own,
            }
        });
        self.session().note(effects);
        // One with effects is combined anew for each reader, who then learns of them.
        if effects.is_empty() && !found.as_ref().is_some_and(super::cycle::is_provisional) {
            let mut winners = self.vars.winners.borrow_mut();
            // Going through a host's variables brings all its built-in ones here.
            if winners.is_empty() && self.vars.name_index.get().is_some() {
                winners.reserve(self.builtin_names().count());
            }
            winners.insert(name.clone(), found.clone());
        }
        found
    }

    fn builtin_or_combined(&self, name: &str, highest: Option<(&Layer, &Value)>) -> Option<Value> {
        if let Some(builtin) = self.winning_builtin(name, highest.map(|(layer, _)| layer)) {
            return Some(builtin);
        }
        let Some((layer, value)) = highest else { return self.foreseen(name) };
        if self.effect(layer, name, value) == Effect::Replaces {
            return Some(value.clone());
        }
        match self.combined(name) {
            Ok(combined) => combined,
            Err(error) => Some(Value::failed(error.at(value.origin()))),
        }
    }

    /// The contributing definitions as one value; `None` if a rule deletes it.
    fn combined(&self, name: &str) -> Result<Option<Value>> {
        let rules = self.snapshot().rules();
        let resolved = |node: &Value| self.resolve_wholly(node).defined().map(without_tuples);
        let mut below = None;
        for (effect, value) in self.contributing(name).into_iter().rev() {
            below = match (effect, &below) {
                (Effect::FollowsRules, None) => {
                    rules.combine_variable(name, None, &resolved(value)?)?
                }
                (Effect::FollowsRules, Some(below)) => {
                    rules.combine_variable(name, Some(&resolved(below)?), &resolved(value)?)?
                }
                (Effect::Merges, Some(below)) => Some(self.merged(below, value)?),
                (Effect::MergesWritten, Some(below)) => Some(merge::deep(below, value)),
                _ => Some(value.clone()),
            };
        }
        Ok(below)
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
            let value = self.resolve_wholly(node);
            return if is_base { value.defined().cloned() } else { Ok(value) };
        };
        let mut exposed = Map::with_capacity(entries.len());
        for (key, child) in entries.iter() {
            // A template may turn out to have any key.
            let counterpart = match other.as_map() {
                Some(other) => other.get_key(key),
                None => Some(other),
            };
            match counterpart {
                Some(counterpart) => {
                    exposed.insert(key, self.exposed(child, counterpart, is_base)?)
                }
                None => exposed.insert(key, child),
            };
        }
        Ok(Value::from(exposed).at(node.origin()).secret_if(node.is_secret()))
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
