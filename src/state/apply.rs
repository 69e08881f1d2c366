//! Three-way writes to the runtime layer.

use std::sync::Arc;

use foldhash::HashMap;

use super::entry::{self, Part};
use super::write::{Applied, Unsealable, refuse_unmergeable};
use super::{Change, State, Write};
use crate::error::Result;
use crate::inventory::HostId;
use crate::merge;
use crate::passwords::with_secret_passwords;
use crate::store::{HostLayers, Snapshot, Store};
use crate::value::{Map, Value};

impl State {
    /// Merges a document into each host's runtime layer, three-way against what was last applied to
    /// that host under `name`: what that had and the document lacks is removed, and what others
    /// wrote survives.
    ///
    /// `render` gives the hosts and their documents. It runs inside the transaction, as the closure
    /// of [`write`](Self::write) does.
    pub fn apply(
        &self,
        store: &Store,
        write: &Write,
        name: &str,
        mut render: impl FnMut(&Snapshot) -> Result<Vec<(HostId, Map)>>,
    ) -> Result<Change> {
        self.write_with(store, write, Unsealable::Refuse, |draft, partition| {
            let documents = render(draft)?;
            let hosts: Vec<HostId> = documents.iter().map(|(host, _)| *host).collect();
            let mut applied: Applied = HashMap::default();
            self.for_stored_hosts(draft, partition, &hosts, |host, entries| {
                applied.insert(host, entry::decode(entries, Part::Applied)?);
                Ok(())
            })?;
            for (host, document) in documents {
                let plain = document.cloned().map(|(key, value)| (key, value.into_plain()));
                let new = with_secret_passwords(Arc::new(plain.collect()));
                let recorded = applied.entry(host).or_default().insert(name, new.clone());
                let recorded = recorded.as_ref().and_then(Value::as_map);
                let layers = three_way(draft, host, recorded.unwrap_or(&Map::new()), &new)
                    .map_err(|error| error.for_host(draft.inventory().name(host)))?;
                draft.set_layers(host, layers);
            }
            refuse_unmergeable(draft)?;
            Ok(applied)
        })
    }
}

fn three_way(snapshot: &Snapshot, host: HostId, recorded: &Map, new: &Map) -> Result<HostLayers> {
    let mut layers = snapshot.layers(host)?;
    let replacing = Arc::make_mut(&mut layers.replacing);
    let merging = Arc::make_mut(&mut layers.merging);
    let is_dropped = |key: &Value| recorded.get_key(key).is_some() && new.get_key(key).is_none();
    replacing.retain(|key, _| !is_dropped(key));
    merging.retain(|key, _| !is_dropped(key));

    let rules = snapshot.rules();
    for (key, wanted) in new.iter() {
        let name = key.text();
        let replaces = replacing.get_key(key).is_some();
        let live = if replaces { &mut *replacing } else { &mut *merging };
        let was = opened(snapshot, &name, recorded.get_key(key), wanted)?;
        let is = opened(snapshot, &name, live.get_key(key), wanted)?;
        let merged = match rules.three_way_variable(&name, was.as_ref(), is.as_ref(), wanted)? {
            // An entry that replaces never meets the layers below, so its directives have done all
            // that they can.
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

/// A stored value with the envelopes opened that merging `wanted` must look into.
fn opened(
    snapshot: &Snapshot,
    name: &str,
    stored: Option<&Value>,
    wanted: &Value,
) -> Result<Option<Value>> {
    let Some(stored) = stored else { return Ok(None) };
    let open = |envelope: &Value| snapshot.loader().keyring().open(envelope);
    Ok(Some(merge::open_for_merge(stored, wanted, snapshot.rules().governs(name), &open)?))
}
