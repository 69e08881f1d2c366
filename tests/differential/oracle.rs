//! Asks Ansible, and remembers what it said.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use tempfile::TempDir;

use crate::folder;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// As Python's `repr` writes it.
    Value(String),
    Error(String),
    /// Ansible ran out of time or memory.
    Exhausted(String),
}

/// Ansible's answer to each template. With `cache`, only those that the file lacks are asked.
pub fn answers(python: &Path, templates: &[String], cache: Option<&Path>) -> Vec<Answer> {
    let mut setting = DefaultHasher::new();
    ["oracle.py", "project/variables.yml"]
        .map(|file| fs::read(folder().join(file)).unwrap())
        .hash(&mut setting);
    python.file_name().hash(&mut setting);
    let cache = cache.map(|cache| cache.join(format!("answers-{:x}.jsonl", setting.finish())));
    let remembered =
        cache.as_ref().and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
    let mut known: HashMap<String, Answer> =
        remembered.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let new: Vec<_> = templates.iter().filter(|template| !known.contains_key(*template)).collect();
    let printed = ask(python, &new);
    assert_eq!(printed.lines().count(), new.len());
    let mut learnt = String::new();
    for (template, line) in new.into_iter().zip(printed.lines()) {
        learnt.push_str(&format!("[{}, {line}]\n", serde_json::json!(template)));
        known.insert(template.clone(), serde_json::from_str(line).unwrap());
    }
    if let Some(file) = cache {
        File::options()
            .create(true)
            .append(true)
            .open(file)
            .unwrap()
            .write_all(learnt.as_bytes())
            .unwrap();
    }
    templates.iter().map(|template| known[template].clone()).collect()
}

fn ask(python: &Path, templates: &[&String]) -> String {
    let mut questions = tempfile::tempfile().unwrap();
    let lines: String =
        templates.iter().map(|template| format!("{}\n", serde_json::json!(template))).collect();
    questions.write_all(lines.as_bytes()).unwrap();
    questions.rewind().unwrap();
    let home = TempDir::new().unwrap();
    let mut command = Command::new(python);
    command.arg(folder().join("oracle.py")).current_dir(folder().join("project")).stdin(questions);
    let output =
        command.env("ANSIBLE_HOME", home.path()).env("PYTHONHASHSEED", "0").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
