use serde_json::{Value, json};

use crate::common::Project;
use crate::{ALL, HOSTS, UNLOCK, write_encrypted};

fn with_tasks(tasks: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new(files);
    project.write(HOSTS.0, HOSTS.1);
    project.write("site.yml", format!("- hosts: all\n  tasks:\n{tasks}"));
    project
}

/// The outcomes of the task with this name.
fn outcomes(project: &Project, name: &str) -> Value {
    let plan = project.kkvars("plan site.yml -o json").json();
    let tasks = plan["plays"][0]["tasks"].as_array().unwrap();
    tasks.iter().find(|task| task["name"] == name).unwrap()["outcomes"].clone()
}

#[test]
fn hosts_that_agree_share_an_outcome() {
    let project = with_tasks(
        "    - {name: greet, debug: {msg: '{{ item }} {{ group_names[0] }}'}, loop: [a, b], when: \"item == 'a' and 'web' in group_names\"}\n",
        &[],
    );
    assert_eq!(
        outcomes(&project, "greet"),
        json!([
            {"hosts": ["web1", "web2"], "runs": "will", "calls": [
                {"item": "a", "runs": "will", "arguments": {"msg": "a web"}},
                {"item": "b", "runs": "wont"},
            ]},
            {"hosts": ["db1"], "runs": "wont", "calls": [
                {"item": "a", "runs": "wont"},
                {"item": "b", "runs": "wont"},
            ]},
        ])
    );
    let limited = project.kkvars("plan site.yml --limit db").success();
    assert!(limited.contains("won't run on db1") && !limited.contains("web1"), "{limited}");
}

#[test]
fn what_only_a_run_knows_stays_as_written() {
    let project = with_tasks(
        "    - {name: count, command: nproc, register: cores}
    - name: tune
      sysctl: {name: '{{ 1 + 1 }}', value: ['{{ 2 + 2 }}', '{{ cores.stdout }}'], seed: '{{ 9 | random }}'}
      when: cores.rc == 0\n",
        &[],
    );
    let call = &outcomes(&project, "tune")[0]["calls"][0];
    assert_eq!(call["runs"], "may");
    assert_eq!(
        call["arguments"],
        json!({
            "name": 2,
            "value": [4, {"__unresolved": "{{ cores.stdout }}"}],
            "seed": {"__unresolved": "{{ 9 | random }}"},
        })
    );
    assert!(call["unknown"][0].as_str().unwrap().contains("count"), "{call}");
}

#[test]
fn a_template_is_shown_around_its_unknowns() {
    for (source, content) in [
        ("a={{ 1 + 1 }}\nb={{ ansible_facts.system | lower }}\nc\n", "a=2\nb=<unknown>\nc\n"),
        (
            "{% for n in [1, 2] %}\n{{ n }}{{ ansible_system }}\n{% endfor %}\n",
            "1<unknown>\n2<unknown>\n",
        ),
        (
            "{% set n = 1 %}\n{% if ansible_system == 'Linux' %}\n{% set n = 2 %}\n{% endif %}\nn={{ n }}\nend\n",
            "<unknown>\nn=<unknown>\nend\n",
        ),
        (
            "{% set all = [] %}\na\n{% if ansible_system == 'Linux' %}{{ all.append(1) }}{% endif %}\n{{ all }}\n",
            "a\n<unknown>\n",
        ),
        ("{% filter b64encode %}{{ ansible_system }}{% endfilter %} b\n", "<unknown> b\n"),
    ] {
        let tasks = "    - {name: write, template: {src: a.j2, dest: /etc/a}}\n";
        let project = with_tasks(tasks, &[("templates/a.j2", source)]);
        assert_eq!(
            outcomes(&project, "write")[0]["calls"][0]["files"],
            json!([{"path": "/etc/a", "content": content, "known": false}]),
            "{source}"
        );
    }
}

#[test]
fn a_copied_folder_lists_each_file() {
    let project = with_tasks(
        "    - {name: whole, copy: {src: conf, dest: /etc}}\n    - {name: inside, copy: {src: conf/, dest: /etc/}}\n",
        &[("files/conf/a", "text\n"), ("files/conf/sub/b", "\0")],
    );
    let sum = "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d";
    for (task, folder) in [("whole", "/etc/conf"), ("inside", "/etc")] {
        assert_eq!(
            outcomes(&project, task)[0]["calls"][0]["files"],
            json!([
                {"path": format!("{folder}/a"), "content": "text\n", "known": true},
                {"path": format!("{folder}/sub/b"), "content": {"size": 1, "sha256": sum}, "known": true},
            ])
        );
    }
}

#[test]
fn secrets_are_masked_and_text_stays_text() {
    let project = with_tasks(
        "    - template: {src: a.j2, dest: /etc/a}
    - copy: {src: key, dest: /etc/key}
    - {command: 'login {{ item }}', loop: [hunter3], no_log: true}
    - user: {name: app, password: hunter4}
    - {name: \"ring \\a\", copy: {content: \"\\e[2J\", dest: \"/etc/\\e[H\"}}\n",
        &[("templates/a.j2", "key={{ key }} {{ ansible_system }}\n")],
    );
    write_encrypted(&project, ALL, "key: hunter1\n");
    write_encrypted(&project, "files/key", "hunter2\n");
    for format in ["text", "json", "yaml"] {
        let plan = project.kkvars(&format!("plan site.yml -o {format} {UNLOCK}")).success();
        assert!(!plan.contains("hunter") && !plan.contains(['\x07', '\x1b']), "{plan}");
    }
    let shown = project.kkvars(&format!("plan site.yml --show-secrets {UNLOCK}")).success();
    for secret in ["hunter1", "hunter2", "hunter3", "hunter4", "\\u{1b}[2J"] {
        assert!(shown.contains(secret), "{secret} is not in {shown}");
    }
}

#[test]
fn a_task_that_is_certain_to_fail_fails_the_plan() {
    let project =
        with_tasks("    - debug: {msg: '{{ prot }}'}\n    - {name: later, ping: }\n", &[]);
    let outcome = project.kkvars("plan site.yml");
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stdout.contains("prot") && outcome.stdout.contains("later"), "{outcome:?}");
}

#[test]
fn the_library_plans_too() {
    let folder = with_tasks("    - {name: greet, ping: , tags: a}\n    - {ping: , tags: b}\n", &[]);
    let mut loading = kkvars::loader::LoaderOptions::default();
    loading.root = folder.root().to_owned();
    let mut options = kkvars::ProjectOptions::default();
    options.sources.playbook = Some("site.yml".into());
    let loader = kkvars::loader::Loader::open(loading).unwrap();
    let project = kkvars::Project::open_with(loader.into(), &options).unwrap();
    let mut only_a = kkvars::inspect::PlanOptions::default();
    only_a.tags = vec!["a".into()];
    let plan = project.plan(&only_a).unwrap();
    let last = plan.plays[0].tasks.last().unwrap();
    assert_eq!((last.name.as_str(), last.outcomes[0].hosts.len()), ("greet", 3));
}

#[test]
fn a_host_that_fails_a_guard_goes_no_further() {
    let project = with_tasks(
        "    - {name: guard, assert: {that: inventory_hostname == 'web1'}}\n    - {name: later, ping: }\n",
        &[],
    );
    let outcome = project.kkvars("plan site.yml -o json");
    assert_eq!(outcome.code, Some(1));
    let plan: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(plan["faults"][0]["message"], "the task 'guard' is sure to fail");
    assert_eq!(plan["plays"][0]["tasks"][2]["outcomes"][0]["hosts"], json!(["web1"]));
}
