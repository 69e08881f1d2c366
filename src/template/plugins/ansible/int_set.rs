//! The order in which CPython keeps a set of integers.
//!
//! Ansible promises no order for `union` and its kin, and for text the order changes from run to
//! run. For integers it never changes, so lists of ports have come to depend on it.

use super::random::HASH_BITS;

const SMALLEST_TABLE: usize = 8;
const LINEAR_PROBES: usize = 9;

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Empty,
    Removed,
    Holds(i64),
}

pub(super) struct IntSet {
    slots: Vec<Slot>,
    /// Slots that are not empty.
    filled: usize,
    len: usize,
}

impl Default for IntSet {
    fn default() -> Self {
        Self { slots: vec![Slot::Empty; SMALLEST_TABLE], filled: 0, len: 0 }
    }
}

impl FromIterator<i64> for IntSet {
    fn from_iter<I: IntoIterator<Item = i64>>(numbers: I) -> Self {
        let mut set = Self::default();
        for number in numbers {
            set.add(number);
        }
        set
    }
}

impl IntSet {
    pub fn iter(&self) -> impl Iterator<Item = i64> {
        self.slots
            .iter()
            .filter_map(|slot| if let Slot::Holds(number) = slot { Some(*number) } else { None })
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut union = self.copy();
        union.merge(other);
        union
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let (walked, searched) = if other.len > self.len { (self, other) } else { (other, self) };
        walked.iter().filter(|number| searched.contains(*number)).collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        if self.len / 4 <= other.len {
            return self.iter().filter(|number| !other.contains(*number)).collect();
        }
        let mut rest = self.copy();
        for number in other.iter() {
            rest.remove(number);
        }
        if rest.filled - rest.len > (rest.slots.len() - 1) / 4 {
            rest.grow();
        }
        rest
    }

    pub fn symmetric_difference(&self, other: &Self) -> Self {
        let mut either = other.copy();
        for number in self.iter() {
            if !either.remove(number) {
                either.add(number);
            }
        }
        either
    }

    /// The slot that holds `number`, or else the one where it would go.
    fn find(&self, number: i64) -> usize {
        let hash = number % ((1 << HASH_BITS) - 1);
        let mut perturbation = if hash == -1 { -2 } else { hash } as usize;
        let mask = self.slots.len() - 1;
        let (mut start, mut reusable) = (perturbation & mask, None);
        loop {
            let last = if start + LINEAR_PROBES <= mask { start + LINEAR_PROBES } else { start };
            for at in start..=last {
                match self.slots[at] {
                    Slot::Empty => return reusable.unwrap_or(at),
                    Slot::Holds(held) if held == number => return at,
                    Slot::Holds(_) => {}
                    Slot::Removed => reusable = Some(at),
                }
            }
            perturbation >>= 5;
            start = (start * 5 + 1).wrapping_add(perturbation) & mask;
        }
    }

    fn contains(&self, number: i64) -> bool {
        self.slots[self.find(number)] == Slot::Holds(number)
    }

    fn place(&mut self, number: i64) {
        let at = self.find(number);
        let before = std::mem::replace(&mut self.slots[at], Slot::Holds(number));
        self.filled += usize::from(before == Slot::Empty);
        self.len += usize::from(before != Slot::Holds(number));
    }

    fn add(&mut self, number: i64) {
        self.place(number);
        if self.is_crowded(0) {
            self.grow();
        }
    }

    fn remove(&mut self, number: i64) -> bool {
        let at = self.find(number);
        let present = self.slots[at] == Slot::Holds(number);
        if present {
            self.slots[at] = Slot::Removed;
            self.len -= 1;
        }
        present
    }

    fn is_crowded(&self, more: usize) -> bool {
        (self.filled + more) * 5 >= (self.slots.len() - 1) * 3
    }

    fn grow(&mut self) {
        self.resize(self.len * if self.len > 50_000 { 2 } else { 4 });
    }

    fn resize(&mut self, above: usize) {
        let slots = vec![Slot::Empty; (above + 1).next_power_of_two().max(SMALLEST_TABLE)];
        let old = std::mem::replace(self, Self { slots, filled: 0, len: 0 });
        for number in old.iter() {
            self.place(number);
        }
    }

    fn merge(&mut self, other: &Self) {
        if self.is_crowded(other.len) {
            self.resize((self.len + other.len) * 2);
        }
        if self.filled == 0 && self.slots.len() == other.slots.len() {
            *self = Self { slots: other.slots.clone(), ..*other };
        } else {
            for number in other.iter() {
                self.add(number);
            }
        }
    }

    fn copy(&self) -> Self {
        let mut copy = Self::default();
        copy.merge(self);
        copy
    }
}
