//! A disk on which only the replay's own folders exist.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kkvars::loader::{Disk, FileKind, Files, Metadata};

/// The folders, without links in their paths.
pub struct Sandbox(pub [PathBuf; 2]);

impl Sandbox {
    fn real(&self, path: &Path) -> io::Result<PathBuf> {
        let real = path.canonicalize()?;
        if self.0.iter().any(|folder| real.starts_with(folder)) {
            Ok(real)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }
}

impl Files for Sandbox {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Disk.open(&self.real(path)?)
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        Disk.metadata(&self.real(path)?)
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        if self.real(path).is_ok() { Disk.read_link(path) } else { Ok(None) }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        Disk.list(&self.real(folder)?)
    }

    fn permit_run(&self, _program: &Path) -> io::Result<()> {
        Err(io::Error::other("a replay runs nothing"))
    }
}
