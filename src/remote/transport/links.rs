//! Opening, lending and closing the sessions of a run.

use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tempfile::TempDir;

use super::process::{Fault, Group, Patience, Process};
use super::session::{CLOSING, Session, greeting, random_word};
use super::ssh::{Ssh, install_askpass};
use super::target::{Login, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;

/// One login's connection, and the shells on it: one for each user, more if tasks run on it at once.
#[derive(Default)]
pub(super) struct Link {
    number: usize,
    pub(super) idle: Mutex<Vec<Session>>,
    /// Closed sessions, whose `ssh` may still carry the others.
    spent: Mutex<Vec<Process>>,
    /// Logins take turns, so that the first makes the connection. Those that waited share its failure.
    last_failure: Mutex<Option<(Instant, Error)>>,
}

/// Every connection of a run. Dropping it closes them.
#[derive(Default)]
pub(crate) struct Links {
    links: Mutex<HashMap<Login, Arc<Link>>>,
    folder: OnceLock<Result<TempDir>>,
}

impl Links {
    pub(super) fn link(&self, login: &Login) -> Arc<Link> {
        let mut links = self.links.lock();
        if let Some(link) = links.get(login) {
            return link.clone();
        }
        let number = links.len();
        if number == 64 {
            // Each session takes three descriptors, and the usual soft limit is 1024.
            let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
            let wanted = maximum.unwrap_or(u64::MAX).min(1 << 16);
            let _ = setrlimit(
                Resource::Nofile,
                Rlimit { current: current.map(|now| now.max(wanted)), maximum },
            );
        }
        links.entry(login.clone()).or_insert(Arc::new(Link { number, ..Link::default() })).clone()
    }

    /// Closes the connections to a host. The next task logs in again.
    pub fn reset(&self, host: &str) {
        let is_host = |login: &Login| !matches!(login, Login::Ssh(ssh) if ssh.host != host);
        let links: Vec<_> = self
            .links
            .lock()
            .iter()
            .filter(|(login, _)| is_host(login))
            .map(|(_, link)| link.clone())
            .collect();
        close_all(&links);
    }

    /// The private folder for control sockets.
    fn folder(&self) -> Result<&Path> {
        let create = || {
            // A socket's path has room for about 100 bytes, and ssh expands `%` in it.
            let usual = std::env::temp_dir();
            let fits = usual.to_str().is_some_and(|path| path.len() < 60 && !path.contains('%'));
            let folder = private_folder(if fits { &usual } else { Path::new("/tmp") })?;
            install_askpass(folder.path())?;
            Ok(folder)
        };
        self.folder.get_or_init(create).as_ref().map(TempDir::path).map_err(Error::clone)
    }

    pub(super) fn open(
        &self,
        link: &Link,
        target: &Target,
        loader: &Loader,
        patience: Patience<'_>,
    ) -> Result<Session> {
        let mut process = match &target.login {
            Login::Local { folder } => start_local(loader, folder)?,
            Login::Ssh(ssh) => {
                let asked = Instant::now();
                let mut last_failure = link.last_failure.lock();
                if let Some((_, error)) = last_failure.as_ref().filter(|(when, _)| *when > asked) {
                    return Err(error.clone());
                }
                let mut outcome = self.log_in(link, ssh, target.timeout, loader, patience);
                for attempt in 0..ssh.retries {
                    let pause = Duration::from_secs((1 << attempt.min(5)) - 1);
                    // Repeating a wrong password could lock the account.
                    let hopeless = |error: &Error| error.message().contains("Permission denied");
                    if !outcome.as_ref().is_err_and(|error| !hopeless(error))
                        || patience.sleep(pause).is_err()
                    {
                        break;
                    }
                    outcome = self.log_in(link, ssh, target.timeout, loader, patience);
                }
                outcome
                    .inspect_err(|error| *last_failure = Some((Instant::now(), error.clone())))?
            }
        };
        let patience = patience.at_most(Some(target.timeout * 2 + CLOSING));
        if let Some(escalation) = &target.escalation {
            escalation.enter(&mut process, patience)?;
        }
        Session::start(process, target.escalation.clone(), &target.remote_tmp, patience).map_err(
            |fault| match fault {
                Fault::Local(cause) => unreachable(cause.to_string()),
                _ => unreachable("The shell on the host did not start"),
            },
        )
    }

    fn log_in(
        &self,
        link: &Link,
        ssh: &Ssh,
        timeout: Duration,
        loader: &Loader,
        patience: Patience<'_>,
    ) -> Result<Process> {
        let (folder, word) = (self.folder()?, random_word());
        let secrets = ssh.has_secrets().then(|| private_folder(folder)).transpose()?;
        let socket = folder.join(link.number.to_string());
        let mut command =
            ssh.command(loader, &socket, secrets.as_ref().map(TempDir::path), &greeting(&word))?;
        // On a terminal, ssh may be waiting for someone to accept a host key or type a passphrase.
        let (group, longest) =
            if has_terminal() { (Group::Shared, None) } else { (Group::Own, Some(timeout * 3)) };
        let failure =
            |cause: &str| unreachable(format!("Failed to connect to the host via ssh: {cause}"));
        let mut process = Process::spawn(&mut command, group).map_err(|cause| {
            failure(&format!("{} can't be run: {cause}", command.get_program().display()))
        })?;
        match process.read_to(&word, &mut io::sink(), patience.at_most(longest)) {
            Ok(_) => Ok(process),
            Err(Fault::TimedOut) => Err(failure("timed out waiting for a shell")),
            Err(_) => Err(failure(&match process.diagnostics() {
                said if said.is_empty() => "the login gave no shell".to_owned(),
                said => said,
            })),
        }
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        close_all(&self.links.get_mut().values().cloned().collect::<Vec<_>>());
    }
}

/// Each step is begun for all before it is awaited for any, so that many hosts take as long as one.
fn close_all(links: &[Arc<Link>]) {
    let mut sessions: Vec<_> =
        links.iter().flat_map(|link| std::mem::take(&mut *link.idle.lock())).collect();
    sessions.iter_mut().for_each(Session::begin_closing);
    let patience = Patience::default()
        .at_most(Some(CLOSING + Duration::from_millis(10) * sessions.len() as u32));
    let mut processes: Vec<_> =
        links.iter().flat_map(|link| std::mem::take(&mut *link.spent.lock())).collect();
    for mut session in sessions {
        session.close(patience);
        processes.push(session.process);
    }
    processes.iter_mut().for_each(|process| process.signal(Signal::TERM));
}

fn private_folder(parent: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("kkvars-").permissions(Permissions::from_mode(0o700));
    builder.tempdir_in(parent).map_err(|cause| Error::io(parent, cause))
}

fn has_terminal() -> bool {
    File::open("/dev/tty").is_ok()
}

fn start_local(loader: &Loader, folder: &Path) -> Result<Process> {
    // In the background of a terminal, a command that prompts would be stopped for good. Without one, it fails.
    if has_terminal()
        && let Ok(process) = Process::spawn(
            loader.command("setsid")?.arg("/bin/sh").current_dir(folder),
            Group::Shared,
        )
    {
        return Ok(process);
    }
    Process::spawn(loader.command("/bin/sh")?.current_dir(folder), Group::Spared)
        .map_err(|cause| Error::io(folder, cause))
}

pub(super) fn unreachable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unreachable, message)
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Cancelled => Self::new(ErrorKind::Io, "the run was interrupted"),
            Fault::TimedOut => Self::new(ErrorKind::Io, "the command timed out"),
            Fault::Lost => {
                unreachable("The connection to the host was lost in the middle of the task")
            }
            Fault::Local(cause) => {
                cause.downcast().unwrap_or_else(|cause| Self::new(ErrorKind::Io, cause.to_string()))
            }
        }
    }
}

/// Closes a session. One that doesn't answer is killed, with the connection if it carries it.
pub(super) fn retire(link: &Link, mut session: Session) {
    if session.close(Patience::default().at_most(Some(CLOSING))) {
        let mut spent = link.spent.lock();
        spent.retain_mut(|process| !process.has_exited());
        spent.push(session.process);
    }
}
