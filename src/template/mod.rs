//! Jinja as Ansible runs it.

mod plugins;
mod python;
mod runtime;

pub use runtime::RenderOptions;
pub(crate) use runtime::Runtime;
