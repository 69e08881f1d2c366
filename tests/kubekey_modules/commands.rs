//! `command`, and how a host is reached.

use serde_json::json;

use crate::common::Outcome;
use crate::server::{ADMIN, PASSWORD, Server};
use crate::{RUN, fails, project, project_with, registered, run, write_tasks};

#[test]
fn a_local_command_runs_in_bash_and_keeps_its_streams_apart() {
    let script = r#"command: '[[ -f site.yaml ]] && echo " out"; cat; echo err >&2; exit 3'"#;
    let seen = registered(&project(), script);
    assert_eq!(seen["stdout"], " out");
    assert_eq!(seen["stderr"].as_str().unwrap().trim_end(), "err");
    assert_eq!(seen["error"], "exit status 3");
}

#[test]
fn a_script_may_be_longer_than_an_argument() {
    let seen = registered(&project(), r#"command: 'printf %s {{ repeat 200000 "x" }} | wc -c'"#);
    assert_eq!(seen["stdout"], "200000");
}

#[test]
fn what_a_command_with_a_secret_prints_is_hidden() {
    let host = json!({"connector": {"type": "local", "private_key_content": "made-up-7f3a"},
        "ansible_become": false});
    let task = "command: 'echo {{ .connector.private_key_content }}; false'";
    assert!(!fails(&project_with(host), task, "exit status 1").contains("made-up-7f3a"));
}

#[test]
fn a_host_with_an_address_of_the_controller_is_local() {
    let host = json!({"connector": {"host": "127.0.0.1"}, "ansible_become": false,
        "ansible_ssh_executable": "false"});
    let project = project_with(host);
    run(&project, "\n    - command: echo here > proof").success();
    assert_eq!(project.read("proof"), "here\n");
}

#[test]
fn a_kubernetes_connector_gives_a_local_command_its_kubeconfig() {
    let connector = json!({"type": "kubernetes", "kubeconfig": "kind: Config"});
    let project = project_with(json!({"connector": connector, "work_dir": "work"}));
    run(&project, "\n    - command: cp \"$KUBECONFIG\" seen").success();
    assert_eq!(project.read("work/kubernetes/a/seen"), "kind: Config");
}

#[test]
fn check_mode_runs_nothing() {
    let project = project();
    write_tasks(&project, "\n    - command: touch proof");
    assert_ne!(project.kkvars(&format!("{RUN} --check")).code, Some(0));
    assert!(!project.root().join("proof").exists());
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn over_ssh_all_goes_through_sudo_and_one_stream() {
    let server = Server::with_users(&[]);
    let connector = json!({"type": "ssh", "user": ADMIN, "password": PASSWORD});
    let project = project_with(json!({"connector": connector}));
    let tasks = r#"
    - {command: 'echo; echo "$(id -un) $SUDO_USER"; echo late >&2; echo', register: seen}
    - copy: {content: '{{ .seen.stdout }}|{{ .seen.stderr }}', dest: FAR/note, mode: 0600}
    - command: stat -c '|%U %a' FAR/note >> FAR/note
    - fetch: {src: FAR/note, dest: back/note}"#;
    write_tasks(&project, &tasks.replace("FAR", server.path("far").to_str().unwrap()));
    Outcome::from(server.command(&project, RUN).output().unwrap()).success();
    assert_eq!(project.read("back/note"), format!("root {ADMIN}\nlate||{ADMIN} 600\n"));
    server.assert_nothing_left();
}
