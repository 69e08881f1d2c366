//! Inventories, patterns and `ansible.cfg`, beyond the recorded cases.

#[path = "../common/mod.rs"]
mod common;

mod differential;
mod settings;
mod sources;
