//! Where a vault password comes from.

use std::io;
use std::path::PathBuf;

use crate::error::{Error, ErrorKind, Result};

pub(super) type Prompt = Box<dyn Fn() -> io::Result<String> + Send + Sync>;
/// Is told whether it may run a program.
pub(super) type ReadFile = Box<dyn Fn(bool) -> io::Result<Vec<u8>> + Send + Sync>;

pub(super) enum Provider {
    Given(Vec<u8>),
    /// A file that holds the password, or a program that prints it.
    File(PathBuf, ReadFile),
    Prompt(Prompt),
}

impl Provider {
    pub fn fetch(&self, may_run: bool) -> Result<Vec<u8>> {
        let password = match self {
            Self::Given(password) => Ok(password.clone()),
            Self::File(_, read) => read(may_run),
            Self::Prompt(ask) => ask().map(|typed| typed.trim().into()),
        };
        let problem = match password {
            Ok(password) if !password.is_empty() => return Ok(password),
            Ok(_) => "it is empty".to_owned(),
            Err(error) => error.to_string(),
        };
        let place = match self {
            Self::Given(_) => String::new(),
            Self::File(path, _) => format!(" from {}", path.display()),
            Self::Prompt(_) => " from the prompt".to_owned(),
        };
        Err(Error::new(ErrorKind::Vault, format!("can't get the vault password{place}: {problem}")))
    }
}
