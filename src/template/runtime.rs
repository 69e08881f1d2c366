//! One render, and what a filter, a test, a lookup or a method may ask of it.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use arcstr::ArcStr;

use super::effects::{CallLog, Effects};
use super::files::FileState;
use super::frames::{Frames, Parent};
use super::mutation::Edits;
use super::older::Conversion;
use super::output::Output;
use super::postponed::is_postponed;
use super::session::{Session, Variables};
use super::syntax::Form;
use super::tree::Template;
use crate::error::{Error, Result};
use crate::limits::{Limit, Limits};
use crate::project::Loader;
use crate::python::{self, Budget, Foreign, as_foreign};
use crate::value::python::{repr, truthy};
use crate::value::{Kind, Value};

pub(crate) struct Runtime<'a> {
    pub(super) variables: &'a dyn Variables,
    pub(super) session: &'a Session<'a>,
    /// Present under the rules from before ansible-core 2.19.
    pub(super) conversion: Option<Conversion>,
    pub(super) frames: RefCell<Frames>,
    /// Present in a template that may change a container in place.
    pub(super) edits: RefCell<Option<Box<Edits>>>,
    pub(super) files: RefCell<FileState>,
    pub(super) tainted: Cell<bool>,
    /// Whether it has read a fact, a result, a lookup or `!unsafe` text, before ansible-core 2.19.
    pub(super) has_read_unsafe: Cell<bool>,
    /// How often something was [marked impure](Self::mark_impure).
    pub(super) impure_calls: Cell<usize>,
    pub(super) calls: RefCell<CallLog>,
    /// Whether the running plugin can take values that hold postponed items.
    pub(super) gives_postponed: Cell<bool>,
    /// Whether a secret chooses which variable is read.
    pub(super) hides_reads: Cell<bool>,
    /// Whether the result depends on which containers are one object.
    pub(super) shows_identity: Cell<bool>,
}

impl<'a> Runtime<'a> {
    pub fn new(variables: &'a dyn Variables) -> Self {
        Self {
            variables,
            session: variables.session(),
            conversion: Conversion::of(variables.session().loader),
            frames: RefCell::default(),
            edits: RefCell::default(),
            files: RefCell::default(),
            tainted: Cell::new(false),
            has_read_unsafe: Cell::new(false),
            impure_calls: Cell::new(0),
            calls: RefCell::default(),
            gives_postponed: Cell::new(false),
            hides_reads: Cell::new(false),
            shows_identity: Cell::new(false),
        }
    }

    /// Renders a template. The result may hold failures, objects and postponed items, which
    /// [`finish`](Self::finish) settles.
    pub fn run(&self, template: &Template) -> Result<Value> {
        if let Some(scalar) = self.older().and_then(|older| older.kept_scalar(template)) {
            return Ok(scalar);
        }
        if template.mutates {
            self.edits.borrow_mut().get_or_insert_default();
        }
        let (mut out, frames) = (Output::default(), self.frames.borrow().clone());
        self.session.nested(|| self.template(template, &mut out))?;
        // Exact identities are costly, so only a render that turns out to need them gets them.
        if self.shows_identity.take() && !self.is_exact() {
            self.frames.replace(frames);
            self.files.borrow_mut().forget_blocks();
            self.become_exact();
            self.replay(self.take_calls());
            return self.run(template);
        }
        let mut value = out.into_value(self)?;
        if template.final_newlines > 0
            && let Some(text) = value.as_str()
        {
            let present = text.len() - text.trim_end_matches('\n').len();
            let is_verbatim = value.is_verbatim() && present >= template.final_newlines;
            let missing =
                template.syntax.newline.repeat(template.final_newlines.saturating_sub(present));
            value = Value::from(format!("{text}{missing}")).secret_if(value.is_secret());
            value = value.verbatim_if(is_verbatim);
        }
        value.defined()?;
        Ok(value.secret_if(self.tainted.get()).unsafe_if(self.has_read_unsafe.get()))
    }

    /// The finished value of an expression or a condition.
    pub fn evaluate(&self, source: &ArcStr, form: Form) -> Result<Value> {
        if form == Form::Condition && self.conversion.is_some_and(|it| it != Conversion::Condition)
        {
            return Self::new(self.variables)
                .converting(Conversion::Condition)
                .evaluate(source, form);
        }
        let template = self.session.compile(&source.trim().into(), form)?;
        self.finish(&self.run(&template)?)
    }

    /// Whether the result may differ between two renders that read the same values.
    pub fn is_impure(&self) -> bool {
        self.impure_calls.get() > 0
    }

    pub fn loader(&self) -> &Loader {
        self.session.loader
    }

    pub fn limits(&self) -> &Limits {
        self.session.loader.limits()
    }

    /// Counts `steps` against the work limit.
    pub fn charge(&self, steps: usize) -> Result<()> {
        self.session.charge(steps)
    }

    /// Refuses to build a value of this many bytes or items, if that is past the limit.
    pub fn check_size(&self, size: usize) -> Result<()> {
        self.limits().check(Limit::ValueSize, size)
    }

    /// Says that the result may differ between two calls with the same arguments, so that no other
    /// host may take it.
    pub fn mark_impure(&self) {
        self.impure_calls.update(|calls| calls + 1);
    }

    /// Says that the result comes from chance or from the clock.
    pub fn mark_random(&self) {
        self.session.note(Effects::RANDOM);
        self.mark_impure();
    }

    /// Makes the whole template's result a secret, because a secret decided something.
    pub fn taint(&self) {
        self.tainted.set(true);
    }

    pub(super) fn taint_if(&self, secret: bool) {
        self.tainted.set(self.tainted.get() || secret);
    }

    /// Python's `str(value)`, which raises any failure inside it.
    pub fn text<'v>(&self, value: &'v Value) -> Result<Cow<'v, str>> {
        if !value.holds_internal() {
            return python::text(value);
        }
        let value = self.completed(value.clone())?;
        if !value.holds_internal() || as_foreign(&value).is_some() {
            return Ok(python::text(&value)?.into_owned().into());
        }
        python::check_is_data(&value)?;
        Ok(repr(&self.settle(&value)?).into())
    }

    /// Python's `bool(value)`, which raises a failure, and taints the result for a secret.
    pub fn truthy(&self, value: &Value) -> Result<bool> {
        self.taint_if(value.is_secret());
        match value.defined()?.kind() {
            Kind::Object(_) if is_postponed(value) => self.truthy(&self.reached(value.clone())),
            Kind::Object(_) => Ok(as_foreign(value).is_none_or(Foreign::is_truthy)),
            Kind::List(_) | Kind::Map(_) => Ok(truthy(&self.current(value))),
            _ => Ok(truthy(value)),
        }
    }

    /// A variable's resolved value, or a `Failed` one.
    pub fn variable(&self, name: &str) -> Value {
        let name = ArcStr::from(name);
        match self.host_variable(None, &name) {
            Some(lazy) => {
                self.for_plugin(self.fresh(self.force(lazy))).unwrap_or_else(Value::failed)
            }
            None => Value::failed(Error::undefined_variable(&name)),
        }
    }

    pub fn variable_names(&self) -> Vec<ArcStr> {
        self.taint_if(self.variables.has_secret_name(None));
        self.variables.names(None)
    }

    /// The hosts that a pattern names.
    pub fn select_hosts(&self, pattern: &str) -> Result<Vec<ArcStr>> {
        self.variables.select(pattern)
    }

    /// The folders that relative files are looked for in: roles, then the playbook's.
    pub fn search_path(&self) -> Vec<PathBuf> {
        self.variables.search_path()
    }

    /// Runs `work` in a new scope of local variables: under `parent`, or else under the current
    /// one.
    pub(super) fn scoped<T>(
        &self,
        parent: Option<Parent>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let outer = {
            let mut frames = self.frames.borrow_mut();
            let parent = parent.unwrap_or(frames.current());
            frames.enter(parent)
        };
        let result = work();
        self.frames.borrow_mut().leave(outer);
        result
    }

    pub(super) fn set_local(&self, name: &ArcStr, value: Value) {
        self.frames.borrow_mut().set(name, value);
    }
}

impl Budget for Runtime<'_> {
    fn charge(&self, steps: usize) -> Result<()> {
        Runtime::charge(self, steps)
    }

    fn check_size(&self, size: usize) -> Result<()> {
        Runtime::check_size(self, size)
    }
}
