//! The file systems that a project can be read from.

mod confined;
mod disk;
mod overlay;

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

pub(super) use confined::Confined;
pub use disk::Disk;
pub use overlay::Overlay;

/// As many symbolic links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Where a [`Loader`](super::Loader) gets its files.
///
/// Every path is absolute. It may hold `..` and symbolic links, which mean what they do on a disk.
pub trait Files: Send + Sync {
    /// A file's bytes.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>>;

    /// What is at `path`, with links followed.
    fn metadata(&self, path: &Path) -> io::Result<Metadata>;

    /// The target of a symbolic link, as written. `None` for anything else, or for nothing.
    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>>;

    /// The names in a folder, in its own order. Links among them are not followed.
    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>>;

    /// Where a command finds what is at `path`.
    fn on_disk(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    /// Refuses to run `program`, which is an absolute path or a name for the `PATH`.
    fn permit_run(&self, _program: &Path) -> io::Result<()> {
        Ok(())
    }

    /// The files under `root` that belong to the project, relative to it. `None` if all do.
    fn tracked(&self, _root: &Path) -> io::Result<Option<Vec<PathBuf>>> {
        Ok(None)
    }
}

/// What a name in a folder stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link that was not followed, or that leads nowhere.
    Link,
    /// A pipe, a socket or a device.
    Other,
}

/// What is known of a file without reading it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Metadata {
    /// What it is.
    pub kind: FileKind,
    /// Its size in bytes.
    pub len: u64,
    /// Its permission bits.
    pub mode: u32,
    /// Its owner.
    pub uid: u32,
    /// When its content last changed.
    pub modified: SystemTime,
    /// Its device and inode, if it is on a disk.
    pub id: Option<(u64, u64)>,
}

impl Metadata {
    /// For something that is on no disk.
    pub fn new(kind: FileKind, len: u64) -> Self {
        let mode = if kind == FileKind::Folder { 0o755 } else { 0o644 };
        Self { kind, len, mode, uid: 0, modified: SystemTime::UNIX_EPOCH, id: None }
    }

    /// Whether it is a file that somebody may run.
    pub fn is_executable(&self) -> bool {
        self.kind == FileKind::File && self.mode & 0o111 != 0
    }
}

/// The absolute `path` without links, `.` and `..`. It need not exist.
///
/// `read_link` is asked about each place on the way, and no link leads to that place.
pub fn follow_links(
    path: &Path,
    mut read_link: impl FnMut(&Path) -> io::Result<Option<PathBuf>>,
) -> io::Result<PathBuf> {
    let mut real = PathBuf::with_capacity(path.as_os_str().len());
    let mut rest = Cow::Borrowed(path);
    for _ in 0..=MOST_LINKS {
        match follow_to_link(&mut real, &rest, &mut read_link)? {
            Some(behind_link) => rest = behind_link.into(),
            None => return Ok(real),
        }
    }
    Err(io::Error::other("its symbolic links go in a circle"))
}

/// Takes `real` along `path`. At a link it stops, and gives the path that is left to follow.
fn follow_to_link(
    real: &mut PathBuf,
    path: &Path,
    read_link: &mut impl FnMut(&Path) -> io::Result<Option<PathBuf>>,
) -> io::Result<Option<PathBuf>> {
    let mut parts = path.components();
    while let Some(part) = parts.next() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            Component::RootDir | Component::Prefix(_) => real.push(part),
            Component::Normal(name) => {
                real.push(name);
                if let Some(target) = read_link(real)? {
                    real.pop();
                    return Ok(Some(target.join(parts.as_path())));
                }
            }
        }
    }
    Ok(None)
}
