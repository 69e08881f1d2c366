//! The files that lookups read.

use std::path::PathBuf;

use super::Collector;
use super::guess::Guess;
use super::pattern::Pattern;
use super::site::Site;
use super::templates::{Jinja, Trail, leaves};
use crate::error::{Error, ErrorKind, Result};
use crate::localize::rewrite::{Edit, EditTarget};
use crate::localize::tree::{file_of, relative};
use crate::project::normalized;
use crate::template::{Operand, Part, PluginCall, builtin_name};
use crate::value::{Origin, Value};

const READS_FILES: [&str; 8] =
    ["file", "template", "password", "fileglob", "first_found", "ini", "csvfile", "unvault"];

/// One call of a lookup that reads files.
#[derive(Clone, Copy)]
struct Lookup<'a> {
    name: &'a str,
    jinja: Jinja<'a>,
    origin: Origin,
    has_rendered: bool,
}

/// The folder of a role or a playbook that a lookup looks in first.
fn subfolder(lookup: &str) -> &'static str {
    if lookup == "template" { "templates" } else { "files" }
}

impl Collector<'_, '_> {
    pub(super) fn lookup(
        &mut self,
        call: &PluginCall,
        jinja: Jinja,
        site: &Site,
        trail: &mut Trail,
    ) -> Result<()> {
        let name = builtin_name(call.name.text().unwrap_or_default());
        let origin = jinja.origin(&call.span);
        match name {
            "url" => self.warn("the url lookup will still need the network", origin),
            "pipe" | "lines" => {
                self.warn(format!("what the {name} lookup's command reads is not copied"), origin);
            }
            _ => {}
        }
        if !READS_FILES.contains(&name) {
            return Ok(());
        }
        let lookup = Lookup { name, jinja, origin, has_rendered: trail.has_rendered };
        let mut files = Vec::new();
        for term in &call.arguments {
            files.extend(self.term(lookup, term, site)?);
        }
        self.run_lookup(lookup, call, site)?;
        if name == "template" {
            for file in files {
                self.template_file(&file, site, trail)?;
            }
        }
        Ok(())
    }

    /// Runs the call by itself, so that it reads its files even in a branch that isn't taken.
    fn run_lookup(&mut self, lookup: Lookup, call: &PluginCall, site: &Site) -> Result<()> {
        let Lookup { name, jinja, origin, has_rendered } = lookup;
        match results_of(name, call, jinja, site) {
            Ok(results) => self.add_results(name, &results, origin)?,
            Err(cause) => match cause.kind() {
                ErrorKind::Io | ErrorKind::Refused if name == "password" => self.warn(
                    "this password's file does not exist yet, so the copy will make its own",
                    origin,
                ),
                ErrorKind::Io if !has_rendered => self.missing_for_host(cause.at(origin), site)?,
                // What isn't known yet was guessed at with the terms.
                _ => {}
            },
        }
        self.add_reads(origin);
        Ok(())
    }

    /// Prepares the copy for one term, and gives the files that it may name.
    fn term(&mut self, lookup: Lookup, term: &Operand, site: &Site) -> Result<Vec<PathBuf>> {
        let written = lookup.jinja.text(term.span.clone());
        let cause = match value_of(term, lookup.jinja, site) {
            Ok(value) => return self.known_term(lookup, term, &value, site),
            Err(cause) => cause,
        };
        // An inner lookup that fails is followed in its own turn.
        if cause.kind() == ErrorKind::Io {
            return Ok(Vec::new());
        }
        // It passes over the names that are undefined now, which a run may know.
        if lookup.name == "first_found" {
            let terms = match site.scope.definitions(written).into_iter().next() {
                Some(variable) => variable.value,
                None => Value::NULL,
            };
            self.first_found_candidates(&terms.at(lookup.origin), &cause, site)?;
            return Ok(Vec::new());
        }
        // The terms of these two are keys, not files.
        if lookup.has_rendered || matches!(lookup.name, "ini" | "csvfile") {
            return Ok(Vec::new());
        }
        let pattern = Pattern::of_parts(&term.parts, &site.scope);
        self.unknown_term(lookup.name, pattern, &cause, site, lookup.origin)
    }

    fn known_term(
        &mut self,
        lookup: Lookup,
        term: &Operand,
        value: &Value,
        site: &Site,
    ) -> Result<Vec<PathBuf>> {
        let Some(name) = value.as_str() else { return Ok(Vec::new()) };
        self.make_term_relative(term, lookup.origin, site)?;
        let subfolder = subfolder(lookup.name);
        self.keep_starting_folders(&site.folders(subfolder), value)?;
        let found = site.scope.find_file(subfolder, name);
        Ok(Vec::from_iter(found.filter(|file| self.loader.is_file(file))))
    }

    /// Rewrites a term that starts with the scope's absolute path.
    fn make_term_relative(&mut self, term: &Operand, origin: Origin, site: &Site) -> Result<()> {
        let scope = format!("{}/", self.tree.source.display());
        if let Some(Part::Text(start)) = term.parts.first()
            && let Some(inside) = start.strip_prefix(&scope)
            && let Some(file) = file_of(origin)
            && let Some(playbook_folder) = site.search_path.last()
        {
            let old = start.to_string();
            let new = format!("{}/{inside}", relative(playbook_folder, &self.tree.source));
            let edit = Edit { origin, target: EditTarget::Quoted, old, new, is_needed: true };
            self.plan.edit(self.tree.place_of(&file)?, edit);
        }
        Ok(())
    }

    pub(super) fn unknown_term(
        &mut self,
        lookup: &str,
        pattern: Pattern,
        cause: &Error,
        site: &Site,
        origin: Origin,
    ) -> Result<Vec<PathBuf>> {
        let starts = &site.folders(subfolder(lookup));
        if lookup == "password" {
            // Options follow its file's name, and a file that is missing is made.
            let guess = Guess { pattern: pattern.first_word(), starts, cause, origin };
            self.guess(&guess, &site.unlikely())
        } else if READS_FILES.contains(&lookup) {
            self.guess(&Guess { pattern, starts, cause, origin }, site)
        } else {
            Ok(Vec::new())
        }
    }

    /// Adds the files that a lookup names without reading them.
    pub(super) fn add_results(
        &mut self,
        lookup: &str,
        results: &Value,
        origin: Origin,
    ) -> Result<()> {
        if matches!(lookup, "fileglob" | "first_found") {
            for name in results.children().filter_map(Value::as_str) {
                self.add(&self.loader.absolute(name), origin)?;
            }
        }
        Ok(())
    }

    /// Copies the folders that `first_found` could find a file in, and shortlists the files that
    /// fit.
    pub(super) fn first_found_candidates(
        &mut self,
        terms: &Value,
        cause: &Error,
        site: &Site,
    ) -> Result<()> {
        let origin = terms.origin();
        // Any text among the terms may be one of the `paths`, or one of the `files`.
        let (mut starts, mut patterns) = (Vec::new(), Vec::new());
        for leaf in leaves(terms) {
            if let Ok(name) = site.scope.render(leaf)
                && let Some(name) = name.as_str()
                && let Some(path) = site.scope.find_file(&site.under, name)
                && self.loader.is_dir(&path)
            {
                starts.push(path);
            }
            patterns.push(Pattern::of_template(leaf, &site.scope));
        }
        starts.extend(site.folders(&site.under));
        if patterns.is_empty() {
            patterns.push(Pattern::anything());
        }

        let mut files = Vec::new();
        for pattern in patterns {
            if let Some(name) = pattern.known() {
                let paths = starts.iter().map(|start| normalized(&start.join(name)));
                files.extend(paths.filter(|path| self.loader.is_file(path)));
            } else {
                let guess = Guess { pattern, starts: &starts, cause, origin };
                files.extend(self.copy_folders(&guess, site)?.unwrap_or_default());
            }
        }
        for file in files {
            self.add(&file, origin)?;
            self.notes.shortlist.insert(file);
        }
        Ok(())
    }
}

fn value_of(term: &Operand, jinja: Jinja, site: &Site) -> Result<Value> {
    let value = jinja.value(term, site)?;
    let is_literal = jinja.text(term.span.clone()).starts_with(['\'', '"']);
    match value.as_str() {
        // A string literal among a lookup's terms is itself a template.
        Some(text) if is_literal => site.scope.render(&Value::template(text)),
        _ => Ok(value),
    }
}

/// What the call gives, as a list.
fn results_of(name: &str, call: &PluginCall, jinja: Jinja, site: &Site) -> Result<Value> {
    let literals: Option<Vec<Value>> =
        call.arguments.iter().map(|term| term.constant.clone()).collect();
    match literals {
        Some(terms) if call.options.is_empty() => Ok(site.scope.query(name, &terms)?.into()),
        _ => {
            let arguments = jinja.text(call.name.span.start..call.span.end);
            site.scope.evaluate(&format!("query({arguments}"), jinja.origin(&call.span))
        }
    }
}
