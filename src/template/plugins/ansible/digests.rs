//! Checksums, name-based UUIDs and Base64.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::{NO_PAD, STANDARD, URL_SAFE};
use sha2::Digest;
use uuid::Uuid;

use crate::error::{Cause, Error, Result};
use crate::python::{Args, decode, encode, raw_bytes, string};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::template::plugins::arguments::{is_on, text_or};
use crate::value::{Kind, Value};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("hash", hash),
    Filter::new("md5", fixed_hash::<md5::Md5>),
    Filter::new("sha1", fixed_hash::<sha1::Sha1>),
    Filter::new("checksum", fixed_hash::<sha1::Sha1>),
    Filter::new("to_uuid", to_uuid),
    Filter::new("b64encode", b64encode),
    Filter::new("b64decode", b64decode),
];

/// `b64decode` before a filter that only wants the bytes back, which then need not be UTF-8.
pub(crate) static B64DECODE_TO_BYTES: Filter = Filter::new("b64decode", |runtime, value, _| {
    base64_bytes(runtime, value, false).map(Value::bytes)
});

const ANSIBLE_NAMESPACE: Uuid = Uuid::from_u128(0x361e6d51_faec_444a_9079_341386da8e2e);

/// Bytes as they are, and anything else as its text.
fn bytes<'v>(runtime: &Runtime, value: &'v Value, encoding: &str) -> Result<Cow<'v, [u8]>> {
    match value.kind() {
        Kind::Bytes(bytes) => Ok(Cow::Borrowed(bytes)),
        _ => encode(&runtime.text(value)?, encoding, "strict").map(Cow::Owned),
    }
}

fn fixed_hash<D: Digest>(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    Ok(hex::encode(D::digest(bytes(runtime, value, "utf-8")?)).into())
}

fn hash(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [name] = args.bind(["hashtype"])?;
    let name = text_or(name, "sha1")?;
    let algorithm = match name.to_ascii_lowercase().as_str() {
        "md5" => fixed_hash::<md5::Md5>,
        "sha1" | "sha-1" => fixed_hash::<sha1::Sha1>,
        "sha224" | "sha-224" | "sha2-224" => fixed_hash::<sha2::Sha224>,
        "sha256" | "sha-256" | "sha2-256" => fixed_hash::<sha2::Sha256>,
        "sha384" | "sha-384" | "sha2-384" => fixed_hash::<sha2::Sha384>,
        "sha512" | "sha-512" | "sha2-512" => fixed_hash::<sha2::Sha512>,
        "sha512_224" | "sha512-224" => fixed_hash::<sha2::Sha512_224>,
        "sha512_256" | "sha512-256" => fixed_hash::<sha2::Sha512_256>,
        "sha3_224" | "sha3-224" => fixed_hash::<sha3::Sha3_224>,
        "sha3_256" | "sha3-256" => fixed_hash::<sha3::Sha3_256>,
        "sha3_384" | "sha3-384" => fixed_hash::<sha3::Sha3_384>,
        "sha3_512" | "sha3-512" => fixed_hash::<sha3::Sha3_512>,
        "blake2b" | "blake2b512" => fixed_hash::<blake2::Blake2b512>,
        "blake2s" | "blake2s256" => fixed_hash::<blake2::Blake2s256>,
        _ => return Err(Error::unsupported(format!("kkvars has no hash type '{name}'"))),
    };
    algorithm(runtime, value, Args::default())
}

fn to_uuid(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [namespace] = args.bind(["namespace"])?;
    let namespace = match namespace {
        None => ANSIBLE_NAMESPACE,
        Some(given) => {
            let digits = string(given)?.replace("urn:", "").replace("uuid:", "").replace('-', "");
            let parsed = Uuid::try_parse(digits.trim_matches(['{', '}']));
            parsed.map_err(|_| Error::template(format!("the namespace {given:?} is not a UUID")))?
        }
    };
    Ok(Uuid::new_v5(&namespace, &bytes(runtime, value, "utf-8")?).to_string().into())
}

/// The encoding, and whether the alphabet is the one for URLs.
fn base64_options(args: Args<'_>) -> Result<(&str, bool)> {
    let [encoding, urlsafe] = args.bind(["encoding", "urlsafe"])?;
    Ok((text_or(encoding, "utf-8")?, is_on(urlsafe)))
}

fn b64encode(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let (encoding, urlsafe) = base64_options(args)?;
    let alphabet = if urlsafe { URL_SAFE } else { STANDARD };
    Ok(alphabet.encode(bytes(runtime, value, encoding)?).into())
}

fn b64decode(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let (encoding, urlsafe) = base64_options(args)?;
    let bytes = base64_bytes(runtime, value, urlsafe)?;
    if encoding == "utf-8" && runtime.loader().keeps_raw_bytes() {
        return Ok(raw_bytes::to_text(&bytes).into());
    }
    match decode(&bytes, encoding, "strict") {
        // Text can hold such bytes in a run.
        Err(_) if encoding == "utf-8" && runtime.holds_back_effects() => {
            let call = "b64decode for bytes that aren't UTF-8".to_owned();
            Err(Error::unknown(Cause::WaitsForCall(call)))
        }
        decoded => decoded.map(Value::from),
    }
}

/// As Python does, it skips what is not in the alphabet, and stops at the first complete padding.
fn base64_bytes(runtime: &Runtime, value: &Value, urlsafe: bool) -> Result<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        NO_PAD.with_decode_allow_trailing_bits(true),
    );
    let (mut digits, mut pads) = (Vec::new(), 0);
    for byte in bytes(runtime, value, "utf-8")?.iter() {
        digits.push(match byte {
            b'-' if urlsafe => b'+',
            b'_' if urlsafe => b'/',
            b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' => *byte,
            b'=' if digits.len() % 4 >= 2 => {
                pads += 1;
                if (digits.len() + pads) % 4 == 0 { break } else { continue }
            }
            _ => continue,
        });
        pads = 0;
    }
    match LENIENT.decode(&digits) {
        Ok(decoded) if (digits.len() + pads) % 4 == 0 => Ok(decoded),
        _ => Err(Error::template("the Base64 text is cut short")),
    }
}
