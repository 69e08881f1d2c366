//! The changes that every Ansible format makes to the tree.

use std::borrow::Cow;
use std::sync::Arc;

use super::Reader;
use crate::error::{Error, Result};
use crate::inventory::address;
use crate::inventory::tree::{GroupId, HostId, PRIORITY};
use crate::layer::{Layer, Rank};
use crate::project::settings::Config;
use crate::value::{Kind, Map, Origin, Value, python};

/// A group's name as `force_valid_group_names` leaves it.
pub(in crate::inventory) fn group_name<'n>(name: &'n str, config: &Config) -> Result<Cow<'n, str>> {
    match config.text("TRANSFORM_INVALID_GROUP_CHARS").as_deref() {
        _ if name.is_empty() => Err(Error::invalid("a group needs a name")),
        Some("always" | "silently") => Ok(identifier(name).into()),
        _ => Ok(name.into()),
    }
}

/// The name with `_` for each character that a variable's name can't have.
pub(super) fn identifier(name: &str) -> String {
    let allowed = |(at, c): (usize, char)| {
        if c.is_alphanumeric() && !(at == 0 && c.is_numeric()) { c } else { '_' }
    };
    name.char_indices().map(allowed).collect()
}

/// The text of a key or an item that names a host or a group.
pub(super) fn name_of<'v>(name: &'v Value, what: &str) -> Result<&'v str> {
    name.as_written().map(|name| name.as_str()).ok_or_else(|| {
        let message = format!("a {what}'s name must be text, not {}", python::type_name(name));
        Error::invalid(message).at(name.origin()).with_hint("put it in quotes")
    })
}

pub(super) fn wrong_type(value: &Value, what: &str, expected: &str) -> Error {
    Error::invalid(format!("{what} must be {expected}, not {}", python::type_name(value)))
        .at(value.origin())
}

impl Reader<'_> {
    pub(super) fn add_group(&mut self, name: &str, origin: Origin) -> Result<GroupId> {
        let name = group_name(name, self.loader.config()).map_err(|error| error.at(origin))?;
        Ok(self.tree.add_group(&name))
    }

    /// Only the first mention of a host can give it a port.
    pub(super) fn add_host(
        &mut self,
        name: &str,
        group: GroupId,
        port: Option<i64>,
        origin: Origin,
    ) -> Result<HostId> {
        let host = match self.tree.find_host(name) {
            Some(host) => host,
            None if name.is_empty() => return Err(Error::invalid("a host needs a name").at(origin)),
            None => {
                let host = self.tree.push_host(name, self.provenance.clone());
                if let Some(port) = port {
                    let vars = Map::from_iter([(
                        Value::from("ansible_port").at(origin),
                        Value::from(port).at(origin),
                    )]);
                    self.tree.host_mut(host).add_vars(vars);
                }
                host
            }
        };
        self.tree.join(host, group);
        Ok(host)
    }

    /// Adds the hosts of a pattern such as `web[1:9]:2222`, which all share `vars`.
    pub(super) fn add_hosts(
        &mut self,
        pattern: &str,
        group: GroupId,
        vars: Option<&Arc<Map>>,
        origin: Origin,
    ) -> Result<()> {
        let (pattern, port) = address::split_port(pattern, true);
        let limits = self.loader.limits();
        let mut add = |name: &str| {
            let host = self.add_host(name, group, port, origin)?;
            vars.map_or(Ok(()), |vars| self.set_host_vars(host, vars, origin))
        };
        if pattern.as_bytes().contains(&b'[') {
            address::expand(pattern, limits)
                .map_err(|error| error.at(origin))?
                .iter()
                .try_for_each(|name| add(name))
        } else {
            add(pattern)
        }
    }

    pub(super) fn set_host_vars(
        &mut self,
        host: HostId,
        vars: &Arc<Map>,
        origin: Origin,
    ) -> Result<()> {
        if vars.is_empty() {
            return Ok(());
        }
        let name = self.tree.host(host).name.clone();
        if let Some(group) = self.tree.find_group(&name) {
            let message = format!(
                "'{name}' is both a host and a group, so as in Ansible these variables go to the group"
            );
            self.loader.warn(Error::invalid(message).at(origin));
            return self.set_group_vars(group, vars.clone());
        }
        self.tree.host_mut(host).add_vars(vars.clone());
        Ok(())
    }

    pub(super) fn set_group_vars(&mut self, group: GroupId, mut vars: Arc<Map>) -> Result<()> {
        let group = &mut self.tree.groups[group];
        if let Some(priority) = vars.get(PRIORITY) {
            let number = match priority.kind() {
                Kind::Str(text) => text.trim().parse().ok(),
                Kind::Float(number) => number.is_finite().then_some(*number as i64),
                _ => python::integer(priority),
            };
            group.priority = number.ok_or_else(|| wrong_type(priority, PRIORITY, "an integer"))?;
            Arc::make_mut(&mut vars).remove(PRIORITY);
        }
        if !vars.is_empty() {
            group.layers.push(Layer::new(Rank::InventoryGroup, &group.name, vars));
        }
        Ok(())
    }
}
