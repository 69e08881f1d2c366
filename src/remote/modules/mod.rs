//! The modules that need only a POSIX shell on the host.

use super::Task;
use crate::error::Result;
use crate::value::Map;

/// Returns the task's result. An error fails the task with its message, as does `failed: true` in the result.
pub(crate) type Module = fn(&Task<'_>) -> Result<Map>;

const MODULES: &[(&str, Module)] = &[];

/// The native module with this short name.
pub(crate) fn find(name: &str) -> Option<Module> {
    MODULES.iter().find(|(known, _)| *known == name).map(|(_, module)| *module)
}
