//! Walking a KubeKey play. Batches, blocks and visitors are those of any walk, and what its keywords
//! mean comes from [`flow::kubekey`](crate::flow::kubekey).

mod controller;
mod items;
mod tasks;

use std::sync::Arc;

pub(super) use items::guard_fails;

use super::batch::{Batch, Reached};
use super::plays::PlayWalk;
use super::{Certainty, Walker};
use crate::error::{Cause, Error, Result};
use crate::flow::kubekey::plays;
use crate::inventory::HostId;
use crate::layer::Layer;
use crate::playbook::Play;
use crate::store::play::PlayVariables;
use crate::store::{Draft, Snapshot};
use crate::value::{Map, Origin, Value};

const RANDOM_HOST: &str = "a play's '|random'";

/// One write into a host's runtime layer, with all that explains it.
#[derive(Clone)]
pub(crate) struct Written {
    /// The task's name and place, unless it is a `vars` or a role's defaults.
    pub task: Option<(String, Origin)>,
    /// The variables before they were rendered.
    pub layers: Vec<Layer>,
    pub rendered: Map,
    /// The store and the host that they were rendered for.
    pub before: Arc<Snapshot>,
    pub source: HostId,
    pub loop_vars: Map,
    /// What it waits for, if only a run decides whether it happens.
    pub doubt: Option<Error>,
}

impl<'w> Walker<'w> {
    pub(super) fn walk_kubekey_play(&mut self, play: &'w Play, number: usize) -> Result<()> {
        self.edit(|draft| {
            draft.inventory_mut().use_kubekey_precedence();
            Ok(())
        })?;
        let before = Arc::clone(&self.snapshot);
        let (inventory, loader) = (before.inventory(), before.loader());
        let mut named = inventory.possible_kubekey_hosts(play.hosts.one_or_many());
        if let Some(limit) = &self.options.limit {
            named.hosts = inventory.limit(named.hosts, limit)?;
        }
        let reached = |id: &HostId| Reached { id: *id, certainty: Certainty::Will };
        let hosts: Vec<_> = named.hosts.iter().map(reached).collect();
        let mut batches = match plays::batches(play, &hosts) {
            Ok(batches) => batches,
            Err(error) => return self.visitor.play_fault(play, number, error),
        };
        if named.hosts.iter().all(|host| named.by_chance.contains(host)) {
            // Whichever host is drawn is the first, and the only one.
            batches = hosts.chunks(1).collect();
        }
        let has_chance = !named.by_chance.is_empty();
        let play_walk = PlayWalk {
            play,
            number,
            variables: PlayVariables::new(play, &[], Map::new(), loader)?,
            answers: Map::new(),
            hosts: Vec::new(),
            host_names: Value::NULL,
            stand_in: None,
            gathers: Certainty::Wont,
            force_handlers: false,
            by_chance: named.by_chance,
            batches: Vec::new(),
        };
        let body = play.body(loader)?;
        if let Some(task) = play.kubekey_gathering_task() {
            Batch::new(self, &play_walk, &hosts, &body.roles).walk_task(&task, &hosts)?;
        }
        for hosts in batches {
            if self.has_ended {
                break;
            }
            Batch::new(self, &play_walk, hosts, &body.roles).walk(Some(body))?;
        }
        if has_chance {
            self.edit(|draft| doubt_changes(draft, &before))?;
        }
        Ok(())
    }
}

/// The unknown that stands for whether `group|random` takes a host.
fn random_host() -> Error {
    Error::unknown(Cause::WaitsForCall(RANDOM_HOST.to_owned()))
}

/// Why a step's writes may not happen. Inside its play, a host counts as drawn: otherwise not even
/// the defaults of its roles would be known.
fn doubt_of_writes(certainty: &Certainty) -> Option<&Error> {
    let why = certainty.doubt()?;
    let is_draw = matches!(why.cause(), Some(Cause::WaitsForCall(call)) if call == RANDOM_HOST);
    if is_draw { None } else { Some(why) }
}

/// Makes unknown what a play on a random host has changed.
fn doubt_changes(draft: &mut Draft, before: &Snapshot) -> Result<()> {
    let why = random_host();
    for host in before.inventory().hosts() {
        let old = before.layers(host)?.merging;
        draft.edit_layers(host, |layers| {
            if !Arc::ptr_eq(&old, &layers.merging) {
                layers.merging = Arc::new(doubted(&old, &layers.merging, &why));
            }
        })?;
    }
    Ok(())
}

/// `new`, with an unknown wherever writing it would change `old`.
fn doubted(old: &Map, new: &Map, why: &Error) -> Map {
    let mut vars = new.clone();
    for (name, value) in vars.iter_mut() {
        let earlier = old.get_key(name);
        *value = match (earlier.and_then(Value::as_map), value.as_map()) {
            _ if earlier == Some(&*value) => continue,
            (Some(old), Some(new)) => Value::from(doubted(old, new, why)).at(value.origin()),
            _ => Value::failed(why.clone()).at(value.origin()),
        };
    }
    vars
}
