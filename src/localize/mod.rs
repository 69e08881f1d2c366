//! Self-contained copies of a playbook with its inventory, or of a kustomization.
//!
//! The references are followed into a plan, which is written beside the destination, checked, and only
//! then given the destination's name.

mod kustomize;
mod plan;
mod playbook;
mod remote;
mod rewrite;
mod specs;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::project::Loader;
use crate::store::Sources;
use crate::value::{Origin, Value};
use kustomize::Root;
use plan::{Plan, SCRATCH_PREFIX, Tree, real, shown};
use remote::{Fetcher, GitRoot};
use specs::Specs;

/// How to make a copy.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The folder whose layout is mirrored, and that no reference may leave. The default is a
    /// kustomization's own folder; for a playbook, the loader's root if it is inside, else its folder.
    pub scope: Option<PathBuf>,
    /// A playbook's inventory, extra variables and facts, and the `kkvars.yml` with further specs.
    pub sources: Sources,
    /// Places in a playbook's files where a reference that can't be copied is only a warning. One without a line
    /// stands for a whole file or folder.
    pub ignored: Vec<Origin>,
    /// Leaves out the comparison of the copy with the original.
    pub skip_verification: bool,
}

/// A finished copy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Localized {
    /// The playbook or the kustomization's folder, in the copy.
    pub target: PathBuf,
    /// The list of checksums, for `sha256sum -c`.
    pub manifest: PathBuf,
    /// How many files the manifest lists.
    pub files: usize,
    /// Whether the copy was compared with the original.
    pub verified: bool,
}

/// Copies `target` and all that it needs to the new folder `destination`.
///
/// The target is a playbook, a kustomization's folder or file, or a git URL of one. After an error there is
/// no destination. Warnings go to the loader.
pub fn localize(
    target: &Path,
    destination: &Path,
    options: &Options,
    loader: &Arc<Loader>,
) -> Result<Localized> {
    let destination = loader.absolute(destination);
    let parent = destination.parent().filter(|_| destination.symlink_metadata().is_err());
    let parent =
        parent.ok_or_else(|| Error::invalid(format!("{} already exists", shown(&destination))))?;
    let scratch = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(real(parent)?);
    let scratch = scratch.map_err(|cause| Error::io(parent, cause))?;
    let job = Job { options, loader, scratch: scratch.path(), top: scratch.path().join("copy") };

    let path = loader.absolute(target);
    let git = GitRoot::parse(&target.to_string_lossy()).filter(|_| !path.exists());
    let copy = match (git, path.parent()) {
        (Some(_), _) if options.scope.is_some() => {
            Err(Error::invalid("a remote target's scope is its repository"))
        }
        (Some(git), _) => job.kustomization(target, Some(git)),
        _ if real(&path)?.is_dir() => job.kustomization(&path, None),
        (_, Some(folder)) if kustomize::FILE_NAMES.iter().any(|name| path.ends_with(name)) => {
            job.kustomization(folder, None)
        }
        _ => job.playbook(&path),
    }?;
    fs::rename(&job.top, &destination).map_err(|cause| Error::io(&destination, cause))?;
    let placed = |path: &Path| destination.iter().chain(path).collect();
    Ok(Localized { target: placed(&copy.target), manifest: placed(&copy.manifest), ..copy })
}

struct Job<'a> {
    options: &'a Options,
    loader: &'a Arc<Loader>,
    scratch: &'a Path,
    /// Where the copy is until it has passed.
    top: PathBuf,
}

impl Job<'_> {
    fn scope(&self, default: &Path) -> Result<Tree> {
        let source = real(&self.loader.absolute(self.options.scope.as_deref().unwrap_or(default)))?;
        Ok(Tree { source, place: PathBuf::new() })
    }

    fn finish(
        &self,
        plan: &Plan,
        target: PathBuf,
        verify: impl FnOnce() -> Result<bool>,
    ) -> Result<Localized> {
        let manifest = plan.write(&self.top)?.into();
        Ok(Localized {
            target,
            manifest,
            files: plan.len(),
            verified: !self.options.skip_verification && verify()?,
        })
    }

    fn kustomization(&self, target: &Path, git: Option<GitRoot>) -> Result<Localized> {
        let loader = &**self.loader;
        let rules = self.options.sources.rules.clone();
        let rules =
            rules.or_else(|| Some(loader.absolute("kkvars.yml")).filter(|file| file.exists()));
        let specs =
            Specs::new(&Value::from(rules.map(|file| loader.load_vars(file)).transpose()?))?;
        let mut plan = Plan::new(loader);
        let (fetcher, chain, done) =
            (Fetcher::new(loader, self.scratch), Vec::new(), Default::default());
        let mut walker =
            kustomize::Walker { loader, specs: &specs, plan: &mut plan, fetcher, chain, done };
        let root = match git {
            Some(mut git) => {
                git.place = PathBuf::new();
                walker.repository(&git, Path::new(""))?
            }
            None => Root::new(self.scope(target)?, target)?,
        };
        walker.root(&root, None)?;
        self.finish(&plan, root.place.clone(), || {
            kustomize::verify(target, &self.top.join(&root.place), loader)
        })
    }

    fn playbook(&self, file: &Path) -> Result<Localized> {
        let (root, folder) = (real(self.loader.root())?, real(file.parent().unwrap_or(file))?);
        let tree = self.scope(if folder.starts_with(&root) { &root } else { &folder })?;
        let sources = Sources { playbook: Some(file.into()), ..self.options.sources.clone() };
        let sources = playbook::relocated(&sources, self.loader, |path| {
            tree.respelt(self.loader.absolute(path))
        });
        let target = tree.place_of(&tree.respelt(file.into()))?;
        let mut plan = Plan::new(self.loader);
        let original =
            playbook::follow(&sources, self.loader, &tree, &self.options.ignored, &mut plan)?;
        self.finish(&plan, target, || {
            playbook::verify(&original, &sources, &tree, &self.options.ignored, &self.top)
                .map(|()| true)
        })
    }
}
