//! Keeping secrets and passwords out of what a run shows.

use super::ConnectionOptions;
use crate::error::Error;
use crate::store::Scope;
use crate::value::{Kind, MASK, Map, Value, python};

/// The fields of a result in which a host may give a secret back in any form.
const OUTPUT: &[&str] = &[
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

/// The words of the secret values that went into one module call.
#[derive(Default)]
pub(super) struct Secrets {
    words: Vec<String>,
    any: bool,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

impl Secrets {
    pub fn add(&mut self, value: &Value) {
        if value.is_secret() {
            self.any = true;
            self.words.extend(words(&python::text(value)).map(str::to_owned));
            self.words.sort_unstable();
            self.words.dedup();
        } else if value.holds_secret() {
            value
                .children()
                .chain(value.as_map().into_iter().flat_map(Map::keys))
                .for_each(|child| self.add(child));
        }
    }

    /// Only the rendered argument is known to be secret, not which part of it, so sharing any word counts.
    fn echoed_in(&self, text: &str) -> bool {
        words(text)
            .any(|word| self.words.binary_search_by(|known| known.as_str().cmp(word)).is_ok())
    }

    /// Marks as secret the output of the call, and any other text in its result that may quote a secret.
    pub fn mark(&self, mut result: Map) -> Map {
        if self.any {
            result = result.iter().map(|(key, value)| (key, self.mark_field(key, value))).collect();
        }
        result
    }

    fn mark_field(&self, key: &Value, value: &Value) -> Value {
        match value.kind() {
            _ if key.as_str().is_some_and(|name| OUTPUT.contains(&name)) => {
                value.with_secret_leaves()
            }
            Kind::Map(map) => self.mark(Map::clone(map)).into(),
            Kind::List(_) => value.map_children(|item| self.mark_field(key, item)),
            Kind::Str(text) => value.clone().secret_if(self.echoed_in(text)),
            _ => value.clone(),
        }
    }

    pub fn hide_in(&self, error: Error, shows_secrets: bool) -> Error {
        if shows_secrets || !self.echoed_in(error.message()) {
            return error;
        }
        error
            .reworded("the message is hidden, since it may quote a secret; --show-secrets shows it")
    }
}

/// The connection and become passwords of a task, which are never shown.
pub(super) struct Passwords(Vec<String>);

impl Passwords {
    pub fn new<'s, 'r: 's>(
        scopes: impl IntoIterator<Item = &'s Scope<'r>>,
        flags: &ConnectionOptions,
    ) -> Self {
        let mut values =
            vec![Value::from(flags.password.clone()), flags.become_password.clone().into()];
        for scope in scopes {
            let variable = |name: &str| scope.variable(name).ok().flatten();
            values.extend(PASSWORD_VARIABLES.iter().filter_map(|name| variable(name)));
            values.extend(
                variable("connector").and_then(|connector| connector.get("password").cloned()),
            );
        }
        Self(
            values
                .iter()
                .filter(|value| python::truthy(value))
                .map(|value| python::text(value).into_owned())
                .collect(),
        )
    }

    pub fn scrub_text(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, password| text.replace(password, MASK))
    }

    /// Masks these passwords, and any host's that stands under its variable's name.
    pub fn scrub(&self, value: &Value) -> Value {
        match value.kind() {
            Kind::Map(map) => {
                map.iter().map(|(key, item)| self.scrub_field(key, item)).collect::<Map>().into()
            }
            Kind::List(_) => value.map_children(|item| self.scrub(item)),
            _ if self.0.is_empty() => value.clone(),
            Kind::Str(text) => self.scrub_text(text).into(),
            Kind::Int(number) if self.0.contains(&number.to_string()) => MASK.into(),
            _ => value.clone(),
        }
    }

    /// A key is masked only if it is a whole password, so that one such as `ansible` leaves the layout intact.
    fn scrub_field(&self, key: &Value, item: &Value) -> (Value, Value) {
        let name = key.as_str().unwrap_or_default();
        let item = match item.as_map() {
            _ if PASSWORD_VARIABLES.iter().any(|variable| name.contains(variable)) => MASK.into(),
            Some(connector) if name == "connector" && connector.contains("password") => self.scrub(
                &connector
                    .cloned()
                    .chain([("password".into(), MASK.into())])
                    .collect::<Map>()
                    .into(),
            ),
            _ => self.scrub(item),
        };
        (
            if self.0.iter().any(|password| password == name) { MASK.into() } else { key.clone() },
            item,
        )
    }
}
