//! Listing, restoring and dropping revisions. None of it loads an inventory or needs a password.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::backend::failure;
use super::catalog::{Catalog, Partition, Schema};
use super::entry::{self, Entry, FOREVER, NO_HOST, Part, Update};
use super::tables::{HOSTS_PER_QUERY, Tables};
use super::{Change, Edit, State, Write, patch};
use crate::error::Result;
use crate::value::VarPath;

/// One write, as the history lists it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Revision {
    /// Counted from 1, through all inventories.
    pub number: u64,
    /// When, in RFC 3339 and UTC.
    pub time: String,
    /// Who.
    pub user: String,
    /// The command, as the writer gave it.
    pub command: String,
    /// The inventory that it was for, or `None` if it wrote to the layers that they all share.
    pub inventory: Option<String>,
    /// The hosts that it changed. In a host's history, only that host.
    pub hosts: Vec<String>,
    /// In a host's history, what it changed there.
    pub edits: Vec<Edit>,
}

/// For each revision, what it did to each variable, in the variables' order.
type EditsByRevision = BTreeMap<i64, BTreeMap<(Part, i64), Vec<Edit>>>;

impl State {
    /// The revisions of every inventory up to `at`, or all of them, newest first.
    pub fn history(&self, at: Option<u64>) -> Result<Vec<Revision>> {
        let mut log = self.log(&self.catalog(self.identity.as_ref())?, at)?;
        let Some(oldest) = log.last() else { return Ok(log) };
        let before_oldest = oldest.number.cast_signed() - 1;
        let mut hosts: BTreeMap<u64, BTreeSet<String>> = BTreeMap::new();
        for (number, host) in self.database.with(|tables| tables.changed_after(before_oldest))? {
            if host != NO_HOST {
                hosts.entry(number.unsigned_abs()).or_default().insert(host);
            }
        }
        for revision in &mut log {
            revision.hosts.extend(hosts.remove(&revision.number).unwrap_or_default());
        }
        Ok(log)
    }

    /// The revisions up to `at` that changed a host of the inventory, or something under `path` in
    /// it, newest first.
    pub fn host_history(
        &self,
        host: &str,
        path: Option<&VarPath>,
        at: Option<u64>,
    ) -> Result<Vec<Revision>> {
        let identity = self.identity.as_ref();
        let catalog = self.catalog(identity)?;
        let partition = self.database.partition(&catalog, identity)?;
        let mut edits = self.database.with(|tables| {
            let mut stored = tables.entries_ending_after(&partition, &[host], 0)?.entries;
            edits_by_revision(host, stored.remove(host).unwrap_or_default(), path)
        })?;
        let mut found = Vec::new();
        for mut revision in self.log(&catalog, at)? {
            let Some(by_variable) = edits.remove(&revision.number.cast_signed()) else { continue };
            revision.edits = by_variable.into_values().flatten().collect();
            revision.hosts.push(host.to_owned());
            if path.is_none() || !revision.edits.is_empty() {
                found.push(revision);
            }
        }
        Ok(found)
    }

    /// The revisions without their hosts and edits.
    fn log(&self, catalog: &Catalog, at: Option<u64>) -> Result<Vec<Revision>> {
        let last = self.database.choose(&catalog.revisions, at)?;
        if last == 0 {
            return Ok(Vec::new());
        }
        let mut revisions = Vec::new();
        for row in self.database.with(|tables| tables.log(last))? {
            let inventory = match &catalog.schema {
                Schema::Version1(commands) => commands.inventory_of(row.number),
                _ => row.inventory,
            };
            revisions.push(Revision {
                number: row.number.unsigned_abs(),
                time: row.time,
                user: row.user,
                command: row.command,
                inventory: catalog.name(inventory).cloned(),
                hosts: Vec::new(),
                edits: Vec::new(),
            });
        }
        Ok(revisions)
    }

    /// Writes a new revision in which the inventory's layers are as they were in an old one.
    /// Revision 0 is the empty state.
    pub fn rollback(&self, revision: u64, write: &Write) -> Result<Change> {
        let (change, _) = self.transact(self.identity.as_ref(), write, |partition| {
            let target = self.database.choose(&partition.revisions, Some(revision))?;
            if target == partition.latest() {
                return Ok(Vec::new());
            }
            let updates = self.database.with(|tables| restoring(tables, partition, target))?;
            if updates.is_empty() && partition.is_new() {
                let message =
                    format!("the inventory '{}' has no layers to restore", partition.name);
                return Err(failure(message).with_hint("name the one that you mean with -i"));
            }
            Ok(updates)
        })?;
        Ok(change)
    }

    /// Drops every inventory's revisions before `revision` for good, and returns their number.
    pub fn prune(&self, revision: u64, dry_run: bool) -> Result<u64> {
        let _writing = self.writing.lock();
        let dropped = self.count_before(revision, &self.database.catalog(None)?.revisions)?;
        if dry_run || dropped == 0 {
            return Ok(dropped);
        }
        let (transaction, catalog) = self.begin(self.identity.as_ref())?;
        // Another prune may have come first.
        let dropped = self.count_before(revision, &catalog.revisions)?;
        transaction.commit(|tables| tables.prune(revision.cast_signed()))?;
        Ok(dropped)
    }

    fn count_before(&self, revision: u64, revisions: &RangeInclusive<i64>) -> Result<u64> {
        if revision > revisions.end().unsigned_abs() {
            self.database.choose(revisions, Some(revision))?;
        }
        let oldest = revisions.start().unsigned_abs().max(1);
        Ok(revision.saturating_sub(oldest))
    }
}

/// What takes an inventory from its latest revision back to `target`.
fn restoring(tables: &mut Tables, partition: &Partition, target: i64) -> Result<Vec<Update>> {
    let changes = tables.changed_after(target)?;
    let mut hosts: Vec<&str> = changes.iter().map(|(_, host)| host.as_str()).collect();
    hosts.sort_unstable();
    hosts.dedup();
    let mut updates = Vec::new();
    for hosts in hosts.chunks(HOSTS_PER_QUERY) {
        let mut latest = tables.entries(partition, hosts, partition.latest())?;
        let mut wanted = tables.entries(partition, hosts, target)?;
        for &host in hosts {
            let old = latest.remove(host).unwrap_or_default();
            let new = wanted.remove(host).unwrap_or_default();
            updates.extend(entry::updates(host, &old, &new));
        }
    }
    Ok(updates)
}

fn edits_by_revision(
    host: &str,
    mut entries: Vec<Entry>,
    path: Option<&VarPath>,
) -> Result<EditsByRevision> {
    let within = path.map(VarPath::steps).unwrap_or_default();
    let mut found = EditsByRevision::new();
    let mut record = |revision: i64, entry: &Entry, edits: Vec<Edit>| {
        let leaves = found.entry(revision).or_default().entry((entry.part, entry.position));
        let leaves = leaves.or_default();
        for edit in edits {
            edit.add_leaves(within, leaves);
        }
    };
    for versions in entry::by_variable(&mut entries) {
        if let Some(path) = path
            && versions[0].decode_name()?.text() != path.name().as_str()
        {
            continue;
        }
        // A variable that was removed and set again has several unbroken runs of versions.
        for run in versions.chunk_by(|earlier, later| earlier.until == later.since) {
            for (index, version) in run.iter().enumerate() {
                let (earlier, from_here) = run.split_at(index);
                record(version.since, version, edits_leading_to(host, earlier.last(), from_here)?);
            }
            if let Some(last) = run.last()
                && last.until != FOREVER
            {
                let removal = Update { host: host.to_owned(), old: Some(last.clone()), new: None };
                record(last.until, last, Vec::from_iter(Edit::of_update(&removal)?));
            }
        }
    }
    Ok(found)
}

/// What turned `previous` into the first of `versions`.
fn edits_leading_to(host: &str, previous: Option<&Entry>, versions: &[Entry]) -> Result<Vec<Edit>> {
    if versions[0].part == Part::Applied {
        return Ok(Vec::new());
    }
    if let Some(previous) = previous
        && let Some(changes) = patch::changes_in(previous)?
    {
        return changes.into_iter().map(|change| Edit::of_key(host, previous, change)).collect();
    }
    let new = Some(patch::first_whole(versions)?);
    let update = Update { host: host.to_owned(), old: previous.cloned(), new };
    Ok(Vec::from_iter(Edit::of_update(&update)?))
}
