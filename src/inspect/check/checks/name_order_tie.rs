//! Variables that only the names of a host's groups decide.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::inspect::check::CheckedHost;
use crate::inspect::{Reason, is_of_group, is_open, place_of, step_to};
use crate::inventory::PRIORITY;
use crate::layer::{Dialect, Layer};
use crate::store::{Definition, Scope};
use crate::value::{Value, VarPath};

pub(super) fn find(host: &CheckedHost) -> Result<Vec<Error>> {
    let mut ties = Vec::new();
    for name in contested_names(host.layers) {
        if name != PRIORITY {
            ties.extend(ties_of(host.scope, name));
        }
    }
    Ok(ties)
}

/// A quick search for what two groups set differently. The resolver then says who wins.
fn contested_names(layers: &[Layer]) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    let groups = layers.iter().filter(|layer| is_of_group(layer.rank) && layer.owner != "all");
    let groups: Vec<&Layer> = groups.collect();
    for rivals in groups.chunk_by(|low, high| low.rank == high.rank) {
        // The largest is only looked into, since most hosts have one large group and small ones.
        let Some(&largest) = rivals.iter().max_by_key(|layer| layer.vars.len()) else { continue };
        let mut first_values = HashMap::default();
        for layer in rivals.iter().filter(|layer| !std::ptr::eq(**layer, largest)) {
            for (name, value) in layer.vars.iter() {
                let other = match largest.vars.get_key(name) {
                    Some(other) => other,
                    None => first_values.entry(name).or_insert(value),
                };
                if other != value {
                    names.extend(name.as_str());
                }
            }
        }
    }
    names
}

fn ties_of(scope: &Scope, name: &str) -> Vec<Error> {
    let snapshot = scope.snapshot();
    let definitions = scope.definitions(name);
    let mut ties = Vec::new();
    for (at, winner) in definitions.iter().enumerate() {
        if !winner.contributes {
            break;
        }
        let (higher, lower) = (&definitions[..at], &definitions[at + 1..]);
        // Of each group, only the highest definition is its say.
        let mut owners = HashSet::default();
        for loser in lower {
            let is_combined = loser.contributes && snapshot.rules().governs(name);
            if !owners.insert(&loser.layer.owner) || is_combined {
                continue;
            }
            if !matches!(Reason::between(snapshot.inventory(), winner, loser), Reason::Name(_)) {
                continue;
            }
            let mut paths = Vec::new();
            let (high, low) = (rendered(scope, winner), rendered(scope, loser));
            collect_clashes(VarPath::variable(name), &high, &low, loser.contributes, &mut paths);
            let is_settled = |path: &VarPath| higher.iter().any(|it| sets(it, path));
            if let Some(path) = paths.iter().find(|path| !is_settled(path)) {
                ties.push(tie(winner, loser, path, snapshot.inventory().dialect()));
            }
        }
    }
    ties
}

/// What fails is compared as written.
fn rendered(scope: &Scope, definition: &Definition) -> Value {
    scope.render(&definition.value).unwrap_or_else(|_| definition.value.clone())
}

/// The paths at which `high` replaces another value of `low`.
fn collect_clashes(path: VarPath, high: &Value, low: &Value, merges: bool, out: &mut Vec<VarPath>) {
    match (high.as_map(), low.as_map()) {
        (Some(high_map), Some(low_map)) if merges && is_open(high) => {
            for (key, value) in high_map.iter() {
                if let Some(other) = low_map.get_key(key) {
                    collect_clashes(path.join(step_to(key)), value, other, true, out);
                }
            }
        }
        _ if high != low => out.push(path),
        _ => {}
    }
}

fn sets(definition: &Definition, path: &VarPath) -> bool {
    path.steps().iter().try_fold(&definition.value, |parent, step| step.child(parent)).is_some()
}

fn tie(winner: &Definition, loser: &Definition, path: &VarPath, dialect: Dialect) -> Error {
    let (high, low) = (&winner.layer.owner, &loser.layer.owner);
    let message = format!(
        "the groups {high} and {low} ({}) disagree on {path}, and {high} wins only by its name",
        place_of(loser)
    );
    let hint = match dialect {
        Dialect::KubeKey => {
            "set it on the hosts, since KubeKey itself picks either group at random"
        }
        _ => {
            "make one group a child of the other, \
             or set ansible_group_priority in the inventory source"
        }
    };
    Error::invalid(message).at(place_of(winner)).in_variable(path.name().as_str()).with_hint(hint)
}
