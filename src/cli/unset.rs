//! `kkvars unset`.

use std::process::ExitCode;

use kkvars::{Error, ErrorKind, VarPath, state};

use super::output;
use super::writing::WriteArgs;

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
    let loader = store.snapshot().loader().clone();
    let write = args.write.record(&[])?;
    let change = args.write.sources.state(&loader)?.write(&store, &write, |draft| {
        let hosts = args.write.targets(draft, &args.pattern)?;
        state::unset(&hosts, &args.path)(draft)
    })?;
    if change.hosts().is_empty() {
        let message = format!("{} is not in the runtime layer of any of these hosts", args.path);
        output::warn(&Error::new(ErrorKind::Undefined, message));
    }
    args.write.report(&change, &loader)
}
