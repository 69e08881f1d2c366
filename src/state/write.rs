//! Merge closures as transactions.

use std::sync::Arc;

use foldhash::HashMap;

use super::backend::failure;
use super::catalog::Partition;
use super::entry::{self, Entry, NO_HOST, Part, Update};
use super::seal::Sealer;
use super::tables::HOSTS_PER_QUERY;
use super::unsaved::Unsaved;
use super::view::View;
use super::{Change, State, Write};
use crate::error::{ErrorKind, Result};
use crate::inventory::HostId;
use crate::store::{Draft, Snapshot, Store};
use crate::value::Map;

/// For the hosts where they changed, all the documents that were applied, by name.
pub(super) type Applied = HashMap<HostId, Map>;

/// What becomes of an unsaved secret that can't be encrypted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unsealable {
    Refuse,
    LeaveOut,
}

impl State {
    /// Runs a merge closure on the latest revision and stores the outcome as the next, whole or not
    /// at all. Other writers wait meanwhile. The store's unsaved merges are stored too, and it
    /// reads the new revision afterwards.
    ///
    /// `change` must not use this state itself. It runs a second time if another writer creates the
    /// state first.
    pub fn write(
        &self,
        store: &Store,
        write: &Write,
        mut change: impl FnMut(&mut Draft) -> Result<()>,
    ) -> Result<Change> {
        self.write_with(store, write, Unsealable::Refuse, |draft, _| {
            change(draft)?;
            refuse_unmergeable(draft)?;
            Ok(Applied::default())
        })
    }

    /// Stores what has been merged into `store` since it was attached, and makes it read the new
    /// revision. What others wrote meanwhile is never overwritten, and without a vault password no
    /// secret is stored: [`Change::left_out`] names both kinds.
    pub fn save(&self, store: &Store, write: &Write) -> Result<Change> {
        self.write_with(store, write, Unsealable::LeaveOut, |_, _| Ok(Applied::default()))
    }

    pub(super) fn write_with(
        &self,
        store: &Store,
        write: &Write,
        unsealable: Unsealable,
        mut change: impl FnMut(&mut Draft, &Partition) -> Result<Applied>,
    ) -> Result<Change> {
        let mut dry_run = None;
        let stored = store.merge(|draft| {
            let identity = self.identity_for(draft)?;
            let mut unsaved = Unsaved::of(draft)?;
            let mut secrets = Vec::new();
            if unsealable == Unsealable::LeaveOut {
                secrets = unsaved.leave_out_secrets(!draft.loader().keyring().is_empty());
            }
            let mut conflicts = Vec::new();
            let (mut outcome, written) = self.transact(Some(&identity), write, |partition| {
                let latest = partition.latest();
                let view = View::load(&self.database, partition, latest, draft.inventory())?;
                draft.attach(Arc::new(view))?;
                conflicts = unsaved.replay(draft)?;
                let applied = change(draft, partition)?;
                self.updates(draft, partition, &applied)
            })?;
            outcome.left_out = [secrets, conflicts].concat();
            if write.dry_run {
                // Only a failure keeps a draft from being published.
                dry_run = Some(outcome);
                return Err(failure("a dry run stores nothing"));
            }
            // The revision is stored, so nothing that could fail is read here.
            let (latest, result) = (written.latest(), draft.result().clone());
            let view = View::new(&self.database, &written, latest, draft.inventory(), result);
            draft.attach(Arc::new(view))?;
            Ok(outcome)
        });
        match dry_run {
            Some(outcome) => Ok(outcome),
            None => stored,
        }
    }

    /// How `snapshot` differs from the latest revision.
    fn updates(
        &self,
        snapshot: &Snapshot,
        partition: &Partition,
        applied: &Applied,
    ) -> Result<Vec<Update>> {
        let mut sealer = Sealer::new(snapshot.loader().keyring());
        let mut updates = Vec::new();
        let hosts: Vec<HostId> = snapshot.changed_hosts().collect();
        self.for_stored_hosts(snapshot, partition, &hosts, |host, old| {
            let (name, layers) = (snapshot.inventory().name(host), snapshot.layers(host)?);
            let mut parts = vec![
                (Part::Remote, &*layers.remote),
                (Part::Included, &*layers.included),
                (Part::Replacing, &*layers.replacing),
                (Part::Merging, &*layers.merging),
            ];
            if let Some(documents) = applied.get(&host) {
                parts.push((Part::Applied, documents));
            }
            for (part, vars) in parts {
                let old = entries_of(old, part);
                let new = entry::encode(old, part, vars, &mut sealer)
                    .map_err(|error| error.for_host(name))?;
                updates.extend(entry::updates(name, old, &new));
            }
            Ok(())
        })?;

        let result = snapshot.result();
        let vars = match result.as_map() {
            Some(vars) if !result.is_secret() => vars,
            None if result.is_null() => &Map::new(),
            _ => return Err(failure("the result must be a map whose keys are no secret")),
        };
        let mut stored = self.database.entries(partition, &[NO_HOST], partition.latest())?;
        let old = stored.remove(NO_HOST).unwrap_or_default();
        let new = entry::encode(&old, Part::Result, vars, &mut sealer)?;
        updates.extend(entry::updates(NO_HOST, &old, &new));
        Ok(updates)
    }

    /// Calls `each` with every host's latest entries, in the order of `hosts`.
    pub(super) fn for_stored_hosts(
        &self,
        snapshot: &Snapshot,
        partition: &Partition,
        hosts: &[HostId],
        mut each: impl FnMut(HostId, &[Entry]) -> Result<()>,
    ) -> Result<()> {
        let name = |host: &HostId| snapshot.inventory().name(*host).as_str();
        for hosts in hosts.chunks(HOSTS_PER_QUERY) {
            let names: Vec<&str> = hosts.iter().map(name).collect();
            let stored = self.database.entries(partition, &names, partition.latest())?;
            for host in hosts {
                each(*host, stored.get(name(host)).map(Vec::as_slice).unwrap_or_default())?;
            }
        }
        Ok(())
    }
}

/// A host's entries are in the order of their parts.
fn entries_of(entries: &[Entry], part: Part) -> &[Entry] {
    let start = entries.partition_point(|entry| entry.part < part);
    let end = entries.partition_point(|entry| entry.part <= part);
    &entries[start..end]
}

/// Refuses a runtime entry that the rules can't merge over the layers below, which would leave its
/// variable unreadable.
pub(super) fn refuse_unmergeable(snapshot: &Snapshot) -> Result<()> {
    let resolver = snapshot.resolver();
    for host in snapshot.changed_hosts() {
        let before = snapshot.stored_layers(host)?.unwrap_or_default().merging;
        let after = snapshot.layers(host)?.merging;
        for name in after.names() {
            if !snapshot.rules().governs(name) || before.get(name) == after.get(name) {
                continue;
            }
            // Other faults, such as an undefined variable below, are not this write's.
            if let Err(error) = resolver.scope(host)?.variable(name)
                && error.kind() == ErrorKind::Merge
            {
                return Err(error);
            }
        }
    }
    Ok(())
}
