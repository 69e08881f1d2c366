//! The folders that a copy mirrors, and the paths in them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::value::{Origin, Source};

/// A folder whose layout the copy mirrors: the scope, or a fetched repository.
#[derive(Clone)]
pub(super) struct Tree {
    pub loader: Arc<Loader>,
    /// With its symbolic links followed.
    pub source: PathBuf,
    /// Where it goes, from the top of the copy.
    pub place: PathBuf,
}

impl Tree {
    /// A tree that becomes the top of the copy.
    pub fn at_top(loader: &Arc<Loader>, folder: &Path) -> Result<Self> {
        Ok(Self { loader: loader.clone(), source: real(loader, folder)?, place: PathBuf::new() })
    }

    /// Whether `path` is inside, as it is written.
    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(&self.source)
    }

    /// `path` from the top of the tree, if it gets there through a symbolic link.
    pub fn respelt(&self, path: &Path) -> PathBuf {
        let is_top = |top: &&Path| self.loader.real_path(top).is_ok_and(|top| top == self.source);
        match path.ancestors().filter(is_top).last() {
            Some(top) => moved(path, top, &self.source),
            None => path.to_owned(),
        }
    }

    /// Where `path` goes in the copy. Both it and what it links to must be inside.
    pub fn place_of(&self, path: &Path) -> Result<PathBuf> {
        let outside = |what: String| {
            let message = format!("{what} is outside the scope {}", self.source.display());
            Error::new(ErrorKind::Refused, message).with_hint("move it inside, or widen --scope")
        };
        if !self.contains(path) {
            return Err(outside(shown(path)));
        }
        let target = real(&self.loader, path)?;
        if !self.contains(&target) {
            return Err(outside(format!("{} links to {}, which", shown(path), target.display())));
        }
        Ok(moved(path, &self.source, &self.place))
    }
}

/// Where `path` is once the folder `from` has become `to`. A path outside `from` stays.
pub(super) fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    match path.strip_prefix(from) {
        // `join` would end the folder itself with a slash.
        Ok(inside) => to.iter().chain(inside).collect(),
        Err(_) => path.to_owned(),
    }
}

/// `path`, which must exist, with its links followed.
pub(super) fn real(loader: &Loader, path: &Path) -> Result<PathBuf> {
    if !loader.exists(path) {
        return Err(Error::new(ErrorKind::Io, format!("{} does not exist", shown(path))));
    }
    loader.real_path(path)
}

/// A path as messages name it.
pub(super) fn shown(path: &Path) -> String {
    match Source::named(path).short_name() {
        Some(name) if !name.is_empty() => name,
        _ => ".".to_owned(),
    }
}

/// The way from the folder `from` to `to`. Neither has `.` or `..` in it.
pub(super) fn relative(from: &Path, to: &Path) -> String {
    match pathdiff::diff_paths(to, from) {
        Some(way) if way.as_os_str().is_empty() => ".".to_owned(),
        Some(way) => way.to_string_lossy().into_owned(),
        None => to.to_string_lossy().into_owned(),
    }
}

/// The file that holds `origin`. What came from a flag or the environment has none.
pub(super) fn file_of(origin: Origin) -> Option<PathBuf> {
    origin.source().name().map(|name| name.to_path_buf()).filter(|file| file.is_absolute())
}
