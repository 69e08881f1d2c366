//! `run --save`.

use anyhow::Context;
use kkvars::ErrorKind;
use kkvars::state::{State, Write};
use kkvars::store::Store;

use super::Args;
use super::terminal::Terminal;
use crate::cli::output;

/// Where a run's values will go.
pub struct Saving {
    state: State,
}

impl Saving {
    /// Called before the first task, since a state that can't be reached is better found then.
    pub fn prepare(args: &Args, store: &Store) -> anyhow::Result<Self> {
        Ok(Self { state: args.sources.state(store.snapshot().loader())? })
    }

    /// Stores what the run wrote, as one revision.
    pub fn finish(self, args: &Args, store: &Store, terminal: &Terminal) -> anyhow::Result<()> {
        if args.check {
            output::warn(&kkvars::Error::new(ErrorKind::Refused, "--check saves nothing"));
            return Ok(());
        }
        let names: Vec<_> = args.playbooks.iter().map(|path| path.to_string_lossy()).collect();
        let write = Write::new(format!("run {}", names.join(" ")));
        let change = self.state.save(store, &write).context("the run can't be saved")?;
        terminal.saved(change.revision());
        Ok(())
    }
}
