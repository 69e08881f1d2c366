//! Reads the references of one file, and finds the bytes of each.

mod kubekey;

use std::cell::OnceCell;
use std::ops::Range;

use super::files::Content;
use super::{Gap, Holder, Reference, Term, TermKind};
use crate::error::{Error, PluginKind};
use crate::format::{self, Syntax};
use crate::inspect::origin_of;
use crate::layer::Dialect;
use crate::project::Loader;
use crate::template::{Form, Guard, Operand, Part, PluginCall, References, Template};
use crate::value::{Kind, Map, Origin, Source, Value};

/// The options of `template` that change how its file is parsed.
pub(in crate::inspect) const DELIMITERS: [&str; 6] = [
    "variable_start_string",
    "variable_end_string",
    "block_start_string",
    "block_end_string",
    "comment_start_string",
    "comment_end_string",
];

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Default)]
pub(super) struct Found {
    pub references: Vec<Reference>,
    pub paths: Vec<Reference>,
    pub words: Vec<String>,
    pub locals: Vec<String>,
    pub terms: Vec<Term>,
    pub keys: Vec<String>,
    pub faults: Vec<Error>,
    pub mentions: Vec<Mention>,
    pub gaps: Vec<Gap>,
}

/// The name of another file, with `*` for what is computed.
#[derive(Clone)]
pub(super) struct Mention {
    pub glob: String,
    pub content: Content,
}

impl Mention {
    /// Whether it is of a file of variables whose name has no written start.
    pub fn is_any_variables(&self) -> bool {
        let name = self.glob.strip_prefix("*/").unwrap_or(&self.glob);
        matches!(self.content, Content::Variables(_)) && name.starts_with('*')
    }
}

pub(super) struct Reader<'a> {
    pub loader: &'a Loader,
    pub found: Found,
    source: Source,
    pub text: &'a str,
    pub is_secret: bool,
    pub dialect: Dialect,
    /// The bytes of the file that come before `text`.
    skipped: usize,
    line_starts: Vec<usize>,
    syntax: OnceCell<Syntax>,
    /// Where the last definition's name ends. In a format without columns, its value follows.
    last_name_end: usize,
}

impl<'a> Reader<'a> {
    pub fn new(source: Source, text: &'a str, is_secret: bool, loader: &'a Loader) -> Self {
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(at, _)| at + 1));
        let start = source.name().and_then(|file| loader.read_start(file, 3).ok());
        let skipped =
            if start.as_deref() == Some(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let (found, syntax) = (Found::default(), OnceCell::new());
        Self {
            loader,
            found,
            source,
            text,
            is_secret,
            skipped,
            line_starts,
            syntax,
            dialect: Dialect::Ansible,
            last_name_end: 0,
        }
    }

    pub fn file(&mut self, content: &Content) {
        if self.dialect == Dialect::KubeKey {
            return self.kubekey_file(content);
        }
        match content {
            Content::Template(settings) => return self.template_file(settings.as_ref()),
            Content::Plugin => return self.unread(self.text, self.source.line(1)),
            _ => {}
        }
        let Some(document) = self.document(content) else { return };
        self.keys_written(&document);
        self.keys_commented_out();
        match content {
            _ if document.as_list().is_some() => self.tasks(&document),
            Content::Variables(holder) => self.variables(&document, *holder),
            Content::Metadata => self.metadata(&document),
            _ => {}
        }
    }

    /// Whoever needs the file reports that it is broken.
    fn document(&mut self, content: &Content) -> Option<Value> {
        let (source, limits) = (self.source, self.loader.limits());
        if let Ok(document) = format::parse_data(self.text, source, limits) {
            return Some(document);
        }
        // Another program's YAML may have several documents, or tags of its own.
        if matches!(content, Content::Tasks)
            && !self.text.contains("{{")
            && Syntax::parse(self.text, source, limits).error().is_none()
        {
            return None;
        }
        self.found.gaps.push(Gap::Unread(source.line(1), self.text.to_owned()));
        if !self.loader.permissions().skip_broken {
            return None;
        }
        self.words_of(self.text);
        let mended = format::without_broken_entries(self.text, limits);
        self.syntax = Syntax::parse(&mended, source, limits).into();
        format::parse_data(&mended, source, limits).ok()
    }

    /// A plugin's settings, such as those of `constructed`, name variables in bare expressions.
    pub fn inventory_source(&mut self, lacks_hosts: bool) {
        let document = format::parse_data(self.text, self.source, self.loader.limits());
        if lacks_hosts || document.is_ok_and(|document| document.get("plugin").is_some()) {
            self.unread(self.text, self.source.line(1));
        }
    }

    fn template_file(&mut self, settings: Option<&Map>) {
        let defaults = Map::new();
        match Template::references_of_file(self.text, settings.unwrap_or(&defaults), self.loader) {
            Ok(references) => self.uses(&references, Holder::Template, |_, span| Some(span), None),
            Err(error) => {
                self.unread(self.text, self.source.line(1));
                if settings.is_some() && !self.is_secret {
                    let line = Template::line_of_fault(self.text, settings, self.loader);
                    self.found.faults.push(error.at(self.source.line(line)));
                }
            }
        }
    }

    /// A map of variables, or a list of such maps.
    pub fn variables(&mut self, vars: &Value, holder: Holder) {
        for (key, value) in vars.one_or_many().iter().filter_map(Value::as_map).flat_map(Map::iter)
        {
            self.variable(key, value, holder);
        }
    }

    pub fn variable(&mut self, key: &Value, value: &Value, holder: Holder) {
        if self.dialect == Dialect::KubeKey {
            return self.kubekey_variable(key, value, holder);
        }
        if let Some(name) = key.as_written() {
            self.define(name, &key.clone().at(origin_of(key, value)), holder);
        }
        self.templates(value, holder);
    }

    /// `name` is written in the scalar `within`. A task may render it.
    pub fn define(&mut self, name: &str, within: &Value, holder: Holder) {
        let template = Value::template(name).at(within.origin());
        if template.is_pending() {
            self.scalar(&template, Form::Inline, holder);
        }
        let span = self.defined_name(self.bytes_of(within), name);
        self.last_name_end = span.as_ref().map_or(0, |span| span.end);
        let (origin, span) = self.place(span, within.origin());
        let named = Reference::new(glob_of(&template, self.loader), holder, origin, span);
        self.found.references.push(Reference { is_definition: true, ..named });
    }

    /// Every template in `value`, at any depth.
    pub fn templates(&mut self, value: &Value, holder: Holder) {
        match value.kind() {
            Kind::Template(_) => self.scalar(value, Form::Inline, holder),
            Kind::Str(text) if text.chars().all(is_in_name) => {
                self.found.words.push(text.to_string())
            }
            _ => {
                for child in value.children() {
                    self.templates(child, holder);
                }
            }
        }
    }

    pub fn scalar(&mut self, value: &Value, form: Form, holder: Holder) {
        let Some(source) = value.as_written().filter(|source| !source.trim().is_empty()) else {
            return;
        };
        let references = match Template::references(source, form, self.loader) {
            Ok(references) => references,
            Err(_) if self.is_secret || value.is_secret() => {
                return self.found.gaps.push(Gap::Unread(value.origin(), source.to_string()));
            }
            // Before ansible-core 2.19, a condition is rendered and then evaluated.
            Err(_) if form == Form::Condition && value.is_pending() => {
                self.unread(source, value.origin());
                return self.scalar(value, Form::Inline, holder);
            }
            Err(error) => {
                self.unread(source, value.origin());
                return self.found.faults.push(error.at(value.origin()));
            }
        };
        // Quotes, escapes and folding move the text, but keep the order of its words.
        let bytes = self.bytes_of_template(value, source);
        let locate = |this: &Self, span: Range<usize>| {
            let word = source.get(span.clone())?;
            let earlier = source.get(..span.start)?.matches(word).count();
            this.occurrence(bytes.clone(), word, earlier)
        };
        self.uses(&references, holder, locate, Some(value.origin()));
    }

    /// `locate` turns a span of the template into one of the file.
    fn uses(
        &mut self,
        references: &References,
        holder: Holder,
        locate: impl Fn(&Self, Range<usize>) -> Option<Range<usize>>,
        start: Option<Origin>,
    ) {
        let mut add = |name: String, operand: &Operand, guard, through_hostvars| {
            let mut span = operand.span.clone();
            if operand.text().is_some_and(|text| text.len() + 2 == span.len()) {
                span = span.start + 1..span.end - 1;
            }
            let span = locate(self, span);
            let written = span.clone().and_then(|span| self.text.get(span));
            let is_of_every_name = name == "*" && matches!(written, Some("hostvars" | "vars"));
            let (origin, span) = self.place(span, start.unwrap_or(self.source.line(0)));
            self.found.references.push(Reference {
                guard,
                through_hostvars,
                is_of_every_name,
                ..Reference::new(name, holder, origin, span)
            });
        };
        for read in &references.variables {
            add(glob_of_parts(&read.name.parts), &read.name, read.guard, read.through_hostvars);
        }
        for call in references.plugins.iter().filter(|call| searches_names(call)) {
            for pattern in &call.arguments {
                let words = pattern.text().unwrap_or_default().split(|letter| !is_in_name(letter));
                if let Some(longest) = words.max_by_key(|word| word.len()).filter(|it| it.len() > 1)
                {
                    add(format!("*{longest}*"), pattern, Some(Guard::Default), false);
                }
            }
        }

        let origin_of = |this: &Self, operand: &Operand| {
            this.place(locate(this, operand.span.clone()), start.unwrap_or(this.source.line(0))).0
        };
        for read in references.variables.iter().filter(|read| !read.keys.is_empty()) {
            self.keys_read(read, origin_of(self, &read.name));
        }
        for group in &references.groups {
            if let Some(name) = group.text() {
                self.term(TermKind::Group, name, origin_of(self, group));
            }
        }
        for call in &references.plugins {
            if let Some(name) = call.name.text() {
                self.term(TermKind::Plugin(call.kind), name, origin_of(self, &call.name));
            }
        }
        self.found.locals.extend(references.locals.iter().map(ToString::to_string));
        for local in &references.locals {
            let is_read = || references.variables.iter().any(|it| it.name.text() == Some(local));
            let is_uncertain = references.possible_locals.contains(local) && is_read();
            if is_uncertain || !references.files.is_empty() {
                self.found.gaps.push(Gap::Local(self.source, local.to_string()));
            }
        }
        for file in &references.files {
            self.mention(glob_of_parts(&file.name.parts), Content::Template(None));
        }
        for call in &references.plugins {
            let is_template = is_lookup(call, "template");
            for (_, given) in call.options.iter().filter(|(name, _)| name == "template_vars") {
                if let Some(bytes) = locate(self, given.span.clone()) {
                    let (origin, _) = self.place(Some(bytes.clone()), Origin::default());
                    let text = self.text.get(bytes).unwrap_or_default();
                    self.found.gaps.push(Gap::Unread(origin, text.to_owned()));
                }
            }
            for operand in call.arguments.iter().chain(call.options.iter().map(|(_, it)| it)) {
                match operand.text() {
                    _ if is_template => {
                        self.mention(glob_of_parts(&operand.parts), Content::Template(None));
                    }
                    Some(text) => self.words_of(text),
                    None => {}
                }
            }
        }
    }

    pub fn mention(&mut self, glob: String, content: Content) {
        self.found.mentions.push(Mention { glob, content });
    }

    /// For text that may name variables in ways that don't show.
    fn unread(&mut self, text: &str, start: Origin) {
        self.words_of(text);
        self.found.gaps.push(Gap::Unread(start, text.to_owned()));
    }

    fn words_of(&mut self, text: &str) {
        self.found.words.extend(text.split(|letter| !is_in_name(letter)).map(String::from));
    }

    /// The bytes of a scalar, or of its line in a format that has no columns.
    fn bytes_of(&self, value: &Value) -> Range<usize> {
        if value.origin().column().is_some() {
            let parse = || Syntax::parse(self.text, self.source, self.loader.limits());
            if let Some(span) = self.syntax.get_or_init(parse).span_of(value) {
                return span;
            }
        }
        let Some(line) = value.origin().line() else { return 0..0 };
        let start_of = |line| self.line_starts.get(line).copied().unwrap_or(self.text.len());
        start_of(line - 1)..start_of(line)
    }

    /// The same, narrowed to `source` where that is only one of the `key=value` words.
    fn bytes_of_template(&self, value: &Value, source: &str) -> Range<usize> {
        let mut bytes = self.bytes_of(value);
        if value.origin().column().is_none() && bytes.contains(&self.last_name_end) {
            bytes.start = self.last_name_end;
        }
        match whole_words(self.text.get(bytes.clone()).unwrap_or_default(), source).next() {
            Some(at) => bytes.start + at..bytes.start + at + source.len(),
            None => bytes,
        }
    }

    /// Where `name` stands among `bytes`, which may be `key=value` words.
    fn defined_name(&self, bytes: Range<usize>, name: &str) -> Option<Range<usize>> {
        let text = self.text.get(bytes.clone())?;
        let is_assigned = |at: &usize| {
            let rest = text[at + name.len()..].trim_start();
            rest.starts_with('=') && !rest.starts_with("==")
        };
        let at = whole_words(text, name).find(is_assigned).or(whole_words(text, name).next())?;
        Some(bytes.start + at..bytes.start + at + name.len())
    }

    /// Where `word` stands among `bytes`, after `earlier` others like it.
    fn occurrence(&self, bytes: Range<usize>, word: &str, earlier: usize) -> Option<Range<usize>> {
        let (at, _) = self.text.get(bytes.clone())?.match_indices(word).nth(earlier)?;
        Some(bytes.start + at..bytes.start + at + word.len())
    }

    fn place(&self, span: Option<Range<usize>>, near: Origin) -> (Origin, Option<Range<usize>>) {
        let Some(span) = span else { return (near, None) };
        let line = self.line_starts.partition_point(|start| *start <= span.start);
        let before = self.text.get(self.line_starts[line - 1]..span.start).unwrap_or_default();
        let column = before.chars().count() + 1;
        let in_file = self.skipped + span.start..self.skipped + span.end;
        (self.source.position(line, column), if self.is_secret { None } else { Some(in_file) })
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Where `word` stands in `text` without being a part of a longer name.
pub(super) fn whole_words<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = usize> + 't {
    text.match_indices(word).map(|(at, _)| at).filter(move |at| {
        !text[..*at].ends_with(is_in_name) && !text[at + word.len()..].starts_with(is_in_name)
    })
}

fn is_lookup(call: &PluginCall, name: &str) -> bool {
    let short_name = call.name.text().and_then(|written| written.rsplit('.').next());
    call.kind == PluginKind::Lookup && short_name == Some(name)
}

/// Whether it is a lookup that finds variables by a pattern over their names.
fn searches_names(call: &PluginCall) -> bool {
    is_lookup(call, "varnames") || is_lookup(call, "merge_variables")
}

/// The text that a value comes to, with `*` for each part that is computed.
pub(in crate::inspect) fn glob_of(value: &Value, loader: &Loader) -> String {
    let Kind::Template(source) = value.kind() else { return value.text().into_owned() };
    match Template::references(source, Form::Inline, loader) {
        Ok(references) => glob_of_parts(&references.output),
        Err(_) => "*".to_owned(),
    }
}

fn glob_of_parts(parts: &[Part]) -> String {
    let mut glob = String::new();
    for part in parts {
        match part {
            Part::Text(text) => glob.push_str(text),
            _ if glob.ends_with('*') => {}
            _ => glob.push('*'),
        }
    }
    glob
}
