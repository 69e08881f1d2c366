//! Running modules on hosts: connections, `become`, native modules and the bridge to Ansible's.

mod action_plugins;
mod actions;
mod bridge;
mod connection;
mod interpreter;
pub(crate) mod kubekey;
mod modules;
mod pool;
mod request;
mod secrets;
mod task;
mod transport;

use connection::{Connection, Output, Script, quote};
pub use pool::ConnectionOptions;
pub(crate) use pool::{Pool, add_implied_fields};
use task::Task;
pub(crate) use task::{Background, Call, Settings, TaskVars};
