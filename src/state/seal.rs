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

    /// `value` with an envelope in place of each secret. A secret that `before` has in the same place keeps its
    /// envelope, so that it doesn't count as a change.
    pub fn seal(&mut self, value: &Value, before: Option<&Value>) -> Result<Value> {
        match value.kind() {
            _ if !value.holds_secret() => Ok(value.clone()),
            Kind::Vault(_) => Ok(value.clone()),
            Kind::List(items) if !value.is_secret() => {
                let before = before.and_then(Value::as_list).unwrap_or_default();
                let mut indexes = 0..items.len();
                value.try_map_children(|item| {
                    self.seal(item, indexes.next().and_then(|index| before.get(index)))
                })
            }
            Kind::Map(map) if !value.is_secret() && !map.keys().any(Value::holds_secret) => {
                let before = before.and_then(Value::as_map);
                let sealed = map.iter().map(|(key, item)| {
                    Ok((key, self.seal(item, before.and_then(|it| it.get_key(key)))?))
                });
                sealed.collect::<Result<Map>>().map(Value::from)
            }
            _ => self.envelope(value, before),
        }
    }

    fn envelope(&mut self, secret: &Value, before: Option<&Value>) -> Result<Value> {
        let secret = merge::open_all(secret, &|inner| self.keyring.open(inner))?;
        let text = exact::encode(&secret)?;
        let holds_it = |envelope: &&Value| {
            matches!(envelope.kind(), Kind::Vault(_))
                && self
                    .keyring
                    .open(envelope)
                    .and_then(|opened| exact::encode(&opened))
                    .is_ok_and(|it| it == text)
        };
        if let Some(envelope) = before.filter(holds_it).or_else(|| self.envelopes.get(&text)) {
            return Ok(envelope.clone());
        }
        let envelope = self.keyring.seal(&secret)?;
        self.envelopes.insert(text, envelope.clone());
        Ok(envelope)
    }
}
