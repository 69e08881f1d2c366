//! One connection that threads share, its transactions, and its revisions as a store reads them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;

use super::backend::failure;
use super::entry::{self, Entry, NO_HOST, Part};
use super::location;
use super::tables::Tables;
use crate::error::Result;
use crate::store::{HostLayers, StoredLayers};
use crate::value::{Map, Value};

pub(super) struct Database {
    /// The location, without its password.
    pub label: String,
    tables: Mutex<Tables>,
}

/// The sole right to write. Dropping it undoes whatever wasn't committed.
pub(super) struct Transaction<'d> {
    database: &'d Database,
    is_open: bool,
}

/// The stored layers at one revision, which later writes don't disturb.
pub(super) struct View {
    pub database: Arc<Database>,
    pub revision: i64,
    pub result: Value,
}

impl Database {
    pub fn new(location: &str) -> Result<Self> {
        let label = location::redact(location);
        let backend = location::backend(location).map_err(|error| error.context(&label))?;
        Ok(Self { label, tables: Mutex::new(Tables { backend }) })
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Tables) -> Result<T>) -> Result<T> {
        work(&mut self.tables.lock()).map_err(|error| error.context(&self.label))
    }

    /// The revisions that can be read.
    pub fn revisions(&self) -> Result<RangeInclusive<i64>> {
        Ok(self.with(Tables::revisions)?.unwrap_or(0..=0))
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

    pub fn entries(&self, host: &str, revision: i64) -> Result<Vec<Entry>> {
        self.with(|tables| tables.entries(host, revision))
    }

    pub fn begin(&self) -> Result<Transaction<'_>> {
        self.with(|tables| tables.backend.begin())?;
        Ok(Transaction { database: self, is_open: true })
    }
}

impl Transaction<'_> {
    /// Holds the connection throughout, so that no other thread's query can break the transaction unnoticed.
    pub fn commit(mut self, work: impl FnOnce(&mut Tables) -> Result<()>) -> Result<()> {
        self.database.with(|tables| work(tables).and_then(|()| tables.backend.commit()))?;
        self.is_open = false;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.is_open {
            self.database.tables.lock().backend.abort();
        }
    }
}

impl View {
    pub fn new(database: &Arc<Database>, revision: i64) -> Result<Self> {
        let result = entry::decode(&database.entries(NO_HOST, revision)?, Part::Result)?.into();
        Ok(Self { database: database.clone(), revision, result })
    }
}

impl StoredLayers for View {
    fn host(&self, name: &str) -> Result<HostLayers> {
        let entries = self.database.entries(name, self.revision)?;
        let mut layers = HostLayers::default();
        for (part, vars) in parts(&mut layers) {
            *vars = entry::decode(&entries, part)?.into();
        }
        Ok(layers)
    }

    fn result(&self) -> Result<Value> {
        Ok(self.result.clone())
    }
}

pub(super) fn parts(layers: &mut HostLayers) -> [(Part, &mut Arc<Map>); 4] {
    [
        (Part::Remote, &mut layers.remote),
        (Part::Included, &mut layers.included),
        (Part::Replacing, &mut layers.replacing),
        (Part::Merging, &mut layers.merging),
    ]
}
