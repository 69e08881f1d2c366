//! Content on the controller that goes to a host.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha1::Digest;

use super::shell::{Reply, Steps};
use crate::error::{Error, ErrorKind, Result};
use crate::project::{Loader, Metadata};
use crate::remote::{Script, Task};
use crate::vault;

/// Enough of a file to hold a vault's header.
const VAULT_HEADER: u64 = 64;

pub enum Source {
    Memory {
        bytes: Vec<u8>,
        secret: bool,
    },
    /// Streamed, never held whole.
    File(PathBuf),
}

impl Source {
    /// A file, which is decrypted if it is a vault file and `decrypt` is true.
    pub fn open(loader: &Loader, path: &Path, decrypt: bool) -> Result<Self> {
        if !decrypt || !vault::is_encrypted(&loader.read_start(path, VAULT_HEADER)?) {
            return Ok(Self::File(path.to_owned()));
        }
        let contents = loader.read(path)?;
        Ok(Self::Memory { bytes: contents.data, secret: contents.secret })
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Memory { secret: true, .. })
    }

    /// Its first bytes.
    pub fn head(&self, loader: &Loader, most: usize) -> Result<Vec<u8>> {
        match self {
            Self::Memory { bytes, .. } => Ok(bytes.get(..most).unwrap_or(bytes).to_vec()),
            Self::File(path) => loader.read_start(path, most as u64),
        }
    }

    /// Its digest, in hexadecimal.
    pub fn digest<D: Digest>(&self, loader: &Loader) -> Result<String> {
        match self {
            Self::Memory { bytes, .. } => Ok(hex::encode(D::digest(bytes))),
            Self::File(path) => {
                digest::<D>(&mut loader.stream(path)?).map_err(|cause| Error::io(path, cause))
            }
        }
    }

    /// Runs steps with this content as their input, whatever their status.
    pub fn feed(&self, task: &Task<'_>, steps: &Steps) -> Result<Reply> {
        match self {
            Self::Memory { bytes, .. } => steps.attempt(task, bytes),
            Self::File(path) => {
                let mut file = task.loader.stream(path)?;
                let length = metadata(task.loader, path)?.len;
                let script = steps.script();
                Ok(task.connection.run_from(Script::new(&script), &mut file, length)?.into())
            }
        }
    }
}

/// The digest of all that `reader` has, in hexadecimal.
pub fn digest<D: Digest>(reader: &mut dyn Read) -> io::Result<String> {
    let mut digest = D::new();
    let mut buffer = [0; 1 << 15];
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(hex::encode(digest.finalize())),
            count => digest.update(&buffer[..count]),
        }
    }
}

/// A file that a task names, from `subfolder` of its role or playbook.
pub fn locate(task: &Task<'_>, subfolder: &str, name: &str) -> Result<PathBuf> {
    // An empty name would find the folder itself.
    if !name.is_empty()
        && let Some(path) = task.vars.find_file(subfolder, name)
    {
        return Ok(path);
    }
    let places = format!("in the {subfolder} folder of the role or the playbook, or beside them");
    // Playbooks look for the first words in `failed_when`.
    let message = format!("Could not find or access '{name}' on the controller, {places}");
    Err(Error::new(ErrorKind::Io, message))
}

pub fn local_mode(loader: &Loader, path: &Path) -> Result<u32> {
    Ok(metadata(loader, path)?.mode & 0o7777)
}

fn metadata(loader: &Loader, path: &Path) -> Result<Metadata> {
    loader.metadata(path)?.ok_or_else(|| Error::io(path, "the file is gone"))
}
