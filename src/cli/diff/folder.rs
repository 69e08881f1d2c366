//! A side that is another folder.

use std::io;
use std::path::{Path, PathBuf};

use kkvars::loader::{Disk, Files, follow_links};

use super::files::Layout;

/// A folder that is read as if the command had been given there. A path that leads into the
/// current project, as `$PWD/ansible.cfg` does, means the same place in the folder's project.
pub struct Folder {
    /// The folder, with its links followed.
    pub root: PathBuf,
    /// The top of the current project.
    pub original: PathBuf,
    /// What corresponds to that on this side.
    pub copy: PathBuf,
}

impl Folder {
    /// `top` is the top of the repository that holds `here`, or else `here` itself.
    pub fn new(root: PathBuf, here: &Path, top: &Path) -> Self {
        let subfolder = here.strip_prefix(top).unwrap_or(Path::new(""));
        let (original, copy) = match root.ancestors().nth(subfolder.components().count()) {
            // The same subfolder of another checkout.
            Some(its_top) if root.ends_with(subfolder) => (top.to_owned(), its_top.to_owned()),
            _ => (here.to_owned(), root.clone()),
        };
        Self { root, original, copy }
    }

    /// What the folder lacks, such as a password file, it shares with the current project.
    fn counterpart(&self, place: &Path) -> Option<PathBuf> {
        if place.parent() != Some(&self.original) || self.copy.starts_with(place) {
            return None;
        }
        let counterpart = self.copy.join(place.file_name()?);
        counterpart.symlink_metadata().ok()?;
        Some(counterpart)
    }
}

impl Layout for Folder {
    fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        // A relative way out of the folder, such as `../production/all.yml`, means what it says.
        let mut is_relative = false;
        follow_links(path, |place| {
            // Most paths start with the root, and no link leads there.
            if self.root.starts_with(place) {
                is_relative |= place == self.copy;
                return Ok(None);
            }
            if !is_relative && let Some(counterpart) = self.counterpart(place) {
                return Ok(Some(counterpart));
            }
            let target = Disk.read_link(place)?;
            if target.as_deref().is_some_and(Path::is_absolute) {
                is_relative = false;
            }
            Ok(target)
        })
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) => Disk.read_link(&self.locate(folder)?.join(name)),
            _ => Ok(None),
        }
    }

    fn tracked(&self, root: &Path) -> io::Result<Option<Vec<PathBuf>>> {
        Disk.tracked(root)
    }
}
