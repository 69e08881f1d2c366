//! The ordered map behind [`Kind::Map`](super::Kind::Map).

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::fast::{FoldHasher, RandomState};
use indexmap::map::RawEntryApiV1;
use indexmap::{Equivalent, IndexMap};

use super::{Value, python};
use crate::passwords::may_name_password;

/// A map that keeps the order of its keys. Keys match as in Python, so `1`, `1.0` and `true` are
/// one.
#[derive(Default)]
pub struct Map {
    entries: IndexMap<Key, Value, OneSeed>,
    /// Whether each password in it is known to be a secret. One map is a layer of many scopes, and
    /// only the first has to look.
    hides_passwords: AtomicBool,
}

impl Clone for Map {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone(), hides_passwords: self.hides_passwords().into() }
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

impl Eq for Map {}

/// All maps of a process hash alike, so that one hash serves to look a name up in many.
#[derive(Clone, Copy, Default)]
struct OneSeed;

impl BuildHasher for OneSeed {
    type Hasher = FoldHasher<'static>;

    #[inline]
    fn build_hasher(&self) -> Self::Hasher {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        SEED.build_hasher()
    }
}

/// A text key with its hash.
#[derive(Clone, Copy)]
pub(crate) struct HashedKey<'k> {
    text: &'k str,
    hash: u64,
}

impl<'k> HashedKey<'k> {
    #[inline]
    pub fn new(text: &'k str) -> Self {
        Self { text, hash: OneSeed.hash_one(text) }
    }
}

#[derive(Clone)]
struct Key(Value);

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        other.0.equivalent(self)
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Equivalent<Key> for Value {
    fn equivalent(&self, key: &Key) -> bool {
        // `==` lets a NaN key find itself, as the same object does in Python.
        python::equal(self, &key.0) || (self.holds_tuple() == key.0.holds_tuple() && *self == key.0)
    }
}

impl Equivalent<Key> for str {
    fn equivalent(&self, key: &Key) -> bool {
        key.0.as_written().is_some_and(|text| text == self)
    }
}

impl Map {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty map with room for `capacity` entries.
    pub fn with_capacity(capacity: usize) -> Self {
        let entries = IndexMap::with_capacity_and_hasher(capacity, OneSeed);
        Self { entries, hides_passwords: false.into() }
    }

    #[inline]
    pub(crate) fn hides_passwords(&self) -> bool {
        self.hides_passwords.load(Ordering::Relaxed)
    }

    pub(crate) fn note_hidden_passwords(&self) {
        self.hides_passwords.store(true, Ordering::Relaxed);
    }

    /// The entries, for a change that may put a password among them.
    #[inline]
    fn entries_mut(&mut self) -> &mut IndexMap<Key, Value, OneSeed> {
        *self.hides_passwords.get_mut() = false;
        &mut self.entries
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The value under a text key.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries.get(key)
    }

    #[inline]
    pub(crate) fn get_hashed(&self, key: HashedKey) -> Option<&Value> {
        Some(self.entries.raw_entry_v1().from_key_hashed_nocheck(key.hash, key.text)?.1)
    }

    /// The value under a key of any type.
    pub fn get_key(&self, key: &Value) -> Option<&Value> {
        self.entries.get(key)
    }

    /// The key as it was written, which knows its line, and its value.
    pub fn entry(&self, key: &str) -> Option<(&Value, &Value)> {
        self.entries.get_key_value(key).map(|(key, value)| (&key.0, value))
    }

    /// The value under a key of any type, to change in place.
    pub(crate) fn get_key_mut(&mut self, key: &Value) -> Option<&mut Value> {
        self.entries_mut().get_mut(key)
    }

    /// The position of a text key among the entries.
    #[inline]
    pub(crate) fn position(&self, key: &str) -> Option<usize> {
        self.entries.get_index_of(key)
    }

    #[inline]
    pub(crate) fn value_at(&self, position: usize) -> Option<&Value> {
        self.entries.get_index(position).map(|(_, value)| value)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&Value, &mut Value)> {
        self.entries_mut().iter_mut().map(|(key, value)| (&key.0, value))
    }

    /// Whether it has a text key.
    pub fn contains(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// Sets a key, which keeps its position if it was present, and returns the value that it had.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        let key = key.into();
        let hides_passwords = self.hides_passwords.get_mut();
        *hides_passwords = *hides_passwords && !key.as_str().is_some_and(may_name_password);
        self.entries.insert(Key(key), value.into())
    }

    /// Takes a text key out, keeping the order of the rest.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.entries.shift_remove(key)
    }

    /// Takes a key of any type out, keeping the order of the rest.
    pub fn remove_key(&mut self, key: &Value) -> Option<Value> {
        self.entries.shift_remove(key)
    }

    /// Keeps the entries that `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &mut Value) -> bool) {
        self.entries_mut().retain(|key, value| keep(&key.0, value));
    }

    /// The entries, in order.
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&Value, &Value)> + ExactSizeIterator + Clone {
        self.entries.iter().map(|(key, value)| (&key.0, value))
    }

    /// Copies of the entries, in order.
    pub fn cloned(&self) -> impl DoubleEndedIterator<Item = (Value, Value)> + ExactSizeIterator {
        self.iter().map(|(key, value)| (key.clone(), value.clone()))
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        self.entries.keys().map(|key| &key.0)
    }

    /// The keys that are text, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.keys().filter_map(Value::as_str)
    }

    /// The values, in order.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        self.entries.values()
    }

    /// The values, in order, to change in place.
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.entries_mut().values_mut()
    }
}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        self.entries_mut()
            .extend(entries.into_iter().map(|(key, value)| (Key(key.into()), value.into())));
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
