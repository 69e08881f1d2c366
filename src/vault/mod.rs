//! Ansible Vault: opens and seals envelopes with the passwords that it is handed.

mod envelope;
mod password;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use arcstr::ArcStr;
use foldhash::HashMap;
use parking_lot::RwLock;

pub use envelope::is_encrypted;
pub(crate) use envelope::{DEFAULT_LABEL, Envelope};
use password::Provider;

use crate::error::{Error, ErrorKind, Result};
use crate::format::exact;
use crate::value::{Kind, Value};

/// Starts the content of a sealed value that isn't text. No UTF-8 text starts like this.
const TYPED: &[u8] = b"\xffkkvars\n";

type Prompter = Arc<dyn Fn(&str) -> io::Result<String> + Send + Sync>;

/// The vault passwords. Each is fetched when it is first needed, and only once.
#[derive(Default)]
pub struct Keyring {
    identities: Vec<Identity>,
    prompter: Option<Prompter>,
    pub(crate) policy: Policy,
    /// What each envelope holds. Deriving a key is slow, so threads wait for the first that asks.
    opened: RwLock<HashMap<ArcStr, Arc<OnceLock<Result<Value>>>>>,
    /// The envelope of each opened text, by the address of the text, which `opened` keeps alive.
    envelopes: RwLock<HashMap<usize, ArcStr>>,
}

/// How the passwords may be used.
#[derive(Default)]
pub(crate) struct Policy {
    /// Only a password with the envelope's label is tried.
    pub labels_must_match: bool,
    pub encrypt_label: Option<String>,
    pub refuses_scripts: bool,
}

struct Identity {
    label: String,
    provider: Provider,
    password: OnceLock<Result<Vec<u8>>>,
}

impl Keyring {
    /// Adds a password. Ansible's label for one that has none is `default`.
    pub fn add_password(&mut self, label: impl Into<String>, password: impl Into<Vec<u8>>) {
        self.add(label.into(), Provider::Given(password.into()));
    }

    /// Adds a file's password, which `read` fetches. It is told whether it may run a program.
    pub(crate) fn add_reader(
        &mut self,
        label: String,
        file: PathBuf,
        read: impl Fn(bool) -> io::Result<Vec<u8>> + Send + Sync + 'static,
    ) {
        self.add(label, Provider::File(file, Box::new(read)));
    }

    /// Adds a password that `ask` gets from the user.
    pub fn add_prompt(
        &mut self,
        label: impl Into<String>,
        ask: impl Fn() -> io::Result<String> + Send + Sync + 'static,
    ) {
        self.add(label.into(), Provider::Prompt(Box::new(ask)));
    }

    /// Says how to ask the user for a label's password, for the `prompt` identities that are added
    /// after this.
    pub fn set_prompter(
        &mut self,
        ask: impl Fn(&str) -> io::Result<String> + Send + Sync + 'static,
    ) {
        self.prompter = Some(Arc::new(ask));
    }

    /// Adds a password that the prompter asks for.
    pub(crate) fn add_asked(&mut self, label: &str) {
        let label = label.to_owned();
        let prompter = self.prompter.clone();
        self.add_prompt(label.clone(), move || match &prompter {
            Some(ask) => ask(&label),
            None => Err(io::Error::other("this program can't ask for one")),
        });
    }

    fn add(&mut self, label: String, provider: Provider) {
        self.identities.push(Identity { label, provider, password: OnceLock::new() });
        self.opened.get_mut().clear();
        self.envelopes.get_mut().clear();
    }

    /// Whether it has no source of a password.
    pub fn is_empty(&self) -> bool {
        self.identities.is_empty()
    }

    /// The files and scripts that give its passwords.
    #[cfg(feature = "localize")]
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.identities.iter().filter_map(|identity| match &identity.provider {
            Provider::File(path, _) => Some(path.as_path()),
            _ => None,
        })
    }

    /// The labels of its passwords, in order.
    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> {
        self.identities.iter().map(|identity| identity.label.as_str())
    }

    /// The password at a position among the [`labels`](Self::labels).
    pub(crate) fn password_at(&self, index: usize) -> Result<Option<&[u8]>> {
        if index < self.identities.len() { self.password(index).map(Some) } else { Ok(None) }
    }

    /// The content of an envelope.
    pub fn decrypt(&self, envelope: &str) -> Result<Vec<u8>> {
        self.decrypt_among(&self.identities, envelope)
    }

    fn decrypt_among(&self, identities: &[Identity], envelope: &str) -> Result<Vec<u8>> {
        let envelope = Envelope::parse(envelope)?;
        let label = envelope.label.as_deref().unwrap_or(DEFAULT_LABEL);
        // A label is only a hint, but following it first spares needless prompts.
        let (mut order, others): (Vec<_>, Vec<_>) =
            (0..identities.len()).partition(|at| identities[*at].label == label);
        if !self.policy.labels_must_match {
            order.extend(others);
        }
        let mut first_failure = None;
        for index in order {
            match self.password(index) {
                Ok(password) => {
                    if let Some(plain) = envelope.open(password) {
                        return Ok(plain);
                    }
                }
                // It matters only if no other password fits.
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        Err(first_failure.unwrap_or_else(|| none_fits(identities, &envelope)))
    }

    fn password(&self, index: usize) -> Result<&[u8]> {
        let (earlier, identity) = (&self.identities[..index], &self.identities[index]);
        let password = identity.password.get_or_init(|| {
            let password = identity.provider.fetch(!self.policy.refuses_scripts)?;
            if !is_encrypted(&password) {
                return Ok(password);
            }
            // A password file may itself be encrypted, with a password that was given before it.
            let inner = self.decrypt_among(earlier, &String::from_utf8_lossy(&password));
            match inner {
                Ok(password) => Ok(password.trim_ascii().to_vec()),
                Err(error) => Err(error.context("the vault password file")),
            }
        });
        password.as_deref().map_err(Error::clone)
    }

    /// An envelope under the first password, or the one that `vault_encrypt_identity` names.
    pub fn encrypt(&self, plain: &[u8]) -> Result<String> {
        let index = match &self.policy.encrypt_label {
            None if self.is_empty() => return Err(no_password("a secret has to be encrypted")),
            None => 0,
            Some(label) => {
                let found = self.identities.iter().position(|identity| identity.label == *label);
                found.ok_or_else(|| {
                    no_password(&format!("a secret has to be encrypted with the vault id {label}"))
                })?
            }
        };
        let label = &self.identities[index].label;
        Ok(Envelope::seal(plain, self.password(index)?, label, None)?.to_text())
    }

    /// The secret inside a [`Kind::Vault`] value, with the same origin. Any other value is returned
    /// as it is.
    pub fn open(&self, value: &Value) -> Result<Value> {
        let Kind::Vault(envelope) = value.kind() else { return Ok(value.clone()) };
        let known = self.opened.read().get(envelope).cloned();
        let slot = known
            .unwrap_or_else(|| self.opened.write().entry(envelope.clone()).or_default().clone());
        let opened = slot.get_or_init(|| {
            let secret = unsealed(&self.decrypt(envelope)?)?;
            if let Some(text) = secret.as_str() {
                self.envelopes.write().insert(text.as_ptr().addr(), envelope.clone());
            }
            Ok(secret)
        });
        match opened {
            Ok(secret) => Ok(secret.clone().at(value.origin())),
            Err(error) => Err(error.clone().at(value.origin())),
        }
    }

    /// The envelope that [`open`](Self::open) took this very text out of.
    #[doc(hidden)]
    pub fn envelope_of(&self, value: &Value) -> Option<ArcStr> {
        if !value.is_decrypted() {
            return None;
        }
        let text = value.as_str()?;
        self.envelopes.read().get(&text.as_ptr().addr()).cloned()
    }

    /// A [`Kind::Vault`] value that [`open`](Self::open) turns back into `value`. Ansible can open
    /// it if that is text.
    #[doc(hidden)]
    pub fn seal(&self, value: &Value) -> Result<Value> {
        let envelope = match value.as_str() {
            Some(text) => self.encrypt(text.as_bytes())?,
            None => self.encrypt(&[TYPED, exact::encode(value)?.as_bytes()].concat())?,
        };
        Ok(Value::new(Kind::Vault(envelope.into())).at(value.origin()))
    }
}

fn unsealed(plain: &[u8]) -> Result<Value> {
    let text = |bytes| {
        str::from_utf8(bytes).map_err(|_| Error::invalid("the decrypted value is not UTF-8 text"))
    };
    let value = match plain.strip_prefix(TYPED) {
        Some(encoded) => exact::decode(text(encoded)?)
            .map_err(|error| error.reworded("the decrypted value is damaged"))?,
        None => text(plain)?.into(),
    };
    Ok(value.into_decrypted())
}

fn none_fits(identities: &[Identity], envelope: &Envelope) -> Error {
    let id = match &envelope.label {
        Some(label) => format!(" (vault id {label})"),
        None => String::new(),
    };
    if identities.is_empty() {
        return no_password(&format!("this is encrypted{id}"));
    }
    let message = format!("none of the vault passwords decrypts this{id}");
    let error = Error::new(ErrorKind::Vault, message);
    for identity in identities {
        // Ansible takes a byte order mark or UTF-16 as part of the password, so kkvars must too.
        if let Some(Ok(password)) = identity.password.get()
            && (password.starts_with("\u{feff}".as_bytes()) || password.contains(&0))
        {
            return error.with_hint("save the password as UTF-8 with no byte order mark");
        }
    }
    error
}

fn no_password(need: &str) -> Error {
    Error::new(ErrorKind::Vault, format!("{need}, and no vault password was given"))
        .with_hint("use --vault-password-file, --vault-id or --ask-vault-pass")
}

/// Shows the labels only.
impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.identities.iter().map(|identity| &identity.label)).finish()
    }
}
