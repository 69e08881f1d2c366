//! `kkvars plan`.

mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use kkvars::inspect::PlanOptions;

use super::output::{self, ReportFormat};
use super::sources::SourceArgs;

#[derive(clap::Args)]
#[command(
    mut_arg("playbook", |arg| arg.hide(true).conflicts_with("file")),
    mut_arg("play", |arg| arg.hide(true).conflicts_with("file")),
)]
pub struct Args {
    /// The playbook: a file, or a collection's playbook by its full name
    #[arg(value_name = "PLAYBOOK")]
    file: PathBuf,
    /// Only the tasks with one of these tags
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Not the tasks with one of these tags
    #[arg(long, value_name = "TAGS", value_delimiter = ',')]
    skip_tags: Vec<String>,
    /// List every host, however many there are
    #[arg(long)]
    full: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: ReportFormat,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.sources.playbook = Some(args.file);
    let mut options = PlanOptions::default();
    options.tags = args.tags;
    options.skip_tags = args.skip_tags;
    options.show_secrets = args.sources.show_secrets;
    let plan = args.sources.project()?.plan(&options)?;

    match args.output {
        ReportFormat::Json => output::print(&plan.to_value(), output::Format::Json)?,
        ReportFormat::Yaml => output::print(&plan.to_value(), output::Format::Yaml)?,
        ReportFormat::Text => output::print_styled(&text::render(&plan, args.full)?)?,
    }
    for include in &plan.unfollowed {
        output::warn(include);
    }
    for fault in &plan.faults {
        output::report(&fault.clone().into());
    }
    Ok(if plan.fails() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
