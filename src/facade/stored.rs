//! Which state a project uses, and which inventory's layers in it.

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::inventory::Inventory;
use crate::project::Loader;
use crate::state::{self, Identity, State};
use crate::store::Store;

const DEFAULT_STATE: &str = ".kkvars/state.db";

/// Without an inventory the only host is localhost, whose layers are no other inventory's.
const NO_INVENTORY: &str = "localhost,";

/// Where a project's stored layers are.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StateOptions {
    /// A SQLite file or a PostgreSQL connection. The default is `KKVARS_STATE`, or else
    /// `.kkvars/state.db` in the project.
    pub location: Option<String>,
    /// The inventory's name in the state. The default is `KKVARS_INVENTORY_NAME`, or else that in
    /// `kkvars.yml`, or else its path.
    pub inventory_name: Option<String>,
    /// The revision to read. The default is the latest.
    pub revision: Option<u64>,
    /// Is told when the state has waited a second for another process.
    pub on_wait: Option<fn(&str)>,
}

impl StateOptions {
    /// The state of these inventory sources, or else of the project's default ones. Only a write
    /// creates it.
    #[doc(hidden)]
    pub fn state(&self, inventories: &[String], loader: &Arc<Loader>) -> Result<State> {
        let mut sources = or_default(inventories, loader);
        if sources.is_empty() {
            sources.push(NO_INVENTORY.to_owned());
        }
        self.state_of(&sources, loader)
    }

    /// The same for a caller that reads no hosts. If the project names no inventory, it means the
    /// only one that has layers.
    #[doc(hidden)]
    pub fn state_without_hosts(
        &self,
        inventories: &[String],
        loader: &Arc<Loader>,
    ) -> Result<State> {
        self.state_of(&or_default(inventories, loader), loader)
    }

    /// Gives `store` the layers that the project of `loader` has for these inventory sources.
    #[doc(hidden)]
    pub fn attach(
        &self,
        inventories: &[String],
        loader: &Arc<Loader>,
        store: &Store,
    ) -> Result<()> {
        let is_named = self.named_location(loader).is_some();
        // A store with nothing attached looks nothing up.
        if !is_named && self.revision.is_none() && !loader.exists(DEFAULT_STATE) {
            return Ok(());
        }
        let state = self.state(inventories, loader)?;
        self.require_if_named(&state, loader)?;
        state.attach(store, self.revision)
    }

    /// A misspelt state must not answer as if nothing were stored.
    #[doc(hidden)]
    pub fn require_if_named(&self, state: &State, loader: &Loader) -> Result<()> {
        match self.named_location(loader) {
            Some(location) if !state.exists()? => {
                let message = format!("there is no state at {}", state::redact(&location));
                let hint = "check --state or KKVARS_STATE; the first write creates a state";
                Err(Error::new(ErrorKind::State, message).with_hint(hint))
            }
            _ => Ok(()),
        }
    }

    fn state_of(&self, sources: &[String], loader: &Arc<Loader>) -> Result<State> {
        let mut identity = Identity::new(sources, loader.clone())?;
        if let Some(name) = given(&self.inventory_name, "KKVARS_INVENTORY_NAME", loader) {
            identity = identity.named(name);
        }
        let location = match self.named_location(loader) {
            Some(location) => location,
            None => {
                if loader.permissions().untrusted && loader.exists(DEFAULT_STATE) {
                    // This refuses a link that leads out of the project.
                    loader.real_path(DEFAULT_STATE)?;
                }
                loader.absolute(DEFAULT_STATE).to_string_lossy().into_owned()
            }
        };
        let state = State::new(&location)?.for_inventory(identity);
        Ok(match self.on_wait {
            Some(say) => state.on_wait(say),
            None => state,
        })
    }

    fn named_location(&self, loader: &Loader) -> Option<String> {
        given(&self.location, "KKVARS_STATE", loader)
    }
}

fn or_default(inventories: &[String], loader: &Loader) -> Vec<String> {
    if inventories.is_empty() { Inventory::default_sources(loader) } else { inventories.to_vec() }
}

/// An option, or else its environment variable. One that is set to nothing counts as unset.
fn given(option: &Option<String>, variable: &str, loader: &Loader) -> Option<String> {
    let text = match option {
        Some(text) => text.clone(),
        // An untrusted project has no environment.
        None => loader.env(variable).ok()??,
    };
    if text.is_empty() { None } else { Some(text) }
}
