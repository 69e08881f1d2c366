//! One connection that threads share, and its transactions.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::backend::failure;
use super::catalog::{Catalog, Partition};
use super::identity::{self, Identity};
use super::location::{self, Location};
use super::tables::{EntriesByHost, Tables};
use super::version_1::Commands;
use crate::error::Result;

pub(super) struct Database {
    /// The location, without its password.
    pub label: String,
    file: Option<PathBuf>,
    tables: Mutex<Tables>,
}

/// The sole right to write. Dropping it undoes whatever wasn't committed.
pub(super) struct Transaction<'d> {
    database: &'d Database,
    is_open: bool,
}

impl Database {
    pub fn new(location: &str) -> Result<Self> {
        let label = location::redact(location);
        let location = Location::parse(location);
        let backend = location.backend().map_err(|error| error.context(&label))?;
        let file = match location {
            Location::File(path) => Some(std::path::absolute(path).map_err(failure)?),
            _ => None,
        };
        Ok(Self { label, file, tables: Mutex::new(Tables { backend }) })
    }

    /// The absolute path, if it is a file.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    pub fn on_wait(&self, say: impl Fn(&str) + Send + Sync + 'static) {
        let label = self.label.clone();
        let listener = move |holder: &str| {
            say(&format!("waiting for {holder} to finish with the state {label}"));
        };
        self.tables.lock().backend.on_wait(Arc::new(listener));
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Tables) -> Result<T>) -> Result<T> {
        work(&mut self.tables.lock()).map_err(|error| error.context(&self.label))
    }

    /// `identity` supplies the project, in which version 1's recorded commands name their files.
    pub fn catalog(&self, identity: Option<&Identity>) -> Result<Catalog> {
        self.with(|tables| tables.catalog(|log| Commands::read(log, identity, self.file())))
    }

    pub fn partition(&self, catalog: &Catalog, identity: Option<&Identity>) -> Result<Partition> {
        let name = identity::stored_name(identity, &catalog.inventories, self.file())
            .map_err(|error| error.context(&self.label))?;
        Ok(catalog.partition(&name))
    }

    /// The revision `wanted` if it is among `revisions`, or the latest if none is wanted.
    pub fn choose(&self, revisions: &RangeInclusive<i64>, wanted: Option<u64>) -> Result<i64> {
        let (first, last) = (*revisions.start(), *revisions.end());
        let Some(wanted) = wanted else { return Ok(last) };
        let problem = match i64::try_from(wanted) {
            Ok(number) if revisions.contains(&number) => return Ok(number),
            Ok(number) if number < first => {
                format!("revision {wanted} was pruned; the oldest is {first}")
            }
            _ if last == 0 => {
                format!("there is no revision {wanted}; nothing has been written yet")
            }
            _ => format!("there is no revision {wanted}; the latest is {last}"),
        };
        Err(failure(problem).context(&self.label))
    }

    pub fn entries(
        &self,
        partition: &Partition,
        hosts: &[&str],
        revision: i64,
    ) -> Result<EntriesByHost> {
        self.with(|tables| tables.entries(partition, hosts, revision))
    }

    pub fn begin(&self) -> Result<Transaction<'_>> {
        self.with(|tables| tables.backend.begin())?;
        Ok(Transaction { database: self, is_open: true })
    }
}

impl Transaction<'_> {
    /// Holds the connection throughout, so that no other thread sees half of the work, or breaks
    /// the transaction unnoticed.
    pub fn commit<T>(mut self, work: impl FnOnce(&mut Tables) -> Result<T>) -> Result<T> {
        let outcome = self.database.with(|tables| {
            let outcome = work(tables)?;
            tables.backend.commit()?;
            Ok(outcome)
        })?;
        self.is_open = false;
        Ok(outcome)
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.is_open {
            self.database.tables.lock().backend.abort();
        }
    }
}
