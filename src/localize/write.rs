//! Writes a plan to the disk.

#![allow(clippy::disallowed_methods, reason = "the copy is made here")]

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::STAGING_PREFIX;
use super::plan::Plan;
use super::rewrite;
use super::tree::shown;
use crate::error::{Error, Result};

const MANIFEST: &str = "SHA256SUMS";

/// A temporary folder that holds the copy until it has passed, so a failure leaves no destination.
pub(super) struct Staging {
    folder: TempDir,
    destination: PathBuf,
}

impl Staging {
    /// Makes the folder inside `parent`, or else beside the destination.
    pub fn new(destination: &Path, parent: Option<&Path>) -> Result<Self> {
        if destination.symlink_metadata().is_ok() {
            return Err(Error::invalid(format!("{} already exists", shown(destination))));
        }
        let parent = parent.or(destination.parent()).unwrap_or(destination);
        let failed = |cause| Error::io(parent, cause);
        let real_parent = parent.canonicalize().map_err(failed)?;
        let folder = TempDir::with_prefix_in(STAGING_PREFIX, real_parent).map_err(failed)?;
        Ok(Self { folder, destination: destination.to_owned() })
    }

    /// For what is fetched. It has no symbolic links in its path.
    pub fn scratch(&self) -> &Path {
        self.folder.path()
    }

    /// The top of the copy.
    pub fn top(&self) -> PathBuf {
        self.folder.path().join("copy")
    }

    /// Writes the copy, and gives the name of its manifest.
    pub fn write(&self, plan: &Plan) -> Result<String> {
        let top = self.top();
        let fetched_folders = plan.files.keys().filter_map(|file| file.parent());
        for place in plan.folders.keys().map(PathBuf::as_path).chain(fetched_folders) {
            let folder = top.join(place);
            fs::create_dir_all(&folder).map_err(|cause| Error::io(&folder, cause))?;
        }

        let mut manifest = String::new();
        for (place, source) in &plan.files {
            let copy = top.join(place);
            let edits = plan.edits.get(place).map_or(&[][..], Vec::as_slice);
            copy_file(&plan.loader.on_disk(source), &copy, edits)?;
            manifest.push_str(&manifest_line(&checksum(&copy)?, place));
        }
        let mut name = MANIFEST.to_owned();
        while top.join(&name).exists() {
            name.push_str(".localized");
        }
        fs::write(top.join(&name), manifest).map_err(|cause| Error::io(&top, cause))?;

        for (place, source) in &plan.folders {
            copy_folder_mode(&plan.loader.on_disk(source), &top.join(place))
                .map_err(|cause| Error::io(source, cause))?;
        }
        Ok(name)
    }

    /// Gives the copy the destination's name.
    pub fn publish(self) -> Result<()> {
        fs::rename(self.top(), &self.destination)
            .map_err(|cause| Error::io(&self.destination, cause))
    }
}

fn copy_file(source: &Path, copy: &Path, edits: &[rewrite::Edit]) -> Result<()> {
    let failed = |cause| Error::io(source, cause);
    if edits.is_empty() {
        fs::copy(source, copy).map_err(failed)?;
        return Ok(());
    }
    let text = rewrite::apply(&fs::read_to_string(source).map_err(failed)?, edits)?;
    fs::write(copy, text).map_err(failed)?;
    let mode = source.metadata().map_err(failed)?.permissions();
    fs::set_permissions(copy, mode).map_err(failed)
}

fn copy_folder_mode(source: &Path, copy: &Path) -> io::Result<()> {
    // The owner keeps the right to write, or a failure could not take the copy away again.
    let mode = source.metadata()?.permissions().mode() | 0o700;
    fs::set_permissions(copy, Permissions::from_mode(mode))
}

fn manifest_line(checksum: &str, place: &Path) -> String {
    let name =
        place.to_string_lossy().replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r");
    // sha256sum marks a line whose name has escapes with a backslash.
    let mark = if name.contains('\\') { "\\" } else { "" };
    format!("{mark}{checksum}  {name}\n")
}

pub(super) fn checksum(file: &Path) -> Result<String> {
    let failed = |cause| Error::io(file, cause);
    let mut reader = BufReader::with_capacity(1 << 16, File::open(file).map_err(failed)?);
    let mut hash = Sha256::new();
    loop {
        let chunk = reader.fill_buf().map_err(failed)?;
        if chunk.is_empty() {
            return Ok(hex::encode(hash.finalize()));
        }
        hash.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}
