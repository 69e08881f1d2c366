//! The command line: one file per command.

mod apply;
mod check;
mod combine;
pub mod completions;
mod diff;
mod dynamic;
mod eval;
mod examples;
mod explain;
mod facts;
mod get;
mod graph;
mod groups;
mod history;
mod hosts;
mod human;
mod init;
mod localize;
mod lsp;
mod man;
pub mod output;
mod plan;
mod refs;
mod render;
mod result;
mod rollback;
mod run;
mod scratch;
mod set;
mod sources;
mod stream;
mod unset;
mod writing;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use sources::SourceArgs;

#[derive(Parser)]
#[command(version, about, after_help = examples::MAIN, arg_required_else_help = true, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the whole inventory with resolved values, as a dynamic inventory for Ansible
    #[arg(long, conflicts_with = "host")]
    list: bool,
    /// Print one host's resolved values, as a dynamic inventory for Ansible
    #[arg(long, value_name = "HOST")]
    host: Option<String>,
    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Print the resolved variables of a host or of a pattern's hosts
    #[command(after_help = examples::GET)]
    Get(get::Args),
    /// List the hosts that a pattern names
    #[command(after_help = examples::HOSTS)]
    Hosts(hosts::Args),
    /// List each group with all its hosts
    #[command(after_help = examples::GROUPS)]
    Groups(groups::Args),
    /// Print the value of a Jinja expression on a host
    #[command(after_help = examples::EVAL)]
    Eval(eval::Args),
    /// Print a template file as Ansible's template module would write it
    #[command(after_help = examples::RENDER)]
    Render(render::Args),
    /// Show where a value comes from, what it overrides and what it reads
    #[command(after_help = examples::EXPLAIN)]
    Explain(explain::Args),
    /// List every definition and use of a variable
    #[command(after_help = examples::REFS)]
    Refs(refs::Args),
    /// Resolve everything, and report errors and likely mistakes
    #[command(after_help = examples::CHECK)]
    Check(check::Args),
    /// Show the resolved values that differ between two revisions, folders or hosts
    #[command(after_help = examples::DIFF)]
    Diff(diff::Args),
    /// Show what a playbook would do on each host, and the files that it would write
    #[command(after_help = examples::PLAN)]
    Plan(plan::Args),
    /// Draw the group tree, or a variable's dependencies
    #[command(after_help = examples::GRAPH)]
    Graph(graph::Args),
    /// Merge values into hosts' stored runtime layers
    #[command(after_help = examples::SET)]
    Set(set::Args),
    /// Remove a value from hosts' stored runtime layers
    #[command(after_help = examples::UNSET)]
    Unset(unset::Args),
    /// Replace hosts' stored facts, from a file or from the hosts themselves
    #[command(after_help = examples::FACTS)]
    Facts(facts::Args),
    /// Print the global result, or merge into it
    #[command(after_help = examples::RESULT)]
    Result(result::Args),
    /// Like set, but also remove what the last apply of that name had and this one lacks
    #[command(after_help = examples::APPLY)]
    Apply(apply::Args),
    /// List the revisions of the stored layers
    #[command(after_help = examples::HISTORY)]
    History(history::Args),
    /// Write a new revision equal to an old one
    #[command(after_help = examples::ROLLBACK)]
    Rollback(rollback::Args),
    /// Run an Ansible playbook
    #[command(after_help = examples::RUN)]
    Run(run::Args),
    /// Write a self-contained copy of a playbook with its inventory, or of a kustomization
    #[command(after_help = examples::LOCALIZE)]
    Localize(localize::Args),
    /// Merge YAML or JSON documents by rules
    #[command(after_help = examples::COMBINE)]
    Combine(combine::Args),
    /// Serve an editor: values on hover, definitions, renaming and findings as you type
    #[command(after_help = examples::LSP)]
    Lsp(lsp::Args),
    /// Write a small working project
    #[command(after_help = examples::INIT)]
    Init(init::Args),
    /// Print a script that makes a shell complete commands, flags and host names
    #[command(after_help = examples::COMPLETIONS)]
    Completions(completions::Args),
    /// Print or install the man pages
    #[command(after_help = examples::MAN)]
    Man(man::Args),
}

pub fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let Some(command) = cli.command else {
        return match cli.host {
            Some(host) => dynamic::host(&cli.sources, &host),
            None if cli.list => dynamic::list(&cli.sources),
            None => Cli::command()
                .error(
                    clap::error::ErrorKind::MissingSubcommand,
                    "give a command first, or --list or --host",
                )
                .exit(),
        };
    };
    match command {
        Command::Get(args) => get::run(args),
        Command::Hosts(args) => hosts::run(args),
        Command::Groups(args) => groups::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Render(args) => render::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Refs(args) => refs::run(args),
        Command::Check(args) => check::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Plan(args) => plan::run(args),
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
        Command::Lsp(args) => lsp::run(args),
        Command::Init(args) => init::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Man(args) => man::run(args),
    }
}
