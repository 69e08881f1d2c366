//! A side that is a git revision.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::ensure;
use kkvars::loader::{Disk, Files, follow_links};
use kkvars::value::Source;
use kkvars::{Error, ErrorKind};

use super::code;
use super::files::Layout;
use super::git::{Repository, Submodule};
use crate::cli::scratch::Scratch;
use crate::cli::sources::SourceArgs;

const FETCH: &str = "get it with 'git submodule update --init', or with 'git fetch' inside it";
const ALLOW: &str = "pass --allow-exec if you trust that revision";

/// A revision in a temporary folder, which is shown under the working tree's own paths. So every
/// path, link and setting leads where it would after `git checkout`.
pub struct Checkout {
    /// The revision, as the user wrote it.
    pub name: String,
    /// The top of the working tree.
    pub top: PathBuf,
    /// Where the revision's files are.
    pub copy: PathBuf,
    /// Those files, by the paths under which they are shown.
    files: Vec<PathBuf>,
    /// What the working tree lends it, by the path under which each is shown.
    borrowed: HashMap<PathBuf, PathBuf>,
    /// The submodules whose commit is not on this machine. That matters only if one is read.
    missing_submodules: Vec<PathBuf>,
    allows_exec: bool,
    is_untrusted: bool,
    changed_code: OnceLock<Option<PathBuf>>,
    scratch: Scratch,
}

impl Checkout {
    /// Checks out `tree`, for a command that was given in the folder `here`.
    pub fn new(
        name: &str,
        tree: &str,
        repository: &Repository,
        here: &Path,
        args: &SourceArgs,
    ) -> anyhow::Result<Self> {
        let scratch = Scratch::new(&std::env::temp_dir(), "kkvars-")?;
        let top = repository.top.clone();
        let mut checkout = Self {
            name: name.to_owned(),
            // A script may look at the name of its folder.
            copy: scratch.path().join("tree").join(top.file_name().unwrap_or("top".as_ref())),
            top: top.clone(),
            files: Vec::new(),
            borrowed: HashMap::new(),
            missing_submodules: Vec::new(),
            allows_exec: args.allow_exec,
            is_untrusted: args.untrusted,
            changed_code: OnceLock::new(),
            scratch,
        };
        fs::create_dir_all(&checkout.copy)?;
        fs::create_dir(checkout.empty_folder())?;
        checkout.add_tree(repository, tree, &top)?;
        checkout.prepare_root(here)?;
        // Facts describe the machines, so a revision without its own shares the working tree's.
        if let Some(facts) = &args.facts
            && let Ok(facts) = here.join(facts).canonicalize()
            && facts.starts_with(&top)
            && !checkout.unfollowed(&facts).exists()
        {
            checkout.borrow(&facts, &facts)?;
        }
        Ok(checkout)
    }

    fn empty_folder(&self) -> PathBuf {
        self.scratch.path().join("empty")
    }

    /// Adds the files of a tree, to be shown in `folder`.
    fn add_tree(
        &mut self,
        repository: &Repository,
        tree: &str,
        folder: &Path,
    ) -> anyhow::Result<()> {
        let index = self.scratch.path().join("index");
        let contents = repository.check_out(tree, &self.unfollowed(folder), &index)?;
        fs::remove_file(index)?;
        self.files.extend(contents.files.iter().map(|file| folder.join(file)));
        if !contents.submodules.is_empty() {
            let mut not_installed = repository.submodules()?;
            not_installed.retain(|it| !repository.top.join(&it.path).join(".git").exists());
            for submodule in &contents.submodules {
                // It is an empty folder on both sides.
                let is_same = |other: &Submodule| {
                    other.path == submodule.path && other.commit == submodule.commit
                };
                if not_installed.iter().any(is_same) {
                    continue;
                }
                let place = folder.join(&submodule.path);
                match repository.open_submodule(tree, submodule, &self.empty_folder()) {
                    Some(inner) => self.add_tree(&inner, &submodule.commit, &place)?,
                    None => self.missing_submodules.push(place),
                }
            }
        }
        // What git ignores, such as installed roles and password files, outlasts a checkout.
        for ignored in repository.ignored()? {
            self.borrow(&folder.join(&ignored), &repository.top.join(&ignored))?;
        }
        Ok(())
    }

    /// Shows the working tree's `lent` at `place`, as far as the revision has nothing there.
    fn borrow(&mut self, place: &Path, lent: &Path) -> io::Result<()> {
        if self.is_untrusted || self.lender(place).is_some() {
            return Ok(());
        }
        let link = self.unfollowed(place);
        // A file on the way leaves no room, and a link could lead out of the copy.
        let mut way = link.ancestors().take_while(|part| *part != self.copy);
        if way.any(|part| part.is_symlink() || part.is_file()) {
            return Ok(());
        }
        if !link.exists() {
            fs::create_dir_all(link.parent().unwrap_or(&self.copy))?;
            // The link puts it in its folder's listing, and lets a script find it.
            symlink(lent, link)?;
            self.borrowed.insert(place.to_owned(), lent.to_owned());
        } else if lent.is_dir() && !lent.is_symlink() {
            for (name, _) in Disk.list(lent)? {
                self.borrow(&place.join(&name), &lent.join(&name))?;
            }
        }
        Ok(())
    }

    /// The project's folder must exist, also in a revision from before it was made.
    fn prepare_root(&self, here: &Path) -> anyhow::Result<()> {
        let root = self.locate(here)?;
        if !root.starts_with(&self.copy) {
            let is_ignored = self.lender(here).is_some();
            ensure!(is_ignored, "in {}, the current folder leads out of the repository", self.name);
            return Ok(());
        }
        fs::create_dir_all(&root)?;
        // Whether its ansible.cfg counts depends on who can write to it, which git doesn't record.
        let mode = here.metadata()?.permissions().mode() | 0o700;
        Ok(fs::set_permissions(root, Permissions::from_mode(mode))?)
    }

    /// Where `place` is on disk, given that no link leads to it.
    fn unfollowed(&self, place: &Path) -> PathBuf {
        match place.strip_prefix(&self.top) {
            Ok(inside) => self.lender(place).unwrap_or_else(|| joined(&self.copy, inside)),
            Err(_) => place.to_owned(),
        }
    }

    /// Where the working tree has `place`, if it is borrowed or in a borrowed folder.
    fn lender(&self, place: &Path) -> Option<PathBuf> {
        place.ancestors().find_map(|folder| {
            Some(joined(self.borrowed.get(folder)?, place.strip_prefix(folder).ok()?))
        })
    }

    /// `path` with the revision's own links followed.
    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        follow_links(path, |place| {
            if self.missing_submodules.iter().any(|missing| missing == place) {
                return Err(self.refusal(place, "is a submodule whose commit is not here", FETCH));
            }
            Disk.read_link(&self.unfollowed(place))
        })
    }

    /// Whether the working tree has another file at `path` than the revision has, or none.
    fn differs(&self, path: &Path) -> bool {
        let Ok(own) = self.locate(path).and_then(fs::read) else { return false };
        !fs::read(path).is_ok_and(|current| current == own)
    }

    /// A program can load any code beside it, so one changed file of code is enough to refuse it.
    fn changed_code(&self) -> Option<&PathBuf> {
        let is_code = |file: &Path| self.locate(file).is_ok_and(|real| code::is_code(file, &real));
        let find = || self.files.iter().find(|file| is_code(file) && self.differs(file)).cloned();
        self.changed_code.get_or_init(find).as_ref()
    }

    /// The loader passes on an [`Error`] that it finds inside an I/O error.
    fn refusal(&self, path: &Path, problem: &str, hint: &str) -> io::Error {
        let message = format!("{} in {} {problem}", short_name(path), self.name);
        io::Error::other(Error::new(ErrorKind::Refused, message).with_hint(hint))
    }
}

impl Layout for Checkout {
    fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.unfollowed(&self.real_path(path)?))
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Ok(None) };
        Disk.read_link(&self.unfollowed(&self.real_path(folder)?.join(name)))
    }

    fn permit_run(&self, program: &Path) -> io::Result<()> {
        if self.allows_exec {
            return Ok(());
        }
        if program.is_absolute() && self.differs(program) {
            return Err(self.refusal(program, "is code that the working tree doesn't have", ALLOW));
        }
        let is_own = program.is_absolute() && self.locate(program)?.starts_with(&self.copy);
        if (is_own || code::loads_plugins(program))
            && let Some(changed) = self.changed_code()
        {
            let problem = format!(
                "is code that the working tree doesn't have, and {} could load it",
                short_name(program)
            );
            return Err(self.refusal(changed, &problem, ALLOW));
        }
        Ok(())
    }

    /// An untrusted revision borrows nothing, so all of it is tracked.
    fn tracked(&self, _root: &Path) -> io::Result<Option<Vec<PathBuf>>> {
        Ok(None)
    }
}

/// Unlike [`Path::join`], it adds no slash after `folder` if `inside` is empty.
fn joined(folder: &Path, inside: &Path) -> PathBuf {
    folder.components().chain(inside.components()).collect()
}

fn short_name(path: &Path) -> String {
    Source::named(path).short_name().unwrap_or_default()
}
