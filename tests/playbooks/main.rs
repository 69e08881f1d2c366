//! `kkvars run`, where a recorded case can't tell.

#[path = "../common/mod.rs"]
mod common;

mod action_plugins;
mod callbacks;
mod fact_cache;
mod includes;
mod output;
mod secrets;
mod settings;
mod walk;
mod watching;
mod written_files;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use common::case::recap;
use common::{KKVARS, Outcome, Project, checkout, tool};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};
use walkdir::WalkDir;

fn sample() -> Project {
    let project = Project::new(&[]);
    for part in ["inventory", "playbooks", "kkvars.yml"] {
        let entries = WalkDir::new(checkout().join(part))
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "out");
        for file in entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
            let name = file.path().strip_prefix(checkout()).unwrap();
            project.write(name.to_str().unwrap(), fs::read(file.path()).unwrap());
        }
    }
    project
}

/// The mode and text of each file that the install wrote.
fn installed(project: &Project) -> BTreeMap<PathBuf, (u32, String)> {
    let root = project.root().join("playbooks/out");
    let describe = |entry: walkdir::DirEntry| {
        let content = (
            fs::metadata(entry.path()).unwrap().permissions().mode(),
            fs::read_to_string(entry.path()).unwrap(),
        );
        (entry.path().strip_prefix(&root).unwrap().to_owned(), content)
    };
    WalkDir::new(&root)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
        .map(describe)
        .collect()
}

/// One play on the local hosts n1, n2 and n3. `body` holds its keywords, indented by two spaces.
fn play(body: &str) -> Project {
    let playbook = format!("- hosts: all\n  gather_facts: false{body}\n");
    Project::new(&[("inventory", "n[1:3] ansible_connection=local\n"), ("site.yml", &playbook)])
}

fn events(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_second_install_changes_nothing() {
    let project = sample();
    let rehearsal = project.kkvars("run playbooks/install.yml --check").success();
    assert!(!project.root().join("playbooks/out").exists(), "{rehearsal}");

    let first = project.kkvars("run playbooks/install.yml -vvv --diff").success();
    let token = project.read("playbooks/out/host1/token");
    assert_eq!((token.len(), &token), (33, &project.read("playbooks/out/host5/token")));
    assert!(!first.contains(token.trim()));

    let files = installed(&project);
    let second = recap(&project.kkvars("run playbooks/install.yml").success());
    assert_eq!(
        second.as_object().unwrap().values().map(|counts| &counts["changed"]).collect::<Vec<_>>(),
        [0; 5]
    );
    assert_eq!(installed(&project), files);
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn ansible_installs_the_same_files() {
    let ansible = tool("ansible-playbook");
    let (ours, theirs) = (sample(), sample());
    let mut command = theirs.command(ansible);
    command.args(["-i", "inventory", "playbooks/install.yml"]).env("ANSIBLE_PIPELINING", "1");
    let printed = Outcome::from(command.output().unwrap()).success();
    assert_eq!(recap(&ours.kkvars("run playbooks/install.yml").success()), recap(&printed));
    assert_eq!(installed(&ours), installed(&theirs));
}

#[test]
fn the_kubekey_sample_writes_its_balancer() {
    let project = sample();
    let mut command = project.command(common::KKVARS);
    command.current_dir(project.root().join("playbooks/kubekey"));
    command.args(["run", "site.yaml", "-i", "inventory.yaml", "--config", "config.yaml"]);
    Outcome::from(command.output().unwrap()).success();
    assert_eq!(
        project.read("playbooks/kubekey/out/edge1/balancer.cfg"),
        "listen api\n  bind 127.0.0.1:8443\n  maxconn 500\n  server cp1 192.0.2.11:6443\n  \
         server cp2 192.0.2.12:6443 backup\n"
    );
}

#[test]
fn only_save_stores_a_run() {
    let project = sample();
    project.kkvars("run playbooks/survey.yml").success();
    project.kkvars("run playbooks/survey.yml --save --check").success();
    assert!(!project.root().join(".kkvars").exists());

    assert!(project.kkvars("run playbooks/survey.yml --save").success().contains("revision 1"));
    assert_eq!(
        project.kkvars("get host2 capacity -o json").json(),
        json!({"host3": 110, "host4": 110, "host5": 250})
    );
    assert_eq!(
        project.kkvars("result -o json").json(),
        json!({"cluster": {"name": "demo", "worker_pods": 470}})
    );

    project.write(
        "later.yml",
        "- {hosts: host1, gather_facts: false, tasks: [assert: {that: capacity.host5 == 250}]}",
    );
    project.kkvars("run later.yml").success();
}

#[test]
fn hosts_work_at_the_same_time() {
    let project = play(
        "
  tasks:
    - shell: touch {{ inventory_hostname }}; until [ -e n1 ] && [ -e n2 ] && [ -e n3 ]; do sleep 0.01; done
      timeout: 20",
    );
    project.kkvars("run site.yml").success();
}

#[test]
fn a_free_host_does_not_wait_for_the_others() {
    let project = play(
        "
  strategy: free
  tasks:
    - shell: until [ -e n2 ] && [ -e n3 ]; do sleep 0.01; done
      when: inventory_hostname == 'n1'
      timeout: 20
    - command: touch {{ inventory_hostname }}",
    );
    project.kkvars("run site.yml").success();
}

#[test]
fn throttle_and_forks_make_hosts_take_turns() {
    for (strategy, throttle, forks) in
        [("linear", 1, 5), ("linear", 0, 1), ("free", 1, 5), ("free", 0, 1)]
    {
        let project = play(&format!(
            "
  strategy: {strategy}
  tasks:
    - shell: mkdir lock && sleep 0.05 && rmdir lock
      throttle: {throttle}"
        ));
        project.kkvars(&format!("run site.yml -f {forks}")).success();
    }
}

#[test]
fn ctrl_c_stops_the_commands_and_prints_the_recap() {
    let project = play(
        "
  tasks:
    - set_fact: {started: true}
    - shell: echo $$ > pid.{{ inventory_hostname }}; mv pid.{{ inventory_hostname }} {{ inventory_hostname }}; exec sleep 300
    - command: touch later",
    );
    let mut command = project.command(KKVARS);
    let child = command
        .args(["run", "site.yml", "--save"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let eventually = |holds: &dyn Fn() -> bool| {
        (0..2000).any(|_| {
            thread::sleep(Duration::from_millis(10));
            holds()
        })
    };
    let hosts = ["n1", "n2", "n3"];
    let started = eventually(&|| hosts.iter().all(|host| project.root().join(host).exists()));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let outcome = Outcome::from(child.wait_with_output().unwrap());

    assert!(started && outcome.code == Some(99), "{outcome:?}");
    assert_eq!(recap(&outcome.stdout)["n2"]["ok"], 1);
    for host in hosts {
        let pid = Pid::from_raw(project.read(host).trim().parse().unwrap()).unwrap();
        let is_zombie = || {
            fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "))
        };
        assert!(
            eventually(&|| test_kill_process(pid).is_err() || is_zombie()),
            "{host}'s command still runs"
        );
    }
    assert!(!project.root().join("later").exists() && !project.root().join(".kkvars").exists());
}

#[test_with::executable(ssh)]
#[test]
fn an_unreachable_host_leaves_the_others_running() {
    let project = play(
        "
  tasks:
    - {ping: {}, ignore_unreachable: true, register: first}
    - assert: {that: (first is unreachable) == (inventory_hostname == 'n2')}
    - block: [ping: {}]
      rescue: [debug: {}]
    - debug: {var: ansible_play_hosts | join}",
    );
    project.write(
        "host_vars/n2.yml",
        "{ansible_connection: ssh, ansible_ssh_common_args: -o ProxyCommand=false}",
    );
    let outcome = project.kkvars("run site.yml");
    assert!(outcome.code == Some(4) && outcome.stdout.contains("n1n3"), "{outcome:?}");
    let expected = json!({"ok": 2, "changed": 0, "unreachable": 1, "failed": 0, "skipped": 0, "rescued": 0, "ignored": 1});
    assert_eq!(recap(&outcome.stdout)["n2"], expected);
}

#[test]
fn json_output_is_one_event_to_a_line() {
    let project = play(
        r#"
  tasks:
    - name: Count
      command: echo {{ item }}
      loop: ["a\nb"]
    - debug: {msg: "{{ missing }}"}"#,
    );
    let outcome = project.kkvars("run site.yml -l n1 -o json");
    let events = events(&outcome.stdout);
    let kinds: Vec<_> = events.iter().map(|event| &event["event"]).collect();
    assert_eq!(kinds, ["play", "task", "item", "result", "task", "result", "recap"]);
    assert_eq!((&events[1]["name"], &events[1]["line"]), (&json!("Count"), &json!(4)));
    assert_eq!(
        (&events[2]["item"], &events[2]["result"]["stdout"]),
        (&json!("a\nb"), &json!("a b"))
    );
    assert_eq!((&events[5]["status"], &events[5]["error"]["line"]), (&json!("failed"), &json!(7)));
    assert_eq!(
        (&events[6]["hosts"]["n1"]["changed"], &events[6]["exit_code"]),
        (&json!(1), &json!(2))
    );
    assert_eq!(outcome.code, Some(2));
}

#[test]
fn what_cannot_run_is_named_before_any_task_runs() {
    let faults = [
        ("{debug: {}, debugger: always}", "debugger"),
        ("{debug: {}, regster: out}", "regster"),
        ("{debug: {}, with_item: [1]}", "with_item"),
        ("{debug: {}, loop: [1], loop_control: {lable: x}}", "lable"),
        ("{block: [], loop: [1]}", "loop"),
        ("{include_tasks: more.yml, become: true}", "become"),
        ("{include_role: {name: web, task_from: x}}", "task_from"),
        ("{import_tasks: more.yml, loop: [1]}", "import_tasks"),
        ("{meta: end_all}", "end_all"),
    ];
    for (task, name) in faults {
        let project = play(&format!("\n  tasks:\n    - command: touch started\n    - {task}"));
        let outcome = project.kkvars("run site.yml");
        assert!(
            outcome.code == Some(4)
                && outcome.stderr.contains(name)
                && outcome.stderr.contains("site.yml:5"),
            "{outcome:?}"
        );
        assert!(!project.root().join("started").exists());
    }
}

#[test]
fn a_task_that_cannot_work_fails_and_says_why() {
    let faults = [
        ("debug: {mesage: hi}", "mesage"),
        ("debug: {msg: ['{{ .name }}']}", "Go templates"),
        ("result: {a: '{{ index .groups \"all\" }}'}", "Go templates"),
        ("add_hostvars: {hosts: [n2, nobody], vars: {a: 1}}", "nobody"),
        ("debug: {var: \"{{ 'a' ~ 'b' }}\"}", "computed text"),
    ];
    for (task, words) in faults {
        let outcome = play(&format!("\n  tasks:\n    - {task}")).kkvars("run site.yml -l n1");
        assert!(
            outcome.code == Some(2)
                && outcome.stdout.contains(words)
                && outcome.stderr.contains("site.yml:4"),
            "{outcome:?}"
        );
    }
}

#[test]
fn endless_imports_and_includes_are_refused() {
    let project = play("\n  tasks:\n    - include_tasks: again.yml");
    project.write("again.yml", "- include_tasks: again.yml");
    let outcome = project.kkvars("run site.yml");
    assert!(outcome.code == Some(2) && outcome.stderr.contains("nesting"), "{outcome:?}");

    project.write("itself.yml", "- import_playbook: itself.yml");
    project.kkvars("run itself.yml").fails_with(&["itself.yml -> itself.yml"]);
    project.write("roles.yml", "- {hosts: all, roles: [a]}");
    project.write("roles/a/meta/main.yml", "dependencies: [b]");
    project.write("roles/b/meta/main.yml", "dependencies: [a]");
    project.kkvars("run roles.yml").fails_with(&["a -> b -> a"]);
}

#[test]
fn a_lookup_runs_once_for_each_use() {
    let project = play(
        r#"
  vars:
    ticket: "{{ lookup('pipe', 'echo argument >> log') }}"
    ansible_password: "{{ lookup('pipe', 'echo password >> log') }}"
  tasks:
    - block:
        - name: "Open {{ lookup('pipe', 'echo name >> log') }}"
          fail: {msg: "no {{ ticket }}ticket"}
          delegate_to: "{{ lookup('pipe', 'echo delegate >> log') or omit }}"
      rescue:
        - assert: {that: "ansible_failed_task.args.msg == 'no ticket'"}
    - assert: {that: "{{ lookup('pipe', 'echo assertion >> log') == '' }}"}"#,
    );
    project.kkvars("run site.yml -l n1 -v").success();
    assert_eq!(project.read("log"), "name\ndelegate\nargument\nassertion\n");
}

#[test]
fn a_lookup_in_a_connection_keyword_runs_once_for_each_task() {
    let project = play(
        r#"
  connection: "{{ lookup('pipe', 'echo connection >> log; echo local') }}"
  remote_user: "{{ lookup('pipe', 'echo user >> log; id -un') }}"
  tasks:
    - command: "true"
    - command: "true"
"#,
    );
    project.kkvars("run site.yml -l n1").success();
    assert_eq!(project.read("log"), "connection\nuser\n".repeat(2));
}

#[test]
fn a_keyword_that_cannot_be_rendered_fails_its_task() {
    let tasks = [
        "{set_fact: {a: 1}, delegate_to: n2, delegate_facts: '{{ misspelt }}'}",
        "{include_tasks: more.yml, ignore_errors: '{{ misspelt }}'}",
        "{include_tasks: more.yml, no_log: '{{ misspelt }}'}",
    ];
    for task in tasks {
        let project = play(&format!("\n  tasks:\n    - {task}"));
        project.write("more.yml", "- debug:");
        let outcome = project.kkvars("run site.yml -l n1");
        assert_eq!(recap(&outcome.stdout)["n1"]["failed"], 1, "{outcome:?}");
    }
}

#[test]
fn add_hostvars_takes_a_go_template() {
    let project = play(
        "
  tasks:
    - add_hostvars: {hosts: n2, vars: {sender: '{{ .inventory_hostname }}'}}
    - assert: {that: hostvars.n2.sender == 'n1'}",
    );
    project.kkvars("run site.yml -l n1").success();
}
