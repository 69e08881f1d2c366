//! Tells a misspelt filter, test or lookup from one that may be in a collection.

use crate::error::{Cause, Error, PluginKind};
use crate::project::Loader;
use crate::template::{FILTERS, LOOKUPS, TESTS};

/// Whether `error` names a plugin that Ansible wouldn't find, whatever is installed.
pub(super) fn is_unknown_to_ansible(error: &Error, loader: &Loader) -> bool {
    let Some(Cause::UnknownPlugin { kind, name }) = error.cause() else { return false };
    missing_plugin(*kind, name, loader).is_some()
}

/// The error for a plugin that Ansible wouldn't find, whatever is installed.
pub(super) fn missing_plugin(kind: PluginKind, name: &str, loader: &Loader) -> Option<Error> {
    match kind {
        PluginKind::Filter => FILTERS.find(name, loader).err(),
        PluginKind::Lookup => LOOKUPS.find(name, loader).err(),
        PluginKind::Test => TESTS.find(name, loader).err(),
    }
}
