//! This machine's files.

#![allow(clippy::disallowed_methods, reason = "this is the way to the disk")]

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::SystemTime;

use super::{FileKind, Files, Metadata};
use crate::project::environment::own_tool;

/// The repository may be someone else's, so its configuration must start no program.
const GIT_SETTINGS: [&str; 3] =
    ["core.fsmonitor=false", "protocol.allow=never", "safe.directory=*"];

/// The files of this machine, as they are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Files for Disk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(File::open(path)?))
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        let found = fs::metadata(path)?;
        Ok(Metadata {
            kind: kind_of(found.file_type()),
            len: found.len(),
            mode: found.mode() & 0o7777,
            uid: found.uid(),
            modified: found.modified().unwrap_or(SystemTime::UNIX_EPOCH),
            id: Some((found.dev(), found.ino())),
        })
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        Ok(fs::read_link(path).ok())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            names.push((entry.file_name(), kind_of(entry.file_type()?)));
        }
        Ok(names)
    }

    /// Git's index decides, and not `.gitignore`, which a pull request can change.
    fn tracked(&self, root: &Path) -> io::Result<Option<Vec<PathBuf>>> {
        if !root.ancestors().any(|folder| folder.join(".git").exists()) {
            return Ok(None);
        }
        let mut files = git_files(root, &["--cached", "--recurse-submodules"])?;
        if files.is_empty() {
            // A new repository, or a download inside an unrelated one.
            files = git_files(root, &["--others", "--exclude-standard"])?;
        }
        Ok(if files.is_empty() { None } else { Some(files) })
    }
}

fn kind_of(file_type: fs::FileType) -> FileKind {
    if file_type.is_file() {
        FileKind::File
    } else if file_type.is_dir() {
        FileKind::Folder
    } else if file_type.is_symlink() {
        FileKind::Link
    } else {
        FileKind::Other
    }
}

fn git_files(folder: &Path, selection: &[&str]) -> io::Result<Vec<PathBuf>> {
    let mut git = own_tool("git");
    // Inside a hook, git's variables would name another repository or index.
    git.env_clear().env("GIT_NO_LAZY_FETCH", "1");
    if let Some(path) = std::env::var_os("PATH") {
        git.env("PATH", path);
    }
    for setting in GIT_SETTINGS {
        git.args(["-c", setting]);
    }
    git.arg("-C").arg(folder).args(["ls-files", "-z"]).args(selection).stdin(Stdio::null());
    let output =
        git.output().map_err(|cause| io::Error::other(format!("git can't be run: {cause}")))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("git says: {}", complaint.trim())));
    }
    let names = output.stdout.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
}
