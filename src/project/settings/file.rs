//! Finds and parses `ansible.cfg`.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::format;
use crate::format::ini::{Options, Sections};
use crate::project::Loader;

const FILE_NAME: &str = "ansible.cfg";
const SHARED_FILES: [&str; 2] = ["~/.ansible.cfg", "/etc/ansible/ansible.cfg"];

/// Which file holds the settings. The environment beats it.
#[derive(Clone, Debug)]
pub enum ConfigFile {
    /// The first of `ANSIBLE_CONFIG`, the root's `ansible.cfg`, `~/.ansible.cfg` and
    /// `/etc/ansible/ansible.cfg` that exists. An untrusted project has only its own.
    Search,
    /// This very file.
    Named(PathBuf),
    /// No file.
    None,
}

impl ConfigFile {
    pub(super) fn find(self, loader: &Loader) -> Result<Option<PathBuf>> {
        match self {
            Self::Search => search(loader),
            Self::Named(file) => Ok(Some(loader.absolute(file))),
            Self::None => Ok(None),
        }
    }
}

pub(super) fn parse(file: &Path, loader: &Loader) -> Result<Sections> {
    let source = loader.source(file);
    let text = format::decode(loader.read_raw(file)?, source)?;
    Sections::parse(&text, source, Options { inline_comments: true, ..Options::default() })
}

fn search(loader: &Loader) -> Result<Option<PathBuf>> {
    if let Some(named) = loader.environment.variable("ANSIBLE_CONFIG") {
        let mut file = loader.environment.expand_path(&named, loader.root());
        if loader.is_dir(&file) {
            file.push(FILE_NAME);
        }
        if loader.is_file(&file) {
            return Ok(Some(file));
        }
    }
    let own = loader.absolute(FILE_NAME);
    if loader.is_file(&own) {
        let folder = loader.metadata(loader.root())?;
        let anyone_can_write = folder.is_some_and(|folder| folder.mode & 0o002 != 0);
        if !anyone_can_write {
            return Ok(Some(own));
        }
        let message = "ignored, as Ansible ignores it, since every user can write to its folder";
        let warning = Error::invalid(message).at(loader.source(&own).line(0));
        loader.warn(warning.with_hint("name it in ANSIBLE_CONFIG to use it"));
    }
    if loader.permissions.untrusted {
        return Ok(None);
    }
    let shared = SHARED_FILES.map(|file| loader.absolute(file));
    Ok(shared.into_iter().find(|file| loader.is_file(file)))
}
