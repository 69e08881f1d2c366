//! How long to wait for a host, and why a wait ended early.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind};

/// How often a wait looks at the clock and at the cancellation flag.
pub(super) const TICK: Duration = Duration::from_millis(50);

pub(super) const CONNECTION_LOST: &str =
    "The connection to the host was lost in the middle of the task";

/// Why an exchange with a host ended early.
#[derive(Debug)]
pub(crate) enum Fault {
    Cancelled,
    TimedOut,
    /// The process closed its pipes.
    Lost,
    /// A stream's source or destination failed, on either side.
    Storage(io::Error),
}

impl Fault {
    pub(super) fn storage(message: String) -> Self {
        Self::Storage(io::Error::other(message))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Cancelled => Self::new(ErrorKind::Io, "the run was interrupted"),
            Fault::TimedOut => Self::new(ErrorKind::Io, "the command timed out"),
            Fault::Lost => unreachable(CONNECTION_LOST),
            // A sink that is past a limit passes our own error through `io::Write`.
            Fault::Storage(cause) => match cause.downcast::<Self>() {
                Ok(error) => error,
                Err(cause) => Self::new(ErrorKind::Io, cause.to_string()),
            },
        }
    }
}

pub(super) fn unreachable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unreachable, message)
}

/// When to stop waiting. The default never does.
#[derive(Clone, Copy, Default)]
pub(crate) struct Deadline<'a> {
    end: Option<Instant>,
    cancelled: Option<&'a AtomicBool>,
}

impl<'a> Deadline<'a> {
    /// `limit` from now, even after Ctrl-C.
    pub fn after(limit: Duration) -> Self {
        Self::default().at_most(limit)
    }

    /// As soon as `cancelled` is set.
    pub fn when_cancelled(cancelled: &'a AtomicBool) -> Self {
        Self { end: None, cancelled: Some(cancelled) }
    }

    /// The same, but no later than `limit` from now.
    pub fn at_most(self, limit: Duration) -> Self {
        match Instant::now().checked_add(limit) {
            Some(end) if self.end.is_none_or(|own| end < own) => Self { end: Some(end), ..self },
            _ => self,
        }
    }

    pub fn without_time_limit(self) -> Self {
        Self { end: None, ..self }
    }

    pub fn check(self) -> Result<(), Fault> {
        if self.cancelled.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            Err(Fault::Cancelled)
        } else if self.end.is_some_and(|end| Instant::now() >= end) {
            Err(Fault::TimedOut)
        } else {
            Ok(())
        }
    }

    pub fn sleep(self, length: Duration) -> Result<(), Fault> {
        let start = Instant::now();
        while let Some(left) = length.checked_sub(start.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(TICK));
        }
        self.check()
    }
}
