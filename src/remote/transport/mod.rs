//! Shells on hosts, which stay open between tasks.

mod account;
mod askpass;
mod deadline;
mod description;
mod escalation;
mod host_sessions;
mod pool;
mod process;
mod resident;
mod session;
mod shell;
mod ssh;
mod target;
mod terminal;
mod vars;

pub(super) use deadline::{Deadline, Fault};
pub(super) use description::describe;
pub(super) use pool::SessionPool;
pub(super) use resident::Answer;
pub(super) use session::{STOP_TREE, ScriptKind};
pub(super) use shell::Shell;
pub(super) use vars::{ConnectionVars, PluginOption, number};
