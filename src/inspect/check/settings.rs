//! Reads the parts of `kkvars.yml` that are for `check`.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::store::Snapshot;
use crate::value::Value;

/// Refuses anything but a map with some of the `known` keys.
pub(super) fn expect_keys(settings: &Value, what: &str, known: &[&str]) -> Result<()> {
    let Some(map) = settings.as_map() else {
        return Err(Error::invalid(format!("{what} must be a map")).at(settings.origin()));
    };
    for key in map.keys() {
        if !key.as_str().is_some_and(|key| known.contains(&key)) {
            let name = key.shown();
            let message = format!("{what} has no '{name}'; it takes {}", known.join(", "));
            return Err(Error::invalid(message).at(key.origin()).suggesting(&name, known));
        }
    }
    Ok(())
}

pub(super) fn text<'v>(setting: &'v Value, key: &str) -> Result<&'v str> {
    setting
        .as_str()
        .ok_or_else(|| Error::invalid(format!("'{key}' must be text")).at(setting.origin()))
}

/// The folder that a path in `kkvars.yml` is relative to.
pub(super) fn folder_of(setting: &Value, snapshot: &Snapshot) -> PathBuf {
    let file = setting.origin().source().name();
    snapshot.loader().absolute(file.as_deref().and_then(Path::parent).unwrap_or(Path::new(".")))
}

/// The hosts of an entry's `hosts` pattern, if it has one.
pub(super) fn hosts_of(entry: &Value, snapshot: &Snapshot) -> Result<Option<Vec<HostId>>> {
    let Some(pattern) = entry.get("hosts") else { return Ok(None) };
    let hosts = snapshot.inventory().select(text(pattern, "hosts")?);
    Ok(Some(hosts.map_err(|error| error.at(pattern.origin()))?))
}
