//! `run --save`.

use std::collections::BTreeMap;

use anyhow::Context;
use kkvars::state::{LeftOut, Reason, State, Write};
use kkvars::store::Store;
use kkvars::{Error, ErrorKind};

use super::Args;
use super::terminal::Terminal;
use crate::cli::{human, output};

/// Where a run's values will go.
pub struct Saving {
    state: State,
}

impl Saving {
    /// Called before the first task, so that no host is changed by a run whose results are lost.
    pub fn prepare(args: &Args, store: &Store) -> anyhow::Result<Self> {
        let loader = store.snapshot().loader().clone();
        let state = args.sources.state(&loader)?;
        if !args.check {
            state.check_writable().context("the run could not be saved")?;
            // A password is fetched only when it is needed, which may be after the last task.
            if !loader.keyring().is_empty() {
                loader.keyring().encrypt(b"").context("the run's secrets could not be saved")?;
            }
        }
        Ok(Self { state })
    }

    /// Stores what the run wrote, as one revision.
    pub fn finish(self, args: &Args, store: &Store, terminal: &Terminal) -> anyhow::Result<()> {
        if args.check {
            output::warn(&Error::new(ErrorKind::Refused, "--check saves nothing"));
            return Ok(());
        }
        let names: Vec<_> = args.playbooks.iter().map(|path| path.to_string_lossy()).collect();
        let write = Write::new(format!("run {}", names.join(" ")));
        let change = self.state.save(store, &write).context("the run can't be saved")?;
        warn_of(change.left_out());
        terminal.saved(change.revision());
        Ok(())
    }
}

/// One warning for each variable, however many hosts have it.
fn warn_of(left_out: &[LeftOut]) {
    let mut places: BTreeMap<(Reason, String), Vec<&str>> = BTreeMap::new();
    for value in left_out {
        let place = value.host.as_deref().unwrap_or("the result");
        places.entry((value.reason, value.path.to_string())).or_default().push(place);
    }
    for ((reason, path), places) in places {
        let why = match reason {
            Reason::NoPassword => "it holds a secret, and no vault password was given",
            Reason::SecretName => "its name is a secret",
            Reason::SecretHost => "the host's name is a secret",
            _ => "it was written to during the run, and that value stays",
        };
        let places = human::some_of(&places, false, ToString::to_string);
        let message = format!("{path} was not saved for {places}: {why}");
        output::warn(&Error::new(ErrorKind::State, message));
    }
}
