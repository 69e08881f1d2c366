//! What no command may print, and how each ends when nobody reads it.

use crate::common::{KKVARS, Project};
use crate::{ALL, HOSTS, KUBEKEY, WEB};

#[track_caller]
fn assert_hides(project: &Project, command: &str, secrets: &[&str], shown: &str) {
    let outcome = project.kkvars(command);
    let printed = outcome.stdout + &outcome.stderr;
    assert!(printed.contains(shown), "{command}: no {shown} in {printed}");
    for secret in secrets {
        assert!(!printed.contains(secret), "{command}: {printed}");
    }
}

#[test]
fn check_quotes_no_password_that_yaml_or_ini_retypes() {
    let yaml = "all:\n  hosts:\n    web1: {ansible_password: 4711.10}\n    web2: {ansible_password: 04712}\n";
    let ini = "web1 ansible_become_pass=4711.10\n";
    let kubekey = format!("{KUBEKEY}  hosts:\n    web1: {{connector: {{password: 4711.10}}}}\n");
    for inventory in [yaml, ini, &kubekey] {
        let project = Project::new(&[("inventory", inventory)]);
        for format in ["text", "json", "sarif"] {
            let command = format!("check web1 -o {format}");
            assert_hides(&project, &command, &["471", "2506"], "unquoted secret");
        }
    }
}

#[test]
fn check_quotes_no_password_that_breaks_a_schema_or_a_template() {
    let schema = "properties:\n  ansible_password: {pattern: '^x'}\n\
        \x20 ports: {additionalProperties: {format: ipv4}}\n  logins: {items: {enum: [a]}}\n";
    let vars = "ansible_password: walnut\nports: {80: '{{ ansible_password }}'}\n\
        logins: ['{{ ansible_password }}']\nbroken: '{{ {}[ansible_password] }}'\n";
    let specs = "argument_specs: {main: {options: {ansible_password: {type: int}}}}";
    let project = Project::new(&[
        HOSTS,
        (ALL, vars),
        ("kkvars.yml", "schemas: [schema.yml]\n"),
        ("schema.yml", schema),
        ("site.yml", "- {hosts: all, roles: [app]}"),
        ("roles/app/meta/argument_specs.yml", specs),
    ]);
    assert_hides(&project, "check --playbook site.yml", &["walnut"], "5 errors");
}

#[test]
fn explain_and_graph_show_no_password_as_written_or_as_a_key() {
    let project = Project::new(&[
        HOSTS,
        (
            ALL,
            "ansible_password: walnut\ntable: {heron1: 1}\nrow: '{{ table[ansible_password] }}'\n",
        ),
        (WEB, "ansible_password: 'heron{{ 1 }}'\npeer: '{{ hostvars.db1[ansible_password] }}'\n"),
    ]);
    for format in ["text", "json"] {
        let command = format!("explain web1 ansible_password -o {format}");
        assert_hides(&project, &command, &["walnut", "heron"], "all.yml");
    }
    assert_hides(&project, "explain db1 row", &["walnut"], "table");
    assert_hides(&project, "graph db1 row", &["walnut"], "table");
    assert_hides(&project, "graph web1 row", &["heron"], "table");
    assert_hides(&project, "explain web1 peer", &["heron"], "ansible_password");
}

#[test]
fn explain_does_not_spell_a_password_out_of_its_parts() {
    let vars = "stem: walnut\nlogin: '{{ stem }}'\nansible_password: '{{ login }}'\n\
        url: '{{ ansible_password }}@{{ inventory_hostname }}'\n";
    let project = Project::new(&[HOSTS, (ALL, vars)]);
    assert_hides(&project, "explain web1 ansible_password -o json", &["walnut"], "stem");
    assert_hides(&project, "explain web1 url", &["walnut"], "inventory_hostname = \"web1\"");
    assert_hides(&project, "explain web1 url --show-secrets", &["****"], "stem = \"walnut\"");
}

#[test]
fn diff_shows_no_password_that_fails_or_moves() {
    let project = Project::new(&[
        ("old/inventory", "web1 ansible_password=walnut url={{ansible_password}}\n"),
        ("new/inventory", "web1 ansible_password=heron{{nope}} url={{ansible_password}}\n"),
    ]);
    for format in ["text", "json", "markdown"] {
        let command = format!("diff --from old --to new -o {format}");
        assert_hides(&project, &command, &["walnut", "heron"], "ansible_password");
    }
}

#[test]
fn a_closed_pipe_leaves_the_exit_status_alone() {
    let project = Project::new(&[HOSTS, (ALL, "a: '{{ nope }}'\n"), (WEB, "b: 1\n")]);
    let commands = [
        ("check", 1),
        ("check -o json", 1),
        ("check -o sarif", 1),
        ("explain web1 a", 1),
        ("diff web1 db1 --exit-code", 3),
        ("diff web1 db1 --exit-code -o markdown", 3),
    ];
    for (line, status) in commands {
        let (_, writer) = std::io::pipe().unwrap();
        let output = project.command(KKVARS).args(line.split(' ')).stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}");
    }
}
