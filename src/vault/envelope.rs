//! The text format and the cipher of Ansible Vault 1.1 and 1.2.

use aes::Aes256;
use ctr::Ctr128BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::error::{Error, Result};

const MAGIC: &str = "$ANSIBLE_VAULT";
const CIPHER: &str = "AES256";
const ROUNDS: u32 = 10_000;
const LINE_WIDTH: usize = 80;

/// The label of a password that was given none. Envelopes don't record it.
pub(crate) const DEFAULT_LABEL: &str = "default";

/// Whether `data` starts as a vault envelope does.
pub fn is_encrypted(data: &[u8]) -> bool {
    data.starts_with(MAGIC.as_bytes())
}

pub(crate) struct Envelope {
    pub label: Option<String>,
    salt: Vec<u8>,
    signature: Vec<u8>,
    ciphertext: Vec<u8>,
}

impl Envelope {
    /// What deriving the keys counts for against the work limit.
    pub const WORK: usize = 5 * ROUNDS as usize;

    pub fn parse(text: &str) -> Result<Self> {
        let (header, body) = text.split_once(['\n', '\r']).unwrap_or((text, ""));
        let fields: Vec<&str> = header.split(';').map(str::trim).collect();
        let label = match fields.as_slice() {
            [MAGIC, _, CIPHER, rest @ ..] => rest.first().map(|label| (*label).to_owned()),
            [MAGIC, _, _, ..] => {
                return Err(Error::unsupported(format!(
                    "the vault header must be one line that names the cipher {CIPHER}"
                )));
            }
            _ => {
                return Err(Error::syntax(format!(
                    "vault data must start with a line such as {MAGIC};1.1;{CIPHER}"
                )));
            }
        };
        let damaged = || {
            Error::syntax(
                "the vault data is damaged: it is cut short, or holds more than hex digits",
            )
        };
        let body = hex::decode(body.split_ascii_whitespace().collect::<String>())
            .map_err(|_| damaged())?;
        let mut parts = body.splitn(3, |byte| *byte == b'\n');
        let mut part =
            || parts.next().and_then(|digits| hex::decode(digits).ok()).ok_or_else(damaged);
        Ok(Self { label, salt: part()?, signature: part()?, ciphertext: part()? })
    }

    pub fn seal(plain: &[u8], password: &[u8], label: &str, salt: Option<&[u8]>) -> Result<Self> {
        let salt = salt.map_or_else(|| rand::random::<[u8; 32]>().to_vec(), <[u8]>::to_vec);
        let (mut cipher, signer) =
            keys(password, &salt).ok_or_else(|| Error::invalid("the vault key is unusable"))?;
        let padding = 16 - plain.len() % 16;
        let mut ciphertext = plain.to_vec();
        ciphertext.resize(plain.len() + padding, padding as u8);
        cipher.apply_keystream(&mut ciphertext);
        let signature = signer.chain_update(&ciphertext).finalize().into_bytes().to_vec();
        let label = (!matches!(label, "" | DEFAULT_LABEL)).then(|| label.to_owned());
        Ok(Self { label, salt, signature, ciphertext })
    }

    /// The content, if this is its password.
    pub fn open(&self, password: &[u8]) -> Option<Vec<u8>> {
        let (mut cipher, signer) = keys(password, &self.salt)?;
        signer.chain_update(&self.ciphertext).verify_slice(&self.signature).ok()?;
        let mut plain = self.ciphertext.clone();
        cipher.apply_keystream(&mut plain);
        plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
        Some(plain)
    }

    pub fn to_text(&self) -> String {
        let mut text = match &self.label {
            Some(label) => format!("{MAGIC};1.2;{CIPHER};{label}\n"),
            None => format!("{MAGIC};1.1;{CIPHER}\n"),
        };
        let body = [&self.salt, &self.signature, &self.ciphertext].map(hex::encode).join("\n");
        for line in body.as_bytes().chunks(LINE_WIDTH / 2) {
            text.push_str(&hex::encode(line));
            text.push('\n');
        }
        text
    }
}

fn keys(password: &[u8], salt: &[u8]) -> Option<(Ctr128BE<Aes256>, Hmac<Sha256>)> {
    let derived = pbkdf2::pbkdf2_hmac_array::<Sha256, 80>(password, salt, ROUNDS);
    let cipher = Ctr128BE::new_from_slices(&derived[..32], &derived[64..]).ok()?;
    Some((cipher, Hmac::new_from_slice(&derived[32..64]).ok()?))
}
