//! Opening, lending and closing the sessions of a run.
#![allow(
    clippy::disallowed_methods,
    reason = "sockets and the terminal aren't the project's files"
)]

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tempfile::TempDir;

use super::account::PLAIN_SHELL;
use super::askpass::{Askpass, private_folder};
use super::deadline::{Deadline, Fault, unreachable};
use super::host_sessions::HostSessions;
use super::process::{Group, Process};
use super::session::{CLOSING, Change, Session, random_word};
use super::ssh::Ssh;
use super::target::{Login, Target};
use super::terminal::{Channel, Terminal};
use crate::error::{Cause, Error, Result};
use crate::project::Loader;

/// Each session takes three descriptors, and the usual soft limit is 1024.
const LOGINS_THAT_NEED_MORE_FILES: usize = 64;

/// Every connection of a run. Dropping it closes them.
#[derive(Default)]
pub(crate) struct SessionPool {
    logins: Mutex<HashMap<Login, Arc<HostSessions>>>,
    /// How often a session has reported a change. Two logins may lead to one machine.
    changes: AtomicU64,
    sockets: AtomicU64,
    folder: OnceLock<Result<TempDir>>,
    askpass: OnceLock<Result<Askpass>>,
    logins_at_terminal: Arc<AtomicUsize>,
}

impl SessionPool {
    /// It keeps in `logins_at_terminal` how many logins may be asking a question there.
    pub fn new(logins_at_terminal: Arc<AtomicUsize>) -> Self {
        let mut pool = Self::default();
        pool.logins_at_terminal = logins_at_terminal;
        pool
    }

    pub(super) fn sessions(&self, login: &Login) -> Arc<HostSessions> {
        let mut logins = self.logins.lock();
        if let Some(sessions) = logins.get(login) {
            return sessions.clone();
        }
        if logins.len() == LOGINS_THAT_NEED_MORE_FILES {
            raise_open_file_limit();
        }
        let sessions = Arc::new(HostSessions::default());
        logins.insert(login.clone(), sessions.clone());
        sessions
    }

    /// Closes the connections to a host. The next task logs in again.
    pub fn reset(&self, host: &str) {
        let mut chosen = Vec::new();
        for (login, sessions) in self.logins.lock().iter() {
            match login {
                Login::Ssh(ssh) if ssh.host != host => {}
                // All local hosts share their sessions.
                _ => chosen.push(sessions.clone()),
            }
        }
        close_all(&chosen);
    }

    /// A session for one task, which is as a new one would be.
    pub(super) fn lend(
        &self,
        sessions: &HostSessions,
        target: &Target,
        loader: &Loader,
        deadline: Deadline<'_>,
    ) -> Result<Session> {
        let changes = self.changes.load(Ordering::Relaxed);
        let mut outdated = None;
        if let Some((mut session, was_last)) = sessions.borrow(&target.account) {
            let may_be_behind =
                !was_last || session.has_directory || session.changes_known != changes;
            if may_be_behind && target.can_go_out_of_date() && session.change == Change::Nothing {
                match session.look_for_changes(deadline) {
                    Ok(()) => sessions.share_change(&mut session),
                    Err(_) => session.change = Change::Shell,
                }
            }
            if session.change == Change::Nothing && !target.account.lasts_one_task() {
                session.changes_known = changes;
                return Ok(session);
            }
            outdated = Some(session);
        }
        // The old session keeps the connection open until the new one is on it.
        let opened = self.open(sessions, target, loader, deadline);
        match outdated {
            Some(outdated) if opened.is_ok() => sessions.close(outdated),
            Some(outdated) => sessions.idle.lock().insert(0, outdated),
            None => {}
        }
        let mut session = opened?;
        session.changes_known = changes;
        Ok(session)
    }

    /// Takes a session back after its task, and closes it if it can't take another request.
    pub(super) fn give_back(&self, sessions: &HostSessions, mut session: Session, is_usable: bool) {
        if session.change != Change::Nothing {
            self.expect_changes();
            session.changes_known += 1;
            sessions.share_change(&mut session);
        }
        if is_usable {
            sessions.idle.lock().push(session);
        } else {
            sessions.close(session);
        }
    }

    fn open(
        &self,
        sessions: &HostSessions,
        target: &Target,
        loader: &Loader,
        deadline: Deadline<'_>,
    ) -> Result<Session> {
        let mut process = match &target.login {
            Login::Local { folder } => start_local(loader, folder)?,
            Login::Ssh(ssh) => self.log_in(sessions, ssh, target.timeout, loader, deadline)?,
        };
        let deadline = deadline.at_most(target.timeout * 2 + CLOSING);
        target.account.enter(&mut process, Channel::Pipe, deadline)?;
        match Session::start(process, target, deadline) {
            Ok(session) => Ok(session),
            Err(Fault::Storage(cause)) => Err(unreachable(cause.to_string())),
            Err(_) => Err(unreachable("The shell on the host did not start")),
        }
    }

    /// A terminal for one script, unless the target is local or its server gives none.
    pub(super) fn open_terminal(
        &self,
        target: &Target,
        loader: &Loader,
        deadline: Deadline<'_>,
    ) -> Result<Option<Terminal>> {
        let Login::Ssh(ssh) = &target.login else { return Ok(None) };
        let sessions = self.sessions(&target.login);
        let process =
            self.log_in(&sessions, &ssh.with_terminal(), target.timeout, loader, deadline)?;
        Terminal::open(process, &target.account, deadline.at_most(target.timeout * 2 + CLOSING))
    }

    /// Makes each session look for changes before its next task.
    pub(super) fn expect_changes(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    fn log_in(
        &self,
        sessions: &HostSessions,
        ssh: &Ssh,
        timeout: Duration,
        loader: &Loader,
        deadline: Deadline<'_>,
    ) -> Result<Process> {
        let asked = Instant::now();
        let mut connection = sessions.connection.lock();
        if let Some((when, error)) = &connection.last_failure
            && *when > asked
        {
            return Err(error.clone());
        }
        // On a terminal, ssh may ask someone to accept a host key or type a passphrase.
        let group = if has_terminal() { Group::Shared } else { Group::Own };
        let new_socket = || self.sockets.fetch_add(1, Ordering::Relaxed);
        if sessions.wants_new_login.swap(false, Ordering::Relaxed) && !connection.is_irreplaceable {
            // A play that has just closed this way in goes on over the open connection.
            let (socket, deadline) = (new_socket(), deadline.at_most(timeout * 3));
            if let Ok(process) =
                self.start_ssh(socket, &ssh.unattended(), group, timeout, loader, deadline)
            {
                connection.socket = Some(socket);
                return Ok(process);
            }
            connection.is_irreplaceable = true;
        }
        let socket = *connection.socket.get_or_insert_with(new_socket);
        // An ssh that joins a connection can't be made to ignore Ctrl-C, but needs no terminal.
        if group == Group::Shared
            && self.folder()?.join(socket.to_string()).exists()
            && let Ok(process) =
                self.start_ssh(socket, &ssh.unattended(), Group::Own, timeout, loader, deadline)
        {
            return Ok(process);
        }
        let mut attempt = 0;
        loop {
            let error = match self.start_ssh(socket, ssh, group, timeout, loader, deadline) {
                Ok(process) => return Ok(process),
                Err(error) => error,
            };
            // Repeating a wrong password could lock the account.
            let is_denied = matches!(error.cause(), Some(Cause::LoginDenied));
            let pause = Duration::from_secs((1 << attempt.min(5)) - 1);
            if is_denied || attempt == ssh.retries || deadline.sleep(pause).is_err() {
                connection.last_failure = Some((Instant::now(), error.clone()));
                return Err(error);
            }
            attempt += 1;
        }
    }

    /// Starts `ssh`, and waits for the shell on the host.
    fn start_ssh(
        &self,
        socket: u64,
        ssh: &Ssh,
        group: Group,
        timeout: Duration,
        loader: &Loader,
        deadline: Deadline<'_>,
    ) -> Result<Process> {
        let folder = self.folder()?;
        let mut command = loader.command(&ssh.program)?;
        if group == Group::Shared {
            command = ignoring_ctrl_c(&command, loader)?;
        }
        let files = ssh.credentials.hand_to(&mut command, folder)?;
        if ssh.credentials.has_answers() {
            let askpass = self.askpass.get_or_init(|| Askpass::install(folder));
            askpass.as_ref().map_err(Error::clone)?.attach(&mut command, loader)?;
        }
        let word = random_word();
        ssh.add_arguments(&mut command, &folder.join(socket.to_string()), &word);

        let mut process = Process::spawn(&mut command, group)
            .map_err(|cause| login_failure(&format!("{} can't be run: {cause}", ssh.program)))?;
        let greeted = if group == Group::Shared {
            self.logins_at_terminal.fetch_add(1, Ordering::Relaxed);
            let greeted = process.read_to(&word, &mut io::sink(), deadline);
            self.logins_at_terminal.fetch_sub(1, Ordering::Relaxed);
            greeted
        } else {
            process.read_to(&word, &mut io::sink(), deadline.at_most(timeout * 3))
        };
        match greeted {
            Ok(_) => Ok(process),
            Err(Fault::TimedOut) => Err(login_failure("timed out waiting for a shell")),
            Err(_) => {
                let unanswered = files.and_then(|files| files.unanswered());
                Err(explain_refusal(&process.diagnostics(), unanswered))
            }
        }
    }

    /// The private folder for control sockets.
    fn folder(&self) -> Result<&Path> {
        let folder = self.folder.get_or_init(|| {
            // A socket's path has room for about 100 bytes, and ssh expands `%` in it.
            let usual = std::env::temp_dir();
            let fits = usual.to_str().is_some_and(|path| path.len() < 60 && !path.contains('%'));
            private_folder(if fits { &usual } else { Path::new("/tmp") })
        });
        match folder {
            Ok(folder) => Ok(folder.path()),
            Err(error) => Err(error.clone()),
        }
    }
}

impl Drop for SessionPool {
    fn drop(&mut self) {
        let all: Vec<_> = self.logins.get_mut().values().cloned().collect();
        close_all(&all);
    }
}

/// Each step is begun for all before it is awaited for any, so that many hosts take as long as one.
fn close_all(hosts: &[Arc<HostSessions>]) {
    let mut sessions = Vec::new();
    let mut processes = Vec::new();
    for host in hosts {
        sessions.append(&mut host.idle.lock());
        processes.append(&mut host.closed.lock());
    }
    for session in &mut sessions {
        session.begin_closing();
    }
    let deadline = Deadline::after(CLOSING + Duration::from_millis(10) * sessions.len() as u32);
    for mut session in sessions {
        session.close(deadline);
        processes.push(session.process);
    }
    for process in &mut processes {
        process.signal(Signal::TERM);
    }
}

/// A terminal's Ctrl-C must not end ssh, which still has to tell the host to stop its command.
fn ignoring_ctrl_c(ssh: &Command, loader: &Loader) -> Result<Command> {
    let mut shell = loader.command(PLAIN_SHELL)?;
    shell.args(["-c", r#"trap '' INT; exec "$0" "$@""#]).arg(ssh.get_program());
    Ok(shell)
}

fn login_failure(cause: &str) -> Error {
    unreachable(format!("Failed to connect to the host via ssh: {cause}"))
}

/// The failure of an `ssh` that ended before the shell started, having `said` why.
fn explain_refusal(said: &str, unanswered: Option<String>) -> Error {
    let mut cause = if said.is_empty() { "the login gave no shell" } else { said }.to_owned();
    if let Some(question) = unanswered {
        cause += &format!(" (kkvars gave no answer to \"{question}\")");
    }
    let error = login_failure(&cause);
    // ssh has the same exit status for every failure, so only its words tell them apart.
    if said.contains("Permission denied") { error.with_cause(Cause::LoginDenied) } else { error }
}

fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(1 << 16);
    let current = current.map(|now| now.max(wanted));
    // If this is refused, the login that runs out of descriptors says so.
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}

fn has_terminal() -> bool {
    File::open("/dev/tty").is_ok()
}

fn start_local(loader: &Loader, folder: &Path) -> Result<Process> {
    // In the background of a terminal, a command that prompts would be stopped for good.
    // Without a terminal it fails, so the shell gives up its own where the system has `setsid`.
    if has_terminal() {
        let mut setsid = loader.command("setsid")?;
        setsid.arg("/bin/sh").current_dir(folder);
        if let Ok(process) = Process::spawn(&mut setsid, Group::Shared) {
            return Ok(process);
        }
    }
    Process::spawn(loader.command("/bin/sh")?.current_dir(folder), Group::Detached)
        .map_err(|cause| Error::io(folder, cause))
}
