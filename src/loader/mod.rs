//! The one way to the user's files, commands and environment.

use crate::limits::Limits;

/// Reads what the user's project holds, within its limits and permissions.
#[derive(Debug, Default)]
pub struct Loader {
    limits: Limits,
}

impl Loader {
    /// The bounds on input.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }
}
