//! Recorded cases: a small project, one command and the right answer. See `tests/cases/README.md`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{KKVARS, Outcome, Project, checkout};

pub struct Case {
    pub folder: String,
    pub name: String,
    pub header: HashMap<String, String>,
    pub files: Vec<(String, String)>,
    pub expected: Vec<(String, String)>,
}

impl Case {
    /// Every case in the folders of `tests/cases` that a glob names.
    pub fn all(folder: &str) -> Vec<Self> {
        let files = glob::glob(
            checkout().join("tests/cases").join(folder).join("*.case").to_str().unwrap(),
        );
        let cases: Vec<_> = files.unwrap().map(|file| Self::load(&file.unwrap())).collect();
        assert!(!cases.is_empty(), "no cases in {folder}");
        cases
    }

    fn load(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        static MARKER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^-- (.+) --\n").unwrap());
        let mut bodies = MARKER.split(&text);
        let header = bodies.next().unwrap().lines().filter_map(|line| line.split_once(": "));
        let mut case = Self {
            folder: path.parent().unwrap().file_name().unwrap().to_string_lossy().into_owned(),
            name: path.file_stem().unwrap().to_string_lossy().into_owned(),
            header: header.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            files: Vec::new(),
            expected: Vec::new(),
        };
        for (title, body) in MARKER.captures_iter(&text).zip(bodies) {
            let (name, body) = match title[1].strip_suffix(" (json string)") {
                Some(name) => (name, serde_json::from_str(body).unwrap()),
                None => (&title[1], body.to_owned()),
            };
            match name.strip_prefix("expected/") {
                Some(section) => case.expected.push((section.to_owned(), body)),
                None => case.files.push((name.to_owned(), body)),
            }
        }
        case
    }

    pub fn unpack(&self) -> Project {
        let project = Project::new(&[]);
        for (name, text) in &self.files {
            project.write(name, text);
        }
        project
    }

    /// Runs the case's command in `project`, with more arguments after its own.
    pub fn run(&self, project: &Project, more: &[&str]) -> Outcome {
        let words =
            |header| shlex::split(self.header.get(header).map_or("", String::as_str)).unwrap();
        let mut command = project.command(KKVARS);
        command.envs(words("env").iter().filter_map(|pair| pair.split_once('=')));
        command.args(words("run")).args(more).output().unwrap().into()
    }

    /// How `outcome` differs from the recorded answer.
    pub fn mismatches(&self, project: &Project, outcome: &Outcome) -> Vec<String> {
        let code = self.header.get("exit").map_or(0, |code| code.parse().unwrap());
        if outcome.code != Some(code) {
            return vec![format!("{}: expected exit {code}, got {outcome:?}", self.name)];
        }
        let printed = format!("{}{}", outcome.stdout, outcome.stderr);
        let parse = |text: &str| {
            serde_json::from_str::<Value>(text).unwrap_or_else(|_| json!(["not JSON", text]))
        };
        let holds = |section: &str, want: &str| match section {
            "json" => parse(&outcome.stdout) == parse(want),
            "keys" => {
                let got = parse(&outcome.stdout);
                parse(want)
                    .as_object()
                    .unwrap()
                    .iter()
                    .all(|(key, value)| got.get(key) == Some(value))
            }
            "text" => outcome.stdout == want,
            "mentions" => want.lines().all(|words| printed.contains(words)),
            "never" => !want.lines().any(|words| printed.contains(words)),
            "recap" => recap(&outcome.stdout) == parse(want),
            "absent" => !want.lines().any(|file| project.root().join(file).exists()),
            file => fs::read_to_string(project.root().join(file.strip_prefix("file/").unwrap()))
                .is_ok_and(|got| got == want),
        };
        let failed = self.expected.iter().filter(|(section, want)| !holds(section, want));
        failed
            .map(|(section, want)| {
                format!("{}: expected/{section}\n{want}\nbut got\n{printed}", self.name)
            })
            .collect()
    }
}

/// The counts in a run's `PLAY RECAP`, by host.
pub fn recap(stdout: &str) -> Value {
    let rows = stdout.rsplit("PLAY RECAP").next().unwrap();
    let row = Regex::new(r"(?m)^(\S+)\s*:\s*((?:\w+=\d+\s*)+)$").unwrap();
    let counts = |text: &str| -> Value {
        let pairs = text.split_whitespace().filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, count)| (name, count.parse::<u64>().unwrap())).collect()
    };
    row.captures_iter(rows).map(|row| (row[1].to_owned(), counts(&row[2]))).collect()
}
