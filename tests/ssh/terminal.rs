//! `raw` and `script`, which run on a terminal that the server makes.

use serde_json::json;

use crate::server::{
    ADMIN, PASSWORD, PLAIN, Server, TRUSTED, assert_ends, processes_with, project, wait_until,
};

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn raw_and_script_run_on_a_terminal() {
    // The login shell's rc file may print something before the output of raw.
    let tasks = r#"
    - {raw: 'echo out; echo err >&2', register: raw}
    - {script: both, register: script}
    - {script: both, register: apart, vars: {ansible_ssh_use_tty: false}}
    - {raw: 'test "$0" = "$SHELL" && test -t 0 && test -t 1 && : </dev/tty'}
    - {script: "asks 'a b' c", register: asked, failed_when: asked.rc != 3}
    - {script: asks, register: piped, failed_when: piped.rc != 1, vars: {ansible_ssh_use_tty: false}}
    - {script: asks $WORD, register: given, failed_when: false, environment: {WORD: hello}}
    - {shell: 'find "$TMPDIR" -name asks -o -name both', register: left}
    - assert:
        that:
          - raw.stdout.endswith(joined) and script.stdout == joined
          - script.stderr == closed and left.stdout == ''
          - asked.stdout_lines == ['a b'] and given.stdout_lines == ['hello']
          - apart.stdout_lines == ['out'] and apart.stderr_lines == ['err']
      vars: {joined: "out\r\nerr\r\n", closed: "Shared connection to 127.0.0.1 closed.\r\n"}"#;
    let project = project("a", tasks);
    project.write("both", "#!/bin/sh\necho out\necho err >&2\n");
    project.write("asks", "#!/bin/sh\ntest -t 1 || exit 1\necho \"$1\"\nexit 3\n");
    let server = Server::start();
    server.run(&project, "").success();
    assert_eq!(server.logins(), 1);
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_long_command_with_control_characters_arrives_whole() {
    let text = "é\u{3}\u{4}\u{13}\u{7f} \r\n\n~.%s\\".repeat(3000);
    let tasks = r#"
    - {raw: "printf %s {{ text | quote }} | sha1sum", register: sum}
    - assert: {that: text | checksum in sum.stdout}"#;
    Server::start().run_with(json!({"text": text}), tasks).success();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_server_that_gives_no_terminal_keeps_the_outputs_apart() {
    let tasks = "
    - {raw: 'echo out; echo err >&2', args: {executable: /bin/sh}, register: raw}
    - assert: {that: raw.stdout.strip() == 'out' and raw.stderr.strip() == 'err'}";
    Server::with_options(&["-oPermitTTY=no"]).run_with(json!({}), tasks).success();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn what_ssh_reports_as_255_is_unreachable() {
    let server = Server::start();
    for command in ["exit 255", "kill -TERM $$"] {
        for has_terminal in [true, false] {
            let vars = json!({"ansible_ssh_use_tty": has_terminal});
            let outcome = server.run_with(vars, &format!(" [raw: {command}]"));
            assert_ends(&outcome, 4, &["UNREACHABLE!", "255"]);
        }
    }
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_timeout_ends_a_command_that_ignores_hanging_up() {
    let server = Server::start();
    let sleep = format!("sleep 300.{}", server.port);
    let tasks = format!(" [{{raw: \"trap '' HUP; {sleep}; {sleep}\", timeout: 3}}]");
    assert_ends(&server.run_with(json!({}), &tasks), 2, &["Timed out"]);
    wait_until("the command has ended", || processes_with(&sleep).is_empty());
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn become_works_on_the_terminal_and_its_password_is_not_output() {
    let server = Server::with_users(&[]);
    let tasks = format!(
        r#"
    - {{raw: 'test -t 0 && id -un', register: who, become: true, become_user: {TRUSTED}}}
    - assert: {{that: who.stdout == line}}
      vars: {{line: "{TRUSTED}\r\n"}}"#
    );
    let run = |user: &str, method: &str| {
        let vars = json!({
            "ansible_user": user, "ansible_become_method": method, "ansible_become_pass": PASSWORD,
        });
        server.run_with(vars, &tasks).success();
    };
    run(ADMIN, "sudo");
    run(PLAIN, "su");
    // Now sudo puts a terminal of its own in between.
    let own_terminal = " [{raw: echo Defaults use_pty >>/etc/sudoers, become: true}]";
    server.run_with(json!({"ansible_user": TRUSTED}), own_terminal).success();
    run(ADMIN, "sudo");
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn the_next_task_sees_what_raw_changed() {
    let tasks = format!(
        "
    - {{raw: 'echo boxes:x:64123:{TRUSTED} | sudo tee -a /etc/group'}}
    - {{command: id -Gn, register: after}}
    - assert: {{that: \"'boxes' in after.stdout\"}}"
    );
    Server::with_users(&[]).run_with(json!({"ansible_user": TRUSTED}), &tasks).success();
}
