//! `kkvars history`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kkvars::loader::Loader;
use kkvars::state::{Revision, State};
use kkvars::{Map, Value, VarPath};

use super::output::{self, Format};
use super::set::writing;
use super::sources::{SourceArgs, current_folder};

/// List the revisions of the stored layers, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Only those that changed this host, with what they changed
    host: Option<String>,
    /// Only those that changed this variable, or this path into one
    path: Option<VarPath>,
    /// Drop the revisions before REV, for good
    #[arg(long, value_name = "REV", conflicts_with_all = ["host", "at"])]
    prune: Option<u64>,
    /// Say how many revisions --prune would drop, and drop none
    #[arg(long, requires = "prune")]
    dry_run: bool,
    /// Print data instead of text
    #[arg(short, long, value_enum)]
    output: Option<Format>,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let loader = args.sources.loader_at(&current_folder()?)?;
    let state = args.sources.state(&loader)?;
    let mut out = std::io::stdout();
    if let Some(oldest) = args.prune {
        let count = state.prune(oldest, args.dry_run)?;
        let (key, verb) =
            if args.dry_run { ("would_drop", "Would drop") } else { ("dropped", "Dropped") };
        match args.output {
            Some(format) => output::print(&Map::from_iter([(key, count)]).into(), format)?,
            None => writeln!(
                out,
                "{verb} {count} revision{} before {oldest}.",
                if count == 1 { "" } else { "s" }
            )?,
        }
        return Ok(ExitCode::SUCCESS);
    }
    let revisions = match &args.host {
        Some(host) => host_history(&args, &state, &loader, host)?,
        None => state.history(args.sources.at)?,
    };
    match args.output {
        Some(format) => output::print(
            &revisions.iter().map(|it| as_value(it, args.host.is_some())).collect(),
            format,
        )?,
        None => revisions.iter().try_for_each(|revision| print_text(&mut out, revision))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn host_history(args: &Args, state: &State, loader: &Loader, host: &str) -> Result<Vec<Revision>> {
    let mut revisions = state.host_history(host, args.path.as_ref(), args.sources.at)?;
    // A host that has left the inventory still has its history. One with neither is probably misspelt.
    if revisions.is_empty() && state.host_history(host, None, None)?.is_empty() {
        let snapshot = args.sources.open_files()?.snapshot();
        snapshot.inventory().select_known(host)?;
        ensure!(
            snapshot.inventory().host(host).is_some(),
            "history takes one host, and '{host}' is a group or a pattern"
        );
    }
    for revision in &mut revisions {
        revision.edits =
            writing::shown(std::mem::take(&mut revision.edits), loader, &args.sources)?;
    }
    Ok(revisions)
}

fn as_value(revision: &Revision, with_changes: bool) -> Value {
    let mut fields = Map::from_iter([
        ("revision", Value::from(revision.number)),
        ("time", Value::from(&revision.time)),
        ("user", Value::from(&revision.user)),
        ("command", Value::from(&revision.command)),
        ("hosts", revision.hosts.iter().collect()),
    ]);
    fields.extend(
        with_changes.then(|| {
            ("changes", revision.edits.iter().map(writing::edit_value).collect::<Value>())
        }),
    );
    fields.into()
}

fn print_text(out: &mut impl Write, revision: &Revision) -> std::io::Result<()> {
    // Someone else typed these, and they must not steer this terminal.
    let [user, command] =
        [&revision.user, &revision.command].map(|text| text.replace(char::is_control, " "));
    writeln!(out, "{:>4}  {}  {user}  {command}", revision.number, revision.time)?;
    for edit in &revision.edits {
        let [before, after] = [&edit.before, &edit.after].map(|side| match side {
            Some(value) => {
                serde_json::to_string(&value.revealed()).unwrap_or_else(|_| value.shown())
            }
            None => "(absent)".to_owned(),
        });
        writeln!(out, "        {} {}: {before} -> {after}", edit.part.name(), edit.path)?;
    }
    Ok(())
}
