//! Merging a new document into a live one, given the one that was applied before.

use std::cell::LazyCell;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::cursor::MergeCursor;
use super::directive::{self, Action, ListPatch};
use super::keyed::{KeyedList, Matches};
use super::merged_container;
use super::repeats::{distinct_among, first_positions};
use super::rules::Policy;
use crate::error::Result;
use crate::value::{Kind, Map, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ThreeWay {
    /// Carries the new document's directives out.
    Apply,
    /// All three are patches, and so is the result: directives stay.
    Stack,
    /// Directives are data.
    Plain,
}

/// An element that the new list asks for.
struct Wanted {
    value: Value,
    live_position: Option<usize>,
}

impl ThreeWay {
    /// `None` if the value is deleted.
    pub fn merge(
        self,
        cursor: &MergeCursor,
        old: Option<&Value>,
        mut live: Option<&Value>,
        new: &Value,
    ) -> Result<Option<Value>> {
        if new.is_null() {
            return Ok(None);
        }
        let in_object = cursor.in_object(live, new);
        let cursor = in_object.as_ref().unwrap_or(cursor);

        if self != Self::Plain {
            if directive::deletes(cursor, new)? {
                return Ok(if self == Self::Stack { Some(new.clone()) } else { None });
            }
            let live_deletes = match live {
                Some(live) if self == Self::Stack => directive::deletes(cursor, live)?,
                _ => false,
            };
            if live_deletes || directive::action(cursor, new)? == Action::Replace {
                live = None;
            }
        }

        let (policy, live) = cursor.policy(live, new)?;
        let merged = match new.kind() {
            Kind::Map(_) => {
                self.maps(cursor, old, live.filter(|live| live.as_map().is_some()), new)?
            }
            Kind::List(_) if self != Self::Plain => self.lists(cursor, policy, old, live, new)?,
            _ => new.clone(),
        };
        Ok(Some(merged))
    }

    fn maps(
        self,
        cursor: &MergeCursor,
        old: Option<&Value>,
        live: Option<&Value>,
        new: &Value,
    ) -> Result<Value> {
        fn entry<'v>(map: Option<&'v Value>, key: &Value) -> Option<&'v Value> {
            map?.as_map()?.get_key(key)
        }
        let mut changes = Map::new();
        for (key, item) in new.as_map().into_iter().flat_map(Map::iter) {
            if self == Self::Apply && directive::is_directive_key(key) {
                continue;
            }
            let here = cursor.key(key).within(new).within(old.unwrap_or(new));
            if let Some(merged) = self.merge(&here, entry(old, key), entry(live, key), item)? {
                changes.insert(key, merged);
            }
        }
        let is_only_live =
            |key: &Value| entry(old, key).is_none() && entry(Some(new), key).is_none();
        let mut merged = live.and_then(Value::as_map).cloned().unwrap_or_default();
        merged.retain(|key, _| changes.get_key(key).is_some() || is_only_live(key));
        merged.extend(changes.iter());
        Ok(merged_container(merged, live, new))
    }

    fn lists(
        self,
        cursor: &MergeCursor,
        policy: &Policy,
        old: Option<&Value>,
        live: Option<&Value>,
        new: &Value,
    ) -> Result<Value> {
        let wanted = ListPatch::read(cursor, new)?;
        let live = wanted.inherited(cursor, policy, live)?;
        let old = old.filter(|old| old.as_list().is_some());
        let recorded = ListPatch::read(cursor, old.unwrap_or(const { &Value::NULL }))?;
        let present = ListPatch::read(cursor, live.unwrap_or(const { &Value::NULL }))?;

        let added = || match self {
            Self::Stack => Ok(wanted.values().cloned().collect()),
            _ => wanted.stripped(cursor),
        };
        let old_items: Vec<&Value> = recorded.values().collect();
        let live_items: Vec<&Value> =
            present.values().filter(|item| !wanted.removed.contains(item)).collect();
        let mut merged = match policy {
            Policy::Deep | Policy::Replace => added()?,
            Policy::Join(order) => {
                let added = added()?;
                order.join(only_live(&old_items, &live_items, &added), added)
            }
            Policy::Union(_) => union(&old_items, &live_items, &Vec::from_iter(&added()?)),
            Policy::Keyed(keys, _) => self.keyed(
                cursor,
                &KeyedList::base(cursor, keys, &recorded)?,
                &KeyedList::base(cursor, keys, &present)?,
                &KeyedList::patch(cursor, keys, &wanted)?,
            )?,
        };
        if self == Self::Stack {
            let directives = union(&recorded.directives, &present.directives, &wanted.directives);
            merged.splice(..0, directives);
        }
        Ok(merged_container(merged, live, new))
    }

    fn keyed<'t>(
        self,
        cursor: &MergeCursor,
        old: &'t KeyedList<'t>,
        live: &'t KeyedList<'t>,
        new: &'t KeyedList<'t>,
    ) -> Result<Vec<Value>> {
        let mut survives = vec![true; live.elements.len()];
        let live_positions = pair_with_live(cursor, new, live, &mut survives)?;

        let in_old = Matches::new(new, old);
        let mut is_still_wanted = vec![false; old.elements.len()];
        let mut wanted = Vec::with_capacity(new.elements.len());
        for (position, element) in new.elements.iter().enumerate() {
            if element.deletes {
                continue;
            }
            let (old_position, live_position) =
                (in_old.of(cursor, position)?, live_positions[position]);
            if let Some(at) = old_position {
                is_still_wanted[at] = true;
            }
            let old_value = old_position.map(|at| old.elements[at].value);
            let live_value = live_position.map(|at| live.elements[at].value);
            let here = cursor.element(element.index).within(new.list).within(old.list);
            if let Some(value) = self.merge(&here, old_value, live_value, element.value)? {
                wanted.push(Wanted { value, live_position });
            }
        }

        // What the old list had and the new one lacks is deleted.
        let old_in_live = LazyCell::new(|| Matches::new(old, live));
        for dropped in (0..old.elements.len()).filter(|at| !is_still_wanted[*at]) {
            if let Some(at) = old_in_live.of(cursor, dropped)? {
                survives[at] = false;
            }
        }
        let survivors = live.elements.iter().enumerate().filter(|(at, _)| survives[*at]);
        Ok(interleave(wanted, survivors.map(|(at, element)| (element.value.clone(), at))))
    }
}

/// For each new element, the position of the live one that it updates or deletes, which is then no
/// longer `free`. A live element goes to one new element only, and an exact match has the first
/// claim.
fn pair_with_live<'t>(
    cursor: &MergeCursor,
    new: &'t KeyedList<'t>,
    live: &'t KeyedList<'t>,
    free: &mut [bool],
) -> Result<Vec<Option<usize>>> {
    let in_live = Matches::new(new, live);
    let mut identities = HashSet::with_capacity(new.elements.len());
    let mut positions = Vec::with_capacity(new.elements.len());
    for (position, element) in new.elements.iter().enumerate() {
        if !element.deletes && !identities.insert(new.identity(position)) {
            return Err(new.error(cursor, position, "is ambiguous: the list holds it twice"));
        }
        positions.push(in_live.of(cursor, position)?);
    }
    for (position, found) in positions.iter_mut().enumerate() {
        let Some(at) = *found else { continue };
        let is_exact = live.identity(at) == new.identity(position);
        if free[at] && (is_exact || !identities.contains(&live.identity(at))) {
            free[at] = false;
        } else {
            *found = None;
        }
    }
    Ok(positions)
}

fn union(old: &[&Value], live: &[&Value], new: &[&Value]) -> Vec<Value> {
    // With the live items in front, an item's first equal is its live position, if it has one.
    let all = [live, new, old].concat();
    let firsts = first_positions(&all);
    let mut is_new_or_old = vec![false; all.len()];
    for &first in &firsts[live.len()..] {
        is_new_or_old[first] = true;
    }
    let new_items = distinct_among(&all, &firsts, live.len()..live.len() + new.len());
    let wanted = new_items.map(|(value, first)| Wanted {
        value,
        live_position: if first < live.len() { Some(first) } else { None },
    });
    let live_items = distinct_among(&all, &firsts, 0..live.len());
    interleave(wanted, live_items.filter(|(_, first)| !is_new_or_old[*first]))
}

/// What others added to a list that may hold repeats: the live items beyond those that `old` or
/// `new` account for.
fn only_live(old: &[&Value], live: &[&Value], new: &[Value]) -> Vec<Value> {
    #[derive(Default)]
    struct Counts {
        old: usize,
        live: usize,
        new: usize,
    }
    let mut counts: HashMap<&Value, Counts> = HashMap::new();
    for item in old {
        counts.entry(item).or_default().old += 1;
    }
    for item in new {
        counts.entry(item).or_default().new += 1;
    }
    let mut kept = Vec::new();
    for &item in live {
        let count = counts.entry(item).or_default();
        count.live += 1;
        if count.live > count.old.max(count.new) {
            kept.push(item.clone());
        }
    }
    kept
}

/// The new order, with each survivor before the first wanted element that followed it in the live
/// list, or else last. Survivors come with their live positions.
fn interleave(
    wanted: impl IntoIterator<Item = Wanted>,
    survivors: impl Iterator<Item = (Value, usize)>,
) -> Vec<Value> {
    let mut survivors = survivors.peekable();
    let mut merged = Vec::new();
    for Wanted { value, live_position } in wanted {
        if let Some(position) = live_position {
            while let Some((survivor, _)) = survivors.next_if(|(_, at)| *at < position) {
                merged.push(survivor);
            }
        }
        merged.push(value);
    }
    merged.extend(survivors.map(|(survivor, _)| survivor));
    merged
}
