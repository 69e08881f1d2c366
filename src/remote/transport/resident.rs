//! Programs that stay on a host for the rest of a session, and answer one request after another.
//!
//! A resident is a child of the session's shell, so it ends with the session. It reads requests
//! from descriptor 5, each after a line with its length, and ends at an empty line. Before a
//! request has any effect it writes `taken` on a line to descriptor 6, and later the answer, again
//! after a line with its length. `resident.sh` is the shell's part.

use std::collections::VecDeque;

/// How many a session keeps. Tasks need different ones if their `environment` differs.
const MOST: usize = 3;

/// What came of a request.
pub(crate) enum Answer {
    /// The resident can't run here. Nothing has been done.
    NotTaken,
    /// It is cut short if the resident was killed.
    Given(Vec<u8>),
}

impl From<Vec<u8>> for Answer {
    fn from(printed: Vec<u8>) -> Self {
        match printed.strip_prefix(b"taken\n") {
            Some(answer) => Self::Given(answer.to_vec()),
            None => Self::NotTaken,
        }
    }
}

/// The residents of one session, each known by the script that starts it.
#[derive(Default)]
pub(super) struct Residents {
    /// With their numbers. The one that was used last is at the end.
    running: VecDeque<(String, u64)>,
    started_count: u64,
    /// The scripts whose residents didn't take their first request.
    useless: Vec<String>,
}

impl Residents {
    /// The number of the one that `script` started, if it is thought to run.
    pub fn find(&mut self, script: &str) -> Option<u64> {
        let position = self.running.iter().position(|(known, _)| known == script)?;
        let (script, number) = self.running.remove(position)?;
        self.running.push_back((script, number));
        Some(number)
    }

    /// Numbers a new one for `script`. Also returns the number of one that must make room.
    pub fn add(&mut self, script: &str) -> (u64, Option<u64>) {
        self.running.retain(|(known, _)| known != script);
        let oldest = if self.running.len() == MOST { self.running.pop_front() } else { None };
        self.started_count += 1;
        self.running.push_back((script.to_owned(), self.started_count));
        (self.started_count, oldest.map(|(_, number)| number))
    }

    pub fn give_up(&mut self, script: &str) {
        self.running.retain(|(known, _)| known != script);
        self.useless.push(script.to_owned());
    }

    pub fn is_useless(&self, script: &str) -> bool {
        self.useless.iter().any(|known| known == script)
    }
}
