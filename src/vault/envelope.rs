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
const BLOCK_SIZE: usize = 16;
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
        // The body is the hex of three lines, each of which is hex again.
        let digits: String = body.split_ascii_whitespace().collect();
        let body = hex::decode(digits).map_err(|_| damaged())?;
        let lines: Vec<&[u8]> = body.splitn(3, |byte| *byte == b'\n').collect();
        let [salt, signature, ciphertext] = lines[..] else { return Err(damaged()) };
        let decoded = |line| hex::decode(line).map_err(|_| damaged());
        Ok(Self {
            label,
            salt: decoded(salt)?,
            signature: decoded(signature)?,
            ciphertext: decoded(ciphertext)?,
        })
    }

    pub fn seal(plain: &[u8], password: &[u8], label: &str, salt: Option<&[u8]>) -> Result<Self> {
        let salt = match salt {
            Some(given) => given.to_vec(),
            None => rand::random::<[u8; 32]>().to_vec(),
        };
        let (mut cipher, signer) =
            keys(password, &salt).ok_or_else(|| Error::invalid("the vault key is unusable"))?;
        // PKCS #7, although the cipher needs none: each added byte holds their number.
        let padding = BLOCK_SIZE - plain.len() % BLOCK_SIZE;
        let mut ciphertext = plain.to_vec();
        ciphertext.resize(plain.len() + padding, padding as u8);
        cipher.apply_keystream(&mut ciphertext);
        let signature = signer.chain_update(&ciphertext).finalize().into_bytes().to_vec();
        let label = match label {
            "" | DEFAULT_LABEL => None,
            _ => Some(label.to_owned()),
        };
        Ok(Self { label, salt, signature, ciphertext })
    }

    /// The content, if this is its password.
    pub fn open(&self, password: &[u8]) -> Option<Vec<u8>> {
        let (mut cipher, signer) = keys(password, &self.salt)?;
        signer.chain_update(&self.ciphertext).verify_slice(&self.signature).ok()?;
        let mut plain = self.ciphertext.clone();
        cipher.apply_keystream(&mut plain);
        let padding = usize::from(*plain.last()?);
        plain.truncate(plain.len().checked_sub(padding)?);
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

fn damaged() -> Error {
    Error::syntax("the vault data is damaged: it is cut short, or holds more than hex digits")
}

/// The derived bytes are the cipher's key, the signature's key and the counter's start.
fn keys(password: &[u8], salt: &[u8]) -> Option<(Ctr128BE<Aes256>, Hmac<Sha256>)> {
    let derived = pbkdf2::pbkdf2_hmac_array::<Sha256, 80>(password, salt, ROUNDS);
    let cipher = Ctr128BE::new_from_slices(&derived[..32], &derived[64..]).ok()?;
    Some((cipher, Hmac::new_from_slice(&derived[32..64]).ok()?))
}
