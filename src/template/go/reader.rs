//! Shows a host's variables to one render, reading no more of them than the template asks for.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use arcstr::ArcStr;
use foldhash::HashMap;

use super::shared_ranges::OwnReads;
use super::value::{ANY_DICT, Dict, Entries, GROUPS_DICT, GoValue, TEXT_LIST};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::template::{Owner, Runtime, Session, Variables};
use crate::value::{Kind, Map, Step, Value, VarPath};

pub(super) struct Reader<'a> {
    variables: &'a dyn Variables,
    /// The host that `hostvars` doesn't list.
    unlisted: Option<usize>,
    has_read_secret: Cell<bool>,
    /// While a range is recorded, and until it lists all of its host's variables.
    own_reads: RefCell<Option<OwnReads>>,
    /// Every map of the render. A template can put one inside itself, so they are emptied at the
    /// end.
    dicts: RefCell<Vec<Rc<Dict>>>,
}

/// The groups that one thread has read, by address. Each host's templates ask whether it is in a
/// group, and that mustn't take longer for a large one.
#[derive(Default)]
pub(crate) struct GroupLists(RefCell<HashMap<Option<usize>, (Value, GoValue)>>);

/// What a [`Dict`] stands for.
#[derive(Clone)]
pub(super) enum Unread {
    Host(Owner),
    Hostvars,
    Map { map: Value, place: Place },
}

/// Where among the variables a value is.
#[derive(Clone)]
pub(super) struct Place {
    owner: Owner,
    /// Kept only while reads are traced.
    path: Option<VarPath>,
    is_in_groups: bool,
}

impl Place {
    const NOWHERE: Self = Self { owner: None, path: None, is_in_groups: false };

    fn under(&self, step: Step) -> Self {
        Self { path: self.path.as_ref().map(|path| path.join(step)), ..*self }
    }
}

impl<'a> Reader<'a> {
    pub fn new(variables: &'a dyn Variables, unlisted: Option<usize>) -> Self {
        Self {
            variables,
            unlisted,
            has_read_secret: Cell::new(false),
            own_reads: RefCell::default(),
            dicts: RefCell::default(),
        }
    }

    pub fn session(&self) -> &'a Session<'a> {
        self.variables.session()
    }

    pub fn has_read_secret(&self) -> bool {
        self.has_read_secret.get()
    }

    pub fn note_secret(&self, is_secret: bool) {
        self.has_read_secret.set(self.has_read_secret() || is_secret);
    }

    /// Runs `work`, and also gives what it read of its own host and whether it read a secret.
    pub fn recording<T>(&self, work: impl FnOnce() -> T) -> (T, Option<OwnReads>, bool) {
        let had_read_secret = self.has_read_secret.replace(false);
        self.own_reads.replace(Some(Vec::new()));
        let result = work();
        let is_secret = self.has_read_secret();
        self.note_secret(had_read_secret);
        (result, self.own_reads.take(), is_secret)
    }

    pub fn would_read_the_same(&self, reads: &OwnReads) -> bool {
        reads.iter().all(|(name, then)| match (then, self.variables.lookup(None, name)) {
            (Some(then), Some(now)) => then.is_identical(&now) && !now.is_pending(),
            (then, now) => then.is_none() && now.is_none(),
        })
    }

    /// What `.` is at the start.
    pub fn root(&self) -> GoValue {
        self.new_dict(Entries::new(), Some(Unread::Host(None)), ANY_DICT)
    }

    pub fn dict(&self, entries: Entries) -> GoValue {
        self.typed_dict(ANY_DICT, entries)
    }

    pub fn typed_dict(&self, type_name: &'static str, entries: Entries) -> GoValue {
        self.new_dict(entries, None, type_name)
    }

    fn new_dict(
        &self,
        entries: Entries,
        unread: Option<Unread>,
        type_name: &'static str,
    ) -> GoValue {
        let dict = Dict { entries: entries.into(), unread: unread.into(), type_name };
        GoValue::Dict(self.dicts.borrow_mut().push_mut(Rc::new(dict)).clone())
    }

    pub fn check_size(&self, size: usize) -> Result<()> {
        self.session().loader.limits().check(Limit::ValueSize, size)
    }

    pub fn entry(&self, dict: &Dict, key: &str) -> Result<Option<GoValue>> {
        if let Some(known) = dict.entries.borrow().get(key) {
            return Ok(Some(known.clone()));
        }
        let key = ArcStr::from(key);
        let unread = dict.unread.borrow().clone();
        let found = match unread {
            None => None,
            Some(Unread::Host(owner)) => self.variable(owner, &key)?,
            Some(Unread::Hostvars) => self.variables.host(&key).map(|host| {
                self.new_dict(Entries::new(), Some(Unread::Host(Some(host))), ANY_DICT)
            }),
            Some(Unread::Map { map, place }) => {
                let place = place.under(Step::Key(key.clone()));
                self.observe(map.get(&key), &place);
                map.get(&key).map(|child| self.converted(child, place)).transpose()?
            }
        };
        if let Some(value) = &found {
            dict.entries.borrow_mut().insert(key, value.clone());
        }
        Ok(found)
    }

    fn variable(&self, owner: Owner, name: &ArcStr) -> Result<Option<GoValue>> {
        match name.as_str() {
            "hostvars" if owner.is_none() => {
                return Ok(Some(self.new_dict(Entries::new(), Some(Unread::Hostvars), ANY_DICT)));
            }
            // Jinja's view of all the variables means nothing here.
            "vars" if self.variables.names(owner).iter().all(|known| known != name) => {
                return Ok(None);
            }
            _ => {}
        }
        let path = if self.session().traces { Some(VarPath::variable(name.clone())) } else { None };
        let place = Place { owner, path, is_in_groups: name == "groups" };
        let value = self.variables.lookup(owner, name);
        if let (None, Some(reads)) = (owner, &mut *self.own_reads.borrow_mut()) {
            reads.push((name.clone(), value.clone()));
        }
        self.observe(value.as_ref(), &place);
        value.map(|value| self.converted(&value, place)).transpose()
    }

    /// Notes a read. One of a map is noted only once it is clear how much of the map is read.
    fn observe(&self, value: Option<&Value>, place: &Place) {
        if let Some(path) = &place.path
            && value.is_none_or(|value| value.as_map().is_none())
        {
            self.variables.observe(place.owner, path.clone());
        }
    }

    /// The keys in order, without reading the values.
    pub fn keys(&self, dict: &Dict) -> Result<Vec<ArcStr>> {
        let mut keys: Vec<ArcStr> = dict.entries.borrow().keys().cloned().collect();
        match &*dict.unread.borrow() {
            None => {}
            Some(Unread::Host(owner)) => {
                if owner.is_none() {
                    self.own_reads.take();
                }
                if self.variables.has_secret_name(*owner) {
                    self.has_read_secret.set(true);
                }
                keys.extend(self.variables.names(*owner));
            }
            Some(Unread::Hostvars) => {
                let mut hosts = self.variables.hosts();
                hosts.retain(|(_, host)| Some(*host) != self.unlisted);
                keys.extend(hosts.into_iter().map(|(name, _)| name));
            }
            Some(Unread::Map { map, place }) => {
                self.observe(None, place);
                let names = map.as_map().into_iter().flat_map(|map| map.names());
                keys.extend(names.map(ArcStr::from));
            }
        }
        self.session().charge(keys.len())?;
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    /// Every entry of one map. The maps inside them may still be unread.
    pub fn entries(&self, dict: &Dict) -> Result<Entries> {
        for key in self.keys(dict)? {
            self.entry(dict, &key)?;
        }
        dict.unread.take();
        Ok(dict.entries.borrow().clone())
    }

    /// `value` with everything in it read, as printing and comparing need it.
    pub fn load(&self, value: &GoValue) -> Result<GoValue> {
        self.load_at(value, 0)
    }

    fn load_at(&self, value: &GoValue, depth: usize) -> Result<GoValue> {
        self.session().loader.limits().check(Limit::Nesting, depth)?;
        match value {
            GoValue::Addresses(addresses) => return addresses.spelt_out(self),
            GoValue::Text(text) => self.session().charge(1 + text.len() / 8)?,
            GoValue::List(list) => {
                self.session().charge(1 + list.items.len())?;
                for item in &list.items {
                    self.load_at(item, depth + 1)?;
                }
            }
            GoValue::Dict(dict) => {
                for item in self.entries(dict)?.values() {
                    self.load_at(item, depth + 1)?;
                }
            }
            _ => {}
        }
        Ok(value.clone())
    }

    /// Go's truth: false, 0, nil and whatever is empty are false.
    pub fn is_true(&self, value: &GoValue) -> Result<bool> {
        Ok(match value {
            GoValue::Missing | GoValue::Nil => false,
            GoValue::Bool(flag) => *flag,
            GoValue::Int(number) | GoValue::Int64(number) => *number != 0,
            GoValue::Float(number) => *number != 0.0,
            GoValue::Text(text) => !text.is_empty(),
            GoValue::List(list) => !list.items.is_empty(),
            GoValue::Dict(dict) => match &*dict.unread.borrow() {
                Some(Unread::Host(_) | Unread::Hostvars) => true,
                Some(Unread::Map { map, place }) => {
                    self.observe(None, place);
                    map.children().next().is_some() || !dict.loaded().is_empty()
                }
                None => !dict.loaded().is_empty(),
            },
            GoValue::Addresses(_) | GoValue::Version(_) | GoValue::Time(_) => true,
        })
    }

    /// Data that a function parsed.
    pub fn parsed(&self, value: &Value) -> Result<GoValue> {
        self.converted(&value.clone().into_plain(), Place::NOWHERE)
    }

    fn converted(&self, value: &Value, place: Place) -> Result<GoValue> {
        self.session().charge(1)?;
        if value.is_secret() {
            self.has_read_secret.set(true);
        }
        Ok(match value.kind() {
            Kind::Null | Kind::Omit => GoValue::Nil,
            Kind::Bool(flag) => GoValue::Bool(*flag),
            Kind::Int(number) => GoValue::Int64(*number),
            Kind::Float(number) => GoValue::Float(*number),
            Kind::Str(text) => GoValue::Text(text.clone()),
            Kind::BigInt(_) => GoValue::Float(value.text().parse().unwrap_or(f64::INFINITY)),
            Kind::Bytes(_) | Kind::Timestamp(_) => value.text().as_ref().into(),
            Kind::List(items)
                if place.is_in_groups && value.depth() == 1 && !value.holds_secret() =>
            {
                let GroupLists(known) = &self.session().group_lists;
                if let Some((_, list)) = known.borrow().get(&value.address()) {
                    return Ok(list.clone());
                }
                let list = self.converted_list(items, &place)?;
                known.borrow_mut().insert(value.address(), (value.clone(), list.clone()));
                list
            }
            Kind::List(items) => self.converted_list(items, &place)?,
            Kind::Map(map) => {
                let name = if place.is_in_groups { GROUPS_DICT } else { ANY_DICT };
                let mut map = Value::from(map.clone());
                if map.as_map().is_some_and(|map| map.names().count() < map.len()) {
                    map = with_text_keys(&map);
                }
                self.new_dict(Entries::new(), Some(Unread::Map { map, place }), name)
            }
            Kind::Failed(error) => return Err(error.clone()),
            Kind::Template(_) | Kind::Vault(_) | Kind::Object(_) => {
                let resolved = self.variables.resolve(place.owner, value);
                let finished = Runtime::new(self.variables).finish(&resolved)?;
                if matches!(finished.kind(), Kind::Object(_)) {
                    return Err(Error::template("a Go template can't read this Jinja object"));
                }
                self.converted(&finished, place)?
            }
        })
    }

    fn converted_list(&self, items: &[Value], place: &Place) -> Result<GoValue> {
        let inside = Place { path: None, is_in_groups: false, ..*place };
        let mut converted = Vec::with_capacity(items.len());
        for item in items {
            converted.push(self.converted(item, inside.clone())?);
        }
        if place.is_in_groups {
            Ok(GoValue::typed_list(TEXT_LIST, converted))
        } else {
            Ok(converted.into())
        }
    }
}

fn with_text_keys(map: &Value) -> Value {
    let entries = map.as_map().into_iter().flat_map(|map| map.iter());
    let named = entries.map(|(key, item)| (key.text().into_owned(), item));
    named.collect::<Map>().into()
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        for dict in self.dicts.get_mut() {
            dict.entries.take();
        }
    }
}
