//! `kkvars completions`: the shell asks kkvars itself for candidates, so they include host names.

use std::ffi::OsStr;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate};
use kkvars::inventory::Inventory;
use kkvars::loader::{Loader, LoaderOptions};

use super::{Cli, output};

const VARIABLE: &str = "KKVARS_COMPLETE";

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
    shell: String,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let shells = Shells::builtins();
    let shell = shells.completer(&args.shell).context("there are no completions for that shell")?;
    shell.write_registration(VARIABLE, "kkvars", "kkvars", "kkvars", &mut output::stdout())?;
    Ok(ExitCode::SUCCESS)
}

/// If a shell is asking for completions, answers and exits.
pub fn answer_shell() {
    let command = || {
        let mut command = Cli::command();
        // Each subcommand's arguments are deferred until then.
        command.build();
        command.mut_subcommands(with_host_names)
    };
    CompleteEnv::with_factory(command).var(VARIABLE).complete();
}

fn with_host_names(command: Command) -> Command {
    let names_hosts = |arg: &clap::Arg| {
        let mut names = arg.get_value_names().unwrap_or_default().iter();
        names.any(|name| name.contains("HOST") || name.contains("PATTERN"))
    };
    command.mut_args(|arg| {
        if names_hosts(&arg) { arg.add(ArgValueCompleter::new(hosts_and_groups)) } else { arg }
    })
}

fn hosts_and_groups(typed: &OsStr) -> Vec<CompletionCandidate> {
    let Some(inventory) = inventory() else { return Vec::new() };
    let hosts = inventory.hosts().map(|host| inventory.name(host).to_string());
    let names = hosts.chain(inventory.groups().map(|group| group.name().to_string()));
    names
        .filter(|name| name.starts_with(&*typed.to_string_lossy()))
        .map(CompletionCandidate::new)
        .collect()
}

/// The inventory that the line being typed names. Pressing Tab must not run a project's scripts.
fn inventory() -> Option<Inventory> {
    let words: Vec<_> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let given = words.windows(2).filter(|pair| matches!(pair[0].as_str(), "-i" | "--inventory"));
    let sources: Vec<_> = given.map(|pair| pair[1].clone()).collect();
    let mut options = LoaderOptions::default();
    options.permissions.runs_nothing = true;
    let loader = Arc::new(Loader::open(options).ok()?);
    Inventory::load(&sources, loader.root(), &loader).ok()
}
