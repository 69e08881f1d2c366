//! The [`Connection`] that a task is given.

use std::cell::{Cell, RefCell};
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::links::{Link, Links, retire, unreachable};
use super::process::{Fault, Patience};
use super::session::{Code, Session, exports};
use super::target::{Lookup, Target};
use crate::error::{Error, Result};
use crate::limits::{Limit, Limits};
use crate::remote::{Connection, Output, Script};

/// One task's use of a host. It borrows a session when first used, and gives it back when dropped.
pub(crate) struct Shell<'a> {
    links: &'a Links,
    pub lookup: Lookup<'a>,
    pub patience: Patience<'a>,
    pub code: Cell<Code>,
    lease: RefCell<Option<(Arc<Link>, Session)>>,
}

impl<'a> Shell<'a> {
    pub fn new(links: &'a Links, lookup: Lookup<'a>, cancelled: &'a AtomicBool) -> Self {
        let patience = Patience { deadline: None, cancelled: Some(cancelled) }
            .at_most(lookup.settings.timeout);
        Self { links, lookup, patience, code: Cell::new(Code::Module), lease: RefCell::default() }
    }

    /// Another shell on the same host, that waits for another time.
    pub fn with_patience(&self, patience: Patience<'a>) -> Self {
        self.release();
        Self {
            links: self.links,
            lookup: self.lookup,
            patience,
            code: self.code.clone(),
            lease: RefCell::default(),
        }
    }

    /// The answer that `find` gave for `key` earlier in this session, or else now.
    pub fn remember(&self, key: &str, find: impl FnOnce() -> Result<String>) -> Result<String> {
        if let Some(known) = self.with_session(|session| Ok(session.notes.get(key).cloned()))? {
            return Ok(known);
        }
        let found = find()?;
        self.with_session(|session| Ok(session.notes.insert(key.to_owned(), found.clone())))?;
        Ok(found)
    }

    /// Closes the host's connections.
    pub fn reset(&self) {
        self.release();
        self.links.reset(self.lookup.host);
    }

    /// Closes the host's idle shells of users that were become, which keep an account busy and its old groups.
    pub fn close_other_users(&self) -> Result<()> {
        let link = self.links.link(&Target::resolve(&self.lookup)?.login);
        let is_other =
            |session: &mut Session| session.escalation.as_ref().is_some_and(|to| to.user != "root");
        let sessions: Vec<_> = link.idle.lock().extract_if(.., is_other).collect();
        sessions.into_iter().for_each(|session| retire(&link, session));
        Ok(())
    }

    fn release(&self) {
        if let Some((link, session)) = self.lease.take() {
            link.idle.lock().push(session);
        }
    }

    fn acquire(&self) -> Result<(Arc<Link>, Session)> {
        let target = Target::resolve(&self.lookup)?;
        let link = self.links.link(&target.login);
        loop {
            let idle = link
                .idle
                .lock()
                .extract_if(.., |session| session.escalation == target.escalation)
                .next();
            let Some(mut session) = idle else { break };
            if session.is_usable() {
                return Ok((link, session));
            }
            retire(&link, session);
        }
        let session = self.links.open(&link, &target, self.lookup.loader, self.patience);
        if session.is_err() {
            self.patience.check()?;
        }
        Ok((link, session?))
    }

    fn with_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T, Fault>) -> Result<T> {
        self.patience.check()?;
        let (link, mut session) = self.lease.take().map_or_else(|| self.acquire(), Ok)?;
        let outcome = work(&mut session).map_err(|fault| match (fault, self.patience.check()) {
            // A terminal's Ctrl-C reaches ssh too.
            (Fault::Lost, Err(cause)) => cause.into(),
            (Fault::Lost, _) => match session.process.diagnostics() {
                said if said.is_empty() => Fault::Lost.into(),
                said => unreachable(format!("{}: {said}", Error::from(Fault::Lost).message())),
            },
            (fault, _) => fault.into(),
        });
        if outcome.is_ok() && session.is_usable() {
            self.lease.replace(Some((link, session)));
        } else {
            retire(&link, session);
        }
        outcome
    }

    fn exchange(
        &self,
        script: Script<'_>,
        input: (&mut dyn Read, u64),
        stdout: &mut dyn Write,
    ) -> Result<Output> {
        let environment = &self.lookup.settings.environment;
        let mut text = exports(environment)?;
        if self.code.get() != Code::User && environment.iter().any(|(name, _)| name == "PATH") {
            text = format!("kk_path=$PATH\n{text}PATH=$PATH:$kk_path\n");
        }
        text.push_str(script.text);
        if text.contains('\0') {
            return Err(Error::invalid("a command or a path can't hold a NUL character"));
        }
        let mut stderr = Bounded(Vec::new(), self.lookup.loader.limits());

        let status = self.with_session(|session| {
            session.run((&text, self.code.get()), input, [stdout, &mut stderr], self.patience)
        })?;
        Ok(Output { status, stdout: Vec::new(), stderr: stderr.0 })
    }

    fn capture(&self, script: Script<'_>, input: (&mut dyn Read, u64)) -> Result<Output> {
        let mut stdout = Bounded(Vec::new(), self.lookup.loader.limits());
        let output = self.exchange(script, input, &mut stdout)?;
        Ok(Output { stdout: stdout.0, ..output })
    }
}

impl Connection for Shell<'_> {
    fn run(&self, script: Script<'_>) -> Result<Output> {
        self.capture(script, (&mut { script.stdin }, script.stdin.len() as u64))
    }

    fn run_from(&self, script: Script<'_>, input: &mut dyn Read, length: u64) -> Result<Output> {
        self.capture(script, (input, length))
    }

    fn run_into(&self, script: Script<'_>, sink: &mut dyn Write) -> Result<Output> {
        self.exchange(script, (&mut { script.stdin }, script.stdin.len() as u64), sink)
    }
}

impl Drop for Shell<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

/// Output that is kept in memory, up to the limit on a value's size.
struct Bounded<'a>(Vec<u8>, &'a Limits);

impl Write for Bounded<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.check(Limit::ValueSize, self.0.len() + bytes.len()).map_err(io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
