//! The copy of a run's output that `log_path` asks for.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use kkvars::loader::settings::Config;
use kkvars::run::Event;

use super::text::Printer;
use crate::cli::output::harmless;

pub struct Log {
    file: File,
    /// Its own, since the log is text whatever the terminal gets.
    printer: Printer,
    user: String,
}

impl Log {
    pub fn open(path: &Path, verbosity: u8, config: &Config) -> io::Result<Self> {
        Ok(Self {
            file: OpenOptions::new().create(true).append(true).open(path)?,
            printer: Printer::new(verbosity, config),
            user: whoami::username().unwrap_or_default(),
        })
    }

    /// Appends one entry in Ansible's layout. Other runs may share the file, so it is one write.
    pub fn record(&mut self, event: Event<'_>) -> io::Result<()> {
        let (level, text) = match event {
            Event::Warning(warning) => ("WARNING", harmless(&warning.to_string()).into_owned()),
            _ => ("INFO", anstream::adapter::strip_str(&self.printer.lines(event)).to_string()),
        };
        if text.trim().is_empty() {
            return Ok(());
        }
        let time = chrono::Local::now().format("%Y-%m-%d %H:%M:%S,%3f");
        let (process, user, text) = (std::process::id(), &self.user, text.trim());
        let entry = format!("{time} p={process} u={user} n=ansible {level}| {text}\n");
        self.file.write_all(entry.as_bytes())
    }
}
