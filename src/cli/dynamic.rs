//! `--list` and `--host`, which make kkvars a dynamic inventory for Ansible.

mod export;

use std::collections::HashSet;
use std::io::Write;
use std::process::ExitCode;

use kkvars::format::write_json;
use kkvars::inventory::{HostId, Inventory};
use kkvars::store::{Listing, Scope};
use kkvars::{Map, Project, Result, Value};

use super::output::{self, Format};
use super::sources::SourceArgs;
use super::stream;
use export::Exporter;

pub fn list(sources: &SourceArgs) -> anyhow::Result<ExitCode> {
    let snapshot = &project(sources)?.snapshot();
    let inventory = snapshot.inventory();
    let hosts = sources.narrow(snapshot, inventory.hosts().collect())?;
    let listed: HashSet<HostId> = hosts.iter().copied().collect();
    let listing = Listing::new(snapshot)?;
    let exporter = Exporter::new(snapshot.loader().keyring(), sources.show_secrets);

    let mut head = String::from("{");
    for (name, variables) in listing.groups() {
        let mut group = members(inventory, name, &listed);
        if !variables.is_empty() {
            group.insert("vars", exporter.variables(variables)?);
        }
        head.push_str("\n  ");
        write_json(&mut head, &name.into(), 1);
        head.push_str(": ");
        write_json(&mut head, &group.into(), 1);
        head.push(',');
    }
    write!(output::stdout(), "{head}\n  \"_meta\": {{\n    \"hostvars\": ")?;
    let read = |scope: &Scope| Ok((host_variables(&listing, &exporter, scope)?, Vec::new()));
    stream::by_host(snapshot, &hosts, Format::Json, 2, read)?;
    output::stdout().write_all(b"\n  }\n}\n")?;
    Ok(ExitCode::SUCCESS)
}

pub fn host(sources: &SourceArgs, name: &str) -> anyhow::Result<ExitCode> {
    let snapshot = &project(sources)?.snapshot();
    let listing = Listing::new(snapshot)?;
    let exporter = Exporter::new(snapshot.loader().keyring(), sources.show_secrets);
    let variables = host_variables(&listing, &exporter, &snapshot.resolver().host(name)?)?;
    output::print(&variables, Format::Json)?;
    Ok(ExitCode::SUCCESS)
}

/// Ansible adds the plays' variables by itself, so a playbook only says where its folder is.
fn project(sources: &SourceArgs) -> anyhow::Result<&'static Project> {
    let mut sources = sources.clone();
    if let Some(playbook) = sources.playbook.take()
        && sources.playbook_dir.is_none()
    {
        sources.playbook_dir = playbook.parent().map(Into::into);
    }
    sources.project()
}

fn members(inventory: &Inventory, name: &str, listed: &HashSet<HostId>) -> Map {
    let (mut hosts, mut children) = (Vec::<Value>::new(), Vec::<Value>::new());
    if let Some(group) = inventory.group(name) {
        let own = group.own_hosts().iter().filter(|host| listed.contains(host));
        hosts.extend(own.map(|host| inventory.name(*host).into()));
        children.extend(inventory.children(group).map(|child| child.name().into()));
    }
    Map::from_iter([("hosts", hosts), ("children", children)])
}

fn host_variables(listing: &Listing, exporter: &Exporter, scope: &Scope) -> Result<Value> {
    exporter.variables(&listing.host(scope)?).map_err(|error| scope.explained(error))
}
