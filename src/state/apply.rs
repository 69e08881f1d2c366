//! Three-way writes to the runtime layer.

use std::sync::Arc;

use super::entry::{self, Part};
use super::write::{Applied, refuse_unmergeable};
use super::{Change, State, Write};
use crate::error::Result;
use crate::inventory::HostId;
use crate::merge;
use crate::store::{HostLayers, Snapshot, Store};
use crate::value::{Map, Value};

impl State {
    /// Merges a document into each host's runtime layer, three-way against what was last applied to that host under
    /// `name`: what that had and the document lacks is removed, and what others wrote survives.
    ///
    /// `render` gives the hosts and their documents. It runs inside the transaction, as the closure of
    /// [`write`](Self::write) does.
    pub fn apply(
        &self,
        store: &Store,
        write: &Write,
        name: &str,
        mut render: impl FnMut(&Snapshot) -> Result<Vec<(HostId, Map)>>,
    ) -> Result<Change> {
        self.write_with(store, write, |draft, revision| {
            let mut applied = Applied::default();
            for (host, new) in render(draft)? {
                let host_name = draft.inventory().name(host).clone();
                let mut documents =
                    entry::decode(&self.database.entries(&host_name, revision)?, Part::Applied)?;
                let new: Map = new.cloned().map(|(key, value)| (key, value.into_plain())).collect();
                let recorded = documents.insert(name, new.clone()).unwrap_or_default();
                let layers = three_way(draft, host, &recorded, &new)
                    .map_err(|error| error.for_host(&host_name))?;
                draft.set_layers(host, layers);
                applied.insert(host, documents);
            }
            refuse_unmergeable(draft).map(|()| applied)
        })
    }
}

fn three_way(snapshot: &Snapshot, host: HostId, recorded: &Value, new: &Map) -> Result<HostLayers> {
    let (rules, keyring, mut layers) =
        (snapshot.rules(), snapshot.loader().keyring(), snapshot.layers(host)?);
    let recorded = |key: &Value| recorded.as_map()?.get_key(key);
    let (replacing, merging) =
        (Arc::make_mut(&mut layers.replacing), Arc::make_mut(&mut layers.merging));
    for live in [&mut *replacing, &mut *merging] {
        live.retain(|key, _| recorded(key).is_none() || new.get_key(key).is_some());
    }
    for (key, wanted) in new.iter() {
        let (name, replaces) = (key.to_string(), replacing.get_key(key).is_some());
        let live = if replaces { &mut *replacing } else { &mut *merging };
        let open = |side| {
            merge::open_for_merge(side, wanted, rules.governs(&name), &|it| keyring.open(it))
        };
        let (was, is) =
            (recorded(key).map(open).transpose()?, live.get_key(key).map(open).transpose()?);
        let merged = match rules.three_way_variable(&name, was.as_ref(), is.as_ref(), wanted)? {
            // An entry that replaces never meets the layers below, so its directives have done all that they can.
            Some(value) if replaces && rules.governs(&name) => {
                rules.combine_variable(&name, None, &value)?
            }
            merged => merged,
        };
        match merged {
            Some(value) => live.insert(key, value),
            None => live.remove_key(key),
        };
    }
    Ok(layers)
}
