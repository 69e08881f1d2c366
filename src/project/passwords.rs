//! The vault settings of `ansible.cfg` and the environment.

use super::Loader;
use crate::vault::{DEFAULT_LABEL, Keyring};

impl Loader {
    pub(super) fn with_configured_passwords(&self, mut keyring: Keyring) -> Keyring {
        if self.permissions.untrusted || self.permissions.runs_nothing {
            keyring.policy.refuses_scripts = true;
            return keyring;
        }
        let setting = |name| self.config.text(name).filter(|text| !text.is_empty());
        keyring.policy.labels_must_match = self.config.flag("DEFAULT_VAULT_ID_MATCH");
        keyring.policy.encrypt_label = setting("DEFAULT_VAULT_ENCRYPT_IDENTITY");
        let label = setting("DEFAULT_VAULT_IDENTITY").unwrap_or_else(|| DEFAULT_LABEL.to_owned());
        for identity in self.config.list("DEFAULT_VAULT_IDENTITY_LIST") {
            keyring.add_identity_with(&identity, &label, |path| self.absolute(path));
        }
        for file in self.config.paths("DEFAULT_VAULT_PASSWORD_FILE") {
            keyring.add_file(&label, self.absolute(file));
        }
        if self.config.flag("DEFAULT_ASK_VAULT_PASS") {
            keyring.add_identity(&format!("{label}@prompt"));
        }
        keyring
    }
}
