//! `kkvars diff`.

mod checkout;
mod code;
mod files;
mod folder;
mod git;
mod markdown;
mod page;
mod side;
mod text;

use std::process::ExitCode;

use kkvars::inspect::{self, Comparison};
use kkvars::loader::settings::AnsibleVersion;
use kkvars::{Error, ErrorKind};

use super::sources::SourceArgs;
use super::{human, output};
use page::Page;
use side::{Target, Workspace};

const DIFFERS: u8 = 3;

/// Show the resolved values that differ between two git revisions, two folders or two hosts
#[derive(clap::Args)]
pub struct Args {
    /// The hosts to compare, or with OTHER_HOST the first host [default: all]
    pattern: Option<String>,
    /// The second host
    #[arg(conflicts_with_all = ["from", "to", "to_ansible_version"])]
    other_host: Option<String>,
    /// The earlier side: a folder or a git revision. A...B is what B changed since it left A
    #[arg(long, value_name = "A", required_unless_present_any = ["other_host", "to_ansible_version"])]
    from: Option<String>,
    /// The later side [default: the working tree]
    #[arg(long, value_name = "B", requires = "from")]
    to: Option<String>,
    /// Follow this ansible-core on the later side, to see what an upgrade would change
    #[arg(long, value_name = "VERSION")]
    to_ansible_version: Option<AnsibleVersion>,
    /// Exit 3 if anything differs
    #[arg(long)]
    exit_code: bool,
    /// List every change and every host, however many there are
    #[arg(long)]
    full: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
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
    Markdown,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pattern = args.pattern.as_deref().unwrap_or("all");
    let comparison = match &args.other_host {
        Some(other) => args.sources.project()?.diff_hosts(pattern, other)?,
        None => compare_projects(&args, pattern)?,
    };
    warn_of_gaps(&comparison, args.full);

    let hosts = args.other_host.as_deref().map(|other| [pattern, other]);
    let page = Page { comparison: &comparison, hosts, sources: &args.sources, full: args.full };
    let data = || args.sources.shown(&comparison.to_value());
    match args.output {
        Format::Json => output::print(&data(), output::Format::Json)?,
        Format::Yaml => output::print(&data(), output::Format::Yaml)?,
        Format::Text => output::print_styled(&text::render(&page)?)?,
        Format::Markdown => output::print_styled(&markdown::render(&page))?,
    }
    Ok(if args.exit_code && !comparison.is_empty() { DIFFERS.into() } else { ExitCode::SUCCESS })
}

fn warn_of_gaps(comparison: &Comparison, full: bool) {
    let warn = |message| output::warn(&Error::new(ErrorKind::Template, message));
    if !comparison.unstable.is_empty() {
        let paths = human::some_of(&comparison.unstable, full, ToString::to_string);
        warn(format!("left out, since they differ on every run: {paths}"));
    }
    if !comparison.unresolved.is_empty() {
        let names = human::some_of(&comparison.unresolved, full, String::clone);
        warn(format!("compared as written, since they can't be resolved: {names}"));
    }
}

fn compare_projects(args: &Args, pattern: &str) -> anyhow::Result<Comparison> {
    let workspace = Workspace::current()?;
    let [earlier, later] = match &args.from {
        Some(from) => workspace.targets(from, args.to.as_deref())?,
        None => [Target::WorkingTree, Target::WorkingTree],
    };
    let mut later_sources = args.sources.clone();
    later_sources.ansible_version = args.to_ansible_version.or(args.sources.ansible_version);
    let (before, after) = rayon::join(
        || workspace.open(&earlier, &args.sources),
        || workspace.open(&later, &later_sources),
    );
    let (before, after) = (before?, after?);

    let [old_hosts, new_hosts] =
        args.sources.selection().select_in_either([&before.snapshot, &after.snapshot], pattern);
    let old_hosts = old_hosts.map_err(|error| before.failure(error))?;
    let new_hosts = new_hosts.map_err(|error| after.failure(error))?;
    let progress = output::progress(new_hosts.len());
    let comparison = inspect::diff(
        before.with_hosts(&old_hosts).mapping_errors(&|error| before.failure(error)),
        after.with_hosts(&new_hosts).mapping_errors(&|error| after.failure(error)),
        args.sources.show_secrets,
        move || progress.inc(1),
    );
    before.report_warnings();
    after.report_warnings();
    Ok(comparison?)
}
