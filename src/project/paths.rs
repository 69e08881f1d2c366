//! What is where: probes, listings and walks.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::Loader;
use super::files::{FileKind, Metadata, follow_links};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;

/// A name that [`Loader::list`] or [`Loader::walk`] found.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub path: PathBuf,
    /// With links followed, so only a link that leads nowhere is a [`FileKind::Link`].
    pub kind: FileKind,
    pub is_link: bool,
    /// 1 for what is directly in the folder.
    pub depth: usize,
}

impl Entry {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    #[doc(hidden)]
    pub fn is_file(&self) -> bool {
        self.kind == FileKind::File
    }

    #[doc(hidden)]
    pub fn is_dir(&self) -> bool {
        self.kind == FileKind::Folder
    }
}

impl Loader {
    /// `path` from the root, with `~` expanded and without `.` and `..`.
    #[doc(hidden)]
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        normalized(&self.joined(path.as_ref()))
    }

    /// Like [`absolute`](Self::absolute), but `..` stays, to mean what it does after a link.
    fn joined(&self, path: &Path) -> PathBuf {
        self.root.join(self.expand_home(path))
    }

    /// Refuses a path that is not an untrusted project's own.
    pub(crate) fn permit_read(&self, path: impl AsRef<Path>) -> Result<()> {
        let Some(confined) = &self.confined else { return Ok(()) };
        // Callers open either spelling, and they differ where `..` follows a symbolic link.
        for path in [self.absolute(&path), self.joined(path.as_ref())] {
            confined.permit_read(&path).map_err(|cause| failure(&path, cause))?;
        }
        Ok(())
    }

    /// Whether anything is there.
    ///
    /// To this, [`is_file`](Self::is_file) and [`is_dir`](Self::is_dir), a path that is refused
    /// is there. A search then stops at it, and reading it reports the refusal.
    #[doc(hidden)]
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.probe(path.as_ref(), |_| true)
    }

    /// Whether it is a regular file, or a link to one.
    #[doc(hidden)]
    pub fn is_file(&self, path: impl AsRef<Path>) -> bool {
        self.probe(path.as_ref(), |kind| kind == FileKind::File)
    }

    /// Whether it is a folder, or a link to one.
    #[doc(hidden)]
    pub fn is_dir(&self, path: impl AsRef<Path>) -> bool {
        self.probe(path.as_ref(), |kind| kind == FileKind::Folder)
    }

    fn probe(&self, path: &Path, is_wanted: fn(FileKind) -> bool) -> bool {
        match self.look_at(path) {
            Ok(Some(found)) => is_wanted(found.kind),
            Ok(None) => false,
            Err(_refusal) => true,
        }
    }

    /// What is at `path`, with links followed. The only error is a refusal, so this is the probe
    /// whose answer a template may see.
    pub(crate) fn metadata(&self, path: impl AsRef<Path>) -> Result<Option<Metadata>> {
        self.permit_read(&path)?;
        self.look_at(path.as_ref())
    }

    fn look_at(&self, path: &Path) -> Result<Option<Metadata>> {
        if path.as_os_str().is_empty() {
            return Ok(None);
        }
        match self.files.metadata(&self.joined(path)) {
            Ok(found) => Ok(Some(found)),
            Err(cause) => match cause.downcast::<Error>() {
                Ok(refusal) => Err(refusal),
                // As for Python's `os.path.exists`, what can't be reached isn't there.
                Err(_) => Ok(None),
            },
        }
    }

    /// The target of a symbolic link. `None` for anything else.
    pub(crate) fn read_link(&self, path: impl AsRef<Path>) -> Result<Option<PathBuf>> {
        let path = self.joined(path.as_ref());
        self.files.read_link(&path).map_err(|cause| failure(&path, cause))
    }

    /// `path` with its links followed. It need not exist.
    #[doc(hidden)]
    pub fn real_path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.joined(path.as_ref());
        let real = match &self.confined {
            Some(confined) => confined.real_path(&path),
            None => follow_links(&path, |place| self.files.read_link(place)),
        };
        real.map_err(|cause| failure(&path, cause))
    }

    /// What a folder holds, in its own order.
    pub(crate) fn list(&self, folder: impl AsRef<Path>) -> Result<Vec<Entry>> {
        let folder = self.joined(folder.as_ref());
        let mut entries = Vec::new();
        for (name, kind) in self.files.list(&folder).map_err(|cause| failure(&folder, cause))? {
            let path = folder.join(name);
            let is_link = kind == FileKind::Link;
            let kind = if is_link { self.kind_behind(&path) } else { kind };
            entries.push(Entry { path, kind, is_link, depth: 1 });
        }
        Ok(entries)
    }

    fn kind_behind(&self, link: &Path) -> FileKind {
        match self.look_at(link) {
            Ok(Some(target)) => target.kind,
            Ok(None) => FileKind::Link,
            // Whoever reads it gets the refusal.
            Err(_refusal) => FileKind::File,
        }
    }

    /// What is below `folder`, down to `max_depth`: in order of name, each folder before its
    /// content. What `keep` rejects is neither listed nor entered. A missing folder is empty.
    ///
    /// Links are followed, except one that leads back to a folder above it.
    pub(crate) fn walk(
        &self,
        folder: impl AsRef<Path>,
        max_depth: usize,
        mut keep: impl FnMut(&Entry) -> bool,
    ) -> Result<Vec<Entry>> {
        let mut found = Vec::new();
        if max_depth == 0 || !self.is_dir(&folder) {
            return Ok(found);
        }
        // The real paths of the folders above the next entry.
        let mut above = vec![self.real_path(&folder)?];
        // A few folders that each link twice to the next have millions of names.
        let mut visits = HashMap::default();
        let mut waiting = self.list_last_first(folder.as_ref(), 1)?;
        while let Some(entry) = waiting.pop() {
            if !keep(&entry) {
                continue;
            }
            if entry.is_dir() && entry.depth < max_depth {
                above.truncate(entry.depth);
                let real = match above.last() {
                    Some(parent) if !entry.is_link => parent.join(entry.name()),
                    _ => self.real_path(&entry.path)?,
                };
                if !above.contains(&real) {
                    let visits = visits.entry(real.clone()).or_insert(0);
                    *visits += 1;
                    self.limits.check(Limit::Nesting, *visits).map_err(|error| {
                        error.context("too many links lead here").at(self.source(&real).line(0))
                    })?;
                    above.push(real);
                    waiting.extend(self.list_last_first(&entry.path, entry.depth + 1)?);
                }
            }
            found.push(entry);
        }
        Ok(found)
    }

    fn list_last_first(&self, folder: &Path, depth: usize) -> Result<Vec<Entry>> {
        let mut entries = self.list(folder)?;
        entries.sort_by(|a, b| b.name().cmp(a.name()));
        for entry in &mut entries {
            entry.depth = depth;
        }
        Ok(entries)
    }
}

/// The refusal inside `cause`, or else an I/O error at `path`.
pub(super) fn failure(path: &Path, cause: io::Error) -> Error {
    match cause.downcast::<Error>() {
        Ok(refusal) => refusal,
        Err(cause) => Error::io(path, cause),
    }
}

/// The error for something that `--untrusted` forbids.
pub(super) fn refusal(action: String) -> Error {
    Error::new(ErrorKind::Refused, format!("--untrusted does not {action}"))
}

/// Takes out `.` and `..` without looking at the disk, as Ansible does.
pub(crate) fn normalized(path: &Path) -> PathBuf {
    path_clean::clean(path)
}
