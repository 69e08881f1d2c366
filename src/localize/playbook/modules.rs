//! The files that a module's arguments name.

use std::path::{Path, PathBuf};

use super::Collector;
use super::guess::Guess;
use super::paths::path_text;
use super::pattern::Pattern;
use super::site::Site;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::Certainty;
use crate::format::parse_yaml;
use crate::localize::specs::{Field, Reference, Spec};
use crate::playbook::Call;
use crate::value::{Kind, Map, Source, Value, python};

impl Collector<'_, '_> {
    /// Follows each field of a module's arguments that a spec names.
    pub(super) fn module(&mut self, call: &Call, site: &Site) -> Result<()> {
        let args = arguments(call, site);
        for field in self.specs.of_module(call.name(), &args)? {
            let Some(certainty) = certainty_of(field.spec, &args, site) else { continue };
            let site = Site { certainty, under: field.spec.under.clone(), ..site.clone() };
            let files = self.field(&field, &site);
            for file in files.map_err(|error| error.at(call.module.origin()))? {
                if field.spec.reference == Reference::Template && self.loader.is_file(&file) {
                    self.template(&file, &args, &site, field.value.origin())?;
                } else if call.name() == "include_vars" {
                    self.included_vars(&file, &args, &site)?;
                }
            }
        }
        Ok(())
    }

    /// Adds what a field names, and gives the files that it surely names.
    fn field(&mut self, field: &Field, site: &Site) -> Result<Vec<PathBuf>> {
        let written = if field.value.is_null() { field.text().into() } else { field.value.clone() };
        let cause = match site.scope.render(&written) {
            Ok(rendered) => return self.known_field(field, &written, &rendered, site),
            Err(cause) => cause,
        };
        let mut pattern = Pattern::of_template(&written, &site.scope);
        if field.spec.reference == Reference::Command {
            pattern = pattern.first_word();
            // Perhaps only the command's arguments are unknown.
            if let Some(name) = pattern.known() {
                return self.known_field(field, &written, &name.into(), site);
            }
        }
        let (starts, origin) = (&site.folders(&site.under), written.origin());
        for file in self.guess(&Guess { pattern, starts, cause: &cause, origin }, site)? {
            match field.spec.reference {
                Reference::Template => {
                    self.template(&file, &Value::NULL, &site.unlikely(), origin)?
                }
                Reference::Vars => self.possible_vars(&file, site)?,
                _ => {}
            }
        }
        Ok(Vec::new())
    }

    fn known_field(
        &mut self,
        field: &Field,
        written: &Value,
        rendered: &Value,
        site: &Site,
    ) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for item in rendered.one_or_many().iter().filter(|item| !matches!(item.kind(), Kind::Omit))
        {
            let Some(name) = self.file_name(field.spec.reference, &path_text(item, written)?)
            else {
                continue;
            };
            let is_literal = match written.as_written() {
                Some(text) => !written.is_pending() || text.starts_with(&name),
                None => false,
            };
            let named =
                if is_literal { Value::from(&name).at(written.origin()) } else { written.clone() };
            match site.scope.find_file(&site.under, &name) {
                Some(file) if !name.is_empty() => {
                    self.found(&named, field.key, &file, &site.folders(&site.under))?;
                    files.push(file);
                }
                // A spec's default need not exist.
                _ if field.value.is_null() => {}
                _ => {
                    let error =
                        Error::new(ErrorKind::Io, format!("the file '{name}' was not found"));
                    self.missing(error, site, &named.secret_if(item.holds_secret()))?;
                }
            }
        }
        Ok(files)
    }

    /// The file's name in a field's text. `None` if the field holds YAML in its place.
    fn file_name(&self, reference: Reference, text: &str) -> Option<String> {
        let is_map = || {
            let parsed = parse_yaml(text, Source::default(), self.loader.limits());
            parsed.is_ok_and(|value| value.as_map().is_some())
        };
        match (reference, text.split_once('=')) {
            (Reference::Command, _) => Some(shlex::Shlex::new(text).next().unwrap_or_default()),
            (Reference::KeyedFile, Some((_key, path))) => Some(path.to_owned()),
            (Reference::FileOrInline, _) if text.contains('\n') || is_map() => None,
            _ => Some(text.trim().to_owned()),
        }
    }

    /// What a file that is sure to be included defines is followed once the host has it.
    fn included_vars(&mut self, path: &Path, args: &Value, site: &Site) -> Result<()> {
        if self.loader.is_dir(path) {
            // Options narrow which of the files count.
            for entry in self.loader.walk(path, usize::MAX, |_| true)? {
                if entry.is_file() {
                    self.possible_vars(&entry.path, site)?;
                }
            }
        } else if site.certainty.is_will() {
            self.loader.load_vars(path)?;
        } else {
            self.possible_vars(path, site)?;
        }
        self.add_reads(args.origin());
        Ok(())
    }

    /// Follows the Jinja in a file of variables that a run may or may not read.
    pub(super) fn possible_vars(&mut self, file: &Path, site: &Site) -> Result<()> {
        // What merely fits a name may hold no variables at all.
        for vars in self.loader.load_play_vars(file).unwrap_or_default() {
            self.templates_in(&vars.into(), &site.unlikely())?;
        }
        Ok(())
    }
}

/// A call's arguments as written, over those that a template gives as a whole, if it can be
/// rendered.
fn arguments(call: &Call, site: &Site) -> Value {
    let mut args = Map::new();
    for whole in &call.templated_args {
        let Ok(rendered) = site.scope.render(whole) else { continue };
        for (key, value) in rendered.as_map().into_iter().flat_map(Map::cloned) {
            // It is written in no place that could be rewritten.
            args.insert(key, value.at(Source::default().line(0)));
        }
    }
    args.extend(call.args.cloned());
    args.into()
}

/// How sure it is that the spec applies, given switches such as `remote_src`. `None` if it doesn't.
fn certainty_of(spec: &Spec, args: &Value, site: &Site) -> Option<Certainty> {
    let mut is_off = false;
    for switch in &spec.unless {
        let Some(written) = args.get(&switch.option) else { continue };
        match site.scope.render(written) {
            Ok(value) => is_off |= python::boolean(&value) == Some(switch.position),
            Err(_) => return Some(Certainty::Wont),
        }
    }
    if is_off { None } else { Some(site.certainty.clone()) }
}
