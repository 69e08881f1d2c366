//! Merging a new document into a live one, given the one that was applied before.

use std::cell::LazyCell;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::directive::{self, Action, ListPatch};
use super::joined;
use super::keyed::{Matches, Table};
use super::place::Place;
use super::repeats::{distinct_among, first_positions};
use super::rules::{Order, Policy};
use super::two_way::deletes;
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

/// An element of a merged list, and its position in the live one.
type Placed = (Value, Option<usize>);

impl ThreeWay {
    /// `None` if the value is deleted.
    pub fn merge(
        self,
        place: &Place,
        old: Option<&Value>,
        live: Option<&Value>,
        new: &Value,
    ) -> Result<Option<Value>> {
        if new.is_null() {
            return Ok(None);
        }
        let mut live = live;
        if self != Self::Plain {
            if deletes(place, new)? {
                return Ok((self == Self::Stack).then(|| new.clone()));
            }
            let live_deletes =
                self == Self::Stack && live.map_or(Ok(false), |live| deletes(place, live))?;
            if live_deletes || directive::action(place, new)? == Action::Replace {
                live = None;
            }
        }
        let (policy, live) = place.policy(live, new)?;
        match new.kind() {
            Kind::Map(_) => {
                self.maps(place, old, live.filter(|live| live.as_map().is_some()), new).map(Some)
            }
            Kind::List(_) if self != Self::Plain => {
                let [old, live] =
                    [old, live].map(|side| side.filter(|side| side.as_list().is_some()));
                self.lists(place, policy, old, live, new).map(Some)
            }
            _ => Ok(Some(new.clone())),
        }
    }

    fn maps(
        self,
        place: &Place,
        old: Option<&Value>,
        live: Option<&Value>,
        new: &Value,
    ) -> Result<Value> {
        fn entry<'v>(map: Option<&'v Value>, key: &Value) -> Option<&'v Value> {
            map?.as_map()?.get_key(key)
        }
        let mut changes = Map::new();
        for (key, item) in new.as_map().into_iter().flat_map(Map::iter) {
            if self != Self::Apply || !directive::is_directive_key(key) {
                let here = place.key(key).within(new).within(old.unwrap_or(new));
                let merged = self.merge(&here, entry(old, key), entry(live, key), item)?;
                changes.extend(merged.map(|item| (key, item)));
            }
        }
        let mut merged = live.and_then(Value::as_map).cloned().unwrap_or_default();
        merged.retain(|key, _| {
            changes.get_key(key).is_some() || entry(old, key).or(entry(Some(new), key)).is_none()
        });
        merged.extend(changes.iter());
        Ok(joined(merged, live, new))
    }

    fn lists(
        self,
        place: &Place,
        policy: &Policy,
        old: Option<&Value>,
        live: Option<&Value>,
        new: &Value,
    ) -> Result<Value> {
        let wanted = ListPatch::read(place, new)?;
        let live = live.filter(|_| wanted.action == Action::Merge);
        let keyed = matches!(policy, Policy::Keyed(..));
        if live.is_some() || policy.merges_lists() {
            wanted.refuse_misfits(place, policy.merges_lists() && !keyed, keyed)?;
        }
        let live = live.filter(|_| policy.merges_lists());
        let [old_list, live_list] = [old, live].map(|side| side.unwrap_or(const { &Value::NULL }));
        let (recorded, present) =
            (ListPatch::read(place, old_list)?, ListPatch::read(place, live_list)?);
        let added = || match self {
            Self::Stack => Ok(wanted.content().map(|element| element.value.clone()).collect()),
            _ => directive::strip_elements(place, new, &wanted),
        };
        let was: Vec<&Value> = recorded.content().map(|element| element.value).collect();
        let is: Vec<&Value> = present
            .content()
            .map(|it| it.value)
            .filter(|it| !wanted.removed.contains(it))
            .collect();
        let mut merged = match policy {
            Policy::Deep | Policy::Replace => added()?,
            Policy::Join(Order::Append) => {
                added().map(|added| [only_live(&was, &is, &added), added].concat())?
            }
            Policy::Join(Order::Prepend) => {
                added().map(|added| [added.clone(), only_live(&was, &is, &added)].concat())?
            }
            Policy::Union(_) => union(&was, &is, &added()?.iter().collect::<Vec<_>>()),
            Policy::Keyed(keys, _) => self.keyed(
                place,
                &Table::below(place, keys, old_list, &recorded)?,
                &Table::below(place, keys, live_list, &present)?,
                &Table::above(place, keys, new, &wanted)?,
            )?,
        };
        if self == Self::Stack {
            merged
                .splice(..0, union(&recorded.directives, &present.directives, &wanted.directives));
        }
        Ok(joined(merged, live, new))
    }

    fn keyed<'t>(
        self,
        place: &Place,
        old: &'t Table<'t>,
        live: &'t Table<'t>,
        new: &'t Table<'t>,
    ) -> Result<Vec<Value>> {
        let (in_old, in_live) = (Matches::new(new, old), Matches::new(new, live));
        let mut survives = vec![true; live.elements.len()];
        let mut still_wanted = vec![false; old.elements.len()];
        let mut seen = HashSet::with_capacity(new.elements.len());
        let mut found = Vec::with_capacity(new.elements.len());
        for (position, element) in new.elements.iter().enumerate() {
            if !element.deletes && !seen.insert(new.identity(position)) {
                return Err(new.error(place, position, "is ambiguous: the list holds it twice"));
            }
            found.push(in_live.of(place, position)?);
        }
        let mut wanted = Vec::with_capacity(new.elements.len());
        for ((position, element), found) in new.elements.iter().enumerate().zip(found) {
            // A live element goes to one new element only, and an exact match has the first claim.
            let is_claimed = |at: usize| {
                live.identity(at) != new.identity(position) && seen.contains(&live.identity(at))
            };
            let found = found.filter(|at| survives[*at] && !is_claimed(*at));
            found.into_iter().for_each(|at| survives[at] = false);
            if element.deletes {
                continue;
            }
            let recorded = in_old.of(place, position)?;
            recorded.into_iter().for_each(|at| still_wanted[at] = true);
            let (was, is) = (
                recorded.map(|at| old.elements[at].value),
                found.map(|at| live.elements[at].value),
            );
            let here = place.element(element.index).within(new.list).within(old.list);
            let merged = self.merge(&here, was, is, element.value)?;
            wanted.extend(merged.map(|merged| (merged, found)));
        }
        let old_in_live = LazyCell::new(|| Matches::new(old, live));
        for dropped in (0..old.elements.len()).filter(|at| !still_wanted[*at]) {
            old_in_live.of(place, dropped)?.into_iter().for_each(|at| survives[at] = false);
        }
        let survivors = live.elements.iter().enumerate().filter(|(at, _)| survives[*at]);
        Ok(interleave(wanted, survivors.map(|(at, element)| (element.value.clone(), at))))
    }
}

fn union(old: &[&Value], live: &[&Value], new: &[&Value]) -> Vec<Value> {
    let all = [live, new, old].concat();
    let firsts = first_positions(&all);
    let mut is_known = vec![false; all.len()];
    firsts[live.len()..].iter().for_each(|first| is_known[*first] = true);
    let wanted = distinct_among(&all, &firsts, live.len()..live.len() + new.len());
    let survivors = distinct_among(&all, &firsts, 0..live.len()).filter(|(_, at)| !is_known[*at]);
    interleave(wanted.map(|(item, at)| (item, (at < live.len()).then_some(at))), survivors)
}

/// What others added to a list that may hold repeats: the live items beyond those that `old` or `new` account for.
fn only_live(old: &[&Value], live: &[&Value], new: &[Value]) -> Vec<Value> {
    let mut counts: HashMap<&Value, [usize; 3]> = HashMap::new();
    old.iter().for_each(|item| counts.entry(item).or_default()[0] += 1);
    new.iter().for_each(|item| counts.entry(item).or_default()[1] += 1);
    let mut kept = Vec::new();
    for &item in live {
        let [in_old, in_new, seen] = counts.entry(item).or_default();
        *seen += 1;
        kept.extend((*seen > *in_old && *seen > *in_new).then(|| item.clone()));
    }
    kept
}

/// The new order, with each survivor before the first wanted element that followed it in the live list, or else last.
fn interleave(
    wanted: impl IntoIterator<Item = Placed>,
    survivors: impl Iterator<Item = (Value, usize)>,
) -> Vec<Value> {
    let mut survivors = survivors.peekable();
    let mut merged = Vec::new();
    for (element, position) in wanted {
        while let Some((survivor, _)) =
            survivors.next_if(|(_, at)| position.is_some_and(|position| *at < position))
        {
            merged.push(survivor);
        }
        merged.push(element);
    }
    merged.extend(survivors.map(|(survivor, _)| survivor));
    merged
}
