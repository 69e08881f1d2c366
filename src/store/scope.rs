//! One host's variables.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use arcstr::ArcStr;
use foldhash::HashMap;
use indexmap::IndexSet;

use super::name_index::NameIndex;
use super::peers::Peers;
use super::rendering::Rendered;
use super::{Context, Resolver, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::{HostId, Inventory};
use crate::layer::{Layer, Rank};
use crate::python::Args;
use crate::template::{self, Effects, Form, RenderOptions, Runtime, Variables, older};
use crate::value::python::type_name;
use crate::value::{Kind, Map, Origin, Value, VarPath};

/// One host's variables, each worked out when it is first read.
///
/// What it returns is resolved: it holds no template and no vault envelope. Secrets are in the
/// clear and marked, so show a value through [`Value::masked`].
#[derive(Clone)]
pub struct Scope<'r> {
    pub(super) resolver: &'r Resolver<'r>,
    pub(super) vars: Rc<HostVars<'r>>,
    pub(super) peers: Rc<Peers>,
}

#[derive(Default)]
pub(super) struct HostVars<'r> {
    pub host: Option<HostId>,
    /// From the lowest precedence to the highest. Borrowing them spares threads from counting on
    /// one cache line.
    pub layers: Vec<Cow<'r, Layer>>,
    pub facts: Vec<Arc<Map>>,
    /// The earlier entries of a node that is being rendered. They only fill gaps. A map, or null.
    pub underlay: Value,
    pub search_path: Vec<PathBuf>,
    /// Whether it is seen through `hostvars`.
    pub is_peer: bool,
    pub name_index: OnceCell<Rc<NameIndex>>,
    /// Whether the results in that index's baseline hold for it.
    pub has_baseline: Cell<bool>,
    /// The variables that took work to find: built-in ones, and definitions combined.
    pub winners: RefCell<HashMap<ArcStr, Option<Value>>>,
    pub rendered: Rendered,
}

impl HostVars<'_> {
    /// The same layers with a life of their own, and nothing worked out yet.
    pub fn into_owned(self) -> HostVars<'static> {
        let Self { host, layers, facts, underlay, search_path, is_peer, .. } = self;
        let layers = layers.into_iter().map(|layer| Cow::Owned(layer.into_owned())).collect();
        HostVars { host, layers, facts, underlay, search_path, is_peer, ..HostVars::default() }
    }
}

/// All the variables of a host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resolved {
    /// Every variable, by name in alphabetical order. One that failed is here as it was written.
    pub values: Map,
    /// Why each of those failed.
    pub failures: Vec<Error>,
}

impl<'r> Scope<'r> {
    /// The host. A scope without one gives the implicit localhost.
    pub fn host(&self) -> HostId {
        self.vars.host.unwrap_or_default()
    }

    pub(crate) fn resolver(&self) -> &'r Resolver<'r> {
        self.resolver
    }

    /// The snapshot that it reads.
    pub fn snapshot(&self) -> &'r Snapshot {
        self.resolver.snapshot()
    }

    pub(super) fn inventory(&self) -> &Inventory {
        self.peers.inventory(self.snapshot())
    }

    /// Its layers, from the lowest precedence to the highest.
    pub(crate) fn layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.joined_layers().flat_map(Layer::parts)
    }

    /// The same, with one layer standing for many wherever they were [joined](Layer::join).
    pub(super) fn joined_layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.vars.layers.iter().map(AsRef::as_ref)
    }

    /// The value at `path`.
    pub fn get(&self, path: &VarPath) -> Result<Value> {
        self.get_for(path, Origin::default())
    }

    /// The same, for the template at `reader`, which is at fault if there is no such value.
    pub(crate) fn get_for(&self, path: &VarPath, reader: Origin) -> Result<Value> {
        let value = Runtime::new(self).read_path(path).and_then(not_omitted);
        value.map_err(|error| self.explained(error.at(reader)).in_variable(path.to_string()))
    }

    /// Whether the value at `path` comes from chance or from the clock, as that of `random` or
    /// `now` does, also by way of other variables.
    #[doc(hidden)]
    pub fn is_random(&self, path: &VarPath) -> bool {
        self.effects_of(path).contains(Effects::RANDOM)
    }

    /// Whether it [is random](Self::is_random), or comes from a lookup that runs a command, fetches
    /// a URL or writes a file.
    #[doc(hidden)]
    pub fn is_impure(&self, path: &VarPath) -> bool {
        !self.effects_of(path).is_empty()
    }

    /// Effects are kept with each result, so this renders nothing that has been read.
    fn effects_of(&self, path: &VarPath) -> Effects {
        self.session().watch(|| Runtime::new(self).read_path(path)).1
    }

    /// A variable's value, or `None` if nothing defines it.
    pub fn variable(&self, name: &str) -> Result<Option<Value>> {
        let Some(value) = self.lookup(None, &name.into()) else { return Ok(None) };
        let value =
            self.finished(&value).map_err(|error| self.explained(error).in_variable(name))?;
        Ok(Some(value).filter(|value| !matches!(value.kind(), Kind::Omit)))
    }

    /// The names of its variables in alphabetical order, without the bulky `hostvars` and `groups`.
    pub fn names(&self) -> Vec<ArcStr> {
        let names = self.name_index().blank.keys().filter(|name| !name.is_secret());
        names.filter_map(Value::as_written).cloned().collect()
    }

    /// The names that a task made from a secret.
    pub(super) fn secret_names(&self) -> impl Iterator<Item = &str> {
        let written = self.joined_layers().filter(|layer| layer.rank == Rank::Runtime);
        let names = written.flat_map(|layer| layer.vars.keys());
        names.filter(|name| name.is_secret()).filter_map(Value::as_str)
    }

    /// The same names in the order of their first definitions, which is how templates see them.
    pub(super) fn names_as_defined(&self) -> Vec<ArcStr> {
        let written = self
            .vars
            .layers
            .iter()
            .flat_map(|layer| layer.vars.keys())
            .chain(self.vars.underlay.as_map().into_iter().flat_map(Map::keys));
        let names = written
            .filter_map(Value::as_written)
            .cloned()
            .chain(self.builtin_names().map(ArcStr::from));
        names.collect::<IndexSet<_, foldhash::fast::RandomState>>().into_iter().collect()
    }

    /// Every variable that [`names`](Self::names) lists.
    pub fn variables(&self) -> Resolved {
        let index = self.name_index();
        if !self.vars.has_baseline.get() {
            self.vars.has_baseline.set(index.baseline.narrow_to(self));
        }
        let mut values = index.blank.clone();
        let mut failures = Vec::new();
        let mut has_gaps = false;
        // After one refusal, the rest of a runaway project would each take as long to refuse.
        let mut gave_up = false;
        for ((key, slot), winner) in values.iter_mut().zip(&index.winners) {
            let Some(name) = key.as_written() else { continue };
            let combined;
            let written = match winner.and_then(|winner| self.sole_winner(winner)) {
                Some(written) => Some(written),
                None => {
                    combined = self.search_winner(name);
                    combined.as_ref()
                }
            };
            *slot = match written {
                None => Value::new(Kind::Omit),
                Some(written) if gave_up && written.is_pending() => written.clone(),
                Some(written) if !written.is_pending() && written.is_finished() => written.clone(),
                Some(written) => match self.finished(written) {
                    Ok(value) => value,
                    Err(error) => {
                        gave_up |= error.kind() == ErrorKind::Limit;
                        let error = self.concerning(error.at(written.origin()));
                        failures.push(error.in_variable(name.as_str()));
                        self.raw(name)
                    }
                },
            };
            has_gaps |= matches!(slot.kind(), Kind::Omit);
        }
        if has_gaps {
            values.retain(|_, value| !matches!(value.kind(), Kind::Omit));
        }
        index.rendered_last.set(self.vars.rendered.count());
        if !gave_up {
            let winners = index.winners.iter().flatten();
            index.baseline.learn_from(self, winners.filter_map(|it| self.sole_winner(*it)));
        }
        Resolved { values, failures }
    }

    /// `node` with its templates rendered. A node that is `omit` and nothing else stays so.
    pub fn render(&self, node: &Value) -> Result<Value> {
        let value = self.render_as_data(node)?;
        let is_older = self.snapshot().loader().has_older_templates();
        Ok(if is_older { older::without_omitted(value) } else { value })
    }

    /// Like [`render`](Self::render), for what is no task's argument, such as a loop's items.
    /// Before ansible-core 2.19 these keep an `omit`.
    pub(crate) fn render_as_data(&self, node: &Value) -> Result<Value> {
        self.finished(node).map_err(|error| self.explained(error.at(node.origin())))
    }

    /// The value of a Jinja expression, written without `{{ }}` at `origin`.
    pub fn evaluate(&self, expression: &str, origin: Origin) -> Result<Value> {
        let value =
            Runtime::new(self).evaluate(&expression.into(), Form::Expression).and_then(not_omitted);
        value.map_err(|error| self.explained(error.at(origin)))
    }

    /// Whether a condition holds, as Ansible's `when` decides it: it must come to a boolean.
    pub fn condition(&self, condition: &Value) -> Result<bool> {
        self.decide(condition).map_err(|error| self.explained(error.at(condition.origin())))
    }

    fn decide(&self, condition: &Value) -> Result<bool> {
        if let Some(older) = Runtime::new(self).older() {
            return older.holds(condition);
        }
        let is_lenient = self.snapshot().loader().config().allow_broken_conditionals;
        let evaluate = |source: &ArcStr| match source.trim() {
            "" if is_lenient => Ok(Value::from(true)),
            "" => Err(Error::template("a condition must not be empty")),
            _ => Runtime::new(self).evaluate(source, Form::Condition),
        };
        let outcome = match condition.as_written() {
            Some(source) if condition.is_pending() && template::is_braced(source) => {
                match self.finished(&Value::template(source.trim()).at(condition.origin()))? {
                    // Only text from the project's own files may go on to be an expression.
                    text if text.is_trusted() => evaluate(&text.text().into())?,
                    text if text.as_str().is_some() => {
                        return Err(Error::template("the condition renders to text")
                            .with_hint("write it without {{ }}"));
                    }
                    value => value,
                }
            }
            Some(source) => evaluate(source)?,
            None => condition.clone(),
        };
        match outcome.as_bool() {
            Some(holds) => Ok(holds),
            None if is_lenient => Ok(crate::value::python::truthy(&outcome) || condition.is_null()),
            None => Err(Error::template(format!(
                "a condition must be true or false, not {}",
                type_name(&outcome)
            ))
            .with_hint("compare it with something, or add '| bool' or 'is truthy'")),
        }
    }

    /// What `query(lookup, *terms)` gives.
    #[doc(hidden)]
    pub fn query(&self, lookup: &str, terms: &[Value]) -> Result<Vec<Value>> {
        let runtime = Runtime::new(self);
        let terms: Vec<_> = terms.iter().map(|term| self.resolve(None, term)).collect();
        let results = runtime
            .query(lookup, Args::positional(&terms))
            .and_then(|results| runtime.finish(&results.into()));
        Ok(results.map_err(|error| self.explained(error))?.children().cloned().collect())
    }

    /// A template file's text, as Ansible's `template` module writes it. It is a secret if any of
    /// it is.
    pub(crate) fn render_file(&self, path: &Path, options: &RenderOptions) -> Result<Value> {
        let runtime = Runtime::new(self);
        let text = runtime
            .render_file(path, options)
            .and_then(|value| not_omitted(runtime.finish(&value)?))
            .and_then(|value| {
                let text = if value.is_null() { "".into() } else { runtime.text(&value)? };
                Ok(Value::from(text).secret_if(value.holds_secret()))
            });
        text.map_err(|error| self.explained(error))
    }

    /// Finds a file along the search path, under `subfolder` (`files`, `templates`, `vars`) first.
    pub(crate) fn find_file(&self, subfolder: &str, name: &str) -> Option<PathBuf> {
        Runtime::new(self).find_file(subfolder, name)
    }

    /// A host's variables as `hostvars` shows them: without those of the play, and without
    /// `hostvars`.
    pub(crate) fn through_hostvars(&self, host: HostId) -> Result<Self> {
        let stack = || self.resolver.stack(Some(host), self.inventory(), &Context::default());
        let vars =
            self.peers.host(host, || Ok(HostVars { is_peer: true, ..stack()?.into_owned() }))?;
        Ok(Self { vars, resolver: self.resolver, peers: self.peers.clone() })
    }

    /// This scope with `overrides` on top, and with `folders` searched first for files.
    pub(crate) fn with_more(&self, overrides: Map, folders: impl Iterator<Item = PathBuf>) -> Self {
        let layer = Layer::new(Rank::Magic, "", overrides);
        let mut scope = self.extended(Some(layer), self.vars.underlay.clone());
        if let Some(vars) = Rc::get_mut(&mut scope.vars) {
            vars.search_path = folders.chain(self.search_path()).collect();
        }
        scope
    }

    /// A new scope like this one, with more layers and with `underlay` to fill gaps.
    pub(super) fn extended(&self, added: impl IntoIterator<Item = Layer>, underlay: Value) -> Self {
        let HostVars { host, layers, facts, search_path, is_peer, .. } = &*self.vars;
        let mut layers: Vec<_> =
            layers.iter().cloned().chain(added.into_iter().map(Cow::Owned)).collect();
        layers.sort_by_key(|layer| self.inventory().precedence().height(layer.rank));
        let (facts, search_path) = (facts.clone(), search_path.clone());
        let vars = HostVars {
            host: *host,
            layers,
            facts,
            underlay,
            search_path,
            is_peer: *is_peer,
            ..HostVars::default()
        };
        Self { vars: Rc::new(vars), ..self.clone() }
    }

    #[inline]
    pub(super) fn finished(&self, node: &Value) -> Result<Value> {
        let value = self.resolve(None, node);
        if value.is_finished() { Ok(value) } else { Runtime::new(self).finish(&value) }
    }

    pub(super) fn concerning(&self, error: Error) -> Error {
        match self.vars.host {
            Some(host) => error.for_host(self.inventory().name(host)),
            None => error,
        }
    }
}

fn not_omitted(value: Value) -> Result<Value> {
    match value.kind() {
        Kind::Omit => {
            Err(Error::template("the value is 'omit', so there is none").at(value.origin()))
        }
        _ => Ok(value),
    }
}
