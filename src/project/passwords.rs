//! Vault passwords from files, programs and the settings.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use super::environment::{Environment, from_current_folder, users_program};
use super::{Disk, Files, Loader};
use crate::vault::{DEFAULT_LABEL, Keyring};

impl Keyring {
    /// Adds a file that holds a password, or an executable that prints one.
    pub fn add_file(&mut self, label: impl Into<String>, path: impl Into<PathBuf>) {
        self.add_file_from(Arc::new(Disk), label.into(), path.into());
    }

    /// Adds what `--vault-id` takes: `LABEL@SOURCE` or `SOURCE`, where the source is a file or
    /// `prompt`.
    pub fn add_identity(&mut self, identity: &str) {
        match split_identity(identity, DEFAULT_LABEL) {
            // A shell leaves the `~` alone in `dev@~/password`.
            (label, Some(file)) => self.add_file(label, Environment::Process.expand_home(file)),
            (label, None) => self.add_asked(label),
        }
    }

    fn add_file_from(&mut self, files: Arc<dyn Files>, label: String, path: PathBuf) {
        let file = PasswordFile { files, label: label.clone(), path: path.clone() };
        self.add_reader(label, path, move |may_run| file.read(may_run));
    }
}

impl Loader {
    /// The caller's passwords, and then those that the settings name.
    pub(super) fn with_configured_passwords(&self, mut keyring: Keyring) -> Keyring {
        if self.permissions.untrusted || self.permissions.runs_nothing {
            keyring.policy.refuses_scripts = true;
            return keyring;
        }
        let config = &self.config;
        keyring.policy.labels_must_match = config.vault_id_match;
        keyring.policy.encrypt_label =
            config.vault_encrypt_identity.clone().filter(|label| !label.is_empty());
        let label = match config.vault_identity.as_str() {
            "" => DEFAULT_LABEL,
            label => label,
        };
        for identity in &config.vault_identity_list {
            match split_identity(identity, label) {
                (label, Some(file)) => {
                    keyring.add_file_from(self.files.clone(), label.into(), self.absolute(file));
                }
                (label, None) => keyring.add_asked(label),
            }
        }
        if let Some(file) = &config.vault_password_file {
            keyring.add_file_from(self.files.clone(), label.into(), file.clone());
        }
        if config.ask_vault_pass {
            keyring.add_asked(label);
        }
        keyring
    }
}

/// The label, and the file unless the source is the prompt.
fn split_identity<'a>(identity: &'a str, default_label: &'a str) -> (&'a str, Option<&'a Path>) {
    let (label, source) = match identity.split_once('@') {
        Some(("", source)) => (default_label, source),
        Some(parts) => parts,
        None => (default_label, identity),
    };
    match source {
        "prompt" | "prompt_ask_vault_pass" => (label, None),
        file => (label, Some(Path::new(file))),
    }
}

struct PasswordFile {
    files: Arc<dyn Files>,
    label: String,
    path: PathBuf,
}

impl PasswordFile {
    fn read(&self, may_run: bool) -> io::Result<Vec<u8>> {
        let path = from_current_folder(&self.path)?;
        if !self.files.metadata(&path)?.is_executable() {
            let mut password = Vec::new();
            self.files.open(&path)?.read_to_end(&mut password)?;
            return Ok(password.trim_ascii().to_vec());
        }
        if !may_run {
            return Err(io::Error::other("it is a program, and --untrusted runs none"));
        }
        self.run(&path)
    }

    fn run(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut command = users_program(&*self.files, path)?;
        if path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"-client")) {
            command.args(["--vault-id", &self.label]);
        }
        // The program may ask the user something.
        command.stdin(Stdio::inherit()).stderr(Stdio::inherit());
        let output = command.output().map_err(|cause| {
            io::Error::other(format!(
                "it is executable but does not start ({cause}); if it is no program, chmod -x it"
            ))
        })?;
        if !output.status.success() {
            return Err(io::Error::other(format!("the program ended with {}", output.status)));
        }
        // Unlike a file's, a program's spaces are part of the password.
        let mut password = output.stdout.as_slice();
        while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = password {
            password = rest;
        }
        Ok(password.to_vec())
    }
}
