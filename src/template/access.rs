//! Reading variables, attributes and items, no further than a template asks.

use std::borrow::Cow;

use arcstr::ArcStr;

use super::frames::Parent;
use super::globals::{self, Blank, Range, is_blank};
use super::session::Owner;
use super::tree::Expr;
use super::{Runtime, python};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{Args, Foreign, as_foreign, downcast, foreign, kind_of};
use crate::value::python::repr;
use crate::value::{Kind, Map, Step, Value, VarPath};

/// The `hostvars` variable.
struct AllHosts;

/// One entry of `hostvars`, or the `vars` variable.
struct OneHost(Owner);

pub(crate) fn hostvars() -> Value {
    Value::object(AllHosts)
}

pub(crate) fn own_vars() -> Value {
    Value::object(OneHost(None))
}

/// A value that may still hold templates, and whose they are.
pub(super) struct Place {
    pub value: Value,
    owner: Owner,
    /// How it was reached, while the session traces.
    path: Option<Box<VarPath>>,
}

impl From<Value> for Place {
    #[inline]
    fn from(value: Value) -> Self {
        Self { value, owner: None, path: None }
    }
}

/// A method that has been looked up and not yet called.
pub(super) struct Method(Value, ArcStr);

impl Foreign for Method {
    fn type_name(&self) -> &'static str {
        "builtin_function_or_method"
    }

    fn is_callable(&self) -> bool {
        true
    }
}

impl Method {
    pub fn call(&self, runtime: &Runtime, args: Args) -> Result<Value> {
        runtime.call_method(self.0.clone().into(), &self.1, args)
    }
}

/// Whether it is `hostvars` or one of its entries.
pub(super) fn is_host_map(value: &Value) -> bool {
    matches!(value.kind(), Kind::Object(_)) && as_foreign(value).is_none()
}

/// Whether it is one host's entry of `hostvars`. Going through that doesn't stop at a variable that is broken.
pub(super) fn is_peer_map(value: &Value) -> bool {
    matches!(value.as_object(), Some(OneHost(Some(_))))
}

impl Runtime<'_> {
    /// A local, else a host variable, else a global, else undefined.
    pub(super) fn name(&self, name: &ArcStr) -> Place {
        let sees_host = match self.frames.borrow().find(name) {
            Ok(local) => return local.clone().into(),
            Err(end) => matches!(end, Parent::Host),
        };
        let found = match sees_host {
            true if self.edits.borrow().is_some() => self.own_copy(name).map(Place::from),
            true => self.host_variable(None, name),
            false => None,
        };
        found.unwrap_or_else(|| {
            globals::find(name)
                .unwrap_or_else(|| Value::failed(Error::undefined_variable(name)))
                .into()
        })
    }

    /// The short cut for `groups.name`, where nothing needs the whole of `groups`.
    pub(super) fn one_group(&self, parent: &Expr, name: &Value) -> Option<Value> {
        let (Expr::Name(variable), Kind::Str(name)) = (parent, name.kind()) else { return None };
        let is_plain_read = variable == "groups"
            && matches!(self.frames.borrow().find(variable), Err(Parent::Host))
            && !self.session.traces
            && self.edits.borrow().is_none()
            && !python::has_method(&Map::new().into(), name);
        is_plain_read.then(|| self.variables.group(name)).flatten()
    }

    pub(super) fn host_variable(&self, owner: Owner, name: &ArcStr) -> Option<Place> {
        let path = self.session.traces.then(|| Box::new(VarPath::variable(name.clone())));
        let Some(value) = self.variables.lookup(owner, name) else {
            self.observe(&Place {
                value: Value::NULL,
                owner,
                path: path.filter(|_| globals::find(name).is_none()),
            });
            return None;
        };
        Some(Place { value, owner, path })
    }

    /// Tells a trace that the template used what is at `place`.
    #[inline]
    pub(super) fn observe(&self, place: &Place) {
        if let Some(path) = &place.path {
            self.variables.observe(place.owner, VarPath::clone(path));
        }
    }

    /// The value at `place`, with every template in it rendered.
    #[inline]
    pub(super) fn force(&self, place: Place) -> Value {
        self.observe(&place);
        let value = if place.value.is_pending() {
            self.variables.resolve(place.owner, &place.value)
        } else {
            place.value
        };
        if place.owner.is_some() { self.fresh(value) } else { value }
    }

    /// `parent[key]`, or with `dotted`, `parent.key`, which tries attributes before items.
    pub(super) fn step(&self, parent: Place, key: &Value, dotted: bool) -> Result<Place> {
        if parent.value.defined().is_err() {
            return Ok(parent);
        }
        if is_blank(&parent.value) {
            return Err(Error::template(
                "an inline 'if' without 'else' left no value to look into",
            ));
        }
        let secret = parent.value.is_secret() || key.wholly_defined()?.holds_secret();
        let name = if let Kind::Str(name) = key.kind() { Some(name) } else { None };
        let has_method = |name: &&ArcStr| self.has_method(&parent.value, name);
        let mut method = name.filter(|_| dotted).filter(has_method);
        if method.is_none() {
            if let Some(mut child) = self.child(&parent, key)? {
                child.value = child.value.secret_if(secret);
                return Ok(child);
            }
            method = name.filter(has_method);
        }
        if let Some(method) = method {
            return Ok(foreign(Method(self.force(parent), method.clone())).into());
        }
        self.observe(&parent);
        let attribute = name.and_then(|name| {
            let own = as_foreign(&parent.value).and_then(|object| object.attribute(name));
            own.or_else(|| python::attribute(&parent.value, name))
        });
        Ok(attribute
            .unwrap_or_else(|| Value::failed(missing(&parent.value, key, secret)))
            .secret_if(secret)
            .into())
    }

    pub(super) fn has_method(&self, value: &Value, name: &str) -> bool {
        if is_host_map(value) {
            matches!(name, "get" | "keys" | "values" | "items")
        } else {
            python::has_method(value, name)
        }
    }

    /// The item under `key`, with its own template rendered but none of those inside it.
    pub(super) fn child(&self, parent: &Place, key: &Value) -> Result<Option<Place>> {
        let container = self.current(&parent.value);
        if matches!(container.kind(), Kind::Object(_)) {
            return self.child_of_object(&container, key);
        }
        let child = python::item(&container, key);
        Ok(child.map(|mut value| {
            if matches!(value.kind(), Kind::Template(_) | Kind::Vault(_)) {
                value = self.variables.resolve(parent.owner, &value);
            }
            let step = || {
                key.as_i64().map(Step::Index).or_else(|| key.as_written().cloned().map(Step::Key))
            };
            let path = parent.path.as_ref().map(|path| match step() {
                Some(step) if !key.is_secret() && container.children().next().is_some() => {
                    Box::new(path.join(step))
                }
                _ => path.clone(),
            });
            Place { value, owner: parent.owner, path }
        }))
    }

    fn child_of_object(&self, object: &Value, key: &Value) -> Result<Option<Place>> {
        if downcast::<Range>(object).is_some() {
            return self.child(&self.opened(object)?.into_owned().into(), key);
        }
        let Kind::Str(name) = key.kind() else { return Ok(None) };
        Ok(match (object.as_object(), object.as_object()) {
            (Some(AllHosts), _) => {
                self.variables.host(name).map(|host| Value::object(OneHost(Some(host))).into())
            }
            (_, Some(OneHost(host))) => self.host_variable(*host, name),
            _ => None,
        })
    }

    /// The finished value at `path`. Unlike in a template, a key is never taken for a method.
    pub fn read_path(&self, path: &VarPath) -> Result<Value> {
        let mut place = self
            .host_variable(None, path.name())
            .ok_or_else(|| Error::undefined_variable(path.name()))?;
        for step in path.steps() {
            let parent = place.value.defined()?;
            let key = Value::from(step);
            let mut child = self.child(&place, &key)?;
            if let (None, Some(Ok(index))) = (&child, key.as_str().map(str::parse::<i64>)) {
                child = self.child(&place, &index.into())?;
            }
            let secret = parent.is_secret();
            place = child.ok_or_else(|| {
                let keys = self
                    .iterate(parent)
                    .ok()
                    .filter(|_| parent.as_list().is_none() && !secret)
                    .unwrap_or_default();
                let near = keys.iter().filter(|key| !key.is_secret()).filter_map(Value::as_str);
                missing(parent, &key, secret).at(parent.origin()).suggesting(&key.to_string(), near)
            })?;
            place.value = place.value.secret_if(secret);
        }
        self.finish(&self.force(place))
    }

    /// Jinja's `value[key]`. What is missing comes back as a `Failed` value.
    pub fn item(&self, value: &Value, key: &Value) -> Result<Value> {
        Ok(self.force(self.step(value.clone().into(), key, false)?))
    }

    /// Jinja's `value.name`. What is missing comes back as a `Failed` value.
    pub fn attribute(&self, value: &Value, name: &str) -> Result<Value> {
        Ok(self.force(self.step(value.clone().into(), &name.into(), true)?))
    }

    /// The keys of `hostvars` or of one of its entries, without reading a value.
    pub(super) fn host_map_keys(&self, value: &Value) -> Vec<Value> {
        match value.as_object() {
            Some(OneHost(host)) => {
                self.variables.names(*host).into_iter().map(Value::from).collect()
            }
            None => self.variables.hosts().into_iter().map(|(name, _)| name.into()).collect(),
        }
    }

    /// The container that an object stands for, one level deep. Anything else is returned as it is.
    pub(super) fn opened<'v>(&self, value: &'v Value) -> Result<Cow<'v, Value>> {
        let opened = if !matches!(value.kind(), Kind::Object(_)) {
            return Ok(Cow::Borrowed(value));
        } else if is_host_map(value) {
            let keys = self.host_map_keys(value);
            self.charge(keys.len())?;
            keys.iter()
                .map(|key| Ok((key, self.item(value, key)?)))
                .collect::<Result<Map>>()?
                .into()
        } else if let Some(range) = downcast::<Range>(value) {
            range.items(self)?
        } else if downcast::<Blank>(value).is_some() {
            Value::from("")
        } else {
            return Ok(Cow::Borrowed(value));
        };
        Ok(Cow::Owned(opened.secret_if(value.is_secret())))
    }

    /// Plain data all the way down, or the first failure.
    pub fn settle(&self, value: &Value) -> Result<Value> {
        self.opened_throughout(value)?.wholly_defined().cloned()
    }

    /// `value` with each object in it [`opened`](Self::opened). Failures stay where they are.
    pub(super) fn opened_throughout(&self, value: &Value) -> Result<Value> {
        if !value.holds_internal() {
            return Ok(value.clone());
        }
        let open = || self.opened(value)?.try_map_children(|child| self.opened_throughout(child));
        self.limits().admit(self.session.nested(open)?)
    }

    /// Python's `list(value)`: items, keys, characters or bytes.
    pub fn iterate<'v>(&self, value: &'v Value) -> Result<Cow<'v, [Value]>> {
        if !matches!(value.kind(), Kind::Object(_)) {
            return python::iterate(self, value);
        }
        let items = if is_host_map(value) {
            Value::from(self.host_map_keys(value)).secret_if(value.is_secret())
        } else {
            self.opened(value)?.into_owned()
        };
        Ok(python::iterate(self, &items)?.into_owned().into())
    }
}

fn missing(parent: &Value, key: &Value, secret: bool) -> Error {
    let undefined = |message: String| Error::new(ErrorKind::Undefined, message);
    match parent.kind() {
        _ if secret => undefined("a secret key, or a key of a secret, is undefined".to_owned()),
        _ if parent.as_object::<AllHosts>().is_some() => {
            undefined(format!("hostvars has no host {}", repr(key)))
        }
        _ if is_host_map(parent) => match parent.as_object() {
            Some(OneHost(None)) => Error::undefined_variable(&key.to_string()),
            _ => Error::undefined_variable(&key.to_string()).context("in hostvars"),
        },
        Kind::Map(_) => undefined(format!("the map has no key {}", repr(key))),
        Kind::List(items) => {
            undefined(format!("the list of {} has no item {}", items.len(), repr(key)))
        }
        _ => undefined(format!("{} has no attribute {}", kind_of(parent), repr(key))),
    }
}
