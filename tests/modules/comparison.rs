//! Runs a list of tasks, and reduces what happened to what doesn't depend on the machine, the user
//! or the moment.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::common::{KKVARS, Outcome, Project, checkout, tool};

/// Only their presence is compared.
const VARYING: &str = "start end delta uid gid owner group pw_name gr_name inode dev atime mtime ctime blocks \
    block_size version attributes attr_flags mimetype charset extract_results after_header";

/// The words of a message are kkvars's own, but these of a failure are Ansible's.
const OF_A_FAILURE: &[&str] = &["failed", "changed", "rc", "exit_status"];

static BACKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\.\d+\.\d{4}-\d\d-\d\d@\d\d:\d\d:\d\d~").unwrap());

pub struct Runner {
    command: Vec<OsString>,
    path: Option<PathBuf>,
}

impl Runner {
    pub fn kkvars() -> Self {
        // As for Ansible, so that neither reports the Python that it discovered.
        let python = "-eansible_python_interpreter=python3";
        Self { command: vec![KKVARS.into(), "run".into(), python.into()], path: None }
    }

    pub fn ansible() -> Self {
        let python = format!("-eansible_python_interpreter={}", tool("ansible-python").display());
        Self { command: vec![tool("ansible-playbook").into(), python.into()], path: None }
    }

    /// With only the programs in `folder`.
    pub fn with_path(self, folder: &Path) -> Self {
        Self { path: Some(folder.to_owned()), ..self }
    }
}

/// Each task's result, and then each file.
pub fn observe(name: &str, runner: &Runner) -> Vec<Value> {
    let (project, scratch) = (Project::new(&[]), Project::new(&[]));
    let root = project.root().to_str().unwrap();
    let list =
        fs::read_to_string(checkout().join(format!("tests/modules/tasks/{name}.yml"))).unwrap();
    let tasks: Vec<Value> = serde_yaml::from_str(&list.replace("ROOT", root)).unwrap();
    let mut steps = tasks.clone();
    for (index, task) in steps.iter_mut().enumerate() {
        task["register"] = format!("r{index}").into();
    }
    let all: Vec<_> = (0..tasks.len()).map(|index| format!("r{index}")).collect();
    let content = format!("{{{{ [{}] | to_json }}}}", all.join(", "));
    steps.push(json!({"copy": {"dest": scratch.root().join("results"), "content": content}, "diff": false}));
    let play =
        json!([{"hosts": "all", "gather_facts": false, "ignore_errors": true, "tasks": steps}]);
    project.write("site.yml", play.to_string());

    let mut command = project.command("/bin/sh");
    command.args(["-c", "umask 022; exec \"$@\"", "sh"]).args(&runner.command);
    command.args(["site.yml", "-i", "n1,", "-c", "local", "--diff"]).env("ANSIBLE_PIPELINING", "1");
    command.envs(["ANSIBLE_HOME", "ANSIBLE_REMOTE_TEMP"].map(|name| (name, scratch.root())));
    command.envs(runner.path.iter().map(|folder| ("PATH", folder)));
    Outcome::from(command.output().unwrap()).success();

    let results: Vec<Value> = serde_json::from_str(&scratch.read("results")).unwrap();
    let results = tasks.iter().zip(results).map(|(task, result)| essentials(task, result));
    let portable = |row: Value| {
        serde_json::from_str(&BACKUP.replace_all(&row.to_string().replace(root, "ROOT"), ".BACKUP"))
            .unwrap()
    };
    results.chain(files(project.root())).map(portable).collect()
}

fn essentials(task: &Value, mut result: Value) -> Value {
    let is = |key: &str| result[key] == true;
    let (failed, skipped, ran) = (is("failed"), is("skipped"), result["start"].is_string());
    let uses = |module: &str| task.get(module).is_some();
    result.as_object_mut().unwrap().retain(|key, _| match key.as_str() {
        "exception" | "warnings" | "deprecations" => false,
        "failed" => failed,
        key if failed && !ran => OF_A_FAILURE.contains(&key),
        "msg" => !skipped && !uses("fetch"),
        // Ansible names a temporary file.
        "src" => uses("file"),
        // This differs from machine to machine, and has a case of its own.
        "ansible_facts" => false,
        _ => true,
    });
    steady(&mut result);
    result
}

fn steady(value: &mut Value) {
    if let Some(map) = value.as_object_mut() {
        let has_no_own_size =
            ["isdir", "islnk"].iter().any(|key| map.get(*key) == Some(&true.into()))
                || map.get("state").is_some_and(|state| state == "directory" || state == "link");
        for (key, item) in map {
            if VARYING.split(' ').any(|varying| varying == key)
                || has_no_own_size && (key == "size" || key == "nlink")
            {
                *item = "...".into();
            }
            steady(item);
            if let ("files" | "directories", Some(items)) = (key.as_str(), item.as_array_mut()) {
                items.sort_by_key(|item| item.get("path").unwrap_or(item).to_string());
            }
        }
    }
    for item in value.as_array_mut().into_iter().flatten() {
        steady(item);
    }
}

fn files(root: &Path) -> impl Iterator<Item = Value> {
    let entries = walkdir::WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    entries
        .filter_entry(|entry| entry.file_name() != "site.yml" && entry.file_name() != ".ansible")
        .map(|entry| describe(entry.unwrap().path()))
}

fn describe(path: &Path) -> Value {
    // An archive holds the times and owners of its members.
    let is_archive =
        path.extension().is_some_and(|end| end == "tgz" || end == "tar" || end == "zip");
    let metadata = path.symlink_metadata().unwrap();
    let mode = metadata.permissions().mode();
    let mut content = None;
    if metadata.is_file() && mode & 0o400 != 0 && !is_archive {
        content = Some(fs::read(path).unwrap().escape_ascii().to_string());
    }
    json!([path, format!("{mode:o}"), content, fs::read_link(path).ok()])
}

#[track_caller]
pub fn assert_same(name: &str, ansible: &[Value], ours: &[Value]) {
    let rows = ansible.iter().zip(ours).enumerate().filter(|(_, (theirs, ours))| theirs != ours);
    let differences: String = rows
        .map(|(row, (theirs, ours))| {
            format!("{name} {row}\n  ansible {theirs}\n  kkvars  {ours}\n")
        })
        .collect();
    assert!(differences.is_empty(), "{differences}");
    assert_eq!(ansible.len(), ours.len(), "{name} left another number of files");
}
