//! Revisions of the store's remote, runtime and result layers, in SQLite or PostgreSQL.
//!
//! [`State::attach`] lets a [`Store`] read them, as its hosts need them. [`State::write`] runs a
//! merge closure as one transaction from read to commit, and [`State::save`] stores what earlier
//! merges did. Each inventory has layers of its own, which its [`Identity`] leads to.

#![allow(
    clippy::disallowed_methods,
    reason = "the state is no part of the project's files, and is always on the real disk"
)]

mod apply;
mod backend;
mod catalog;
mod change;
mod database;
mod entry;
#[cfg(feature = "sqlite")]
mod git;
mod history;
mod identity;
mod location;
mod patch;
mod paths;
#[cfg(feature = "postgres")]
mod postgres;
mod schema;
mod seal;
#[cfg(feature = "sqlite")]
mod sqlite;
mod tables;
mod unsaved;
mod unset;
mod version_1;
mod view;
mod write;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use catalog::{Catalog, Partition, Schema};
pub use change::{Change, Edit};
use database::{Database, Transaction};
pub use entry::Part;
use entry::Update;
pub use history::Revision;
pub use identity::Identity;
pub use location::redact;
use paths::ProjectPaths;
pub use unsaved::{LeftOut, Reason};
pub use unset::unset;
use view::View;

use crate::error::Result;
use crate::project::Loader;
use crate::store::{Snapshot, Store};

/// Stored layers and their history. Threads may share one.
pub struct State {
    database: Arc<Database>,
    /// Without one, each store's own inventory counts.
    identity: Option<Identity>,
    /// Held for a whole write, since the connection shows its own uncommitted revision.
    writing: Mutex<()>,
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
            .or_else(|_| whoami::username())
            .unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
        Self { command: command.into(), user, dry_run: false }
    }
}

impl State {
    /// The state at a file's path, or at a PostgreSQL URL or connection string. Nothing is read
    /// until it is used.
    pub fn new(location: &str) -> Result<Self> {
        let database = Arc::new(Database::new(location)?);
        Ok(Self { database, identity: None, writing: Mutex::new(()) })
    }

    /// The state at `location`, once it is known to be readable. If there is none yet, the first
    /// write creates it.
    pub fn open_or_create(location: &str) -> Result<Self> {
        let state = Self::new(location)?;
        state.exists()?;
        Ok(state)
    }

    /// The state at `location`, if anything has been written there.
    pub fn open_existing(location: &str) -> Result<Option<Self>> {
        let state = Self::new(location)?;
        if state.exists()? { Ok(Some(state)) } else { Ok(None) }
    }

    /// Reads and writes this inventory's layers, whatever store it is used with.
    ///
    /// Without this, a method that takes a store uses that store's inventory, and the others use
    /// the only inventory that has layers.
    #[must_use]
    pub fn for_inventory(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// Calls `say` with a sentence whenever it has waited a second for another process.
    #[must_use]
    pub fn on_wait(self, say: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.database.on_wait(say);
        self
    }

    /// Whether anything has been written.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.revision()? > 0)
    }

    /// The latest revision, or 0 if there is none.
    pub fn revision(&self) -> Result<u64> {
        Ok(self.catalog(None)?.revisions.end().unsigned_abs())
    }

    /// The name that the inventory's layers are stored under.
    pub fn inventory_name(&self) -> Result<String> {
        Ok(self.partition(self.identity.as_ref())?.name)
    }

    /// A file's path in the project, which is the same from every checkout and spelling.
    #[doc(hidden)]
    pub fn path_in_project(&self, file: &Path, loader: &Loader) -> String {
        ProjectPaths::new(loader.root(), self.database.file()).file_name(&loader.absolute(file))
    }

    /// Makes `store` read the layers of revision `at`, or of the latest, in place of those that it
    /// had. Hosts are loaded as they are needed.
    pub fn attach(&self, store: &Store, at: Option<u64>) -> Result<()> {
        let snapshot = store.snapshot();
        let partition = self.partition(Some(&self.identity_for(&snapshot)?))?;
        let revision = self.database.choose(&partition.revisions, at)?;
        let view = View::load(&self.database, &partition, revision, snapshot.inventory())?;
        store.merge(|draft| draft.attach(Arc::new(view)))
    }

    /// Fails as a write would if the state can't be reached, created or changed. It stores nothing.
    #[doc(hidden)]
    pub fn check_writable(&self) -> Result<()> {
        let _writing = self.writing.lock();
        if !self.database.with(|tables| tables.backend.exists())? {
            return self.database.with(|tables| tables.backend.check_creatable());
        }
        let identity = self.identity.as_ref();
        let (_never_committed, catalog) = self.begin(identity)?;
        let partition = self.database.partition(&catalog, identity)?;
        self.database.with(|tables| {
            tables.add_revision(&catalog, &partition, &Write::new("a trial"), &[])?;
            tables.check_entries_writable()
        })
    }

    fn identity_for(&self, snapshot: &Snapshot) -> Result<Identity> {
        match &self.identity {
            Some(identity) => Ok(identity.clone()),
            None => Identity::of(snapshot),
        }
    }

    fn catalog(&self, identity: Option<&Identity>) -> Result<Catalog> {
        let _writing = self.writing.lock();
        self.database.catalog(identity)
    }

    fn partition(&self, identity: Option<&Identity>) -> Result<Partition> {
        self.database.partition(&self.catalog(identity)?, identity)
    }

    /// Waits for the other writers, and brings an older schema up to date as part of this write.
    fn begin(&self, identity: Option<&Identity>) -> Result<(Transaction<'_>, Catalog)> {
        let transaction = self.database.begin()?;
        let mut catalog = self.database.catalog(identity)?;
        if let Schema::Version1(commands) = &catalog.schema {
            self.database.with(|tables| tables.upgrade(commands))?;
            catalog.schema = Schema::Current;
        }
        Ok((transaction, catalog))
    }

    /// Stores what `work_out` gives as the next revision. No other writer gets in between. It also
    /// returns where the inventory's layers are from now on.
    fn transact(
        &self,
        identity: Option<&Identity>,
        write: &Write,
        mut work_out: impl FnMut(&Partition) -> Result<Vec<Update>>,
    ) -> Result<(Change, Partition)> {
        let _writing = self.writing.lock();
        if write.dry_run {
            let partition = self.database.partition(&self.database.catalog(identity)?, identity)?;
            return Ok((Change::new(None, work_out(&partition)?), partition));
        }
        // Taking the lock creates the file, which a write that fails must not leave behind.
        let mut first_updates = None;
        if !self.database.with(|tables| tables.backend.exists())? {
            first_updates = Some(work_out(&self.database.partition(&Catalog::EMPTY, identity)?)?);
        }
        let (transaction, catalog) = self.begin(identity)?;
        let partition = self.database.partition(&catalog, identity)?;
        let updates = match (&catalog.schema, first_updates) {
            (Schema::Absent, Some(updates)) => updates,
            _ => work_out(&partition)?,
        };
        let written = transaction
            .commit(|tables| tables.add_revision(&catalog, &partition, write, &updates))?;
        Ok((Change::new(Some(written.latest().unsigned_abs()), updates), written))
    }
}

/// Shows the location, without its password.
impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("State").field(&self.database.label).finish()
    }
}
