//! Settings that lose for a reason that their author probably doesn't know.

use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use super::{Code, Findings, Used};
use crate::error::{Error, Result};
use crate::inspect::contest::is_of_group;
use crate::inspect::explain::origin_of;
use crate::inspect::{Reason, is_open, step_to};
use crate::inventory::{HostId, Inventory, PRIORITY};
use crate::layer::{Dialect, Layer, Rank};
use crate::playbook::Play;
use crate::store::{Definition, Resolver, Scope, Snapshot};
use crate::value::{Origin, Value, VarPath};

fn is_of_host(rank: Rank) -> bool {
    matches!(rank, Rank::InventoryHost | Rank::InventoryHostFile | Rank::PlaybookHostFile)
}

fn place(definition: &Definition) -> Origin {
    origin_of(&definition.key, &definition.value)
}

/// The variables of one host that only the names of its groups decide.
pub(super) fn ties(snapshot: &Snapshot, scope: &Scope, layers: &[Layer]) -> Vec<Error> {
    // A quick search for what two groups set differently. The resolver then says who wins.
    let mut contested: Vec<&str> = Vec::new();
    let mut rest = layers;
    while let [low, higher @ ..] = rest {
        let is_rival = |high: &&Layer| high.rank == low.rank && high.owner != low.owner;
        for high in
            higher.iter().filter(|_| is_of_group(low.rank) && low.owner != "all").filter(is_rival)
        {
            let (few, many) =
                if low.vars.len() < high.vars.len() { (low, high) } else { (high, low) };
            let differ = few
                .vars
                .iter()
                .filter(|(key, value)| many.vars.get_key(key).is_some_and(|other| other != *value));
            contested.extend(differ.filter_map(|(key, _)| key.as_str()));
        }
        rest = higher;
    }
    contested.sort_unstable();
    contested.dedup();
    contested
        .into_iter()
        .filter(|name| *name != PRIORITY)
        .flat_map(|name| ties_of(snapshot, scope, name))
        .collect()
}

fn ties_of(snapshot: &Snapshot, scope: &Scope, name: &str) -> Vec<Error> {
    let definitions = scope.definitions(name);
    let rendered = |definition: &Definition| {
        scope.render(&definition.value).unwrap_or_else(|_| definition.value.clone())
    };
    let mut ties = Vec::new();
    for (at, winner) in
        definitions.iter().enumerate().filter(|(_, definition)| definition.contributes)
    {
        let mut owners = HashSet::default();
        for loser in
            definitions.iter().skip(at + 1).filter(|loser| owners.insert(&loser.layer.owner))
        {
            let is_tie =
                matches!(Reason::between(snapshot.inventory(), winner, loser), Reason::Name(_));
            if !is_tie || (loser.contributes && snapshot.rules().governs(name)) {
                continue;
            }
            let mut paths = Vec::new();
            clashes(
                VarPath::variable(name),
                &rendered(winner),
                &rendered(loser),
                loser.contributes,
                &mut paths,
            );
            let settled = |path: &VarPath| {
                let sets = |higher: &Definition| {
                    path.steps()
                        .iter()
                        .try_fold(&higher.value, |parent, step| step.child(parent))
                        .is_some()
                };
                definitions.iter().take(at).any(sets)
            };
            let Some(path) = paths.into_iter().find(|path| !settled(path)) else { continue };
            let (high, low) = (&winner.layer.owner, &loser.layer.owner);
            let message = format!(
                "the groups {high} and {low} ({}) disagree on {path}, and {high} wins only by its name",
                place(loser)
            );
            let hint = match snapshot.inventory().dialect() {
                Dialect::KubeKey => {
                    "set it on the hosts, since KubeKey itself picks either group at random"
                }
                _ => {
                    "make one group a child of the other, or set ansible_group_priority in the inventory source"
                }
            };
            ties.push(Error::invalid(message).at(place(winner)).in_variable(name).with_hint(hint));
        }
    }
    ties
}

/// The paths at which `high` replaces another value of `low`.
fn clashes(path: VarPath, high: &Value, low: &Value, merges: bool, paths: &mut Vec<VarPath>) {
    match high.as_map().zip(low.as_map()).filter(|_| merges && is_open(high)) {
        Some((high, low)) => high.iter().for_each(|(key, value)| {
            low.get_key(key)
                .into_iter()
                .for_each(|other| clashes(path.join(step_to(key)), value, other, true, paths));
        }),
        None => paths.extend((high != low).then_some(path)),
    }
}

/// Inventory settings that are hidden on every host that they reach, checked or not.
pub(super) fn never_wins(snapshot: &Snapshot, used: &[Used], findings: &mut Findings) {
    let plays = snapshot.playbook().map_or(&[][..], |playbook| playbook.plays());
    let plays: Vec<_> = plays
        .iter()
        .filter(|_| plays.len() > 1)
        .map(|play| (play, targets(snapshot, play)))
        .collect();
    let of_inventory =
        used.par_iter().filter(|used| is_of_group(used.layer.rank) || is_of_host(used.layer.rank));
    let hidden: Vec<_> = of_inventory
        .map_init(
            || snapshot.resolver(),
            |resolver, used| (used, hidden_settings(snapshot, resolver, used, &plays)),
        )
        .collect();
    for (used, settings) in hidden {
        settings
            .into_iter()
            .for_each(|(code, problem)| findings.add(code, problem, used.hosts.iter().copied()));
    }
}

/// The hosts of a play, or `None` if only a run can tell.
fn targets(snapshot: &Snapshot, play: &Play) -> Option<HashSet<HostId>> {
    let terms: Option<Vec<&str>> =
        crate::playbook::one_or_many(&play.hosts).iter().map(Value::as_str).collect();
    Some(snapshot.inventory().select(&terms?.join(",")).ok()?.into_iter().collect())
}

fn reach<'u>(inventory: &'u Inventory, used: &'u Used) -> &'u [HostId] {
    match inventory.group(&used.layer.owner).filter(|_| is_of_group(used.layer.rank)) {
        Some(group) if inventory.dialect() == Dialect::KubeKey => group.own_hosts(),
        Some(group) => inventory.members(group),
        None => &used.hosts,
    }
}

type Plays<'p> = [(&'p Play, Option<HashSet<HostId>>)];

fn hidden_settings(
    snapshot: &Snapshot,
    resolver: &Resolver,
    used: &Used,
    plays: &Plays,
) -> Vec<(Code, Error)> {
    let layer = &used.layer;
    let written = layer.vars.keys().filter(|key| key.origin().is_known()).filter_map(Value::as_str);
    let mut hidden: Vec<(&str, Option<[Definition; 2]>)> =
        written.filter(|name| *name != PRIORITY).map(|name| (name, None)).collect();
    for &host in reach(snapshot.inventory(), used) {
        let Some(scope) = (!hidden.is_empty()).then(|| resolver.scope(host).ok()).flatten() else {
            return Vec::new();
        };
        hidden.retain_mut(|(name, first)| {
            let definitions = scope.definitions(name);
            let own = definitions
                .iter()
                .find(|definition| Arc::ptr_eq(&definition.layer.vars, &layer.vars));
            let Some((own, winner)) = own.filter(|own| !own.contributes).zip(definitions.first())
            else {
                return false;
            };
            first.get_or_insert_with(|| [own.clone(), winner.clone()]);
            !is_default_for(layer, &winner.layer)
                && !shows_in_another_play(host, name, winner.layer.rank, plays)
        });
    }
    let problem = |(name, found): (&str, Option<[Definition; 2]>)| {
        let [own, winner] = found?;
        let (high, at) = (&winner.layer, place(&winner));
        let is_repeat = (high.rank, &high.owner, at.source())
            == (layer.rank, &layer.owner, place(&own).source());
        let (code, message) = if is_repeat && (is_of_group(layer.rank) || at == place(&own)) {
            (Code::DuplicateKey, format!("'{name}' is set again at {at}, so this value is lost"))
        } else {
            let owner =
                if high.owner.is_empty() { String::new() } else { format!(" ({})", high.owner) };
            (
                Code::NeverWins,
                format!(
                    "{name} is hidden on every host that this reaches, by {}{owner} at {at}",
                    high.rank.name()
                ),
            )
        };
        Some((code, Error::invalid(message).at(place(&own)).in_variable(name)))
    };
    hidden.into_iter().filter_map(problem).collect()
}

/// What `all` sets is the fallback for hosts to come, so it is ordinary for groups and hosts to override it.
fn is_default_for(low: &Layer, high: &Layer) -> bool {
    is_of_group(low.rank)
        && low.owner == "all"
        && (is_of_host(high.rank) || (is_of_group(high.rank) && high.owner != "all"))
}

/// A host is checked in one play, and another that doesn't set the variable would see the inventory's value.
fn shows_in_another_play(host: HostId, name: &str, winner: Rank, plays: &Plays) -> bool {
    let sets = |play: &Play| {
        let roles =
            play.roles.iter().flat_map(|role| role.all_dependencies().into_iter().chain([role]));
        roles.flat_map(|role| &role.vars).chain(&play.vars).any(|vars| vars.contains(name))
    };
    let mut of_host = plays
        .iter()
        .filter(|(_, targets)| targets.as_ref().is_none_or(|targets| targets.contains(&host)));
    matches!(winner, Rank::PlayVars | Rank::VarsFiles | Rank::RoleVars)
        && of_host.clone().count() > 1
        && !of_host.all(|(play, _)| sets(play))
}

/// Where a priority counts, the inventory takes it out of the variables. Any that is left has no effect.
pub(super) fn ignored_priorities(used: &[Used], findings: &mut Findings) {
    for Used { layer, hosts } in used {
        if let Some((key, value)) = layer.vars.entry(PRIORITY) {
            let problem =
                Error::invalid(format!("{PRIORITY} has no effect in {}", layer.rank.name()));
            let problem = problem.with_hint(
                "only an Ansible inventory source can set it, among a group's own variables",
            );
            findings.add(
                Code::PriorityIgnored,
                problem.at(origin_of(key, value)).in_variable(PRIORITY),
                hosts.iter().copied(),
            );
        }
    }
}

/// KubeKey variables that would reach more hosts in Ansible, and that those hosts don't set themselves.
pub(super) fn not_inherited(
    snapshot: &Snapshot,
    hosts: &[HostId],
    findings: &mut Findings,
) -> Result<()> {
    let (inventory, resolver) = (snapshot.inventory(), snapshot.resolver());
    if inventory.dialect() != Dialect::KubeKey {
        return Ok(());
    }
    let checked: HashSet<HostId> = hosts.iter().copied().collect();
    for group in inventory.groups().filter(|group| !group.layers().is_empty()) {
        let own: HashSet<HostId> = group.own_hosts().iter().copied().collect();
        for &host in inventory
            .members(group)
            .iter()
            .filter(|host| checked.contains(host) && !own.contains(host))
        {
            let scope = resolver.scope(host)?;
            for (key, value) in group.layers().iter().flat_map(|layer| layer.vars.iter()) {
                let name = key.to_string();
                let definitions = scope.definitions(&name);
                let is_higher = |layer: &Layer| is_of_host(layer.rank) || layer.rank == Rank::Extra;
                let own = definitions.iter().filter(|found| {
                    is_higher(&found.layer)
                        || (is_of_group(found.layer.rank) && found.layer.owner != "all")
                });
                let has_it = definitions.first().is_some_and(|winner| winner.value == *value);
                if !has_it && !covers(&own.map(|found| &found.value).collect::<Vec<_>>(), value) {
                    let message = format!(
                        "{name} of the group {} doesn't reach the hosts of its child groups",
                        group.name()
                    );
                    let problem = Error::invalid(message)
                        .with_hint("list those hosts in the group, or move it to spec.vars");
                    findings.add(
                        Code::NotInherited,
                        problem.at(origin_of(key, value)).in_variable(name),
                        [host],
                    );
                }
            }
        }
    }
    Ok(())
}

/// Whether `overrides` between them set every leaf of `value`.
fn covers(overrides: &[&Value], value: &Value) -> bool {
    match value.as_map().filter(|_| overrides.iter().all(|other| other.as_map().is_some())) {
        Some(map) => map.iter().all(|(key, item)| {
            covers(
                &overrides
                    .iter()
                    .filter_map(|other| other.as_map()?.get_key(key))
                    .collect::<Vec<_>>(),
                item,
            )
        }),
        None => !overrides.is_empty(),
    }
}
