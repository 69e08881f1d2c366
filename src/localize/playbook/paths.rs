//! The paths in a module's arguments.

use std::path::{Path, PathBuf};

use super::guess::Pattern;
use super::{Certainty, Site, Visit, Walker, unknown};
use crate::error::{Error, ErrorKind, Result};
use crate::format::parse_yaml;
use crate::localize::plan::{file_of, relative};
use crate::localize::rewrite::{Edit, Place};
use crate::localize::specs::{Field, Reference};
use crate::playbook::{Call, one_or_many};
use crate::project::normalized;
use crate::value::{Kind, Map, Source, Value, python};

/// A rendered path as text.
pub(super) fn text(rendered: &Value, written: &Value) -> Result<String> {
    match rendered.kind() {
        Kind::Map(_) | Kind::List(_) => {
            Err(Error::invalid("a path belongs here, not a map or a list").at(written.origin()))
        }
        _ => Ok(python::text(rendered).into_owned()),
    }
}

impl Walker<'_, '_> {
    /// Adds the file that `written` names from one of `folders`, and makes a literal name clean and relative.
    pub(super) fn found(
        &mut self,
        written: &Value,
        key: &str,
        file: &Path,
        folders: &[PathBuf],
    ) -> Result<()> {
        self.add(file, written.origin())?;
        self.pass_through(folders, written)?;
        let Some(name) = written
            .as_written()
            .map(|name| name.trim())
            .filter(|_| file.starts_with(&self.tree.source))
        else {
            return Ok(());
        };
        let is_absolute = name.starts_with(['/', '~']);
        let leads_there = |start: &&PathBuf| {
            let mut tried = folders.iter().map(|folder| folder.join(relative(start, file)));
            tried.find(|path| path.exists()).is_some_and(|path| normalized(&path) == file)
        };
        let mut inside = folders
            .iter()
            .filter(|folder| folder.starts_with(&self.tree.source) && folder.is_dir());
        let start = match is_absolute {
            true => inside.rfind(leads_there),
            false => {
                inside.find(|folder| normalized(&folder.join(name)) == file).filter(leads_there)
            }
        };
        let Some(start) = start else { return Ok(()) };
        self.plan.add_empty(self.tree, start)?;
        let new = match name.split_once('{').filter(|_| written.is_pending()) {
            // Only the folder that a template starts with is rewritten.
            Some((fixed, _)) => {
                let (folder, rest) = name.split_at(fixed.rfind('/').unwrap_or(0));
                if !self.loader.absolute(folder).starts_with(&self.tree.source) || !is_absolute {
                    return Ok(());
                }
                relative(start, &self.loader.absolute(folder)) + rest
            }
            // A final slash means a folder's contents.
            None if name.ends_with('/') || name.ends_with("/.") => relative(start, file) + "/",
            None => relative(start, file),
        };
        self.reword(&Value::from(name).at(written.origin()), key, new, is_absolute)
    }

    /// A path with `..` in it needs the folder that it starts from, even if nothing in that is copied.
    pub(super) fn pass_through(&mut self, folders: &[PathBuf], written: &Value) -> Result<()> {
        let climbs = written.as_written().is_some_and(|text| text.contains("../"));
        let mut starts =
            folders.iter().filter(|folder| climbs && self.tree.place_of(folder).is_ok());
        starts.try_for_each(|folder| self.plan.add_empty(self.tree, folder))
    }

    pub(super) fn reword(
        &mut self,
        written: &Value,
        key: &str,
        new: String,
        is_needed: bool,
    ) -> Result<()> {
        let (origin, key) = (written.origin(), if key == Call::FREE_FORM { "" } else { key });
        let (Some(file), Some(old)) = (file_of(origin), written.as_str()) else { return Ok(()) };
        let edit =
            Edit { origin, place: Place::Field(key.into()), old: old.into(), new, is_needed };
        self.plan.edit(self.tree.place_of(&file)?, edit);
        Ok(())
    }

    /// Whether a missing file is an error depends on whether a run gets there.
    pub(super) fn missing(&self, error: Error, site: &Site, written: &Value) -> Result<()> {
        let error =
            if written.holds_secret() { error.reworded("the file was not found") } else { error };
        let error = error.at(written.origin());
        match site.certainty {
            _ if written.is_pending() => return self.missing_for_host(error, site),
            Certainty::Unlikely => self.loader.warn(error.context("a run may not need this")),
            _ => return self.excuse(error),
        }
        Ok(())
    }

    /// The same for a name that was worked out for a host, which the task may not be meant for.
    pub(super) fn missing_for_host(&self, error: Error, site: &Site) -> Result<()> {
        match site.certainty {
            Certainty::Sure => return self.excuse(site.scope.explained(error)),
            Certainty::Possible => self.loader.warn(error.context("a run may not need this")),
            Certainty::Unlikely => {}
        }
        Ok(())
    }

    /// Follows each field of a module's arguments that a spec names.
    pub(super) fn module(&mut self, visit: &mut Visit, call: &Call, site: &Site) -> Result<()> {
        let mut args = Map::new();
        for whole in &call.templated_args {
            let rendered = site.scope.render(whole).unwrap_or_default();
            let entries = rendered.as_map().into_iter().flat_map(Map::cloned);
            args.extend(entries.map(|(key, value)| (key, value.at(Source::default().line(0)))));
        }
        args.extend(call.args.cloned());
        let args = Value::from(args);
        for field in self.specs.of_module(call.name(), &args)? {
            let is_off = |(name, off): &(String, bool)| {
                Some(
                    site.scope
                        .render(args.get(name)?)
                        .map(|switch| python::boolean(&switch) == Some(*off)),
                )
            };
            let certainty =
                match field.spec.unless.iter().filter_map(is_off).collect::<Result<Vec<_>>>() {
                    Ok(switches) if switches.contains(&true) => continue,
                    Ok(_) => site.certainty,
                    Err(_) => Certainty::Unlikely,
                };
            let site = Site { certainty, under: field.spec.under.clone(), ..site.clone() };
            for file in
                self.field(visit, &field, &site).map_err(|error| error.at(call.module.origin()))?
            {
                match field.spec.reference {
                    Reference::Template if file.is_file() => {
                        self.template(&file, &args, &site, field.value.origin())?
                    }
                    _ if call.name() == "include_vars" => {
                        self.included_vars(visit, &file, &args, &site)?
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Adds what a field names, and gives the files that it surely names.
    fn field(&mut self, visit: &mut Visit, field: &Field, site: &Site) -> Result<Vec<PathBuf>> {
        let written =
            &if field.value.is_null() { field.text().into() } else { field.value.clone() };
        let (folders, reference) = (site.folders(&site.under), field.spec.reference);
        let mut pattern = Pattern::of_template(written, &site.scope);
        if reference == Reference::Command {
            pattern = pattern.first_word();
        }
        let rendered = match (site.scope.render(written), pattern.known()) {
            (Ok(rendered), _) => rendered,
            // Only a command's arguments are unknown.
            (Err(_), Some(name)) if reference == Reference::Command => name.into(),
            (Err(cause), _) => {
                let unlikely = Site { certainty: Certainty::Unlikely, ..site.clone() };
                for file in self.guess(&pattern, &folders, &cause, site, written.origin())? {
                    match reference {
                        Reference::Template => {
                            self.template(&file, &Value::NULL, &unlikely, written.origin())?
                        }
                        Reference::Vars => self.possible_vars(visit, &file, site)?,
                        _ => {}
                    }
                }
                return Ok(Vec::new());
            }
        };
        let mut files = Vec::new();
        for item in one_or_many(&rendered).iter().filter(|item| !matches!(item.kind(), Kind::Omit))
        {
            let whole = text(item, written)?;
            let is_inline = || {
                parse_yaml(&whole, Source::default(), self.loader.limits())
                    .is_ok_and(|text| text.as_map().is_some())
            };
            let name = match reference {
                Reference::Command => shlex::Shlex::new(&whole).next().unwrap_or_default(),
                Reference::KeyedFile => {
                    whole.split_once('=').map_or(&*whole, |(_, path)| path).to_owned()
                }
                Reference::FileOrInline if whole.contains('\n') || is_inline() => continue,
                _ => whole.trim().to_owned(),
            };
            let is_literal = written
                .as_written()
                .is_some_and(|text| text.starts_with(&name) || !written.is_pending());
            let named =
                if is_literal { Value::from(&name).at(written.origin()) } else { written.clone() };
            match site.scope.find_file(&site.under, &name).filter(|_| !name.is_empty()) {
                Some(file) => {
                    self.found(&named, field.key, &file, &folders)?;
                    files.push(file);
                }
                None if field.value.is_null() => {}
                None => {
                    let error =
                        Error::new(ErrorKind::Io, format!("the file '{name}' was not found"));
                    self.missing(error, site, &named.secret_if(item.holds_secret()))?;
                }
            }
        }
        Ok(files)
    }

    fn included_vars(
        &mut self,
        visit: &mut Visit,
        path: &Path,
        args: &Value,
        site: &Site,
    ) -> Result<()> {
        if let Some(name) = args.get("name").and_then(|name| site.scope.render(name).ok()) {
            let vars =
                self.loader.load_vars(path).ok().filter(|_| site.certainty == Certainty::Sure);
            visit.facts.insert(name, vars.map_or_else(unknown, Value::from));
        } else if path.is_dir() {
            // Options narrow which of the files count, so none of their values is relied on.
            let files = walkdir::WalkDir::new(path).follow_links(true).into_iter().flatten();
            files
                .filter(|file| file.file_type().is_file())
                .try_for_each(|file| self.possible_vars(visit, file.path(), site))?;
        } else if site.certainty == Certainty::Sure {
            visit.facts.extend(self.loader.load_vars(path)?.cloned());
        } else if site.certainty == Certainty::Possible {
            self.possible_vars(visit, path, site)?;
        }
        self.take_reads(args.origin());
        Ok(())
    }

    /// A file of variables that a run may or may not read. What it sets is unknown from here on.
    pub(super) fn possible_vars(
        &mut self,
        visit: &mut Visit,
        file: &Path,
        site: &Site,
    ) -> Result<()> {
        let Ok(vars) = self.loader.load_vars(file) else { return Ok(()) };
        visit.facts.extend(vars.keys().map(|name| (name, unknown())));
        self.lookups(&vars.into(), &Site { certainty: Certainty::Unlikely, ..site.clone() })
    }
}
