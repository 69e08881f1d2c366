//! Finding the element of a keyed list that another element names, in time linear in both lists.

use std::hash::{Hash, Hasher};

use arcstr::ArcStr;
use indexmap::IndexMap;

use super::directive::{Element, ListPatch};
use super::place::{Place, sort};
use super::repeats::first_positions;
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
        let counted =
            self.values.iter().enumerate().filter(move |(bit, _)| self.present >> bit & 1 == 1);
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
    pub fn below(
        place: &Place,
        keys: &'v [ArcStr],
        list: &'v Value,
        read: &ListPatch<'v>,
    ) -> Result<Self> {
        Self::new(place, keys, list, read.content().collect(), false)
    }

    /// A patch, where each element must say which one it means.
    pub fn above(
        place: &Place,
        keys: &'v [ArcStr],
        list: &'v Value,
        read: &ListPatch<'v>,
    ) -> Result<Self> {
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
            let refuse = |message: String| {
                place.element(element.index).error(element.value, message).at(list.origin())
            };
            let Some(map) = element.value.defined()?.as_map() else {
                return Err(refuse(format!(
                    "the keyed rule needs a list of maps, but this is {}",
                    sort(element.value)
                )));
            };
            for (position, key) in keys.iter().enumerate() {
                let value = map
                    .get(key)
                    .filter(|value| !value.is_null())
                    .map(Value::wholly_defined)
                    .transpose()?;
                if value.is_none() && inferred {
                    let error = refuse(
                        "no key can be inferred, since this element has no 'name'".to_owned(),
                    );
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
        let present =
            values.iter().rev().fold(0, |bits, value| bits << 1 | u16::from(value.is_some()));
        Identity { values, present }
    }

    /// The positions of the elements that have the first key, by the keys that they have.
    fn groups(&self) -> IndexMap<u16, Vec<usize>, foldhash::fast::RandomState> {
        let mut groups = IndexMap::<_, Vec<_>, _>::default();
        (0..self.elements.len())
            .for_each(|at| groups.entry(self.identity(at).present).or_default().push(at));
        groups.retain(|present, _| present & 1 == 1);
        groups
    }

    /// For each element, the position of the first with the same identity.
    pub fn first_twins(&self) -> Vec<usize> {
        first_positions(&(0..self.elements.len()).map(|at| self.identity(at)).collect::<Vec<_>>())
    }

    /// An error about an element, which it names by its keys.
    pub fn error(&self, place: &Place, position: usize, problem: &str) -> Error {
        let Element { index, value, .. } = self.elements[position];
        let here = place.element(index).within(self.list);
        let keys = self
            .identity(position)
            .keys()
            .map(|(bit, key)| format!("{} {}", self.keys[bit], here.quote(value, key)));
        let name = keys.collect::<Vec<_>>().join(" and ");
        here.error(value, format!("the element with {name} {problem}")).at(self.list.origin())
    }
}

/// The first two elements that share some keys.
type Holders = (usize, Option<usize>);

/// For each element of one [`Table`], the element of another that it names.
pub(super) struct Matches<'t> {
    asker: &'t Table<'t>,
    table: &'t Table<'t>,
    /// Each with the number of keys that are missing on one side. The fewer, the better.
    best: Vec<Option<(u32, Holders)>>,
}

impl<'t> Matches<'t> {
    pub fn new(asker: &'t Table<'t>, table: &'t Table<'t>) -> Self {
        let (mut best, asking_groups) = (vec![None; asker.elements.len()], asker.groups());
        for (present, members) in table.groups() {
            for (wanted, asking) in &asking_groups {
                // Only the keys that both sides have are compared.
                let sides = [(table, &members), (asker, asking)];
                let identities = sides
                    .into_iter()
                    .flat_map(|(side, group)| group.iter().map(|at| side.identity(*at)));
                let firsts = first_positions(
                    &identities.map(|it| it.only(present & wanted)).collect::<Vec<_>>(),
                );
                let (of_members, of_asking) = firsts.split_at(members.len());
                let mut seconds = vec![None; members.len()];
                for (at, first) in of_members.iter().enumerate().filter(|(at, first)| at != *first)
                {
                    seconds[*first].get_or_insert(members[at]);
                }
                let missing = (present ^ wanted).count_ones();
                for (&position, &first) in
                    asking.iter().zip(of_asking).filter(|(_, first)| **first < members.len())
                {
                    best[position] = match best[position] {
                        Some((fewest, _)) if fewest < missing => continue,
                        Some((fewest, (rival, _))) if fewest == missing => {
                            Some((fewest, (rival, Some(members[first]))))
                        }
                        _ => Some((missing, (members[first], seconds[first]))),
                    };
                }
            }
        }
        Self { asker, table, best }
    }

    /// The position of the element that the asker's element at `position` names.
    pub fn of(&self, place: &Place, position: usize) -> Result<Option<usize>> {
        let best = self.best[position].map(|(_, holders)| holders);
        let Some((first, Some(second))) = best else { return Ok(best.map(|(only, _)| only)) };
        let [first, second] = [first, second].map(|rival| match self.table.elements[rival] {
            Element { value, index, .. } if value.origin().is_known() => {
                format!("[{index}] ({})", value.origin())
            }
            Element { index, .. } => format!("[{index}]"),
        });
        Err(self.asker.error(
            place,
            position,
            &format!("is ambiguous: it matches {first} and {second} equally well"),
        ))
    }
}
