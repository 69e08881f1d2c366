//! Running modules on hosts: connections, privilege escalation, native modules and the bridge to Ansible's.

mod actions;
mod bridge;
mod connection;
pub(crate) mod modules;
mod pool;
mod task;
mod transport;

pub(crate) use actions::explain_lacking_fact;
pub(crate) use connection::{Connection, Output, Script, quote};
pub use pool::ConnectionOptions;
pub(crate) use pool::Pool;
pub(crate) use task::{Background, Call, Settings, Task, TaskVars};

/// A built-in plugin's name without its collection.
fn short_name(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.")
        .or_else(|| name.strip_prefix("ansible.legacy."))
        .unwrap_or(name)
}
