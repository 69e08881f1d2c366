//! Logging in, and what travels over the connection.

use std::fs;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::common::case::Case;
use crate::common::{Outcome, Project};
use crate::server::{RUN, Server, assert_ends, project, signal};

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn the_run_cases_pass_over_ssh() {
    let server = Server::start();
    let check = |mut case: Case| {
        for (_, text) in case.files.iter_mut().filter(|(name, _)| name.starts_with("hosts.")) {
            *text = text.replace("connection=local", "connection=ssh");
        }
        let project = case.unpack();
        let outcome = case.run(&project, &[&format!("--ssh-common-args={}", server.ssh_args())]);
        case.mismatches(&project, &outcome)
    };
    let mut cases = Case::all("run");
    cases.retain(|case| case.header.get("run").is_some_and(|line| line.starts_with("run ")));
    // Over ssh, `raw` and `script` get a terminal's output, as in Ansible. They have their own test.
    cases.retain(|case| case.name != "module-raw-and-script");
    let mismatches: Vec<_> = cases.into_par_iter().flat_map(check).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
    assert!(server.logins() > 50);
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn each_host_has_one_login_and_one_shell() {
    let server = Server::start();
    let tasks = r#"
    - {shell: 'ls "$TMPDIR"', register: first}
    - {command: 'true', loop: [1, 2, 3]}
    - {shell: 'ls "$TMPDIR"', register: last}
    - assert: {that: [last.stdout_lines | length == 2, first.stdout_lines is subset(last.stdout_lines)]}"#;
    server.run(&project("a\nb", tasks), "").success();
    assert_eq!(server.logins(), 2);
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_task_may_empty_the_temporary_folder() {
    let server = Server::start();
    let tasks = format!(" [shell: 'rm -r {}/*', ping: ]", server.path("tmp").display());
    server.run(&project("a", &tasks), "").success();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn resetting_the_connection_logs_in_again() {
    let server = Server::start();
    server.run(&project("a", " [ping: , meta: reset_connection, ping: ]"), "").success();
    assert_eq!(server.logins(), 2);
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn binary_files_arrive_whole_both_ways() {
    let server = Server::start();
    let tasks = "
    - copy: {src: '{{ item }}', dest: '{{ playbook_dir }}/{{ item }}.there'}
      loop: &files [empty, small, edge, large]
    - fetch: {src: '{{ playbook_dir }}/{{ item }}.there', dest: '{{ item }}.back', flat: true}
      loop: *files";
    let project = project("a", tasks);
    let files = [("empty", 0), ("small", 16 << 10), ("edge", (16 << 10) + 1), ("large", 3 << 20)]
        .map(|(name, size)| {
            let mut bytes = vec![0; size];
            StdRng::seed_from_u64(7).fill_bytes(&mut bytes);
            project.write(name, &bytes);
            (name, bytes)
        });
    server.run(&project, "").success();
    for (name, bytes) in files {
        assert!(fs::read(project.root().join(format!("{name}.back"))).unwrap() == bytes, "{name}");
    }
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn output_is_exact_and_a_daemon_neither_hangs_nor_pollutes_it() {
    let server = Server::start();
    let tasks = r#"
    - shell: echo one >&2; echo two >/dev/stderr; printf 'a\0b'; (sleep 0.1; printf late) & exit 3
      register: mixed
      ignore_errors: true
    - assert: {that: [mixed.rc == 3, 'mixed.stderr_lines == ["one", "two"]', mixed.stdout | b64encode == 'YQBibGF0ZQ==']}
    - shell: echo said >&2; (trap '' PIPE; while sleep 0.05; do echo noise; done) & echo $! >{{ playbook_dir }}/pid
      register: starter
    - {shell: 'sleep 0.2; cat; echo "$A"', register: next, environment: {A: "it's $(x)"}}
    - assert: {that: [starter.stderr == 'said', 'next.stdout == "it''s $(x)"']}"#;
    let project = project("a", tasks);
    let outcome = server.run(&project, "");
    signal("KILL", &project.read("pid"));
    outcome.success();
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn an_unknown_host_key_is_refused_unless_checking_is_off() {
    let server = Server::start();
    server.files.write("known_hosts", "");
    let project = project("a", " [ping: ]");
    let batch = "--ssh-extra-args=-oBatchMode=yes";
    assert_ends(&server.run(&project, batch), 4, &["UNREACHABLE", "Host key verification failed"]);
    project.write("ansible.cfg", "[defaults]\nhost_key_checking = False\n");
    server.run(&project, batch).success();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_host_or_user_name_is_never_an_option() {
    let server = Server::start();
    let project = project("a ansible_host=-V\nb ansible_user=-V", " [ping: ]");
    assert_ends(&server.run(&project, ""), 4, &["valid host name", "valid user name"]);
    assert_eq!(server.logins(), 0);
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn ansibles_variables_and_kubekeys_connector_say_where_to_go() {
    let server = Server::start();
    let (port, key) = (server.port, server.path("key"));
    let user = Outcome::from(server.files.command("id").arg("-un").output().unwrap()).success();
    let host = format!(
        "a ansible_host=127.0.0.1 ansible_port={port} ansible_ssh_private_key_file={}",
        key.display()
    );
    let project = project(&host, " [ping: ]");
    let connector = serde_json::json!({
        "host": "127.0.0.1", "port": port, "user": user.trim(), "private_key_content": server.files.read("key"),
    });
    let header = "apiVersion: kubekey.kubesphere.io/v1\nkind: Inventory\n";
    project.write(
        "kubekey.yml",
        format!("{header}spec:\n  hosts:\n    a:\n      connector: {connector}\n"),
    );
    let known = format!(
        "-F none -oHostKeyAlias=test-server -oUserKnownHostsFile={}",
        server.path("known_hosts").display()
    );
    for line in [RUN, "run site.yml -i kubekey.yml --dialect ansible"] {
        let output = server.command(&project, line).env("ANSIBLE_SSH_COMMON_ARGS", &known).output();
        Outcome::from(output.unwrap()).success();
    }
    assert_eq!(server.logins(), 2);
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn ssh_expands_the_path_of_a_key() {
    let server = Server::start();
    let config = server.files.read("ssh_config").replace("IdentityFile", "#");
    server.files.write("ssh_config", config);
    for place in ["127.0.0.1", "my key"] {
        std::fs::copy(server.path("key"), server.path(place)).unwrap();
    }
    for name in ["%h", "my key"] {
        let vars = serde_json::json!({"ansible_private_key_file": server.path(name)});
        server.run_with(vars, " [ping: ]").success();
    }
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_key_is_opened_with_its_passphrase() {
    let server = Server::start();
    assert!(
        server
            .files
            .command("ssh-keygen")
            .args(["-qpf", "key", "-N", "open sesame"])
            .output()
            .unwrap()
            .status
            .success()
    );
    server
        .run(&project("a ansible_private_key_passphrase='open sesame'", " [ping: ]"), "")
        .success();
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn gathered_facts_are_stored_for_the_hosts_that_answer() {
    let server = Server::start();
    let hosts = format!("a\nb\ndown ansible_port={}\n", crate::server::free_port());
    let project = Project::new(&[("hosts.ini", &hosts)]);
    let outcome = Outcome::from(
        server.command(&project, "facts all --gather --keep-going -i hosts.ini").output().unwrap(),
    );
    assert!(outcome.code != Some(0) && outcome.stderr.contains("down"), "{outcome:?}");
    assert_eq!(project.kkvars("get b ansible_system -i hosts.ini -o json").json(), "Linux");
    server.assert_nothing_left();
}
