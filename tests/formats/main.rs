//! File formats, vault, lookups and the dynamic inventory.

#[path = "../common/mod.rs"]
mod common;

mod documents;
mod dynamic;
mod everyday;
mod lookups;
mod python;
mod python_calls;
mod url;
mod vars_plugins;
mod vault;

use kkvars::vault::Keyring;

const PASSWORD: &str = "example-passphrase";

/// A vault file under [`PASSWORD`].
fn encrypted(plain: &str) -> String {
    let mut keyring = Keyring::default();
    keyring.add_password("default", PASSWORD);
    keyring.encrypt(plain.as_bytes()).unwrap()
}

/// A line of YAML that sets `name` to an inline secret under [`PASSWORD`].
fn inline_secret(name: &str, plain: &str) -> String {
    format!("{name}: !vault {:?}\n", encrypted(plain))
}
