//! Inventory settings that are hidden on every host that they reach, checked or not.

use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::inspect::check::{CheckedProject, Code, Findings, UsedLayer, known};
use crate::inspect::{is_of_group, is_of_host, place_of};
use crate::inventory::{HostId, Inventory, PRIORITY};
use crate::layer::{Dialect, Layer, Rank};
use crate::playbook::Play;
use crate::store::{Definition, Resolver, Scope, Snapshot};
use crate::value::Value;

/// A definition, and the one that hides it on some host.
struct Hidden<'l> {
    name: &'l str,
    own: Definition,
    winner: Definition,
}

struct PlayTargets<'p> {
    play: &'p Play,
    /// `None` if only a run can tell.
    hosts: Option<HashSet<HostId>>,
}

pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    let snapshot = project.snapshot;
    let plays = plays_with_targets(snapshot);
    let contested = contested_names(project);
    let find = |resolver: &mut Resolver, used| hidden_settings(resolver, used, &contested, &plays);
    let found: Vec<_> = project.layers.par_iter().map_init(|| snapshot.resolver(), find).collect();
    for (used, settings) in project.layers.iter().zip(found) {
        for hidden in settings {
            let (code, problem) = hidden.problem();
            findings.add(code, problem, &used.hosts);
        }
    }
    Ok(())
}

/// The names that some host may have more than one definition of. No other can be hidden.
fn contested_names<'p>(project: &CheckedProject<'p>) -> HashSet<&'p str> {
    let mut seen: HashSet<&str> = project.given_names.iter().map(String::as_str).collect();
    let mut contested = HashSet::default();
    let (of_hosts, shared): (Vec<_>, Vec<_>) =
        project.layers.iter().partition(|used| is_of_host(used.layer.rank));
    for name in shared.iter().flat_map(|used| used.layer.vars.names()) {
        if !seen.insert(name) || known::is_built_in(name) {
            contested.insert(name);
        }
    }
    // One host's own definition can't hide another's.
    let mut seen_on_host = HashSet::default();
    for UsedLayer { layer, hosts } in of_hosts {
        for name in layer.vars.names() {
            let is_repeat = hosts.iter().any(|host| !seen_on_host.insert((*host, name)));
            if is_repeat || seen.contains(name) || known::is_built_in(name) {
                contested.insert(name);
            }
        }
    }
    contested
}

/// With one play, no other can see anything.
fn plays_with_targets(snapshot: &Snapshot) -> Vec<PlayTargets<'_>> {
    let Some(playbook) = snapshot.playbook().filter(|it| it.plays().len() > 1) else {
        return Vec::new();
    };
    let targets = |play: &Play| {
        let terms: Option<Vec<&str>> = play.hosts.one_or_many().iter().map(Value::as_str).collect();
        let hosts = snapshot.inventory().select_quietly(&terms?.join(",").into()).ok()?;
        Some(HashSet::from_iter(hosts))
    };
    playbook.plays().iter().map(|play| PlayTargets { play, hosts: targets(play) }).collect()
}

fn hidden_settings<'l>(
    resolver: &Resolver,
    used: &'l UsedLayer,
    contested: &HashSet<&str>,
    plays: &[PlayTargets],
) -> Vec<Hidden<'l>> {
    let layer = &used.layer;
    if !is_of_group(layer.rank) && !is_of_host(layer.rank) {
        return Vec::new();
    }
    let written = layer.vars.keys().filter(|name| name.origin().is_known());
    let mut names: Vec<&str> = written.filter_map(Value::as_str).collect();
    names.retain(|name| *name != PRIORITY && contested.contains(name));
    if names.is_empty() {
        return Vec::new();
    }
    let mut hidden = Vec::new();
    // The first host gives the suspects, and each of the others may clear some.
    for (at, &host) in reach(resolver.snapshot().inventory(), used).iter().enumerate() {
        // Nothing is known of a host that can't be read.
        let Ok(scope) = resolver.scope(host) else { return Vec::new() };
        if at == 0 {
            hidden.extend(names.iter().filter_map(|name| hidden_on(&scope, layer, name, plays)));
        } else {
            hidden.retain(|suspect| hidden_on(&scope, layer, suspect.name, plays).is_some());
        }
        if hidden.is_empty() {
            break;
        }
    }
    hidden
}

/// Every host that has the layer.
fn reach<'a>(inventory: &'a Inventory, used: &'a UsedLayer) -> &'a [HostId] {
    match inventory.group(&used.layer.owner) {
        Some(group) if is_of_group(used.layer.rank) => match inventory.dialect() {
            Dialect::KubeKey => group.own_hosts(),
            _ => inventory.members(group),
        },
        _ => &used.hosts,
    }
}

fn hidden_on<'l>(
    scope: &Scope,
    layer: &Layer,
    name: &'l str,
    plays: &[PlayTargets],
) -> Option<Hidden<'l>> {
    let definitions = scope.definitions(name);
    let own = definitions.iter().find(|found| Arc::ptr_eq(&found.layer.vars, &layer.vars))?;
    let winner = definitions.first()?;
    if own.contributes
        || is_default_for(layer, &winner.layer)
        || is_for_one_run(winner)
        || shows_in_another_play(scope.host(), name, winner.layer.rank, plays)
    {
        return None;
    }
    Some(Hidden { name, own: own.clone(), winner: winner.clone() })
}

/// What `all` sets is the fallback for hosts to come, which groups and hosts ordinarily override.
/// So do extra variables.
fn is_default_for(low: &Layer, high: &Layer) -> bool {
    let is_of_all = |layer: &Layer| is_of_group(layer.rank) && layer.owner == "all";
    let overrides = is_of_host(high.rank) || is_of_group(high.rank) || high.rank == Rank::Extra;
    is_of_all(low) && !is_of_all(high) && overrides
}

/// What is typed after `-e` is in no file, and the next run may go without it.
fn is_for_one_run(winner: &Definition) -> bool {
    let file = place_of(winner).source().name();
    winner.layer.rank == Rank::Extra && !file.is_some_and(|file| file.is_absolute())
}

/// A host is checked in one play. Another that doesn't set the variable sees the inventory's value.
fn shows_in_another_play(host: HostId, name: &str, winner: Rank, plays: &[PlayTargets]) -> bool {
    if !matches!(winner, Rank::PlayVars | Rank::VarsFiles | Rank::RoleVars) {
        return false;
    }
    let mut plays_of_host = Vec::new();
    for PlayTargets { play, hosts } in plays {
        if hosts.as_ref().is_none_or(|hosts| hosts.contains(&host)) {
            plays_of_host.push(play);
        }
    }
    plays_of_host.len() > 1 && plays_of_host.iter().any(|play| !sets(play, name))
}

fn sets(play: &Play, name: &str) -> bool {
    let roles =
        play.roles.iter().flat_map(|role| role.all_dependencies().into_iter().chain([role]));
    roles.flat_map(|role| &role.vars).chain(&play.vars).any(|vars| vars.contains(name))
}

impl Hidden<'_> {
    fn problem(&self) -> (Code, Error) {
        let (name, high, at) = (self.name, &self.winner.layer, place_of(&self.winner));
        let (code, message) = if self.is_repeated() {
            (Code::DuplicateKey, format!("'{name}' is set again at {at}, so this value is lost"))
        } else {
            let mut by = high.rank.name().to_owned();
            if !high.owner.is_empty() {
                by = format!("{by} ({})", high.owner);
            }
            let message =
                format!("{name} is hidden on every host that this reaches, by {by} at {at}");
            (Code::NeverWins, message)
        };
        (code, Error::invalid(message).at(place_of(&self.own)).in_variable(name))
    }

    /// Whether one file sets it twice for the same group, or one line twice for a host.
    fn is_repeated(&self) -> bool {
        let (low, high) = (&self.own.layer, &self.winner.layer);
        let (first, second) = (place_of(&self.own), place_of(&self.winner));
        if low.rank != high.rank || low.owner != high.owner {
            false
        } else if is_of_group(low.rank) {
            first.source() == second.source()
        } else {
            first == second
        }
    }
}
