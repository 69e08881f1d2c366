//! Ansible's YAML, JSON and TOML inventories: maps of groups, each with `hosts`, `vars` and
//! `children`.

use std::sync::Arc;

use super::Reader;
use super::edit::{name_of, quotable, wrong_type};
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

/// A group's `hosts`, `vars` or `children`.
struct Section<'d> {
    group: &'d Value,
    key: &'d str,
    content: &'d Value,
    syntax: Syntax,
}

impl Section<'_> {
    fn entries(&self) -> Result<Arc<Map>> {
        if let Some(map) = self.content.as_shared_map() {
            return Ok(map.clone());
        }
        if self.syntax == Syntax::Yaml && self.content.as_written().is_some() {
            return Ok(Arc::new(Map::from_iter([(
                self.content.clone().into_plain(),
                Value::NULL,
            )])));
        }
        Err(self.is_not("a map"))
    }

    fn is_not(&self, expected: &str) -> Error {
        let what = format!("'{}' of the group '{}'", self.key, self.group.shown());
        wrong_type(self.content, &what, expected)
    }
}

pub(super) fn not_a_map(document: &Value) -> Error {
    wrong_type(document, "an inventory", "a map of groups")
}

impl Reader<'_> {
    pub(super) fn read_yaml(&mut self, document: &Value) -> Result<()> {
        self.read_groups(document, Syntax::Yaml)
    }

    pub(super) fn read_toml(&mut self, document: &Value) -> Result<()> {
        if let Some(plugin) = document.get("plugin")
            && python::truthy(plugin)
        {
            let error = Error::invalid("an inventory plugin's settings must be YAML");
            return Err(error.at(plugin.origin()));
        }
        self.read_groups(document, Syntax::Toml)
    }

    fn read_groups(&mut self, document: &Value, syntax: Syntax) -> Result<()> {
        for (name, body) in document.as_map().ok_or_else(|| not_a_map(document))?.iter() {
            self.use_dialect(Dialect::Ansible)?;
            if body.is_null() || body.as_map().is_some() {
                self.read_group(name, body, syntax)?;
            } else {
                let what = format!("the group '{}' is skipped: it", quotable(name));
                self.loader.warn(wrong_type(body, &what, "a map"));
            }
        }
        Ok(())
    }

    fn read_group(&mut self, name: &Value, body: &Value, syntax: Syntax) -> Result<GroupId> {
        let group = self.add_group(name_of(name, "group")?, name.origin())?;
        if body.is_null() {
            return Ok(group);
        }
        let Some(sections) = body.as_map() else {
            return Err(wrong_type(body, &format!("the group '{}'", name.shown()), "a map"));
        };
        for (key, content) in sections.iter() {
            match key.as_str() {
                Some(key) if SECTIONS.contains(&key) => {
                    self.read_section(group, &Section { group: name, key, content, syntax })?;
                }
                _ => self.warn_of_key(key),
            }
        }
        Ok(group)
    }

    fn read_section(&mut self, group: GroupId, section: &Section) -> Result<()> {
        if section.content.is_null() {
            return Ok(());
        }
        match (section.key, section.syntax) {
            ("vars", _) => self.set_group_vars(group, section.entries()?)?,
            ("hosts", _) => {
                for (host, vars) in section.entries()?.iter() {
                    self.read_host(host, vars, group)?;
                }
            }
            (_, Syntax::Yaml) => {
                for (child, body) in section.entries()?.iter() {
                    self.read_child(group, child, body, Syntax::Yaml)?;
                }
            }
            (_, Syntax::Toml) => {
                for child in section.content.as_list().ok_or_else(|| section.is_not("a list"))? {
                    self.read_child(group, child, &Value::NULL, Syntax::Toml)?;
                }
            }
        }
        Ok(())
    }

    fn warn_of_key(&self, key: &Value) {
        let name = quotable(key);
        let message = format!("'{name}' is skipped: a group holds only hosts, vars and children");
        self.loader.warn(Error::invalid(message).at(key.origin()).suggesting(&name, SECTIONS));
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
            let what = format!("the variables of the host '{}'", quotable(pattern));
            return Err(wrong_type(vars, &what, "a map"));
        }
        self.add_hosts(name_of(pattern, "host")?, group, vars.as_shared_map(), pattern.origin())
    }
}
