//! Revisions of the store's remote, runtime and result layers, in SQLite or PostgreSQL.
//!
//! [`State::attach`] lets a [`Store`] read them, a host at a time. [`State::write`] runs a merge closure as one
//! transaction from read to commit, and [`State::save`] stores what earlier merges did.

mod apply;
mod backend;
mod change;
mod database;
mod entry;
mod history;
mod location;
#[cfg(feature = "postgres")]
mod postgres;
mod rebase;
mod seal;
#[cfg(feature = "sqlite")]
mod sqlite;
mod tables;
mod unset;
mod write;

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;

pub use change::{Change, Edit};
use database::{Database, View};
pub use entry::Part;
use entry::Update;
pub use history::Revision;
pub use location::redact;
use tables::Tables;
pub use unset::unset;

use crate::error::Result;
use crate::store::Store;

/// Stored layers and their history. Threads may share one.
pub struct State {
    database: Arc<Database>,
    /// Held for a whole write, since the connection shows its own uncommitted revision.
    turn: Mutex<()>,
}

/// What a revision records about a write, and whether it is stored at all.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Write {
    /// What was done. It is stored in the clear, so it must hold no secret.
    pub command: String,
    /// Who did it.
    pub user: String,
    /// Works the change out, and stores nothing.
    pub dry_run: bool,
}

impl Write {
    /// A write by `KKVARS_USER`, or else by the process's user.
    pub fn new(command: impl Into<String>) -> Self {
        let user = std::env::var("KKVARS_USER")
            .or_else(|_| std::env::var("USER"))
            .or_else(|_| whoami::username());
        let user = user.unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
        Self { command: command.into(), user, dry_run: false }
    }
}

impl State {
    /// The state at a file's path or a `postgres://` URL. If there is none yet, the first write creates it.
    pub fn open_or_create(location: &str) -> Result<Self> {
        Self::open(location).map(|(state, _)| state)
    }

    /// The state at `location`, if anything has been written there.
    pub fn open_existing(location: &str) -> Result<Option<Self>> {
        Self::open(location).map(|(state, exists)| exists.then_some(state))
    }

    fn open(location: &str) -> Result<(Self, bool)> {
        let database = Database::new(location)?;
        let exists = database.with(Tables::revisions)?.is_some();
        Ok((Self { database: database.into(), turn: Mutex::new(()) }, exists))
    }

    /// The latest revision, or 0 if there is none.
    pub fn revision(&self) -> Result<u64> {
        self.readable(None).map(i64::unsigned_abs)
    }

    /// Makes `store` read the layers of revision `at`, or of the latest, in place of those that it had.
    /// Each host is loaded when it is first needed.
    pub fn attach(&self, store: &Store, at: Option<u64>) -> Result<()> {
        let view = View::new(&self.database, self.readable(at)?)?;
        store.merge(|draft| draft.attach(Arc::new(view)))
    }

    fn readable(&self, at: Option<u64>) -> Result<i64> {
        let _turn = self.turn.lock();
        self.database.choose(&self.database.revisions()?, at)
    }

    /// Stores what `work_out` gives as the next revision. It learns the revisions that exist, and no other writer
    /// adds to them until this returns.
    fn transact(
        &self,
        write: &Write,
        mut work_out: impl FnMut(&RangeInclusive<i64>) -> Result<Vec<Update>>,
    ) -> Result<Change> {
        let _turn = self.turn.lock();
        if write.dry_run {
            return Ok(Change { revision: None, updates: work_out(&self.database.revisions()?)? });
        }
        // Taking the lock creates the file, which a write that fails must not leave behind.
        let exists = self.database.with(|tables| tables.backend.exists())?;
        let first = if exists { None } else { Some(work_out(&(0..=0))?) };
        let transaction = self.database.begin()?;
        let revisions = self.database.with(Tables::revisions)?;
        let updates = match (&revisions, first) {
            (None, Some(first)) => first,
            (revisions, _) => work_out(revisions.as_ref().unwrap_or(&(0..=0)))?,
        };
        let revision = revisions.as_ref().map_or(1, |revisions| revisions.end() + 1);
        transaction.commit(|tables| {
            if revisions.is_none() {
                tables.create()?;
            }
            tables.add_revision(revision, &write.user, &write.command, &updates)
        })?;
        Ok(Change { revision: Some(revision.unsigned_abs()), updates })
    }
}

/// Shows the location, without its password.
impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("State").field(&self.database.label).finish()
    }
}
