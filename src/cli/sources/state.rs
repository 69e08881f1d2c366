//! The state that the flags name, and the inventory in it.

use std::sync::Arc;

use anyhow::Result;
use kkvars::loader::Loader;
use kkvars::state::State;
use kkvars::store::Store;
use kkvars::{Error, ErrorKind, StateOptions};

use super::{SourceArgs, current_folder};
use crate::cli::output;

impl SourceArgs {
    pub fn state_options(&self) -> StateOptions {
        let mut options = StateOptions::default();
        options.location = self.state.clone();
        options.inventory_name = self.inventory_name.clone();
        options.revision = self.at;
        options.on_wait = Some(|sentence| output::warn(&Error::new(ErrorKind::State, sentence)));
        options
    }

    /// Gives `store` its stored layers, for a command that only reads.
    pub fn attach_state(&self, store: &Store) -> Result<()> {
        Ok(self.state_options().attach(&self.inventories, store.snapshot().loader(), store)?)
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
        Ok(self.state_options().attach(&self.inventories, &loader, store)?)
    }

    pub fn require_named_state(&self, state: &State, loader: &Loader) -> Result<()> {
        Ok(self.state_options().require_if_named(state, loader)?)
    }

    pub fn state(&self, loader: &Arc<Loader>) -> Result<State> {
        Ok(self.state_options().state(&self.inventories, loader)?)
    }

    pub fn state_without_hosts(&self, loader: &Arc<Loader>) -> Result<State> {
        Ok(self.state_options().state_without_hosts(&self.inventories, loader)?)
    }
}
