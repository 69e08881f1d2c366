//! The command line: one file per command.

mod apply;
mod check;
mod combine;
mod diff;
mod dynamic;
mod eval;
mod explain;
mod facts;
mod get;
mod graph;
mod groups;
mod history;
mod hosts;
mod localize;
mod output;
mod render;
mod result;
mod rollback;
mod run;
mod set;
mod sources;
mod unset;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Get(get::Args),
    Hosts(hosts::Args),
    Groups(groups::Args),
    Eval(eval::Args),
    Render(render::Args),
    Explain(explain::Args),
    Check(check::Args),
    Diff(diff::Args),
    Graph(graph::Args),
    Set(set::Args),
    Unset(unset::Args),
    Facts(facts::Args),
    Result(result::Args),
    Apply(apply::Args),
    History(history::Args),
    Rollback(rollback::Args),
    Run(run::Args),
    Localize(localize::Args),
    Combine(combine::Args),
}

pub fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    match cli.command {
        Command::Get(args) => get::run(args),
        Command::Hosts(args) => hosts::run(args),
        Command::Groups(args) => groups::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Render(args) => render::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Check(args) => check::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Graph(args) => graph::run(args),
        Command::Set(args) => set::run(args),
        Command::Unset(args) => unset::run(args),
        Command::Facts(args) => facts::run(args),
        Command::Result(args) => result::run(args),
        Command::Apply(args) => apply::run(args),
        Command::History(args) => history::run(args),
        Command::Rollback(args) => rollback::run(args),
        Command::Run(args) => run::run(args),
        Command::Localize(args) => localize::run(args),
        Command::Combine(args) => combine::run(args),
    }
}
