//! Running modules on hosts: connections, privilege escalation, native modules and the bridge to Ansible's.

mod connection;
pub(crate) mod modules;
mod pool;
mod task;

pub(crate) use connection::{Connection, Output, Script, quote};
pub use pool::ConnectionOptions;
pub(crate) use pool::Pool;
pub(crate) use task::{Background, Call, Settings, Task, TaskVars};
