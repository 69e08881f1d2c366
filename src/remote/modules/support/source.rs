//! Content on the controller that goes to a host.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha1::Digest;

use super::shell::{Reply, Steps};
use crate::error::{Error, ErrorKind, Result};
use crate::remote::{Script, Task};
use crate::vault;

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
    pub fn open(task: &Task<'_>, path: &Path, decrypt: bool) -> Result<Self> {
        task.loader.permit_read(path)?;
        let file = Self::File(path.to_owned());
        if !decrypt || !vault::is_encrypted(&file.head(64)?) {
            return Ok(file);
        }
        let contents = task.loader.read(path)?;
        Ok(Self::Memory { bytes: contents.data, secret: contents.secret })
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Memory { secret: true, .. })
    }

    /// Its first bytes.
    pub fn head(&self, most: usize) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        self.read(|reader| reader.take(most as u64).read_to_end(&mut head))?;
        Ok(head)
    }

    /// Its digest, in hexadecimal.
    pub fn digest<D: Digest>(&self) -> Result<String> {
        self.read(|reader| {
            let (mut digest, mut buffer) = (D::new(), [0; 1 << 15]);
            loop {
                match reader.read(&mut buffer)? {
                    0 => return Ok(hex::encode(digest.finalize())),
                    count => digest.update(&buffer[..count]),
                }
            }
        })
    }

    fn read<T>(&self, work: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T> {
        match self {
            Self::Memory { bytes, .. } => {
                work(&mut bytes.as_slice()).map_err(|cause| Error::io("content", cause))
            }
            Self::File(path) => File::open(path)
                .and_then(|mut file| work(&mut file))
                .map_err(|cause| Error::io(path, cause)),
        }
    }

    /// Runs steps with this content as their input, whatever their status.
    pub fn feed(&self, task: &Task<'_>, steps: &Steps) -> Result<Reply> {
        match self {
            Self::Memory { bytes, .. } => steps.attempt(task, bytes),
            Self::File(path) => {
                let mut file = File::open(path).map_err(|cause| Error::io(path, cause))?;
                let length = file.metadata().map_err(|cause| Error::io(path, cause))?.len();
                Ok(task
                    .connection
                    .run_from(Script::new(&steps.script()), &mut file, length)?
                    .into())
            }
        }
    }
}

/// A file that a task names, from `subfolder` of its role or playbook.
pub fn locate(task: &Task<'_>, subfolder: &str, name: &str) -> Result<PathBuf> {
    task.vars.find_file(subfolder, name).filter(|_| !name.is_empty()).ok_or_else(|| {
        let places =
            format!("in the {subfolder} folder of the role or the playbook, or beside them");
        Error::new(ErrorKind::Io, format!("could not find '{name}' on the controller, {places}"))
    })
}

pub fn local_mode(path: &Path) -> Result<u32> {
    Ok(path.metadata().map_err(|cause| Error::io(path, cause))?.permissions().mode() & 0o7777)
}
