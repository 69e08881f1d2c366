//! The state that the flags name.

use std::path::Path;

use kkvars::loader::Loader;
use kkvars::state::State;
use kkvars::store::Store;

use super::SourceArgs;

impl SourceArgs {
    pub fn attach_state(&self, store: &Store) -> anyhow::Result<()> {
        let state = self.state(store.snapshot().loader())?;
        if self.at.is_some() || state.revision()? > 0 {
            state.attach(store, self.at)?;
        }
        Ok(())
    }

    /// The state, which only a write creates.
    pub fn state(&self, loader: &Loader) -> anyhow::Result<State> {
        if self.untrusted && self.state.is_none() && Path::new(&self.state_location()).exists() {
            loader.permit_read(self.state_location())?;
        }
        Ok(State::open_or_create(&self.state_location())?)
    }

    pub fn state_location(&self) -> String {
        self.state
            .clone()
            .filter(|location| !location.is_empty())
            .unwrap_or_else(|| ".kkvars/state.db".to_owned())
    }
}
