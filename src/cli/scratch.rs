//! Temporary folders that are deleted even if Ctrl-C ends the process.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// The folders that were made so far. While there is none, signals have their usual effect.
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that only its owner can read. It is deleted when dropped, and on SIGINT or SIGTERM.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    /// Makes a folder in `parent`, with a random name that starts with `prefix`.
    pub fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        // Held throughout, so that no signal falls between making the folder and noting it.
        let mut folders = FOLDERS.lock();
        if folders.is_empty() {
            watch_signals()?;
        }
        let folder = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent.canonicalize()?)?;
        folders.push(folder.path().to_owned());
        Ok(Self(folder))
    }

    /// The folder, by a path without symbolic links.
    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

fn watch_signals() -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            delete_folders_and_die(signal);
        }
    })?;
    Ok(())
}

/// Other threads may still be filling the folders, and would make anew what this one deletes.
/// So a shell takes the process's place, which stops them all, and then dies of the same signal.
fn delete_folders_and_die(signal: i32) {
    let folders = FOLDERS.lock();
    let script = format!(r#"rm -rf -- "$@"; kill -{signal} $$"#);
    let error = Command::new("/bin/sh").args(["-c", &script, "sh"]).args(&*folders).exec();
    super::output::report(&anyhow::Error::new(error).context("temporary copies can't be deleted"));
    let _never_returns = emulate_default_handler(signal);
}
