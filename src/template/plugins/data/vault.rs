//! The filters and tests of Ansible Vault.

use crate::error::{Error, ErrorKind, Result};
use crate::template::Runtime;
use crate::template::plugins::{Args, Filter, Input, Test};
use crate::template::python::{expected, given, string};
use crate::value::{Kind, Value, python};
use crate::vault::{Envelope, is_encrypted};

pub(super) const FILTERS: &[Filter] =
    &[Filter::new("vault", vault), Filter::new("unvault", unvault)];
pub(super) const TESTS: &[Test] = &[
    Test::new("vault_encrypted", vault_encrypted).taking(Input::Shallow),
    Test::new("vaulted_file", vaulted_file),
];

fn vault(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [secret, salt, label, wrap_object, old_label] =
        args.bind(["secret", "salt", "vault_id", "wrap_object", "vaultid"])?;
    let (plain, password) = (bytes(value)?, bytes(secret.ok_or_else(|| Args::missing("secret"))?)?);
    if wrap_object.is_some_and(python::truthy) {
        return Err(Error::unsupported("kkvars does not support wrap_object"));
    }
    if is_encrypted(plain) {
        return Err(Error::template("the value is already encrypted"));
    }
    let salt = given(salt)
        .map(|salt| bytes(salt).map_or_else(|_| python::repr(salt).into_bytes(), <[u8]>::to_vec));
    let salt = salt
        .or_else(|| runtime.loader().config().text("VAULT_ENCRYPT_SALT").map(String::into_bytes));
    match &salt {
        Some(salt) if salt.is_empty() => return Err(Error::template("the salt is empty")),
        Some(_) => {}
        None => runtime.mark_impure(),
    }
    let label = match label.or(old_label) {
        Some(label) if !python::truthy(label) => "".into(),
        Some(label) => python::text(label),
        None => "filter_default".into(),
    };
    runtime.charge(Envelope::WORK)?;
    Ok(Envelope::seal(plain, password, &label, salt.as_deref())?.to_text().into())
}

fn unvault(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [secret, _label, _old_label] = args.bind(["secret", "vault_id", "vaultid"])?;
    let password = bytes(secret.ok_or_else(|| Args::missing("secret"))?)?;
    let inline = runtime.loader().keyring().envelope_of(value);
    let envelope =
        inline.as_ref().map_or_else(|| bytes(value), |envelope| Ok(envelope.as_bytes()))?;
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
