//! Shows the loader one side's files, wherever they are on disk.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kkvars::loader::{Disk, FileKind, Files, Metadata};

/// Where a side keeps what a path stands for.
pub trait Layout: Send + Sync {
    /// The place on disk that `path` leads to on this side, with every link followed.
    fn locate(&self, path: &Path) -> io::Result<PathBuf>;

    /// The target of the link that is at `path` on this side.
    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>>;

    /// See [`Files::permit_run`].
    fn permit_run(&self, _program: &Path) -> io::Result<()> {
        Ok(())
    }

    /// See [`Files::tracked`].
    fn tracked(&self, root: &Path) -> io::Result<Option<Vec<PathBuf>>>;
}

pub struct SideFiles<L>(pub Arc<L>);

impl<L: Layout> Files for SideFiles<L> {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Disk.open(&self.0.locate(path)?)
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        Disk.metadata(&self.0.locate(path)?)
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        self.0.read_link(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        Disk.list(&self.0.locate(folder)?)
    }

    /// A program may go by its own name, so a link at the end of the path stays.
    fn on_disk(&self, path: &Path) -> PathBuf {
        let Ok(target) = self.0.locate(path) else { return path.to_owned() };
        if let (Some(folder), Some(name)) = (path.parent(), path.file_name())
            && let Ok(folder) = self.0.locate(folder)
            && folder.join(name).canonicalize().is_ok_and(|real| real == target)
        {
            return folder.join(name);
        }
        target
    }

    fn permit_run(&self, program: &Path) -> io::Result<()> {
        self.0.permit_run(program)
    }

    fn tracked(&self, root: &Path) -> io::Result<Option<Vec<PathBuf>>> {
        self.0.tracked(root)
    }
}
