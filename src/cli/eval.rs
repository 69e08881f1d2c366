//! `kkvars eval`.

use std::process::ExitCode;

use super::output::{self, Format};
use super::sources::SourceArgs;

#[derive(clap::Args)]
pub struct Args {
    host: String,
    /// A Jinja expression, with or without {{ }} around it
    #[arg(allow_hyphen_values = true)]
    expression: String,
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let value = args.sources.project()?.eval(&args.host, &args.expression)?;
    output::print(&args.sources.shown(&value), args.output)?;
    Ok(ExitCode::SUCCESS)
}
