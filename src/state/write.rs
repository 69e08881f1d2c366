//! Merge closures as transactions.

use std::sync::Arc;

use foldhash::HashMap;

use super::backend::failure;
use super::database::{View, parts};
use super::entry::{self, Entry, NO_HOST, Part, Update};
use super::rebase::Unsaved;
use super::seal::Sealer;
use super::{Change, State, Write};
use crate::error::{ErrorKind, Result};
use crate::inventory::HostId;
use crate::store::{Draft, Snapshot, Store};
use crate::value::Map;

/// For the hosts where they changed, all the documents that were applied, by name.
pub(super) type Applied = HashMap<HostId, Map>;

impl State {
    /// Runs a merge closure on the latest revision and stores the outcome as the next, whole or not at all. Other
    /// writers wait meanwhile. The store's unsaved merges are stored too, and it reads the new revision afterwards.
    ///
    /// `change` must not use this state itself. It runs a second time if another writer creates the state first.
    pub fn write(
        &self,
        store: &Store,
        write: &Write,
        mut change: impl FnMut(&mut Draft) -> Result<()>,
    ) -> Result<Change> {
        self.write_with(store, write, |draft, _| {
            change(draft)?;
            refuse_unmergeable(draft).map(|()| Applied::default())
        })
    }

    /// Stores what has been merged into `store` since it was attached. What others wrote meanwhile survives, except
    /// where both changed the same value.
    pub fn save(&self, store: &Store, write: &Write) -> Result<Change> {
        self.write_with(store, write, |_, _| Ok(Applied::default()))
    }

    pub(super) fn write_with(
        &self,
        store: &Store,
        write: &Write,
        mut change: impl FnMut(&mut Draft, i64) -> Result<Applied>,
    ) -> Result<Change> {
        let mut dry_run = None;
        let stored = store.merge(|draft| {
            let unsaved = Unsaved::of(draft)?;
            let outcome = self.transact(write, |revisions| {
                let latest = *revisions.end();
                draft.attach(Arc::new(View::new(&self.database, latest)?))?;
                unsaved.replay(draft)?;
                let applied = change(draft, latest)?;
                self.updates(draft, latest, &applied)
            })?;
            let Some(revision) = outcome.revision.map(u64::cast_signed) else {
                // Only a failure keeps a draft from being published.
                dry_run = Some(outcome);
                return Err(failure("a dry run stores nothing"));
            };
            draft.attach(Arc::new(View {
                database: self.database.clone(),
                revision,
                result: draft.result().clone(),
            }))?;
            Ok(outcome)
        });
        dry_run.map_or(stored, Ok)
    }

    /// How `snapshot` differs from the revision that it was attached to.
    fn updates(
        &self,
        snapshot: &Snapshot,
        revision: i64,
        applied: &Applied,
    ) -> Result<Vec<Update>> {
        let mut sealer = Sealer::new(snapshot.loader().keyring());
        let mut updates = Vec::new();
        let mut compare = |host: &str, maps: &[(Part, &Map)]| {
            let old = self.database.entries(host, revision)?;
            let encode = |new: Vec<Entry>, &(part, vars): &(Part, &Map)| {
                entry::encode(new, part, vars, &mut sealer)
            };
            maps.iter()
                .try_fold(old.clone(), encode)
                .map(|new| updates.extend(entry::updates(host, &old, &new)))
        };
        for host in snapshot.changed_hosts() {
            let (name, mut layers) = (snapshot.inventory().name(host), snapshot.layers(host)?);
            let maps = parts(&mut layers).map(|(part, vars)| (part, &**vars));
            let maps: Vec<_> = maps
                .into_iter()
                .chain(applied.get(&host).map(|vars| (Part::Applied, vars)))
                .collect();
            compare(name, &maps).map_err(|error| error.for_host(name))?;
        }
        let result = snapshot.result();
        match result.as_map() {
            Some(vars) if !result.is_secret() => compare(NO_HOST, &[(Part::Result, vars)])?,
            None if result.is_null() => compare(NO_HOST, &[(Part::Result, &Map::new())])?,
            _ => {
                return Err(failure(
                    "the result can be stored only if it is a map whose keys are no secret",
                ));
            }
        }
        Ok(updates)
    }
}

/// Refuses a runtime entry that the rules can't merge over the layers below, which would leave its variable unreadable.
pub(super) fn refuse_unmergeable(snapshot: &Snapshot) -> Result<()> {
    let resolver = snapshot.resolver();
    for host in snapshot.changed_hosts() {
        let merging = &snapshot.layers(host)?.merging;
        let mut governed = merging.names().filter(|name| snapshot.rules().governs(name)).peekable();
        let (Some(_), Some(stored)) = (governed.peek(), snapshot.stored()) else { continue };
        let before = stored.host(snapshot.inventory().name(host))?.merging;
        for name in governed.filter(|name| before.get(name) != merging.get(name)) {
            match resolver.scope(host)?.variable(name) {
                Err(error) if error.kind() == ErrorKind::Merge => return Err(error),
                _ => {}
            }
        }
    }
    Ok(())
}
