//! Throwaway projects, and the real tools that the tests compare with.

#![allow(dead_code, reason = "each test program uses only some of these")]

pub mod case;
pub mod hostile;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use tempfile::TempDir;

pub const KKVARS: &str = env!("CARGO_BIN_EXE_kkvars");

/// The root of this checkout.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A program from `target/tools/bin` or the PATH. A test that needs one names it in
/// `#[test_with::executable(..)]`, and is then reported as ignored where it is missing.
pub fn tool(name: &str) -> PathBuf {
    which::which_in(name, Some(search_path()), checkout())
        .unwrap_or_else(|_| panic!("{name} is not installed; tests/run installs it"))
}

pub fn is_installed(name: &str) -> bool {
    which::which_in(name, Some(search_path()), checkout()).is_ok()
}

fn search_path() -> std::ffi::OsString {
    let mut path = checkout().join("target/tools/bin:").into_os_string();
    path.push(env::var_os("PATH").unwrap_or_default());
    path.push(":/usr/sbin");
    path
}

/// A folder of files that is deleted at the end of the test.
pub struct Project(TempDir);

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        for (name, text) in files {
            project.write(name, text);
        }
        project
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file. One that starts with `#!` is executable.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let file = self.root().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, &content).unwrap();
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root().join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// A command that runs in the project, with a clean environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root()).stdin(Stdio::null()).env_clear();
        command
            .env("PATH", search_path())
            .env("HOME", self.root())
            .env("LANG", "C.UTF-8")
            .env("TZ", "UTC");
        command
    }

    /// Runs kkvars with a command line that is split as a shell would split it.
    pub fn kkvars(&self, line: &str) -> Outcome {
        self.command(KKVARS).args(shlex::split(line).unwrap()).output().unwrap().into()
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Outcome {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.success()).unwrap()
    }

    /// Asserts exit 1 and a message that holds each of `words`, and returns the message.
    #[track_caller]
    pub fn fails_with(self, words: &[&str]) -> String {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in: {}", self.stderr);
        }
        self.stderr
    }
}
