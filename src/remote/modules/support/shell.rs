//! Scripts for the host, and the records that they answer in. `library.sh` and `ending.sh` have the
//! functions that they call.

use std::sync::LazyLock;

use crate::error::{Error, Result};
use crate::remote::connection::failure_message;
use crate::remote::{Output, Script, Task};

struct Function {
    name: &'static str,
    /// Without comments or indentation.
    text: String,
}

static LIBRARY: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let mut functions = Vec::new();
    let files = concat!(include_str!("library.sh"), "\n", include_str!("ending.sh"));
    for paragraph in files.split("\n\n") {
        let lines: Vec<_> =
            paragraph.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
        if let Some((name, _)) = lines.first().and_then(|line| line.split_once('(')) {
            functions.push(Function { name, text: lines.join("\n") });
        }
    }
    functions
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

    /// Steps that do nothing, for a change that check mode only reports.
    pub fn placeholder() -> Self {
        Self(":\n".to_owned())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The whole script, with the functions that it needs.
    pub fn script(&self) -> String {
        let mut script = String::new();
        // Each function calls only earlier ones, so one pass from the end finds them all.
        for Function { name, text } in LIBRARY.iter().rev() {
            if script.contains(name) || self.0.contains(name) {
                script.extend([text, "\n"]);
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
    /// The reply of a script all of whose output is the rest.
    pub fn without_records(Output { status, stdout, stderr }: Output) -> Self {
        Self { records: Vec::new(), rest: Some(stdout), status, stderr }
    }

    /// The reply of a script that must succeed.
    pub fn success(self) -> Result<Self> {
        if self.status == 0 {
            return Ok(self);
        }
        // The module's own failure, which `failed_when` may overrule.
        Err(Error::invalid(failure_message(self.status, &self.stderr)))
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
        let mut sections: Vec<Self> = Vec::new();
        for (key, value) in &self.records {
            if key == name {
                sections.push(Self::default());
            }
            if let Some(section) = sections.last_mut() {
                section.records.push((key.clone(), value.clone()));
            }
        }
        sections
    }
}

pub fn unreadable(what: &str) -> Error {
    Error::invalid(format!("the host's tools gave no usable {what}"))
}
