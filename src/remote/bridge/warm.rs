//! Running a module in a fork of a Python that has already imported what modules share. `warm.py`
//! is that Python.

use crate::error::Result;
use crate::remote::Output;
use crate::remote::transport::{Answer, Shell};

/// As a shell reports a process that `SIGKILL` ended.
const KILLED: i32 = 128 + 9;

/// How to run a module in a fork.
pub(crate) struct Fork {
    /// The script that starts the warm Python.
    pub python: String,
    /// The arguments of `start.py`.
    pub arguments: [String; 2],
}

impl Fork {
    /// `None` if the host's Python can't be kept warm. The module has not run then.
    pub fn run(&self, shell: &Shell<'_>, stdin: &[u8]) -> Result<Option<Output>> {
        let header = serde_json::json!(self.arguments).to_string();
        let request = [header.as_bytes(), b"\n", stdin].concat();
        Ok(match shell.ask_resident(&self.python, &request)? {
            Answer::NotTaken => None,
            Answer::Given(answer) => Some(parse(&answer).unwrap_or_else(|| Output {
                status: KILLED,
                stdout: Vec::new(),
                stderr: b"the Python that started it was killed".to_vec(),
            })),
        })
    }
}

fn parse(answer: &[u8]) -> Option<Output> {
    let (line, rest) = answer.split_at(memchr::memchr(b'\n', answer)? + 1);
    let (status, length) = str::from_utf8(line).ok()?.trim_end().split_once(' ')?;
    let (stdout, stderr) = rest.split_at_checked(length.parse().ok()?)?;
    Some(Output { status: status.parse().ok()?, stdout: stdout.to_vec(), stderr: stderr.to_vec() })
}
