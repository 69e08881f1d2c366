//! Where each of a host's names is defined. Hosts whose layers have the same names share one outline.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::Scope;
use crate::layer::{Layer, Rank};
use crate::value::{Map, Value};

/// How many outlines a resolver remembers.
const MOST_OUTLINES: usize = 32;

pub(super) struct Outline {
    layers: Vec<(Rank, Arc<Map>)>,
    builtin_names: usize,
    /// Every name that the host lists.
    pub all: Names,
    own: OnceCell<Names>,
}

pub(super) struct Names {
    /// The names in alphabetical order, each with null for its value.
    pub blank: Map,
    /// One for each of those.
    pub places: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// The positions of the highest definition's layer and entry, unless a rule or a built-in variable has a say.
    highest: Option<(usize, usize)>,
    /// Whether the user's files or facts define it, and not kkvars alone.
    is_own: bool,
}

impl Outline {
    fn new(scope: &Scope) -> Self {
        let mut names = scope.names_as_defined();
        names.sort_unstable();
        let blank: Map = names.into_iter().map(|name| (name, Value::NULL)).collect();
        let mut places = vec![Place::default(); blank.len()];
        for (position, layer) in scope.vars.layers.iter().enumerate() {
            for (entry, key) in layer.vars.keys().enumerate() {
                if let Some(place) =
                    key.as_written().and_then(|name| places.get_mut(blank.position(name)?))
                {
                    *place = Place {
                        highest: Some((position, entry)),
                        is_own: place.is_own || layer.rank != Rank::Magic,
                    };
                }
            }
        }
        let rules = scope.snapshot().rules();
        for (name, place) in blank.names().zip(&mut places) {
            if rules.governs(name)
                || scope.may_be_builtin(name)
                || scope.vars.underlay.contains(name)
            {
                place.highest = None;
            }
        }
        let layers =
            scope.vars.layers.iter().map(|layer| (layer.rank, layer.vars.clone())).collect();
        Self {
            layers,
            builtin_names: scope.builtin_names().count(),
            all: Names { blank, places },
            own: OnceCell::new(),
        }
    }

    /// The names that a file, a fact or a write defines.
    pub fn own(&self) -> &Names {
        self.own.get_or_init(|| {
            let (blank, places) = self
                .all
                .blank
                .iter()
                .zip(&self.all.places)
                .filter(|(_, place)| place.is_own)
                .unzip();
            Names { blank, places }
        })
    }

    fn fits(&self, layers: &[Cow<Layer>], builtin_names: usize) -> bool {
        let is_alike = |((rank, vars), layer): (&(Rank, Arc<Map>), &Cow<Layer>)| {
            *rank == layer.rank
                && (Arc::ptr_eq(vars, &layer.vars) || vars.keys().eq(layer.vars.keys()))
        };
        self.builtin_names == builtin_names
            && self.layers.len() == layers.len()
            && self
                .layers
                .iter()
                .zip(layers)
                .all(|((_, vars), layer)| vars.len() == layer.vars.len())
            && self.layers.iter().zip(layers).all(is_alike)
    }

    pub fn place_of(&self, name: &str) -> Option<Place> {
        self.all.places.get(self.all.blank.position(name)?).copied()
    }
}

impl Scope<'_> {
    /// Its outline, which from then on also speeds up each look-up.
    pub(super) fn outline(&self) -> &Outline {
        self.vars.outline.get_or_init(|| {
            if !self.vars.underlay.is_empty() {
                return Rc::new(Outline::new(self));
            }
            let (mut known, builtin_names) =
                (self.resolver.outlines.borrow_mut(), self.builtin_names().count());
            known
                .iter()
                .rev()
                .find(|outline| outline.fits(&self.vars.layers, builtin_names))
                .cloned()
                .unwrap_or_else(|| {
                    if known.len() == MOST_OUTLINES {
                        known.remove(0);
                    }
                    known.push_mut(Rc::new(Outline::new(self))).clone()
                })
        })
    }

    /// The definition at `place`, if it wins alone.
    #[inline]
    pub(super) fn sole_winner(&self, place: Place) -> Option<&Value> {
        let (layer, entry) = place.highest?;
        let layer = self.vars.layers.get(layer)?;
        layer.vars.value_at(entry).filter(|value| self.replaces_without_rules(layer, value))
    }
}
