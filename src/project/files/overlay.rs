//! Files in memory, such as an editor's unsaved text, on top of others.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{FileKind, Files, Metadata, follow_links};

/// Files in memory that hide or add to those of `base`. Commands still see only `base`.
#[derive(Clone)]
pub struct Overlay {
    base: Arc<dyn Files>,
    /// By real path, so that every spelling of a file finds it.
    contents: BTreeMap<PathBuf, Arc<[u8]>>,
}

impl Overlay {
    /// An overlay that changes nothing yet.
    pub fn new(base: Arc<dyn Files>) -> Self {
        Self { base, contents: BTreeMap::new() }
    }

    /// Puts a file at the absolute `path`. The folders above it come to exist too.
    pub fn insert(&mut self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> io::Result<()> {
        self.contents.insert(self.real(path.as_ref())?, content.as_ref().into());
        Ok(())
    }

    fn real(&self, path: &Path) -> io::Result<PathBuf> {
        follow_links(path, |place| self.base.read_link(place))
    }

    /// The files in memory that are below `folder`, relative to it.
    fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let later = self.contents.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        later.map_while(move |(path, _)| path.strip_prefix(folder).ok())
    }
}

impl Files for Overlay {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        match self.contents.get(&self.real(path)?) {
            Some(content) => Ok(Box::new(&**content)),
            None => self.base.open(path),
        }
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        let real = self.real(path)?;
        if let Some(content) = self.contents.get(&real) {
            return Ok(Metadata::new(FileKind::File, content.len() as u64));
        }
        match self.base.metadata(path) {
            Err(_) if self.below(&real).next().is_some() => Ok(Metadata::new(FileKind::Folder, 0)),
            found => found,
        }
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        self.base.read_link(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        let real = self.real(folder)?;
        let mut added = BTreeMap::new();
        for path in self.below(&real) {
            let mut parts = path.iter();
            let Some(name) = parts.next() else { continue };
            let kind = if parts.next().is_some() { FileKind::Folder } else { FileKind::File };
            added.insert(name.to_owned(), kind);
        }
        let mut names = match self.base.list(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !added.is_empty() => {
                Vec::new()
            }
            listed => listed?,
        };
        names.retain(|(name, _)| !added.contains_key(name));
        names.extend(added);
        Ok(names)
    }

    fn on_disk(&self, path: &Path) -> PathBuf {
        self.base.on_disk(path)
    }

    fn permit_run(&self, program: &Path) -> io::Result<()> {
        self.base.permit_run(program)
    }

    fn tracked(&self, root: &Path) -> io::Result<Option<Vec<PathBuf>>> {
        let Some(mut tracked) = self.base.tracked(root)? else { return Ok(None) };
        tracked.extend(self.below(root).map(Path::to_owned));
        Ok(Some(tracked))
    }
}
