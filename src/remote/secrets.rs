//! Keeping the secrets that a task used out of what it says.

use crate::error::Error;
use crate::value::{MASK, Value};

/// The texts of secret values, to be recognised where a program or a message repeats them.
#[derive(Default)]
pub(super) struct SecretTexts {
    /// The longest first, so that a secret that holds another is masked whole.
    texts: Vec<String>,
}

impl SecretTexts {
    /// Adds each secret in `value`.
    pub fn add(&mut self, value: &Value) {
        if value.is_secret() {
            self.add_leaves(value);
        } else if value.holds_secret() {
            for child in value.children() {
                self.add(child);
            }
        }
    }

    /// Adds each text and number in `value`, whether or not it is marked as a secret.
    pub fn add_leaves(&mut self, value: &Value) {
        if value.as_list().is_some() || value.as_map().is_some() {
            for child in value.children() {
                self.add_leaves(child);
            }
        } else if !value.is_null() && value.as_bool().is_none() {
            self.add_text(&value.text());
        }
    }

    pub fn add_text(&mut self, text: &str) {
        if text.is_empty() || self.texts.iter().any(|known| known == text) {
            return;
        }
        let position = self.texts.partition_point(|known| known.len() >= text.len());
        self.texts.insert(position, text.to_owned());
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    fn occur_in(&self, text: &str) -> bool {
        self.texts.iter().any(|secret| text.contains(secret))
    }

    pub fn mask(&self, text: &str) -> String {
        let mut masked = text.to_owned();
        for secret in &self.texts {
            masked = masked.replace(secret, MASK);
        }
        masked
    }

    /// The same failure, with a mask for each secret in its message, its hint or its file's name.
    pub fn mask_error(&self, error: Error) -> Error {
        if self.is_empty() {
            return error;
        }
        let whole = error.to_string();
        if self.occur_in(&whole) { Error::new(error.kind(), self.mask(&whole)) } else { error }
    }

    /// The same data, in which each text that holds a secret is a secret.
    pub fn mark(&self, value: &Value) -> Value {
        match value.as_str() {
            Some(text) => value.clone().secret_if(self.occur_in(text)),
            None => value.map_children(|child| self.mark(child)),
        }
    }
}
