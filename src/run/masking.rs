//! Taking secrets and passwords out of what a run shows.

use std::sync::Arc;

use super::Options;
use super::secrets::SecretTexts;
use crate::error::Error;
use crate::store::Scope;
use crate::value::{Kind, MASK, Map, Origin, Source, Value, python};

/// The variables that hold a login or become password. Not even `--show-secrets` shows these.
const PASSWORD_VARIABLES: &[&str] = &[
    "ansible_password",
    "ansible_ssh_pass",
    "ansible_ssh_password",
    "ansible_become_password",
    "ansible_become_pass",
    "ansible_sudo_pass",
    "ansible_sudo_password",
    "ansible_su_pass",
    "ansible_su_password",
];

/// KubeKey keeps the password in this variable, under the key `password`.
const CONNECTOR: &str = "connector";

/// The passwords among a host's variables.
///
/// Rendering one may run a lookup. So a template is rendered only if secrets are shown: otherwise
/// its value is masked as any secret is.
pub(super) fn passwords_in(scope: &Scope, options: &Options) -> Vec<String> {
    let mut passwords = Vec::new();
    for name in PASSWORD_VARIABLES.iter().chain([&CONNECTOR]) {
        let definitions = scope.definitions(name);
        let Some(winner) = definitions.first() else { continue };
        if holds_template(&winner.value) && !options.show_secrets {
            continue;
        }
        // One that can't be rendered can't be printed either.
        if let Ok(Some(value)) = scope.variable(name) {
            passwords.extend(password_in(name, &value));
        }
    }
    passwords
}

/// The password that a variable holds, if it is one of those that do.
pub(super) fn password_in(name: &str, value: &Value) -> Option<String> {
    let password = match name {
        CONNECTOR => value.get("password")?,
        _ if PASSWORD_VARIABLES.contains(&name) => value,
        _ => return None,
    };
    if python::truthy(password) { Some(password.text().into_owned()) } else { None }
}

fn holds_template(value: &Value) -> bool {
    matches!(value.kind(), Kind::Template(_)) || value.children().any(holds_template)
}

/// Turns values, names and errors into what may be shown.
pub(super) struct Masker {
    show_secrets: bool,
    known: Arc<SecretTexts>,
    passwords: Vec<String>,
}

impl Masker {
    pub fn new(options: &Options, known: Arc<SecretTexts>) -> Self {
        let given = [&options.connection.password, &options.connection.become_password];
        let passwords = given.into_iter().flatten().filter(|password| !password.is_empty());
        Self { show_secrets: options.show_secrets, known, passwords: passwords.cloned().collect() }
    }

    /// The same masker, which also hides the passwords of one task's hosts.
    pub fn with_passwords(mut self, passwords: &[String]) -> Self {
        self.passwords.extend_from_slice(passwords);
        self
    }

    pub fn value(&self, value: &Value) -> Value {
        if self.show_secrets { self.scrub(&value.revealed()) } else { self.scrub(&value.masked()) }
    }

    /// A value as text, such as a task's name.
    pub fn name(&self, name: &Value) -> String {
        self.value(name).text().into_owned()
    }

    /// A host's name. Secret ones are numbered, so that each keeps its own row of the recap.
    pub fn host(&self, name: &str) -> String {
        match self.known.hosts.get_index_of(name) {
            Some(index) if !self.show_secrets => format!("{MASK}#{}", index + 1),
            _ => name.to_owned(),
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut secrets: Vec<_> = self.passwords.iter().chain(&self.known.of_modules).collect();
        secrets.retain(|secret| text.contains(*secret));
        // The longest goes first, since one may be part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let mut text = text.to_owned();
        for secret in secrets {
            text = text.replace(secret, MASK);
        }
        if !self.show_secrets {
            for name in self.known.hosts.iter().chain(&self.known.names) {
                if text.contains(name) {
                    text = without_word(&text, name);
                }
            }
            // ssh repeats a host's name in lower case.
            for name in self.known.hosts.iter().map(|name| name.to_lowercase()) {
                if text.contains(&name) {
                    text = without_word(&text, &name);
                }
            }
        }
        text
    }

    /// A place, whose file may have been named after a secret.
    pub fn origin(&self, origin: Origin) -> Origin {
        if self.known.names.is_empty() {
            return origin;
        }
        let Some(file) = origin.source().short_name() else { return origin };
        let masked = self.text(&file);
        if masked == file { origin } else { Source::named(masked).line(origin.line().unwrap_or(0)) }
    }

    pub fn error(&self, error: Error) -> Error {
        let whole = error.to_string();
        if self.text(&whole) == whole {
            return error;
        }
        let mut masked =
            Error::new(error.kind(), self.text(error.message())).at(self.origin(error.origin()));
        if let Some(host) = error.host() {
            masked = masked.for_host(&self.host(host));
        }
        if let Some(variable) = error.variable() {
            masked = masked.in_variable(self.text(variable));
        }
        if let Some(hint) = error.hint() {
            masked = masked.with_hint(self.text(hint));
        }
        masked
    }

    fn scrub(&self, value: &Value) -> Value {
        match value.kind() {
            Kind::Str(text) => self.text(text).into(),
            Kind::Int(_) if self.is_whole_secret(&value.text()) => MASK.into(),
            Kind::List(_) => value.map_children(|item| self.scrub(item)),
            Kind::Map(entries) => {
                let mut scrubbed = Map::new();
                for (key, item) in entries.iter() {
                    scrubbed.insert(self.scrub_key(key), self.scrub_entry(&key.text(), item));
                }
                scrubbed.into()
            }
            _ => value.clone(),
        }
    }

    /// A key is masked only if it is a whole secret, so that a password such as `ansible` leaves
    /// the layout intact.
    fn scrub_key(&self, key: &Value) -> Value {
        let text = key.text();
        let is_secret_name = !self.show_secrets && self.known.names.contains(&*text);
        if is_secret_name || self.is_whole_secret(&text) {
            MASK.into()
        } else if self.known.hosts.contains(&*text) {
            self.host(&text).into()
        } else {
            key.clone()
        }
    }

    /// Any host's password is masked where it stands under its variable's name.
    fn scrub_entry(&self, name: &str, item: &Value) -> Value {
        if PASSWORD_VARIABLES.iter().any(|variable| name.contains(variable)) {
            return MASK.into();
        }
        let mut item = self.scrub(item);
        if name == CONNECTOR && item.get("password").is_some() {
            item.insert("password".into(), MASK.into());
        }
        item
    }

    fn is_whole_secret(&self, text: &str) -> bool {
        self.passwords.iter().any(|password| password == text)
            || self.known.of_modules.contains(text)
    }
}

/// Masks `word` where it isn't part of a longer one, since a name may be as short as `db`.
fn without_word(text: &str, word: &str) -> String {
    let mut masked = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric)
        {
            continue;
        }
        masked.push_str(&text[copied..start]);
        masked.push_str(MASK);
        copied = end;
    }
    masked + &text[copied..]
}
