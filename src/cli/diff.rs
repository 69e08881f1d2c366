//! `kkvars diff`.

mod page;
mod revision;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use kkvars::inspect::{self, Comparison, Side};
use kkvars::inventory::HostId;
use kkvars::store::{Snapshot, Store};
use kkvars::value::Source;
use kkvars::{Error, ErrorKind};

use super::sources::{SourceArgs, current_folder};
use super::{human, output};
use page::Page;
use revision::Export;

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
        output::warn(&Error::new(
            ErrorKind::Template,
            format!("left out, since they differ on every run: {paths}"),
        ));
    }
    if !comparison.unresolved.is_empty() {
        let names = human::some_of(&comparison.unresolved, args.full, String::clone);
        output::warn(&Error::new(
            ErrorKind::Template,
            format!("compared as written, since they can't be resolved: {names}"),
        ));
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
    let here = current_folder()?;
    // A revision is copied and read while the other side is.
    let read = |name| {
        let folder = Folder::find(name, &here, &args.sources)?;
        let snapshot = folder.open(&here, &args.sources).map_err(|error| folder.renamed(error))?;
        anyhow::Ok((folder, snapshot))
    };
    let (before, after) = rayon::join(|| read(args.from.as_deref()), || read(args.to.as_deref()));
    let ((old_folder, before), (new_folder, after)) = (before?, after?);
    compare_snapshots(args, pattern, [&old_folder, &new_folder], [&before, &after])
        .map_err(|error| new_folder.renamed(old_folder.renamed(error)))
}

fn compare_snapshots(
    args: &Args,
    pattern: &str,
    [old_folder, new_folder]: [&Folder; 2],
    [before, after]: [&Snapshot; 2],
) -> anyhow::Result<Comparison> {
    let select = |snapshot: &Snapshot| args.sources.select(snapshot, pattern);
    let is_unknown = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(|error: &Error| error.kind() == ErrorKind::UnknownHost)
    };
    // A pattern may name what only one side has.
    let (old_hosts, new_hosts): (Vec<HostId>, Vec<HostId>) = match (select(before), select(after)) {
        (Err(error), Ok(hosts)) if is_unknown(&error) => (Vec::new(), hosts),
        (Ok(hosts), Err(error)) if is_unknown(&error) => (hosts, Vec::new()),
        (old_hosts, new_hosts) => (old_hosts?, new_hosts?),
    };
    let (before, after) = (old_folder.side(before, &old_hosts), new_folder.side(after, &new_hosts));
    let progress = output::progress(new_hosts.len());
    Ok(inspect::diff(before, after, args.sources.show_secrets, || progress.inc(1))?)
}

/// The root of one side.
struct Folder<'a> {
    root: PathBuf,
    /// The revision, and its temporary copy.
    export: Option<(&'a str, Export)>,
}

impl<'a> Folder<'a> {
    fn find(name: Option<&'a str>, here: &Path, args: &SourceArgs) -> anyhow::Result<Self> {
        Ok(match name {
            None => Self { root: here.to_owned(), export: None },
            Some(folder) if Path::new(folder).is_dir() => {
                Self { root: here.join(folder), export: None }
            }
            Some(name) => {
                let (root, export) = revision::export(name, here, args.untrusted)?;
                Self { root, export: Some((name, export)) }
            }
        })
    }

    fn open(&self, here: &Path, args: &SourceArgs) -> anyhow::Result<Arc<Snapshot>> {
        let store =
            Store::open(&rooted(args, here, &self.root).sources(), args.loader_at(&self.root)?)?;
        // Both sides get the same stored layers, which are no part of the change.
        args.attach_state(&store)?;
        Ok(store.snapshot())
    }

    fn side<'s>(&'s self, snapshot: &'s Snapshot, hosts: &'s [HostId]) -> Side<'s> {
        let side = Side::new(snapshot, hosts);
        self.export.as_ref().map_or(side, |(_, export)| side.copied(&export.copy, &export.original))
    }

    /// Names a revision's file as git does, since its temporary copy is about to go.
    fn renamed(&self, failure: anyhow::Error) -> anyhow::Error {
        let in_revision = |error: &Error| {
            let (file, (revision, _)) = (error.origin().source().name()?, self.export.as_ref()?);
            let source = Source::named(format!(
                "{revision}:{}",
                file.strip_prefix(&self.root).ok()?.display()
            ));
            let renamed = Error::new(error.kind(), error.message())
                .at(source.line(error.origin().line().unwrap_or(0)));
            Some(error.hint().into_iter().fold(renamed, Error::with_hint))
        };
        failure.downcast_ref().and_then(in_revision).map_or(failure, Into::into)
    }
}

/// The flags for the project at `root`. A path into the current folder means the same place there.
fn rooted(args: &SourceArgs, here: &Path, root: &Path) -> SourceArgs {
    let relative = |path: &Path| {
        path.strip_prefix(here).map_or_else(|_| path.to_owned(), |rest| Path::new(".").join(rest))
    };
    let mut args = args.clone();
    for source in &mut args.inventories {
        *source = relative(Path::new(source)).to_string_lossy().into_owned();
    }
    for path in [&mut args.config, &mut args.playbook, &mut args.playbook_dir, &mut args.rules]
        .into_iter()
        .flatten()
    {
        *path = relative(path);
    }
    // Facts describe the machines, so a side without its own shares those of the current folder.
    args.facts =
        args.facts.map(|facts| if root.join(&facts).exists() { facts } else { here.join(facts) });
    args
}
