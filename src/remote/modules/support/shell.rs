//! Scripts for the host, and the records that they answer in. `library.sh` has the functions that they call.

use std::fmt;
use std::sync::LazyLock;

use crate::error::{Error, Result};
use crate::remote::{Output, Script, Task};

/// Each function's name and its text, without comments or indentation.
static LIBRARY: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let function = |paragraph: &'static str| {
        let lines: Vec<_> =
            paragraph.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
        Some((lines.first()?.split_once('(')?.0, lines.join("\n")))
    };
    include_str!("library.sh").split("\n\n").filter_map(function).collect()
});

/// Shell commands, in order.
#[derive(Clone, Default)]
pub struct Steps(String);

impl Steps {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a command whose failure ends the script.
    pub fn must(&mut self, command: impl AsRef<str>) -> &mut Self {
        self.0.extend([command.as_ref(), " || exit\n"]);
        self
    }

    /// Adds a command whose status doesn't matter.
    pub fn add(&mut self, command: impl AsRef<str>) -> &mut Self {
        self.0.extend([command.as_ref(), "\n"]);
        self
    }

    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.0.push_str(&other.0);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The whole script, with the functions that it needs.
    pub fn script(&self) -> String {
        let mut script = String::new();
        for (name, function) in LIBRARY.iter().rev() {
            if script.contains(name) || self.0.contains(name) {
                script.extend([function, "\n"]);
            }
        }
        script.extend([&self.0, ":\n"]);
        script
    }

    /// Runs the steps. If one fails, what it printed is the error.
    pub fn run(&self, task: &Task<'_>) -> Result<Reply> {
        self.attempt(task, &[])?.success()
    }

    /// Runs the steps, whatever their status.
    pub fn attempt(&self, task: &Task<'_>, stdin: &[u8]) -> Result<Reply> {
        Ok(task.connection.run(Script::new(&self.script()).stdin(stdin))?.into())
    }
}

impl fmt::Display for Steps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a script answered.
#[derive(Default)]
pub struct Reply {
    records: Vec<(String, Vec<u8>)>,
    /// What followed `k_rest`.
    pub rest: Option<Vec<u8>>,
    pub status: i32,
    pub stderr: Vec<u8>,
}

impl From<Output> for Reply {
    fn from(Output { status, mut stdout, stderr }: Output) -> Self {
        let mut reply = Self { status, stderr, ..Self::default() };
        let mut fields = stdout.split(|byte| *byte == 0);
        let mut read = 0;
        while let (Some(name), Some(value)) = (fields.next(), fields.next()) {
            if name == b"rest" {
                stdout.drain(..read + name.len() + 1);
                reply.rest = Some(stdout);
                break;
            }
            read += name.len() + value.len() + 2;
            reply.records.push((String::from_utf8_lossy(name).into_owned(), value.to_vec()));
        }
        reply
    }
}

impl Reply {
    /// The reply of a script that must succeed.
    pub fn success(self) -> Result<Self> {
        let output =
            Output { status: self.status, stdout: Vec::new(), stderr: self.stderr.clone() };
        output.success().map(|_| self).map_err(|error| Error::invalid(error.message()))
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.records.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_slice())
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.records.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_slice())
    }

    pub fn has(&self, name: &str) -> bool {
        self.bytes(name).is_some()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.bytes(name).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    /// What a command printed, without its last newline.
    pub fn line(&self, name: &str) -> Option<String> {
        self.text(name).map(|text| text.strip_suffix('\n').unwrap_or(&text).to_owned())
    }

    /// The first word that a command printed.
    pub fn word(&self, name: &str) -> Option<String> {
        self.text(name)?.split_whitespace().next().map(str::to_owned)
    }

    /// The runs of records that each start with one called `name`.
    pub fn sections(&self, name: &str) -> Vec<Self> {
        let runs = self.records.chunk_by(|_, (next, _)| next != name);
        let runs = runs.filter(|run| run.first().is_some_and(|(key, _)| key == name));
        runs.map(|run| Self { records: run.to_vec(), ..Self::default() }).collect()
    }
}

pub fn unreadable(what: &str) -> Error {
    Error::invalid(format!("the host's tools gave no usable {what}"))
}
