//! `kkvars result`.

use std::path::PathBuf;
use std::process::ExitCode;

use kkvars::inventory::Inventory;
use kkvars::store::{Store, merges};
use kkvars::{Map, merge};

use super::output;
use super::sources::current_folder;
use super::writing::WriteArgs;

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
    // The result belongs to no host, so the inventory is named but not read.
    let loader = sources.loader_at(&current_folder()?)?;
    let store = Store::new(Inventory::from_value(&Map::new().into(), &loader)?, loader.clone());
    let state = sources.state_without_hosts(&loader)?;
    if !args.files.is_empty() {
        let write = args.write.record(&[])?;
        let nodes = args.write.documents(&loader, &args.files, args.secret)?;
        let change = state.write(&store, &write, |draft| merges::result(&nodes)(draft))?;
        return args.write.report(&change, &loader);
    }
    sources.require_named_state(&state, &loader)?;
    state.attach(&store, sources.at)?;
    let mut result = store.snapshot().result().clone();
    if sources.show_secrets {
        result = merge::open_all(&result, &|secret| loader.keyring().open(secret))?;
    }
    output::print(&sources.shown(&result), args.write.output)?;
    Ok(ExitCode::SUCCESS)
}
