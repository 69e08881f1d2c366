//! The filters and tests of Ansible Vault, and of other secrets.

use crate::error::{Error, ErrorKind, Result};
use crate::python::{Args, expected, given, string};
use crate::template::Runtime;
use crate::template::plugins::arguments::{is_on, text_or};
use crate::template::plugins::{Filter, Input, Test};
use crate::value::{Kind, Value, python};
use crate::vault::{Envelope, is_encrypted};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("vault", vault),
    Filter::new("unvault", unvault),
    Filter::new("register_secret", register_secret).since(22),
    Filter::new("mask_secrets", mask_secrets).since(22),
];
pub(super) const TESTS: &[Test] = &[
    Test::new("vault_encrypted", vault_encrypted).taking(Input::Shallow),
    Test::new("vaulted_file", vaulted_file).since(18),
];

fn vault(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [secret, salt, label, wrap_object, old_label] =
        args.bind(["secret", "salt", "vault_id", "wrap_object", "vaultid"])?;
    let (plain, password) = (bytes(value)?, bytes(secret.ok_or_else(|| Args::missing("secret"))?)?);
    if is_on(wrap_object) {
        return Err(Error::unsupported("kkvars does not support wrap_object"));
    }
    if is_encrypted(plain) {
        return Err(Error::template("the value is already encrypted"));
    }
    let salt = match given(salt) {
        Some(salt) => match bytes(salt) {
            Ok(bytes) => Some(bytes.to_vec()),
            Err(_) => Some(python::repr(salt).into_bytes()),
        },
        None => runtime.loader().config().vault_encrypt_salt.clone().map(String::into_bytes),
    };
    match &salt {
        Some(salt) if salt.is_empty() => return Err(Error::template("the salt is empty")),
        Some(_) => {}
        None => runtime.mark_random(),
    }
    let label = match label.or(old_label) {
        Some(label) if !python::truthy(label) => "".into(),
        Some(label) => label.text(),
        None => "filter_default".into(),
    };
    runtime.charge(Envelope::WORK)?;
    Ok(Envelope::seal(plain, password, &label, salt.as_deref())?.to_text().into())
}

fn unvault(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [secret, _label, _old_label] = args.bind(["secret", "vault_id", "vaultid"])?;
    let password = bytes(secret.ok_or_else(|| Args::missing("secret"))?)?;
    // An inline vault value arrives decrypted, but Ansible would open it with this password.
    let inline = runtime.loader().keyring().envelope_of(value);
    let envelope = match &inline {
        Some(envelope) => envelope.as_bytes(),
        None => bytes(value)?,
    };
    if !is_encrypted(envelope) {
        return Ok(value.clone());
    }
    runtime.charge(Envelope::WORK)?;
    let plain = Envelope::parse(&String::from_utf8_lossy(envelope))?.open(password);
    let plain = plain
        .ok_or_else(|| Error::new(ErrorKind::Vault, "the secret does not decrypt this value"))?;
    let text = String::from_utf8(plain)
        .map_err(|_| Error::template("the decrypted value is not UTF-8 text"))?;
    Ok(Value::from(text).secret_if(true))
}

fn register_secret(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [action] = args.bind(["validation_action"])?;
    let is_text = value.as_str().is_some_and(|text| !text.trim().is_empty());
    match text_or(action, "error")? {
        "error" if !is_text => Err(Error::template("a secret must be text that isn't blank")),
        "error" | "warn" | "ignore" => Ok(value.clone().secret_if(is_text)),
        _ => Err(Error::template("validation_action must be error, warn or ignore")),
    }
}

/// Ansible's answer depends on which secrets it happens to have met so far.
fn mask_secrets(_: &Runtime, _: &Value, _: Args) -> Result<Value> {
    Err(Error::unsupported("kkvars keeps no list of secrets to look for in text"))
}

fn bytes(value: &Value) -> Result<&[u8]> {
    match value.kind() {
        Kind::Str(text) => Ok(text.as_bytes()),
        Kind::Bytes(bytes) => Ok(bytes),
        _ => Err(expected("text", value)),
    }
}

fn vault_encrypted(_: &Runtime, value: &Value, args: Args) -> Result<bool> {
    args.bind([])?;
    Ok(value.is_decrypted())
}

fn vaulted_file(runtime: &Runtime, path: &Value, args: Args) -> Result<bool> {
    args.bind([])?;
    Ok(is_encrypted(&runtime.loader().read_raw(string(path)?)?))
}
