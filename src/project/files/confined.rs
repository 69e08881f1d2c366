//! The files of a project that is someone else's, and no others.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;

use super::{FileKind, Files, Metadata, follow_links};
use crate::error::{Error, ErrorKind, Result};
use crate::project::refusal;
use crate::value::Source;

/// Refuses whatever is not the project's own. A refusal is an [`Error`] inside the `io::Error`.
pub(crate) struct Confined {
    inner: Arc<dyn Files>,
    /// The project's folder, with its links followed.
    root: PathBuf,
    /// The places outside that lead to the root, which every absolute path has to pass.
    way_in: HashSet<PathBuf>,
    tracked: OnceLock<Result<Option<HashSet<PathBuf>>>>,
    /// The real path of each path that was let through, since one read asks several times. `None`
    /// unless the files stay as they are: a file could become a link.
    passed: Option<RwLock<HashMap<OsString, PathBuf>>>,
}

impl Confined {
    pub fn new(inner: Arc<dyn Files>, root: &Path, is_one_state: bool) -> io::Result<Self> {
        let mut way_in = HashSet::default();
        let root = follow_links(root, |place| {
            way_in.insert(place.to_owned());
            inner.read_link(place)
        })?;
        let passed = if is_one_state { Some(RwLock::default()) } else { None };
        Ok(Self { inner, root, way_in, tracked: OnceLock::new(), passed })
    }

    /// Refuses a path that leaves the project at any step. The answer doesn't tell what exists
    /// outside.
    pub fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        let Some(passed) = &self.passed else { return self.follow_inside(path) };
        if let Some(real) = passed.read().get(path.as_os_str()) {
            return Ok(real.clone());
        }
        let real = self.follow_inside(path)?;
        passed.write().insert(path.into(), real.clone());
        Ok(real)
    }

    fn follow_inside(&self, path: &Path) -> io::Result<PathBuf> {
        let outside = || refused(path, "leads outside the project");
        let real = follow_links(&self.under_root(path), |place| {
            match place.strip_prefix(&self.root) {
                // The loader leaves `~` as it is, since the home folder is in the environment.
                Ok(inside) if inside == Path::new("~") => return Err(outside()),
                Ok(inside) if inside.iter().any(|name| name.eq_ignore_ascii_case(".git")) => {
                    return Err(refused(path, "is git's and not the project's"));
                }
                Ok(_) => {}
                Err(_) if self.way_in.contains(place) => {}
                Err(_) => return Err(outside()),
            }
            self.inner.read_link(place)
        })?;
        if real.starts_with(&self.root) { Ok(real) } else { Err(outside()) }
    }

    /// `path` with the root in place of another name for it, such as a shell's `$PWD`.
    fn under_root<'p>(&self, path: &'p Path) -> Cow<'p, Path> {
        if path.starts_with(&self.root) {
            return path.into();
        }
        let mut start = PathBuf::new();
        let mut parts = path.components();
        while let Some(part) = parts.next()
            && part != Component::ParentDir
        {
            start.push(part);
            let Ok(real) = follow_links(&start, |place| self.inner.read_link(place)) else { break };
            if real == self.root {
                return self.root.join(parts.as_path()).into();
            }
            // Only what exists can lead on to the root.
            if self.inner.metadata(&real).is_err() {
                break;
            }
        }
        path.into()
    }

    /// Like [`real_path`](Self::real_path), and also refuses a file that git doesn't track.
    pub fn permit_read(&self, path: &Path) -> io::Result<()> {
        let real = self.real_path(path)?;
        let is_file = self.inner.metadata(&real).is_ok_and(|found| found.kind != FileKind::Folder);
        if !is_file {
            return Ok(());
        }
        match self.tracked.get_or_init(|| self.list_tracked()) {
            Ok(Some(tracked)) if !tracked.contains(&real) => {
                Err(refused(path, "git does not track"))
            }
            Ok(_) => Ok(()),
            Err(error) => Err(io::Error::other(error.clone())),
        }
    }

    fn list_tracked(&self) -> Result<Option<HashSet<PathBuf>>> {
        match self.inner.tracked(&self.root) {
            Ok(Some(files)) => Ok(Some(files.iter().map(|file| self.root.join(file)).collect())),
            Ok(None) => Ok(None),
            Err(cause) => Err(Error::new(
                ErrorKind::Refused,
                format!("--untrusted has to know which files git tracks, but {cause}"),
            )),
        }
    }
}

impl Files for Confined {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        self.permit_read(path)?;
        self.inner.open(path)
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.real_path(path)?;
        self.inner.metadata(path)
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        self.real_path(path)?;
        self.inner.read_link(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        self.real_path(folder)?;
        let mut names = self.inner.list(folder)?;
        names.retain(|(name, _)| name != ".git");
        Ok(names)
    }

    fn permit_run(&self, program: &Path) -> io::Result<()> {
        Err(io::Error::other(refusal(format!("run {}", program.display()))))
    }
}

fn refused(path: &Path, reason: &str) -> io::Error {
    let name = Source::named(path_clean::clean(path)).short_name().unwrap_or_default();
    io::Error::other(refusal(format!("read {name}, which {reason}")))
}
