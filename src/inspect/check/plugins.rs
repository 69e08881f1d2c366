//! Tells a misspelt filter, test or lookup from one that may be in a collection.

use crate::error::{Cause, Error, PluginKind};
use crate::project::Loader;
use crate::template::{FILTERS, LOOKUPS, TESTS};

/// Whether `error` names a plugin that Ansible wouldn't find, whatever is installed.
pub(super) fn is_unknown_to_ansible(error: &Error, loader: &Loader) -> bool {
    let Some(Cause::UnknownPlugin { kind, name }) = error.cause() else { return false };
    match kind {
        PluginKind::Filter => FILTERS.find(name, loader).is_err(),
        PluginKind::Lookup => LOOKUPS.find(name, loader).is_err(),
        PluginKind::Test => TESTS.find(name, loader).is_err(),
    }
}
