//! Reading variables, attributes and items, no further than a template asks.

use std::borrow::Cow;

use arcstr::ArcStr;

use super::Runtime;
use super::frames::Parent;
use super::globals::{self, Range, is_blank};
use super::older::{Older, is_view};
use super::postponed::is_postponed_or_data;
use super::session::Owner;
use super::tree::Expr;
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::python::{self, Args, Foreign, as_foreign, downcast, foreign, kind_of};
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
pub(super) struct LazyValue {
    pub value: Value,
    owner: Owner,
    /// How it was reached, while the session traces.
    path: Option<Box<VarPath>>,
}

impl From<Value> for LazyValue {
    #[inline]
    fn from(value: Value) -> Self {
        Self { value, owner: None, path: None }
    }
}

impl LazyValue {
    /// Another value, reached the same way.
    pub fn replaced(self, value: Value) -> Self {
        Self { value, ..self }
    }
}

/// A method that has been looked up and not yet called.
pub(super) struct Method {
    receiver: Value,
    name: ArcStr,
}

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
        runtime.call_method(self.receiver.clone().into(), &self.name, args)
    }
}

/// Whether it is `hostvars`, one of its entries, or `vars`.
pub(super) fn is_host_map(value: &Value) -> bool {
    matches!(value.kind(), Kind::Object(_)) && as_foreign(value).is_none()
}

/// Whether it is `hostvars` itself.
pub(super) fn is_all_hosts(value: &Value) -> bool {
    matches!(value.as_object(), Some(AllHosts))
}

/// Whether it is one host's entry of `hostvars`. Going through that doesn't stop at a variable
/// that is broken.
pub(super) fn is_peer_map(value: &Value) -> bool {
    matches!(value.as_object(), Some(OneHost(Some(_))))
}

impl Runtime<'_> {
    /// A local, else a host variable, else a global, else undefined.
    pub(super) fn name(&self, name: &ArcStr) -> LazyValue {
        let local = self.frames.borrow().find(name).cloned();
        let variable = match local {
            Ok(local) => return self.reached(local).into(),
            Err(Parent::Host) if self.tracks_identities() => self.own_copy(name).map(Into::into),
            Err(Parent::Host) => self.host_variable(None, name),
            Err(_) => None,
        };
        match (variable, self.older()) {
            (Some(variable), None) => return variable,
            (Some(variable), Some(older)) => return older.whole(variable),
            (None, Some(_)) if let Some(global) = Older::global(name) => return global.into(),
            (None, _) => {}
        }
        globals::find(name).unwrap_or_else(|| Value::failed(Error::undefined_variable(name))).into()
    }

    /// The short cut for `groups.name`, where nothing needs the whole of `groups`.
    pub(super) fn one_group(&self, parent: &Expr, name: &Value) -> Option<Value> {
        let (Expr::Name(variable), Kind::Str(name)) = (parent, name.kind()) else { return None };
        let is_plain_read = variable == "groups"
            && matches!(self.frames.borrow().find(variable), Err(Parent::Host))
            && !self.session.traces
            && !self.tracks_identities()
            && !python::has_method(&Map::new().into(), name);
        if is_plain_read { self.variables.group(name) } else { None }
    }

    pub(super) fn host_variable(&self, owner: Owner, name: &ArcStr) -> Option<LazyValue> {
        let found = self.variables.lookup(owner, name);
        if !self.session.traces || self.hides_reads.get() {
            return Some(LazyValue { value: found?, owner, path: None });
        }
        let path = VarPath::variable(name.clone());
        if found.is_none() && globals::find(name).is_none() {
            self.variables.observe(owner, path);
            return None;
        }
        Some(LazyValue { value: found?, owner, path: Some(Box::new(path)) })
    }

    /// Runs `work`. If a secret chooses what it reads, the names of those variables are the secret,
    /// so no trace is told of them.
    pub(super) fn hiding_reads_if<T>(&self, secret: bool, work: impl FnOnce() -> T) -> T {
        let outer = self.hides_reads.replace(secret || self.hides_reads.get());
        let result = work();
        self.hides_reads.set(outer);
        result
    }

    /// Tells a trace that the template used this value.
    #[inline]
    pub(super) fn observe(&self, lazy: &LazyValue) {
        if let Some(path) = &lazy.path {
            self.variables.observe(lazy.owner, VarPath::clone(path));
        }
    }

    /// The value, with every template in it rendered or postponed.
    #[inline]
    pub(super) fn force(&self, lazy: LazyValue) -> Value {
        self.observe(&lazy);
        let value = if lazy.value.is_pending() {
            self.variables.resolve(lazy.owner, &lazy.value)
        } else {
            lazy.value
        };
        if lazy.owner.is_some() { self.fresh(value) } else { value }
    }

    /// `parent[key]`, or with `dotted`, `parent.key`, which tries attributes before items.
    pub(super) fn step(&self, parent: LazyValue, key: &Value, dotted: bool) -> Result<LazyValue> {
        if parent.value.defined().is_err() {
            return Ok(parent);
        }
        if is_blank(&parent.value) {
            return Err(Error::template(
                "an inline 'if' without 'else' left no value to look into",
            ));
        }
        let secret = parent.value.is_secret() || key.wholly_defined()?.holds_secret();
        let is_method = || key.as_str().is_some_and(|name| self.has_method(&parent.value, name));
        let is_no_key = (dotted && is_method()) || is_view(&parent.value);
        if !is_no_key && let Some(mut child) = self.child(&parent, key)? {
            let is_unsafe = parent.value.is_wholly_unsafe() && self.older().is_some();
            child.value = child.value.secret_if(secret).unsafe_if(is_unsafe);
            return Ok(child);
        }
        if let Kind::Str(name) = key.kind()
            && is_method()
        {
            return Ok(foreign(Method { receiver: self.force(parent), name: name.clone() }).into());
        }
        self.observe(&parent);
        let value = match key.as_str().and_then(|name| python::attribute(&parent.value, name)) {
            Some(attribute) => self.reached(attribute),
            None => Value::failed(missing(&parent.value, key, secret)),
        };
        Ok(value.secret_if(secret).into())
    }

    pub(super) fn has_method(&self, value: &Value, name: &str) -> bool {
        if is_host_map(value) {
            matches!(name, "get" | "keys" | "values" | "items")
        } else {
            !is_view(value) && python::has_method(value, name)
        }
    }

    /// The item under `key`, with its own template rendered but none of those inside it.
    pub(super) fn child(&self, parent: &LazyValue, key: &Value) -> Result<Option<LazyValue>> {
        let container = self.current(&parent.value);
        if matches!(container.kind(), Kind::Object(_)) {
            return self.child_of_object(&container, key);
        }
        let Some(item) = python::item(&container, key) else {
            return Ok(container.unknown_at(key).map(|why| Value::failed(why).into()));
        };
        let value = match item.kind() {
            Kind::Template(_) | Kind::Vault(_) => self.variables.resolve(parent.owner, &item),
            _ => self.reached(item),
        };
        let path = parent.path.as_ref().map(|path| Box::new(path_into(path, &container, key)));
        Ok(Some(LazyValue { value, owner: parent.owner, path }))
    }

    fn child_of_object(&self, object: &Value, key: &Value) -> Result<Option<LazyValue>> {
        if downcast::<Range>(object).is_some() {
            return self.child(&self.opened(object)?.into_owned().into(), key);
        }
        let Kind::Str(name) = key.kind() else { return Ok(None) };
        if let Some(OneHost(owner)) = object.as_object() {
            let secret = object.is_secret() || key.is_secret();
            if let (None, Some(older)) = (owner, self.older()) {
                older.check_read_of_vars(name, secret)?;
            }
            let variable = self.hiding_reads_if(secret, || self.host_variable(*owner, name));
            if let (Some(variable), Some(older)) = (&variable, self.older()) {
                older.note_read(&variable.value);
            }
            return Ok(variable);
        }
        if let Some(AllHosts) = object.as_object()
            && let Some(host) = self.variables.host(name)
        {
            return Ok(Some(Value::object(OneHost(Some(host))).into()));
        }
        Ok(None)
    }

    /// The finished value at `path`. Unlike in a template, a key is never taken for a method.
    pub fn read_path(&self, path: &VarPath) -> Result<Value> {
        let Some(mut lazy) = self.host_variable(None, path.name()) else {
            return Err(Error::undefined_variable(path.name()));
        };
        for step in path.steps() {
            let parent = lazy.value.defined()?;
            let key = Value::from(step);
            let mut child = self.child(&lazy, &key)?;
            // `.0` works like `[0]`.
            if let (None, Some(Ok(index))) = (&child, key.as_str().map(str::parse::<i64>)) {
                child = self.child(&lazy, &index.into())?;
            }
            let Some(mut child) = child else { return Err(self.missing_in_path(parent, &key)) };
            child.value = child.value.secret_if(parent.is_secret());
            lazy = child;
        }
        self.finish(&self.force(lazy))
    }

    fn missing_in_path(&self, parent: &Value, key: &Value) -> Error {
        let error = missing(parent, key, parent.is_secret()).at(parent.origin());
        match self.iterate(parent) {
            Ok(keys) if parent.as_list().is_none() => {
                let public = keys.iter().filter(|key| !key.is_secret());
                error.suggesting(&key.text(), public.filter_map(Value::as_str))
            }
            _ => error,
        }
    }

    /// Jinja's `value[key]`. What is missing comes back as a `Failed` value.
    pub fn item(&self, value: &Value, key: &Value) -> Result<Value> {
        let key = if key.holds_internal() { &self.completed(key.clone())? } else { key };
        self.for_plugin(self.force(self.step(self.reached(value.clone()).into(), key, false)?))
    }

    /// Jinja's `value.name`. What is missing comes back as a `Failed` value.
    pub fn attribute(&self, value: &Value, name: &str) -> Result<Value> {
        let parent = self.reached(value.clone()).into();
        self.for_plugin(self.force(self.step(parent, &name.into(), true)?))
    }

    /// The keys of `hostvars` or of one of its entries, without reading a value.
    fn host_map_keys(&self, value: &Value) -> Vec<Value> {
        match value.as_object() {
            Some(OneHost(host)) => {
                self.taint_if(self.variables.has_secret_name(*host));
                self.variables.names(*host).into_iter().map(Value::from).collect()
            }
            None => self.variables.hosts().into_iter().map(|(name, _)| name.into()).collect(),
        }
    }

    /// The container that an object stands for, one level deep. Anything else is returned as it is.
    pub(super) fn opened<'v>(&self, value: &'v Value) -> Result<Cow<'v, Value>> {
        if !matches!(value.kind(), Kind::Object(_)) {
            return Ok(Cow::Borrowed(value));
        }
        let opened = if is_host_map(value) {
            let keys = self.host_map_keys(value);
            self.charge(keys.len())?;
            let mut entries = Map::with_capacity(keys.len());
            for key in &keys {
                entries.insert(key, self.item(value, key)?);
            }
            entries.into()
        } else if let Some(range) = downcast::<Range>(value) {
            range.items(self)?
        } else if is_blank(value) {
            Value::from("")
        } else {
            return Ok(Cow::Borrowed(value));
        };
        Ok(Cow::Owned(opened.secret_if(value.is_secret())))
    }

    /// Plain data all the way down, or the first failure.
    pub fn settle(&self, value: &Value) -> Result<Value> {
        let value = self.completed(value.clone())?;
        self.giving_postponed(false, || self.opened_throughout(&value))?.wholly_defined().cloned()
    }

    /// `value` with each object in it [`opened`](Self::opened). Failures stay where they are.
    pub(super) fn opened_throughout(&self, value: &Value) -> Result<Value> {
        if is_postponed_or_data(value) {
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
        let value = self.reached(value.clone());
        let items = if is_host_map(&value) {
            Value::from(self.host_map_keys(&value)).secret_if(value.is_secret())
        } else {
            self.opened(&value)?.into_owned()
        };
        Ok(python::iterate(self, &items)?.into_owned().into())
    }
}

/// The path of an item of `container`. That of a character, or under a secret key, is its parent's.
fn path_into(path: &VarPath, container: &Value, key: &Value) -> VarPath {
    if key.is_secret() || container.children().next().is_none() {
        return path.clone();
    }
    match key.kind() {
        Kind::Int(index) => path.join(Step::Index(*index)),
        Kind::Str(name) => path.join(Step::Key(name.clone())),
        _ => path.clone(),
    }
}

fn missing(parent: &Value, key: &Value, secret: bool) -> Error {
    let undefined = |message: String| Error::new(ErrorKind::Undefined, message);
    if secret {
        return undefined("a secret key, or a key of a secret, is undefined".to_owned());
    }
    if let Some(AllHosts) = parent.as_object() {
        return undefined(format!("hostvars has no host {}", repr(key)))
            .with_cause(Cause::MissingHost(key.shown()));
    }
    let message = match (parent.as_object(), parent.kind()) {
        (Some(OneHost(None)), _) => return Error::undefined_variable(&key.shown()),
        (Some(OneHost(_)), _) => {
            return Error::undefined_variable(&key.shown()).context("in hostvars");
        }
        (None, Kind::List(items)) => {
            return undefined(format!("the list of {} has no item {}", items.len(), repr(key)));
        }
        (None, Kind::Map(_)) => format!("the map has no key {}", repr(key)),
        (None, _) => format!("{} has no attribute {}", kind_of(parent), repr(key)),
    };
    undefined(message).with_cause(Cause::MissingAttribute(key.shown()))
}
