//! Where each of a host's names wins. Hosts whose layers have the same names share one index.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use arcstr::ArcStr;

use super::Scope;
use super::baseline::Baseline;
use crate::layer::{Layer, Rank};
use crate::value::{Map, Value};

/// How many indexes a resolver remembers.
const MOST_INDEXES: usize = 32;

pub(super) struct NameIndex {
    /// The layers that it was made from. Only their ranks and names matter.
    layers: Vec<(Rank, Arc<Map>)>,
    builtin_count: usize,
    /// The host's names in alphabetical order, each with null for its value.
    pub blank: Map,
    /// One for each of those. `None` where a rule or a built-in variable has a say.
    pub winners: Vec<Option<Winner>>,
    /// Hosts that have the same names have most of their values in common too.
    pub baseline: Baseline,
    /// How many nodes the last such host rendered, which is the room that the next one needs.
    pub rendered_last: Cell<usize>,
}

/// The position of a name's highest definition.
#[derive(Clone, Copy)]
pub(super) struct Winner {
    layer: usize,
    entry: usize,
}

impl NameIndex {
    fn new(scope: &Scope) -> Self {
        let mut names = scope.names_as_defined();
        names.sort_unstable();
        let secret_names: Vec<&str> = scope.secret_names().collect();
        let key = |name: ArcStr| Value::from(&name).secret_if(secret_names.contains(&&*name));
        let blank: Map = names.into_iter().map(|name| (key(name), Value::NULL)).collect();

        let mut winners = vec![None; blank.len()];
        for (layer, definitions) in scope.joined_layers().enumerate() {
            for (entry, key) in definitions.vars.keys().enumerate() {
                if let Some(position) = key.as_written().and_then(|name| blank.position(name)) {
                    winners[position] = Some(Winner { layer, entry });
                }
            }
        }
        let rules = scope.snapshot().rules();
        for (name, winner) in blank.names().zip(&mut winners) {
            if rules.governs(name)
                || scope.may_be_builtin(name)
                || scope.vars.underlay.get(name).is_some()
            {
                *winner = None;
            }
        }
        let layers = scope.joined_layers().map(|layer| (layer.rank, layer.vars.clone())).collect();
        let builtin_count = scope.builtin_names().count();
        let (baseline, rendered_last) = (Baseline::default(), Cell::new(blank.len() / 2));
        Self { layers, builtin_count, blank, winners, baseline, rendered_last }
    }

    fn fits(&self, layers: &[Cow<Layer>], builtin_count: usize) -> bool {
        if self.builtin_count != builtin_count || self.layers.len() != layers.len() {
            return false;
        }
        let pairs = || self.layers.iter().zip(layers);
        // Sizes first, since they tell most hosts apart without comparing a name.
        pairs().all(|((rank, vars), layer)| *rank == layer.rank && vars.len() == layer.vars.len())
            && pairs().all(|((_, vars), layer)| {
                Arc::ptr_eq(vars, &layer.vars) || vars.keys().eq(layer.vars.keys())
            })
    }

    pub fn winner_of(&self, name: &str) -> Option<Winner> {
        *self.winners.get(self.blank.position(name)?)?
    }
}

impl Scope<'_> {
    /// Its index, which from then on also speeds up each look-up.
    pub(super) fn name_index(&self) -> &NameIndex {
        self.vars.name_index.get_or_init(|| self.shared_name_index())
    }

    fn shared_name_index(&self) -> Rc<NameIndex> {
        if !self.vars.underlay.is_null() {
            return Rc::new(NameIndex::new(self));
        }
        let mut known = self.resolver.name_indexes.borrow_mut();
        let builtin_count = self.builtin_names().count();
        if let Some(index) =
            known.iter().rfind(|index| index.fits(&self.vars.layers, builtin_count))
        {
            return index.clone();
        }
        if known.len() == MOST_INDEXES {
            known.remove(0);
        }
        known.push_mut(Rc::new(NameIndex::new(self))).clone()
    }

    /// The highest definition, if it doesn't merge with those below it.
    #[inline]
    pub(super) fn sole_winner(&self, winner: Winner) -> Option<&Value> {
        let layer = self.vars.layers.get(winner.layer)?;
        layer.vars.value_at(winner.entry).filter(|value| self.replaces_without_rules(layer, value))
    }
}
