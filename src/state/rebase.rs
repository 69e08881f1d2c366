//! Carrying a store's unsaved merges over to a later revision.

use std::sync::Arc;

use super::database::parts;
use super::entry::Part;
use crate::error::Result;
use crate::inventory::HostId;
use crate::store::{Draft, HostLayers, Snapshot};
use crate::value::{Map, Value};

/// What a store has changed since it was attached, each part as it was and as it is.
pub(super) struct Unsaved {
    hosts: Vec<(HostId, HostLayers, HostLayers)>,
    result: (Value, Value),
}

impl Unsaved {
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        let stored = snapshot.stored();
        let hosts = snapshot.changed_hosts().map(|host| {
            let was =
                stored.map(|stored| stored.host(snapshot.inventory().name(host))).transpose()?;
            Ok((host, was.unwrap_or_default(), snapshot.layers(host)?))
        });
        let was = stored.map_or_else(|| Ok(Map::new().into()), |stored| stored.result())?;
        Ok(Self { hosts: hosts.collect::<Result<_>>()?, result: (was, snapshot.result().clone()) })
    }

    pub fn replay(&self, draft: &mut Draft) -> Result<()> {
        for (host, was, ours) in &self.hosts {
            let (mut was, mut ours, mut theirs) = (was.clone(), ours.clone(), draft.layers(*host)?);
            for (((part, was), (_, ours)), (_, theirs)) in
                parts(&mut was).into_iter().zip(parts(&mut ours)).zip(parts(&mut theirs))
            {
                *theirs = Arc::new(rebase_map(was, ours, theirs, part == Part::Merging));
            }
            // If one side replaced a variable and the other merged into it, ours wins.
            let both: Vec<Value> = theirs
                .merging
                .keys()
                .filter(|name| theirs.replacing.get_key(name).is_some())
                .cloned()
                .collect();
            for name in both {
                let loser = if ours.replacing.get_key(&name).is_some() {
                    &mut theirs.merging
                } else {
                    &mut theirs.replacing
                };
                Arc::make_mut(loser).remove_key(&name);
            }
            draft.set_layers(*host, theirs);
        }
        let (was, ours) = &self.result;
        if !is_same(was, ours) {
            draft.set_result(rebase(Some(was), ours, draft.result()));
        }
        Ok(())
    }
}

fn is_same(a: &Value, b: &Value) -> bool {
    a == b && a.holds_secret() == b.holds_secret()
}

/// `theirs`, with the keys that differ between `was` and `ours`. Entries that replace are never mixed, so not `deep`.
fn rebase_map(was: &Map, ours: &Map, theirs: &Map, deep: bool) -> Map {
    if was == theirs {
        return ours.clone();
    }
    let mut merged = theirs.clone();
    merged.retain(|key, _| was.get_key(key).is_none() || ours.get_key(key).is_some());
    for (key, value) in
        ours.iter().filter(|(key, value)| !was.get_key(key).is_some_and(|was| is_same(was, value)))
    {
        let rival = theirs.get_key(key).filter(|_| deep);
        merged.insert(
            key,
            rival.map_or_else(|| value.clone(), |rival| rebase(was.get_key(key), value, rival)),
        );
    }
    merged
}

fn rebase(was: Option<&Value>, ours: &Value, theirs: &Value) -> Value {
    let (Some(our_map), Some(their_map)) = (ours.as_map(), theirs.as_map()) else {
        return ours.clone();
    };
    let merged =
        rebase_map(was.and_then(Value::as_map).unwrap_or(&Map::new()), our_map, their_map, true);
    Value::from(merged).at(ours.origin()).secret_if(ours.is_secret() || theirs.is_secret())
}
