//! `kkvars run` against a real sshd on loopback.

#[path = "../common/mod.rs"]
mod common;

mod afresh;
mod bridge;
mod escalation;
mod faults;
mod jobs;
mod passwords;
mod server;
mod terminal;
mod transport;
mod warm;
