//! A headless Neovim that is set up with the manual's lines.
//!
//! A place is a file and a piece of one of its lines, in which `¦` stands for the cursor.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::{KKVARS, Project, checkout, tool};

pub struct Neovim {
    process: Child,
    answers: BufReader<ChildStdout>,
    _home: TempDir,
}

/// The first block of the editor's page that is in this language.
pub fn block_of_manual(language: &str) -> String {
    let page = std::fs::read_to_string(checkout().join("docs/editor.md")).unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("\n```").unwrap().0.to_owned()
}

impl Neovim {
    pub fn start(project: &Project) -> Self {
        let home = TempDir::new().unwrap();
        let init = home.path().join("init.lua");
        std::fs::write(&init, block_of_manual("lua")).unwrap();
        let mut command = project.command(tool("nvim"));
        let (_, path) = command.get_envs().find(|(name, _)| *name == "PATH").unwrap();
        let folder = Path::new(KKVARS).parent().unwrap();
        let path = format!("{}:{}", folder.display(), path.unwrap().display());
        command.env("PATH", path).env("HOME", home.path());
        command.args(["--headless", "-i", "NONE", "-u"]).arg(init);
        command.arg("-l").arg(checkout().join("tests/editor/driver.lua"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        Self { process, answers, _home: home }
    }

    #[track_caller]
    fn ask<T: DeserializeOwned>(&mut self, step: Value) -> T {
        writeln!(self.process.stdin.as_ref().unwrap(), "{step}").unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).unwrap_or_else(|_| panic!("{step} gave {answer:?}"))
    }

    pub fn set(&mut self, settings: Value) {
        self.ask(json!({"action": "settings", "settings": settings}))
    }

    pub fn open(&mut self, file: &str) {
        self.ask(json!({"action": "open", "file": file}))
    }

    /// Changes a line, and doesn't save.
    pub fn replace(&mut self, file: &str, line: usize, text: &str) {
        self.ask(json!({"action": "replace", "file": file, "line": line, "text": text}))
    }

    /// Its text, without the fence.
    pub fn hover(&mut self, file: &str, at: &str) -> String {
        let text: String = self.ask(json!({"action": "hover", "file": file, "at": at}));
        text.trim_start_matches("```yaml\n").trim_end_matches("\n```").to_owned()
    }

    /// The answer to `definition`, `references` or `completion`.
    pub fn list(&mut self, action: &str, file: &str, at: &str) -> Vec<String> {
        self.ask(json!({"action": action, "file": file, "at": at}))
    }

    pub fn symbols(&mut self, query: &str) -> Vec<String> {
        self.ask(json!({"action": "symbols", "query": query}))
    }

    /// Renames and saves, or gives the refusal.
    pub fn rename(&mut self, file: &str, at: &str, name: &str) -> Option<String> {
        self.ask(json!({"action": "rename", "file": file, "at": at, "name": name}))
    }

    /// Waits until these are all that the editor shows, each with the text that it marks.
    #[track_caller]
    pub fn expect_findings(&mut self, expected: &[&str]) {
        let found: Vec<String> = self.ask(json!({"action": "findings", "expected": expected}));
        assert_eq!(found, expected);
    }

    pub fn messages(&mut self) -> String {
        self.ask::<Vec<String>>(json!({"action": "messages"})).join("\n")
    }
}

impl Drop for Neovim {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
