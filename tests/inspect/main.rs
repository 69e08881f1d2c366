//! `explain`, `check`, `diff` and `graph`.

#[path = "../common/mod.rs"]
mod common;

mod check;
mod check_playbook;
mod diff;
mod explain;
mod graph;
mod library;
mod manual;
mod output;
mod refs;
mod sarif;
mod sides;

use common::Project;
use kkvars::vault::Keyring;

const HOSTS: (&str, &str) = ("inventory/hosts.ini", "[web]\nweb1\nweb2\n[db]\ndb1\n");
const ALL: &str = "inventory/group_vars/all.yml";
const WEB: &str = "inventory/group_vars/web.yml";
const KUBEKEY: &str = "apiVersion: kubekey.kubesphere.io/v1\nkind: Inventory\nspec:\n";
const UNLOCK: &str = "--vault-password-file password";

/// Writes an encrypted file, and the password that [`UNLOCK`] names.
fn write_encrypted(project: &Project, name: &str, text: &str) {
    let mut keyring = Keyring::default();
    keyring.add_password("default", b"example-passphrase".to_vec());
    project.write("password", "example-passphrase\n");
    project.write(name, keyring.encrypt(text.as_bytes()).unwrap());
}
