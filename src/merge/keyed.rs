//! Finding the element of a keyed list that another element names, in time linear in both lists.

use std::hash::{Hash, Hasher};

use arcstr::ArcStr;
use indexmap::IndexMap;

use super::cursor::{MergeCursor, described};
use super::directive::{Element, ListPatch};
use super::repeats::first_positions;
use super::rules::INFERRED_KEY;
use crate::error::{Error, Result};
use crate::value::Value;

/// One bit for each of a rule's keys, the first key lowest.
type KeySet = u16;
const FIRST_KEY: KeySet = 1;
pub(super) const MOST_KEYS: usize = KeySet::BITS as usize;

/// The values of an element's keys. A key that is absent or null is missing.
#[derive(Clone, Copy)]
pub(super) struct Identity<'t> {
    values: &'t [Option<&'t Value>],
    /// The keys that count.
    present: KeySet,
}

impl<'t> Identity<'t> {
    /// The number and the value of each key that counts.
    fn keys(self) -> impl Iterator<Item = (usize, &'t Value)> {
        self.values.iter().enumerate().filter_map(move |(number, value)| match value {
            Some(value) if self.present & (1 << number) != 0 => Some((number, *value)),
            _ => None,
        })
    }

    fn only(self, keys: KeySet) -> Self {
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
        for (_, value) in self.keys() {
            value.hash(state);
        }
    }
}

/// The elements of one keyed list, and their identities.
pub(super) struct KeyedList<'v> {
    pub list: &'v Value,
    pub elements: Vec<Element<'v>>,
    keys: &'v [ArcStr],
    /// One row of `keys.len()` values for each element.
    values: Vec<Option<&'v Value>>,
}

impl<'v> KeyedList<'v> {
    /// The list below, where an element without the first key matches nothing and survives.
    pub fn base(cursor: &MergeCursor, keys: &'v [ArcStr], read: &ListPatch<'v>) -> Result<Self> {
        Self::new(cursor, keys, read.list, read.content().collect(), false)
    }

    /// A patch, where each element must say which one it means.
    pub fn patch(cursor: &MergeCursor, keys: &'v [ArcStr], read: &ListPatch<'v>) -> Result<Self> {
        Self::new(cursor, keys, read.list, read.elements.clone(), true)
    }

    fn new(
        cursor: &MergeCursor,
        keys: &'v [ArcStr],
        list: &'v Value,
        elements: Vec<Element<'v>>,
        needs_first_key: bool,
    ) -> Result<Self> {
        static INFERRED_KEYS: [ArcStr; 1] = [INFERRED_KEY];
        let is_inferred = keys.is_empty();
        let keys = if is_inferred { &INFERRED_KEYS } else { keys };
        let mut values = Vec::with_capacity(elements.len() * keys.len());
        for element in &elements {
            let refusal = |message: &str| {
                cursor.element(element.index).error(element.value, message).at(list.origin())
            };
            let Some(map) = element.value.defined()?.as_map() else {
                let found = described(element.value);
                let message = format!("the keyed rule needs a list of maps, but this is {found}");
                return Err(refusal(&message));
            };
            for (number, key) in keys.iter().enumerate() {
                match map.get(key) {
                    Some(value) if !value.is_null() => values.push(Some(value.wholly_defined()?)),
                    _ if is_inferred => {
                        let message = "no key can be inferred, since this element has no 'name'";
                        return Err(refusal(message).with_hint("give the rule its keys"));
                    }
                    _ if number == 0 && needs_first_key => {
                        return Err(refusal(&format!("this element lacks the key '{key}'")));
                    }
                    _ => values.push(None),
                }
            }
        }
        Ok(Self { list, elements, keys, values })
    }

    pub fn identity(&self, position: usize) -> Identity<'_> {
        let values = &self.values[position * self.keys.len()..][..self.keys.len()];
        let mut present = 0;
        for (number, value) in values.iter().enumerate() {
            present |= KeySet::from(value.is_some()) << number;
        }
        Identity { values, present }
    }

    /// Whether any element has a key other than the first.
    pub fn uses_later_keys(&self) -> bool {
        self.keys.len() > 1
            && (0..self.elements.len()).any(|at| self.identity(at).present & !FIRST_KEY != 0)
    }

    /// The positions of the elements that have the first key, by the keys that they have.
    fn groups(&self) -> IndexMap<KeySet, Vec<usize>, foldhash::fast::RandomState> {
        let mut groups = IndexMap::<_, Vec<_>, _>::default();
        for position in 0..self.elements.len() {
            let present = self.identity(position).present;
            if present & FIRST_KEY != 0 {
                groups.entry(present).or_default().push(position);
            }
        }
        groups
    }

    /// For each element, the position of the first with the same identity.
    pub fn first_equals(&self) -> Vec<usize> {
        let identities: Vec<_> = (0..self.elements.len()).map(|at| self.identity(at)).collect();
        first_positions(&identities)
    }

    /// An error about an element, which it names by its keys.
    pub fn error(&self, cursor: &MergeCursor, position: usize, problem: &str) -> Error {
        let Element { index, value, .. } = self.elements[position];
        let here = cursor.element(index).within(self.list);
        let mut keys = Vec::new();
        for (number, key) in self.identity(position).keys() {
            keys.push(format!("{} {}", self.keys[number], here.quote(value, key)));
        }
        let name = keys.join(" and ");
        here.error(value, format!("the element with {name} {problem}")).at(self.list.origin())
    }

    /// Where an element is, for a message.
    fn place_of(&self, position: usize) -> String {
        let Element { index, value, .. } = self.elements[position];
        if value.origin().is_known() {
            format!("[{index}] ({})", value.origin())
        } else {
            format!("[{index}]")
        }
    }
}

/// The element that suits another best so far.
#[derive(Clone, Copy)]
struct Match {
    position: usize,
    /// How many keys only one of the two has. The fewer, the better.
    missing_keys: u32,
    /// Another element that suits as well.
    tie: Option<usize>,
}

/// For each element of one list, the element of another that it names.
pub(super) struct Matches<'t> {
    from: &'t KeyedList<'t>,
    to: &'t KeyedList<'t>,
    best: Vec<Option<Match>>,
}

impl<'t> Matches<'t> {
    pub fn new(from: &'t KeyedList<'t>, to: &'t KeyedList<'t>) -> Self {
        let mut matches = Self { from, to, best: vec![None; from.elements.len()] };
        let seeking_groups = from.groups();
        for (their_keys, candidates) in to.groups() {
            for (own_keys, seekers) in &seeking_groups {
                matches.compare(seekers, *own_keys, &candidates, their_keys);
            }
        }
        matches
    }

    /// Looks for each of the `seekers` among the `candidates`, by the keys that both groups have.
    fn compare(
        &mut self,
        seekers: &[usize],
        own_keys: KeySet,
        candidates: &[usize],
        their_keys: KeySet,
    ) {
        // With the candidates in front, a seeker's first equal is its match, if it has one.
        let shared = own_keys & their_keys;
        let mut identities = Vec::with_capacity(candidates.len() + seekers.len());
        identities.extend(candidates.iter().map(|at| self.to.identity(*at).only(shared)));
        identities.extend(seekers.iter().map(|at| self.from.identity(*at).only(shared)));
        let firsts = first_positions(&identities);
        let (of_candidates, of_seekers) = firsts.split_at(candidates.len());

        let mut ties = vec![None; candidates.len()];
        for (at, &first) in of_candidates.iter().enumerate() {
            if at != first {
                ties[first].get_or_insert(candidates[at]);
            }
        }

        let missing_keys = (own_keys ^ their_keys).count_ones();
        for (&seeker, &first) in seekers.iter().zip(of_seekers) {
            let Some(&position) = candidates.get(first) else { continue };
            match &mut self.best[seeker] {
                Some(best) if best.missing_keys < missing_keys => {}
                Some(best) if best.missing_keys == missing_keys => best.tie = Some(position),
                best => *best = Some(Match { position, missing_keys, tie: ties[first] }),
            }
        }
    }

    /// The position of the element that the one at `position` names.
    pub fn of(&self, cursor: &MergeCursor, position: usize) -> Result<Option<usize>> {
        let Some(best) = self.best[position] else { return Ok(None) };
        let Some(tie) = best.tie else { return Ok(Some(best.position)) };
        let (first, second) = (self.to.place_of(best.position), self.to.place_of(tie));
        let problem = format!("is ambiguous: it matches {first} and {second} equally well");
        Err(self.from.error(cursor, position, &problem))
    }
}
