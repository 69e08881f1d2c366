//! Self-contained copies of a playbook with its inventory, or of a kustomization.
//!
//! The references are followed into a plan, which is written beside the destination, checked, and
//! only then given the destination's name.

mod git;
mod kustomize;
mod plan;
mod playbook;
mod remote;
mod rewrite;
mod specs;
mod tree;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::project::Loader;
use crate::store::Sources;
use crate::value::{Origin, Value};
use git::GitRoot;
use kustomize::Root;
use plan::Plan;
use remote::Fetcher;
use specs::Specs;
use tree::{Tree, moved, real};
use write::Staging;

/// Starts the name of a folder in which a copy is made. Such a folder is never copied itself.
pub const STAGING_PREFIX: &str = ".kkvars-localize-";

/// How to make a copy.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The folder whose layout is mirrored, and that no reference may leave. The default is a
    /// kustomization's own folder; for a playbook, the loader's root if it is inside, else its
    /// folder.
    pub scope: Option<PathBuf>,
    /// A playbook's inventory, extra variables and facts, and the `kkvars.yml` with further specs.
    pub sources: Sources,
    /// Places in a playbook's files where a reference that can't be copied is only a warning. One
    /// without a line stands for a whole file or folder.
    pub ignored: Vec<Origin>,
    /// Leaves out the comparison of the copy with the original.
    pub skip_verification: bool,
    /// Where the copy is until it is finished, on the destination's file system. The default is the
    /// folder that holds the destination.
    pub staging: Option<PathBuf>,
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
/// The target is a playbook, a kustomization's folder or file, or a git URL of one. After an error
/// there is no destination. Warnings go to the loader.
pub fn localize(
    target: &Path,
    destination: &Path,
    options: &Options,
    loader: &Arc<Loader>,
) -> Result<Localized> {
    let destination = loader.absolute(destination);
    let staging = Staging::new(&destination, options.staging.as_deref())?;
    let mut copy = Job { options, loader, staging: &staging }.run(target)?;
    staging.publish()?;
    copy.target = moved(&copy.target, Path::new(""), &destination);
    copy.manifest = destination.join(copy.manifest);
    Ok(copy)
}

/// Each step gives the copy's paths from its top.
struct Job<'a> {
    options: &'a Options,
    loader: &'a Arc<Loader>,
    staging: &'a Staging,
}

impl Job<'_> {
    fn run(&self, target: &Path) -> Result<Localized> {
        let path = self.loader.absolute(target);
        if let Some(git) = GitRoot::parse(&target.to_string_lossy())
            && !self.loader.exists(&path)
        {
            if self.options.scope.is_some() {
                return Err(Error::invalid("a remote target's scope is its repository"));
            }
            return self.kustomization(target, Some(git));
        }
        if self.loader.is_dir(real(self.loader, &path)?) {
            return self.kustomization(&path, None);
        }
        let folder = path.parent().unwrap_or(&path);
        if kustomize::FILE_NAMES.iter().any(|name| path.ends_with(name)) {
            return self.kustomization(folder, None);
        }
        self.playbook(&path, folder)
    }

    fn scope(&self, default: &Path) -> Result<Tree> {
        let folder = self.options.scope.as_deref().unwrap_or(default);
        Tree::at_top(self.loader, &self.loader.absolute(folder))
    }

    fn write(&self, plan: &Plan, target: &Path) -> Result<Localized> {
        let manifest = self.staging.write(plan)?.into();
        Ok(Localized { target: target.into(), manifest, files: plan.files.len(), verified: false })
    }

    /// What `kkvars.yml` holds, or null.
    fn project_file(&self) -> Result<Value> {
        let file = match &self.options.sources.rules {
            Some(file) => file,
            None if self.loader.exists("kkvars.yml") => Path::new("kkvars.yml"),
            None => return Ok(Value::NULL),
        };
        Ok(self.loader.load_vars(file)?.into())
    }

    fn kustomization(&self, target: &Path, git: Option<GitRoot>) -> Result<Localized> {
        let specs = Specs::new(&self.project_file()?)?;
        let mut plan = Plan::new(self.loader);
        let fetcher = Fetcher::new(self.loader, self.staging.scratch());
        let mut walker = kustomize::Walker::new(self.loader, &specs, &mut plan, fetcher);
        let root = match git {
            Some(git) => walker.repository(&git, PathBuf::new())?,
            None => Root::new(self.scope(target)?, target)?,
        };
        walker.root(&root, None)?;

        let mut copy = self.write(&plan, &root.place)?;
        if !self.options.skip_verification {
            let copied_root = self.staging.top().join(&root.place);
            copy.verified = kustomize::verify(target, &copied_root, self.loader)?;
        }
        Ok(copy)
    }

    fn playbook(&self, file: &Path, folder: &Path) -> Result<Localized> {
        let root = real(self.loader, self.loader.root())?;
        let folder = real(self.loader, folder)?;
        let tree = self.scope(if folder.starts_with(&root) { &root } else { &folder })?;
        let mut sources = self.options.sources.clone();
        sources.playbook = Some(file.into());
        let respelt = |path: &Path| tree.respelt(&self.loader.absolute(path));
        let sources = playbook::relocated(&sources, self.loader, respelt);
        let target = tree.place_of(&tree.respelt(file))?;
        let ignored = &self.options.ignored;
        let mut plan = Plan::new(self.loader);
        let original = playbook::follow(&sources, &tree, ignored, &mut plan)?;

        let mut copy = self.write(&plan, &target)?;
        if !self.options.skip_verification {
            playbook::verify(&original, &sources, &tree, ignored, &self.staging.top())?;
            copy.verified = true;
        }
        Ok(copy)
    }
}
