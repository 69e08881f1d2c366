//! `include`, `import`, `extends` and blocks.

use std::path::PathBuf;
use std::sync::Arc;

use arcstr::{ArcStr, literal};

use super::File;
use crate::error::{Error, ErrorKind, Result};
use crate::python::{Foreign, foreign};
use crate::template::Runtime;
use crate::template::frames::Parent;
use crate::template::globals::Namespace;
use crate::template::output::Output;
use crate::template::tree::{Body, Imported, Template};
use crate::value::{Map, Source, Value};

#[derive(Default)]
pub(super) struct Inheritance {
    /// Every version of every block, the most derived first.
    blocks: Vec<Block>,
    /// The template that is extended, and the output from before `extends`. Later output is
    /// dropped.
    parent: Option<(File, Output)>,
    /// The outermost scope, which is all that a block sees unless it is `scoped`.
    top: Option<Parent>,
}

#[derive(Clone)]
struct Block {
    name: ArcStr,
    body: Arc<Body>,
    file: Source,
}

/// What renders a block when it is called.
pub(in crate::template) enum Blocks {
    /// `self`, whose methods are the blocks.
    All,
    /// `super`, which is the next version of one block.
    Super { name: ArcStr, version: usize },
}

impl Foreign for Blocks {
    fn type_name(&self) -> &'static str {
        "BlockReference"
    }
}

impl Blocks {
    pub fn call(&self, runtime: &Runtime, method: &str) -> Result<Value> {
        let mut out = Output::default();
        match self {
            Self::All => runtime.block(&method.into(), 0, false, &mut out)?,
            Self::Super { name, version } => runtime.block(name, *version, true, &mut out)?,
        }
        out.into_value(runtime)
    }
}

impl Runtime<'_> {
    /// Runs a template's body, and then that of the template that it extends.
    pub(in crate::template) fn template(
        &self,
        template: &Template,
        out: &mut Output,
    ) -> Result<()> {
        if template.mutates || !template.blocks.is_empty() {
            self.add_blocks(template);
        }
        if template.reads_clock {
            self.mark_random();
        }
        for name in &template.set_later {
            let unset = Error::undefined_variable(name).with_hint("the template sets it later");
            self.set_local(name, Value::failed(unset));
        }
        self.body(&template.body, out)?;
        let parent = self.files.borrow_mut().inheritance.parent.take();
        let Some((parent, before)) = parent else { return Ok(()) };
        *out = before;
        self.enter(&parent, out)
    }

    fn add_blocks(&self, template: &Template) {
        let mut files = self.files.borrow_mut();
        let file = files.current;
        files.syntax.get_or_insert_with(|| template.syntax.clone());
        for (name, body) in &template.blocks {
            files.inheritance.blocks.push(Block { name: name.clone(), body: body.clone(), file });
        }
        self.set_local(&literal!("self"), foreign(Blocks::All));
        if !template.blocks.is_empty() {
            files.inheritance.top = Some(self.frames.borrow_mut().keep());
        }
    }

    /// The first of `names` that exists.
    fn open(&self, names: &Value) -> Result<Option<File>> {
        self.taint_if(names.holds_secret());
        for name in names.defined()?.as_list().unwrap_or(std::slice::from_ref(names)) {
            let Some(name) = name.defined()?.as_str() else {
                return Err(Error::template("a template's name must be text"));
            };
            if let Some(path) = self.find_included(name) {
                let syntax = self.files.borrow().syntax.clone();
                let file = self.read(&path, syntax)?;
                self.taint_if(file.secret);
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    fn find_included(&self, name: &str) -> Option<PathBuf> {
        // Jinja2 never leaves the folders that it searches.
        if name.split('/').any(|part| part == "..") {
            return None;
        }
        let name = name.trim_start_matches('/');
        let own_folder = self.files.borrow().folder.clone();
        let folders = self.search_path().into_iter().chain(own_folder);
        let mut candidates =
            folders.flat_map(|folder| [folder.join("templates").join(name), folder.join(name)]);
        candidates.find(|path| self.loader().is_file(path))
    }

    fn require(&self, names: &Value) -> Result<File> {
        self.open(names)?.ok_or_else(|| {
            Error::new(ErrorKind::Io, format!("the template {names:?} was not found"))
        })
    }

    fn enter(&self, file: &File, out: &mut Output) -> Result<()> {
        let run = || self.in_file(file.source, || self.template(&file.template, out));
        self.session.nested(run).map_err(|error| file.withheld(error))
    }

    /// Runs a file with blocks and locals of its own, and returns those locals.
    fn enter_apart(
        &self,
        file: &File,
        with_context: bool,
        out: &mut Output,
    ) -> Result<Vec<(ArcStr, Value)>> {
        let outer = std::mem::take(&mut self.files.borrow_mut().inheritance);
        let parent = if with_context { None } else { Some(Parent::Nothing) };
        let locals = self.scoped(parent, || {
            self.enter(file, out)?;
            Ok(self.frames.borrow_mut().locals())
        });
        self.files.borrow_mut().inheritance = outer;
        locals
    }

    pub(in crate::template) fn extend(&self, name: &Value, out: &mut Output) -> Result<()> {
        let parent = (self.require(name)?, std::mem::take(out));
        match self.files.borrow_mut().inheritance.parent.replace(parent) {
            Some(_) => Err(Error::template("a template can extend only one other")),
            None => Ok(()),
        }
    }

    pub(in crate::template) fn block(
        &self,
        name: &ArcStr,
        version: usize,
        is_scoped: bool,
        out: &mut Output,
    ) -> Result<()> {
        let (block, top) = {
            let Inheritance { blocks, parent, top } = &self.files.borrow().inheritance;
            // After `extends`, a block is rendered where the parent has it.
            if parent.is_some() {
                return Ok(());
            }
            (blocks.iter().filter(|block| block.name == *name).nth(version).cloned(), *top)
        };
        let Some(block) = block else {
            return Err(Error::template(format!("there is no block '{name}' to render")));
        };
        self.session.nested(|| {
            self.scoped(if is_scoped { None } else { top }, || {
                let next = Blocks::Super { name: name.clone(), version: version + 1 };
                self.set_local(&literal!("super"), foreign(next));
                self.in_file(block.file, || self.body(&block.body, out))?;
                Ok(())
            })
        })
    }

    pub(in crate::template) fn include(
        &self,
        names: &Value,
        optional: bool,
        with_context: bool,
        out: &mut Output,
    ) -> Result<()> {
        let file = if optional { self.open(names)? } else { Some(self.require(names)?) };
        if let Some(file) = file {
            self.enter_apart(&file, with_context, out)?;
        }
        Ok(())
    }

    pub(in crate::template) fn import(
        &self,
        name: &Value,
        binds: &Imported,
        with_context: bool,
    ) -> Result<()> {
        let locals =
            self.enter_apart(&self.require(name)?, with_context, &mut Output::default())?;
        let is_exported = |local: &str| !local.starts_with('_') && local != "self";
        let exported: Map = locals.into_iter().filter(|(local, _)| is_exported(local)).collect();
        match binds {
            Imported::Module(alias) => self.set_local(alias, foreign(Namespace::new(exported))),
            Imported::Names(names) => {
                for (own, alias) in names {
                    let value = exported.get(own).cloned().unwrap_or_else(|| {
                        let message = format!("the template {name:?} defines no '{own}'");
                        Value::failed(Error::new(ErrorKind::Undefined, message))
                    });
                    self.set_local(alias, value);
                }
            }
        }
        Ok(())
    }
}
