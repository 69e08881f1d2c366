//! `kkvars rollback`.

use std::process::ExitCode;

use super::set::writing::WriteArgs;
use super::sources::current_folder;

/// Write a new revision that is equal to an old one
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
    let (state, write) = args.write.begin(&loader, &[])?;
    args.write.report(&state.rollback(args.revision, &write)?, &loader)
}
