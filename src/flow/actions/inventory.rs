//! `add_host` and `group_by`.

use super::{Input, Output, fields, names};
use crate::error::{Error, Result};
use crate::flow::{InventoryChange, Write, items_of, made_from};
use crate::inventory::{HostId, Inventory, split_port};
use crate::layer::Rank;
use crate::value::{Map, Value};

pub(crate) const NAME_OPTIONS: [&str; 3] = ["name", "hostname", "host"];
pub(crate) const GROUP_OPTIONS: [&str; 3] = ["groupname", "groups", "group"];
/// As in Ansible, `host` and `group` also stay among the new host's variables.
const NOT_VARIABLES: [&str; 4] = ["name", "hostname", "groupname", "groups"];

pub(crate) fn add_host(input: Input) -> Result<Output> {
    let address = match NAME_OPTIONS.iter().find_map(|option| input.option(option)) {
        Some(address) if !address.text().is_empty() => address,
        _ => return Err(Error::invalid("add_host needs the option 'name'")),
    };
    let groups = match GROUP_OPTIONS.iter().find_map(|option| input.option(option)) {
        Some(groups) => names(groups),
        None => Vec::new(),
    };
    let mut vars = input.args.clone();
    for option in NOT_VARIABLES {
        vars.remove(option);
    }
    let text = address.text();
    let (name, port) = split_port(&text, false);
    if let Some(port) = port {
        vars.insert("ansible_ssh_port", Value::from(port).secret_if(address.holds_secret()));
    }

    let inventory = input.scope.snapshot().inventory();
    let is_unchanged = match inventory.host(name) {
        Some(host) if !inventory.is_implicit(host) => {
            groups.iter().all(|group| is_in(inventory, host, group))
                && has_vars(inventory, host, &vars)?
        }
        _ => false,
    };
    let name = made_from(address, name);
    let added = fields([
        ("host_name", name.clone()),
        ("groups", groups.clone().into()),
        ("host_vars", vars.clone().into()),
    ]);
    Ok(Output {
        fields: fields([("changed", (!is_unchanged).into()), ("add_host", added.into())]),
        writes: vec![Write::Inventory(InventoryChange::AddHost { name, groups, vars })],
    })
}

pub(crate) fn group_by(input: Input) -> Result<Output> {
    let dashed = |name: &Value| made_from(name, &name.text().replace(' ', "-"));
    let group = dashed(input.required("key")?);
    let parents = match input.option("parents") {
        Some(parents) => items_of(parents).iter().map(dashed).collect(),
        None => vec![Value::from("all")],
    };
    let host = input.scope.host();
    let inventory = input.scope.snapshot().inventory();
    let is_unchanged = parents.iter().chain([&group]).all(|name| is_in(inventory, host, name));
    Ok(Output {
        fields: fields([
            ("changed", (!is_unchanged).into()),
            ("add_group", group.clone()),
            ("parent_groups", parents.clone().into()),
        ]),
        writes: vec![Write::Inventory(InventoryChange::AddToGroup { host, group, parents })],
    })
}

fn is_in(inventory: &Inventory, host: HostId, group: &Value) -> bool {
    inventory.groups_of(host).any(|known| known.name().as_str() == group.text())
}

/// Whether the inventory already gives the host itself these values.
fn has_vars(inventory: &Inventory, host: HostId, vars: &Map) -> Result<bool> {
    let mut own = Map::new();
    for layer in inventory.layers(host)? {
        if layer.rank == Rank::InventoryHost {
            own.extend(layer.vars.cloned());
        }
    }
    Ok(vars.iter().all(|(name, value)| own.get_key(name) == Some(value)))
}
