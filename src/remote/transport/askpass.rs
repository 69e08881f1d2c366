//! Handing a login's secrets to `ssh`, each only to the question that it is meant for.
//!
//! `askpass.sh` answers the questions, and `proxy.sh` keeps the password from jump hosts.
#![allow(clippy::disallowed_methods, reason = "these are the run's own files, not the project's")]

use std::fs::{self, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::project::Loader;

/// The file in which `askpass.sh` leaves a question that it had no answer to.
const UNANSWERED: &str = "unanswered";

/// What a login needs that must not be in a process's arguments.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Credentials {
    pub password: Option<String>,
    /// The text that a question must hold to be answered with `password`.
    pub password_prompt: String,
    /// A private key's text.
    pub key: Option<String>,
    pub passphrase: Option<String>,
    /// A smart card's.
    pub pin: Option<String>,
}

impl Credentials {
    fn answers(&self) -> [(&'static str, &Option<String>); 3] {
        [
            ("KKVARS_PASSWORD", &self.password),
            ("KKVARS_PASSPHRASE", &self.passphrase),
            ("KKVARS_PIN", &self.pin),
        ]
    }

    /// Whether `ssh` may ask for any of them.
    pub fn has_answers(&self) -> bool {
        self.answers().iter().any(|(_, answer)| answer.is_some())
    }

    /// Writes them into a new folder in `parent`, and tells `ssh` where they are.
    pub fn hand_to(&self, ssh: &mut Command, parent: &Path) -> Result<Option<CredentialFiles>> {
        if self.key.is_none() && !self.has_answers() {
            return Ok(None);
        }
        let folder = private_folder(parent)?;
        if let Some(key) = &self.key {
            ssh.arg("-i").arg(write_private(folder.path(), "key", key.trim_end())?);
        }
        for (variable, answer) in self.answers() {
            match answer {
                Some(answer) => ssh.env(variable, write_private(folder.path(), variable, answer)?),
                None => ssh.env_remove(variable),
            };
        }
        ssh.env("KKVARS_PROMPT", &self.password_prompt);
        ssh.env("KKVARS_UNANSWERED", folder.path().join(UNANSWERED));
        Ok(Some(CredentialFiles(folder)))
    }
}

/// The files of one login. Drop it as soon as the login is over, which removes them.
pub(super) struct CredentialFiles(TempDir);

impl CredentialFiles {
    /// The last question of `ssh` that none of the credentials was meant for.
    pub fn unanswered(&self) -> Option<String> {
        let question = fs::read_to_string(self.0.path().join(UNANSWERED)).ok()?;
        Some(question.trim().to_owned())
    }
}

/// The two scripts, written once for a run.
pub(super) struct Askpass {
    program: PathBuf,
    proxy_shell: PathBuf,
}

impl Askpass {
    pub fn install(folder: &Path) -> Result<Self> {
        Ok(Self {
            program: write_private(folder, "askpass", include_str!("askpass.sh"))?,
            proxy_shell: write_private(folder, "proxy", include_str!("proxy.sh"))?,
        })
    }

    /// Makes `ssh` put its questions to `askpass.sh`.
    pub fn attach(&self, ssh: &mut Command, loader: &Loader) -> Result<()> {
        // `proxy.sh` gives the user's own values back.
        let shell = loader.env("SHELL")?.filter(|shell| !shell.is_empty());
        ssh.env("KKVARS_SHELL", shell.as_deref().unwrap_or("/bin/sh"));
        for name in ["SSH_ASKPASS", "SSH_ASKPASS_REQUIRE"] {
            ssh.env(format!("KKVARS_{name}"), loader.env(name)?.unwrap_or_default());
        }
        ssh.env("SHELL", &self.proxy_shell);
        ssh.env("SSH_ASKPASS", &self.program);
        ssh.env("SSH_ASKPASS_REQUIRE", "force");
        Ok(())
    }
}

pub(super) fn private_folder(parent: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("kkvars-").permissions(Permissions::from_mode(0o700));
    builder.tempdir_in(parent).map_err(|cause| Error::io(parent, cause))
}

fn write_private(folder: &Path, name: &str, text: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    let failure = |cause| Error::io(&path, cause);
    let mut file =
        OpenOptions::new().write(true).create_new(true).mode(0o700).open(&path).map_err(failure)?;
    writeln!(file, "{text}").map_err(failure)?;
    Ok(path)
}
