//! `kkvars check`.

mod playbooks;
mod sarif;

use std::fmt::{self, Write};
use std::io::Write as _;
use std::process::ExitCode;
use std::sync::Arc;

use kkvars::inspect::{self, Finding, Report, Severity};
use kkvars::store::Snapshot;

use super::human::{BAD, DOUBTFUL, FAINT, PLACE, count, paint, some_of, visible};
use super::output;
use super::sources::SourceArgs;
use playbooks::Playbooks;

/// Resolve everything, and report what fails and what probably isn't meant
#[derive(clap::Args)]
#[command(mut_arg("playbook", playbooks::repeatable))]
pub struct Args {
    /// The hosts to check
    #[arg(default_value = "all")]
    pattern: String,
    /// Exit 1 on a warning too, or if something couldn't be checked
    #[arg(long)]
    strict: bool,
    /// List every finding and every host, however many there are
    #[arg(long)]
    full: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: Format,
    // It must come before `sources`, which takes the flag's values out of the matches.
    #[command(flatten)]
    playbooks: Playbooks,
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
    let (snapshot, hosts, mut report) = check(&args.sources, &args.pattern)?;
    for playbook in args.playbooks.0.iter().skip(1) {
        let sources = SourceArgs { playbook: Some(playbook.clone()), ..args.sources.clone() };
        let (_, _, other) = check(&sources, &args.pattern)?;
        report.merge(other);
    }
    for warning in &report.unchecked {
        snapshot.loader().warn(warning.clone());
    }

    let findings = &report.findings;
    let data = || findings.iter().map(Finding::to_value).collect();
    match args.output {
        Format::Json => output::print(&data(), output::Format::Json)?,
        Format::Yaml => output::print(&data(), output::Format::Yaml)?,
        Format::Sarif => {
            let root = snapshot.loader().root();
            let log = sarif::Log::new(root, snapshot.inventory().files(), args.full);
            writeln!(output::stdout(), "{:#}", log.to_json(findings))?;
        }
        Format::Text => output::print_styled(&text(&report, hosts, args.full)?)?,
    }
    Ok(if report.fails(args.strict) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// The project, the number of its hosts that were checked, and what was found.
fn check(sources: &SourceArgs, pattern: &str) -> anyhow::Result<(Arc<Snapshot>, usize, Report)> {
    let project = match sources.project() {
        Ok(project) => project,
        Err(error) => return fault_of_playbook(sources, &error).ok_or(error),
    };
    let (snapshot, hosts) = (project.snapshot(), project.select(pattern)?);
    let progress = output::progress(hosts.len());
    let report = inspect::check_report(&snapshot, &hosts, move || progress.inc(1))?;
    Ok((snapshot, hosts.len(), report))
}

/// If the project opens without its playbook, what is wrong with that is a finding.
fn fault_of_playbook(
    sources: &SourceArgs,
    error: &anyhow::Error,
) -> Option<(Arc<Snapshot>, usize, Report)> {
    sources.playbook.as_ref()?;
    let report = Report::of_broken_playbook(error.downcast_ref()?)?;
    let project = SourceArgs { playbook: None, play: None, ..sources.clone() }.project().ok()?;
    Some((project.snapshot(), 0, report))
}

fn is_error(finding: &Finding) -> bool {
    finding.code.severity() == Severity::Error
}

fn text(report: &Report, hosts_checked: usize, full: bool) -> Result<String, fmt::Error> {
    let findings = &report.findings;
    let mut out = String::new();
    // One broken template breaks each variable that reads it, and is one thing to mend.
    let same_cause = |a: &Finding, b: &Finding| {
        a.code == b.code && a.origin == b.origin && a.message == b.message && a.hosts == b.hosts
    };
    for group in findings.chunk_by(same_cause) {
        write_group(&mut out, group, full)?;
    }
    let errors = findings.iter().filter(|finding| is_error(finding)).count();
    let warnings = count(findings.len() - errors, "warning");
    let (hosts, errors) = (count(hosts_checked, "host"), count(errors, "error"));
    write!(out, "Checked {hosts}: {errors}, {warnings}")?;
    if !report.unchecked.is_empty() {
        write!(out, ", {} not checked", count(report.unchecked.len(), "place"))?;
    }
    writeln!(out, ".")?;
    Ok(out)
}

/// Findings that differ only in their variable.
fn write_group(out: &mut String, group: &[Finding], full: bool) -> fmt::Result {
    let Some(finding) = group.first() else { return Ok(()) };
    let style = if is_error(finding) { BAD } else { DOUBTFUL };
    let title = format!("{}[{}]", finding.code.severity().name(), finding.code.name());
    let (place, title) = (paint(PLACE, finding.origin), paint(style.bold(), title));
    writeln!(out, "{place}: {title}: {}", visible(&finding.message))?;

    let variables: Vec<_> = group.iter().filter_map(|finding| finding.variable.as_ref()).collect();
    let label = if variables.len() > 1 { "variables:" } else { "variable:" };
    write_detail(out, label, &some_of(&variables, full, ToString::to_string))?;
    write_detail(out, "hosts:", &some_of(&finding.hosts, full, ToString::to_string))?;
    if let Some(hint) = &finding.hint {
        write_detail(out, "help:", hint)?;
    }
    writeln!(out)
}

fn write_detail(out: &mut String, label: &str, text: &str) -> fmt::Result {
    if text.is_empty() {
        return Ok(());
    }
    writeln!(out, "  {} {}", paint(FAINT, label), visible(text))
}
