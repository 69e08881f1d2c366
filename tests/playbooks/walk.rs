//! Answers in a playbook, and what only a run knows.

use serde_json::json;

use crate::common::{Outcome, Project};

const PROBE: &str = "  - {name: probe, command: hostname, register: probe}\n";

/// A project whose one play, on `web1` and `web2`, has these tasks.
fn with_tasks(tasks: &str, more: &[(&str, &str)]) -> Project {
    let playbook = format!("- hosts: all\n  gather_facts: false\n  tasks:\n{tasks}");
    with_playbook(&playbook, more)
}

fn with_playbook(playbook: &str, more: &[(&str, &str)]) -> Project {
    let own = [("inventory/hosts", "[web]\nweb1\nweb2\n"), ("site.yml", playbook)];
    Project::new(&[&own, more].concat())
}

fn ask(project: &Project, command: &str) -> Outcome {
    project.kkvars(&format!("{command} --playbook site.yml -o json"))
}

#[test]
fn nothing_hides_an_unknown() {
    let project =
        with_tasks(&format!("{PROBE}  - set_fact: {{out: '{{{{ probe.stdout }}}}'}}"), &[]);
    for expression in [
        "out | default(1)",
        "out | default(1, true)",
        "out is defined",
        "[out, '10.0.0.1'] | ansible.utils.ipaddr",
        "[[1]] is contains([out])",
        "out is undefined",
        "probe.missing is defined",
        "hostvars.web2.out | default(1)",
        "hostvars.web2.get('out', 1)",
        "lookup('vars', 'out', default=1)",
        "lookup('vars', 'out', errors='ignore')",
        "[out] | select('defined') | list",
        "[hostvars.web2] | selectattr('out', 'defined') | list | length",
        "'out' in hostvars.web2",
        "out is string",
        "out is none",
        "out | type_debug",
        "out | mandatory",
    ] {
        ask(&project, &format!("eval web1 \"{expression}\"")).fails_with(&["the task 'probe'"]);
    }
    let all = ask(&project, "get web1").json();
    assert!(all["out"]["__unresolved"].as_str().unwrap().contains("'probe'"));
}

#[test]
fn a_change_that_an_unknown_decides_leaves_its_container_unknown() {
    for change in [
        "{% set _ = list.append(probe.rc) %}",
        "{% set add = list.append %}{% set _ = add(probe.rc) %}",
        "{% set _ = list.extend([probe.rc] | select) %}",
        "{% set _ = {'a': list}[probe.stdout].append(1) %}",
        "{% macro add() %}{{ list.append(1) if probe.rc }}{% endmacro %}{% set _ = add() %}",
    ] {
        let vars = format!("count: >-\n  {{% set list = [] %}}{change}{{{{ list | length }}}}");
        let project = with_tasks(PROBE, &[("group_vars/all.yml", &vars)]);
        ask(&project, "get web1 count").fails_with(&["the task 'probe'"]);
    }
}

#[test]
fn a_false_condition_settles_an_unknown_one() {
    let tasks = "  - {set_fact: {never: 1}, when: [probe.rc == 0, false]}\n\
        \x20 - {name: perhaps, set_fact: {port: 1}, when: probe.rc == 0}\n\
        \x20 - {command: id, register: skipped, when: false}\n";
    let project = with_tasks(&format!("{PROBE}{tasks}"), &[("group_vars/all.yml", "port: 80")]);
    let known = ask(&project, "eval web1 '[never is defined, skipped is skipped]'");
    assert_eq!(known.json(), json!([false, true]));
    ask(&project, "get web1 port").fails_with(&["'perhaps' may set it", "'probe'"]);
    assert_eq!(ask(&project, "get web1 port --task perhaps").json(), json!(80));
}

#[test]
fn facts_are_unknown_once_they_would_be_gathered() {
    let files = [
        ("vars/Debian.yml", "package: apache2"),
        ("vars/RedHat.yml", "package: httpd"),
        ("facts/web1.json", r#"{"ansible_os_family": "Debian"}"#),
    ];
    for loads in [
        "tasks: [include_vars: '{{ ansible_os_family }}.yml']",
        "tasks: [{include_vars: '{{ item }}', with_first_found: ['{{ ansible_os_family }}.yml']}]",
        "vars_files: ['{{ ansible_os_family }}.yml']",
    ] {
        let project = with_playbook(&format!("- hosts: all\n  {loads}"), &files);
        ask(&project, "eval web1 'package | default(1)'").fails_with(&["ansible_os_family"]);
        assert_eq!(ask(&project, "eval web1 'other | default(1)'").json(), json!(1));
        assert_eq!(ask(&project, "get web1 package --facts facts").json(), json!("apache2"));
    }
    let project = with_playbook("- hosts: all", &files);
    for expression in ["ansible_kernel", "ansible_facts.kernel", "ansible_facts.get('kernel')"] {
        let command = format!("eval web1 \"{expression} | default(1)\" --facts facts");
        ask(&project, &command).fails_with(&["only a run knows", "kernel"]);
    }
    let never_gathers = with_tasks("", &[]);
    assert_eq!(ask(&never_gathers, "eval web1 'ansible_kernel is defined'").json(), json!(false));
}

#[test]
fn a_group_that_a_host_may_join_has_unknown_variables() {
    let playbook = "- hosts: all\n  tasks: [group_by: {key: 'os_{{ ansible_os_family }}'}]\n\
        - {hosts: os_Debian, vars: {own: 1}, tasks: [set_fact: {updated: true}]}\n";
    let files =
        [("group_vars/os_Debian.yml", "shell: dash"), ("group_vars/all.yml", "{shell: sh, n: 1}")];
    let project = with_playbook(playbook, &files);
    for name in ["shell", "own", "updated", "group_names", "groups.os_Debian"] {
        ask(&project, &format!("get web1 {name}")).fails_with(&["ansible_os_family"]);
    }
    assert_eq!(ask(&project, "eval web1 '[n, groups.web]'").json(), json!([1, ["web1", "web2"]]));
}

#[test]
fn loops_includes_handlers_and_run_once_write_as_in_a_run() {
    let playbook = "- hosts: all\n  gather_facts: false\n  tasks:\n\
        \x20 - {set_fact: {sum: '{{ sum | default(0) + item }}'}, loop: [1, 2, 3]}\n\
        \x20 - {set_fact: {leader: '{{ inventory_hostname }}'}, run_once: true}\n\
        \x20 - {include_tasks: count.yml}\n\
        \x20 - {debug: {}, changed_when: true, notify: sure}\n\
        \x20 - {command: id, notify: unsure}\n\
        \x20 - {add_host: {name: new1, groups: new, size: 3}}\n\
        \x20 - {meta: end_host, when: inventory_hostname == 'web2'}\n\
        \x20 - {set_fact: {stayed: true}}\n\
        \x20 handlers: [{name: sure, set_fact: {a: 1}}, {name: unsure, set_fact: {b: 1}}]\n";
    let count =
        "- set_fact: {n: '{{ n | default(0) + 1 }}'}\n- {include_tasks: count.yml, when: n < 5}";
    let project = with_playbook(playbook, &[("count.yml", count)]);
    assert_eq!(
        ask(&project, "eval web '[sum, leader, n, stayed is defined, a is defined]'").json(),
        json!({"web1": [6, "web1", 5, true, true], "web2": [6, "web1", 5, false, false]})
    );
    ask(&project, "get web1 b").fails_with(&["'command'"]);
    assert_eq!(ask(&project, "get new size").json(), json!({"new1": 3}));
}

#[test]
fn a_rescue_makes_the_rest_of_its_block_uncertain() {
    let tasks = "  - block: [set_fact: {a: 1}, {name: risky, command: id}, set_fact: {b: 1}]\n\
        \x20   rescue: [set_fact: {c: 1}]\n    always: [set_fact: {d: 1}]\n";
    let project = with_tasks(tasks, &[]);
    assert_eq!(ask(&project, "get web1 a d").json(), json!({"a": 1, "d": 1}));
    ask(&project, "get web1 b").fails_with(&["'risky'"]);
    ask(&project, "get web1 c").fails_with(&["'risky'"]);
}

#[test]
fn the_walk_runs_no_lookup_with_effects() {
    let tasks =
        "  - set_fact: {a: \"{{ lookup('pipe', 'touch ran') }}\", b: '{{ 100 | random }}', c: 1}";
    let project = with_tasks(tasks, &[]);
    ask(&project, "get web1 a --allow-exec").fails_with(&["only a run knows"]);
    ask(&project, "get web1 b").fails_with(&["only a run knows", "random"]);
    assert_eq!(ask(&project, "get web1 c --allow-exec").json(), json!(1));
    assert!(!project.root().join("ran").exists());
}

#[test]
fn an_endless_include_is_refused_and_a_retry_is_not() {
    let tasks = "  - include_tasks: again.yml";
    let endless = with_tasks(tasks, &[("again.yml", "- include_tasks: again.yml")]);
    ask(&endless, "get web1 group_names").fails_with(&["again.yml", "without end"]);
    let retry = "- {command: id, register: r}\n- {include_tasks: again.yml, when: r.rc != 0}";
    let retries = with_tasks(tasks, &[("again.yml", retry)]);
    assert_eq!(ask(&retries, "get web1 group_names").json(), json!(["web"]));
}

#[test]
fn plays_and_tasks_are_chosen_by_name_or_place() {
    let playbook = "- name: First\n  hosts: all\n  vars: {n: 1}\n  tasks:\n\
        \x20 - name: same\n    debug:\n    vars: {n: 2}\n  - {name: same, debug: }\n\
        - {name: Second, hosts: 'all:nobody', vars: {n: 3}}\n";
    let project = with_playbook(playbook, &[]);
    assert_eq!(ask(&project, "get web1 n --play First").json(), json!(1));
    assert_eq!(ask(&project, "get web1 n --task site.yml:6").json(), json!(2));
    ask(&project, "get web1 n --task same").fails_with(&["site.yml:5", "site.yml:8"]);
    ask(&project, "get web1 n --task sane").fails_with(&["did you mean 'same'"]);
    ask(&project, "get web1 n --play Frist").fails_with(&["did you mean 'First'"]);
    let last = ask(&project, "get web1 n");
    assert!(last.stderr.contains("play 1 (First)") && !last.stderr.contains("nobody"));
    assert_eq!(last.json(), json!(3));
}

#[test]
fn explain_lists_the_tasks_that_set_a_value_or_may() {
    let tasks = "  - {name: perhaps, set_fact: {n: 1}, when: probe.rc == 0}\n\
        \x20 - {name: surely, set_fact: {n: 2}}\n";
    let explained = ask(&with_tasks(&format!("{PROBE}{tasks}"), &[]), "explain web1 n").json();
    assert_eq!(explained["value"], json!(2));
    let tasks = explained["tasks"].as_array().unwrap();
    let seen: Vec<_> = tasks.iter().map(|task| json!([task["name"], task["certain"]])).collect();
    assert_eq!(seen, [json!(["perhaps", false]), json!(["surely", true])]);
}

#[test]
fn render_takes_the_options_and_the_item_of_its_task() {
    let tasks = "  - template: {src: a.j2, dest: /a, variable_start_string: '<<', variable_end_string: '>>'}\n\
        \x20   loop: [x]";
    let project = with_tasks(tasks, &[("templates/a.j2", "<< item >> {{ kept }}\n")]);
    assert_eq!(project.kkvars("render web1 a.j2 --playbook site.yml").success(), "x {{ kept }}\n");
}

#[test]
fn several_paths_and_globs_make_one_table() {
    let project =
        with_tasks("", &[("group_vars/all.yml", "{db_port: 1, db_name: x, web: {n: 2}}")]);
    assert_eq!(
        project.kkvars("get web db_* web.n -o table").success(),
        "HOST  db_name  db_port  web.n\nweb1  x        1        2\nweb2  x        1        2\n"
    );
}

#[test]
fn where_sees_every_play_and_what_tasks_set() {
    let project = with_playbook(
        "
- {hosts: web1, gather_facts: false, vars: {early: 1}, tasks: [group_by: {key: chosen}]}
- hosts: all
  gather_facts: false
  vars: {late: '{{ inventory_hostname }}'}
  tasks:
  - {set_fact: {stage: before}}
  - {name: probe, command: hostname, register: probe}
  - {set_fact: {stage: after}, when: inventory_hostname == 'web2'}
",
        &[("inventory/group_vars/chosen.yml", "size: 2")],
    );
    for (condition, host) in [
        ("late == 'web2'", "web2"),
        ("stage == 'after'", "web2"),
        ("size | default(1) == 2", "web1"),
        ("early is defined", "web1"),
    ] {
        let condition = format!("--where \"{condition}\"");
        assert_eq!(ask(&project, &format!("hosts {condition}")).json(), json!([host]));
        let names = ask(&project, &format!("get all inventory_hostname {condition}"));
        assert_eq!(names.json(), json!({host: host}));
    }
    assert_eq!(ask(&project, "hosts chosen").json(), json!(["web1"]));
    assert_eq!(ask(&project, "eval web1 'early | default(0)'").json(), 1);
    let at_task = "get all stage --task probe --where \"stage == 'before'\"";
    assert_eq!(ask(&project, at_task).json(), json!({"web1": "before", "web2": "before"}));
    ask(&project, "hosts --where 'probe.rc == 0'").fails_with(&["only a run knows", "probe"]);
}

#[test]
fn a_sure_failure_is_sure_to_be_rescued() {
    let project = with_tasks(
        "
  - block:
    - {assert: {that: inventory_hostname == 'web1'}, when: inventory_hostname == 'web2'}
    - set_fact: {way: straight}
    rescue:
    - set_fact: {way: rescued}
",
        &[],
    );
    assert_eq!(ask(&project, "get all way").json(), json!({"web1": "straight", "web2": "rescued"}));
}

#[test]
fn an_answer_past_a_sure_failure_says_so() {
    let project = with_tasks("  - {name: stop, fail: }\n  - set_fact: {later: 1}", &[]);
    let outcome = ask(&project, "get web1 later");
    assert!(outcome.stderr.contains("the task 'stop' is sure to fail"), "{}", outcome.stderr);
    assert_eq!(outcome.json(), 1);
}

#[test]
fn a_written_loop_keeps_its_known_items() {
    let tasks = "  - set_fact: {'{{ item.name }}': '{{ item.value }}'}
    loop: [{name: first, value: 1}, {name: second, value: '{{ probe.rc }}'}]";
    let project = with_tasks(&format!("{PROBE}{tasks}"), &[]);
    assert_eq!(ask(&project, "get web1 first").json(), 1);
    ask(&project, "get web1 second").fails_with(&["only a run knows", "probe"]);
}

#[test]
fn an_unknown_entry_point_leads_to_each_that_fits() {
    let tasks = "  - include_role: {name: app, tasks_from: 'on-{{ probe.stdout }}'}";
    let project = with_tasks(
        &format!("{PROBE}{tasks}"),
        &[("roles/app/tasks/on-linux.yml", "- set_fact: {kernel: linux}")],
    );
    ask(&project, "get web1 kernel").fails_with(&["may set it", "probe"]);
    assert_eq!(ask(&project, "eval web1 'other is defined'").json(), false);
}

#[test]
fn gathering_hides_a_variable_that_is_named_like_a_fact() {
    let vars = ("inventory/group_vars/web.yml", "{ansible_system: mine, ansible_user_name: me}");
    let project =
        with_playbook("- hosts: all", &[vars, ("facts/web2", r#"{"ansible_system": "Linux"}"#)]);
    ask(&project, "get web1 ansible_system").fails_with(&["only a run knows"]);
    assert_eq!(ask(&project, "get web1 ansible_user_name").json(), "me");
    assert_eq!(ask(&project, "get web2 ansible_system --facts facts").json(), "Linux");
}

#[test]
fn a_variable_is_worked_out_anew_after_each_change_that_it_reads() {
    let note = "  - set_fact: {seen: '{{ seen | default([]) + [lookup(\"vars\", watched)] }}'}\n";
    let vars = "own: '{{ n | default(0) }}'
other: '{{ hostvars.web2.n | default(0) }}'
members: \"{{ query('inventory_hostnames', 'all') | length }}\"";
    let tasks = format!("{note}  - set_fact: {{n: 1}}\n{note}  - add_host: {{name: new}}\n{note}");
    let project = with_tasks(&tasks, &[("inventory/group_vars/all.yml", vars)]);
    for (name, seen) in [("own", [0, 1, 1]), ("other", [0, 1, 1]), ("members", [2, 2, 3])] {
        assert_eq!(ask(&project, &format!("get web1 seen -e watched={name}")).json(), json!(seen));
    }
}
