//! `kkvars history`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kkvars::loader::Loader;
use kkvars::state::{Revision, State};
use kkvars::{Map, Value, VarPath};

use super::human;
use super::output::{self, Format};
use super::sources::{SourceArgs, current_folder};
use super::writing::{self, record};

/// List the revisions of the stored layers, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Only those that changed this host, with what they changed
    host: Option<String>,
    /// Only those that changed this variable, or this path into one
    path: Option<VarPath>,
    /// Drop every inventory's revisions before REV, for good
    #[arg(long, value_name = "REV", conflicts_with_all = ["host", "at"])]
    prune: Option<u64>,
    /// Say how many revisions --prune would drop, and drop none
    #[arg(long, requires = "prune")]
    dry_run: bool,
    /// Print data instead of text
    #[arg(short, long, value_enum, ignore_case = true)]
    output: Option<Format>,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let loader = args.sources.loader_at(&current_folder()?)?;
    let state = args.sources.state_without_hosts(&loader)?;
    args.sources.require_named_state(&state, &loader)?;
    if let Some(oldest) = args.prune {
        prune(&args, &state, oldest)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut revisions = match &args.host {
        Some(host) => host_history(&args, &state, &loader, host)?,
        None => whole_history(&args, &state)?,
    };
    if !args.sources.show_secrets {
        for revision in &mut revisions {
            revision.command = record::shown(&revision.command);
        }
    }
    match args.output {
        Some(format) => {
            let rows = revisions.iter().map(|revision| as_value(revision, args.host.is_some()));
            output::print(&rows.collect(), format)?;
        }
        None => print_text(&revisions)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn prune(args: &Args, state: &State, oldest: u64) -> Result<()> {
    let count = state.prune(oldest, args.dry_run)?;
    let (key, verb) =
        if args.dry_run { ("would_drop", "Would drop") } else { ("dropped", "Dropped") };
    match args.output {
        Some(format) => output::print(&Map::from_iter([(key, count)]).into(), format)?,
        None => {
            let revisions = human::count(usize::try_from(count)?, "revision");
            writeln!(output::stdout(), "{verb} {revisions} before {oldest}.")?;
        }
    }
    Ok(())
}

/// Every inventory's revisions, unless a flag names one.
fn whole_history(args: &Args, state: &State) -> Result<Vec<Revision>> {
    let mut revisions = state.history(args.sources.at)?;
    if !args.sources.inventories.is_empty() || args.sources.inventory_name.is_some() {
        let wanted = state.inventory_name()?;
        revisions.retain(|revision| revision.inventory.as_ref().is_none_or(|name| *name == wanted));
    }
    Ok(revisions)
}

fn host_history(args: &Args, state: &State, loader: &Loader, host: &str) -> Result<Vec<Revision>> {
    let mut revisions = state.host_history(host, args.path.as_ref(), args.sources.at)?;
    // A host that has left the inventory still has its history. One with neither is probably
    // misspelt.
    if revisions.is_empty() && state.host_history(host, None, None)?.is_empty() {
        let snapshot = args.sources.open_files()?.snapshot();
        snapshot.inventory().select_known(host)?;
        ensure!(
            snapshot.inventory().host(host).is_some(),
            "history takes one host, and '{host}' is a group or a pattern"
        );
    }
    for revision in &mut revisions {
        writing::prepare_to_show(&mut revision.edits, loader, &args.sources)?;
    }
    Ok(revisions)
}

fn as_value(revision: &Revision, with_changes: bool) -> Value {
    let mut fields = Map::new();
    fields.insert("revision", revision.number);
    fields.insert("time", &revision.time);
    fields.insert("user", &revision.user);
    fields.insert("command", &revision.command);
    fields.insert("inventory", revision.inventory.as_ref());
    fields.insert("hosts", revision.hosts.iter().collect::<Value>());
    if with_changes {
        fields.insert("changes", revision.edits.iter().map(writing::edit_value).collect::<Value>());
    }
    fields.into()
}

fn print_text(revisions: &[Revision]) -> io::Result<()> {
    let mut out = BufWriter::new(output::stdout());
    let mixes_inventories = revisions.windows(2).any(|pair| pair[0].inventory != pair[1].inventory);
    for revision in revisions {
        let mut line = format!("{:>4}  {}  {}  ", revision.number, revision.time, revision.user);
        if let (true, Some(inventory)) = (mixes_inventories, &revision.inventory) {
            line += &format!("[{inventory}]  ");
        }
        line += &revision.command;
        // Someone else typed this, and it must not pass for lines of its own.
        writeln!(out, "{}", human::visible(&line))?;
        for edit in &revision.edits {
            let (before, after) = (as_json(&edit.before), as_json(&edit.after));
            writeln!(out, "        {} {}: {before} -> {after}", edit.part.name(), edit.path)?;
        }
    }
    out.flush()
}

/// `side` is already masked, unless secrets were asked for.
fn as_json(side: &Option<Value>) -> String {
    match side {
        Some(value) => serde_json::to_string(&value.revealed()).unwrap_or_else(|_| value.shown()),
        None => "(absent)".to_owned(),
    }
}
