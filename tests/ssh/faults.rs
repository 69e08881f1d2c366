//! Hosts that are down, connections that break, timeouts and Ctrl-C.

use std::io::Write;
use std::process::{Child, Stdio};

use crate::common::case::recap;
use crate::common::{KKVARS, Outcome, Project, tool};
use crate::server::{
    RUN, Server, assert_ends, free_port, processes_with, project, signal, wait_until,
};

/// Notes its run and the pid of the sshd process that serves it, and then waits for the file `go`
/// in a way that `ps` can find.
const LONG_TASK: &str = r#"
    - shell: |
        cd {{ playbook_dir }}; echo run >>runs; pid=$$
        until ps -o comm= -p $pid | grep -q sshd; do pid=$(ps -o ppid= -p $pid | tr -d ' '); done
        echo $pid >pid.new; mv pid.new pid; sh -c 'for i in $(seq 1000); do [ -e go ] || sleep 0.1; done' "$PWD/sleeper"
        for i in 1 2 3 4; do sleep 0.1; echo still here || exit; done; touch finished
    - copy: {dest: '{{ playbook_dir }}/after', content: ''}"#;

fn start_long_task(server: &Server, project: &Project, flags: &str) -> Child {
    let mut command = server.command(project, &format!("{RUN} {flags}"));
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the task runs", || !sleepers(project).is_empty());
    child
}

fn sleepers(project: &Project) -> Vec<String> {
    processes_with(&format!("{}/sleeper", project.root().display()))
}

fn assert_stopped_after_one_run(project: &Project) {
    wait_until("the command is stopped", || sleepers(project).is_empty());
    assert_eq!(project.read("runs"), "run\n");
    assert!(!project.root().join("finished").exists());
    assert!(!project.root().join("after").exists());
}

fn assert_finishes_its_one_run(server: &Server, project: &Project) {
    project.write("go", "");
    wait_until("the command has finished", || project.root().join("finished").exists());
    wait_until("the host has cleaned up", || server.path("tmp").read_dir().unwrap().count() == 0);
    assert_eq!(project.read("runs"), "run\n");
    assert!(!project.root().join("after").exists());
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn an_unreachable_host_leaves_the_others_running() {
    let server = Server::start();
    let tasks = " [{ping: , ignore_unreachable: true}, ping: , ping: ]";
    let outcome =
        server.run(&project(&format!("up\ndown ansible_port={}", free_port()), tasks), "");
    assert_ends(
        &outcome,
        4,
        &["UNREACHABLE!", "Failed to connect to the host via ssh", "Connection refused"],
    );
    let recap = recap(&outcome.stdout);
    assert_eq!(
        [&recap["up"]["ok"], &recap["down"]["unreachable"], &recap["down"]["ignored"]],
        [3, 1, 1]
    );
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_lost_connection_fails_the_host_and_is_not_retried() {
    let server = Server::start();
    let project = project("a ansible_ssh_retries=3", LONG_TASK);
    let child = start_long_task(&server, &project, "");
    signal("KILL", &project.read("pid"));
    assert_ends(&child.wait_with_output().unwrap().into(), 4, &["UNREACHABLE!", "lost"]);
    assert_finishes_its_one_run(&server, &project);
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_killed_run_lets_its_command_finish() {
    let server = Server::start();
    let project = project("a", LONG_TASK);
    let mut child = start_long_task(&server, &project, "");
    child.kill().unwrap();
    child.wait().unwrap();
    let pid_file =
        server.path("tmp").read_dir().unwrap().next().unwrap().unwrap().path().join("pid");
    wait_until("the host has noticed", || pid_file.metadata().unwrap().len() == 0);
    assert_finishes_its_one_run(&server, &project);
}

/// The terminal sends it to ssh too. The first task has another shell, so that the second's joins a
/// connection.
#[test_with::executable(target/tools/bin/sshd, script)]
#[test]
fn ctrl_c_on_a_terminal_stops_the_command() {
    let server = Server::start();
    let tasks = format!("\n    - {{ping: , vars: {{ansible_system_tmpdirs: [/tmp]}}}}{LONG_TASK}");
    let project = project("a", &tasks);
    let line = format!("exec '{KKVARS}' {RUN} --ssh-common-args '{}'", server.ssh_args());
    let mut script = project.command(tool("script"));
    script.args(["-qc", &line, "/dev/null"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = script.spawn().unwrap();
    wait_until("the task runs", || !sleepers(&project).is_empty());
    child.stdin.as_mut().unwrap().write_all(b"\x03").unwrap();
    assert_stopped_after_one_run(&project);
    assert!(Outcome::from(child.wait_with_output().unwrap()).stdout.contains("PLAY RECAP"));
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_silent_connection_fails_the_host() {
    let server = Server::start();
    let project = project("a", LONG_TASK);
    let child = start_long_task(&server, &project, "--ssh-extra-args=-oServerAliveCountMax=1");
    signal("STOP", &project.read("pid"));
    let outcome = child.wait_with_output().unwrap().into();
    signal("KILL", &project.read("pid"));
    assert_ends(&outcome, 4, &["UNREACHABLE!"]);
    assert_finishes_its_one_run(&server, &project);
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_stall_longer_than_the_timeout_fails_no_task() {
    let server = Server::start();
    let stall = "p=$$; until ps -o comm= -p $p | grep -q sshd; do p=$(ps -o ppid= -p $p); done; \
        kill -STOP $p; sleep 4; kill -CONT $p";
    server.run(&project("a", &format!(" [shell: '{stall}']")), "-T 2").success();
}

#[test]
fn a_secret_delegate_stays_secret_in_lower_case() {
    let project = project("a", " [{ping: , delegate_to: '{{ ansible_password }}'}]");
    project.write("host_vars/a.yml", "ansible_password: Hidden-Vault7");
    project.write("ssh", "#!/bin/sh\necho 'Could not resolve hostname hidden-vault7' >&2\n");
    let ssh = project.root().join("ssh");
    std::fs::set_permissions(&ssh, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut kkvars = project.command(crate::common::KKVARS);
    kkvars.args(crate::server::RUN.split(' ')).env("ANSIBLE_SSH_EXECUTABLE", ssh);
    let outcome = Outcome::from(kkvars.output().unwrap());
    assert_ends(&outcome, 4, &["Could not resolve hostname ********"]);
    assert!(!format!("{outcome:?}").to_lowercase().contains("vault7"), "{outcome:?}");
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn ctrl_c_stops_the_command_and_leaves_nothing() {
    let server = Server::start();
    let project = project("a", LONG_TASK);
    let child = start_long_task(&server, &project, "");
    signal("INT", &child.id().to_string());
    let outcome = Outcome::from(child.wait_with_output().unwrap());
    assert!(outcome.code != Some(0) && outcome.stdout.contains("PLAY RECAP"), "{outcome:?}");
    server.assert_nothing_left();
    assert_stopped_after_one_run(&project);
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_task_past_its_timeout_is_stopped_and_the_host_goes_on() {
    let server = Server::start();
    let tasks = "
    - ping:
    - {shell: \"sh -c 'sleep 100; :' {{ playbook_dir }}/sleeper\", timeout: 1, register: slow, ignore_errors: true}
    - {command: echo next, register: next}
    - assert: {that: [slow is failed, slow.timedout.period == 1, next.stdout == 'next']}";
    let project = project("a\nb ansible_connection=local", tasks);
    server.run(&project, "").success();
    assert_eq!(sleepers(&project), Vec::<String>::new());
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn waiting_for_a_connection_ends_when_it_works_or_time_is_up() {
    let server = Server::start();
    let outcome = server.run(
        &project(
            &format!("down ansible_port={}", free_port()),
            " [wait_for_connection: timeout=1]",
        ),
        "",
    );
    assert_ends(&outcome, 2, &["timed out waiting", "Connection refused"]);

    // The server refuses the key until the first attempt has failed.
    let key = server.files.read("key.pub");
    server.files.write("key.pub", "");
    let project = project("a", " [wait_for_connection: timeout=60, ping: ]");
    let mut child = server.command(&project, RUN).stdout(Stdio::null()).spawn().unwrap();
    wait_until("a login fails", || server.files.read("log").contains("[preauth]"));
    server.files.write("key.pub", key);
    assert!(child.wait().unwrap().success());
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn reboot_waits_for_another_boot() {
    let server = Server::start();
    let tasks = "
    - reboot:
        boot_time_command: cat {{ playbook_dir }}/boot
        reboot_command: (sleep 0.5; echo second >{{ playbook_dir }}/boot) >/dev/null 2>&1 &
      register: restart
    - assert: {that: [restart.rebooted, restart is changed, \"lookup('file', 'boot') == 'second'\"]}";
    let project = project("a", tasks);
    project.write("boot", "first");
    server.run(&project, "").success();
}
