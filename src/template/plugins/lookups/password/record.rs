//! The file in which a password is kept.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::project::Loader;
use crate::python::strings;

/// What a password file holds: `PASSWORD[ salt=SALT][ ident=IDENT]`.
#[derive(Clone, PartialEq)]
pub(super) struct Record {
    pub password: String,
    pub salt: Option<String>,
    pub ident: Option<String>,
}

impl Record {
    pub fn read(path: &Path, loader: &Loader) -> Result<Self> {
        let text = String::from_utf8(loader.read_raw(path)?)
            .map_err(|_| Error::io(path, "the file is not UTF-8 text"))?;
        let text = strings::strip(&text, None, false, true);
        let (password, rest) = text.rsplit_once(" salt=").unwrap_or((text, ""));
        let (salt, ident) = rest.rsplit_once(" ident=").unwrap_or((rest, ""));
        let field = |text: &str| if text.is_empty() { None } else { Some(text.to_owned()) };
        Ok(Self { password: password.to_owned(), salt: field(salt), ident: field(ident) })
    }

    /// The file appears whole, and only its owner can read it.
    #[allow(clippy::disallowed_methods, reason = "this is the one file that a template writes")]
    pub fn write(&self, path: &Path, replaces: bool) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        write!(file, "{}", self.password)?;
        if let Some(salt) = &self.salt {
            write!(file, " salt={salt}")?;
        }
        if let Some(ident) = &self.ident {
            write!(file, " ident={ident}")?;
        }
        writeln!(file)?;
        file.as_file().sync_all()?;
        if replaces {
            file.persist(path)?;
        } else {
            file.persist_noclobber(path)?;
        }
        Ok(())
    }
}
