//! Finds the Jinja in variables, tasks and template files, and follows what it includes.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use arcstr::ArcStr;

use super::Collector;
use super::guess::Guess;
use super::pattern::Pattern;
use super::site::Site;
use crate::error::{Error, ErrorKind, PluginKind, Result};
use crate::layer::Rank;
use crate::localize::tree::file_of;
use crate::project::normalized;
use crate::store::RenderOptions;
use crate::template::{FileUse, Form, Operand, References, Span, Template};
use crate::value::{Map, Origin, Source, Value};

/// The texts anywhere in a value.
pub(super) fn leaves(value: &Value) -> Vec<&Value> {
    if value.as_written().is_some() {
        vec![value]
    } else {
        value.children().flat_map(leaves).collect()
    }
}

fn may_read_files(references: &References) -> bool {
    !references.files.is_empty()
        || references.plugins.iter().any(|call| call.kind == PluginKind::Lookup)
}

/// A template's source, and where it is written.
#[derive(Clone, Copy)]
pub(super) enum Jinja<'a> {
    Value(&'a str, Origin),
    File(&'a str, Source),
}

impl<'a> Jinja<'a> {
    pub fn text(self, span: Span) -> &'a str {
        let (Self::Value(source, _) | Self::File(source, _)) = self;
        source.get(span).unwrap_or_default()
    }

    /// A literal is taken from the tree, since a backslash in it reads otherwise outside its
    /// template.
    pub fn value(self, operand: &Operand, site: &Site) -> Result<Value> {
        match &operand.constant {
            Some(value) => Ok(value.clone()),
            None => {
                site.scope.evaluate(self.text(operand.span.clone()), self.origin(&operand.span))
            }
        }
    }

    pub fn origin(self, span: &Span) -> Origin {
        match self {
            Self::Value(_, origin) => origin,
            Self::File(_, file) => file.line(self.text(0..span.start).matches('\n').count() + 1),
        }
    }
}

/// The way from the outermost template to the current one.
#[derive(Default)]
pub(super) struct Trail {
    /// The template files that have been followed, the outermost first.
    files: Vec<PathBuf>,
    /// The delimiters that a task sets, which hold in what its template includes too.
    syntax: Map,
    /// If the outermost template has rendered, what is missing is in a branch that wasn't taken.
    pub has_rendered: bool,
}

impl Collector<'_, '_> {
    /// Follows the Jinja in the variables that a host has here.
    pub(super) fn variables(&mut self, site: &Site) -> Result<()> {
        let mut names = Vec::new();
        for layer in site.scope.layers() {
            // What tasks and kkvars itself set holds no Jinja.
            if !matches!(layer.rank, Rank::Remote | Rank::Runtime | Rank::Magic) {
                names.extend_from_slice(self.names_that_read_files(&layer.vars));
            }
        }
        names.sort_unstable();
        names.dedup();
        for name in names {
            self.variable(&name, site)?;
        }
        Ok(())
    }

    fn names_that_read_files(&mut self, vars: &Arc<Map>) -> &[ArcStr] {
        let address = Arc::as_ptr(vars).addr();
        if !self.notes.readers.contains_key(&address) {
            let mut names = Vec::new();
            for (name, value) in vars.iter().filter(|(_, value)| value.is_pending()) {
                let mut sources = leaves(value).into_iter().filter_map(Value::as_written);
                if sources.any(|source| may_read_files(&self.parsed(source, Form::Inline))) {
                    names.extend(name.as_written().cloned());
                }
            }
            self.notes.readers.insert(address, (vars.clone(), names));
        }
        &self.notes.readers[&address].1
    }

    pub(super) fn variable(&mut self, name: &str, site: &Site) -> Result<()> {
        for definition in site.scope.definitions(name) {
            let key = definition.key.origin();
            if !definition.contributes || !definition.value.is_pending() {
                continue;
            }
            // A role's variable names files from that role, and is followed there.
            if self.role_of(key).is_some_and(|role| !site.search_path.contains(role)) {
                continue;
            }
            match self.templates_in(&definition.value, site) {
                Ok(()) if site.certainty.is_will() => {
                    self.notes.read.insert(key);
                }
                Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Invalid) => {
                    self.notes.unread.entry(key).or_insert(error.at(definition.value.origin()));
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn role_of(&self, origin: Origin) -> Option<&PathBuf> {
        let file = file_of(origin)?;
        self.notes.roles.iter().find(|role| file.starts_with(role))
    }

    /// Follows the Jinja that is written anywhere in `node`.
    pub(super) fn templates_in(&mut self, node: &Value, site: &Site) -> Result<()> {
        for leaf in leaves(node).into_iter().filter(|leaf| leaf.is_pending()) {
            self.inline(leaf, Form::Inline, site)?;
        }
        Ok(())
    }

    /// Follows one template or condition.
    pub(super) fn inline(&mut self, written: &Value, form: Form, site: &Site) -> Result<()> {
        let Some(source) = written.as_written() else { return Ok(()) };
        let references = self.parsed(source, form);
        if !may_read_files(&references) {
            return Ok(());
        }
        let has_rendered = match form {
            Form::Condition => site.scope.condition(written).is_ok(),
            _ => site.scope.render(written).is_ok(),
        };
        let mut trail = Trail { has_rendered, ..Trail::default() };
        self.references(&references, Jinja::Value(source, written.origin()), site, &mut trail)?;
        self.add_reads(written.origin());
        Ok(())
    }

    /// What doesn't parse reads nothing.
    pub(super) fn parsed(&mut self, source: &ArcStr, form: Form) -> Rc<References> {
        let parse = || Rc::new(Template::references(source, form, self.loader).unwrap_or_default());
        self.notes.parsed.entry((source.clone(), form)).or_insert_with(parse).clone()
    }

    /// Follows what a task's template file reads. The task's `args` may change its delimiters.
    pub(super) fn template(
        &mut self,
        file: &Path,
        args: &Value,
        site: &Site,
        origin: Origin,
    ) -> Result<()> {
        let mut options = RenderOptions::default();
        for (name, value) in args.as_map().into_iter().flat_map(Map::iter) {
            if name.text().ends_with("_string") {
                options.syntax.insert(name, value);
            }
        }
        let has_rendered = match site.scope.render_file(file, &options) {
            Err(error) if matches!(error.kind(), ErrorKind::Cycle | ErrorKind::Limit) => {
                return Err(error.at(origin));
            }
            rendered => rendered.is_ok(),
        };
        let mut trail = Trail { files: Vec::new(), syntax: options.syntax, has_rendered };
        self.template_file(file, site, &mut trail)?;
        self.add_reads(origin);
        Ok(())
    }

    pub(super) fn template_file(
        &mut self,
        file: &Path,
        site: &Site,
        trail: &mut Trail,
    ) -> Result<()> {
        if trail.files.iter().any(|seen| seen == file) {
            return Ok(());
        }
        trail.files.push(file.to_owned());
        let name = self.loader.source(file);
        match self.parse_file(file, &trail.syntax) {
            Ok((source, references)) => {
                self.references(&references, Jinja::File(&source, name), site, trail)
            }
            Err(cause) => {
                let cause = cause.at(name.line(0));
                self.loader.warn(cause.context("what this template includes is not followed"));
                Ok(())
            }
        }
    }

    fn parse_file(&self, file: &Path, syntax: &Map) -> Result<(String, References)> {
        let contents = self.loader.read_text(file)?;
        match Template::references_of_file(&contents.data, syntax, self.loader) {
            Ok(references) => Ok((contents.data, references)),
            Err(_) if contents.secret => Err(Error::syntax("once decrypted, it doesn't parse")),
            Err(error) => Err(error),
        }
    }

    fn references(
        &mut self,
        references: &References,
        jinja: Jinja,
        site: &Site,
        trail: &mut Trail,
    ) -> Result<()> {
        for call in references.plugins.iter().filter(|call| call.kind == PluginKind::Lookup) {
            self.lookup(call, jinja, site, trail)?;
        }
        for include in &references.files {
            for file in self.included_templates(include, jinja, site, trail)? {
                self.add(&file, jinja.origin(&include.name.span))?;
                self.template_file(&file, site, trail)?;
            }
        }
        Ok(())
    }

    /// The files that an `include`, `import` or `extends` may name.
    fn included_templates(
        &mut self,
        include: &FileUse,
        jinja: Jinja,
        site: &Site,
        trail: &Trail,
    ) -> Result<Vec<PathBuf>> {
        let mut folders = site.folders("templates");
        if let Some(own) = trail.files.first().and_then(|file| file.parent()) {
            folders.extend([own.join("templates"), own.to_owned()]);
        }
        let written = jinja.text(include.name.span.clone());
        let origin = jinja.origin(&include.name.span);
        let names = match jinja.value(&include.name, site) {
            Ok(names) => names,
            Err(_) if trail.has_rendered => return Ok(Vec::new()),
            Err(cause) => {
                let pattern = Pattern::of_parts(&include.name.parts, &site.scope);
                return self
                    .guess(&Guess { pattern, starts: &folders, cause: &cause, origin }, site);
            }
        };
        for name in names.one_or_many().iter().filter_map(Value::as_str) {
            for folder in &folders {
                let file = folder.join(name.trim_start_matches('/'));
                if self.loader.is_file(&file) {
                    return Ok(vec![normalized(&file)]);
                }
            }
        }
        if !include.is_optional && !trail.has_rendered {
            let error = Error::new(ErrorKind::Io, format!("the template {written} was not found"));
            self.missing_for_host(error.at(origin), site)?;
        }
        Ok(Vec::new())
    }
}
