//! Finding the secrets that a run's values don't carry by themselves.
//!
//! A secret that goes to a host, or becomes a name, comes back as plain text. It is known again
//! only by what it says.

use std::sync::Arc;

use indexmap::IndexSet;
use parking_lot::RwLock;

use crate::error::Error;
use crate::flow::{InventoryChange, Write};
use crate::inventory::Inventory;
use crate::playbook::Frame;
use crate::value::{Kind, Map, Value};

/// The secret texts that a run has met so far. All its threads add to them.
#[derive(Default)]
pub(super) struct KnownSecrets(RwLock<Arc<SecretTexts>>);

#[derive(Clone, Default)]
pub(super) struct SecretTexts {
    /// What modules listed as the values of their `no_log` options.
    pub of_modules: IndexSet<String>,
    /// The names of hosts that were made from secrets, in the order that they were added.
    pub hosts: IndexSet<String>,
    /// Such names of groups, variables and roles.
    pub names: IndexSet<String>,
}

impl KnownSecrets {
    pub fn texts(&self) -> Arc<SecretTexts> {
        self.0.read().clone()
    }

    pub fn add_of_module(&self, text: &str) {
        if !text.is_empty() && !self.0.read().of_modules.contains(text) {
            Arc::make_mut(&mut self.0.write()).of_modules.insert(text.to_owned());
        }
    }

    pub fn add_name(&self, name: &str) {
        if !name.is_empty() && !self.0.read().names.contains(name) {
            Arc::make_mut(&mut self.0.write()).names.insert(name.to_owned());
        }
    }

    /// Notes the roles that secrets named on the way to a task.
    pub fn add_names_in(&self, frame: &Frame) {
        for role in &frame.roles {
            if role.has_secret_name {
                self.add_name(&role.name);
            }
        }
    }

    /// Notes a host's name if it is a secret. A name that the inventory already has is none.
    pub fn add_host(&self, name: &Value, inventory: &Inventory) {
        if name.holds_secret() && inventory.host(&name.text()).is_none() {
            Arc::make_mut(&mut self.0.write()).hosts.insert(name.text().into_owned());
        }
    }

    /// Notes the hosts and groups that `write` names after secrets.
    pub fn add_inventory_names(&self, write: &Write, inventory: &Inventory) {
        let Write::Inventory(change) = write else { return };
        if let InventoryChange::AddHost { name, .. } = change {
            self.add_host(name, inventory);
        }
        for group in change.groups() {
            if group.holds_secret() && inventory.group(&group.text()).is_none() {
                self.add_name(&group.text());
            }
        }
    }
}

impl SecretTexts {
    /// The same value, in which each text that quotes a module's secret is a secret.
    pub fn mark(&self, value: &Value) -> Value {
        if self.of_modules.is_empty() {
            return value.clone();
        }
        match value.as_str() {
            Some(text) => {
                let is_quoted = self.of_modules.iter().any(|secret| text.contains(secret));
                value.clone().secret_if(is_quoted)
            }
            None => value.map_children(|child| self.mark(child)),
        }
    }
}

/// A value that a `no_log` task gave. A map's keys may be the secret, so it is hidden whole.
pub(super) fn wholly_secret(value: &Value) -> Value {
    value.with_secret_leaves().secret_if(true)
}

/// The fields of a result in which a host may give a secret back in any form.
const OUTPUT_FIELDS: &[&str] = &[
    "cmd",
    "stdout",
    "stderr",
    "stdout_lines",
    "stderr_lines",
    "module_stdout",
    "module_stderr",
    "content",
    "json",
    "diff",
    "invocation",
    "exception",
    "failed_when_suppressed_exception",
];

/// The secrets that went into one module call.
#[derive(Default)]
pub(super) struct SentSecrets {
    any: bool,
    /// A whole argument is known to be secret, but not which part of it, so each word counts.
    words: IndexSet<String>,
}

impl SentSecrets {
    pub fn is_any(&self) -> bool {
        self.any
    }

    pub fn add(&mut self, value: &Value) {
        if value.is_secret() {
            self.any = true;
            self.words.extend(words(&value.text()).map(str::to_owned));
        } else if value.holds_secret() {
            for key in value.as_map().into_iter().flat_map(Map::keys) {
                self.add(key);
            }
            for child in value.children() {
                self.add(child);
            }
        }
    }

    /// Marks as secret the output of the call, and any other text in its result that may quote one.
    pub fn mark(&self, result: Map) -> Map {
        if !self.any {
            return result;
        }
        result.iter().map(|(key, value)| (key, self.mark_field(key, value))).collect()
    }

    fn mark_field(&self, key: &Value, value: &Value) -> Value {
        if OUTPUT_FIELDS.contains(&&*key.text()) {
            return value.with_secret_leaves();
        }
        match value.kind() {
            Kind::Map(fields) => self.mark(Map::clone(fields)).into(),
            Kind::List(_) => value.map_children(|item| self.mark_field(key, item)),
            Kind::Str(text) => value.clone().secret_if(self.is_echoed_in(text)),
            _ => value.clone(),
        }
    }

    /// The same error, without a message that may quote a secret.
    pub fn hide_in(&self, error: Error) -> Error {
        if !self.is_echoed_in(error.message()) {
            return error;
        }
        error
            .reworded("the message is hidden, since it may quote a secret; --show-secrets shows it")
    }

    fn is_echoed_in(&self, text: &str) -> bool {
        words(text).any(|word| self.words.contains(word))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
