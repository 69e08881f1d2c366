//! Merging a patch over a base, by the rules.

use foldhash::{HashMap, HashMapExt, HashSet};

use super::cursor::MergeCursor;
use super::directive::{self, Action, ListPatch};
use super::keyed::{Identity, KeyedList, Matches};
use super::merged_container;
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
        cursor: &MergeCursor,
        base: Option<&Value>,
        patch: &Value,
    ) -> Result<Option<Value>> {
        if matches!(patch.kind(), Kind::Failed(_)) {
            return Ok(Some(patch.clone()));
        }
        let in_object = cursor.in_object(base, patch);
        let cursor = in_object.as_ref().unwrap_or(cursor);

        let action = directive::action(cursor, patch)?;
        if action == Action::Delete || (patch.is_null() && cursor.deletes_nulls()) {
            return Ok(self.deleted(patch));
        }
        if let Some(base) = base {
            if self == Self::Stack && directive::deletes(cursor, base)? {
                // What the earlier patch deleted must not show through the later one.
                return Ok(self.merge(cursor, None, patch)?.as_ref().map(directive::replacing));
            }
            if !base.is_null() && !python::truthy(patch) && cursor.ignores_empty() {
                return Ok(Some(base.clone()));
            }
        }

        let (policy, base) = cursor.policy(base, patch)?;
        match patch.kind() {
            Kind::Map(changes) => {
                let base = match base.map(Value::kind) {
                    _ if action != Action::Merge => None,
                    // It might have been a map, so the result is unknown too.
                    Some(Kind::Failed(_)) => return Ok(base.cloned()),
                    Some(Kind::Map(_)) => base,
                    _ => None,
                };
                Ok(Some(self.maps(cursor, base, patch, changes)?))
            }
            Kind::List(_) => self.lists(cursor, policy, base, patch),
            _ => Ok(Some(patch.clone())),
        }
    }

    fn deleted(self, patch: &Value) -> Option<Value> {
        if self == Self::Stack { Some(patch.clone()) } else { None }
    }

    fn maps(
        self,
        cursor: &MergeCursor,
        base: Option<&Value>,
        patch: &Value,
        changes: &Map,
    ) -> Result<Value> {
        let mut merged = base.and_then(Value::as_map).cloned().unwrap_or_default();
        // Removed together at the end, since each removal shifts the later keys.
        let mut deleted = Map::new();
        for (key, change) in changes.iter() {
            if directive::is_directive_key(key) {
                if self == Self::Stack && change.as_str() != Some("merge") {
                    merged.insert(key, change);
                }
                continue;
            }
            let here = cursor.key(key).within(patch);
            match self.merge(&here, merged.get_key(key), change)? {
                Some(item) => merged.insert(key, item),
                None => deleted.insert(key, Value::NULL),
            };
        }
        if !deleted.is_empty() {
            merged.retain(|key, _| deleted.get_key(key).is_none());
        }
        Ok(merged_container(merged, base, patch))
    }

    fn lists(
        self,
        cursor: &MergeCursor,
        policy: &Policy,
        base: Option<&Value>,
        patch: &Value,
    ) -> Result<Option<Value>> {
        let above = ListPatch::read(cursor, patch)?;
        if above.action == Action::Delete {
            return Ok(self.deleted(patch));
        }
        let base = above.inherited(cursor, policy, base)?;
        let base_list = base.unwrap_or(const { &Value::NULL });
        let below = match self {
            Self::Stack => ListPatch::read(cursor, base_list)?,
            _ => ListPatch::plain(base_list),
        };
        let added = || match self {
            Self::Stack => Ok(above.values().cloned().collect()),
            _ => above.stripped(cursor),
        };
        let inherited: Vec<&Value> = match policy {
            Policy::Join(_) | Policy::Union(_) => {
                below.values().filter(|item| !above.removed.contains(item)).collect()
            }
            _ => Vec::new(),
        };

        let mut merged = match policy {
            Policy::Deep | Policy::Replace => added()?,
            // An empty patch changes nothing, so the base keeps even its repeats.
            Policy::Union(_) if patch.children().next().is_none() => {
                inherited.into_iter().cloned().collect()
            }
            Policy::Join(order) => order.join(inherited.into_iter().cloned().collect(), added()?),
            Policy::Union(order) => distinct(&order.join(inherited, Vec::from_iter(&added()?))),
            Policy::Keyed(keys, order) => {
                let below = KeyedList::base(cursor, keys, &below)?;
                let above = KeyedList::patch(cursor, keys, &above)?;
                self.keyed(cursor, *order, &below, &above)?
            }
        };
        if self == Self::Stack {
            // They go first, so that an element that was deleted and then added comes out new.
            merged.splice(..0, distinct(&[&below.directives[..], &above.directives].concat()));
        }
        Ok(Some(merged_container(merged, base, patch)))
    }

    fn keyed<'t>(
        self,
        cursor: &MergeCursor,
        order: Order,
        base: &'t KeyedList<'t>,
        patch: &'t KeyedList<'t>,
    ) -> Result<Vec<Value>> {
        let matches = Matches::new(patch, base);
        let first_equals = patch.first_equals();
        let mut slots = Slots::new(base);
        // Where each of the patch's new elements went, for a later one with the same keys.
        let mut added: Vec<Option<usize>> = vec![None; patch.elements.len()];
        let mut in_patch_order = Vec::with_capacity(patch.elements.len());

        for (position, element) in patch.elements.iter().enumerate() {
            let first_equal = first_equals[position];
            let known = match matches.of(cursor, position)? {
                Some(slot) if slots.claim(slot, patch.identity(position)) => Some(slot),
                _ => added[first_equal].filter(|slot| slots.values[*slot].is_some()),
            };
            let slot = match known {
                Some(slot) if element.deletes => {
                    slots.values[slot] = None;
                    continue;
                }
                None if element.deletes => continue,
                Some(slot) => slot,
                None => {
                    let slot = slots.values.len();
                    slots.values.push(None);
                    if self != Self::Start {
                        added[first_equal] = Some(slot);
                    }
                    slot
                }
            };
            let here = cursor.element(element.index).within(patch.list);
            slots.values[slot] = self.merge(&here, slots.values[slot].as_ref(), element.value)?;
            in_patch_order.push(slot);
        }

        let mut merged = Vec::with_capacity(slots.values.len());
        if order == Order::Prepend {
            // Once a second key is in use, kustomize moves only the new elements to the front.
            if base.uses_later_keys() || patch.uses_later_keys() {
                in_patch_order.retain(|slot| *slot >= base.elements.len());
            }
            for slot in in_patch_order {
                merged.extend(slots.values[slot].take());
            }
        }
        merged.extend(slots.values.into_iter().flatten());
        Ok(merged)
    }
}

/// A keyed list while it is being patched.
struct Slots<'t> {
    base: &'t KeyedList<'t>,
    /// The base's elements, then the new ones. A deleted element leaves its slot empty.
    values: Vec<Option<Value>>,
    /// The keys that the base's elements have gained from this patch.
    gained: HashMap<usize, HashSet<Identity<'t>>>,
}

impl<'t> Slots<'t> {
    fn new(base: &'t KeyedList<'t>) -> Self {
        let values = base.elements.iter().map(|element| Some(element.value.clone())).collect();
        Self { base, values, gained: HashMap::new() }
    }

    /// Lets an element with this `identity` patch the base's at `slot`, unless that was deleted, or
    /// has since gained a key that differs: port 53 can become TCP or UDP, but not both.
    fn claim(&mut self, slot: usize, identity: Identity<'t>) -> bool {
        let mut gained = self.gained.get(&slot).into_iter().flatten();
        if self.values[slot].is_none() || !gained.all(|keys| keys.agrees_with(identity)) {
            return false;
        }
        if self.base.identity(slot) != identity {
            self.gained.entry(slot).or_default().insert(identity);
        }
        true
    }
}
