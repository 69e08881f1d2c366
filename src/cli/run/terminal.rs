//! The console of a run: standard output, and the person at the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use kkvars::loader::settings::Config;
use kkvars::run::{Console, Event, Options};
use parking_lot::Mutex;

use super::json;
use super::text::Printer;
use crate::cli::output;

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
    cancelled: Arc<AtomicBool>,
}

impl Terminal {
    pub fn new(format: Format, options: &Options, config: &Config) -> Self {
        Self {
            format,
            printer: Mutex::new(Printer::new(options.verbosity, config)),
            cancelled: options.cancelled.clone(),
        }
    }

    pub fn saved(&self, revision: Option<u64>) {
        match (self.format, revision) {
            (Format::Json, _) => print(&json::saved(revision)),
            (Format::Text, Some(revision)) => print(&format!("Saved as revision {revision}.\n")),
            (Format::Text, None) => print("Nothing new to save.\n"),
        }
    }
}

/// Hosts must not be left half done because nobody reads the output any more.
fn print(text: &str) {
    let _closed = anstream::stdout().lock().write_all(text.as_bytes());
}

impl Console for Terminal {
    fn show(&self, event: Event<'_>) {
        let mut printer = self.printer.lock();
        if let Event::Warning(warning) = event {
            return output::warn(warning);
        }
        match self.format {
            Format::Json => print(&json::line(event).unwrap_or_default()),
            Format::Text => {
                print(&printer.lines(event));
                if let Some(error) = printer.new_error(event) {
                    output::report(&error.into());
                }
            }
        }
    }

    fn ask(&self, prompt: &str, echo: bool) -> Option<String> {
        io::stdin().is_terminal().then_some(())?;
        let (sender, answer) = mpsc::channel();
        let prompt = prompt.to_owned();
        let read = move || {
            if !echo {
                return rpassword::prompt_password(prompt).ok();
            }
            write!(io::stderr(), "{prompt}").ok()?;
            io::stdin().lines().next()?.ok()
        };
        // A read from the terminal outlasts Ctrl-C, so another thread makes it.
        std::thread::Builder::new().spawn(move || sender.send(read())).ok()?;
        while !self.cancelled.load(Ordering::Relaxed) {
            match answer.recv_timeout(Duration::from_millis(50)) {
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                answer => return answer.ok().flatten(),
            }
        }
        None
    }
}
