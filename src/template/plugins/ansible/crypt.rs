//! Password hashes in the forms of crypt(3), as Ansible makes them with passlib.

use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose::NO_PAD};
use rand::seq::IndexedRandom;

use crate::error::{Error, Result};
use crate::python::{Args, count, index, string, to_int};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::template::plugins::arguments::{if_truthy, text_or};
use crate::value::{Kind, Value};

pub(super) const FILTERS: &[Filter] = &[Filter::new("password_hash", password_hash)];

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const LONGEST_PASSWORD: usize = 4096;
/// A SHA-crypt hash doesn't spell out this number of rounds.
const IMPLIED_ROUNDS: u32 = 5000;
/// How many steps of the work limit one bcrypt iteration is worth.
const BCRYPT_STEPS: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheme {
    Md5,
    Sha256,
    Sha512,
    Bcrypt,
}

impl Scheme {
    /// The scheme with this name, either Ansible's or passlib's.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "md5" | "md5_crypt" => Ok(Self::Md5),
            "sha256" | "sha256_crypt" => Ok(Self::Sha256),
            "sha512" | "sha512_crypt" => Ok(Self::Sha512),
            "bcrypt" | "blowfish" => Ok(Self::Bcrypt),
            _ => Err(Error::unsupported(format!("kkvars has no hash type '{name}'"))
                .with_hint("the types are md5, sha256, sha512 and bcrypt")),
        }
    }

    pub fn longest_salt(self) -> usize {
        match self {
            Self::Md5 => 8,
            Self::Sha256 | Self::Sha512 => 16,
            Self::Bcrypt => 22,
        }
    }

    /// From ansible-core 2.21 on, libxcrypt takes the salt for random bytes, and makes its own of
    /// them.
    fn encoded_salt(self, bytes: &[u8]) -> Result<String> {
        let least = if self == Self::Bcrypt { 16 } else { 3 };
        if bytes.len() < least {
            return Err(Error::template(format!("the salt has at least {least} characters")));
        }
        if self == Self::Bcrypt {
            return Ok(GeneralPurpose::new(&base64::alphabet::BCRYPT, NO_PAD).encode(&bytes[..16]));
        }
        let mut salt = String::new();
        // It never uses the last byte.
        for group in bytes[..bytes.len() - 1].chunks_exact(3).take(self.longest_salt() / 4) {
            let bits = u32::from_le_bytes([group[0], group[1], group[2], 0]) as usize;
            salt.extend([0, 6, 12, 18].map(|shift| char::from(ALPHABET[bits >> shift & 63])));
        }
        Ok(salt)
    }

    /// Hashes a password. `ident` is bcrypt's version, such as `2y`.
    pub fn hash(
        self,
        runtime: &Runtime,
        password: &[u8],
        salt: &str,
        rounds: Option<u32>,
        ident: Option<&str>,
    ) -> Result<String> {
        if password.len() > LONGEST_PASSWORD || password.contains(&0) {
            return Err(Error::template(format!(
                "a password has at most {LONGEST_PASSWORD} bytes, and no NUL"
            )));
        }
        if salt.len() > self.longest_salt() || !salt.bytes().all(|byte| ALPHABET.contains(&byte)) {
            let most = self.longest_salt();
            return Err(Error::template(format!(
                "the salt has at most {most} letters, digits, dots and slashes"
            )));
        }
        let salt = &if runtime.loader().follows_at_least(21) {
            self.encoded_salt(salt.as_bytes())?
        } else {
            salt.to_owned()
        };
        match self {
            Self::Md5 if rounds.is_some() => Err(Error::template("md5 takes no rounds")),
            Self::Md5 => {
                Ok(String::from_utf8_lossy(&md5crypt::md5crypt(password, salt.as_bytes()))
                    .into_owned())
            }
            Self::Sha256 => sha(runtime, self, password, salt, rounds.unwrap_or(535_000)),
            Self::Sha512 => sha(runtime, self, password, salt, rounds.unwrap_or(656_000)),
            Self::Bcrypt => {
                blowfish(runtime, password, salt, rounds.unwrap_or(12), ident.unwrap_or("2b"))
            }
        }
    }
}

pub(crate) fn random_salt(length: usize) -> String {
    std::iter::from_fn(|| ALPHABET.choose(&mut rand::rng()))
        .take(length)
        .copied()
        .map(char::from)
        .collect()
}

fn password_hash(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [name, options @ ..] = args.bind(["hashtype", "salt", "salt_size", "rounds", "ident"])?;
    let [salt, salt_size, rounds, ident] = options.map(if_truthy);
    let scheme = Scheme::named(text_or(name, "sha512")?)?;
    let password = match value.kind() {
        Kind::Bytes(bytes) => bytes,
        _ => string(value)?.as_bytes(),
    };
    let salt = match salt {
        Some(salt) => runtime.text(salt)?.into_owned(),
        None => {
            runtime.mark_random();
            let length = match salt_size {
                Some(size) => count(&to_int(size)?)?,
                None => scheme.longest_salt(),
            };
            runtime.check_size(length)?;
            random_salt(length)
        }
    };
    let rounds = rounds.map(number_of_rounds).transpose()?;
    let ident = ident.map(|ident| runtime.text(ident)).transpose()?;
    scheme.hash(runtime, password, &salt, rounds, ident.as_deref()).map(Value::from)
}

/// A number that is too large or negative becomes 0, which every scheme refuses with its own range.
fn number_of_rounds(rounds: &Value) -> Result<u32> {
    let number = if rounds.as_str().is_some() { index(&to_int(rounds)?)? } else { index(rounds)? };
    Ok(u32::try_from(number).unwrap_or(0))
}

fn sha(
    runtime: &Runtime,
    scheme: Scheme,
    password: &[u8],
    salt: &str,
    rounds: u32,
) -> Result<String> {
    let params = sha_crypt::Params::new(rounds)
        .map_err(|_| Error::template("rounds go from 1000 to 999999999"))?;
    runtime.charge(rounds as usize * (1 + password.len() / 128))?;
    let (id, digest) = match scheme {
        Scheme::Sha256 => {
            (5, encode(&sha_crypt::sha256_crypt(password, salt.as_bytes(), params), 2))
        }
        _ => (6, encode(&sha_crypt::sha512_crypt(password, salt.as_bytes(), params), 1)),
    };
    let rounds = if rounds == IMPLIED_ROUNDS { String::new() } else { format!("rounds={rounds}$") };
    Ok(format!("${id}${rounds}{salt}${digest}"))
}

/// SHA-crypt's Base64 takes one byte from each third of the digest, in an order that turns by
/// `turn` each time. The crate only offers it with a salt that it has encoded itself.
fn encode(digest: &[u8], turn: usize) -> String {
    let third = digest.len() / 3;
    let mut letters = String::new();
    let mut push_group = |bytes: &[u8]| {
        let bits = bytes.iter().fold(0, |bits, byte| bits << 8 | usize::from(*byte));
        for place in 0..=bytes.len() {
            letters.push(char::from(ALPHABET[bits >> (6 * place) & 63]));
        }
    };
    for step in 0..third {
        push_group(&[0, 1, 2].map(|place| digest[step + (place + step * turn) % 3 * third]));
    }
    let left_over: Vec<u8> = digest[third * 3..].iter().rev().copied().collect();
    push_group(&left_over);
    letters
}

fn blowfish(
    runtime: &Runtime,
    password: &[u8],
    salt: &str,
    cost: u32,
    ident: &str,
) -> Result<String> {
    const BASE64: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::BCRYPT,
        NO_PAD.with_decode_allow_trailing_bits(true),
    );
    const LONGEST_KEY: usize = 72;
    let Ok(Ok(salt)) = BASE64.decode(salt).map(<[u8; 16]>::try_from) else {
        return Err(Error::template("a bcrypt salt has exactly 22 characters"));
    };
    if !(4..=31).contains(&cost) {
        return Err(Error::template("bcrypt's rounds go from 4 to 31"));
    }
    let ident = ident.trim_matches('$');
    let mut key = password.to_vec();
    match ident {
        "2" if !key.is_empty() => {}
        "2" | "2a" | "2b" | "2y" => key.push(0),
        _ => return Err(Error::template("bcrypt's ident is 2, 2a, 2b or 2y")),
    }
    key.truncate(LONGEST_KEY);
    runtime.charge(BCRYPT_STEPS.saturating_mul(1 << cost))?;
    let [digest @ .., _] = bcrypt::bcrypt(cost, salt, &key);
    Ok(format!("${ident}${cost:02}${}{}", BASE64.encode(salt), BASE64.encode(digest)))
}
