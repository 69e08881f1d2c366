//! The list of hosts to run again, for `--limit @site.retry`.

#![allow(clippy::disallowed_methods, reason = "a run writes the list")]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{Event, Runner};
use crate::error::Error;

impl Runner<'_> {
    /// Lists the hosts that failed or were unreachable, under `retry_files_enabled`.
    pub(super) fn write_retry_file(&self, playbook: &Path) {
        let config = self.loader.config();
        if !config.retry_files_enabled {
            return;
        }
        let snapshot = self.store.snapshot();
        let inventory = snapshot.inventory();
        let mut lines = BTreeSet::new();
        let progress = self.progress.lock();
        for host in progress.failed.iter().chain(&progress.unreachable) {
            let name = inventory.name(*host);
            if !inventory.is_secret_name(name) {
                lines.insert(format!("{name}\n"));
            }
        }
        drop(progress);

        let beside = playbook.with_extension("retry");
        let folder = config.retry_files_save_path.as_deref().or(beside.parent());
        let (Some(folder), Some(name)) = (folder, beside.file_name()) else { return };
        if lines.is_empty() {
            return;
        }
        let file = folder.join(name);
        match fs::create_dir_all(folder).and_then(|()| fs::write(&file, String::from_iter(lines))) {
            Ok(()) => {
                let note = format!("\tto retry, use: --limit @{}", file.display());
                self.console.show(Event::Note(&note));
            }
            Err(cause) => self.warn(Error::io(&file, cause).context("no retry file was written")),
        }
    }
}
