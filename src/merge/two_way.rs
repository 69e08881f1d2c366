//! Merging a patch over a base, by the rules.

use arcstr::ArcStr;
use foldhash::{HashMap, HashMapExt, HashSet};

use super::directive::{self, Action, ListPatch};
use super::joined;
use super::keyed::{Identity, Matches, Table};
use super::place::Place;
use super::repeats::distinct;
use super::rules::{Order, Policy};
use crate::error::Result;
use crate::value::{Kind, Map, Value, python};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TwoWay {
    /// Carries the patch's directives out.
    Apply,
    /// The same for the lowest layer, whose keyed elements don't patch each other.
    Start,
    /// The base is a patch too, and so is the result: directives and deleting nulls stay.
    Stack,
}

impl TwoWay {
    /// `None` if the value is deleted, which it never is when stacking.
    pub fn merge(
        self,
        place: &Place,
        base: Option<&Value>,
        patch: &Value,
    ) -> Result<Option<Value>> {
        if matches!(patch.kind(), Kind::Failed(_)) {
            return Ok(Some(patch.clone()));
        }
        let action = directive::action(place, patch)?;
        if action == Action::Delete || (patch.is_null() && place.deletes_nulls()) {
            return Ok(self.deleted(patch));
        }
        if self == Self::Stack && base.map_or(Ok(false), |base| deletes(place, base))? {
            // What the earlier patch deleted must not show through the later one.
            return Ok(self.merge(place, None, patch)?.as_ref().map(directive::replacing));
        }
        if base.is_some_and(|base| !base.is_null())
            && !python::truthy(patch)
            && place.ignores_empty()
        {
            return Ok(base.cloned());
        }
        let (policy, base) = place.policy(base, patch)?;
        match patch.kind() {
            Kind::Map(changes) => match base.filter(|_| action == Action::Merge) {
                Some(base) if matches!(base.kind(), Kind::Failed(_)) => Ok(Some(base.clone())),
                base => self
                    .maps(place, base.filter(|base| base.as_map().is_some()), patch, changes)
                    .map(Some),
            },
            Kind::List(_) => self.lists(place, policy, base, patch),
            _ => Ok(Some(patch.clone())),
        }
    }

    fn deleted(self, patch: &Value) -> Option<Value> {
        (self == Self::Stack).then(|| patch.clone())
    }

    fn maps(
        self,
        place: &Place,
        base: Option<&Value>,
        patch: &Value,
        changes: &Map,
    ) -> Result<Value> {
        let mut merged = base.and_then(Value::as_map).cloned().unwrap_or_default();
        let mut deleted = Map::new();
        for (key, change) in changes.iter() {
            if directive::is_directive_key(key) {
                merged.extend(
                    (self == Self::Stack && change.as_str() != Some("merge"))
                        .then_some((key, change)),
                );
                continue;
            }
            let here = place.key(key).within(patch);
            match self.merge(&here, merged.get_key(key), change)? {
                Some(item) => merged.insert(key, item),
                None => deleted.insert(key, Value::NULL),
            };
        }
        if !deleted.is_empty() {
            merged.retain(|key, _| deleted.get_key(key).is_none());
        }
        Ok(joined(merged, base, patch))
    }

    fn lists(
        self,
        place: &Place,
        policy: &Policy,
        base: Option<&Value>,
        patch: &Value,
    ) -> Result<Option<Value>> {
        let above = ListPatch::read(place, patch)?;
        if above.action == Action::Delete {
            return Ok(self.deleted(patch));
        }
        let base = base.filter(|base| above.action == Action::Merge && base.as_list().is_some());
        let keyed = matches!(policy, Policy::Keyed(..));
        if base.is_some() || policy.merges_lists() {
            above.refuse_misfits(place, policy.merges_lists() && !keyed, keyed)?;
        }
        let base = base.filter(|_| policy.merges_lists());
        let list = base.unwrap_or(const { &Value::NULL });
        let below = if self == Self::Stack {
            ListPatch::read(place, list)?
        } else {
            ListPatch::plain(list)
        };
        let added = || match self {
            Self::Stack => Ok(above.content().map(|element| element.value.clone()).collect()),
            _ => directive::strip_elements(place, patch, &above),
        };
        let inherited = below
            .content()
            .map(|element| element.value)
            .filter(|item| !above.removed.contains(item));
        let mut merged = match policy {
            Policy::Deep | Policy::Replace => added()?,
            Policy::Union(_) if patch.children().next().is_none() => inherited.cloned().collect(),
            Policy::Join(Order::Append) => inherited.cloned().chain(added()?).collect(),
            Policy::Join(Order::Prepend) => {
                added()?.into_iter().chain(inherited.cloned()).collect()
            }
            Policy::Union(Order::Append) => {
                distinct(&inherited.chain(&added()?).collect::<Vec<_>>())
            }
            Policy::Union(Order::Prepend) => {
                distinct(&added()?.iter().chain(inherited).collect::<Vec<_>>())
            }
            Policy::Keyed(keys, order) => {
                self.keyed(place, keys, *order, (list, &below), (patch, &above))?
            }
        };
        if self == Self::Stack {
            // They go first, so that an element that was deleted and then added comes out new.
            merged.splice(..0, distinct(&[&below.directives[..], &above.directives].concat()));
        }
        Ok(Some(joined(merged, base, patch)))
    }

    fn keyed<'v>(
        self,
        place: &Place,
        keys: &'v [ArcStr],
        order: Order,
        (base, below): (&'v Value, &ListPatch<'v>),
        (patch, above): (&'v Value, &ListPatch<'v>),
    ) -> Result<Vec<Value>> {
        let (below, above) =
            (Table::below(place, keys, base, below)?, Table::above(place, keys, patch, above)?);
        let (matches, twins) = (Matches::new(&above, &below), above.first_twins());
        // The base's elements, then the new ones. A deleted element leaves its slot empty.
        let mut slots: Vec<Option<Value>> =
            below.elements.iter().map(|element| Some(element.value.clone())).collect();
        let mut new_slots: Vec<Option<usize>> = vec![None; twins.len()];
        // The keys that elements have gained from this patch, which a later element must not contradict.
        let mut gained: HashMap<usize, HashSet<Identity>> = HashMap::new();
        let mut named = Vec::with_capacity(above.elements.len());
        for (position, element) in above.elements.iter().enumerate() {
            let identity = above.identity(position);
            let agrees = |slot: &usize| {
                gained.get(slot).is_none_or(|it| it.iter().all(|it| it.agrees_with(identity)))
            };
            let inherited =
                matches.of(place, position)?.filter(agrees).filter(|slot| slots[*slot].is_some());
            if let Some(slot) = inherited.filter(|slot| below.identity(*slot) != identity) {
                gained.entry(slot).or_default().insert(identity);
            }
            let known = inherited
                .or_else(|| new_slots[twins[position]].filter(|slot| slots[*slot].is_some()));
            if element.deletes {
                known.into_iter().for_each(|slot| slots[slot] = None);
                continue;
            }
            let slot = known.unwrap_or(slots.len());
            if known.is_none() {
                slots.push(None);
                new_slots[twins[position]] = (self != Self::Start).then_some(slot);
            }
            slots[slot] = self.merge(
                &place.element(element.index).within(patch),
                slots[slot].as_ref(),
                element.value,
            )?;
            named.push(slot);
        }
        let mut merged = Vec::with_capacity(slots.len());
        if order == Order::Prepend {
            merged.extend(named.into_iter().filter_map(|slot| slots[slot].take()));
        }
        merged.extend(slots.into_iter().flatten());
        Ok(merged)
    }
}

/// Whether `patch` deletes the value that it is merged over.
pub(super) fn deletes(place: &Place, patch: &Value) -> Result<bool> {
    Ok(match patch.kind() {
        Kind::Null => place.deletes_nulls(),
        Kind::List(_) => ListPatch::read(place, patch)?.action == Action::Delete,
        _ => directive::action(place, patch)? == Action::Delete,
    })
}
