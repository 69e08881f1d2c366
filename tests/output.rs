//! What reaches the screen: no password, no escape code, and no exit 0 for a failure.

mod common;

use std::fs::File;
use std::process::Stdio;

use common::{KKVARS, Outcome, Project, tool};
use serde_json::json;

fn with_variables(variables: &str) -> Project {
    Project::new(&[("inventory/hosts", "web1"), ("inventory/group_vars/all.yml", variables)])
}

#[test]
fn passwords_are_secrets_under_every_alias() {
    let aliases = [
        "ansible_password",
        "ansible_ssh_pass",
        "ansible_become_password",
        "ansible_sudo_pass",
        "ansible_doas_pass",
        "ansible_winrm_password",
        "ansible_ssh_private_key",
        "ansible_private_key_passphrase",
    ];
    for name in aliases {
        let project = with_variables(&format!("{name}: hunter2\nurl: 'u:{{{{ {name} }}}}@h'"));
        let values = project.kkvars("get web1 -o json").json();
        assert_eq!([&values[name], &values["url"]], ["********"; 2], "{name}");
        assert_eq!(project.kkvars("get web1 url --show-secrets").success(), "u:hunter2@h\n");
    }
}

#[test]
fn passwords_are_secrets_wherever_they_are_defined() {
    let project = Project::new(&[
        ("ini", "web1 ansible_password=hunter2"),
        ("plain", "web1"),
        ("site.yml", "- {hosts: all, vars: {ansible_password: hunter2}}"),
        ("odd/hosts", "web1"),
        ("odd/host_vars/web1.yml", "ansible_password: \"{{ absent | default('hunter2') }}\""),
        ("broken/hosts", "web1"),
        ("broken/host_vars/web1.yml", "ansible_password: 'hunter2{{'"),
    ]);
    let sources =
        ["ini", "plain -e ansible_password=hunter2", "plain --playbook site.yml", "odd", "broken"];
    for source in sources {
        for command in ["get web1", "get web1 --raw", "eval web1 hostvars", "eval web1 vars"] {
            let Outcome { stdout, stderr, .. } = project.kkvars(&format!("{command} -i {source}"));
            assert!(!stdout.contains("hunter2") && !stderr.contains("hunter2"), "{stdout}{stderr}");
        }
        assert!(project.kkvars(&format!("get web1 -i {source}")).success().contains("********"));
    }
}

#[test]
fn only_the_secrets_of_a_kubekey_connector_are_masked() {
    let inventory = "apiVersion: kubekey.kubesphere.io/v1\nkind: Inventory\nspec:\n  hosts:\n    \
                     node1:\n      connector: {user: root, password: a, private_key_content: b}\n";
    let project = Project::new(&[("inventory.yaml", inventory)]);
    assert_eq!(
        project.kkvars("get node1 connector -i inventory.yaml -o json").json(),
        json!({"user": "root", "password": "********", "private_key_content": "********"})
    );
}

#[test]
fn a_password_that_names_another_variable_keeps_its_errors() {
    let project = with_variables("ansible_password: '{{ admin_pasword }}'\nadmin_password: x");
    project.kkvars("get web1 ansible_password").fails_with(&["'admin_pasword' is undefined"]);
    let mended = project.kkvars("get web1 ansible_password -e admin_pasword=y -o json");
    assert_eq!(mended.json(), "********");
}

#[test]
fn no_line_is_quoted_from_a_file_with_a_password() {
    let quoted = with_variables("url: '{{ domian }}' # here").kkvars("get web1 url");
    quoted.fails_with(&["# here"]);
    let project = with_variables("url: \"https://\nansible_become_pass: \"hunter2\"\n");
    let message = project.kkvars("get web1 url").fails_with(&["all.yml:2"]);
    assert!(!message.contains("hunter2"), "{message}");
}

#[test_with::executable(script)]
#[test]
fn text_from_a_host_cannot_drive_the_terminal() {
    let script = tool("script");
    let project = with_variables("broken: '{{ {}[banner] }}'");
    project.write("facts/web1", r#"{"banner": "a\u001b]0;title\u0007\u009b2Jz"}"#);
    project.write("motd.j2", "{{ banner }}");
    let commands = [
        "get web1",
        "get web1 banner -o json",
        "get all banner -o table",
        "get web1 broken",
        "render web1 motd.j2",
    ];
    for command in commands {
        let line = format!("'{KKVARS}' {command} --facts facts");
        let output = project.command(&script).args(["-qc", &line, "/dev/null"]).output().unwrap();
        let shown = Outcome::from(output).stdout;
        assert!(shown.contains("0;title"), "{command}: {shown}");
        assert!(!shown.contains("\x1b]") && !shown.contains(['\x07', '\u{9b}']), "{command}");
    }
}

#[test]
fn a_full_disk_is_a_failure() {
    let project = with_variables("port: 80");
    project.write("no-newline.j2", "{{ port }}");
    for arguments in [&["get", "all"][..], &["render", "web1", "no-newline.j2"], &["--list"]] {
        let full = File::create("/dev/full").unwrap();
        let output = project.command(KKVARS).args(arguments).stdout(full).output().unwrap();
        Outcome::from(output).fails_with(&["the output can't be written"]);
    }
}

#[test]
fn a_closed_pipe_leaves_the_status_as_it_is() {
    let project = with_variables("size: '{{ 1 // (inventory_hostname != \"web900\") }}'");
    project.write("inventory/hosts", "web[1:900]");
    project.write("inventory/group_vars/ungrouped.yml", format!("long: {}", "x".repeat(1000)));
    for (arguments, status) in [(&["get", "all"][..], 0), (&["get", "all", "--strict"], 1)] {
        let mut command = project.command(KKVARS);
        let child = command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = child.unwrap();
        drop(child.stdout.take());
        assert_eq!(child.wait().unwrap().code(), Some(status));
    }
}

#[test]
fn a_name_that_is_made_from_a_secret_is_not_printed() {
    let project = with_variables("ansible_password: hunter2\nansible_connection: local");
    project.write("hunter2.yml", "port: 80");
    project.write(
        "site.yml",
        "- hosts: web1\n  gather_facts: false\n  vars_files: ['{{ ansible_password }}.yml']\n  \
         tasks:\n  - set_fact: {'quota_{{ ansible_password }}': 5}\n  \
         - debug: {msg: \"{{ hostvars.web1 | map('upper') | list }}\"}\n",
    );
    let commands = [
        "run site.yml",
        "plan site.yml",
        "get web1 --playbook site.yml",
        "get web1 --raw --playbook site.yml",
        "get web1 'quota*' port --playbook site.yml",
        "explain web1 port --playbook site.yml",
    ];
    for command in commands {
        let printed = project.kkvars(command).success();
        assert!(!printed.to_lowercase().contains("hunter2"), "{command}: {printed}");
    }
    let shown = project.kkvars("get web1 --playbook site.yml --show-secrets -o json").json();
    assert_eq!(shown["quota_hunter2"], 5);
}

#[test]
fn the_folder_of_a_role_that_a_secret_names_is_not_printed() {
    let project = with_variables("ansible_password: hunter2\nansible_connection: local");
    project.write("roles/hunter2/defaults/main.yml", "port: 80");
    project.write("roles/hunter2/tasks/main.yml", "- name: inner\n  debug: {var: port}\n");
    project.write(
        "site.yml",
        "- hosts: web1\n  gather_facts: false\n  \
         tasks:\n  - include_role: {name: '{{ ansible_password }}'}\n",
    );
    let printed = project.kkvars("explain web1 port --playbook site.yml --task inner").success();
    assert!(printed.contains("port = 80"), "{printed}");
    assert!(!printed.contains("hunter2"), "{printed}");
}
