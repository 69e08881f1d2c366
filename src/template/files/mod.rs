//! Finds, reads and renders template files.

mod inheritance;
mod own_variables;
mod sketch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use self::inheritance::Blocks;
use self::inheritance::Inheritance;
use super::older::Conversion;
use super::parse::Failure;
use super::syntax::{Form, Syntax};
use super::tree::Template;
use super::{Runtime, withheld_if};
use crate::error::{Error, Result};
use crate::value::{Map, Source, Value};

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
pub(super) struct FileState {
    /// The file whose statements are running; unknown in a variable's own template.
    pub current: Source,
    /// Identifies this render to the macros that it defines.
    pub render: Option<Arc<()>>,
    /// The folder of the file that is being rendered.
    folder: Option<PathBuf>,
    syntax: Option<Arc<Syntax>>,
    inheritance: Inheritance,
}

impl FileState {
    pub fn forget_blocks(&mut self) {
        self.inheritance = Inheritance::default();
    }
}

struct File {
    template: Arc<Template>,
    source: Source,
    secret: bool,
}

impl File {
    /// An error raised in an encrypted file may quote that file.
    fn withheld(&self, error: Error) -> Error {
        if self.secret && error.origin().source() == self.source {
            error.reworded("an encrypted template failed; the details are withheld")
        } else {
            error
        }
    }
}

impl Runtime<'_> {
    /// Finds `name` along the search path, under `subfolder` (`files`, `templates`, `vars`) first.
    pub fn find_file(&self, subfolder: &str, name: &str) -> Option<PathBuf> {
        let loader = self.loader();
        let mut candidates = Vec::new();
        if name.starts_with(['/', '~']) {
            candidates.push(loader.absolute(name));
        } else {
            for folder in self.search_path() {
                // A task in a subfolder of `tasks` also finds what the tasks above it do.
                if let Some(above) = folder.parent()
                    && above.ends_with("tasks")
                {
                    candidates.push(above.join(name));
                }
                candidates.extend([folder.join(subfolder).join(name), folder.join(name)]);
            }
        }
        let found = candidates.into_iter().find(|path| loader.exists(path))?;
        Some(loader.absolute(found))
    }

    /// Renders a template file. One expression alone keeps its type, as in a variable.
    pub fn render_file(&self, path: &Path, options: &RenderOptions) -> Result<Value> {
        self.render_file_with(path, options, Conversion::Never)
    }

    /// Before ansible-core 2.19, a lookup may read a value out of the file's text.
    pub(super) fn render_file_with(
        &self,
        path: &Path,
        options: &RenderOptions,
        conversion: Conversion,
    ) -> Result<Value> {
        if options.vars.is_empty() {
            return self.render_with_syntax(path, &options.syntax, conversion);
        }
        // What the file reads under other variables is not on this render's record.
        self.mark_impure();
        self.variables.overridden(&options.vars, &|variables| {
            Runtime::new(variables).render_with_syntax(path, &options.syntax, conversion)
        })
    }

    fn render_with_syntax(
        &self,
        path: &Path,
        settings: &Map,
        conversion: Conversion,
    ) -> Result<Value> {
        let syntax =
            if settings.is_empty() { None } else { Some(Arc::new(Syntax::with(settings)?)) };
        let path = &self.loader().absolute(path);
        let file = self.read(path, syntax)?;
        // Text with no Jinja in it is never parsed, so it keeps its carriage returns.
        if let Some(text) = &file.template.plain {
            return Ok(Value::from(text).secret_if(file.secret));
        }
        let inner = Runtime::new(self.variables).converting(conversion);
        inner.files.borrow_mut().folder = path.parent().map(Path::to_owned);
        inner.set_own_variables(path, &file.template);
        let rendered = inner.in_file(file.source, || inner.completed(inner.run(&file.template)?));
        if inner.is_impure() {
            self.mark_impure();
        }
        match rendered {
            Ok(rendered) => Ok(rendered.secret_if(file.secret)),
            Err(error) => Err(file.withheld(error).at(file.source.line(0))),
        }
    }

    fn read(&self, path: &Path, syntax: Option<Arc<Syntax>>) -> Result<File> {
        let contents = self.loader().read_template(path)?;
        let (source, secret) = (Source::named(path), contents.secret);
        self.charge(contents.data.len() / 64)?;
        match self.session.compile_with(&contents.data.into(), Form::File, syntax) {
            Ok(template) => Ok(File { template, source, secret }),
            Err(Failure { error, line }) => {
                Err(withheld_if(secret, error, "a template").at(source.line(line)))
            }
        }
    }

    pub(super) fn in_file<T>(&self, file: Source, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.files.borrow_mut().current, file);
        let result = work();
        self.files.borrow_mut().current = outer;
        result
    }
}
