//! `kkvars facts`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use kkvars::Value;
use kkvars::format::{parse_data, parse_facts};
use kkvars::inventory::HostId;
use kkvars::loader::Loader;
use kkvars::run::{self, Options};
use kkvars::store::{Store, merges};

use super::combine::input;
use super::output;
use super::run::cancel_on_signals;
use super::run::connection::{ConnectionArgs, spare_memory};
use super::writing::{self, WriteArgs};

/// Replace the hosts' facts, from a file or from the hosts themselves
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("origin").required(true).args(["file", "gather"]))]
pub struct Args {
    /// The hosts to write to
    pattern: String,
    /// A map of facts, a file of Ansible's jsonfile cache, what setup --tree wrote, or - for stdin
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Ask the hosts
    #[arg(long)]
    gather: bool,
    /// If some hosts fail, store the facts of the others
    #[arg(long, conflicts_with = "file")]
    keep_going: bool,
    /// How many hosts to ask at once
    #[arg(long, value_name = "N", conflicts_with = "file")]
    forks: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    write: WriteArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let store = args.write.open()?;
    let loader = store.snapshot().loader().clone();
    let write = args.write.record(&[])?;
    let state = args.write.sources.state(&loader)?;
    if let Some(file) = &args.file {
        let facts = read_facts(&loader, file)?;
        let change = state.write(&store, &write, |draft| {
            let hosts = args.write.targets(draft, &args.pattern)?;
            merges::remote(writing::names(draft, &hosts), &facts)(draft)
        })?;
        return args.write.report(&change, &loader);
    }
    ensure!(
        !write.dry_run || args.write.sources.allow_exec,
        "gathering runs commands on the hosts, which --dry-run does only with --allow-exec"
    );
    // The hosts are asked before the transaction starts, so that a slow one holds up no other
    // writer.
    state.attach(&store, None)?;
    let (answers, failures) = gather(&args, &store)?;
    ensure!(!answers.is_empty(), "no host answered, so nothing was stored");
    ensure!(
        failures == 0 || args.keep_going,
        "not every host answered, so nothing was stored; --keep-going stores the rest"
    );
    let change = state.write(&store, &write, |draft| {
        for (host, facts) in &answers {
            draft.set_remote(*host, facts)?;
        }
        Ok(())
    })?;
    args.write.report(&change, &loader)?;
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read_facts(loader: &Loader, file: &Path) -> Result<Value> {
    let mut is_empty = false;
    let facts = input::read(loader, file, |text, source, limits| {
        let facts = parse_facts(text, source, limits)?;
        is_empty = facts.is_empty() && parse_data(text, source, limits)?.is_null();
        Ok(facts.into())
    })?;
    if is_empty { Err(writing::empty_file(file)) } else { Ok(facts) }
}

/// The facts of the hosts that answered, and how many didn't. It reports each of those.
fn gather(args: &Args, store: &Store) -> Result<(Vec<(HostId, Value)>, usize)> {
    let snapshot = store.snapshot();
    let hosts = args.write.targets(&snapshot, &args.pattern)?;
    let mut options = Options::new(snapshot.loader().config());
    options.connection = args.connection.options(snapshot.loader().config())?;
    if let Some(forks) = args.forks {
        options.forks = forks.get();
    }
    spare_memory(options.forks);
    cancel_on_signals(&options.cancelled)?;
    let bar = output::progress(hosts.len());
    let outcomes = run::gather(&snapshot, &hosts, &options, || bar.inc(1))?;
    bar.finish_and_clear();
    ensure!(!options.cancelled.load(Ordering::Relaxed), "interrupted, so nothing was stored");
    let mut answers = Vec::with_capacity(hosts.len());
    for (&host, outcome) in hosts.iter().zip(outcomes) {
        match outcome {
            Ok(facts) => answers.push((host, facts.into())),
            Err(error) => output::report(&error.into()),
        }
    }
    let failures = hosts.len() - answers.len();
    Ok((answers, failures))
}
