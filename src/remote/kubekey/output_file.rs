//! Files that modules write on the controller.

#![allow(clippy::disallowed_methods, reason = "writing them is the modules' job")]

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::project::{FileKind, Loader};

/// A file that takes its place only when it is whole, so that a failure loses nothing.
pub(super) struct OutputFile {
    path: PathBuf,
    draft: NamedTempFile,
}

impl OutputFile {
    /// Makes the folders above it. The umask applies to `mode`.
    pub fn create(loader: &Loader, path: impl AsRef<Path>, mode: u32) -> Result<Self> {
        let path = loader.real_path(path)?;
        if loader.metadata(&path)?.is_some_and(|found| found.kind != FileKind::File) {
            return Err(Error::io(&path, "this is not a regular file, so it isn't replaced"));
        }
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder).map_err(|cause| Error::io(folder, cause))?;
        let draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)
            .map_err(|cause| Error::io(&path, cause))?;
        Ok(Self { path, draft })
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|cause| Error::io(&self.path, cause))
    }

    pub fn finish(self) -> Result<()> {
        self.draft.persist(&self.path).map_err(|cause| Error::io(&self.path, cause))?;
        Ok(())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.draft.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.draft.flush()
    }
}

pub(super) fn write(
    loader: &Loader,
    path: impl AsRef<Path>,
    mode: u32,
    bytes: &[u8],
) -> Result<()> {
    let mut file = OutputFile::create(loader, path, mode)?;
    file.append(bytes)?;
    file.finish()
}

/// Removes a file if it is there.
pub(super) fn remove(loader: &Loader, path: &Path) -> Result<()> {
    if loader.is_file(path) {
        fs::remove_file(path).map_err(|cause| Error::io(path, cause))?;
    }
    Ok(())
}
