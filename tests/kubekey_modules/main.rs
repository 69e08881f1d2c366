//! KubeKey's modules, against a real sshd, a real registry and `openssl`.

#[path = "../common/mod.rs"]
mod common;
#[path = "../kubekey_replay/replay/mod.rs"]
mod replay;
#[path = "../ssh/server.rs"]
#[allow(dead_code, reason = "the tests of ssh use the rest")]
mod server;

mod certificates;
mod commands;
mod facts;
mod files;
mod http;
mod images;
mod recordings;
mod web_server;

use common::{Outcome, Project};
use serde_json::{Value as Json, json};

const RUN: &str = "run site.yaml -i inventory.yaml";

/// A project whose one host, `a`, is this machine, with no `sudo`.
fn project() -> Project {
    project_with(json!({"connector": {"type": "local"}, "ansible_become": false}))
}

fn project_with(host: Json) -> Project {
    let inventory = json!({
        "apiVersion": "kubekey.kubesphere.io/v1",
        "kind": "Inventory",
        "spec": {"hosts": {"a": host}},
    });
    Project::new(&[("inventory.yaml", &inventory.to_string())])
}

fn write_tasks(project: &Project, tasks: &str) {
    project.write("site.yaml", format!("- hosts: [a]\n  tasks:{tasks}\n"));
}

fn run(project: &Project, tasks: &str) -> Outcome {
    write_tasks(project, tasks);
    project.kkvars(RUN)
}

/// Runs one task, and gives the `stdout`, `stderr` and `error` that it registers.
fn registered(project: &Project, task: &str) -> Json {
    let tasks = format!(
        "
    - {{{task}, register: seen, ignore_errors: true}}
    - {{copy: {{content: '{{{{ .seen | toJson }}}}', dest: seen.json}}, delegate_to: localhost}}"
    );
    write_tasks(project, &tasks);
    project.kkvars(&format!("{RUN} -e ansible_become=false")).success();
    serde_json::from_str(&project.read("seen.json")).unwrap()
}

/// Asserts that a task fails with `words`, and gives all that the run printed.
#[track_caller]
fn fails(project: &Project, task: &str, words: &str) -> String {
    let outcome = run(project, &format!("\n    - {task}"));
    let printed = outcome.stdout + &outcome.stderr;
    assert_eq!(outcome.code, Some(2), "{printed}");
    assert!(printed.contains(words), "no {words:?} in: {printed}");
    printed
}

fn mode(project: &Project, name: &str) -> u32 {
    use std::os::unix::fs::PermissionsExt;
    project.root().join(name).metadata().unwrap().permissions().mode() & 0o7777
}

#[track_caller]
fn openssl(project: &Project, line: &str) -> String {
    let mut command = project.command(common::tool("openssl"));
    Outcome::from(command.args(shlex::split(line).unwrap()).output().unwrap()).success()
}
