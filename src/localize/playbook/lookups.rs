//! The files that Jinja reads: those of lookups, and the templates that others include.

use std::path::{Path, PathBuf};

use super::guess::Pattern;
use super::jinja::{self, Lookup};
use super::{Certainty, Site, Walker};
use crate::error::{Error, ErrorKind, Result};
use crate::localize::plan::{file_of, relative};
use crate::localize::rewrite::{Edit, Place};
use crate::playbook::one_or_many;
use crate::project::normalized;
use crate::store::RenderOptions;
use crate::value::{Map, Origin, Value};

const READS_FILES: [&str; 8] =
    ["file", "template", "password", "fileglob", "first_found", "ini", "csvfile", "unvault"];

/// The texts anywhere in a value.
pub(super) fn leaves(value: &Value) -> Vec<&Value> {
    if value.as_written().is_some() {
        vec![value]
    } else {
        value.children().flat_map(leaves).collect()
    }
}

/// The templates that are being followed, and whether the outermost has rendered.
#[derive(Default)]
struct Trail {
    files: Vec<PathBuf>,
    has_rendered: bool,
}

impl Walker<'_, '_> {
    /// Follows the lookups in the variables that a host has here.
    pub(super) fn variables(&mut self, site: &Site) -> Result<()> {
        site.scope.names().iter().try_for_each(|name| self.variable(name, site))
    }

    pub(super) fn variable(&mut self, name: &str, site: &Site) -> Result<()> {
        let definitions = site.scope.definitions(name);
        for definition in
            definitions.iter().filter(|found| found.contributes && found.value.is_pending())
        {
            let key = definition.key.origin();
            // A role's variable names files from that role, and is followed there.
            let role = file_of(key)
                .and_then(|file| self.notes.roles.iter().find(|role| file.starts_with(role)));
            if role.is_some_and(|role| !site.search_path.contains(role)) {
                continue;
            }
            match self.lookups(&definition.value, site) {
                Ok(()) if site.certainty == Certainty::Sure => drop(self.notes.read.insert(key)),
                Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Invalid) => {
                    self.notes.unread.entry(key).or_insert(error.at(definition.value.origin()));
                }
                other => other?,
            }
        }
        Ok(())
    }

    /// Follows the lookups that are written anywhere in `node`.
    pub(super) fn lookups(&mut self, node: &Value, site: &Site) -> Result<()> {
        for leaf in leaves(node).into_iter().filter(|leaf| leaf.is_pending()) {
            let source = jinja::without_comments(leaf.as_written().map_or("", |text| text));
            if jinja::lookups(&source).next().is_some() || jinja::includes(&source).next().is_some()
            {
                let mut trail =
                    Trail { has_rendered: site.scope.render(leaf).is_ok(), ..Trail::default() };
                self.source(&source, &|_| leaf.origin(), site, &mut trail)?;
                self.take_reads(leaf.origin());
            }
        }
        Ok(())
    }

    /// Follows what a template file reads. `args` may change its delimiters.
    pub(super) fn template(
        &mut self,
        file: &Path,
        args: &Value,
        site: &Site,
        origin: Origin,
    ) -> Result<()> {
        let options = args.as_map().into_iter().flat_map(Map::cloned);
        let syntax = options
            .filter(|(name, _)| name.as_str().is_some_and(|name| name.ends_with("_string")))
            .collect();
        let rendered =
            site.scope.render_file(file, &RenderOptions { syntax, ..RenderOptions::default() });
        if let Some(cycle) = rendered
            .as_ref()
            .err()
            .filter(|error| matches!(error.kind(), ErrorKind::Cycle | ErrorKind::Limit))
        {
            return Err(cycle.clone().at(origin));
        }
        self.template_file(
            file,
            site,
            &mut Trail { has_rendered: rendered.is_ok(), ..Trail::default() },
        )?;
        self.take_reads(origin);
        Ok(())
    }

    fn template_file(&mut self, file: &Path, site: &Site, trail: &mut Trail) -> Result<()> {
        if trail.files.iter().any(|seen| seen == file) {
            return Ok(());
        }
        let name = self.loader.source(file);
        let source = match self.loader.read_text(file) {
            Ok(contents) => contents.data,
            Err(cause) => {
                self.loader.warn(cause.context("what this template includes is not followed"));
                return Ok(());
            }
        };
        trail.files.push(file.to_owned());
        self.source(
            &jinja::without_comments(&source),
            &|lines_before| name.line(lines_before + 1),
            site,
            trail,
        )
    }

    fn source(
        &mut self,
        source: &str,
        origin: &dyn Fn(usize) -> Origin,
        site: &Site,
        trail: &mut Trail,
    ) -> Result<()> {
        for lookup in jinja::lookups(source) {
            self.lookup(&lookup, origin(lookup.lines_before), site, trail)?;
        }
        let own = trail
            .files
            .first()
            .and_then(|file| file.parent())
            .map(|folder| [folder.join("templates"), folder.into()]);
        let folders =
            Vec::from_iter(site.folders("templates").into_iter().chain(own.into_iter().flatten()));
        for include in jinja::includes(source) {
            let origin = origin(include.lines_before);
            let files = match site.scope.evaluate(include.name, origin) {
                Ok(names) => {
                    let names = one_or_many(&names).iter().filter_map(Value::as_str);
                    let mut candidates = names.flat_map(|name| {
                        folders.iter().map(move |folder| folder.join(name.trim_start_matches('/')))
                    });
                    let file = candidates.find(|file| file.is_file()).map(|file| normalized(&file));
                    if file.is_none() && !include.is_optional && !trail.has_rendered {
                        let error = Error::new(
                            ErrorKind::Io,
                            format!("the template {} was not found", include.name),
                        );
                        self.missing_for_host(error.at(origin), site)?;
                    }
                    Vec::from_iter(file)
                }
                Err(_) if trail.has_rendered => Vec::new(),
                Err(cause) => self.guess(
                    &Pattern::of_expression(include.name, &site.scope),
                    &folders,
                    &cause,
                    site,
                    origin,
                )?,
            };
            for file in files {
                self.add(&file, origin)?;
                self.template_file(&file, site, trail)?;
            }
        }
        Ok(())
    }

    fn lookup(
        &mut self,
        lookup: &Lookup,
        origin: Origin,
        site: &Site,
        trail: &mut Trail,
    ) -> Result<()> {
        if lookup.name == "url" {
            self.warn("the url lookup will still need the network".into(), origin);
        }
        if matches!(lookup.name, "pipe" | "lines") {
            self.warn(
                format!("what the {} lookup's command reads is not copied", lookup.name),
                origin,
            );
        }
        if !READS_FILES.contains(&lookup.name) {
            return Ok(());
        }
        let mut files = Vec::new();
        for term in &lookup.terms {
            let value = site.scope.evaluate(term, origin).and_then(|value| match value.as_str() {
                Some(text) if term.starts_with(['\'', '"']) => {
                    site.scope.render(&Value::template(text))
                }
                _ => Ok(value),
            });
            match value {
                Ok(value) => files.extend(self.known_term(lookup, term, &value, origin, site)?),
                // The inner lookup that fails is followed in its own turn.
                Err(cause) if cause.kind() == ErrorKind::Io => {}
                // It passes over the names that are undefined now, which a run may know.
                Err(cause) if lookup.name == "first_found" => {
                    let written = site
                        .scope
                        .definitions(term)
                        .into_iter()
                        .next()
                        .map(|definition| definition.value);
                    self.candidates(&written.unwrap_or_default().at(origin), &cause, site)?;
                }
                Err(_) if trail.has_rendered || matches!(lookup.name, "ini" | "csvfile") => {}
                Err(cause) => files.extend(self.unknown_term(
                    lookup.name,
                    Pattern::of_expression(term, &site.scope),
                    &cause,
                    site,
                    origin,
                )?),
            }
        }
        match site
            .scope
            .evaluate(&format!("query('{}', {})", lookup.name, lookup.arguments), origin)
        {
            Ok(results) => self.results(lookup.name, &results, origin)?,
            Err(cause)
                if lookup.name == "password"
                    && matches!(cause.kind(), ErrorKind::Io | ErrorKind::Refused) =>
            {
                self.warn(
                    "this password's file does not exist yet, so the copy will make its own".into(),
                    origin,
                );
            }
            Err(cause) if cause.kind() == ErrorKind::Io && !trail.has_rendered => {
                self.missing_for_host(cause.at(origin), site)?;
            }
            Err(_) => {}
        }
        self.take_reads(origin);
        files
            .iter()
            .filter(|_| lookup.name == "template")
            .try_for_each(|file| self.template_file(file, site, trail))
    }

    /// Makes a literal absolute path relative, and gives the template that the term names.
    fn known_term(
        &mut self,
        lookup: &Lookup,
        term: &str,
        value: &Value,
        origin: Origin,
        site: &Site,
    ) -> Result<Option<PathBuf>> {
        let Some(name) = value.as_str() else { return Ok(None) };
        let old = format!("{}/", self.tree.source.display());
        if let (Some(file), Some(start)) = (file_of(origin), site.search_path.last())
            && term.get(1..).is_some_and(|literal| literal.starts_with(&old))
        {
            let new = format!("{}/", relative(start, &self.tree.source));
            self.plan.edit(
                self.tree.place_of(&file)?,
                Edit { origin, place: Place::Quoted, old, new, is_needed: true },
            );
        }
        self.pass_through(
            &site.folders(if lookup.name == "template" { "templates" } else { "files" }),
            value,
        )?;
        Ok(site
            .scope
            .find_file("templates", name)
            .filter(|file| lookup.name == "template" && file.is_file()))
    }

    pub(super) fn unknown_term(
        &mut self,
        lookup: &str,
        pattern: Pattern,
        cause: &Error,
        site: &Site,
        origin: Origin,
    ) -> Result<Vec<PathBuf>> {
        let folders = site.folders(if lookup == "template" { "templates" } else { "files" });
        match lookup {
            // A password that is missing is made.
            "password" => self.guess(
                &pattern.first_word(),
                &folders,
                cause,
                &Site { certainty: Certainty::Unlikely, ..site.clone() },
                origin,
            ),
            _ if READS_FILES.contains(&lookup) => {
                self.guess(&pattern, &folders, cause, site, origin)
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Adds the files that a lookup names without reading them.
    pub(super) fn results(&mut self, lookup: &str, results: &Value, origin: Origin) -> Result<()> {
        let names = results
            .children()
            .filter_map(Value::as_str)
            .filter(|_| matches!(lookup, "fileglob" | "first_found"));
        names.map(|name| self.loader.absolute(name)).try_for_each(|file| self.add(&file, origin))
    }

    /// Copies the folders that the terms of `first_found` could name a file in, and shortlists the files that fit.
    pub(super) fn candidates(&mut self, terms: &Value, cause: &Error, site: &Site) -> Result<()> {
        let folders = site.folders(&site.under);
        let named = leaves(terms).into_iter().filter_map(|leaf| site.scope.render(leaf).ok());
        let named = named
            .filter_map(|name| site.scope.find_file(&site.under, name.as_str()?))
            .filter(|path| path.is_dir());
        let starts = Vec::from_iter(named.chain(folders));
        let mut patterns = Vec::from_iter(
            leaves(terms).into_iter().map(|leaf| Pattern::of_template(leaf, &site.scope)),
        );
        patterns.extend(patterns.is_empty().then(Pattern::anything));
        let mut files = Vec::new();
        for pattern in patterns {
            match pattern.known() {
                Some(name) => files.extend(
                    starts
                        .iter()
                        .map(|start| normalized(&start.join(name)))
                        .filter(|file| file.is_file()),
                ),
                None => files.extend(
                    self.copy_folders(&pattern, &starts, cause, site, terms.origin())?
                        .unwrap_or_default(),
                ),
            }
        }
        files.iter().try_for_each(|file| self.add(file, terms.origin()))?;
        self.notes.shortlist.extend(files);
        Ok(())
    }
}
