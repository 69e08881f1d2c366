//! A secret works as data in a run, and is never printed or stored in the clear.

use std::fs;

use kkvars::playbook::Playbook;
use kkvars::run::{Console, Event, Options, Runner};
use kkvars::store::{Sources, Store};
use kkvars::vault::Keyring;
use serde_json::json;

use crate::common::case::recap;
use crate::common::{Outcome, Project};
use crate::play;

const WITH_VAULT: &str = "--vault-password-file vault-pass";

fn encrypt(project: &Project, file: &str, text: &str) {
    let mut keyring = Keyring::default();
    keyring.add_password("default", b"letmein".to_vec());
    project.write(file, keyring.encrypt(text.as_bytes()).unwrap());
    project.write("vault-pass", "letmein");
}

#[track_caller]
fn assert_hides(outcome: &Outcome, secret: &str) {
    let printed = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(!printed.to_lowercase().contains(secret), "{secret} is in {printed}");
}

/// The bytes of all the state's files, as text.
fn stored(project: &Project) -> String {
    let files = fs::read_dir(project.root().join(".kkvars")).unwrap();
    let bytes = files.flat_map(|file| fs::read(file.unwrap().path()).unwrap()).collect::<Vec<_>>();
    String::from_utf8_lossy(&bytes).to_lowercase()
}

#[test]
fn an_encrypted_playbook_runs_like_a_plain_one() {
    let tasks = "
- {name: Wipe, command: touch wiped, tags: [never, wipe]}
- {name: First, command: touch first, tags: 'one, two', notify: [second handler, a topic]}
- meta: flush_handlers
- {name: Count, command: 'echo {{ n }}', loop: [1, 2], loop_control: {loop_var: n}, register: out}
- {name: Last, assert: {that: out.results | length == 2}}";
    let playbook = "
- hosts: [n1, n2]
  gather_facts: false
  serial: 1
  order: reverse_sorted
  strategy: linear
  max_fail_percentage: 10%
  roles: [app]
  handlers:
    - {name: first handler, fail: {}}
    - {name: second handler, command: touch second}
    - {name: third handler, command: touch third, listen: a topic}";
    let [plain, encrypted] = [play(""), play("")];
    for (file, text) in [("site.yml", playbook), ("roles/app/tasks/main.yml", tasks)] {
        plain.write(file, text);
        encrypt(&encrypted, file, text);
    }
    for flags in ["", "--skip-tags two", "--tags wipe", "--start-at-task 'app : Count'"] {
        let expected = plain.kkvars(&format!("run site.yml {flags}")).success();
        let run = format!("run site.yml {flags} {WITH_VAULT}");
        assert_eq!(encrypted.kkvars(&format!("{run} --show-secrets")).success(), expected);
        assert_eq!(recap(&encrypted.kkvars(&run).success()), recap(&expected));
    }
    let listed = encrypted.kkvars(&format!("run site.yml --list-tasks --list-tags {WITH_VAULT}"));
    assert_hides(&listed, "two");
    assert_eq!(
        listed.success().matches("TAGS").count(),
        7,
        "the play, its five tasks and the total"
    );
}

#[test]
fn names_made_from_a_secret_work_and_stay_hidden() {
    let project = play(
        r#"
  tasks:
    - group_by: {key: "customer {{ tenant }}"}
    - add_host: {name: "{{ tenant }}-{{ item }}.example", groups: added, ansible_connection: local}
      loop: [1, 2]
    - set_fact: {"quota_{{ tenant }}": 5}
    - name: Greet {{ tenant }}
      debug: {msg: "{{ group_names | map('upper') }} {{ groups | upper }}"}
    - debug: {msg: "{{ hostvars.n1 | list }} {{ hostvars | list }}"}
    - assert: {that: "lookup('vars', 'quota_' ~ tenant) == 5 and ('customer-' ~ tenant) in group_names"}
    - include_vars: "{{ tenant }}.yml"
    - {debug: {msg: "{{ broken }}"}, ignore_errors: true}
    - include_tasks: "tasks/{{ tenant }}.yml"
    - include_role: {name: "{{ tenant }}"}
    - set_fact: {seen: "{{ groups.added }}"}
- hosts: added
  gather_facts: false
  tasks:
    - {command: "echo {{ inventory_hostname_short | upper }}", register: echoed}
    - {debug: {msg: "{{ missing }}"}, ignore_errors: true}
- hosts: "no_{{ tenant }}"
- hosts: n1
  gather_facts: false
  tasks:
    - block: [include_tasks: "no-{{ tenant }}.yml"]
      rescue: [debug: {var: ansible_failed_result}]
    - {debug: {}, changed_when: true, notify: "{{ tenant }}"}"#,
    );
    encrypt(&project, "private.yml", "tenant: plumkettle");
    project.write("plumkettle.yml", "broken: '{{ missing }}'");
    project.write("tasks/plumkettle.yml", "- {debug: {msg: '{{ missing }}'}, ignore_errors: true}");
    project.write("roles/plumkettle/tasks/main.yml", "- debug: {var: role_path}");
    project.write("ansible.cfg", "[defaults]\nerror_on_missing_handler = false");

    for flags in ["-o json", "-vvv --save"] {
        let outcome = project
            .kkvars(&format!("run site.yml -l n1,added -e @private.yml {WITH_VAULT} {flags}"));
        assert_hides(&outcome, "plumkettle");
        assert!(outcome.stderr.contains("no handler is named"), "{outcome:?}");
        assert!(outcome.stdout.contains("********#2"), "{outcome:?}");
    }
    assert!(!stored(&project).contains("plumkettle"));
}

#[test]
fn what_a_no_log_task_gives_is_a_secret() {
    let project = play(
        r#"
  tasks:
    - no_log: true
      block:
        - {command: cat token, register: issued}
        - {command: "echo {{ item }}", loop: "{{ [lookup('file', 'token')] }}", register: looped}
        - set_fact: {by_token: "{{ {lookup('file', 'token'): 1} }}"}
        - include_vars: lazy.yml
        - add_host: {name: extra, key: "{{ lookup('file', 'token') }}"}
        - add_hostvars: {hosts: n2, vars: {handed: "{{ lookup('file', 'token') }}"}}
        - result: {key: "{{ lookup('file', 'token') }}"}
        - set_stats: {data: {key: "{{ lookup('file', 'token') }}"}}
    - block: [{shell: "exit 1 # {{ lookup('file', 'token') }}", no_log: true}]
      rescue: [debug: {msg: ["{{ ansible_failed_task.args }}", "{{ ansible_failed_result }}"]}]
    - debug:
        msg:
          - "{{ issued.stdout | upper }}"
          - "{{ looped }}"
          - "{{ by_token | first }}"
          - "{{ lazy.token }}"
          - "{{ hostvars.extra.key }} {{ hostvars.n2.handed }}"
          - "{{ kkvars_result }}"
    - set_fact: {was_issued: "{{ issued.changed }}", derived: "{{ issued.stdout | upper }}"}"#,
    );
    project.write("token", "figladder");
    project.write("lazy.yml", "lazy: {token: \"{{ lookup('file', 'token') }}\"}");
    project.write("vault-pass", "letmein");

    let without_password = project.kkvars("run site.yml -l n1 -o json --save");
    assert_hides(&without_password, "figladder");
    assert!(without_password.stderr.contains("derived was not saved"), "{without_password:?}");
    without_password.success();
    assert_eq!(project.kkvars("get n1 was_issued -o json").json(), json!(true));

    assert_hides(
        &project.kkvars(&format!("run site.yml -l n1 -v --save {WITH_VAULT}")),
        "figladder",
    );
    assert!(!stored(&project).contains("figladder"));
    let derived = project.kkvars(&format!("get n1 derived -o json --show-secrets {WITH_VAULT}"));
    assert_eq!(derived.json(), json!("FIGLADDER"));
}

#[test]
fn what_a_module_lists_as_secret_stays_hidden_and_keeps_its_value() {
    let project = play(
        r#"
  tasks:
    - {enrol: {}, register: enrolled}
    - {command: cat token, register: read_back}
    - debug: {msg: "{{ enrolled.cmd | upper }} {{ read_back.stdout }}"}
    - copy: {content: "{{ enrolled.cmd }}", dest: ./copied}"#,
    );
    project.write("token", "oakspoon");
    project.write(
        "library/enrol",
        r#"#!/bin/sh
# WANT_JSON
echo '{"cmd": "join oakspoon", "_ansible_new_secrets": ["oakspoon"]}'"#,
    );
    let outcome = project.kkvars("run site.yml -l n1 -v --save");
    assert_hides(&outcome, "oakspoon");
    assert!(outcome.success().contains("join ********"));
    assert_eq!(project.read("copied"), "join oakspoon");
    assert!(!stored(&project).contains("oakspoon"));
}

#[test]
fn a_password_from_a_flag_is_a_secret() {
    let project = play("\n  tasks:\n    - debug: {msg: '{{ ansible_password | upper }}'}");
    project.write("login", "oakspoon");
    let outcome = project.kkvars("run site.yml --connection-password-file login");
    assert_hides(&outcome, "oakspoon");
    outcome.success();
}

/// Types `unseen` where the answer isn't shown, and `seen` where it is.
struct Typist;

impl Console for Typist {
    fn show(&self, _: Event<'_>) {}

    fn ask(&self, _prompt: &str, echo: bool) -> Option<String> {
        Some(if echo { "seen" } else { "unseen" }.into())
    }
}

#[test]
fn what_is_typed_unseen_is_a_secret() {
    let project = play(
        r#"
  vars_prompt: [{name: pin}, {name: city, private: false}]
  tasks:
    - {pause: {echo: false}, register: asked}
    - set_fact: {typed: ["{{ pin }}", "{{ city }}", "{{ asked.user_input }}"]}"#,
    );
    let mut sources = Sources::default();
    sources.inventories = vec![project.root().join("inventory").display().to_string()];
    let store = Store::open(&sources, Default::default()).unwrap();
    let loader = store.snapshot().loader().clone();
    let playbook = Playbook::load(&project.root().join("site.yml"), &loader, &Default::default());
    Runner::new(&store, Options::new(loader.config()), &Typist).run(&playbook.unwrap()).unwrap();

    let snapshot = store.snapshot();
    let typed = snapshot.resolver().host("n1").unwrap().get(&"typed".parse().unwrap()).unwrap();
    assert_eq!(typed.text(), "['unseen', 'seen', 'unseen']");
    assert_eq!(typed.shown(), "['********', 'seen', '********']");
}

#[test]
fn secrets_and_passwords_stay_out_of_the_output_and_the_state() {
    let project = play(
        r#"
  vars_files: [private.yml]
  ignore_errors: true
  tasks:
    - name: Use {{ key }}
      shell: echo {{ key }} | rev; echo {{ key }} >&2; exit 1
      register: used
    - debug: {msg: "{{ used.stdout }} {{ used.stderr | upper }}"}
    - debug: {msg: "{{ item }}"}
      loop: ["{{ key }}"]
    - command: "{{ key }} --help"
    - command: printenv KEY
      environment: {KEY: "{{ key }}"}
    - template: {src: key.j2, dest: ./key.txt}
    - lineinfile: {path: ./lines.txt, line: "key {{ key }}", create: true}
    - assert: {that: false, fail_msg: "not {{ key }}"}
    - include_vars: private.yml
    - include_vars: "{{ key }}.yml"
    - set_stats: {data: {key: "{{ key }}"}}
    - add_hostvars: {hosts: n2, vars: {handed: "{{ key }}"}}
    - result: {key: "{{ key }}"}
    - debug: {var: "hostvars.n2"}
    - command: echo {{ ansible_become_password }}
      register: false_start
      no_log: "{{ ansible_verbosity == 9 }}"
    - set_fact: {false_start: forgotten}"#,
    );
    encrypt(&project, "private.yml", "key: plumkettle");
    project.write("key.j2", "key={{ key }}\n");
    project.write("host_vars/n1.yml", "ansible_become_password: figladder");
    project.write("host_vars/n2.yml", "ansible_password: oakspoon");

    let run = |flags: &str| {
        let _absent =
            ["key.txt", "lines.txt"].map(|file| fs::remove_file(project.root().join(file)));
        let outcome = project
            .kkvars(&format!("run site.yml -l n1 --diff --vault-password-file vault-pass {flags}"));
        assert_eq!(
            (outcome.code, project.read("key.txt").as_str()),
            (Some(0), "key=plumkettle\n"),
            "{outcome:?}"
        );
        (outcome.stdout + &outcome.stderr).to_lowercase()
    };
    for printed in [
        run("-vvv"),
        run("-o json --save"),
        String::from_utf8_lossy(&fs::read(project.root().join(".kkvars/state.db")).unwrap()).into(),
    ] {
        for hidden in ["plumkettle", "elttekmulp", "figladder", "oakspoon"] {
            assert!(!printed.contains(hidden), "{hidden} is in {printed}");
        }
    }
    let shown = run("-v --show-secrets");
    assert!(
        shown.contains("elttekmulp plumkettle")
            && !shown.contains("figladder")
            && !shown.contains("oakspoon"),
        "{shown}"
    );
}
