//! A KubeKey group's variables that would reach more hosts in Ansible.

use foldhash::HashSet;

use crate::error::{Error, Result};
use crate::inspect::check::{CheckedProject, Code, Findings};
use crate::inspect::{is_of_group, is_of_host, origin_of};
use crate::inventory::{Group, HostId};
use crate::layer::{Dialect, Layer, Rank};
use crate::store::Scope;
use crate::value::Value;

pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    let inventory = project.snapshot.inventory();
    if inventory.dialect() != Dialect::KubeKey {
        return Ok(());
    }
    let resolver = project.snapshot.resolver();
    let checked: HashSet<HostId> = project.hosts.iter().copied().collect();
    for group in inventory.groups().filter(|group| !group.layers().is_empty()) {
        let own: HashSet<HostId> = group.own_hosts().iter().copied().collect();
        for &host in inventory.members(group) {
            if checked.contains(&host) && !own.contains(&host) {
                for problem in missed_variables(group, &resolver.scope(host)?) {
                    findings.add(Code::NotInherited, problem, &[host]);
                }
            }
        }
    }
    Ok(())
}

/// The variables of `group` that would make a difference to a host of one of its child groups.
fn missed_variables(group: &Group, scope: &Scope) -> Vec<Error> {
    let mut problems = Vec::new();
    for (key, value) in group.layers().iter().flat_map(|layer| layer.vars.iter()) {
        let definitions = scope.definitions(&key.text());
        if definitions.first().is_some_and(|winner| winner.value == *value) {
            continue;
        }
        let higher = definitions.iter().filter(|found| would_override(&found.layer));
        let overrides: Vec<&Value> = higher.map(|found| &found.value).collect();
        if covers(&overrides, value) {
            continue;
        }
        let (name, group) = (key.shown(), group.name());
        let message =
            format!("{name} of the group {group} doesn't reach the hosts of its child groups");
        let problem = Error::invalid(message)
            .with_hint("list those hosts in the group, or move it to spec.vars");
        problems.push(problem.at(origin_of(key, value)).in_variable(name));
    }
    problems
}

/// Whether a layer of the host would rank above a parent group's variables.
fn would_override(layer: &Layer) -> bool {
    is_of_host(layer.rank)
        || layer.rank == Rank::Extra
        || (is_of_group(layer.rank) && layer.owner != "all")
}

/// Whether `overrides` between them set every leaf of `value`.
fn covers(overrides: &[&Value], value: &Value) -> bool {
    let Some(map) = value.as_map() else { return !overrides.is_empty() };
    if overrides.iter().any(|other| other.as_map().is_none()) {
        return true;
    }
    map.iter().all(|(key, item)| {
        let parts: Vec<&Value> =
            overrides.iter().filter_map(|other| other.as_map()?.get_key(key)).collect();
        covers(&parts, item)
    })
}
