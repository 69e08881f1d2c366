//! `kkvars refs`.

use std::fmt::Write;
use std::process::ExitCode;

use kkvars::inspect::Reference;

use super::human::{FAINT, PLACE, paint, visible};
use super::output::{self, ReportFormat};
use super::sources::SourceArgs;

#[derive(clap::Args)]
pub struct Args {
    /// A variable's name, or a glob such as 'kube_*'
    name: String,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: ReportFormat,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let references = args.sources.project()?.refs(&args.name)?;
    let data = || references.iter().map(Reference::to_value).collect();
    match args.output {
        ReportFormat::Json => output::print(&data(), output::Format::Json)?,
        ReportFormat::Yaml => output::print(&data(), output::Format::Yaml)?,
        ReportFormat::Text => output::print_styled(&listing(&references)?)?,
    }
    Ok(if references.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// The lines themselves aren't shown, since they may hold passwords.
fn listing(references: &[Reference]) -> Result<String, std::fmt::Error> {
    let mut lines = Vec::new();
    for reference in references {
        let (place, name) = (paint(PLACE, reference.origin), visible(&reference.name));
        let holder = paint(FAINT, format_args!("({})", reference.holder.name()));
        lines.push(format!("{place}: {} of {name} {holder}", reference.kind()));
    }
    lines.dedup();
    let mut out = String::new();
    for line in lines {
        writeln!(out, "{line}")?;
    }
    Ok(out)
}
