//! The shells on one login's connection: one for each account, more if tasks run on it at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use super::account::Account;
use super::deadline::Deadline;
use super::process::Process;
use super::session::{CLOSING, Change, Session};
use crate::error::Error;

#[derive(Default)]
pub(super) struct HostSessions {
    /// The one that was used last is at the end.
    pub idle: Mutex<Vec<Session>>,
    /// Closed sessions, whose `ssh` may still carry the others.
    pub closed: Mutex<Vec<Process>>,
    /// Logins take turns, so that the first makes the connection.
    pub connection: Mutex<SharedConnection>,
    /// Whether the host has changed in a way that only a new login would see.
    pub wants_new_login: AtomicBool,
}

#[derive(Default)]
pub(super) struct SharedConnection {
    /// The name of its control socket, once it has one.
    pub socket: Option<u64>,
    /// The logins that waited for a failed one share its failure.
    pub last_failure: Option<(Instant, Error)>,
    /// Whether a new login failed while this connection still worked. Another could lock the
    /// account.
    pub is_irreplaceable: bool,
}

impl HostSessions {
    /// An idle session of the account, if one still answers, and whether it was the last one used.
    pub fn borrow(&self, account: &Account) -> Option<(Session, bool)> {
        loop {
            let (mut session, was_last) = {
                let mut idle = self.idle.lock();
                let position = idle.iter().rposition(|idle| idle.account == *account)?;
                (idle.remove(position), position == idle.len())
            };
            if session.is_usable() {
                return Some((session, was_last));
            }
            self.close(session);
        }
    }

    /// Passes on what a session has noticed. It then holds only whether it is out of date.
    pub fn share_change(&self, session: &mut Session) {
        if session.change == Change::Login {
            self.wants_new_login.store(true, Ordering::Relaxed);
        }
        if session.change < Change::Shell {
            session.change = Change::Nothing;
            return;
        }
        session.change = Change::Shell;
        // The others may not be allowed to read what has changed.
        for other in self.idle.lock().iter_mut() {
            other.change = Change::Shell;
        }
    }

    /// Closes a session. One that doesn't answer is killed, with the connection if it carries it.
    pub fn close(&self, mut session: Session) {
        if session.close(Deadline::after(CLOSING)) {
            let mut closed = self.closed.lock();
            closed.retain_mut(|process| !process.has_exited());
            closed.push(session.process);
        }
    }

    /// Closes the idle sessions that became a user other than root.
    pub fn close_other_users(&self) {
        let is_other = |session: &mut Session| {
            session.account.escalation.as_ref().is_some_and(|to| to.user != "root")
        };
        let others: Vec<_> = self.idle.lock().extract_if(.., is_other).collect();
        for session in others {
            self.close(session);
        }
    }
}
