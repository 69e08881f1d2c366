//! `become`, with the users of `tests/sshd-with-users`.

use serde_json::json;

use crate::common::{KKVARS, Outcome};
use crate::server::{ADMIN, PASSWORD, PLAIN, RUN, Server, TRUSTED, assert_ends, project};

const WHO: &str = "
    - {command: id -un, register: plain}
    - {command: id -un, register: first, become: true}
    - {command: id -un, register: second, become: true, become_user: nobody}
    - {command: id -un, register: again}
    - assert:
        that:
          - plain.stdout == ansible_user and again.stdout == ansible_user
          - first.stdout == 'root' and second.stdout == 'nobody'";

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn sudo_without_a_password_shares_the_connection() {
    let server = Server::with_users(&[]);
    server.run_with(json!({"ansible_user": TRUSTED}), WHO).success();
    assert_eq!(server.logins(), 1);
    server.assert_nothing_left();
    assert!(!std::fs::read_to_string("/etc/passwd").unwrap().contains(TRUSTED));
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn sudo_takes_a_password_and_names_a_missing_or_wrong_one() {
    let server = Server::with_users(&[]);
    let with = |password: Option<&str>| {
        server.run_with(json!({"ansible_user": ADMIN, "ansible_become_password": password}), WHO)
    };
    with(Some(PASSWORD)).success();
    assert_ends(&with(None), 2, &["Missing sudo password"]);
    assert_ends(&with(Some("wrong")), 2, &["Incorrect sudo password"]);
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn su_works_with_and_without_a_password() {
    let server = Server::with_users(&[]);
    let tasks = format!(
        "
    - {{command: id -un, register: who, become: true, become_method: su, become_user: {ADMIN}}}
    - assert: {{that: who.stdout == '{ADMIN}'}}"
    );
    let with = |password: Option<&str>| {
        server.run_with(json!({"ansible_user": PLAIN, "ansible_become_pass": password}), &tasks)
    };
    with(Some(PASSWORD)).success();
    assert_ends(&with(None), 2, &["Missing su password"]);
    assert_ends(&with(Some("wrong")), 2, &["Incorrect su password"]);

    // Root needs no password. The local host has the user only among the server's files.
    let project = project("a\nb ansible_connection=local", &tasks);
    let mut kkvars = project.command("nsenter");
    kkvars.arg(format!("--mount=/proc/{}/ns/mnt", server.pid()));
    kkvars.arg(format!("--wdns={}", project.root().display()));
    kkvars.arg(KKVARS).args(RUN.split(' ')).env("ANSIBLE_SSH_COMMON_ARGS", server.ssh_args());
    Outcome::from(kkvars.output().unwrap()).success();
}

/// Runs a task through a stand-in for `method` that asks `question`. Returns what it was told.
fn answer_to(method: &str, question: &str, more_vars: &str) -> (String, Outcome) {
    let host = format!(
        "a ansible_connection=local ansible_become_password=made-up ansible_timeout=1 {more_vars}"
    );
    let tasks = format!(
        " [{{ping: , become: true, become_user: other, become_method: {method}, become_exe: ./ask}}]"
    );
    let project = project(&host, &tasks);
    project.write("told", "");
    project.write("ask", format!("#!/bin/sh\nprintf '{question}'\nhead -n 1 >told\nexit 1\n"));
    let outcome = project.kkvars(RUN);
    (project.read("told"), outcome)
}

#[test]
fn su_is_given_the_password_in_the_hosts_language() {
    for question in ["Password: ", "Mot de passe : ", "密码：", "[sudo] password for ci: "] {
        assert_eq!(answer_to("su", question, "").0, "made-up\n", "{question}");
    }
    assert_eq!(answer_to("su", "Sesame: ", "ansible_su_prompt_l10n=Sesame").0, "made-up\n");
    assert_eq!(answer_to("su", "Password: ", "ansible_su_prompt_l10n=Sesame").0, "");
}

#[test]
fn no_other_question_is_given_the_become_password() {
    let questions = [
        ("su", "Verification code:"),
        ("su", "New password:"),
        ("sudo", "Verification code:"),
        ("sudo", "Database password:"),
    ];
    std::thread::scope(|scope| {
        for (method, question) in questions {
            scope.spawn(move || {
                let (told, outcome) = answer_to(method, &format!("{question} "), "");
                assert_eq!(told, "", "{method}: {question}");
                assert_ends(&outcome, 4, &["Timed out waiting", question]);
            });
        }
    });
}
