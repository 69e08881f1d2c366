//! Where a login's password goes, and where it doesn't.

use serde_json::json;

use crate::common::Outcome;
use crate::server::{
    ADMIN, PASSWORD, PLAIN, RUN, Server, assert_ends, processes_with, project, wait_until,
};

const PASSWORDS_ONLY: &[&str] = &["-oPasswordAuthentication=yes", "-oPubkeyAuthentication=no"];

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn passwords_log_in_and_stay_out_of_arguments_and_files() {
    let server = Server::with_users(PASSWORDS_ONLY);
    let root = server.files.root().display();
    let wait = format!("cd {root}; touch waiting; until [ -f go ]; do sleep 0.05; done");
    let tasks = format!(" [{{shell: '{wait}', become: true}}]");
    let vars = json!({
        "ansible_user": ADMIN, "ansible_password": PASSWORD, "ansible_become_password": PASSWORD,
    });
    let last_word = PASSWORD.rsplit(' ').next().unwrap();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| server.run_with(vars, &tasks));
        wait_until("the task runs", || server.path("waiting").exists() || run.is_finished());
        let processes = processes_with(last_word);
        let mut grep = server.files.command("grep");
        let files = grep.args(["-rlD", "skip", last_word, "."]).output().unwrap();
        server.files.write("go", "");
        run.join().unwrap().success();
        assert_eq!((processes, files.stdout), (vec![], vec![]));
    });
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn a_wrong_password_is_tried_once() {
    let server = Server::with_users(PASSWORDS_ONLY);
    let vars =
        json!({"ansible_user": PLAIN, "ansible_password": "wrong", "ansible_ssh_retries": 3});
    assert_ends(&server.run_with(vars, " [ping: ]"), 4, &["UNREACHABLE!", "Permission denied"]);
    assert_eq!(server.files.read("log").matches("Failed password").count(), 1);
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn the_servers_own_question_for_the_password_is_answered() {
    let options =
        ["-oUsePAM=yes", "-oKbdInteractiveAuthentication=yes", "-oPubkeyAuthentication=no"];
    let server = Server::with_users(&options);
    let vars = json!({"ansible_user": PLAIN, "ansible_password": PASSWORD});
    server.run_with(vars, " [ping: ]").success();
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn a_smart_cards_pin_is_never_sent() {
    let server = Server::with_users(PASSWORDS_ONLY);
    // Even where the user's own arguments allow passwords.
    let vars = json!({
        "ansible_user": PLAIN, "ansible_password": PASSWORD,
        "ansible_ssh_pkcs11_provider": "/missing.so", "ansible_ssh_args": "-oPasswordAuthentication=yes",
    });
    assert_ends(&server.run_with(vars, " [ping: ]"), 4, &["Permission denied"]);
    assert_eq!(server.logins(), 0);
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn a_jump_host_is_not_given_the_hosts_password() {
    let server = Server::with_users(&["-oPasswordAuthentication=yes"]);
    // The jump host has the same address, user and password, so its question looks the same.
    let config = server.files.read("ssh_config") + "Host a keyless\nPubkeyAuthentication no\n";
    server.files.write("ssh_config", config);
    let project = project(&format!("a ansible_user={PLAIN}"), " [ping: ]");
    project.write("host_vars/a.json", json!({"ansible_password": PASSWORD}).to_string());
    let asked = project.root().join("asked");
    project.write("askpass", format!("#!/bin/sh\necho \"$1\" >{}\nexit 1\n", asked.display()));
    let run = |proxy: String| {
        let mut command = server.command(&project, RUN);
        command
            .env("SSH_ASKPASS", project.root().join("askpass"))
            .env("SSH_ASKPASS_REQUIRE", "force");
        Outcome::from(command.env("ANSIBLE_SSH_EXTRA_ARGS", proxy).output().unwrap())
    };

    let command = format!("'-oProxyCommand=ssh {} -W %h:%p {PLAIN}@keyless'", server.ssh_args());
    for proxy in [format!("-J {PLAIN}@keyless"), command] {
        assert_ends(&run(proxy), 4, &["Permission denied"]);
        assert_eq!(server.logins(), 0);
    }
    assert!(project.read("asked").contains("password"), "the user's own askpass was not asked");

    run(format!("-J {PLAIN}@with-key")).success();
    assert_eq!(server.files.read("log").matches("Accepted password").count(), 1);
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn a_delegate_is_given_only_its_own_passwords() {
    let server = Server::with_users(&["-oPasswordAuthentication=yes"]);
    let hosts = format!(
        "a ansible_password=\"{PASSWORD}\" ansible_become_password=\"{PASSWORD}\"\n\
        keyless ansible_user={PLAIN} ansible_ssh_extra_args=-oPubkeyAuthentication=no\n\
        admin ansible_user={ADMIN}"
    );
    let run = |tasks: &str| server.run(&project(&hosts, tasks), "--limit a");
    assert_ends(&run(" [{ping: , delegate_to: keyless}]"), 4, &["Permission denied"]);
    assert_ends(
        &run(" [{ping: , delegate_to: admin, become: true}]"),
        2,
        &["Missing sudo password"],
    );
    assert!(!server.files.read("log").contains("password for"));
}

/// What `ssh` is told when it asks each of `questions` in turn. It is a stand-in that only asks.
fn answers(vars: &str, questions: &[&str]) -> (Vec<String>, Outcome) {
    let project = project(&format!("a ansible_ssh_executable=./ask {vars}"), " [ping: ]");
    project.write("questions", questions.join("\n") + "\n");
    let script = "#!/bin/sh
        while IFS= read -r question; do echo \"$(\"$SSH_ASKPASS\" \"$question\")\"; done <questions >answers
        exit 255";
    project.write("ask", script);
    let outcome = project.kkvars(RUN);
    (project.read("answers").lines().map(str::to_owned).collect(), outcome)
}

#[test]
fn each_secret_answers_only_its_own_question() {
    let questions = [
        "ci@a's password: ",
        "Enter passphrase for key '/home/ci/key': ",
        "Enter PIN for 'card': ",
        "Enter PIN for ED25519-SK key /home/ci/key: ",
        "(ci@a) Enter passphrase for key '/home/ci/key': ",
        "(ci@a) One-time password (OATH) for ci: ",
        "(ci@a) Password: ",
        "(ci@a) Token password: ",
        "Enter ci@a's new password: ",
        "Are you sure you want to continue connecting (yes/no/[fingerprint])? ",
        "(ci@a) Verification code: ",
    ];
    let (told, outcome) =
        answers("ansible_password=made-up ansible_private_key_passphrase=opens", &questions);
    assert_eq!(told, ["made-up", "opens", "", "", "", "", "made-up", "", "", "no", ""]);
    assert_ends(&outcome, 4, &["no answer", "Verification code:"]);

    let told = |vars| answers(&format!("ansible_password=made-up {vars}"), &questions).0;
    assert_eq!(
        told("ansible_ssh_pkcs11_provider=card.so"),
        ["", "", "made-up", "", "", "", "", "", "", "no", ""]
    );
    assert_eq!(
        told("ansible_sshpass_prompt=passphrase"),
        ["", "made-up", "", "", "", "", "", "", "", "no", ""]
    );
    assert_eq!(
        told("ansible_sshpass_prompt=Token"),
        ["", "", "", "", "", "", "", "made-up", "", "no", ""]
    );
}
