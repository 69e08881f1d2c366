//! The state that the flags name, and the inventory in it.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use kkvars::inventory::Inventory;
use kkvars::loader::Loader;
use kkvars::state::{self, Identity, State};
use kkvars::store::Store;
use kkvars::{Error, ErrorKind};

use super::{SourceArgs, current_folder};
use crate::cli::output;

const DEFAULT_STATE: &str = ".kkvars/state.db";

/// Without an inventory the only host is localhost, whose layers are no other inventory's.
const NO_INVENTORY: &str = "localhost,";

impl SourceArgs {
    /// Gives `store` its stored layers, for a command that only reads.
    pub fn attach_state(&self, store: &Store) -> Result<()> {
        self.attach_if_any(&self.state(store.snapshot().loader())?, store)
    }

    /// The same for a command that will write, and so may be about to create the state.
    pub fn attach_state_to_write(&self, store: &Store) -> Result<()> {
        Ok(self.state(store.snapshot().loader())?.attach(store, self.at)?)
    }

    /// Gives a store of another folder or revision the layers that the current folder has.
    pub fn attach_working_state(&self, store: &Store) -> Result<()> {
        let loader = self.loader_at(&current_folder()?)?;
        // The sides' own loaders give whatever warnings their settings deserve.
        loader.take_warnings();
        self.attach_if_any(&self.state(&loader)?, store)
    }

    fn attach_if_any(&self, state: &State, store: &Store) -> Result<()> {
        if !state.exists()? {
            self.require_named_state(state)?;
            // A store with nothing attached looks nothing up.
            if self.at.is_none() {
                return Ok(());
            }
        }
        Ok(state.attach(store, self.at)?)
    }

    /// A misspelt state must not answer as if nothing were stored.
    pub fn require_named_state(&self, state: &State) -> Result<()> {
        match self.named_state() {
            Some(location) if !state.exists()? => {
                let message = format!("there is no state at {}", state::redact(location));
                let hint = "check --state or KKVARS_STATE; the first write creates a state";
                Err(Error::new(ErrorKind::State, message).with_hint(hint).into())
            }
            _ => Ok(()),
        }
    }

    /// The state, which only a write creates.
    pub fn state(&self, loader: &Arc<Loader>) -> Result<State> {
        let mut sources = self.inventory_sources(loader);
        if sources.is_empty() {
            sources.push(NO_INVENTORY.to_owned());
        }
        self.state_of(&sources, loader)
    }

    /// The same for a command that reads no inventory. If the project names none, it means the only
    /// one that has layers.
    pub fn state_without_hosts(&self, loader: &Arc<Loader>) -> Result<State> {
        self.state_of(&self.inventory_sources(loader), loader)
    }

    fn state_of(&self, sources: &[String], loader: &Arc<Loader>) -> Result<State> {
        if self.untrusted && self.named_state().is_none() && Path::new(DEFAULT_STATE).exists() {
            // This refuses a link that leads out of the project.
            loader.real_path(DEFAULT_STATE)?;
        }
        let mut identity = Identity::new(sources, loader.clone())?;
        if let Some(name) = non_empty(&self.inventory_name) {
            identity = identity.named(name);
        }
        let state = State::new(self.named_state().unwrap_or(DEFAULT_STATE))?;
        Ok(state.for_inventory(identity).on_wait(|sentence| {
            output::warn(&Error::new(ErrorKind::State, sentence));
        }))
    }

    fn inventory_sources(&self, loader: &Loader) -> Vec<String> {
        if self.inventories.is_empty() {
            Inventory::default_sources(loader)
        } else {
            self.inventories.clone()
        }
    }

    fn named_state(&self) -> Option<&str> {
        non_empty(&self.state)
    }
}

/// An environment variable that is set to nothing counts as unset.
fn non_empty(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().filter(|text| !text.is_empty())
}
