//! `kkvars render`.

use std::io::Write;
use std::process::ExitCode;

use super::output;
use super::sources::{SourceArgs, TaskArg};

#[derive(clap::Args)]
pub struct Args {
    host: String,
    /// The template. One that isn't here is looked for among those that the playbook's tasks write
    file: String,
    #[command(flatten)]
    task: TaskArg,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let text = args.sources.project_at(&args.task)?.render(&args.host, &args.file)?;
    output::stdout().write_all(args.sources.shown(&text).text().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
