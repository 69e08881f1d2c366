//! Layers, precedence, snapshots, merge closures and the resolver.
//!
//! A [`Store`] is shared between threads. Readers take a [`Snapshot`], which never changes, and
//! resolve variables through its [`Resolver`]. Writers pass a closure to [`Store::merge`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use kkvars::inventory::Inventory;
//! use kkvars::store::{Store, merges};
//! use kkvars::Value;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let yaml = |text| serde_yaml::from_str::<serde_yaml::Value>(text).map(Value::from);
//! let loader = Arc::default();
//! let inventory = Inventory::from_value(&yaml("all: {hosts: {web1: {port: 80}}}")?, &loader)?;
//! let store = Store::new(inventory, loader);
//!
//! store.merge(merges::runtime(["web1"], [yaml("url: 'http://{{ inventory_hostname }}:{{ port }}'")?]))?;
//!
//! let url = store.snapshot().resolver().host("web1")?.get(&"url".parse()?)?;
//! assert_eq!(url.as_str(), Some("http://web1:80"));
//! # Ok(())
//! # }
//! ```

mod advice;
mod baseline;
mod builtin;
mod cycle;
mod draft;
pub(crate) mod facts;
mod foresight;
#[cfg(feature = "inspect")]
mod inspection;
mod kubekey;
mod languages;
mod listing;
pub mod merges;
mod name_index;
mod nodes;
mod parallel;
mod peers;
pub(crate) mod play;
mod precedence;
mod rendering;
mod resolver;
mod scope;
mod sharing;
mod snapshot;
mod sources;
mod trace;
mod unresolved;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use parking_lot::{ReentrantMutex, RwLock};

pub(crate) use advice::KnownAdvice;
pub use draft::Draft;
pub(crate) use kubekey::{TracedLeaf, merge_into};
#[doc(hidden)]
pub use listing::Listing;
pub use precedence::Definition;
pub(crate) use resolver::Context;
pub use resolver::Resolver;
pub use scope::{Resolved, Scope};
pub use snapshot::{HostLayers, Snapshot, StoredLayers};
pub use sources::Sources;
pub use trace::{Read, Trace};

use crate::error::{Error, Result};
use crate::inventory::Inventory;
use crate::project::Loader;
pub(crate) use crate::template::RenderOptions;

/// How many old snapshots are kept for a writer to free.
const MOST_RETIRED: usize = 64;

/// Every host's variables, with the remote and runtime layers and the global result on top.
pub struct Store {
    current: CachePadded<RwLock<Arc<Snapshot>>>,
    /// Writers take turns.
    writer: ReentrantMutex<Writer>,
}

#[derive(Default)]
struct Writer {
    /// Up while this thread's closure runs.
    is_busy: Cell<bool>,
    /// Old snapshots that readers still hold. The last holder frees one, and that should be a
    /// writer.
    retired: RefCell<Vec<Arc<Snapshot>>>,
}

impl Store {
    /// A store over an inventory alone.
    pub fn new(inventory: Inventory, loader: Arc<Loader>) -> Self {
        Self::starting_from(Snapshot::new(inventory, snapshot::Setup::new(loader)))
    }

    /// A store over a project's files, as the command line reads them.
    pub fn open(sources: &Sources, loader: Arc<Loader>) -> Result<Self> {
        sources.read(loader).map(Self::starting_from)
    }

    fn starting_from(snapshot: Snapshot) -> Self {
        Self { current: RwLock::new(Arc::new(snapshot)).into(), writer: ReentrantMutex::default() }
    }

    /// The store as it is now. Later merges don't change it, and it never waits for one.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.current.read().clone()
    }

    /// Runs `change` on a private draft, and publishes the draft only if `change` succeeds.
    ///
    /// [`merges`] has four ready closures. A closure may take snapshots of the store, which don't
    /// show the draft. It may not start another merge: that is an error.
    pub fn merge<T>(&self, change: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
        let writer = self.writer.lock();
        if writer.is_busy.replace(true) {
            return Err(Error::invalid("a merge can't start inside another")
                .with_hint("apply it to the draft"));
        }
        let _busy = BusyGuard(&writer.is_busy);
        let mut draft = Draft::new(Snapshot::clone(&self.current.read()));
        let outcome = change(&mut draft)?;
        let next = Arc::new(draft.into_snapshot());
        let previous = std::mem::replace(&mut *self.current.write(), next);
        let mut retired = writer.retired.borrow_mut();
        retired.push(previous);
        retired.retain(|snapshot| Arc::strong_count(snapshot) > 1);
        retired.truncate(MOST_RETIRED);
        Ok(outcome)
    }

    /// Like [`merge`](Self::merge), for the small writes of a run's tasks, whose cost must not grow
    /// with all that was written before. Readers wait for `change`, which must not read the store,
    /// and a failure undoes nothing.
    #[cfg(feature = "run")]
    pub(crate) fn merge_in_place(
        &self,
        change: impl FnOnce(&mut Draft) -> Result<()>,
    ) -> Result<()> {
        let _writer = self.writer.lock();
        Arc::make_mut(&mut self.current.write()).edit(change)
    }
}

/// Lowers the writer's flag, even if its closure panics.
struct BusyGuard<'a>(&'a Cell<bool>);

impl Drop for BusyGuard<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}
