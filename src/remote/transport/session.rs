//! The protocol with one long-lived shell. `supervisor.sh` and `worker.sh` are its other end.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::time::Duration;

use super::account::Account;
use super::deadline::{Deadline, Fault};
use super::process::Process;
use super::resident::Residents;
use super::target::Target;
use crate::remote::quote;

/// Defines the shell function `kk_stop`.
pub(crate) const STOP_TREE: &str = include_str!("stop.sh");

/// Input up to this size travels inside the request. It must fit in a pipe.
const INLINE_INPUT: u64 = 16 << 10;

/// How long a finished script's children may go on writing its output.
const LATE_OUTPUT: Duration = Duration::from_secs(1);

/// How long a session has to clean up after itself.
pub(super) const CLOSING: Duration = Duration::from_secs(2);

pub(super) fn random_word() -> String {
    format!("kkvars-{:032x}", rand::random::<u128>())
}

/// Whose code a script runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ScriptKind {
    /// A native module's, which leaves nothing running. That saves three processes.
    Native,
    /// A bridged module's, or a `validate` command.
    Module,
    /// The user's command, whose `PATH` is exactly the task's. For the others, the host's follows
    /// it.
    User,
}

/// What has changed on a host since a shell started there, as `watch.sh` tells it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    #[default]
    Nothing,
    /// Something that may matter to another user's shell.
    Elsewhere,
    /// Something that a new shell on the same connection would see.
    Shell,
    /// Something that only a new login would see.
    Login,
}

/// A script's standard input and outputs.
pub(super) struct Streams<'a> {
    pub stdin: &'a mut dyn Read,
    pub stdin_length: u64,
    pub stdout: &'a mut dyn Write,
    pub stderr: &'a mut dyn Write,
}

pub(super) struct Session {
    pub process: Process,
    pub account: Account,
    pub change: Change,
    /// How many changes the run's sessions had reported when this one last looked.
    pub changes_known: u64,
    /// Whether its user's groups come from a directory, which can change at any time.
    pub has_directory: bool,
    /// Its private folder on the host.
    pub folder: String,
    /// What earlier tasks found out about this shell, or left in its folder.
    pub notes: HashMap<String, String>,
    pub residents: Residents,
    /// The word that separates the parts of a reply.
    mark: String,
    /// The place on the host that holds its private folder.
    tmp: String,
    is_open: bool,
    is_disk_full: bool,
}

impl Session {
    /// Takes over a shell that has greeted.
    pub fn start(
        mut process: Process,
        target: &Target,
        deadline: Deadline<'_>,
    ) -> Result<Self, Fault> {
        let (mark, name) = (random_word(), random_word());
        let places = target.account.temporary_places();
        let supervisor = include_str!("supervisor.sh");
        // The braces make the shell read all of it before `tee` takes over the input.
        let script =
            format!("{{ kk_mark={mark} kk_name={name}\n{places}{STOP_TREE}{supervisor}}}\n");
        process.send(script.as_bytes(), deadline)?;
        let mut obstacles = Vec::new();
        let folder = process.read_to(&mark, &mut obstacles, deadline)?;
        if folder.is_empty() {
            let obstacles = String::from_utf8_lossy(&obstacles).trim().replace('\n', "; ");
            return Err(Fault::storage(format!(
                "no temporary folder can be made on the host ({obstacles}); set remote_tmp"
            )));
        }
        let worker = concat!(include_str!("worker.sh"), include_str!("resident.sh"));
        let mut worker = format!("kk_mark={mark} KKVARS_TMP={}\n{worker}", quote(&folder));
        if target.can_go_out_of_date() {
            let user = target.account.escalation.as_ref().map_or("", |to| &to.user);
            worker += &format!("kk_user={}\n{}", quote(user), include_str!("watch.sh"));
        }
        process.send(worker.as_bytes(), deadline)?;
        process.forget_diagnostics();
        Ok(Self {
            process,
            account: target.account.clone(),
            change: Change::Nothing,
            changes_known: 0,
            has_directory: false,
            notes: HashMap::new(),
            residents: Residents::default(),
            mark,
            tmp: folder.trim_end_matches(&name).to_owned(),
            folder,
            is_open: true,
            is_disk_full: false,
        })
    }

    /// Whether it can take another request.
    pub fn is_usable(&mut self) -> bool {
        self.is_open && self.process.is_idle()
    }

    /// Runs a script, and returns its status. After a fault the session can only be closed.
    pub fn run(
        &mut self,
        script: &str,
        kind: ScriptKind,
        streams: Streams<'_>,
        deadline: Deadline<'_>,
    ) -> Result<i32, Fault> {
        let Streams { stdin, stdin_length, stdout, stderr } = streams;
        let function = if kind == ScriptKind::Native { "kk_run" } else { "kk_run_apart" };
        let run = format!("{function} {}", quote(script));
        let request = if stdin_length == 0 {
            format!("{run} </dev/null\n")
        } else if stdin_length <= INLINE_INPUT {
            let mut bytes = vec![0; stdin_length as usize];
            stdin.read_exact(&mut bytes).map_err(Fault::Storage)?;
            format!("printf '{}' | {run}\n", printf_format(&bytes))
        } else {
            self.upload(stdin, stdin_length, deadline)?;
            format!("{run} <\"$KKVARS_TMP/input\"; : >\"$KKVARS_TMP/input\"\n")
        };
        self.process.send(request.as_bytes(), deadline)?;
        let status = self.read_to(stdout, deadline)?.parse().map_err(|_| Fault::Lost)?;

        // The script has ended, so the task's timeout no longer counts.
        let deadline = deadline.without_time_limit();
        self.read_late_output(stdout, deadline)?;
        self.read_last_part(stderr, deadline)?;
        if self.is_disk_full {
            return Err(Fault::storage(format!(
                "the host has no space left in {}, so the error output of a command that ended \
                with status {status} was lost",
                self.tmp
            )));
        }
        Ok(status)
    }

    /// Starts a resident with `script`, and returns its number. Its first request shows whether it
    /// runs.
    pub fn start_resident(&mut self, script: &str, deadline: Deadline<'_>) -> Result<u64, Fault> {
        let (number, dismissed) = self.residents.add(script);
        let mut request = format!("kk_settle {number} {}\n", quote(script));
        if let Some(dismissed) = dismissed {
            request += &format!("kk_dismiss {dismissed}\n");
        }
        self.process.send(request.as_bytes(), deadline)?;
        Ok(number)
    }

    /// Asks what has changed while it was idle.
    pub fn look_for_changes(&mut self, deadline: Deadline<'_>) -> Result<(), Fault> {
        self.process.send(b"kk_finish\n", deadline)?;
        self.read_last_part(&mut io::sink(), deadline)
    }

    fn read_last_part(
        &mut self,
        sink: &mut dyn Write,
        deadline: Deadline<'_>,
    ) -> Result<(), Fault> {
        let change = match self.read_to(sink, deadline)?.as_str() {
            "elsewhere" => Change::Elsewhere,
            "shell" => Change::Shell,
            "login" => Change::Login,
            "directory" => {
                self.has_directory = true;
                Change::Nothing
            }
            "spent" => {
                self.begin_closing();
                Change::Shell
            }
            _ => Change::Nothing,
        };
        self.change = self.change.max(change);
        Ok(())
    }

    fn read_late_output(
        &mut self,
        sink: &mut dyn Write,
        deadline: Deadline<'_>,
    ) -> Result<(), Fault> {
        match self.read_to(sink, deadline.at_most(LATE_OUTPUT)) {
            Ok(_) => Ok(()),
            // A daemon holds the pipes. Only the end of the session makes the worker let go of
            // them.
            Err(Fault::TimedOut) => {
                self.begin_closing();
                self.read_to(sink, deadline)?;
                Ok(())
            }
            Err(fault) => Err(fault),
        }
    }

    fn upload(
        &mut self,
        input: &mut dyn Read,
        length: u64,
        deadline: Deadline<'_>,
    ) -> Result<(), Fault> {
        // A shell reads ahead, so the data has to wait until it has read the request.
        self.process.send(format!("kk_receive {length}\n").as_bytes(), deadline)?;
        self.read_to(&mut io::sink(), deadline)?;
        let mut chunk = vec![0; 64 << 10];
        let mut left = length;
        while left > 0 {
            chunk.truncate(usize::try_from(left).unwrap_or(usize::MAX));
            input.read_exact(&mut chunk).map_err(Fault::Storage)?;
            self.process.send(&chunk, deadline)?;
            left -= chunk.len() as u64;
        }
        let mut complaint = Vec::new();
        if self.read_to(&mut complaint, deadline)? == "0" {
            return Ok(());
        }
        let complaint = String::from_utf8_lossy(&complaint);
        Err(Fault::storage(format!(
            "the host could not store the data in {}: {}",
            self.tmp,
            complaint.trim()
        )))
    }

    /// Copies one part of a reply to `sink`, and returns the word after its mark.
    fn read_to(&mut self, sink: &mut dyn Write, deadline: Deadline<'_>) -> Result<String, Fault> {
        loop {
            let word = self.process.read_to(&self.mark, sink, deadline)?;
            match word.as_str() {
                "gone" => return Err(Fault::Lost),
                "full" => self.is_disk_full = true,
                _ => return Ok(word),
            }
        }
    }

    /// Makes the other end stop its command and remove its folder.
    pub fn begin_closing(&mut self) {
        self.is_open = false;
        // To a shell that reads this, it is a comment.
        self.process.close_input_after(format!(" #{}", self.mark).as_bytes());
    }

    /// Waits for the other end to clean up, and says whether it did.
    pub fn close(&mut self, deadline: Deadline<'_>) -> bool {
        self.begin_closing();
        while let Ok(word) = self.process.read_to(&self.mark, &mut io::sink(), deadline) {
            if word == "closed" {
                return true;
            }
        }
        false
    }
}

/// A format, safe in single quotes, for which `printf` writes `bytes`.
pub(super) fn printf_format(bytes: &[u8]) -> String {
    let mut format = String::with_capacity(bytes.len());
    for &byte in bytes {
        if (b' '..=b'~').contains(&byte) && !b"%\\'-".contains(&byte) {
            format.push(byte.into());
        } else {
            format.push('\\');
            format
                .extend([byte >> 6, byte >> 3 & 7, byte & 7].map(|digit| char::from(b'0' + digit)));
        }
    }
    format
}
