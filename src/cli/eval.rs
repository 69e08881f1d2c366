//! `kkvars eval`.

use std::process::ExitCode;

use kkvars::Map;

use super::output::{self, Format};
use super::sources::{SourceArgs, TaskArg};

#[derive(clap::Args)]
pub struct Args {
    /// A host's name, or a pattern such as 'web:&prod'
    #[arg(value_name = "HOST_OR_PATTERN")]
    target: String,
    /// A Jinja expression, with or without {{ }} around it
    #[arg(allow_hyphen_values = true)]
    expression: String,
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: Format,
    #[command(flatten)]
    task: TaskArg,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let project = args.sources.project_at(&args.task)?;
    let value = if project.snapshot().inventory().host(&args.target).is_some() {
        project.eval(&args.target, &args.expression)?
    } else {
        let mut by_host = Map::new();
        for view in project.views(&args.target)? {
            by_host.insert(view.name(), view.eval(&args.expression)?);
        }
        // The playbook may have added a host of that name.
        by_host.remove(&args.target).unwrap_or_else(|| by_host.into())
    };
    output::print(&args.sources.shown(&value), args.output)?;
    Ok(ExitCode::SUCCESS)
}
