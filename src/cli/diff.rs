//! `kkvars diff`.

mod page;
mod revision;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use kkvars::inspect::{self, Comparison, Side};
use kkvars::inventory::HostId;
use kkvars::store::{Snapshot, Store};
use kkvars::{Error, ErrorKind};
use tempfile::TempDir;

use super::sources::{SourceArgs, current_folder};
use super::{human, output};
use page::Page;

const DIFFERS: u8 = 3;

/// Show the resolved values that differ between two git revisions, two folders or two hosts
#[derive(clap::Args)]
pub struct Args {
    /// The hosts to compare, or with OTHER_HOST the first host [default: all]
    pattern: Option<String>,
    /// The second host
    #[arg(conflicts_with_all = ["from", "to"])]
    other_host: Option<String>,
    /// The earlier side: a folder or a git revision
    #[arg(long, value_name = "A", required_unless_present = "other_host")]
    from: Option<String>,
    /// The later side [default: the working tree]
    #[arg(long, value_name = "B")]
    to: Option<String>,
    /// Exit 3 if anything differs
    #[arg(long)]
    exit_code: bool,
    /// List every host of a change, and not just the first few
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
    Markdown,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pattern = args.pattern.as_deref().unwrap_or("all");
    let comparison = match &args.other_host {
        Some(other) => {
            let snapshot = args.sources.open()?.snapshot();
            inspect::diff_hosts(&snapshot, snapshot.host(pattern)?, snapshot.host(other)?)?
        }
        None => compare_projects(&args, pattern)?,
    };
    if !comparison.unstable.is_empty() {
        let paths = human::some_of(&comparison.unstable, args.full, ToString::to_string);
        output::warn(&Error::new(ErrorKind::Template, format!("left out, since they differ on every run: {paths}")));
    }
    let hosts = args.other_host.as_deref().map(|other| [pattern, other]);
    let page = Page { comparison: &comparison, hosts, sources: &args.sources, full: args.full };
    let print_data = |format| output::print(&args.sources.shown(&comparison.to_value()), format);
    match args.output {
        Format::Json => print_data(output::Format::Json)?,
        Format::Yaml => print_data(output::Format::Yaml)?,
        Format::Text => human::print(&page.text()?)?,
        Format::Markdown => human::print(&page.markdown()?)?,
    }
    Ok(if args.exit_code && !comparison.is_empty() { DIFFERS.into() } else { ExitCode::SUCCESS })
}

fn compare_projects(args: &Args, pattern: &str) -> anyhow::Result<Comparison> {
    let open = |name: &Option<String>| {
        let project = Project::open(name.as_deref(), &args.sources);
        project.with_context(|| format!("in {}", name.as_deref().unwrap_or("the working tree")))
    };
    let (before, after) = (open(&args.from)?, open(&args.to)?);
    let select = |project: &Project| args.sources.select(&project.snapshot, pattern);
    let is_unknown = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(|error: &Error| error.kind() == ErrorKind::UnknownHost)
    };
    // A pattern may name what only one side has.
    let (old_hosts, new_hosts): (Vec<HostId>, Vec<HostId>) = match (select(&before), select(&after)) {
        (Err(error), Ok(hosts)) if is_unknown(&error) => (Vec::new(), hosts),
        (Ok(hosts), Err(error)) if is_unknown(&error) => (hosts, Vec::new()),
        (old_hosts, new_hosts) => (old_hosts?, new_hosts?),
    };
    let before = Side { snapshot: &before.snapshot, hosts: &old_hosts };
    Ok(inspect::diff(before, Side { snapshot: &after.snapshot, hosts: &new_hosts }, args.sources.show_secrets)?)
}

/// One side, and the temporary folder that holds it if it is a revision.
struct Project {
    snapshot: Arc<Snapshot>,
    _export: Option<TempDir>,
}

impl Project {
    fn open(name: Option<&str>, args: &SourceArgs) -> anyhow::Result<Self> {
        let here = current_folder()?;
        let (root, export) = match name {
            None => (here.clone(), None),
            Some(folder) if Path::new(folder).is_dir() => (here.join(folder), None),
            Some(name) => revision::export(name, &here, args.untrusted).map(|(root, export)| (root, Some(export)))?,
        };
        let store = Store::open(&rooted(args, &here, &root).sources(), args.loader_at(&root)?)?;
        // Both sides get the same stored layers, which are no part of the change.
        args.attach_state(&store)?;
        Ok(Self { snapshot: store.snapshot(), _export: export })
    }
}

/// The flags for the project at `root`. A path into the current folder means the same place there.
fn rooted(args: &SourceArgs, here: &Path, root: &Path) -> SourceArgs {
    let relative =
        |path: &Path| path.strip_prefix(here).map_or_else(|_| path.to_owned(), |rest| Path::new(".").join(rest));
    let mut args = args.clone();
    for source in &mut args.inventories {
        *source = relative(Path::new(source)).to_string_lossy().into_owned();
    }
    for path in [&mut args.config, &mut args.playbook, &mut args.playbook_dir, &mut args.rules].into_iter().flatten() {
        *path = relative(path);
    }
    // Facts describe the machines, so a side without its own shares those of the current folder.
    args.facts = args.facts.map(|facts| if root.join(&facts).exists() { facts } else { here.join(facts) });
    args
}
