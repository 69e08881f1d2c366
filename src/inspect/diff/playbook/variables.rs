//! The variables that a host has at the end of each play, and as it enters each role.

use std::sync::Arc;

use arcstr::ArcStr;
use foldhash::HashMap;

use super::align::{align, likeness};
use crate::error::{Error, ErrorKind};
use crate::inspect::diff::leaves::{Comparer, visit_keys};
use crate::inspect::diff::table::Table;
use crate::layer::{Dialect, Rank};
use crate::playbook::{Play, Role};
use crate::store::{Resolved, Scope};
use crate::template::{Effects, Variables};
use crate::value::{Kind, Map, Value};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    play: String,
    role: Option<ArcStr>,
}

/// One host's variables at one place. Hosts mostly agree, so it holds only how they differ from
/// those of the first host that came there.
pub(super) struct View {
    place: Place,
    first: Arc<Map>,
    own: Vec<(Value, Option<Value>)>,
    failures: Vec<Error>,
}

/// Makes the views of one side.
#[derive(Default)]
pub(super) struct Views {
    firsts: HashMap<Place, Arc<Map>>,
}

impl Views {
    /// All but the variables that describe the run itself, such as the play's name.
    pub fn of_play(&mut self, play: &Play, scope: &Scope) -> View {
        let magic: Vec<_> = scope.layers().filter(|layer| layer.rank == Rank::Magic).collect();
        let mut names = scope.names();
        names.retain(|name| !magic.iter().any(|layer| layer.vars.contains(name)));
        self.view(Place { play: play.name().shown(), role: None }, scope, &names)
    }

    /// The role's own variables, which the end of the play may not have, or have from another role.
    pub fn of_role(&mut self, play: &Play, role: &Arc<Role>, scope: &Scope) -> View {
        let mut roles = vec![role];
        if role.entry.from_task {
            roles.extend(role.all_dependencies());
        }
        let mut names = Vec::new();
        for role in roles {
            let given = [&role.entry_vars, &role.parameters];
            for vars in role.defaults.iter().chain(&role.vars).chain(given) {
                names.extend(vars.keys().filter_map(Value::as_written).cloned());
            }
        }
        self.view(Place { play: play.name().shown(), role: Some(role.full_name()) }, scope, &names)
    }

    fn view(&mut self, place: Place, scope: &Scope, names: &[ArcStr]) -> View {
        let mut values = Map::with_capacity(names.len());
        let mut failures = Vec::new();
        for name in names {
            let value = match scope.session().watch(|| scope.variable(name)) {
                (Ok(value), effects) if !effects.contains(Effects::RANDOM) => value,
                (Ok(_), _) => as_far_as_known(scope, name),
                (Err(error), _) => {
                    if error.kind() != ErrorKind::Unknown {
                        failures.push(error.in_variable(name.as_str()));
                    }
                    as_far_as_known(scope, name)
                }
            };
            if let Some(value) = value {
                values.insert(name, value);
            }
        }
        let values = Arc::new(values);
        let first = self.firsts.entry(place.clone()).or_insert_with(|| values.clone()).clone();
        let mut own = Vec::new();
        visit_keys(&first, &values, |name, usual, value| match (usual, value) {
            (Some(usual), Some(value)) if usual.is_identical(value) => {}
            _ => own.push((name.clone(), value.cloned())),
        });
        View { place, first, own, failures }
    }
}

/// The highest definition that isn't a run's own result, since that one may leave it in place.
fn as_far_as_known(scope: &Scope, name: &str) -> Option<Value> {
    if scope.snapshot().dialect() == Dialect::KubeKey {
        return scope.definition(&name.into()).as_ref().map(with_unknown_leaves);
    }
    let definitions = scope.definitions(name);
    let written = definitions.iter().find(|definition| definition.value.is_finished())?;
    Some(with_known_parts(scope, &written.value))
}

/// KubeKey's variables are rendered already, and a few leaves of a large map may be unknown.
fn with_unknown_leaves(value: &Value) -> Value {
    match value.kind() {
        Kind::Failed(_) => Value::from("<unknown>").at(value.origin()),
        _ if value.holds_failure() => value.map_children(with_unknown_leaves),
        _ => value.clone(),
    }
}

fn with_known_parts(scope: &Scope, written: &Value) -> Value {
    if matches!(written.kind(), Kind::List(_) | Kind::Map(_)) {
        return written.map_children(|part| with_known_parts(scope, part));
    }
    match scope.session().watch(|| scope.render(written)) {
        (Ok(value), effects) if value.is_finished() && !effects.contains(Effects::RANDOM) => value,
        _ => written.clone(),
    }
}

impl View {
    fn resolved(&self) -> Resolved {
        let mut values = Map::clone(&self.first);
        for (name, value) in &self.own {
            match value {
                Some(value) => values.insert(name, value),
                None => values.remove_key(name),
            };
        }
        Resolved { values, failures: self.failures.clone() }
    }
}

/// A play or a role that only one side has shows by its tasks.
pub(super) fn compare(
    table: &mut Table,
    comparer: &Comparer,
    host: &ArcStr,
    [old, new]: [&[View]; 2],
) {
    let same_place = |view: &View| likeness(&view.place);
    let renamed_play = |view: &View| likeness(&view.place.role);
    for pair in align(old, new, &[same_place, renamed_play]) {
        if let (Some(old), Some(new)) = pair {
            let hosts = std::slice::from_ref(host);
            table.add(comparer, hosts, [&old.resolved(), &new.resolved()], |_| false);
        }
    }
}
