//! `kkvars unset`.

use std::process::ExitCode;

use kkvars::{Error, ErrorKind, VarPath, state};

use super::output;
use super::set::writing::{self, WriteArgs};

/// Remove a path from the runtime layer, so that the layers below show again
#[derive(clap::Args)]
pub struct Args {
    /// The hosts to write to
    pattern: String,
    /// A variable, or a path into one
    path: VarPath,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let store = args.write.open()?;
    let (state, write) = args.write.begin(store.snapshot().loader(), &[])?;
    let change = state.write(&store, &write, |draft| {
        state::unset(&writing::targets(&args.write.sources, draft, &args.pattern)?, &args.path)(
            draft,
        )
    })?;
    if change.hosts().is_empty() {
        output::warn(&Error::new(
            ErrorKind::Undefined,
            format!("{} is not in the runtime layer of any of these hosts", args.path),
        ));
    }
    args.write.report(&change, store.snapshot().loader())
}
