//! Finds and opens what `--from` and `--to` name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use kkvars::Error;
use kkvars::inspect;
use kkvars::inventory::HostId;
use kkvars::loader::{Disk, Files, Loader};
use kkvars::store::{Snapshot, Store};
use kkvars::value::Source;

use super::checkout::Checkout;
use super::files::SideFiles;
use super::folder::Folder;
use super::git::Repository;
use crate::cli::output;
use crate::cli::sources::{SourceArgs, current_folder};

/// What one side is, before anything of it is read.
pub enum Target {
    WorkingTree,
    Folder(PathBuf),
    Revision { name: String, tree: String },
}

/// Where the command was given.
pub struct Workspace {
    here: PathBuf,
    /// Two folders can be compared without one.
    repository: anyhow::Result<Repository>,
}

impl Workspace {
    pub fn current() -> anyhow::Result<Self> {
        let here = current_folder()?;
        Ok(Self { repository: Repository::around(&here), here })
    }

    /// The earlier side and the later one.
    pub fn targets(&self, from: &str, to: Option<&str>) -> anyhow::Result<[Target; 2]> {
        if let Some(range) = self.range(from)? {
            if to.is_some() {
                bail!("'{from}' names both sides, so there is no room for --to");
            }
            return Ok(range);
        }
        let later = match to {
            Some(name) => self.target(name)?,
            None => Target::WorkingTree,
        };
        Ok([self.target(from)?, later])
    }

    /// The sides of `A..B` or `A...B`, as `git diff` takes them. `None` for anything else.
    fn range(&self, text: &str) -> anyhow::Result<Option<[Target; 2]>> {
        let dots = if text.contains("...") { "..." } else { ".." };
        let Some((first, second)) = text.split_once(dots) else { return Ok(None) };
        if Path::new(text).is_dir() || self.revision(text).is_ok() {
            return Ok(None);
        }
        let [first, second] = [first, second].map(|end| if end.is_empty() { "HEAD" } else { end });
        let mut earlier = self.revision(first).with_context(|| unknown(text))?;
        let later = self.revision(second).with_context(|| unknown(text))?;
        if dots == "..." {
            let base = self.repository()?.merge_base(first, second).with_context(|| {
                format!("{first} and {second} need a common commit, which a shallow clone may lack")
            })?;
            earlier = self.revision(base.get(..12).unwrap_or(&base))?;
        }
        Ok(Some([earlier, later]))
    }

    fn target(&self, name: &str) -> anyhow::Result<Target> {
        let revision = self.revision(name);
        if !Path::new(name).is_dir() {
            return revision.with_context(|| unknown(name));
        }
        if revision.is_ok() {
            bail!(
                "'{name}' is both a folder and a git revision; \
                 write ./{name} for the folder, or {name}~0 for the revision"
            );
        }
        Ok(Target::Folder(Path::new(name).canonicalize()?))
    }

    fn revision(&self, name: &str) -> anyhow::Result<Target> {
        Ok(Target::Revision { name: name.to_owned(), tree: self.repository()?.tree(name)? })
    }

    fn repository(&self) -> anyhow::Result<&Repository> {
        match &self.repository {
            Ok(repository) => Ok(repository),
            Err(error) => bail!("{error:#}"),
        }
    }

    pub fn open(&self, target: &Target, args: &SourceArgs) -> anyhow::Result<Side> {
        let location = match target {
            Target::WorkingTree => Location::WorkingTree,
            Target::Folder(root) => {
                let top = self.repository.as_ref().map_or(&self.here, |repository| &repository.top);
                Location::Folder(Arc::new(Folder::new(root.clone(), &self.here, top)))
            }
            Target::Revision { name, tree } => {
                let checkout = Checkout::new(name, tree, self.repository()?, &self.here, args)?;
                Location::Revision(Arc::new(checkout))
            }
        };
        Side::open(location, &self.here, args)
    }
}

fn unknown(name: &str) -> String {
    format!("'{name}' is neither a folder nor a git revision")
}

enum Location {
    WorkingTree,
    Folder(Arc<Folder>),
    Revision(Arc<Checkout>),
}

impl Location {
    /// Names a revision's file as git does, since the working tree's file of that name is another.
    fn placed(&self, error: Error) -> Error {
        let (Self::Revision(checkout), Some(file)) = (self, error.origin().source().name()) else {
            return error;
        };
        if !file.starts_with(&checkout.top) {
            return error;
        }
        let name = match error.origin().source().short_name() {
            Some(name) if Path::new(&name).is_relative() => name.into(),
            _ => file.strip_prefix(&checkout.top).unwrap_or(&file).to_owned(),
        };
        let source = Source::named(format!("{}:{}", checkout.name, name.display()));
        let line = error.origin().line().unwrap_or(0);
        let placed = Error::new(error.kind(), error.message()).at(source.line(line));
        match error.hint() {
            Some(hint) => placed.with_hint(hint),
            None => placed,
        }
    }
}

/// One state of the project, opened.
pub struct Side {
    location: Location,
    pub snapshot: Arc<Snapshot>,
}

impl Side {
    fn open(location: Location, here: &Path, args: &SourceArgs) -> anyhow::Result<Self> {
        let mut sources = args.sources();
        let (files, root): (Arc<dyn Files>, &Path) = match &location {
            Location::WorkingTree => (Arc::new(Disk), here),
            Location::Revision(checkout) => (Arc::new(SideFiles(checkout.clone())), here),
            Location::Folder(folder) => {
                // Facts describe the machines, so a folder without its own shares this one's.
                if let Some(facts) = &mut sources.facts
                    && !folder.root.join(&facts).exists()
                {
                    *facts = here.join(&facts);
                }
                (Arc::new(SideFiles(folder.clone())), &folder.root)
            }
        };
        // The same goes for the fact cache. A fault in the settings here is this side's own.
        if !matches!(location, Location::WorkingTree)
            && let Ok(working) = Loader::open(args.loader_options(here, args.permissions()))
        {
            sources.fact_cache_of = Some(Arc::new(working));
        }
        let mut options = args.loader_options(root, args.permissions());
        options.files = files;
        let loader = Arc::new(Loader::open(options).map_err(|error| location.placed(error))?);
        let store = Store::open(&sources, loader.clone());
        report_warnings(&location, &loader);
        let store = store.map_err(|error| failure(&location, &loader, error))?;
        // Both sides get the same stored layers, which are no part of the change.
        args.attach_working_state(&store)?;
        Ok(Self { location, snapshot: store.snapshot() })
    }

    /// An error that came from this side, ready to be reported.
    pub fn failure(&self, error: Error) -> Error {
        failure(&self.location, self.snapshot.loader(), error)
    }

    pub fn report_warnings(&self) {
        report_warnings(&self.location, self.snapshot.loader());
    }

    pub fn with_hosts<'s>(&'s self, hosts: &'s [HostId]) -> inspect::Side<'s> {
        let side = inspect::Side::new(&self.snapshot, hosts);
        match &self.location {
            // A script that runs in the copy may print its path.
            Location::Revision(checkout) => side.copied(&checkout.copy, &checkout.top),
            Location::Folder(folder) if folder.copy != folder.root => {
                side.copied(&folder.copy, &folder.original)
            }
            _ => side,
        }
    }
}

fn failure(location: &Location, loader: &Arc<Loader>, error: Error) -> Error {
    // The line that a report quotes must be read from the side that failed.
    if !matches!(location, Location::Revision(_)) {
        output::watch(loader);
    }
    location.placed(error)
}

fn report_warnings(location: &Location, loader: &Loader) {
    for warning in loader.take_warnings() {
        output::warn(&location.placed(warning));
    }
}
