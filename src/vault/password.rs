//! Where a vault password comes from.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use crate::error::{Error, ErrorKind, Result};

pub(super) type Prompt = Box<dyn Fn() -> io::Result<String> + Send + Sync>;

pub(super) enum Provider {
    Given(Vec<u8>),
    /// A file that holds the password, or a program that prints it.
    File(PathBuf),
    Prompt(Prompt),
}

impl Provider {
    pub fn fetch(&self, label: &str, may_run: bool) -> Result<Vec<u8>> {
        let password = match self {
            Self::Given(password) => Ok(password.clone()),
            Self::File(path) => from_file(path, label, may_run),
            Self::Prompt(ask) => ask().map(|typed| typed.trim().into()),
        };
        let problem = match password {
            Ok(password) if !password.is_empty() => return Ok(password),
            Ok(_) => "it is empty".to_owned(),
            Err(error) => error.to_string(),
        };
        let place = match self {
            Self::Given(_) => String::new(),
            Self::File(path) => format!(" from {}", path.display()),
            Self::Prompt(_) => " from the prompt".to_owned(),
        };
        Err(Error::new(ErrorKind::Vault, format!("can't get the vault password{place}: {problem}")))
    }
}

fn from_file(path: &Path, label: &str, may_run: bool) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o111 == 0 {
        return Ok(fs::read(path)?.trim_ascii().to_vec());
    }
    if !may_run {
        return Err(io::Error::other("it is a program, and --untrusted runs none"));
    }
    let mut command = Command::new(std::path::absolute(path)?);
    if path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"-client")) {
        command.args(["--vault-id", label]);
    }
    // The program may ask the user something.
    let output =
        command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output().map_err(|error| {
            io::Error::other(format!(
                "it is executable but does not start ({error}); if it is no program, chmod -x it"
            ))
        })?;
    if !output.status.success() {
        return Err(io::Error::other(format!("the program ended with {}", output.status)));
    }
    let mut password = output.stdout.as_slice();
    while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = password {
        password = rest;
    }
    Ok(password.to_vec())
}
