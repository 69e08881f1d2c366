//! Listing, restoring and dropping revisions. None of it needs an inventory or a vault password.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{self, NO_HOST, Update};
use super::{Change, Edit, State, Write};
use crate::error::Result;
use crate::value::VarPath;

/// One write, as the history lists it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Revision {
    /// Counted from 1.
    pub number: u64,
    /// When, in RFC 3339 and UTC.
    pub time: String,
    /// Who.
    pub user: String,
    /// The command, as the writer gave it.
    pub command: String,
    /// The hosts that it changed. In a host's history, only that host.
    pub hosts: Vec<String>,
    /// In a host's history, what it changed there.
    pub edits: Vec<Edit>,
}

impl State {
    /// The revisions up to `at`, or all of them, newest first.
    pub fn history(&self, at: Option<u64>) -> Result<Vec<Revision>> {
        let mut log = self.log(at)?;
        let Some(oldest) = log.last().map(|revision| revision.number.cast_signed()) else {
            return Ok(log);
        };
        let mut hosts: BTreeMap<u64, BTreeSet<String>> = BTreeMap::new();
        for (number, host) in self.database.with(|tables| tables.changed_after(oldest - 1))? {
            hosts
                .entry(number.unsigned_abs())
                .or_default()
                .extend((host != NO_HOST).then_some(host));
        }
        for revision in &mut log {
            revision.hosts.extend(hosts.remove(&revision.number).unwrap_or_default());
        }
        Ok(log)
    }

    /// The revisions up to `at` that changed a host, or something under `path` in it, newest first.
    pub fn host_history(
        &self,
        host: &str,
        path: Option<&VarPath>,
        at: Option<u64>,
    ) -> Result<Vec<Revision>> {
        let log = self.log(at)?;
        let entries = if log.is_empty() {
            Vec::new()
        } else {
            self.database.with(|tables| tables.all_entries(host))?
        };
        let mut ended_and_started: BTreeMap<i64, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for entry in entries {
            ended_and_started.entry(entry.until).or_default().0.push(entry.clone());
            ended_and_started.entry(entry.since).or_default().1.push(entry);
        }
        let mut found = Vec::new();
        for mut revision in log {
            let Some((ended, started)) = ended_and_started.get(&revision.number.cast_signed())
            else {
                continue;
            };
            for update in entry::updates(host, ended, started) {
                update.edits(path, &mut revision.edits)?;
            }
            revision.hosts.push(host.to_owned());
            found.extend((path.is_none() || !revision.edits.is_empty()).then_some(revision));
        }
        Ok(found)
    }

    fn log(&self, at: Option<u64>) -> Result<Vec<Revision>> {
        match self.readable(at)? {
            0 => Ok(Vec::new()),
            last => self.database.with(|tables| tables.log(last)),
        }
    }

    /// Writes a new revision that is equal to an old one. Revision 0 is the empty state.
    pub fn rollback(&self, revision: u64, write: &Write) -> Result<Change> {
        self.transact(write, |revisions| {
            let (target, latest) =
                (self.database.choose(revisions, Some(revision))?, *revisions.end());
            if target == latest {
                return Ok(Vec::new());
            }
            self.database.with(|tables| {
                let hosts: BTreeSet<String> =
                    tables.changed_after(target)?.into_iter().map(|(_, host)| host).collect();
                let mut updates: Vec<Update> = Vec::new();
                for host in hosts {
                    updates.extend(entry::updates(
                        &host,
                        &tables.entries(&host, latest)?,
                        &tables.entries(&host, target)?,
                    ));
                }
                Ok(updates)
            })
        })
    }

    /// Drops the revisions before `revision` for good, and returns how many they were.
    pub fn prune(&self, revision: u64, dry_run: bool) -> Result<u64> {
        let count = |revisions: &std::ops::RangeInclusive<i64>| -> Result<u64> {
            let oldest = revisions.start().unsigned_abs().max(1);
            if revision > oldest || revision > revisions.end().unsigned_abs() {
                self.database.choose(revisions, Some(revision))?;
            }
            Ok(revision.saturating_sub(oldest))
        };
        let _turn = self.turn.lock();
        let dropped = count(&self.database.revisions()?)?;
        if dry_run || dropped == 0 {
            return Ok(dropped);
        }
        let transaction = self.database.begin()?;
        let dropped = count(&self.database.revisions()?)?;
        transaction.commit(|tables| tables.prune(revision.cast_signed()))?;
        Ok(dropped)
    }
}
