//! `plan` and `diff --playbook`.

#[path = "../common/mod.rs"]
mod common;

mod against_runs;
mod diff;
mod listing;

use common::{Project, checkout};
use kkvars::vault::Keyring;

const HOSTS: (&str, &str) = ("inventory/hosts.ini", "[web]\nweb1\nweb2\n[db]\ndb1\n");
const ALL: &str = "inventory/group_vars/all.yml";
const UNLOCK: &str = "--vault-password-file password";

/// Writes an encrypted file, and the password that [`UNLOCK`] names.
fn write_encrypted(project: &Project, name: &str, text: &str) {
    let mut keyring = Keyring::default();
    keyring.add_password("default", b"example-passphrase".to_vec());
    project.write("password", "example-passphrase\n");
    project.write(name, keyring.encrypt(text.as_bytes()).unwrap());
}

/// A copy of the sample project, without what an install has written there.
fn sample() -> Project {
    let project = Project::new(&[]);
    for part in ["inventory", "playbooks", "kkvars.yml"] {
        let entries = walkdir::WalkDir::new(checkout().join(part)).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != "out").map(Result::unwrap) {
            if entry.file_type().is_file() {
                let name = entry.path().strip_prefix(checkout()).unwrap();
                project.write(name.to_str().unwrap(), std::fs::read(entry.path()).unwrap());
            }
        }
    }
    project
}
