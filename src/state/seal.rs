//! Encrypting the secrets in a value before it is stored.

use foldhash::HashMap;

use crate::error::Result;
use crate::format::exact;
use crate::merge;
use crate::value::{Kind, Map, Value};
use crate::vault::Keyring;

/// Seals the secrets of one write.
pub(super) struct Sealer<'k> {
    keyring: &'k Keyring,
    /// Deriving a key is slow on purpose, so a secret that goes to many hosts is sealed once.
    envelopes: HashMap<String, Value>,
}

impl<'k> Sealer<'k> {
    pub fn new(keyring: &'k Keyring) -> Self {
        Self { keyring, envelopes: HashMap::default() }
    }

    /// `value` with an envelope in place of each secret. A secret that `before` has in the same
    /// place keeps its envelope, so that it doesn't count as a change.
    pub fn seal(&mut self, value: &Value, before: Option<&Value>) -> Result<Value> {
        if !needs_password(value) {
            return Ok(value.clone());
        }
        match value.kind() {
            Kind::List(items) if !is_wholly_secret(value) => {
                let before = before.and_then(Value::as_list).unwrap_or_default();
                let mut sealed = Vec::with_capacity(items.len());
                for (index, item) in items.iter().enumerate() {
                    sealed.push(self.seal(item, before.get(index))?);
                }
                Ok(if value.is_tuple() { Value::tuple(sealed) } else { sealed.into() })
            }
            Kind::Map(map) if !is_wholly_secret(value) => {
                let before = before.and_then(Value::as_map);
                let mut sealed = Map::with_capacity(map.len());
                for (key, item) in map.iter() {
                    sealed.insert(key, self.seal(item, before.and_then(|map| map.get_key(key)))?);
                }
                Ok(sealed.into())
            }
            _ => self.envelope(value, before),
        }
    }

    fn envelope(&mut self, secret: &Value, before: Option<&Value>) -> Result<Value> {
        let secret = merge::open_all(secret, &|inner| self.keyring.open(inner))?;
        let text = exact::encode(&secret)?;
        if let Some(envelope) = before
            && self.holds(envelope, &text)
        {
            return Ok(envelope.clone());
        }
        if let Some(envelope) = self.envelopes.get(&text) {
            return Ok(envelope.clone());
        }
        let envelope = self.keyring.seal(&secret)?;
        self.envelopes.insert(text, envelope.clone());
        Ok(envelope)
    }

    /// An envelope that no password opens holds something else, as far as anyone here can tell.
    fn holds(&self, envelope: &Value, encoded: &str) -> bool {
        if !matches!(envelope.kind(), Kind::Vault(_)) {
            return false;
        }
        let Ok(content) = self.keyring.open(envelope) else { return false };
        exact::encode(&content).is_ok_and(|content| content == encoded)
    }
}

/// Whether it holds a secret that isn't in an envelope yet.
pub(super) fn needs_password(value: &Value) -> bool {
    if !value.holds_secret() || matches!(value.kind(), Kind::Vault(_)) {
        return false;
    }
    is_wholly_secret(value) || value.children().any(needs_password)
}

/// A key can't have an envelope of its own, so a secret key takes its whole map with it.
fn is_wholly_secret(value: &Value) -> bool {
    value.is_secret() || value.as_map().is_some_and(|map| map.keys().any(Value::holds_secret))
}
