//! What all the renders on one thread share, and the trait through which they see variables.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, PoisonError};

use arcstr::ArcStr;
use crossbeam_utils::sync::ShardedLock;
use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::compile::compile;
use super::effects::{Call, Effects, held_back};
use super::go::{GoTemplate, GroupLists, Located, MadeFiles, SharedRanges};
use super::long_lists::LongLists;
use super::parse::Failure;
use super::syntax::{Form, Syntax};
use super::tree::Template;
use crate::error::{Cause, Error, Result};
use crate::limits::Limit;
use crate::project::Loader;
use crate::value::{Map, Value, VarPath};

/// Whose variables are meant: the template's own host's, or those of a host in `hostvars`.
pub(crate) type Owner = Option<usize>;

/// The variables that a template sees. What fails comes back as a `Failed` value, not as an error.
pub(crate) trait Variables {
    fn session(&self) -> &Session<'_>;

    /// A variable. A container may still hold templates, so that reading one key costs only that
    /// key.
    fn lookup(&self, owner: Owner, name: &ArcStr) -> Option<Value>;

    /// `groups[name]`, if that can be had without listing every other group's hosts.
    fn group(&self, _name: &ArcStr) -> Option<Value> {
        None
    }

    /// One of the host's own variables as it was written.
    fn definition(&self, name: &ArcStr) -> Option<Value>;

    /// A pending node with everything in it rendered and decrypted, but for postponed items.
    fn resolve(&self, owner: Owner, node: &Value) -> Value;

    /// The calls with effects that an earlier render of the template `node` made.
    fn earlier_calls(&self, _node: &Value) -> Vec<Call> {
        Vec::new()
    }

    fn names(&self, owner: Owner) -> Vec<ArcStr>;

    /// Whether one of those names was made from a secret, so that listing them reads one.
    fn has_secret_name(&self, _owner: Owner) -> bool {
        false
    }

    /// Calls `work` with `overrides` on top of these variables.
    fn overridden(
        &self,
        overrides: &Map,
        work: &dyn Fn(&dyn Variables) -> Result<Value>,
    ) -> Result<Value>;

    fn search_path(&self) -> Vec<PathBuf>;

    /// The keys of `hostvars`.
    fn hosts(&self) -> Vec<(ArcStr, usize)> {
        Vec::new()
    }

    fn host(&self, _name: &str) -> Option<usize> {
        None
    }

    /// The hosts that a pattern names.
    fn select(&self, _pattern: &str) -> Result<Vec<ArcStr>> {
        Ok(Vec::new())
    }

    /// Notes that a path was read. Called only while the session traces.
    fn observe(&self, _owner: Owner, _path: VarPath) {}
}

/// Compiled templates by their source, so that each compiles once for all hosts and threads.
#[derive(Default)]
pub(crate) struct Templates {
    jinja: ShardedLock<HashMap<Key, Compiled>>,
    go: ShardedLock<HashMap<ArcStr, CompiledGo>>,
}

/// The number is that of the Python plugins known, since a role that is read later may hide a
/// built-in.
type Key = (ArcStr, Form, Option<Arc<Syntax>>, usize);

type CompiledGo = Result<Arc<GoTemplate>, Located>;

type Compiled = Result<Arc<Template>, Failure>;

pub(crate) struct Session<'a> {
    pub loader: &'a Loader,
    pub traces: bool,
    /// Whether a call with effects is unknown, as it is in a walk of a playbook.
    pub holds_back_effects: bool,
    /// In a walk, what `fileExists` finds besides what is there now.
    pub made_files: Option<&'a MadeFiles>,
    templates: &'a Templates,
    pub(super) group_lists: GroupLists,
    pub(super) shared_ranges: SharedRanges,
    pub(super) long_lists: RefCell<LongLists>,
    work: Cell<usize>,
    /// What `work` stood at when the outermost value was begun.
    work_before: Cell<usize>,
    depth: Cell<usize>,
    /// What has gone into the innermost result that is [watched](Self::watch).
    effects: Cell<Effects>,
    /// Whether what is being rendered may never be read.
    is_attempt: Cell<bool>,
    /// In a task of a run, a hash of its host and of the templates that are being rendered.
    reader: Cell<Option<usize>>,
}

/// Deep nesting moves to a new stack on the heap, so that no thread's own stack overflows.
pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, work)
}

impl<'a> Session<'a> {
    pub fn new(loader: &'a Loader, templates: &'a Templates) -> Self {
        Self {
            loader,
            templates,
            long_lists: RefCell::default(),
            traces: false,
            holds_back_effects: false,
            made_files: None,
            group_lists: GroupLists::default(),
            shared_ranges: SharedRanges::default(),
            work: Cell::new(0),
            work_before: Cell::new(0),
            depth: Cell::new(0),
            effects: Cell::default(),
            is_attempt: Cell::new(false),
            reader: Cell::new(None),
        }
    }

    pub fn compile(&self, source: &ArcStr, form: Form) -> Result<Arc<Template>> {
        self.compile_with(source, form, None).map_err(|failure| failure.error)
    }

    pub(super) fn compile_with(
        &self,
        source: &ArcStr,
        form: Form,
        syntax: Option<Arc<Syntax>>,
    ) -> Compiled {
        static DEFAULT: LazyLock<Arc<Syntax>> = LazyLock::new(Arc::default);
        let key = (source.clone(), form, syntax, self.loader.python_plugin_count());
        let cache = &self.templates.jinja;
        if let Some(compiled) = cache.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return compiled.clone();
        }
        let syntax = Arc::clone(key.2.as_ref().unwrap_or(&DEFAULT));
        let compiled = compile(source, form, syntax, self.loader).map(Arc::new);
        cache.write().unwrap_or_else(PoisonError::into_inner).insert(key, compiled.clone());
        compiled
    }

    pub(super) fn compile_go(&self, source: &ArcStr) -> CompiledGo {
        let cache = &self.templates.go;
        if let Some(compiled) = cache.read().unwrap_or_else(PoisonError::into_inner).get(source) {
            return compiled.clone();
        }
        let compiled = with_stack(|| GoTemplate::parse(source)).map(Arc::new);
        let mut cache = cache.write().unwrap_or_else(PoisonError::into_inner);
        cache.entry(source.clone()).or_insert(compiled).clone()
    }

    /// Says that the result in the making has these effects.
    #[inline]
    pub fn note(&self, effects: Effects) {
        self.effects.set(self.effects.get() | effects);
    }

    /// Runs `work`, and gives its effects to the caller, who may [`note`](Self::note) them.
    #[inline]
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> (T, Effects) {
        let outer = self.effects.take();
        let result = work();
        (result, self.effects.replace(outer))
    }

    /// Like [`watch`](Self::watch), and holds back every [`Effects::ACTION`].
    pub fn attempt<T>(&self, work: impl FnOnce() -> T) -> (T, Effects) {
        let outer = self.is_attempt.replace(true);
        let watched = self.watch(work);
        self.is_attempt.set(outer);
        watched
    }

    pub fn is_attempt(&self) -> bool {
        self.is_attempt.get()
    }

    /// From here on each template that reads a value with [`Effects`] gets one of its own, as in a
    /// task of Ansible's. `host` keeps the hosts of one task apart.
    pub fn tell_readers_apart(&self, host: usize) {
        self.reader.set(Some(host));
    }

    /// Stands for the template that is being rendered and the way to it, if readers are told apart.
    pub fn reader(&self) -> Option<usize> {
        self.reader.get()
    }

    /// Stands for `node` as the current reader gets it.
    #[inline]
    pub fn reading_of(&self, node: &Value) -> Option<usize> {
        let reader = self.reader.get()?;
        Some(FixedState::default().hash_one((reader, node.address())) as usize)
    }

    /// Runs `work` with the template `node` as the reader.
    #[inline]
    pub fn as_reader<T>(&self, node: &Value, work: impl FnOnce() -> T) -> T {
        let outer = self.reader.replace(self.reading_of(node));
        let result = work();
        self.reader.set(outer);
        result
    }

    /// Notes an [`Effects::ACTION`], or refuses it inside an [`attempt`](Self::attempt).
    pub(super) fn begin_action(&self) -> Result<()> {
        if self.holds_back_effects {
            let call = "a lookup that runs a command, fetches a URL or makes a password";
            return Err(Error::unknown(Cause::WaitsForCall(call.to_owned())));
        }
        if self.is_attempt() {
            self.note(Effects::HELD_BACK);
            return Err(held_back());
        }
        self.note(Effects::ACTION);
        Ok(())
    }

    /// The steps taken so far, for all values.
    pub fn total_work(&self) -> usize {
        self.work.get()
    }

    #[inline]
    pub fn charge(&self, steps: usize) -> Result<()> {
        self.work.set(self.work.get().saturating_add(steps));
        self.loader.limits().check(Limit::Work, self.work.get() - self.work_before.get())
    }

    /// Runs `work` one level deeper. Each outermost value gets the whole work limit.
    pub fn nested<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.depth.get();
        self.loader.limits().check(Limit::TemplateDepth, depth + 1)?;
        if depth == 0 {
            self.work_before.set(self.work.get());
        }
        self.depth.set(depth + 1);
        let result = with_stack(work);
        self.depth.set(depth);
        result
    }
}
