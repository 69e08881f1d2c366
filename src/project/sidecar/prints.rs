//! What Python and its children write to their stdout and stderr. It may quote a secret, so it
//! never goes straight to the terminal.

use std::io::{self, PipeReader, PipeWriter, Read};

use crate::error::{Error, ErrorKind};
use crate::passwords::may_hold_password;

/// The most that one warning quotes.
const MOST_BYTES: usize = 16 << 10;
/// As much as a pipe can hold.
const MOST_BYTES_AT_ONCE: u64 = 1 << 20;

pub(super) struct Prints {
    pub pipe: PipeReader,
    kept: Vec<u8>,
    /// A plugin may keep a secret, and print it or something made of it at any later time.
    pub follow_a_secret: bool,
}

impl Prints {
    /// Also gives the end that Python writes to.
    pub fn open() -> io::Result<(Self, PipeWriter)> {
        let (pipe, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        Ok((Self { pipe, kept: Vec::new(), follow_a_secret: false }, writer))
    }

    /// Empties the pipe, so that Python never waits to print. False once nothing can write to it.
    pub fn drain(&mut self) -> bool {
        let read = (&self.pipe).take(MOST_BYTES_AT_ONCE).read_to_end(&mut self.kept);
        self.kept.truncate(MOST_BYTES);
        !matches!(read, Ok(0))
    }

    /// A warning with what was printed since the last one, while `subject` had the turn.
    pub fn take_warning(&mut self, subject: &str) -> Option<Error> {
        let bytes = std::mem::take(&mut self.kept);
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim();
        if text.is_empty() {
            return None;
        }
        let message = if self.follow_a_secret || may_hold_password(text) {
            format!("{subject} printed something, which is withheld as it may hold a secret")
        } else {
            format!("{subject} printed: {text}")
        };
        Some(Error::new(ErrorKind::Template, message))
    }
}
