//! The text of the files that variables come from, for the mistakes that only it shows.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::{Code, Findings, UsedLayer};
use crate::error::Error;
use crate::store::Snapshot;
use crate::value::{Origin, Source, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Yaml,
    Json,
    Ini,
    Toml,
}

pub(super) struct SourceFile<'a> {
    pub source: Source,
    pub language: Language,
    pub text: String,
    pub is_encrypted: bool,
    /// The layers that have variables from it.
    pub layers: Vec<&'a UsedLayer>,
}

/// A variable, and the lines that it takes in its file.
struct Variable<'a> {
    name: &'a Value,
    last_line: Origin,
    layer: &'a UsedLayer,
}

impl<'a> SourceFile<'a> {
    /// The inventory's files, and those that `layers` come from.
    pub fn read_all(snapshot: &Snapshot, layers: &'a [UsedLayer]) -> Vec<Self> {
        let mut sources: IndexMap<Source, Vec<&UsedLayer>> = IndexMap::new();
        for file in snapshot.inventory().files() {
            sources.insert(Source::named(file), Vec::new());
        }
        for used in layers {
            // One layer of extra variables may come from several files.
            let mut previous = None;
            for name in used.layer.vars.keys() {
                let source = name.origin().source();
                if previous != Some(source) {
                    sources.entry(source).or_default().push(used);
                    previous = Some(source);
                }
            }
        }
        let sources: Vec<_> = sources.into_iter().collect();
        sources
            .into_par_iter()
            .filter_map(|(source, layers)| Self::read(snapshot, source, layers))
            .collect()
    }

    /// `None` for a source that is no file of text, such as `--extra-vars` or a locked vault.
    fn read(snapshot: &Snapshot, source: Source, layers: Vec<&'a UsedLayer>) -> Option<Self> {
        let loader = snapshot.loader();
        let path = source.name().filter(|path| path.is_absolute())?;
        let contents = loader.read_text(&path).ok()?;
        let is_inventory = snapshot.inventory().files().iter().any(|file| **file == *path);
        let holds_map = || loader.load(&path).is_ok_and(|document| document.as_map().is_some());
        let language = match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") if is_inventory => Language::Toml,
            Some("ini") if is_inventory => Language::Ini,
            _ if is_inventory && !holds_map() => Language::Ini,
            Some("json") => Language::Json,
            _ => Language::Yaml,
        };
        Some(Self { source, language, text: contents.data, is_encrypted: contents.secret, layers })
    }

    /// Reports problems of this file, each for the variable on its line and that variable's hosts.
    pub fn report(&self, code: Code, problems: Vec<Error>, findings: &mut Findings) {
        if problems.is_empty() {
            return;
        }
        let variables = self.variables();
        for problem in problems {
            match variable_at(&problem, &variables) {
                Some(Variable { name, layer, .. }) => {
                    findings.add(code, problem.in_variable(name.shown()), &layer.hosts);
                }
                None => findings.add(code, problem, &[]),
            }
        }
    }

    /// In the order of their lines.
    fn variables(&self) -> Vec<Variable<'a>> {
        let mut variables = Vec::new();
        for &layer in &self.layers {
            for (name, value) in layer.layer.vars.iter() {
                if name.origin().source() == self.source {
                    let last_line = last_line(value).max(name.origin());
                    variables.push(Variable { name, last_line, layer });
                }
            }
        }
        variables.sort_by_key(|variable| variable.name.origin());
        variables
    }
}

fn variable_at<'v, 'a>(problem: &Error, variables: &'v [Variable<'a>]) -> Option<&'v Variable<'a>> {
    let started = variables.partition_point(|variable| variable.name.origin() <= problem.origin());
    let nearest = variables[..started].last()?;
    // A line of an INI file may set several.
    let on_its_line = variables[..started].iter().rev();
    let named = on_its_line
        .take_while(|variable| variable.name.origin() == nearest.name.origin())
        .find(|variable| variable.name.as_str() == problem.variable());
    let variable = named.unwrap_or(nearest);
    if problem.origin() <= variable.last_line { Some(variable) } else { None }
}

fn last_line(value: &Value) -> Origin {
    value.children().map(last_line).fold(value.origin(), Origin::max)
}
