//! `kkvars facts`.

use std::path::PathBuf;
use std::process::ExitCode;

use kkvars::Value;
use kkvars::format::parse_facts;
use kkvars::store::merges;

use super::combine::input;
use super::set::writing::{self, WriteArgs};

/// Replace the hosts' facts
#[derive(clap::Args)]
pub struct Args {
    /// The hosts to write to
    pattern: String,
    /// A map of facts or a file of Ansible's jsonfile cache, or - for stdin
    #[arg(short, long, value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let store = args.write.sources.open_files()?;
    let loader = store.snapshot().loader().clone();
    let (state, write) = args.write.begin(&loader, &[])?;
    let facts = input::read(&loader, &args.file, |text, source, limits| parse_facts(text, source, limits).map(Value::from))?;
    let change = state.write(&store, &write, |draft| {
        merges::remote(writing::names(draft, &writing::targets(&args.write.sources, draft, &args.pattern)?), &facts)(draft)
    })?;
    args.write.report(&change, &loader)
}
