//! Ansible's YAML, JSON and TOML inventories: maps of groups, each with `hosts`, `vars` and `children`.

use std::sync::Arc;

use super::Reader;
use super::edit::{name_of, wrong_type};
use crate::error::{Error, Result};
use crate::inventory::tree::GroupId;
use crate::layer::Dialect;
use crate::value::{Map, Value, python};

const SECTIONS: [&str; 3] = ["hosts", "vars", "children"];

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// Children are nested groups, and a lone name stands for a map with that key.
    Yaml,
    /// Children are a list of names.
    Toml,
}

pub(super) fn not_a_map(document: &Value) -> Error {
    wrong_type(document, "an inventory", "a map of groups")
}

impl Reader<'_> {
    pub(super) fn read_yaml(&mut self, document: &Value) -> Result<()> {
        self.read_groups(document, Syntax::Yaml)
    }

    pub(super) fn read_toml(&mut self, document: &Value) -> Result<()> {
        match document.get("plugin").filter(|plugin| python::truthy(plugin)) {
            Some(plugin) => {
                Err(Error::invalid("an inventory plugin's settings must be YAML")
                    .at(plugin.origin()))
            }
            None => self.read_groups(document, Syntax::Toml),
        }
    }

    fn read_groups(&mut self, document: &Value, syntax: Syntax) -> Result<()> {
        for (name, body) in document.as_map().ok_or_else(|| not_a_map(document))?.iter() {
            self.use_dialect(Dialect::Ansible)?;
            if body.is_null() || body.as_map().is_some() {
                self.read_group(name, body, syntax)?;
            } else {
                self.loader.warn(wrong_type(
                    body,
                    &format!("the group '{name}' is skipped: it"),
                    "a map",
                ));
            }
        }
        Ok(())
    }

    fn read_group(&mut self, name: &Value, body: &Value, syntax: Syntax) -> Result<GroupId> {
        let group = self.add_group(name_of(name, "group")?, name.origin())?;
        if !body.is_null() && body.as_map().is_none() {
            return Err(wrong_type(body, &format!("the group '{name}'"), "a map"));
        }
        for (key, section) in body.as_map().into_iter().flat_map(Map::iter) {
            let wrong =
                |expected| wrong_type(section, &format!("'{key}' of the group '{name}'"), expected);
            let entries = || match section.as_shared_map() {
                Some(map) => Ok(map.clone()),
                None if section.as_written().is_some() && syntax == Syntax::Yaml => {
                    Ok(Arc::new(Map::from_iter([(section.clone().into_plain(), Value::NULL)])))
                }
                None => Err(wrong("a map")),
            };
            match key.as_str().filter(|key| SECTIONS.contains(key)) {
                None => {
                    let message =
                        format!("'{key}' is skipped: a group holds only hosts, vars and children");
                    self.loader.warn(
                        Error::invalid(message)
                            .at(key.origin())
                            .suggesting(&key.to_string(), SECTIONS),
                    );
                }
                Some(_) if section.is_null() => {}
                Some("vars") => self.set_group_vars(group, entries()?)?,
                Some("hosts") => entries()?
                    .iter()
                    .try_for_each(|(host, vars)| self.read_host(host, vars, group))?,
                Some(_) if syntax == Syntax::Toml => {
                    for child in section.as_list().ok_or_else(|| wrong("a list"))? {
                        self.read_child(group, child, &Value::NULL, syntax)?;
                    }
                }
                Some(_) => entries()?
                    .iter()
                    .try_for_each(|(child, body)| self.read_child(group, child, body, syntax))?,
            }
        }
        Ok(group)
    }

    fn read_child(
        &mut self,
        parent: GroupId,
        name: &Value,
        body: &Value,
        syntax: Syntax,
    ) -> Result<()> {
        let child = self.read_group(name, body, syntax)?;
        self.tree.link(parent, child, name.origin());
        Ok(())
    }

    fn read_host(&mut self, pattern: &Value, vars: &Value, group: GroupId) -> Result<()> {
        if vars.as_map().is_none() && python::truthy(vars) {
            return Err(wrong_type(
                vars,
                &format!("the variables of the host '{pattern}'"),
                "a map",
            ));
        }
        self.add_hosts(name_of(pattern, "host")?, group, vars.as_shared_map(), pattern.origin())
    }
}
