//! Template files: rendering one, and `include`, `import` and `extends`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arcstr::{ArcStr, literal};

use super::frames::Parent;
use super::globals::Namespace;
use super::output::Output;
use super::parse::Failure;
use super::syntax::{Form, Syntax};
use super::tree::{Body, Imported, Template};
use super::{Runtime, withheld_if};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{Foreign, foreign};
use crate::value::{Map, Origin, Source, Value};

/// How to render a template file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RenderOptions {
    /// Jinja settings by name, such as `trim_blocks` or `variable_start_string`.
    pub syntax: Map,
    /// Variables that override the host's.
    pub vars: Map,
}

/// Where one render is among files.
#[derive(Default)]
pub(super) struct Files {
    /// The file whose statements are running; unknown in a variable's own template.
    pub current: Source,
    /// Identifies this render to the macros that it defines.
    pub render: Option<Arc<()>>,
    /// The folder of the file that is being rendered.
    folder: Option<PathBuf>,
    syntax: Option<Arc<Syntax>>,
    inheritance: Inheritance,
}

#[derive(Default)]
struct Inheritance {
    /// Every version of every block, the most derived first.
    blocks: Vec<(ArcStr, Arc<Body>, Source)>,
    /// The template that is extended, and the output from before `extends`. Later output is dropped.
    parent: Option<(File, Output)>,
    /// The outermost scope, which is all that a block sees unless it is `scoped`.
    top: Option<Parent>,
}

struct File {
    template: Arc<Template>,
    source: Source,
    secret: bool,
}

impl Files {
    pub fn forget_blocks(&mut self) {
        self.inheritance = Inheritance::default();
    }
}

/// `self`, whose methods are blocks, or `super`, which is the next version of one block.
pub(super) struct Blocks(Option<(ArcStr, usize)>);

impl Foreign for Blocks {
    fn type_name(&self) -> &'static str {
        "BlockReference"
    }
}

impl Blocks {
    /// Renders the block `name`, or for `super`, the next version of its own block.
    pub fn call(&self, runtime: &Runtime, name: &str) -> Result<Value> {
        let (name, version) = self.0.clone().unwrap_or((name.into(), 0));
        let mut out = Output::default();
        runtime.block(&name, version, self.0.is_some(), &mut out)?;
        out.into_value(runtime)
    }
}

impl Runtime<'_> {
    /// Finds `name` along the search path, under `subfolder` (`files`, `templates`, `vars`) first.
    pub fn find_file(&self, subfolder: &str, name: &str) -> Option<PathBuf> {
        if name.starts_with(['/', '~']) {
            return Some(self.loader().absolute(name)).filter(|path| path.exists());
        }
        let candidates = self.search_path().into_iter().flat_map(|folder| {
            // A task in a subfolder of `tasks` also finds what the tasks above it do.
            let above = folder
                .parent()
                .filter(|parent| parent.ends_with("tasks"))
                .map(|tasks| tasks.join(name));
            above.into_iter().chain([folder.join(subfolder).join(name), folder.join(name)])
        });
        candidates.into_iter().find(|path| path.exists()).map(|path| self.loader().absolute(path))
    }

    /// Renders a template file. One expression alone keeps its type, as in a variable.
    pub fn render_file(&self, path: &Path, options: &RenderOptions) -> Result<Value> {
        if !options.vars.is_empty() {
            // What the file reads under other variables is not on this render's record.
            self.mark_impure();
            let options_without =
                RenderOptions { syntax: options.syntax.clone(), vars: Map::new() };
            return self.variables.overridden(&options.vars, &|variables| {
                Runtime::new(variables).render_file(path, &options_without)
            });
        }
        let syntax =
            (!options.syntax.is_empty()).then(|| Syntax::with(&options.syntax)).transpose()?;
        let path = &self.loader().absolute(path);
        let file = self.read(path, syntax.map(Arc::new))?;
        // Text with no Jinja in it is never parsed, so it keeps its carriage returns.
        if let Some(text) = &file.template.plain {
            return Ok(Value::from(text).secret_if(file.secret));
        }
        let inner = Runtime::new(self.variables);
        inner.files.borrow_mut().folder = path.parent().map(Path::to_owned);
        inner.describe(path, &file.template);
        let rendered = inner.in_file(file.source, || inner.completed(inner.run(&file.template)?));
        if inner.is_impure() {
            self.mark_impure();
        }
        let rendered =
            rendered.map_err(|error| withheld_in(&file, error).at(file.source.line(0)))?;
        Ok(rendered.secret_if(file.secret))
    }

    /// Sets the variables that tell a template file about itself.
    fn describe(&self, path: &Path, template: &Template) {
        let managed = literal!("ansible_managed");
        let setting = self
            .loader()
            .config()
            .text("DEFAULT_MANAGED_STR")
            .unwrap_or_else(|| "Ansible managed".to_owned());
        if self.variables.lookup(None, &managed).is_none() {
            let has_placeholders = setting.contains(['{', '%']);
            let text = if has_placeholders {
                self.managed_text(&setting, path)
            } else {
                Ok(setting.into())
            };
            self.set_local(&managed, text.unwrap_or_else(Value::failed));
        }
        if !template.mentions_own_file {
            return;
        }
        self.mark_impure();
        let metadata = path.metadata().ok();
        let local = |time: std::time::SystemTime| {
            super::globals::timestamp(chrono::DateTime::<chrono::Local>::from(time).naive_local())
        };
        let owner = metadata.as_ref().map(MetadataExt::uid);
        for (name, value) in [
            ("template_path", path.to_string_lossy().into()),
            ("template_fullpath", path.to_string_lossy().into()),
            ("template_host", rustix::system::uname().nodename().to_string_lossy().into()),
            ("template_uid", owner.map(user_name).into()),
            (
                "template_mtime",
                metadata.and_then(|metadata| metadata.modified().ok()).map(local).into(),
            ),
            ("template_run_date", local(std::time::SystemTime::now())),
        ] {
            let name = name.into();
            if self.variables.lookup(None, &name).is_none() {
                self.set_local(&name, value);
            }
        }
    }

    /// The `ansible_managed` setting, with the file's name, owner and time of change filled in.
    fn managed_text(&self, setting: &str, path: &Path) -> Result<Value> {
        if setting.contains("{{{{") {
            return Err(Error::unsupported(
                "Jinja in the ansible_managed setting is not supported",
            )
            .with_hint("set a variable of that name instead"));
        }
        self.mark_impure();
        let metadata = path.metadata().map_err(|cause| Error::io(path, cause))?;
        let vars = Map::from_iter([
            ("setting", setting.into()),
            (
                "file",
                self.variables
                    .lookup(None, &literal!("template_path"))
                    .unwrap_or_else(|| path.to_string_lossy().into()),
            ),
            ("uid", user_name(metadata.uid())),
            ("host", rustix::system::uname().nodename().to_string_lossy().into()),
            ("changed", metadata.mtime().into()),
        ]);
        let expression = "setting.format(file=file, uid=uid, host=host) | strftime(changed)";
        super::evaluate(self.loader(), &vars, expression, Origin::default())
    }

    fn read(&self, path: &Path, syntax: Option<Arc<Syntax>>) -> Result<File> {
        let contents = self.loader().read_text(path)?;
        let source = Source::named(path);
        self.charge(contents.data.len() / 64)?;
        let template = self.session.compile_with(&contents.data.into(), Form::File, syntax);
        let template = template.map_err(|Failure { error, line }| {
            withheld_if(contents.secret, error, "a template").at(source.line(line))
        })?;
        Ok(File { template, source, secret: contents.secret })
    }

    /// The first of `names` that exists among the folders that a template can include from.
    fn open(&self, names: &Value) -> Result<Option<File>> {
        self.taint_if(names.holds_secret());
        let (own_folder, syntax) = {
            let files = self.files.borrow();
            (files.folder.clone(), files.syntax.clone())
        };
        let folders: Vec<_> = self
            .search_path()
            .into_iter()
            .chain(own_folder)
            .flat_map(|folder| [folder.join("templates"), folder])
            .collect();
        for name in names.defined()?.as_list().unwrap_or(std::slice::from_ref(names)) {
            let name = name
                .defined()?
                .as_str()
                .ok_or_else(|| Error::template("a template's name must be text"))?;
            // Jinja2 never leaves the folders that it searches.
            let mut inside = folders.iter().filter(|_| !name.split('/').any(|part| part == ".."));
            if let Some(path) = inside.find_map(|folder| {
                Some(folder.join(name.trim_start_matches('/'))).filter(|path| path.is_file())
            }) {
                let file = self.read(&path, syntax)?;
                self.taint_if(file.secret);
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    fn require(&self, names: &Value) -> Result<File> {
        self.open(names)?.ok_or_else(|| {
            Error::new(ErrorKind::Io, format!("the template {names:?} was not found"))
        })
    }

    pub(super) fn in_file<T>(&self, file: Source, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.files.borrow_mut().current, file);
        let result = work();
        self.files.borrow_mut().current = outer;
        result
    }

    /// Runs a template's body, and then that of the template that it extends.
    pub(super) fn template(&self, template: &Template, out: &mut Output) -> Result<()> {
        if template.mutates || !template.blocks.is_empty() {
            let mut files = self.files.borrow_mut();
            let source = files.current;
            files.syntax.get_or_insert_with(|| template.syntax.clone());
            files.inheritance.blocks.extend(
                template.blocks.iter().map(|(name, body)| (name.clone(), body.clone(), source)),
            );
            self.set_local(&literal!("self"), foreign(Blocks(None)));
            if !template.blocks.is_empty() {
                files.inheritance.top = Some(self.frames.borrow_mut().keep());
            }
        }
        for name in &template.set_later {
            self.set_local(
                name,
                Value::failed(
                    Error::undefined_variable(name).with_hint("the template sets it later"),
                ),
            );
        }
        self.body(&template.body, out)?;
        let parent = self.files.borrow_mut().inheritance.parent.take();
        let Some((parent, before)) = parent else { return Ok(()) };
        *out = before;
        self.enter(&parent, out)
    }

    fn enter(&self, file: &File, out: &mut Output) -> Result<()> {
        let run = || self.in_file(file.source, || self.template(&file.template, out));
        self.session.nested(run).map_err(|error| withheld_in(file, error))
    }

    /// Runs a file with blocks and locals of its own, and returns those locals.
    fn enter_apart(
        &self,
        file: &File,
        with_context: bool,
        out: &mut Output,
    ) -> Result<Vec<(ArcStr, Value)>> {
        let outer = std::mem::take(&mut self.files.borrow_mut().inheritance);
        let locals = self.scoped((!with_context).then_some(Parent::Nothing), || {
            self.enter(file, out)?;
            Ok(self.frames.borrow_mut().locals())
        });
        self.files.borrow_mut().inheritance = outer;
        locals
    }

    pub(super) fn extend(&self, name: &Value, out: &mut Output) -> Result<()> {
        let parent = (self.require(name)?, std::mem::take(out));
        match self.files.borrow_mut().inheritance.parent.replace(parent) {
            Some(_) => Err(Error::template("a template can extend only one other")),
            None => Ok(()),
        }
    }

    pub(super) fn block(
        &self,
        name: &ArcStr,
        version: usize,
        is_scoped: bool,
        out: &mut Output,
    ) -> Result<()> {
        let top = self.files.borrow().inheritance.top.filter(|_| !is_scoped);
        let found = {
            let inheritance = &self.files.borrow().inheritance;
            if inheritance.parent.is_some() {
                return Ok(());
            }
            inheritance.blocks.iter().filter(|block| block.0 == *name).nth(version).cloned()
        };
        let (_, body, file) = found
            .ok_or_else(|| Error::template(format!("there is no block '{name}' to render")))?;
        self.session.nested(|| {
            self.scoped(top, || {
                self.set_local(
                    &literal!("super"),
                    foreign(Blocks(Some((name.clone(), version + 1)))),
                );
                self.in_file(file, || self.body(&body, out)).map(drop)
            })
        })
    }

    pub(super) fn include(
        &self,
        names: &Value,
        optional: bool,
        with_context: bool,
        out: &mut Output,
    ) -> Result<()> {
        let file = if optional { self.open(names)? } else { Some(self.require(names)?) };
        file.map_or(Ok(()), |file| self.enter_apart(&file, with_context, out).map(drop))
    }

    pub(super) fn import(&self, name: &Value, binds: &Imported, with_context: bool) -> Result<()> {
        let locals =
            self.enter_apart(&self.require(name)?, with_context, &mut Output::default())?;
        let exported: Map = locals
            .into_iter()
            .filter(|(name, _)| !name.starts_with('_') && name != "self")
            .collect();
        match binds {
            Imported::Module(alias) => self.set_local(alias, foreign(Namespace::new(exported))),
            Imported::Names(names) => {
                for (own, alias) in names {
                    let absent = || {
                        Value::failed(Error::new(
                            ErrorKind::Undefined,
                            format!("the template {name:?} defines no '{own}'"),
                        ))
                    };
                    self.set_local(alias, exported.get(own).cloned().unwrap_or_else(absent));
                }
            }
        }
        Ok(())
    }
}

/// An error raised in an encrypted file may quote that file.
fn withheld_in(file: &File, error: Error) -> Error {
    if file.secret && error.origin().source() == file.source {
        error.reworded("an encrypted template failed; the details are withheld")
    } else {
        error
    }
}

/// The name that `/etc/passwd` gives a user, or else the number.
fn user_name(uid: u32) -> Value {
    let users = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let entry = users.lines().find(|line| line.split(':').nth(2) == Some(&uid.to_string()));
    entry.and_then(|line| line.split(':').next()).map_or(uid.into(), Value::from)
}
