use serde_json::{Value, json};

use crate::common::Project;
use crate::{UNLOCK, write_encrypted};

const DIFF: &str = "diff --from old --to new --playbook site.yml";

/// Two folders that differ where `files` say `«old|new»`.
fn sides(files: &[(&str, &str)]) -> Project {
    let choice = regex::Regex::new(r"(?s)«(.*?)\|(.*?)»").unwrap();
    let project = Project::new(&[]);
    for (side, kept) in [("old", "$1"), ("new", "$2")] {
        project.write(&format!("{side}/inventory/hosts.ini"), "[web]\nweb1\nweb2\n[db]\ndb1\n");
        for (name, text) in files {
            project.write(&format!("{side}/{name}"), &*choice.replace_all(text, kept));
        }
    }
    project
}

fn on_web(tasks: &str) -> String {
    format!("- hosts: web\n  tasks:\n{tasks}")
}

/// Each row's kind, path and sides.
fn rows(project: &Project) -> Value {
    let rows = project.kkvars(&format!("{DIFF} -o json")).json();
    let brief = |row: &Value| json!([row["kind"], row["path"], row["before"], row["after"]]);
    rows.as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn variables_count_in_every_play_and_role_and_outside_them() {
    let project = sides(&[
        ("inventory/group_vars/db.yml", "idle: «1|2»\n"),
        ("inventory/group_vars/web.yml", "everywhere: «1|2»\n"),
        ("roles/app/defaults/main.yml", "included: «1|2»\n"),
        ("roles/app/tasks/main.yml", "- ping:\n"),
        (
            "site.yml",
            "- hosts: web\n- hosts: web\n  name: «Old|New»\n  vars: {later: «1|2»}\n  tasks:\n    - include_role: {name: app}\n",
        ),
    ]);
    let row = |path, hosts| json!({"kind": "variable", "path": path, "before": 1, "after": 2, "hosts": hosts});
    let web = json!(["web1", "web2"]);
    assert_eq!(
        project.kkvars(&format!("{DIFF} -o json")).json(),
        json!([
            row("everywhere", &web),
            row("idle", &json!(["db1"])),
            row("included", &web),
            row("later", &web)
        ])
    );
}

#[test]
fn tasks_are_matched_across_insertions_and_renames() {
    let tasks = on_web(
        "«|    - debug: {msg: new}\n»    - debug: {msg: same}
    - {name: «old name|new name», command: date}
    - {name: stops, ping: , when: «true|false»}
    - {name: loops, file: {path: '{{ item }}', mode: «a|b»}, loop: [«x, |»y], become: «no|yes»}\n",
    );
    assert_eq!(
        rows(&sides(&[("site.yml", &tasks)])),
        json!([
            ["task", "debug", "wont", "will"],
            ["argument", "name", "old name", "new name"],
            ["task", "stops", "will", "wont"],
            ["argument", "become", false, true],
            ["argument", "item", "x", null],
            ["argument", "args.mode", "a", "b"],
        ])
    );
}

#[test]
fn hosts_share_a_changed_line_though_their_files_differ() {
    let project = sides(&[
        ("templates/a.j2", "{{ inventory_hostname }} {{ playbook_dir }}\nport=«80|81»\n"),
        ("site.yml", &on_web("    - template: {src: a.j2, dest: '{{ playbook_dir }}/a'}\n")),
    ]);
    let text = project.kkvars(DIFF).success();
    assert!(text.ends_with("/new/a changes  web1, web2\n  line 2\n  - port=80\n  + port=81\n\n1 change on 2 hosts.\n"), "{text}");
    let markdown = project.kkvars(&format!("{DIFF} -o markdown")).success();
    assert!(markdown.ends_with("```diff\n@@ line 2 @@\n- port=80\n+ port=81\n```\n"), "{markdown}");
}

#[test]
fn a_change_in_something_unknown_is_a_difference() {
    let template = "    - template: {src: a.j2, dest: /etc/a}\n";
    let in_branch = "{% if ansible_system == 'Linux' %}«before|after»{% endif %}";
    let cases: [(&str, &[(&str, &str)]); 9] = [
        (template, &[("templates/a.j2", in_branch)]),
        (
            template,
            &[
                ("templates/a.j2", "{% if ansible_system %}{% include 'b.j2' %}{% endif %}"),
                ("templates/b.j2", "«before|after»"),
            ],
        ),
        (
            "    - debug: {msg: \"{{ lookup('template', 'a.j2') }}\"}\n",
            &[("templates/a.j2", in_branch)],
        ),
        ("    - debug: {msg: '{{ ansible_system }} «before|after»'}\n", &[]),
        ("    - {debug: {msg: '{{ ansible_system ~ x }}'}, vars: {x: «before|after»}}\n", &[]),
        ("    - {ping: , when: ansible_system == '«before|after»'}\n", &[]),
        ("    - {ping: , loop: '{{ ansible_facts.«before|after» }}'}\n", &[]),
        (
            "    - include_tasks: '{{ ansible_system }}.yml'\n",
            &[("Linux.yml", "- command: «before|after»\n")],
        ),
        (
            "    - include_vars: '{{ ansible_system }}.yml'\n",
            &[("vars/Linux.yml", "x: «before|after»\n")],
        ),
    ];
    for (tasks, files) in cases {
        let project = sides(&[files, &[("site.yml", &on_web(tasks))]].concat());
        let outcome = project.kkvars(&format!("{DIFF} --exit-code"));
        assert!(outcome.code == Some(3) && outcome.stdout.contains("after"), "{tasks}{outcome:?}");
        let same = project.kkvars("diff --from old --to old --playbook site.yml").success();
        assert_eq!(same, "No differences.\n", "{tasks}");
    }
}

#[test]
fn chance_and_moved_lines_are_no_difference() {
    let tasks = on_web(
        "«|    # A comment.\n»    - set_fact: {drawn: '{{ 99999999 | random }}'}
    - {command: 'echo {{ drawn }} {{ now() }}', register: out}
    - {template: {src: a.j2, dest: /etc/a}, when: out.rc == 0}\n",
    );
    let project = sides(&[("site.yml", &tasks), ("templates/a.j2", "{{ 99999999 | random }}")]);
    assert_eq!(rows(&project), json!([]));
}

#[test]
fn a_new_fault_is_a_difference() {
    let project =
        sides(&[("site.yml", &on_web("    - ping:\n«|    - include_role: {name: gone}\n»"))]);
    let text = project.kkvars(DIFF).success();
    assert!(text.contains("Now fails:") && text.contains("gone"), "{text}");
}

#[test]
fn a_file_that_holds_a_secret_changes_unseen() {
    let project = sides(&[
        ("templates/a.j2", "key=«hunter1|{{ key }}»\n"),
        ("site.yml", &on_web("    - template: {src: a.j2, dest: /etc/a}\n")),
    ]);
    write_encrypted(&project, "new/inventory/group_vars/all.yml", "key: hunter2\n");
    for format in ["text", "json", "markdown"] {
        let text = project.kkvars(&format!("{DIFF} -o {format} {UNLOCK}")).success();
        assert!(text.contains("/etc/a") && !text.contains("hunter"), "{text}");
    }
    assert!(
        project
            .kkvars(&format!("{DIFF} --show-secrets {UNLOCK}"))
            .success()
            .contains("+ key=hunter2")
    );
}

#[test]
fn an_assertion_shows_its_variables_and_that_it_starts_to_fail() {
    let tasks = "    - {assert: {that: \"'b' not in removed\"}, vars: {removed: «a|b»}}
    - debug: {msg: «1|2»}
";
    assert_eq!(
        rows(&sides(&[("site.yml", &on_web(tasks))])),
        json!([
            ["argument", "fails", null, true],
            ["argument", "vars.removed", "a", "b"],
            ["argument", "args.msg", 1, 2],
        ])
    );
}
