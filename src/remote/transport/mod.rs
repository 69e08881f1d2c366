//! Shells on hosts, which stay open between tasks.

mod escalation;
mod links;
mod process;
mod session;
mod shell;
mod ssh;
mod target;

pub(super) use links::Links;
pub(super) use process::{Fault, Patience};
pub(super) use session::{Code, STOP_TREE};
pub(super) use shell::Shell;
pub(super) use target::Lookup;
