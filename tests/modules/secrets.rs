//! A secret is data to a module, and is in no message.

use kkvars::vault::Keyring;
use serde_json::{Value, json};

use crate::common::{Outcome, Project};

/// Runs `tasks`, with `vars` in an encrypted file. Each text in them holds `hush`.
fn run(project: &Project, vars: &Value, tasks: &Value) -> Outcome {
    let mut keyring = Keyring::default();
    keyring.add_password("default", "made-up");
    project.write("host_vars/n1.yml", keyring.encrypt(vars.to_string().as_bytes()).unwrap());
    project.write("password", "made-up");
    let play = json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}]);
    project.write("site.yml", play.to_string());
    let outcome =
        project.kkvars("run site.yml -i n1, -c local -v --diff --vault-password-file password");
    let printed = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(!printed.to_lowercase().contains("hush"), "{printed}");
    outcome
}

#[test]
fn every_module_works_on_a_secrets_text() {
    let project = Project::new(&[
        ("files/hush-a/1", "one\n"),
        ("files/hush-a/run", "#!/bin/sh\ncp \"$1\" scripted\n"),
        ("templates/hush-a", "{{ word }}\n"),
        ("library/words", "#!/bin/sh\n. \"$1\"\necho \"$text\" >worded\necho '{}'\n"),
    ]);
    let vars = json!({"name_": "hush-a", "word": "hush-b", "bits": "0640", "yes_": true});
    let file = "{{ name_ }}/{{ word }}";
    let tasks = json!([
        {"file": {"path": "{{ name_ }}", "state": "directory"}},
        {"template": {"src": "{{ name_ }}", "dest": file, "mode": "{{ bits }}"}},
        {"lineinfile": {"path": file, "line": "{{ name_ }}", "insertbefore": "{{ word }}"}},
        {"replace": {"path": file, "regexp": "{{ word }}", "replace": "{{ word }}!"}},
        {"blockinfile": {"path": file, "block": "{{ word }}", "marker": "{{ name_ }}{mark}"}},
        {"copy": {"src": "{{ name_ }}/1", "dest": "{{ name_ }}/", "force": "{{ yes_ }}"}},
        {"file": {"src": file, "dest": "link", "state": "link"}},
        {"command": {"argv": ["tar", "cf", "{{ word }}.tar", "{{ name_ }}"]}},
        {"unarchive": {"src": "{{ word }}.tar", "dest": "{{ name_ }}", "remote_src": true}},
        {"script": "{{ name_ }}/run {{ name_ }}/{{ word }}"},
        {"shell": {"cmd": "echo $A >../shelled", "chdir": "{{ name_ }}"}, "environment": {"A": "{{ word }}"}},
        {"fetch": {"src": file, "dest": "{{ word }}", "flat": true}},
        {"find": {"paths": "{{ name_ }}", "patterns": "{{ word }}"}, "register": "found"},
        {"stat": {"path": file}, "register": "seen"},
        {"assert": {"that": ["found.matched == 1", "seen.stat.mode == bits"]}},
        {"words": {"text": "{{ word }}"}},
    ]);
    run(&project, &vars, &tasks).success();
    let edited = "hush-a\nhush-b!\nhush-aBEGIN\nhush-b\nhush-aEND\n";
    for copy in ["link", "hush-a/hush-a/hush-b", "scripted", "hush-b"] {
        assert_eq!(project.read(copy), edited, "{copy}");
    }
    assert_eq!(project.read("hush-a/1"), "one\n");
    assert_eq!([project.read("shelled"), project.read("worded")], ["hush-b\n"; 2]);
}

#[test]
fn no_failure_of_a_module_quotes_one() {
    let project = Project::new(&[("file", "a\n"), ("files/hush-folder/1", "")]);
    let vars = json!({"s": "hush(", "line": "hush-program %s", "folder": "hush-folder"});
    let failing = json!([
        {"copy": {"src": "{{ s }}", "dest": "x"}},
        {"copy": {"content": "", "dest": "{{ s }}/x"}},
        {"copy": {"content": "", "dest": "x", "owner": "{{ s }}"}},
        {"copy": {"content": "", "dest": "x", "mode": "{{ s }}"}},
        {"copy": {"content": "", "dest": "x", "validate": "{{ line }}"}},
        {"template": {"src": "{{ folder }}", "dest": "x"}},
        {"fetch": {"src": "file", "dest": "file/{{ s }}/x", "flat": true}},
        {"file": {"path": "{{ s }}", "state": "file"}},
        {"replace": {"path": "file", "regexp": "{{ s }}"}},
        {"replace": {"path": "file", "regexp": "a", "encoding": "{{ s }}"}},
        {"slurp": {"src": "{{ s }}"}},
        {"command": "{{ line }}"},
        {"script": "{{ line }}"},
        {"unarchive": {"src": "{{ s }}", "dest": ".", "remote_src": true}},
        {"setup": {"gather_subset": "{{ s }}"}},
        {"async_status": {"jid": "{{ s }}/x"}},
    ]);
    let count = failing.as_array().unwrap().len();
    let printed =
        run(&project, &vars, &json!([{"block": failing, "ignore_errors": true}])).success();
    assert!(printed.contains(&format!("ignored={count}")), "{printed}");
}

#[test]
fn no_failure_of_a_connection_quotes_one() {
    let project = Project::new(&[
        ("ssh", "#!/bin/sh\necho \"refused: $*\" | tr A-Z a-z >&2\nexit 255\n"),
        ("library/old", "#!/usr/bin/python\n"),
    ]);
    let over_ssh = json!({"ansible_connection": "ssh", "ansible_ssh_executable": "./ssh"});
    let by_su = json!({"ansible_become": true, "ansible_become_method": "su", "ansible_become_exe": "echo"});
    let settings = [
        ("ansible_connection", json!({})),
        ("ansible_timeout", json!({})),
        ("ansible_python_interpreter", json!({})),
        ("ansible_become", json!({})),
        ("ansible_become_method", json!({"ansible_become": true})),
        ("ansible_become_user", by_su),
        ("ansible_ssh_executable", json!({"ansible_connection": "ssh"})),
        ("ansible_host", over_ssh.clone()),
        ("ansible_port", over_ssh.clone()),
        ("ansible_user", over_ssh.clone()),
        ("ansible_private_key_file", over_ssh.clone()),
        ("ansible_ssh_extra_args", over_ssh),
    ];
    let mut tasks = Vec::new();
    for (name, mut vars) in settings {
        vars[name] = json!("{{ s }}");
        tasks.push(
            json!({"old": {}, "vars": vars, "ignore_errors": true, "ignore_unreachable": true}),
        );
    }
    for keyword in ["remote_user", "delegate_to", "become_user", "become_exe"] {
        let mut task = json!({"ping": {}, "ignore_errors": true, "ignore_unreachable": true});
        task[keyword] = json!("{{ s | lower }}");
        task["vars"] = if keyword.starts_with("become") {
            json!({"ansible_become": true, "ansible_become_method": "su"})
        } else {
            json!({"ansible_connection": "ssh", "ansible_ssh_executable": "./ssh"})
        };
        if keyword == "become_user" {
            task["become_exe"] = json!("echo");
        } else if keyword == "become_exe" {
            task["become_user"] = json!("other");
        }
        tasks.push(task);
    }
    let printed = run(&project, &json!({"s": "Hush-X"}), &json!(tasks)).success();
    assert!(printed.contains(&format!("ignored={}", tasks.len())), "{printed}");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_bridged_module_gets_a_secrets_text() {
    let project = Project::new(&[("hush-a/1", "one\n")]);
    let tasks =
        json!([{"assemble": {"src": "{{ folder }}", "dest": "{{ playbook_dir }}/{{ file }}"}}]);
    run(&project, &json!({"folder": "hush-a", "file": "hush-b"}), &tasks).success();
    assert_eq!(project.read("hush-b"), "one\n");
}
