//! The disk, with a record of what was read from it.
//!
//! Many editors watch no files for a server, so a `git switch` has to be noticed here.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use foldhash::HashMap;
use kkvars::loader::{Disk, FileKind, Files, Metadata};
use parking_lot::RwLock;

/// A file's size, mode and time.
type Stamp = Option<(u64, u32, SystemTime)>;

pub struct WatchedDisk {
    root: PathBuf,
    files: RwLock<HashMap<PathBuf, Stamp>>,
    /// The root and the folders under it, with the names in them.
    folders: RwLock<HashMap<PathBuf, (Stamp, Vec<OsString>)>>,
    /// Every path is resolved a step at a time, so the same few are asked for again and again.
    links: RwLock<HashMap<OsString, Option<PathBuf>>>,
}

impl WatchedDisk {
    pub fn new(root: &Path) -> Self {
        let (files, folders, links) = Default::default();
        Self { root: root.to_owned(), files, folders, links }
    }

    /// The files and folders that have changed since they were read. Each is told once.
    pub fn take_changes(&self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        for (file, stamp) in self.files.write().iter_mut() {
            let now = stamp_of(file);
            if std::mem::replace(stamp, now) != now {
                changed.push(file.clone());
            }
        }
        for (folder, (stamp, names)) in self.folders.write().iter_mut() {
            let now = stamp_of(folder);
            if std::mem::replace(stamp, now) != now && *names != lasting_names(folder) {
                *names = lasting_names(folder);
                changed.push(folder.clone());
            }
        }
        if !changed.is_empty() {
            self.links.write().clear();
        }
        changed
    }
}

fn stamp_of(path: &Path) -> Stamp {
    let found = Disk.metadata(path).ok()?;
    Some((found.len, found.mode, found.modified))
}

/// Without an editor's swap files and backups.
fn lasting_names(folder: &Path) -> Vec<OsString> {
    let entries = Disk.list(folder).unwrap_or_default();
    let mut names: Vec<_> = entries.into_iter().map(|(name, _)| name).collect();
    names.retain(|name| !matches!(name.as_encoded_bytes(), [b'.' | b'#', ..] | [.., b'~']));
    names.sort();
    names
}

impl Files for WatchedDisk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        let found = Disk.metadata(path)?;
        // Reading a pipe or a terminal would stop the server.
        if found.kind == FileKind::Other {
            return Err(io::Error::other("it is no regular file"));
        }
        if !self.files.read().contains_key(path) {
            let stamp = Some((found.len, found.mode, found.modified));
            self.files.write().insert(path.to_owned(), stamp);
        }
        Disk.open(path)
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        Disk.metadata(path)
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        if let Some(target) = self.links.read().get(path.as_os_str()) {
            return Ok(target.clone());
        }
        let target = Disk.read_link(path)?;
        self.links.write().insert(path.into(), target.clone());
        Ok(target)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        if folder.starts_with(&self.root) && !self.folders.read().contains_key(folder) {
            let seen = (stamp_of(folder), lasting_names(folder));
            self.folders.write().insert(folder.to_owned(), seen);
        }
        Disk.list(folder)
    }
}
