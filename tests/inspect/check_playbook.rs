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

#[test]
fn a_task_that_stops_a_run_without_an_input_guards_the_later_ones() {
    let tasks = "- tags: [import]\n  block:\n\
        \x20 - {fail: , when: dump is not defined or dump == ''}\n\
        \x20 - debug: {msg: '{{ dump }} {{ unguarded }}'}\n\
        - assert: {that: licence is defined}\n\
        - debug: {msg: '{{ licence }}'}\n- debug: {msg: '{{ licence }}'}\n\
        - debug: {msg: '{{ after_the_guard }}'}\n";
    assert_eq!(
        findings(&[(TASKS, tasks)]),
        [
            "undefined main.yml:4 unguarded db1",
            "undefined main.yml:5 licence db1",
            "undefined main.yml:8 after_the_guard db1",
        ]
    );
}

#[test]
fn a_slip_is_found_where_no_render_fails() {
    let tasks = "- debug: {msg: '{{ app_prot | default(80) }} {{ other_input | default(1) }}'}\n\
        - {ping: , when: app_potr is defined}\n\
        - {ping: , when: ansible_os_famly == 'Debian'}\n\
        - {ping: , when: ansible_facts.distrbution == 'Debian' and ansible_en0 is defined}\n\
        - {command: id, register: probe}\n\
        - {ping: , when: probe.stdotu == '' or probe.anything == ''}\n\
        - {debug: {msg: '{{ itme }}'}, loop: []}\n\
        - {command: id, register: porbe}\n\
        - {ping: , when: \"false and inventory_hostname in groups['wbe'] + groups.optional\"}\n\
        - debug: {msg: '{{ app_port }} {{ zone_a }} {{ zone_b | default(1) }}'}\n";
    assert_eq!(
        findings(&[(TASKS, tasks), (DEFAULTS, "app_port: 1\nzone_a: 1")]),
        [
            "misspelt main.yml:1 app_prot",
            "misspelt main.yml:2 app_potr",
            "misspelt main.yml:3 ansible_os_famly",
            "misspelt main.yml:4 -",
            "misspelt main.yml:6 -",
            "misspelt main.yml:7 itme",
            "misspelt main.yml:8 porbe",
            "misspelt main.yml:9 -",
        ]
    );
}

#[test]
fn a_play_for_a_misspelt_group_is_found_and_one_for_an_optional_group_is_not() {
    let site = "- {hosts: 'db:wbe', tasks: []}\n- {hosts: monitoring, tasks: []}";
    let optional = ("inventory/group_vars/monitoring.yml", "{}");
    assert_eq!(findings(&[("site.yml", site), optional]), ["misspelt site.yml:1 -"]);
    let tasks = "- {ping: , when: \"'wbe' not in group_names or 'monitoring' in group_names\"}";
    assert_eq!(findings(&[(TASKS, tasks), optional]), ["misspelt main.yml:1 -"]);
}

#[test]
fn a_notification_needs_a_handler() {
    let tasks = "- {command: id, notify: [restart app, app changed, 'app : restart app', reload a]}\n\
        - {command: id, notify: restart ap, when: false}\n\
        - {command: id, notify: something else}\n\
        - {command: id, notify: of another playbook, when: false}\n";
    let handlers = "- {name: restart app, listen: app changed, ping: }\n\
        - {name: 'reload {{ \"a\" | lower }}', ping: }";
    let files = [(TASKS, tasks), ("roles/app/handlers/main.yml", handlers)];
    assert_eq!(findings(&files), ["playbook-error main.yml:2 -", "playbook-error main.yml:3 -"]);
    let lenient = ("ansible.cfg", "[defaults]\nerror_on_missing_handler = false");
    assert_eq!(findings(&[files[0], files[1], lenient]), NONE);
}

#[test]
fn files_and_filters_must_exist_in_a_task_that_is_off() {
    let tasks = "- {template: {src: gone.j2, dest: a}, when: false}\n\
        - {copy: {src: '{{ role_path }}/files/mtod', dest: a}, when: false}\n\
        - {copy: {src: own-certificate.pem, dest: a}, when: false}\n\
        - {debug: {msg: '{{ 1 | to_jsno }}'}, when: false}\n";
    assert_eq!(
        findings(&[(TASKS, tasks), ("roles/app/files/motd", "")]),
        ["missing-file main.yml:1 -", "missing-file main.yml:2 -", "template-error main.yml:4 -"]
    );
}

#[test]
fn a_file_that_an_earlier_task_makes_is_not_missing() {
    let tasks = "- fetch: {src: /etc/ca.crt, dest: generated/, flat: true}\n\
        - {command: ssh-keygen -f keys/deploy, delegate_to: localhost}\n\
        - copy: {src: generated/ca.crt, dest: a}\n- copy: {src: keys/deploy, dest: a}\n\
        - copy: {src: other/ca.key, dest: a}\n";
    assert_eq!(findings(&[(TASKS, tasks)]), ["missing-file main.yml:5 - db1"]);
}

#[test]
fn the_variables_of_groups_that_tasks_make_are_checked() {
    let tasks = "- group_by: {key: made}\n- group_by: {key: 'os_{{ ansible_os_family }}'}\n\
        - debug: {msg: '{{ app_port }}'}";
    assert_eq!(
        findings(&[
            (TASKS, tasks),
            (DEFAULTS, "app_port: 1"),
            ("inventory/group_vars/made.yml", "app_prot: 2"),
            ("inventory/group_vars/os_Debian.yml", "app_potr: 3"),
        ]),
        ["unused made.yml:1 app_prot db1", "unused os_Debian.yml:1 app_potr"]
    );
}

#[test]
fn what_a_doubtful_branch_may_make_sure_of_is_no_error() {
    let site = "- {hosts: db, roles: [app]}\n- {hosts: web, roles: [other]}";
    let tasks = "- {ping: , when: ansible_hostname != 'a' or of_other == 1}\n\
        - when: ansible_hostname == 'a'\n  block:\n\
        \x20 - debug: {msg: '{{ login.realm }} {{ login.realm }} {{ login.realm }}'}\n\
        \x20 - debug: {msg: '{{ login.once }}'}\n\
        \x20 - {ping: , when: groups.web.index(inventory_hostname) == 0}\n";
    assert_eq!(
        findings(&[
            ("site.yml", site),
            (TASKS, tasks),
            (DEFAULTS, "login: {}"),
            ("roles/other/defaults/main.yml", "of_other: 1"),
        ]),
        ["undefined main.yml:5 - db1"]
    );
}

#[test]
fn a_setting_that_is_overridden_for_one_run_is_not_reported() {
    let own = ("inventory/group_vars/db.yml", "stage: a");
    let project = Project::new(&[HOSTS, SITE, own, (TASKS, "- debug: {var: stage}")]);
    assert_eq!(all_findings(&project, "--playbook site.yml -e stage=b"), NONE);
}

#[test]
fn an_include_that_is_off_is_read_too() {
    let tasks = "- {include_tasks: gone.yml, when: false}\n\
        - {include_role: {name: other}, when: false}\n\
        - {include_tasks: '{{ plugin }}.yml', when: plugin != 'none'}\n";
    let other = ("roles/other/tasks/main.yml", "- template: {src: gone.j2, dest: '{{ plugni }}'}");
    assert_eq!(
        findings(&[(TASKS, tasks), (DEFAULTS, "plugin: none"), other]),
        ["missing-file main.yml:1 -", "missing-file main.yml:1 -", "misspelt main.yml:1 plugni"]
    );
}

#[test]
fn the_variables_of_another_environment_are_not_reported() {
    let project = Project::new(&[
        ("hosts/production", "[production]\nweb1"),
        ("hosts/staging", "[staging]\nweb2"),
        ("group_vars/staging.yml", "{}"),
        ("group_vars/retired.yml", "{}"),
        ("site.yml", "- hosts: all"),
    ]);
    let found = all_findings(&project, "-i hosts/production --playbook site.yml");
    assert_eq!(found, ["unread-file retired.yml:0 -"]);
}

#[test]
fn an_optional_name_that_is_made_of_known_words_is_no_slip() {
    let tasks = "- debug: {msg: '{{ ssh_port | default(sshd_port) }} {{ ssh_user }}'}";
    assert_eq!(findings(&[(TASKS, tasks), (DEFAULTS, "sshd_port: 22\nssh_user: a")]), NONE);
}

#[test]
fn a_doubled_underscore_is_a_slip_unless_its_neighbours_have_one() {
    let tasks = "- debug: {msg: '{{ app__port | default(1) }} {{ app_port }} {{ db__user }}'}";
    let found = findings(&[(TASKS, tasks), (DEFAULTS, "app_port: 22\ndb__user: a")]);
    assert_eq!(found, ["misspelt main.yml:1 app__port"]);
    let tasks = tasks.replace("db__user", "app__user");
    assert_eq!(findings(&[(TASKS, &tasks), (DEFAULTS, "app_port: 22\napp__user: a")]), NONE);
}

#[test]
fn a_playbook_that_does_not_load_is_a_finding() {
    assert_eq!(findings(&[]), ["missing-file site.yml:1 -"]);
    assert_eq!(
        findings(&[("site.yml", "- {hosts: db, taks: []}")]),
        ["playbook-error site.yml:1 -"]
    );
}

#[test]
fn a_file_of_tasks_may_also_hold_handlers() {
    let import = "- import_tasks: ../tasks/reload.yml";
    assert_eq!(
        findings(&[
            (TASKS, &format!("{import}\n- {{command: id, notify: reload app}}")),
            ("roles/app/tasks/reload.yml", "- {name: reload app, ping: }"),
            ("roles/app/handlers/main.yml", import),
        ]),
        NONE
    );
}
