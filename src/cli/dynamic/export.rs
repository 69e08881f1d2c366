//! Turns values into the JSON that Ansible reads back as the same values.

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use kkvars::format::write_yaml;
use kkvars::value::Kind;
use kkvars::vault::Keyring;
use kkvars::{Error, ErrorKind, Map, Result, Value};
use parking_lot::Mutex;

/// A map with one of these keys is no map to Ansible.
const RESERVED_KEYS: [&str; 3] = ["__ansible_unsafe", "__ansible_vault", "__ansible_type"];

pub struct Exporter<'a> {
    keyring: &'a Keyring,
    shows_secrets: bool,
    /// Encrypting is slow by design, so each distinct secret is encrypted once.
    sealed: Mutex<HashMap<Value, Value>>,
}

impl<'a> Exporter<'a> {
    pub fn new(keyring: &'a Keyring, shows_secrets: bool) -> Self {
        Self { keyring, shows_secrets, sealed: Mutex::default() }
    }

    pub fn variables(&self, variables: &Map) -> Result<Value> {
        let mut exported = Map::with_capacity(variables.len());
        for (name, value) in variables.iter() {
            let named = |error: Error| error.at(value.origin()).in_variable(name.shown());
            exported.insert(name, self.export(value).map_err(named)?);
        }
        Ok(exported.into())
    }

    fn export(&self, value: &Value) -> Result<Value> {
        match value.kind() {
            Kind::Vault(_) => Ok(value.clone()),
            Kind::Str(_) if self.hides(value) => self.seal(value),
            Kind::Template(_) if self.hides(value) => {
                Err(needs_flag("this secret is a template, and Ansible renders no encrypted text"))
            }
            _ if self.hides(value) => Err(needs_flag(
                "this secret is not text, and Ansible reads every encrypted value as text",
            )),
            Kind::Str(text) if Value::template(text.clone()).is_pending() => {
                Ok(Map::from_iter([("__ansible_unsafe", value)]).into())
            }
            Kind::Omit => Ok(Value::template("{{ omit }}")),
            Kind::Timestamp(_) | Kind::Bytes(_) => self.through_yaml(value),
            Kind::Map(map) if !map.keys().all(is_ordinary_key) => self.through_yaml(value),
            _ => value.try_map_children(|child| self.export(child)),
        }
    }

    fn hides(&self, value: &Value) -> bool {
        if self.shows_secrets || !value.holds_secret() {
            return false;
        }
        value.is_secret() || value.as_map().is_some_and(|map| map.keys().any(Value::holds_secret))
    }

    /// A template that gives `value`, for what JSON has no way to say.
    fn through_yaml(&self, value: &Value) -> Result<Value> {
        if value.is_pending() {
            let cause = "JSON can't carry this map's keys together with its templates";
            return Err(Error::new(ErrorKind::Unsupported, cause)
                .with_hint("put keys that are not text in quotes"));
        }
        if value.holds_secret() && !self.shows_secrets {
            return Err(needs_flag("JSON can't carry this map's keys together with its secrets"));
        }
        let mut yaml = String::new();
        write_yaml(&mut yaml, value);
        // In base64 the text can't be taken for Jinja.
        let encoded = BASE64_STANDARD.encode(yaml);
        Ok(Value::template(format!("{{{{ '{encoded}' | b64decode | from_yaml }}}}")))
    }

    fn seal(&self, text: &Value) -> Result<Value> {
        // A secret that is passed on unchanged stays under its own password.
        if let Some(envelope) = self.keyring.envelope_of(text) {
            return Ok(Value::new(Kind::Vault(envelope)));
        }
        if self.keyring.is_empty() {
            return Err(needs_flag("there is no vault password to encrypt this secret with"));
        }
        if let Some(sealed) = self.sealed.lock().get(text) {
            return Ok(sealed.clone());
        }
        let sealed = self.keyring.seal(text)?;
        Ok(self.sealed.lock().entry(text.clone()).or_insert(sealed).clone())
    }
}

fn is_ordinary_key(key: &Value) -> bool {
    key.as_written().is_some_and(|key| !RESERVED_KEYS.contains(&key.as_str()))
}

fn needs_flag(reason: &str) -> Error {
    Error::new(ErrorKind::Refused, reason)
        .with_hint("pass secrets in the clear with --show-secrets")
}
