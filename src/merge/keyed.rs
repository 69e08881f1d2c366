//! Finding the element of a keyed list that another element names, in constant time.

use std::collections::hash_map::Entry;
use std::hash::{Hash, Hasher};

use arcstr::ArcStr;
use foldhash::{HashMap, HashMapExt};

use super::directive::{Element, ListPatch};
use super::place::{Place, sort};
use crate::error::{Error, Result};
use crate::value::Value;

/// The values of an element's keys. A key that is absent or null is missing.
#[derive(Clone, Copy)]
pub(super) struct Identity<'t> {
    values: &'t [Option<&'t Value>],
    /// One bit for each key that counts, the first key lowest.
    present: u16,
}

impl<'t> Identity<'t> {
    fn keys(self) -> impl Iterator<Item = (usize, &'t Value)> {
        let counted = self.values.iter().enumerate().filter(move |(bit, _)| self.present >> bit & 1 == 1);
        counted.filter_map(|(bit, value)| Some((bit, (*value)?)))
    }

    fn only(self, keys: u16) -> Self {
        Self { present: self.present & keys, ..self }
    }

    /// Whether each key is equal or missing on one side.
    pub fn agrees_with(self, other: Self) -> bool {
        self.only(other.present) == other.only(self.present)
    }
}

impl PartialEq for Identity<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.keys().eq(other.keys())
    }
}

impl Eq for Identity<'_> {}

impl Hash for Identity<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.keys().for_each(|(_, value)| value.hash(state));
    }
}

/// The elements of one keyed list, and their identities.
pub(super) struct Table<'v> {
    pub list: &'v Value,
    pub elements: Vec<Element<'v>>,
    keys: &'v [ArcStr],
    /// One row of `keys.len()` values for each element.
    values: Vec<Option<&'v Value>>,
}

impl<'v> Table<'v> {
    /// The list below, where an element without the first key matches nothing and survives.
    pub fn below(place: &Place, keys: &'v [ArcStr], list: &'v Value, read: &ListPatch<'v>) -> Result<Self> {
        Self::new(place, keys, list, read.content().collect(), false)
    }

    /// A patch, where each element must say which one it means.
    pub fn above(place: &Place, keys: &'v [ArcStr], list: &'v Value, read: &ListPatch<'v>) -> Result<Self> {
        Self::new(place, keys, list, read.elements.clone(), true)
    }

    fn new(
        place: &Place,
        keys: &'v [ArcStr],
        list: &'v Value,
        elements: Vec<Element<'v>>,
        strict: bool,
    ) -> Result<Self> {
        static NAME: [ArcStr; 1] = [arcstr::literal!("name")];
        let (inferred, keys) = (keys.is_empty(), if keys.is_empty() { &NAME } else { keys });
        let mut values = Vec::with_capacity(elements.len() * keys.len());
        for element in &elements {
            let refuse = |message: String| place.element(element.index).error(element.value, message).at(list.origin());
            let Some(map) = element.value.defined()?.as_map() else {
                return Err(refuse(format!(
                    "the keyed rule needs a list of maps, but this is {}",
                    sort(element.value)
                )));
            };
            for (position, key) in keys.iter().enumerate() {
                let value = map.get(key).filter(|value| !value.is_null()).map(Value::wholly_defined).transpose()?;
                if value.is_none() && inferred {
                    let error = refuse("no key can be inferred, since this element has no 'name'".to_owned());
                    return Err(error.with_hint("give the rule its keys"));
                } else if value.is_none() && position == 0 && strict {
                    return Err(refuse(format!("this element lacks the key '{key}'")));
                }
                values.push(value);
            }
        }
        Ok(Self { list, elements, keys, values })
    }

    pub fn identity(&self, position: usize) -> Identity<'_> {
        let values = &self.values[position * self.keys.len()..][..self.keys.len()];
        let present = values.iter().rev().fold(0, |bits, value| bits << 1 | u16::from(value.is_some()));
        Identity { values, present }
    }

    /// An error about an element, which it names by its keys.
    pub fn error(&self, place: &Place, position: usize, problem: &str) -> Error {
        let Element { index, value, .. } = self.elements[position];
        let here = place.element(index).within(self.list);
        let keys =
            self.identity(position).keys().map(|(bit, key)| format!("{} {}", self.keys[bit], here.quote(value, key)));
        let name = keys.collect::<Vec<_>>().join(" and ");
        here.error(value, format!("the element with {name} {problem}")).at(self.list.origin())
    }
}

/// The first two elements that share some keys.
type Holders = (usize, Option<usize>);

/// Looks up the elements of a [`Table`].
pub(super) struct Index<'t> {
    table: &'t Table<'t>,
    groups: Vec<Group<'t>>,
}

/// The elements that have the same keys present. A look-up compares the keys that both sides have, so there is
/// one hash table for each set of keys that has been asked for.
struct Group<'t> {
    present: u16,
    members: Vec<usize>,
    by_shared_keys: HashMap<u16, HashMap<Identity<'t>, Holders>>,
}

impl<'t> Index<'t> {
    pub fn new(table: &'t Table<'t>) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        for position in 0..table.elements.len() {
            let present = table.identity(position).present;
            match groups.iter_mut().find(|group| group.present == present) {
                Some(group) => group.members.push(position),
                None => groups.push(Group { present, members: vec![position], by_shared_keys: HashMap::new() }),
            }
        }
        groups.retain(|group| group.present & 1 == 1);
        Self { table, groups }
    }

    /// The element that best matches one of `asker`: the fewer keys are missing on one side, the better.
    pub fn find(&mut self, place: &Place, asker: &'t Table<'t>, position: usize) -> Result<Option<usize>> {
        let (table, wanted) = (self.table, asker.identity(position));
        let mut best: Option<(u32, Holders)> = None;
        for group in &mut self.groups {
            let shared = group.present & wanted.present;
            let holders = group.by_shared_keys.entry(shared).or_insert_with(|| holders(table, &group.members, shared));
            let Some(&found) = holders.get(&wanted.only(shared)) else { continue };
            let missing = (group.present ^ wanted.present).count_ones();
            best = match best {
                Some((fewest, _)) if fewest < missing => best,
                Some((fewest, (first, _))) if fewest == missing => Some((fewest, (first, Some(found.0)))),
                _ => Some((missing, found)),
            };
        }
        let Some((_, (first, Some(second)))) = best else { return Ok(best.map(|(_, (only, _))| only)) };
        let [first, second] = [first, second].map(|rival| match table.elements[rival] {
            Element { value, index, .. } if value.origin().is_known() => format!("[{index}] ({})", value.origin()),
            Element { index, .. } => format!("[{index}]"),
        });
        Err(asker.error(place, position, &format!("is ambiguous: it matches {first} and {second} equally well")))
    }
}

fn holders<'t>(table: &'t Table<'t>, members: &[usize], shared: u16) -> HashMap<Identity<'t>, Holders> {
    let mut holders = HashMap::with_capacity(members.len());
    for &member in members {
        match holders.entry(table.identity(member).only(shared)) {
            Entry::Vacant(vacant) => drop(vacant.insert((member, None))),
            Entry::Occupied(mut held) => drop(held.get_mut().1.get_or_insert(member)),
        }
    }
    holders
}
