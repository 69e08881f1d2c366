//! Inventories, patterns and `ansible.cfg`, beyond the recorded cases.

#[path = "../common/mod.rs"]
mod common;

mod differential;
mod files;
mod passwords;
mod settings;
mod sources;
mod untrusted;
