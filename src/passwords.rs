//! The variables that are secrets by their name: connection and become passwords, and key texts.

use std::sync::Arc;

use crate::value::{Kind, Map, Value};

/// Each connection and become plugin has aliases of its own, all of the form `ansible_…` and one of
/// these endings.
const ENDINGS: [&str; 9] = [
    "_pass",
    "_password",
    "_passwd",
    "_passphrase",
    "_private_key",
    "_token",
    "_api_key",
    "_session_key",
    "_secret_access_key",
];

/// KubeKey keeps a host's connection settings in this variable.
const CONNECTOR: &str = "connector";
const CONNECTOR_SECRETS: [&str; 2] = ["password", "private_key_content"];

pub(crate) fn is_password_name(name: &str) -> bool {
    name.starts_with("ansible_")
        && ENDINGS.iter().any(|ending| name.ends_with(ending))
        && !name.contains("_ask_")
}

/// Whether a variable of this name is a password, or may hold one.
pub(crate) fn may_name_password(name: &str) -> bool {
    name == CONNECTOR || is_password_name(name)
}

/// Whether a file with this text may hold a password, so that no line of it should be quoted.
pub fn may_hold_password(text: &str) -> bool {
    let words = || text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words().any(is_password_name)
        || (text.contains(CONNECTOR) && words().any(|word| CONNECTOR_SECRETS.contains(&word)))
}

/// The same variables, with each password among them a secret.
pub fn with_secret_passwords(mut vars: Arc<Map>) -> Arc<Map> {
    if vars.hides_passwords() {
        return vars;
    }
    let mut marked = Vec::new();
    for (name, value) in vars.iter() {
        let secret = match name.as_str() {
            Some(CONNECTOR) => secret_connector(value),
            Some(name) if is_password_name(name) => secret_password(value),
            _ => None,
        };
        if let Some(secret) = secret {
            marked.push((name.clone(), secret));
        }
    }
    if !marked.is_empty() {
        Arc::make_mut(&mut vars).extend(marked);
    }
    vars.note_hidden_passwords();
    vars
}

/// `None` if there is nothing left to hide.
fn secret_password(password: &Value) -> Option<Value> {
    let is_empty = password.is_null() || password.as_str() == Some("");
    if is_empty || password.is_secret() {
        return None;
    }
    match password.kind() {
        Kind::Template(text) if quotes_nothing(text) => {
            if password.holds_secret() {
                None
            } else {
                Some(password.clone().giving_secret())
            }
        }
        _ => Some(password.clone().secret_if(true)),
    }
}

fn secret_connector(connector: &Value) -> Option<Value> {
    let settings = connector.as_map()?;
    let mut marked = Vec::new();
    for name in CONNECTOR_SECRETS {
        if let Some(secret) = settings.get(name).and_then(secret_password) {
            marked.push((name, secret));
        }
    }
    if marked.is_empty() {
        return None;
    }
    let mut settings = settings.clone();
    settings.extend(marked);
    Some(Value::from(settings).at(connector.origin()).secret_if(connector.is_secret()))
}

/// Whether a template has no room for a password in its own text, as `{{ vault_password }}` hasn't.
/// Such a text can be shown, which keeps `explain` and errors useful.
fn quotes_nothing(template: &str) -> bool {
    let Some(inside) = template.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")) else {
        return false;
    };
    let mut words = inside.split([' ', '.', '|', '[', ']', '(', ')']);
    words.all(|word| {
        !word.starts_with(|c: char| c.is_ascii_digit())
            && word.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}
