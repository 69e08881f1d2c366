//! `kkvars result`.

use std::path::PathBuf;
use std::process::ExitCode;

use kkvars::inventory::Inventory;
use kkvars::store::{Store, merges};
use kkvars::{Map, merge};

use super::output;
use super::set::writing::{self, WriteArgs};
use super::sources::current_folder;

/// Print the global result, or merge into it. Templates read it as kkvars_result
#[derive(clap::Args)]
pub struct Args {
    /// A map to merge deeply into the result, or - for stdin
    #[arg(short, long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Mark the values secret, and store them encrypted with the vault password
    #[arg(long, requires = "files")]
    secret: bool,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let sources = &args.write.sources;
    // The result belongs to no host, so it needs no inventory.
    let loader = sources.loader_at(&current_folder()?)?;
    let store = Store::new(Inventory::from_value(&Map::new().into(), &loader)?, loader.clone());
    if !args.files.is_empty() {
        let (state, write) = args.write.begin(&loader, &[])?;
        let nodes = writing::nodes(&store, &args.files, args.secret)
            .map_err(|error| args.write.discreet(args.secret, error))?;
        return args
            .write
            .report(&state.write(&store, &write, |draft| merges::result(&nodes)(draft))?, &loader);
    }
    sources.attach_state(&store)?;
    let mut result = store.snapshot().result().clone();
    if sources.show_secrets {
        result = merge::open_all(&result, &|secret| loader.keyring().open(secret))?;
    }
    output::print(&sources.shown(&result), args.write.output)?;
    Ok(ExitCode::SUCCESS)
}
