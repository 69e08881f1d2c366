//! A secret is data until it is printed: it carries a mark, and only printing looks at the mark.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::{Flags, Kind, Value, python};

/// What a secret prints as.
pub const MASK: &str = "********";

impl Value {
    /// Whether the whole value is a secret, a container's keys and length included.
    pub fn is_secret(&self) -> bool {
        self.flags.contains(Flags::SECRET)
    }

    /// Whether it or anything in it is a secret.
    pub fn holds_secret(&self) -> bool {
        self.flags.contains(Flags::HOLDS_SECRET)
    }

    /// The same value, as a whole a secret if `secret` is true. A secret stays one.
    #[must_use]
    pub fn secret_if(mut self, secret: bool) -> Self {
        if secret {
            self.flags |= Flags::SECRET | Flags::HOLDS_SECRET;
        }
        self
    }

    /// The same value with every scalar in it a secret. Its keys stay readable.
    #[must_use]
    pub fn with_secret_leaves(&self) -> Self {
        match self.kind {
            Kind::List(_) | Kind::Map(_) => self.map_children(Self::with_secret_leaves),
            _ => self.clone().secret_if(true),
        }
    }

    /// The same template, whose text may be shown although its result is a secret.
    pub(crate) fn giving_secret(mut self) -> Self {
        self.flags |= Flags::HOLDS_SECRET;
        self
    }

    /// The value as it may be shown, with [`MASK`] for each secret.
    #[must_use]
    pub fn masked(&self) -> Self {
        if !self.holds_secret() {
            return self.clone();
        }
        // Masked keys would all be one key, so such a map is hidden whole.
        let has_secret_key = || self.as_map().is_some_and(|map| map.keys().any(Self::holds_secret));
        if self.is_secret() || has_secret_key() {
            Self::from(MASK).at(self.origin())
        } else if let Kind::Template(_) = self.kind {
            // Only its result is a secret.
            self.revealed()
        } else {
            self.map_children(Self::masked)
        }
    }

    /// The value with nothing in it marked as a secret, for a caller that means to write it out.
    #[must_use]
    pub fn revealed(&self) -> Self {
        if !self.holds_secret() {
            return self.clone();
        }
        let mut clear = self.clone();
        match &self.kind {
            Kind::List(items) => {
                clear.kind = Kind::List(Arc::new(items.iter().map(Self::revealed).collect()));
            }
            Kind::Map(map) => {
                let entries = map.iter().map(|(key, item)| (key.revealed(), item.revealed()));
                clear.kind = Kind::Map(Arc::new(entries.collect()));
            }
            _ => {}
        }
        clear.flags.remove(Flags::SECRET | Flags::HOLDS_SECRET | Flags::DECRYPTED);
        clear
    }

    /// The text that Python's `str` gives, with secrets in the clear: for use as data, such as a
    /// name to compare or a path to open. For a message, use [`shown`](Self::shown).
    pub fn text(&self) -> Cow<'_, str> {
        python::text(self)
    }

    /// The text that Python's `str` gives, with [`MASK`] for each secret: for people to read. All
    /// secrets look alike here, so never compare or store it.
    pub fn shown(&self) -> String {
        self.masked().text().into_owned()
    }

    /// The same value, as the secret content of an inline vault envelope.
    pub(crate) fn into_decrypted(mut self) -> Self {
        self.flags |= Flags::DECRYPTED;
        self.secret_if(true)
    }

    /// The same secrets, as text that no longer stands for its envelope.
    pub(crate) fn without_envelopes(mut self) -> Self {
        self.flags.remove(Flags::DECRYPTED);
        if self.holds_secret() && self.depth() > 0 {
            return self.map_children(|child| child.clone().without_envelopes());
        }
        self
    }

    /// Whether it came straight out of an inline vault envelope.
    pub(crate) fn is_decrypted(&self) -> bool {
        self.flags.contains(Flags::DECRYPTED)
    }
}

/// Never shows a secret.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&python::repr(&self.masked()))
    }
}

/// As [`Value::shown`].
// Only for the library's users. In this crate a `to_string()` would pass the mask off as data, so
// the unit tests' build goes without it, and CI checks the command in the same way.
#[cfg(not(any(test, no_value_display)))]
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Map;

    #[test]
    fn serializing_fails_at_any_depth_until_the_caller_chooses() {
        let secret = Value::from("made-up").secret_if(true);
        let reference = Value::template("{{ a }}").giving_secret();
        let by_secret_key = Value::from(Map::from_iter([(secret.clone(), 1)]));
        let value = Value::from(vec![secret, reference, by_secret_key]);
        let json = |value: Value| serde_json::to_string(&value).unwrap();

        assert!(serde_json::to_string(&value).is_err());
        assert_eq!(json(value.masked()), r#"["********","{{ a }}","********"]"#);
        assert_eq!(json(value.revealed()), r#"["made-up","{{ a }}",{"made-up":1}]"#);
    }

    #[test]
    fn two_secrets_look_alike_but_differ_as_data() {
        let [web, db] = ["web", "db"].map(|name| Value::from(name).secret_if(true));
        assert_eq!([web.shown(), db.shown()], [MASK, MASK]);
        assert_eq!([web.text(), db.text()], ["web", "db"]);
    }
}
