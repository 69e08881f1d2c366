//! Lists and maps that a template changes in place.
//!
//! Values are immutable, so a changed container is kept beside the original, under the original's
//! address. Every reference to it then sees the change, and no other template does.

use std::borrow::Cow;

use foldhash::HashMap;

use super::expression::as_key;
use super::identity::Identities;
use super::postponed::is_postponed;
use super::{Runtime, withheld_if};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::python::{self, Args};
use crate::value::python::{integer, position, repr};
use crate::value::{Kind, Map, Value};

#[rustfmt::skip]
pub(super) const MUTATING_METHODS: &[&str] = &[
    "append", "clear", "extend", "insert", "pop", "popitem", "remove", "reverse", "setdefault",
    "sort", "update",
];

#[derive(Default)]
pub(super) struct Edits {
    /// By the address of a container: that container, which keeps the address taken, and its
    /// content now.
    changed: HashMap<usize, (Value, Value)>,
    /// By the address of a copy that was made for a filter: that copy, and its original.
    copies: HashMap<usize, (Value, Value)>,
    pub identities: Identities,
}

impl Edits {
    pub fn original<'v>(&'v self, value: &'v Value) -> &'v Value {
        match value.address().and_then(|address| self.copies.get(&address)) {
            Some((_, original)) => original,
            None => value,
        }
    }

    fn content(&self, value: &Value) -> Option<&Value> {
        self.changed.get(&self.original(value).address()?).map(|(_, content)| content)
    }
}

/// What a method does to its container. Adding to one needs no copy of it.
enum Change {
    Nothing,
    Push(Vec<Value>),
    Insert(Vec<(Value, Value)>),
    Replace(Value),
}

impl Runtime<'_> {
    /// A container's items as they are now. Those items may have changed in their turn.
    #[inline]
    pub(super) fn current<'v>(&self, value: &'v Value) -> Cow<'v, Value> {
        match self.edits.borrow().as_ref().and_then(|edits| edits.content(value)) {
            Some(content) => Cow::Owned(content.clone()),
            None => Cow::Borrowed(value),
        }
    }

    /// `value` with every change so far applied, at every depth.
    #[inline]
    pub(super) fn frozen(&self, value: Value) -> Result<Value> {
        if self.edits.borrow().as_ref().is_none_or(|edits| edits.changed.is_empty()) {
            return Ok(value);
        }
        Ok(self.freeze(&value, 0)?.unwrap_or(value))
    }

    /// `None` if nothing in it has changed.
    fn freeze(&self, value: &Value, depth: usize) -> Result<Option<Value>> {
        if is_postponed(value)
            && let Some(reached) = self.already_reached(value)
        {
            return self.freeze(&reached, depth);
        }
        if !matches!(value.kind(), Kind::List(_) | Kind::Map(_)) {
            return Ok(None);
        }
        self.limits().check(Limit::Nesting, depth)?;
        let content = self.current(value);
        let mut changes = Vec::new();
        if content.depth() > 0 {
            for (index, child) in content.children().enumerate() {
                if let Some(changed) = self.freeze(child, depth + 1)? {
                    changes.push((index, changed));
                }
            }
            self.charge(1 + content.as_list().unwrap_or_default().len() / 32)?;
        }
        match content {
            Cow::Borrowed(_) if changes.is_empty() => return Ok(None),
            Cow::Owned(content) if changes.is_empty() && depth == 0 => return Ok(Some(content)),
            _ => {}
        }
        let copy = with_children_replaced(&content, changes);
        if depth > 0 {
            self.note_copy(&copy, value);
            self.charge(copy.children().count())?;
        }
        self.limits().admit(copy).map(Some)
    }

    /// A filter may hand an item of its input back, and a change to that must reach the original.
    pub(super) fn note_copy(&self, copy: &Value, of: &Value) {
        if let (Some(edits), Some(address)) = (self.edits.borrow_mut().as_mut(), copy.address()) {
            let original = edits.original(of).clone();
            edits.copies.insert(address, (copy.clone(), original));
        }
    }

    /// Calls one of the [`MUTATING_METHODS`].
    pub(super) fn mutate(&self, container: &Value, method: &str, args: Args) -> Result<Value> {
        let (change, returned) = self.plan(container, method, args)?;
        let mut edits = self.edits.borrow_mut();
        let edits = edits.get_or_insert_default();
        let original = edits.original(container).clone();
        let slot = edits.changed.entry(original.address().unwrap_or(0));
        let (_, content) = slot.or_insert_with(|| (original.clone(), original));
        let whole_is_secret = content.is_secret() || container.is_secret();
        // Nothing else holds the content by now, so it grows in place.
        match change {
            Change::Nothing => {}
            Change::Push(items) => {
                for item in items {
                    content.push(item);
                }
            }
            Change::Insert(entries) => {
                for (key, item) in entries {
                    content.insert(key, item);
                }
            }
            Change::Replace(replacement) => *content = replacement.secret_if(whole_is_secret),
        }
        self.limits().admit(content.clone())?;
        Ok(returned.secret_if(whole_is_secret))
    }

    /// What `method` would do to `container`, and what it returns.
    fn plan(&self, container: &Value, method: &str, args: Args) -> Result<(Change, Value)> {
        let compares_items = matches!(method, "sort" | "remove");
        let mut current = self.current(container).into_owned();
        if compares_items {
            current = self.completed(current)?;
        }
        let secret = current.holds_secret() || args.values().any(Value::holds_secret);
        // A secret that picks, orders or counts the items decides the container's shape.
        let only_adds = matches!(method, "append" | "update");
        self.taint_if(args.values().any(Value::is_secret) && !only_adds);
        self.taint_if(secret && compares_items);
        let planned = match current.kind() {
            Kind::Map(map) => self.plan_for_map(map, method, args),
            _ => self.plan_for_list(current.as_list().unwrap_or_default(), method, args),
        };
        planned.map_err(|error| withheld_if(secret, error.context(method), method))
    }

    fn plan_for_list(&self, items: &[Value], method: &str, args: Args) -> Result<(Change, Value)> {
        if method == "append" {
            let [item] = args.require(["item"])?;
            return Ok((Change::Push(vec![item.clone()]), Value::NULL));
        }
        if method == "extend" {
            let [more] = args.require(["items"])?;
            let more = self.iterate(&self.current(more))?.into_owned();
            return Ok((Change::Push(more), Value::NULL));
        }
        self.charge(items.len() / 8)?;
        let (mut items, mut returned) = (items.to_vec(), Value::NULL);
        match method {
            "insert" => {
                let [at, item] = args.require(["index", "item"])?;
                let at = list_index(at)?;
                let nearest_end = if at < 0 { 0 } else { items.len() };
                items.insert(position(at, items.len()).unwrap_or(nearest_end), item.clone());
            }
            "pop" => {
                let at = match args.bind(["index"])? {
                    [Some(at)] => list_index(at)?,
                    [None] => -1,
                };
                let Some(at) = position(at, items.len()) else {
                    return Err(Error::template("the list has no such item"));
                };
                returned = items.remove(at);
            }
            "remove" => {
                let [unwanted] = args.require(["item"])?;
                items.remove(self.position_of(unwanted, &items)?);
            }
            "sort" => items = self.sorted(items, args)?,
            "reverse" => {
                args.bind([])?;
                items.reverse();
            }
            _ => {
                args.bind([])?;
                items.clear();
            }
        }
        Ok((Change::Replace(items.into()), returned))
    }

    /// `value` as a comparison needs it.
    fn comparable(&self, value: &Value) -> Result<Value> {
        self.completed(self.frozen(value.clone())?)
    }

    fn position_of(&self, item: &Value, items: &[Value]) -> Result<usize> {
        let (item, list) = ([self.comparable(item)?], self.comparable(&items.to_vec().into())?);
        python::count(&python::call_method(self, &list, "index", Args::positional(&item))?)
    }

    fn sorted(&self, items: Vec<Value>, args: Args) -> Result<Vec<Value>> {
        let [reverse] = Args { positional: &[], ..args }.bind(["reverse"])?;
        Args::positional(args.positional).bind([])?;
        let mut keyed = Vec::with_capacity(items.len());
        for item in items {
            keyed.push((self.comparable(item.defined()?)?, item));
        }
        let is_reversed = match reverse {
            Some(reverse) => python::index(reverse)? != 0,
            None => false,
        };
        python::sort_by_keys(&mut keyed, is_reversed)?;
        Ok(keyed.into_iter().map(|(_, item)| item).collect())
    }

    fn plan_for_map(&self, map: &Map, method: &str, args: Args) -> Result<(Change, Value)> {
        match method {
            "update" => Ok((Change::Insert(self.entries(args)?), Value::NULL)),
            "setdefault" => {
                let (key, fallback) = self.key_and_fallback(args)?;
                if let Some(found) = map.get_key(&key) {
                    return Ok((Change::Nothing, found.clone()));
                }
                let fallback = Value::from(fallback);
                Ok((Change::Insert(vec![(key, fallback.clone())]), fallback))
            }
            "pop" => {
                let (key, fallback) = self.key_and_fallback(args)?;
                match (map.get_key(&key), fallback) {
                    (Some(found), _) => Ok((self.without(map, &key)?, found.clone())),
                    (None, Some(fallback)) => Ok((Change::Nothing, fallback.clone())),
                    (None, None) => {
                        Err(Error::template(format!("the map has no key {}", repr(&key))))
                    }
                }
            }
            "popitem" => {
                args.bind([])?;
                let Some((key, item)) = map.cloned().next_back() else {
                    return Err(Error::template("the map is empty"));
                };
                Ok((self.without(map, &key)?, Value::tuple([key, item])))
            }
            _ => {
                args.bind([])?;
                Ok((Change::Replace(Map::new().into()), Value::NULL))
            }
        }
    }

    fn key_and_fallback<'v>(&self, args: Args<'v>) -> Result<(Value, Option<&'v Value>)> {
        let [key, fallback] = args.bind(["key", "default"])?;
        let key = key.ok_or_else(|| Args::missing("key"))?;
        Ok((as_key(self.completed(key.clone())?)?, fallback))
    }

    fn without(&self, map: &Map, key: &Value) -> Result<Change> {
        self.charge(map.len() / 8)?;
        let mut rest = map.clone();
        rest.remove_key(key);
        Ok(Change::Replace(rest.into()))
    }

    /// The entries that Python's `dict(…)` makes of these arguments.
    pub(super) fn entries(&self, args: Args) -> Result<Vec<(Value, Value)>> {
        let mut entries = match Args::positional(args.positional).bind(["entries"])? {
            [Some(source)] => self.entries_of(source)?,
            [None] => Vec::new(),
        };
        self.charge(entries.len())?;
        for (_, item) in &entries {
            item.defined()?;
        }
        entries.extend(args.named.iter().map(|(name, item)| (name.into(), item.clone())));
        Ok(entries)
    }

    /// Those of a map, or of a sequence of pairs.
    fn entries_of(&self, source: &Value) -> Result<Vec<(Value, Value)>> {
        self.taint_if(source.is_secret());
        let source = self.current(source.defined()?);
        if let Some(map) = self.giving_postponed(true, || self.opened(&source))?.as_map() {
            return Ok(map.cloned().collect());
        }
        let mut entries = Vec::new();
        for pair in self.iterate(&source)?.iter() {
            match &*self.iterate(&self.current(&self.reached(pair.clone())))? {
                [key, item] => entries.push((as_key(self.completed(key.clone())?)?, item.clone())),
                _ => return Err(Error::template("each entry of a map must be a pair")),
            }
        }
        Ok(entries)
    }
}

fn list_index(value: &Value) -> Result<i64> {
    integer(value).ok_or_else(|| Error::template("the index must be an integer"))
}

/// `replacements` are by position, in order.
fn with_children_replaced(container: &Value, replacements: Vec<(usize, Value)>) -> Value {
    let (mut replacements, mut position) = (replacements.into_iter().peekable(), 0);
    container.map_children(|child| {
        let replacement = replacements.next_if(|(index, _)| *index == position);
        position += 1;
        match replacement {
            Some((_, changed)) => changed,
            None => child.clone(),
        }
    })
}
