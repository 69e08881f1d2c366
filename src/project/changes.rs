//! Files that a run's own tasks rewrite.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::Loader;

#[derive(Default)]
pub(super) struct Changes {
    is_in_run: bool,
    /// How often files may have changed. Outside a run that is never.
    round: usize,
    seen: HashMap<PathBuf, Seen>,
}

struct Seen {
    round: usize,
    /// Of the content, since two tasks can write within one tick of a file's clock.
    hash: Option<u64>,
}

impl Loader {
    /// Says that a task has run, which may have written any file.
    #[cfg(feature = "run")]
    pub(crate) fn files_may_have_changed(&self) {
        self.changes.lock().round += 1;
    }

    /// Says that tasks will run, which may write files.
    #[cfg(feature = "run")]
    pub(crate) fn begin_run(&self) {
        self.changes.lock().is_in_run = true;
    }

    pub(crate) fn is_in_run(&self) -> bool {
        self.changes.lock().is_in_run
    }

    /// Has [`load`](Self::load) read a file again if a task has changed it.
    pub(crate) fn look_again(&self, path: &Path) {
        let mut changes = self.changes.lock();
        let round = changes.round;
        if round == 0 {
            return;
        }
        let path = self.absolute(path);
        let earlier = changes.seen.get(&path);
        if earlier.is_some_and(|seen| seen.round == round) {
            return;
        }
        // A file that can't be read is left for `load` to report.
        let hash = self.read_raw(&path).ok().map(|data| FixedState::default().hash_one(data));
        if earlier.is_none_or(|seen| seen.hash != hash) {
            self.documents.write().remove(&path);
        }
        changes.seen.insert(path, Seen { round, hash });
    }
}
