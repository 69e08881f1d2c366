//! `kkvars check`.

mod sarif;

use std::fmt::{self, Write};
use std::process::ExitCode;

use kkvars::inspect::{self, Finding, Severity};

use super::human::{self, BAD, DOUBTFUL, FAINT, PLACE, count, paint, some_of, visible};
use super::output;
use super::sources::SourceArgs;

/// Resolve everything, and report what fails and what probably isn't meant
#[derive(clap::Args)]
pub struct Args {
    /// The hosts to check
    #[arg(default_value = "all")]
    pattern: String,
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// List every host of a finding, and not just the first few
    #[arg(long)]
    full: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Format {
    #[default]
    Text,
    Json,
    Yaml,
    Sarif,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let snapshot = args.sources.open()?.snapshot();
    let hosts = args.sources.select(&snapshot, &args.pattern)?;
    let progress = output::progress(hosts.len());
    let findings = inspect::check(&snapshot, &hosts, move || progress.inc(1))?;
    let print_data =
        |format| output::print(&findings.iter().map(Finding::to_value).collect(), format);
    match args.output {
        Format::Json => print_data(output::Format::Json)?,
        Format::Yaml => print_data(output::Format::Yaml)?,
        Format::Sarif => human::print(&format!("{:#}\n", sarif::log(&findings)))?,
        Format::Text => {
            let mut text = String::new();
            write_findings(&mut text, &findings, hosts.len(), args.full)?;
            let plays = snapshot.playbook().map_or(0, |playbook| playbook.play_count());
            if plays > 1 && args.sources.play.is_none() {
                writeln!(
                    text,
                    "Each host was checked in its first play; --play N checks another of the {plays}."
                )?;
            }
            human::print(&text)?;
        }
    }
    let fails =
        findings.iter().any(|finding| args.strict || finding.code.severity() == Severity::Error);
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn write_findings(
    out: &mut String,
    findings: &[Finding],
    checked: usize,
    full: bool,
) -> fmt::Result {
    // One broken template breaks each variable that reads it, and is one thing to mend.
    let same_cause = |a: &Finding, b: &Finding| {
        (a.code, a.origin, &a.message, &a.hosts) == (b.code, b.origin, &b.message, &b.hosts)
    };
    for group in findings.chunk_by(same_cause) {
        let [finding, ..] = group else { continue };
        let severity = finding.code.severity();
        let style = if severity == Severity::Error { BAD } else { DOUBTFUL };
        let title = paint(style.bold(), format!("{}[{}]", severity.name(), finding.code.name()));
        writeln!(out, "{}: {title}: {}", paint(PLACE, finding.origin), visible(&finding.message))?;
        let variables: Vec<_> =
            group.iter().filter_map(|finding| finding.variable.as_deref()).collect();
        let details = [
            (
                if variables.len() > 1 { "variables" } else { "variable" },
                some_of(&variables, full, |name| (*name).to_owned()),
            ),
            ("hosts", some_of(&finding.hosts, full, ToString::to_string)),
            ("help", finding.hint.clone().unwrap_or_default()),
        ];
        for (label, text) in details.iter().filter(|(_, text)| !text.is_empty()) {
            writeln!(out, "  {} {}", paint(FAINT, format!("{label}:")), visible(text))?;
        }
        out.push('\n');
    }
    let errors =
        findings.iter().filter(|finding| finding.code.severity() == Severity::Error).count();
    let totals = [count(errors, "error"), count(findings.len() - errors, "warning")].join(", ");
    writeln!(out, "Checked {}: {totals}.", count(checked, "host"))
}
