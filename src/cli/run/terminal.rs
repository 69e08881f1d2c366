//! The console of a run: standard output, and the person at the terminal.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use kkvars::loader::settings::Config;
use kkvars::run::{Console, Event, Options};
use parking_lot::Mutex;

use super::failures::Failures;
use super::json;
use super::log::Log;
use super::progress::Progress;
use super::text::Printer;
use crate::cli::output;
use crate::cli::sources::SourceArgs;

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub struct Terminal {
    format: Format,
    /// Also keeps one event's lines together.
    printer: Mutex<Printer>,
    log: Mutex<Option<Log>>,
    /// Only on a terminal.
    progress: Option<Arc<Mutex<Progress>>>,
    failures: Mutex<Failures>,
    cancelled: Arc<AtomicBool>,
    /// The first failure to write to standard output.
    write_failure: Mutex<Option<io::Error>>,
}

impl Terminal {
    pub fn new(format: Format, options: &Options, config: &Config) -> Self {
        let mut progress = None;
        if format == Format::Text && io::stderr().is_terminal() {
            // The run can do without it, if the system has no thread to give.
            progress = Progress::start(options.connection.logins_at_terminal.clone()).ok();
        }
        Self {
            progress,
            failures: Mutex::default(),
            format,
            printer: Mutex::new(Printer::new(options.verbosity, config)),
            log: Mutex::default(),
            cancelled: options.cancelled.clone(),
            write_failure: Mutex::default(),
        }
    }

    /// Copies all events from now on to `log_path`. As in Ansible, the run goes on without a log
    /// that can't be written.
    pub fn start_log(&self, options: &Options, config: &Config) {
        let Some(path) = &config.log_path else { return };
        match Log::open(path, options.verbosity, config) {
            Ok(log) => *self.log.lock() = Some(log),
            Err(cause) => warn_of_log(&format!("{}: {cause}", path.display())),
        }
    }

    fn record(&self, event: Event<'_>) {
        let mut slot = self.log.lock();
        if let Some(log) = &mut *slot
            && let Err(cause) = log.record(event)
        {
            warn_of_log(&cause.to_string());
            *slot = None;
        }
    }

    /// Ends a playbook's output with its slowest tasks and its failures.
    pub fn conclude(&self, playbook: &Path, sources: &SourceArgs) {
        let mut parts = Vec::from_iter(self.progress.as_ref().map(|it| it.lock().finish()));
        parts.push(std::mem::take(&mut *self.failures.lock()).describe(playbook, sources));
        parts.retain(|part| !part.is_empty());
        let _no_stderr = write!(anstream::stderr(), "{}", parts.join("\n"));
    }

    fn with_progress(&self, change: impl FnOnce(&mut Progress)) {
        if let Some(progress) = &self.progress {
            change(&mut progress.lock());
        }
    }

    pub fn saved(&self, revision: Option<u64>) {
        match (self.format, revision) {
            (Format::Json, _) => self.print(&json::saved(revision)),
            (Format::Text, Some(revision)) => {
                self.print(&format!("Saved as revision {revision}.\n"))
            }
            (Format::Text, None) => self.print("Nothing new to save.\n"),
        }
    }

    /// Why some of the output was lost, if it was.
    pub fn take_write_failure(&self) -> Option<io::Error> {
        self.write_failure.lock().take()
    }

    /// A failure is kept for the end: hosts must not be left half done because of the output.
    fn print(&self, text: &str) {
        let written = match self.format {
            Format::Text => output::print_styled(text),
            // Events are a record, so they count as lost even if their reader has left. Escaping
            // what JSON itself lets through changes no value.
            Format::Json => io::stdout().write_all(output::harmless(text).as_bytes()),
        };
        if let Err(cause) = written {
            self.write_failure.lock().get_or_insert(cause);
        }
    }

    fn print_event(&self, event: Event<'_>) {
        self.record(event);
        let mut printer = self.printer.lock();
        if let Event::Warning(warning) = event {
            output::warn(warning);
        } else if let Event::Printed { text, is_stderr } = event {
            let text = harmless_but_for_colours(text);
            if is_stderr || self.format == Format::Json {
                anstream::eprint!("{text}");
            } else {
                self.print(&text);
            }
        } else if self.format == Format::Json {
            if let Some(line) = json::line(event) {
                self.print(&line);
            }
        } else {
            self.print(&printer.lines(event));
            if let Some(error) = printer.new_error(event) {
                output::report(&error.into());
            }
        }
    }

    fn wait_for_answer(&self, prompt: &str, echo: bool) -> Option<String> {
        if !io::stdin().is_terminal() {
            return None;
        }
        // A read from the terminal outlasts Ctrl-C, so another thread makes it.
        let (sender, receiver) = mpsc::channel();
        let prompt = output::harmless(prompt).into_owned();
        std::thread::Builder::new().spawn(move || sender.send(read_line(&prompt, echo))).ok()?;
        while !self.cancelled.load(Ordering::Relaxed) {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(Ok(answer)) => return Some(answer),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                // The terminal has gone, or its input has ended.
                Ok(Err(_)) | Err(mpsc::RecvTimeoutError::Disconnected) => return None,
            }
        }
        None
    }
}

impl Console for Terminal {
    fn show(&self, event: Event<'_>) {
        match (event, &self.progress) {
            (Event::HostStarted { task, host }, _) => {
                self.with_progress(|progress| progress.task_started(task, host));
            }
            (Event::HostEnded { task, host, play, failure }, _) => {
                self.with_progress(|progress| progress.task_ended(task, host));
                if let Some(status) = failure {
                    self.failures.lock().add(task, host, play, status);
                }
            }
            (_, Some(progress)) => progress.lock().beneath(|| self.print_event(event)),
            (_, None) => self.print_event(event),
        }
    }

    fn ask(&self, prompt: &str, echo: bool) -> Option<String> {
        self.with_progress(|progress| progress.set_asking(true));
        let answer = self.wait_for_answer(prompt, echo);
        self.with_progress(|progress| progress.set_asking(false));
        answer
    }
}

fn warn_of_log(cause: &str) {
    let message = format!("log_path can't be written: {cause}");
    output::warn(&kkvars::Error::new(kkvars::ErrorKind::Io, message));
}

/// A plugin may colour its text, but the text may also quote a host.
fn harmless_but_for_colours(text: &str) -> String {
    const START: &str = "\x1b[";
    let mut pieces = text.split(START);
    let mut kept = output::harmless(pieces.next().unwrap_or_default()).into_owned();
    for piece in pieces {
        let after_numbers = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        kept +=
            &if after_numbers.starts_with('m') { START.into() } else { output::harmless(START) };
        kept += &output::harmless(piece);
    }
    kept
}

fn read_line(prompt: &str, echo: bool) -> io::Result<String> {
    if !echo {
        return rpassword::prompt_password(prompt);
    }
    write!(io::stderr(), "{prompt}")?;
    io::stdin().lines().next().ok_or(io::ErrorKind::UnexpectedEof)?
}
