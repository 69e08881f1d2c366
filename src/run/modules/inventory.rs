//! `add_host` and `group_by`.

use super::{Job, fields, names};
use crate::error::{Error, Result};
use crate::inventory::{HostId, Inventory, split_port};
use crate::layer::Rank;
use crate::playbook::one_or_many;
use crate::run::commit::{Effect, InventoryChange};
use crate::value::{Map, Value, python};

const NAME: [&str; 3] = ["name", "hostname", "host"];
const GROUPS: [&str; 3] = ["groupname", "groups", "group"];

pub(super) fn add_host(job: &mut Job) -> Result<Map> {
    let address = NAME.iter().find_map(|option| job.text(option)).filter(|name| !name.is_empty());
    let address = address.ok_or_else(|| Error::invalid("add_host needs the option 'name'"))?;
    let groups = GROUPS.iter().find_map(|option| job.option(option)).map(names).unwrap_or_default();
    let mut vars = job.args.clone();
    vars.retain(|key, _| {
        !matches!(key.as_str(), Some("name" | "hostname" | "groupname" | "groups"))
    });
    let (name, port) = split_port(&address, false);
    vars.extend(port.map(|port| ("ansible_ssh_port", port)));

    let inventory = job.resolver.snapshot().inventory();
    let known = inventory.host(name).filter(|host| !inventory.is_implicit(*host));
    let is_unchanged = match known {
        Some(host) => {
            groups.iter().all(|group| is_in(inventory, host, group))
                && has_vars(inventory, host, &vars)?
        }
        None => false,
    };
    let added = fields([
        ("host_name", name.into()),
        ("groups", groups.iter().collect()),
        ("host_vars", vars.clone().into()),
    ]);
    job.turn.effects.push(Effect::Inventory(InventoryChange::AddHost {
        name: name.to_owned(),
        groups,
        vars,
    }));
    Ok(fields([("changed", (!is_unchanged).into()), ("add_host", added.into())]))
}

fn is_in(inventory: &Inventory, host: HostId, group: &str) -> bool {
    inventory.groups_of(host).any(|known| known.name() == group)
}

fn has_vars(inventory: &Inventory, host: HostId, vars: &Map) -> Result<bool> {
    let layers = inventory.layers(host)?;
    let own = |name: &Value| {
        layers
            .iter()
            .rev()
            .filter(|layer| layer.rank == Rank::InventoryHost)
            .find_map(|layer| layer.vars.get_key(name))
    };
    Ok(vars.iter().all(|(name, value)| own(name) == Some(value)))
}

pub(super) fn group_by(job: &mut Job) -> Result<Map> {
    let dashed = |name: &Value| python::text(name).replace(' ', "-");
    let group = dashed(job.required("key")?);
    let parents: Vec<_> =
        one_or_many(job.option("parents").unwrap_or(&"all".into())).iter().map(dashed).collect();
    let inventory = job.resolver.snapshot().inventory();
    let is_unchanged = parents.iter().chain([&group]).all(|name| is_in(inventory, job.host, name));
    let result = fields([
        ("changed", (!is_unchanged).into()),
        ("add_group", (&group).into()),
        ("parent_groups", parents.iter().collect()),
    ]);
    job.turn.effects.push(Effect::Inventory(InventoryChange::AddToGroup {
        host: job.host,
        group,
        parents,
    }));
    Ok(result)
}
