//! `kkvars groups`.

use std::process::ExitCode;

use kkvars::{Map, Value};

use super::output::{self, Format};
use super::sources::SourceArgs;

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let groups = args.sources.project()?.groups()?;
    let groups: Map =
        groups.into_iter().map(|(name, hosts)| (name, Value::from_iter(hosts))).collect();
    output::print(&groups.into(), args.output)?;
    Ok(ExitCode::SUCCESS)
}
