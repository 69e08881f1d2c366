//! kkvars as Ansible's inventory.

use serde_json::json;

use crate::common::{KKVARS, Outcome, Project, tool};
use crate::{PASSWORD, encrypted, inline_secret};

const HOSTS: &str =
    "lone\n[web]\nweb2 port=81\nweb1\n[empty]\n[prod:children]\nweb\n[all:vars]\nport=80\n";

fn project(vars: &str) -> Project {
    Project::new(&[
        ("inventory/hosts", HOSTS),
        ("inventory/group_vars/all.yml", vars),
        ("password", PASSWORD),
    ])
}

#[test]
fn a_real_playbook_gets_the_resolved_values() {
    let Some(playbook) = tool("ansible-playbook") else { return };
    let vars = inline_secret("token", "t0ken {{ 1 }}")
        + "url: 'https://{{ token }}@{{ inventory_hostname }}:{{ port + 1 }}'\n\
           literal: [!unsafe '{{ 1 + 1 }}', \"{{ '{' }}{{ '% x' }}\"]\n\
           later: '{{ from_play }}-{{ port }}'\n";
    let project = project(&vars);
    project.write("facts/web2", r#"{"motd": "{{ 2 + 2 }}"}"#);
    project.write(
        "kkvars.sh",
        format!(
            "#!/bin/sh\nexec '{KKVARS}' -i inventory --facts facts --vault-id password \"$@\"\n"
        ),
    );
    project.write(
        "site.yml",
        "- hosts: prod[0]\n  gather_facts: false\n  vars: {from_play: p}\n  tasks:\n  - copy:\n      dest: ./seen.json\n      \
         content: '{{ [token, url, literal, later, motd, group_names, groups] | to_json }}'\n",
    );
    let arguments = ["-i", "kkvars.sh", "-c", "local", "--vault-id", "password", "site.yml"];
    let mut command = project.command(playbook);
    command.env("ANSIBLE_PYTHON_INTERPRETER", tool("ansible-python").unwrap());
    Outcome::from(command.args(arguments).output().unwrap()).success();
    let groups = json!({
        "all": ["lone", "web2", "web1"], "ungrouped": ["lone"], "web": ["web2", "web1"], "empty": [], "prod": ["web2", "web1"],
    });
    let url = "https://t0ken {{ 1 }}@web2:82";
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&project.read("seen.json")).unwrap(),
        json!([
            "t0ken {{ 1 }}",
            url,
            ["{{ 1 + 1 }}", "{% x"],
            "p-81",
            "{{ 2 + 2 }}",
            ["prod", "web"],
            groups
        ])
    );
}

#[test]
fn secrets_are_neither_clear_nor_masked() {
    let project = project(&(inline_secret("token", "t0ken") + "header: ['Bearer {{ token }}']"));
    for command in ["--list --vault-id password", "--host web1 --vault-id password", "--list"] {
        let printed = project.kkvars(command).success();
        assert!(
            printed.contains("__ansible_vault")
                && !printed.contains("t0ken")
                && !printed.contains("****"),
            "{printed}"
        );
    }
    let shown = project.kkvars("--host web1 --vault-id password --show-secrets").json();
    assert_eq!(shown, json!({"header": ["Bearer t0ken"], "port": 80, "token": "t0ken"}));
}

#[test]
fn a_secret_that_is_not_text_needs_show_secrets() {
    for (vars, shown) in
        [("pin: 4711", json!(4711)), ("pin: '{{ 4711 + later }}'", json!("{{ 4711 + later }}"))]
    {
        let project = project(&encrypted(vars));
        let outcome = project.kkvars("--list --vault-id password");
        assert!(
            !outcome.stdout.contains("4711") && !outcome.stderr.contains("4711"),
            "{outcome:?}"
        );
        outcome.fails_with(&["pin", "--show-secrets"]);
        assert_eq!(
            project.kkvars("--host lone --vault-id password --show-secrets").json()["pin"],
            shown
        );
    }
}

#[test]
fn a_variable_that_is_omit_stays_so() {
    let listed = project("mode: '{{ absent | default(omit) }}'").kkvars("--host web1").json();
    assert_eq!(listed, json!({"mode": "{{ omit }}", "port": 80}));
}

#[test]
fn a_limit_narrows_groups_and_hosts() {
    let listed = project("").kkvars("--list --limit web1").json();
    assert_eq!(listed["_meta"], json!({"hostvars": {"web1": {"port": 80}}}));
    assert_eq!(listed["web"], json!({"hosts": ["web1"], "children": []}));
    assert_eq!(listed["prod"], json!({"hosts": [], "children": ["web"]}));
}

#[test]
fn what_json_would_change_is_reported() {
    assert!(project("ports: {80: http}").kkvars("--host lone").stderr.contains("ports"));
    project("odd: {__ansible_vault: x}")
        .kkvars("--host lone")
        .fails_with(&["odd", "__ansible_vault"]);
    project("").kkvars("--host web3").fails_with(&["web3"]);
}

#[test]
fn a_wrapper_that_reads_itself_is_stopped() {
    let project = project("");
    project.write("kkvars.sh", format!("#!/bin/sh\nexec '{KKVARS}' \"$@\"\n"));
    project.write("ansible.cfg", "[defaults]\ninventory = kkvars.sh\n");
    project.kkvars("--list").fails_with(&["keeps starting itself"]);
}
