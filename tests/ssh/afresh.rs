//! A task sees what a new login, or a new `sudo`, would see.

use serde_json::json;

use crate::server::{PLAIN, Server, TRUSTED, assert_ends, project};

/// Needs a server whose `/etc` is its own.
fn run_as_trusted(server: &Server, tasks: &str) -> crate::common::Outcome {
    server.run_with(json!({"ansible_user": TRUSTED}), tasks)
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn a_become_user_has_the_group_that_it_just_joined() {
    let server = Server::with_users(&[]);
    let groups = format!("command: id -Gn, become: true, become_user: {PLAIN}");
    let tasks = format!(
        "
    - {{{groups}, register: before}}
    - {{shell: 'echo boxes:x:64123:{PLAIN} >>/etc/group', become: true}}
    - {{{groups}, register: after}}
    - assert: {{that: [\"'boxes' not in before.stdout\", \"'boxes' in after.stdout\"]}}"
    );
    run_as_trusted(&server, &tasks).success();
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn the_login_is_renewed_only_when_its_own_groups_change() {
    let server = Server::with_users(&[]);
    let tasks = format!(
        "
    - ping:
    - {{shell: 'echo others:x:64122:{PLAIN} >>/etc/group; touch /etc/unrelated', become: true}}
    - ping:
    - {{shell: 'echo boxes:x:64123:{TRUSTED} >>/etc/group', become: true}}
    - {{command: id -Gn, register: after}}
    - {{ping: , become: true}}
    - ping:
    - assert: {{that: \"'boxes' in after.stdout\"}}"
    );
    run_as_trusted(&server, &tasks).success();
    assert_eq!(server.logins(), 2);
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn a_play_that_closes_the_way_in_goes_on_over_the_open_connection() {
    let server = Server::with_users(&[]);
    let tasks = format!(
        "
    - {{shell: 'rm {}; echo A=1 >>/etc/environment', become: true}}
    - ping:
    - {{shell: 'echo B=1 >>/etc/environment', become: true}}
    - {{ping: , become: true}}",
        server.path("key.pub").display()
    );
    run_as_trusted(&server, &tasks).success();
    assert_eq!(server.logins(), 1);
    assert_eq!(server.files.read("log").matches("[preauth]").count(), 1);
}

#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn sudo_applies_the_rules_that_a_task_just_wrote() {
    let server = Server::with_users(&[]);
    let tasks = format!(
        "
    - {{lineinfile: {{path: /etc/sudoers, line: 'Defaults umask=0077'}}, become: true}}
    - {{shell: umask, become: true, register: mask}}
    - assert: {{that: mask.stdout == '0077'}}
    - {{lineinfile: {{path: /etc/sudoers, regexp: ^{TRUSTED}, state: absent}}, become: true}}
    - {{ping: , become: true}}"
    );
    assert_ends(&run_as_trusted(&server, &tasks), 2, &["ok=4", "sudo"]);
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_changed_bashrc_reaches_the_next_task_on_the_same_connection() {
    let server = Server::start();
    // Only bash reads a file for a command that comes over SSH.
    let tasks = r#"
    - shell: echo 'export REGION=north; umask 027' >>~/.bashrc
    - {shell: 'echo "${SHELL##*/} $REGION $(umask)"', register: after}
    - assert: {that: "after.stdout == 'bash north 0027' or not after.stdout.startswith('bash')"}"#;
    server.run(&project("a", tasks), "").success();
    assert_eq!(server.logins(), 1);
    server.assert_nothing_left();
}

/// A file whose time stays old stands in for the directory.
#[test_with::executable(target/tools/bin/sshd, sudo, unshare)]
#[test_with::root]
#[test]
fn a_become_user_has_the_group_that_a_directory_just_gave_it() {
    let server = Server::with_users(&[]);
    let use_directory = " [{shell: 'echo group: files ldap >/etc/nsswitch.conf', become: true}]";
    run_as_trusted(&server, use_directory).success();
    let groups = format!("command: id -Gn, become: true, become_user: {PLAIN}");
    let tasks = format!(
        "
    - {{{groups}, register: before}}
    - shell: echo boxes:x:64123:{PLAIN} >>/etc/group; touch -t 200101010000 /etc/group
      become: true
      delegate_to: other
      vars: {{ansible_user: {TRUSTED}}}
    - {{{groups}, register: after}}
    - assert: {{that: [\"'boxes' not in before.stdout\", \"'boxes' in after.stdout\"]}}"
    );
    run_as_trusted(&server, &tasks).success();
}
