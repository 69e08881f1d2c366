//! `kkvars hosts`.

use std::process::ExitCode;

use super::output::{self, Format};
use super::sources::SourceArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Names, groups, wildcards and ~regular expressions, joined by : or ,
    #[arg(default_value = "all")]
    pattern: String,
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let project = args.sources.project()?;
    let hosts = match args.sources.playbook {
        // Its tasks may add hosts and groups.
        Some(_) => project.views(&args.pattern)?.iter().map(|view| view.name().into()).collect(),
        None => project.hosts(&args.pattern)?,
    };
    output::print(&hosts.into_iter().collect(), args.output)?;
    Ok(ExitCode::SUCCESS)
}
