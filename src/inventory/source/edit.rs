//! The changes that every Ansible format makes to the tree.

use std::borrow::Cow;
use std::sync::Arc;

use super::Reader;
use crate::error::{Error, Result};
use crate::inventory::address;
use crate::inventory::tree::{GroupId, HostId, PRIORITY};
use crate::layer::{Layer, Rank};
use crate::passwords::may_hold_password;
use crate::project::settings::Config;
use crate::value::{Kind, Map, Origin, Value, python};

/// A group's name as `force_valid_group_names` leaves it.
pub(in crate::inventory) fn group_name<'n>(name: &'n str, config: &Config) -> Result<Cow<'n, str>> {
    if name.is_empty() {
        return Err(Error::invalid("a group needs a name"));
    }
    Ok(if config.force_valid_group_names { identifier(name).into() } else { name.into() })
}

/// The name with `_` for each character that a variable's name can't have.
pub(super) fn identifier(name: &str) -> String {
    let mut valid = String::new();
    for c in name.chars() {
        let is_allowed = c.is_alphanumeric() && !(valid.is_empty() && c.is_numeric());
        valid.push(if is_allowed { c } else { '_' });
    }
    valid
}

/// Whether `text` is a password's name and value run together, as when a `[group:vars]` heading or
/// the space after a YAML key's colon is missing.
fn sets_password(text: &str) -> bool {
    match text.rfind(['=', ':']) {
        Some(end) => may_hold_password(&text[..end]),
        None => false,
    }
}

/// Ansible would take such text for a name, and print it everywhere.
pub(super) fn refuse_password(name: &str, origin: Origin) -> Result<()> {
    if !sets_password(name) {
        return Ok(());
    }
    let error = Error::invalid("a password stands where a host's or a group's name belongs");
    Err(error.at(origin).with_hint("set it among the variables of a host or a group"))
}

/// A key or a name as a message may quote it.
pub(super) fn quotable(name: &Value) -> String {
    name.clone().secret_if(sets_password(&name.text())).shown()
}

/// The text of a key or an item that names a host or a group.
pub(super) fn name_of<'v>(name: &'v Value, what: &str) -> Result<&'v str> {
    let Some(text) = name.as_written() else {
        let message = format!("a {what}'s name must be text, not {}", python::type_name(name));
        return Err(Error::invalid(message).at(name.origin()).with_hint("put it in quotes"));
    };
    refuse_password(text, name.origin())?;
    Ok(text)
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
            match vars {
                Some(vars) => self.set_host_vars(host, vars, origin),
                None => Ok(()),
            }
        };
        if !pattern.contains('[') {
            return add(pattern);
        }
        for name in address::expand(pattern, limits).map_err(|error| error.at(origin))? {
            add(&name)?;
        }
        Ok(())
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
                "'{name}' is both a host and a group, so as in Ansible these variables go to the \
                 group"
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
                Kind::Float(number) if number.is_finite() => Some(*number as i64),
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
