//! Before 2.19 a broken variable or a missing plugin stops a template that only mentions it. Jinja
//! reads the names of a scope as it enters that, and loads all plugins as it compiles.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use arcstr::ArcStr;

use super::Older;
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::project::Loader;
use crate::template::access::LazyValue;
use crate::template::plugins::PythonPlugin;
use crate::value::Kind;

/// What a scope mentions in the parts that may not run.
#[derive(Default)]
pub(in crate::template) struct EarlyReads {
    names: Vec<ArcStr>,
    /// The names that need no entry: they have one, or are surely read or set first.
    settled: HashSet<ArcStr>,
    pub plugins: Vec<PythonPlugin>,
    /// Whether Python has found them all, so that later renders need not ask.
    has_plugins: AtomicBool,
}

impl EarlyReads {
    pub fn note_name(&mut self, name: &str, may_be_skipped: bool) {
        let name = ArcStr::from(name);
        if self.settled.insert(name.clone()) && may_be_skipped {
            self.names.push(name);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.plugins.is_empty()
    }

    fn check_plugins(&self, loader: &Loader) -> Result<()> {
        if self.plugins.is_empty() || self.has_plugins.load(Ordering::Relaxed) {
            return Ok(());
        }
        let mut has_all = true;
        for plugin in &self.plugins {
            match plugin.exists(loader) {
                Ok(true) => {}
                Ok(false) => return Err(plugin.missing()),
                // Where Python can't be asked, the plugin fails only if it runs.
                Err(_) => has_all = false,
            }
        }
        self.has_plugins.store(has_all, Ordering::Relaxed);
        Ok(())
    }
}

/// Whether Ansible too would fail as it read the variable, and not only where it is used.
fn stops_at_once(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Unsupported => matches!(error.cause(), Some(Cause::UnknownPlugin { .. })),
        ErrorKind::Io | ErrorKind::Syntax | ErrorKind::Cycle | ErrorKind::Template => true,
        _ => false,
    }
}

impl Older<'_, '_> {
    /// The value of a name, unless that stops the template.
    pub(in crate::template) fn unbroken(self, variable: LazyValue) -> Result<LazyValue> {
        match variable.value.kind() {
            Kind::Failed(error) if stops_at_once(error) => {
                self.runtime.observe(&variable);
                Err(error.clone())
            }
            _ => Ok(variable),
        }
    }

    pub(in crate::template) fn read_early(self, reads: &EarlyReads) -> Result<()> {
        let runtime = self.runtime;
        reads.check_plugins(runtime.loader())?;
        for name in &reads.names {
            self.unbroken(runtime.name(name))?;
        }
        Ok(())
    }
}
