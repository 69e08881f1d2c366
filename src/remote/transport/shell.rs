//! The [`Connection`] that a task is given.

use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, Read, Write};
use std::sync::Arc;

use super::deadline::{CONNECTION_LOST, Deadline, Fault, unreachable};
use super::host_sessions::HostSessions;
use super::pool::SessionPool;
use super::resident::Answer;
use super::session::{CLOSING, STOP_TREE, ScriptKind, Session, Streams};
use super::ssh::USE_TERMINAL;
use super::target::Target;
use super::vars::ConnectionVars;
use crate::error::{Error, Result};
use crate::limits::{Limit, Limits};
use crate::remote::{Connection, Output, Script, quote};

/// One task's use of a host. It borrows a session when first used, and gives it back when dropped.
pub(crate) struct Shell<'a> {
    pool: &'a SessionPool,
    pub vars: &'a ConnectionVars<'a>,
    pub deadline: Deadline<'a>,
    /// What the next scripts are.
    pub script_kind: Cell<ScriptKind>,
    /// The Python that the task ran in, as a shell word, if no variable or setting chose it.
    pub discovered_python: OnceCell<String>,
    lease: RefCell<Option<Lease>>,
}

struct Lease {
    owner: Arc<HostSessions>,
    session: Session,
}

impl<'a> Shell<'a> {
    pub fn new(
        pool: &'a SessionPool,
        vars: &'a ConnectionVars<'a>,
        deadline: Deadline<'a>,
    ) -> Self {
        let script_kind = Cell::new(ScriptKind::Module);
        Self {
            pool,
            vars,
            deadline,
            script_kind,
            discovered_python: OnceCell::new(),
            lease: RefCell::default(),
        }
    }

    /// Another shell on the same host, that waits for another time.
    pub fn with_deadline(&self, deadline: Deadline<'a>) -> Self {
        self.release();
        let shell = Self::new(self.pool, self.vars, deadline);
        shell.script_kind.set(self.script_kind.get());
        shell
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

    /// Does `work`, unless this session's last work for `key` was on the same `version` of it.
    pub fn once(&self, key: &str, version: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let done = self.with_session(|session| Ok(session.notes.remove(key)))?;
        if done.as_deref() != Some(version) {
            work()?;
        }
        self.with_session(|session| Ok(session.notes.insert(key.to_owned(), version.to_owned())))?;
        Ok(())
    }

    /// Asks the resident that `script` starts under the task's `environment`. One that has ended
    /// is replaced.
    pub fn ask_resident(&self, script: &str, request: &[u8]) -> Result<Answer> {
        let script = self.with_environment(script)?;
        let request = [format!("{}\n", request.len()).as_bytes(), request].concat();
        let ask = |number: u64| -> Result<Answer> {
            let mut stdout = LimitedBuffer::new(self.vars.loader.limits());
            let streams = Streams {
                stdin: &mut request.as_slice(),
                stdin_length: request.len() as u64,
                stdout: &mut stdout,
                stderr: &mut io::sink(),
            };
            let client = format!("kk_ask {number}");
            self.with_session(|session| {
                session.run(&client, ScriptKind::Native, streams, self.deadline)
            })?;
            Ok(stdout.bytes.into())
        };

        if self.with_session(|session| Ok(session.residents.is_useless(&script)))? {
            return Ok(Answer::NotTaken);
        }
        if let Some(number) = self.with_session(|session| Ok(session.residents.find(&script)))?
            && let Answer::Given(answer) = ask(number)?
        {
            return Ok(Answer::Given(answer));
        }
        let answer = ask(self.with_session(|it| it.start_resident(&script, self.deadline))?)?;
        if let Answer::NotTaken = answer {
            self.with_session(|session| {
                session.residents.give_up(&script);
                Ok(())
            })?;
        }
        Ok(answer)
    }

    /// The session's private folder on the host, which scripts know as `$KKVARS_TMP`.
    pub fn folder(&self) -> Result<String> {
        self.with_session(|session| Ok(session.folder.clone()))
    }

    /// Closes the host's connections.
    pub fn reset(&self) {
        self.release();
        self.pool.reset(self.vars.host);
    }

    /// Closes the idle shells of users that were become, which keep an account busy.
    pub fn close_other_users(&self) -> Result<()> {
        let target = Target::resolve(self.vars)?;
        self.pool.sessions(&target.login).close_other_users();
        Ok(())
    }

    fn release(&self) {
        if let Some(Lease { owner, session }) = self.lease.take() {
            self.pool.give_back(&owner, session, true);
        }
    }

    fn acquire(&self) -> Result<Lease> {
        let target = Target::resolve(self.vars)?;
        let owner = self.pool.sessions(&target.login);
        let lent = self.pool.lend(&owner, &target, self.vars.loader, self.deadline);
        Ok(Lease { session: lent.or_else(|error| self.explain_refusal(error))?, owner })
    }

    /// A login that Ctrl-C or the task's timeout cut short says nothing about the host.
    fn explain_refusal<T>(&self, error: Error) -> Result<T> {
        self.deadline.check()?;
        Err(self.vars.mask_secrets(error))
    }

    /// Ends a process on the host and its descendants, which may ignore a terminal's hanging up.
    fn stop_process(&self, id: u32) {
        let script = format!("{STOP_TREE}kk_stop {id}; kill -s TERM {id}");
        // The task's own failure is the one to report.
        let _ = self.with_deadline(Deadline::after(CLOSING)).run(Script::new(&script));
    }

    fn with_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T, Fault>) -> Result<T> {
        self.deadline.check()?;
        let mut lease = match self.lease.take() {
            Some(lease) => lease,
            None => self.acquire().map_err(|error| self.vars.mask_secrets(error))?,
        };
        let outcome = match work(&mut lease.session) {
            Ok(answer) => Ok(answer),
            Err(Fault::Lost) => Err(self.explain_loss(&mut lease.session)),
            Err(fault) => Err(fault.into()),
        };
        if outcome.is_ok() && lease.session.is_usable() {
            self.lease.replace(Some(lease));
        } else {
            self.pool.give_back(&lease.owner, lease.session, false);
        }
        outcome.map_err(|error| self.vars.mask_secrets(error))
    }

    fn explain_loss(&self, session: &mut Session) -> Error {
        // A terminal's Ctrl-C reaches ssh too.
        if let Err(fault) = self.deadline.check() {
            return fault.into();
        }
        match session.process.diagnostics().as_str() {
            "" => unreachable(CONNECTION_LOST),
            said => unreachable(format!("{CONNECTION_LOST}: {said}")),
        }
    }

    /// `script`, after the commands that export the task's `environment`.
    fn with_environment(&self, script: &str) -> Result<String> {
        let mut text = String::new();
        for (name, value) in &self.vars.keywords.environment {
            let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_word || !name.starts_with(|c: char| !c.is_ascii_digit()) {
                return Err(Error::invalid(format!(
                    "'{name}' can't be the name of an environment variable"
                )));
            }
            // A module needs the host's tools, wherever the task's own PATH leads.
            let keeps_path = name == "PATH" && self.script_kind.get() != ScriptKind::User;
            let rest = if keeps_path { ":\"$PATH\"" } else { "" };
            text += &format!("export {name}={}{rest}\n", quote(value));
        }
        text += script;
        if text.contains('\0') {
            return Err(Error::invalid("a command or a path can't hold a NUL character"));
        }
        Ok(text)
    }

    fn exchange(
        &self,
        script: &str,
        stdin: &mut dyn Read,
        stdin_length: u64,
        stdout: &mut dyn Write,
    ) -> Result<Output> {
        let script = self.with_environment(script)?;
        let mut stderr = LimitedBuffer::new(self.vars.loader.limits());
        let streams = Streams { stdin, stdin_length, stdout, stderr: &mut stderr };
        let kind = self.script_kind.get();
        let status =
            self.with_session(|session| session.run(&script, kind, streams, self.deadline))?;
        Ok(Output { status, stdout: Vec::new(), stderr: stderr.bytes })
    }
}

impl Connection for Shell<'_> {
    fn run(&self, script: Script<'_>) -> Result<Output> {
        let mut stdin = script.stdin;
        self.run_from(script, &mut stdin, script.stdin.len() as u64)
    }

    fn run_from(&self, script: Script<'_>, input: &mut dyn Read, length: u64) -> Result<Output> {
        let mut stdout = LimitedBuffer::new(self.vars.loader.limits());
        let output = self.exchange(script.text, input, length, &mut stdout)?;
        Ok(Output { stdout: stdout.bytes, ..output })
    }

    fn run_into(&self, script: Script<'_>, sink: &mut dyn Write) -> Result<Output> {
        let mut stdin = script.stdin;
        self.exchange(script.text, &mut stdin, script.stdin.len() as u64, sink)
    }

    fn run_on_terminal(&self, script: &str) -> Result<Option<Output>> {
        if self.vars.is_local()? || !self.vars.flag(&USE_TERMINAL, true)? {
            return Ok(None);
        }
        let script = self.with_environment(script)?;
        // The session makes the connection, and keeps it for later tasks.
        self.with_session(|_| Ok(()))?;
        let target = Target::resolve(self.vars)?;
        let opened = self.pool.open_terminal(&target, self.vars.loader, self.deadline);
        let Some(mut terminal) = opened.or_else(|error| self.explain_refusal(error))? else {
            return Ok(None);
        };
        let mut stdout = LimitedBuffer::new(self.vars.loader.limits());
        let outcome = terminal.run(&script, &mut stdout, self.deadline);
        self.pool.expect_changes();
        if let (Err(_), Some(id)) = (&outcome, terminal.script_id) {
            self.stop_process(id);
        }
        let status = outcome?;
        let stderr = self.vars.mask_text(&terminal.diagnostics()).into_bytes();
        Ok(Some(Output { status, stdout: stdout.bytes, stderr }))
    }
}

impl Drop for Shell<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

/// Output that is kept in memory, up to the limit on a value's size.
struct LimitedBuffer<'a> {
    bytes: Vec<u8>,
    limits: &'a Limits,
}

impl<'a> LimitedBuffer<'a> {
    fn new(limits: &'a Limits) -> Self {
        Self { bytes: Vec::new(), limits }
    }
}

impl Write for LimitedBuffer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = self.bytes.len() + bytes.len();
        self.limits.check(Limit::ValueSize, size).map_err(io::Error::other)?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
