//! `kkvars rollback`.

use std::process::ExitCode;

use super::sources::current_folder;
use super::writing::WriteArgs;

/// Write a new revision in which the inventory's layers are as in an old one
#[derive(clap::Args)]
pub struct Args {
    /// A revision from `kkvars history`, or 0 for the empty state
    #[arg(value_name = "REV")]
    revision: u64,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let loader = args.write.sources.loader_at(&current_folder()?)?;
    let state = args.write.sources.state_without_hosts(&loader)?;
    args.write.sources.require_named_state(&state, &loader)?;
    let change = state.rollback(args.revision, &args.write.record(&[])?)?;
    args.write.report(&change, &loader)
}
