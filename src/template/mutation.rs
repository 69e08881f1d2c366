//! Lists and maps that a template changes in place.
//!
//! Values are immutable, so a changed container is kept beside the original, under the original's
//! address. Every reference to it then sees the change, and no other template does.

use std::borrow::Cow;

use foldhash::HashMap;

use super::expression::as_key;
use super::identity::Identities;
use super::{Runtime, python, withheld_if};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::python::Args;
use crate::value::python::{integer, position, repr};
use crate::value::{Kind, Map, Value};

pub(super) const MUTATING_METHODS: &[&str] = &[
    "append",
    "extend",
    "insert",
    "remove",
    "pop",
    "clear",
    "sort",
    "reverse",
    "update",
    "setdefault",
    "popitem",
];

#[derive(Default)]
pub(super) struct Edits {
    /// By the address of a container: that container, which keeps the address taken, and its content now.
    changed: HashMap<usize, (Value, Value)>,
    /// By the address of a frozen copy: that copy, and the container that it is a copy of.
    copies: HashMap<usize, (Value, Value)>,
    pub identities: Identities,
}

impl Edits {
    pub fn original<'v>(&'v self, value: &'v Value) -> &'v Value {
        value
            .address()
            .and_then(|address| self.copies.get(&address))
            .map_or(value, |(_, original)| original)
    }

    fn content(&self, value: &Value) -> Option<&Value> {
        self.changed.get(&self.original(value).address()?).map(|(_, content)| content)
    }
}

impl Runtime<'_> {
    /// A container's items as they are now. Those items may have changed in their turn.
    #[inline]
    pub(super) fn current<'v>(&self, value: &'v Value) -> Cow<'v, Value> {
        let edits = self.edits.borrow();
        edits
            .as_ref()
            .and_then(|edits| edits.content(value))
            .cloned()
            .map_or(Cow::Borrowed(value), Cow::Owned)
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
        if !matches!(value.kind(), Kind::List(_) | Kind::Map(_)) {
            return Ok(None);
        }
        self.limits().check(Limit::Nesting, depth)?;
        let content = self.current(value);
        let mut changes = Vec::new();
        if content.depth() > 0 {
            for (index, child) in content.children().enumerate() {
                changes.extend(self.freeze(child, depth + 1)?.map(|changed| (index, changed)));
            }
            self.charge(1 + content.as_list().map_or(0, <[Value]>::len) / 32)?;
        }
        if changes.is_empty() && (depth == 0 || matches!(content, Cow::Borrowed(_))) {
            return Ok(if let Cow::Owned(content) = content { Some(content) } else { None });
        }
        let (mut changes, mut next) = (changes.into_iter().peekable(), 0..);
        let copy = content.map_children(|child| {
            let here = next.next();
            changes
                .next_if(|(index, _)| Some(*index) == here)
                .map_or_else(|| child.clone(), |(_, changed)| changed)
        });
        // A filter may hand an item of its input back, and a change to that must reach the original.
        if let (Some(edits), Some(address), 1..) =
            (self.edits.borrow_mut().as_mut(), copy.address(), depth)
        {
            let original = edits.original(value).clone();
            edits.copies.insert(address, (copy.clone(), original));
            self.charge(copy.children().count())?;
        }
        self.limits().admit(copy).map(Some)
    }

    pub(super) fn mutate(&self, container: &Value, method: &str, args: Args) -> Result<Value> {
        let current = self.current(container).into_owned();
        let secret = current.holds_secret() || args.values().any(Value::holds_secret);
        // A secret that picks, orders or counts the items decides the container's shape.
        self.taint_if(
            args.values().any(Value::is_secret) && !matches!(method, "append" | "update"),
        );
        self.taint_if(secret && matches!(method, "sort" | "remove"));
        let planned = match current.kind() {
            Kind::Map(map) => self.plan_for_map(map, method, args),
            _ => self.plan_for_list(current.as_list().unwrap_or_default(), method, args),
        };
        let (change, returned) =
            planned.map_err(|error| withheld_if(secret, error.context(method), method))?;
        let whole_is_secret = current.is_secret();
        // Without a second holder, the change below happens in place.
        drop(current);

        let mut edits = self.edits.borrow_mut();
        let edits = edits.get_or_insert_default();
        let original = edits.original(container).clone();
        let slot = edits.changed.entry(original.address().unwrap_or(0));
        let (_, content) = slot.or_insert_with(|| (original.clone(), original));
        match change {
            Change::Push(items) => items.into_iter().for_each(|item| content.push(item)),
            Change::Insert(entries) => {
                entries.into_iter().for_each(|(key, item)| content.insert(key, item))
            }
            Change::Replace(replacement) => *content = replacement.secret_if(whole_is_secret),
        }
        self.limits().admit(content.clone())?;
        Ok(returned.secret_if(whole_is_secret))
    }

    fn plan_for_list(&self, items: &[Value], method: &str, args: Args) -> Result<(Change, Value)> {
        match method {
            "append" => {
                return Ok((Change::Push(vec![args.require(["item"])?[0].clone()]), Value::NULL));
            }
            "extend" => {
                let more = self.iterate(&self.current(args.require(["items"])?[0]))?.into_owned();
                return Ok((Change::Push(more), Value::NULL));
            }
            _ => self.charge(items.len() / 8)?,
        }
        let index = |value: &Value| {
            integer(value).ok_or_else(|| Error::template("the index must be an integer"))
        };
        let (mut items, mut returned) = (items.to_vec(), Value::NULL);
        match method {
            "insert" => {
                let [at, item] = args.require(["index", "item"])?;
                let at = index(at)?;
                items.insert(
                    position(at, items.len()).unwrap_or(if at < 0 { 0 } else { items.len() }),
                    item.clone(),
                );
            }
            "pop" => {
                let at = position(args.bind(["index"])?[0].map_or(Ok(-1), index)?, items.len());
                returned =
                    items.remove(at.ok_or_else(|| Error::template("the list has no such item"))?);
            }
            "remove" => {
                let unwanted = self.frozen(args.require(["item"])?[0].clone())?;
                let found = python::call_method(
                    self,
                    &self.frozen(items.clone().into())?,
                    "index",
                    Args::positional(&[unwanted]),
                )?;
                items.remove(position(index(&found)?, items.len()).unwrap_or_default());
            }
            "sort" => {
                let reverse = Args { positional: &[], ..args }.bind(["reverse"])?[0];
                Args::positional(args.positional).bind([])?;
                let keyed =
                    items.into_iter().map(|item| Ok((self.frozen(item.defined()?.clone())?, item)));
                let mut keyed = keyed.collect::<Result<Vec<_>>>()?;
                python::sort_by_keys(&mut keyed, reverse.map_or(Ok(0), python::index)? != 0)?;
                items = keyed.into_iter().map(|(_, item)| item).collect();
            }
            "reverse" => args.bind([]).map(|[]| items.reverse())?,
            _ => args.bind([]).map(|[]| items.clear())?,
        }
        Ok((Change::Replace(items.into()), returned))
    }

    fn plan_for_map(&self, map: &Map, method: &str, args: Args) -> Result<(Change, Value)> {
        let without = |key: &Value| {
            self.charge(map.len() / 8)?;
            let mut rest = map.clone();
            rest.remove_key(key);
            Ok::<_, Error>(Change::Replace(rest.into()))
        };
        match method {
            "update" => Ok((Change::Insert(self.entries(args)?), Value::NULL)),
            "setdefault" | "pop" => {
                let [key, fallback] = args.bind(["key", "default"])?;
                let key = as_key(key.ok_or_else(|| Args::missing("key"))?.clone())?;
                match (map.get_key(&key), fallback) {
                    (Some(found), _) if method == "pop" => Ok((without(&key)?, found.clone())),
                    (None, None) if method == "pop" => {
                        Err(Error::template(format!("the map has no key {}", repr(&key))))
                    }
                    (None, _) if method == "setdefault" => {
                        let fallback = Value::from(fallback);
                        Ok((Change::Insert(vec![(key, fallback.clone())]), fallback))
                    }
                    (found, fallback) => {
                        Ok((Change::Insert(Vec::new()), found.or(fallback).into()))
                    }
                }
            }
            "popitem" => {
                args.bind([])?;
                let (key, item) =
                    map.cloned().next_back().ok_or_else(|| Error::template("the map is empty"))?;
                Ok((without(&key)?, Value::tuple([key, item])))
            }
            _ => args.bind([]).map(|[]| (Change::Replace(Map::new().into()), Value::NULL)),
        }
    }

    /// The entries that Python's `dict(…)` makes of these arguments.
    pub(super) fn entries(&self, args: Args) -> Result<Vec<(Value, Value)>> {
        let mut entries = Vec::new();
        if let [Some(source)] = Args::positional(args.positional).bind(["entries"])? {
            self.taint_if(source.is_secret());
            let source = self.current(source.defined()?);
            match self.opened(&source)?.as_map() {
                Some(map) => entries.extend(map.cloned()),
                None => {
                    for pair in self.iterate(&source)?.iter() {
                        match &*self.iterate(&self.current(pair))? {
                            [key, item] => entries.push((as_key(key.clone())?, item.clone())),
                            _ => return Err(Error::template("each entry of a map must be a pair")),
                        }
                    }
                }
            }
        }
        self.charge(entries.len())?;
        entries.iter().try_for_each(|(_, item)| item.defined().map(drop))?;
        entries.extend(args.named.iter().map(|(name, item)| (name.into(), item.clone())));
        Ok(entries)
    }
}

enum Change {
    Push(Vec<Value>),
    Insert(Vec<(Value, Value)>),
    Replace(Value),
}
