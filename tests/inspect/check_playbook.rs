use crate::check::{NONE, all_findings};
use crate::common::Project;
use crate::{ALL, HOSTS};

const SITE: (&str, &str) = ("site.yml", "- {hosts: db, roles: [app]}");
const TASKS: &str = "roles/app/tasks/main.yml";
const DEFAULTS: &str = "roles/app/defaults/main.yml";

#[track_caller]
fn findings(files: &[(&str, &str)]) -> Vec<String> {
    all_findings(&Project::new(&[&[HOSTS, SITE], files].concat()), "--playbook site.yml")
}

#[test]
fn names_past_what_only_a_run_knows_are_checked() {
    let tasks = "- {command: id, register: probe}\n\
        - {debug: {msg: '{{ first }}'}, when: probe.rc == 0}\n\
        - {debug: {msg: '{{ probe.rc }} {{ second }} {{ indirect }}'}}\n\
        - {ping: , when: probe.rc == third}\n\
        - {debug: {msg: '{{ optional }}'}, when: probe.rc == 0 and optional is defined}\n\
        - template: {src: a.j2, dest: a}\n";
    let template = "{% if ansible_distribution == 'x' %}\n{{ fifth }}{% set own = 1 %}{% endif %}\n\
        {% if is_on %}{{ given_when_on }}{% endif %}{{ own }}{{ other | default(1) }}";
    assert_eq!(
        findings(&[
            (TASKS, tasks),
            (DEFAULTS, "is_on: false\nindirect: '{{ ansible_hostname }}{{ fourth }}'"),
            ("roles/app/templates/a.j2", template),
        ]),
        [
            "undefined main.yml:2 fourth db1",
            "undefined main.yml:2 first db1",
            "undefined main.yml:3 second db1",
            "undefined main.yml:4 third db1",
            "undefined a.j2:2 fifth db1",
        ]
    );
}

#[test]
fn a_variable_that_is_read_before_it_is_set_is_an_error() {
    let tasks = "- debug: {msg: '{{ late }}'}\n- set_fact: {late: 1}\n- debug: {msg: '{{ late }}'}";
    assert_eq!(findings(&[(TASKS, tasks)]), ["undefined main.yml:1 late db1"]);
}

#[test]
fn a_branch_that_is_off_is_checked_for_syntax_and_slips() {
    let tasks = "- {template: {src: a.j2, dest: '{{ app_prot }}/{{ licence_key }}'}, when: false}";
    assert_eq!(
        findings(&[
            (TASKS, tasks),
            (DEFAULTS, "app_port: 1"),
            ("roles/app/templates/a.j2", "\n{{ 1 + }}")
        ]),
        ["template-error a.j2:2 -", "misspelt main.yml:1 app_prot"]
    );
}

#[test]
fn missing_files_and_roles_are_errors() {
    let tasks = "- copy: {src: gone, dest: a}\n- copy: {src: there, dest: a, remote_src: true}\n\
        - template: {src: gone.j2, dest: a}\n- include_tasks: gone.yml\n- include_role: {name: gone}\n";
    let places: Vec<_> = findings(&[(TASKS, tasks)])
        .iter()
        .map(|finding| finding.split(" -").next().unwrap().to_owned())
        .collect();
    assert_eq!(places, [1, 3, 4, 5].map(|line| format!("missing-file main.yml:{line}")));
}

#[test]
fn a_condition_is_judged_by_the_projects_ansible() {
    let tasks = "- {command: id, register: probe}\n- {ping: , when: users}\n\
        - {ping: , when: probe.stdout}\n- {ping: , when: probe.stdout | length}\n\
        - {ping: , when: probe.stdout | length > 0}\n";
    let project = Project::new(&[HOSTS, SITE, (TASKS, tasks), (DEFAULTS, "users: [a]")]);
    assert_eq!(
        all_findings(&project, "--playbook site.yml --ansible-version 2.19"),
        [2, 3, 4].map(|line| format!("template-error main.yml:{line} - db1"))
    );
    assert_eq!(all_findings(&project, "--playbook site.yml --ansible-version 2.18"), NONE);
}

#[test]
fn only_what_nothing_can_read_is_unused() {
    let all = "stale: 1\nansible_hots: a\nansible_ssh_common_args: ''\nansible_psrp_port: 1\n\
        port_web: 1\nof_peer: 1\nof_other_playbook: 1\nin_closed_branch: 1\n";
    let tasks = "- debug: {msg: \"{{ vars['port_' + 'web' | lower] }} {{ hostvars.web1.of_peer }}\"}\n\
        - {debug: {var: in_closed_branch}, when: false}\n";
    let other = ("other.yml", "- {hosts: all, tasks: [debug: {var: of_other_playbook}]}");
    let project = Project::new(&[HOSTS, SITE, (ALL, all), (TASKS, tasks), other]);
    let slip = "unused all.yml:2 ansible_hots db1";
    assert_eq!(
        all_findings(&project, "db --playbook site.yml"),
        ["unused all.yml:1 stale db1", slip]
    );
    assert_eq!(all_findings(&project, "db"), [slip]);
}

#[test]
fn several_playbooks_make_one_report() {
    let play = |name: &str| format!("- {{hosts: db, tasks: [debug: {{msg: '{{{{ {name} }}}}'}}]}}");
    let project =
        Project::new(&[HOSTS, (ALL, "stale: 1"), ("a.yml", &play("one")), ("b.yml", &play("two"))]);
    assert_eq!(
        all_findings(&project, "db --playbook a.yml --playbook b.yml"),
        ["undefined a.yml:1 one db1", "undefined b.yml:1 two db1", "unused all.yml:1 stale db1"]
    );
}

#[test]
fn what_could_not_be_checked_is_counted_and_fails_strict() {
    let tasks =
        "- {command: id, register: probe}\n- template: {src: '{{ probe.stdout }}', dest: a}\n";
    let project = Project::new(&[HOSTS, SITE, (TASKS, tasks)]);
    let summary = project.kkvars("check --playbook site.yml").success();
    assert!(summary.contains("0 errors, 0 warnings, 1 place not checked"), "{summary}");
    assert_eq!(project.kkvars("check --playbook site.yml --strict").code, Some(1));
}
