//! What a run prints, when the text comes from hosts or can't be written.

use std::fs::File;
use std::io;

use crate::common::{KKVARS, Outcome};
use crate::{events, play};

#[test]
fn text_from_hosts_holds_no_control_characters() {
    let project = play(
        r#"
  tasks:
    - {command: cat motd, register: motd}
    - {name: "Show {{ motd.stdout }}", debug: {msg: "{{ item }}"}, loop: "{{ motd.stdout_lines }}"}
    - copy: {content: "welcome\n", dest: ./motd}
    - pause: {prompt: "{{ motd.stdout }}", seconds: 1}
    - add_host: {name: "{{ motd.stdout }}", groups: added, ansible_connection: local}
- hosts: added
  gather_facts: false
  tasks:
    - debug: {msg: "{{ {}[inventory_hostname] }}"}"#,
    );
    let text = "before\x1b]0;title\x07\u{9b}2Jafter";
    for flags in ["--diff -v", "--diff -o json"] {
        project.write("motd", text);
        let mut command = project.command(KKVARS);
        command.args(["run", "site.yml", "-l", "n1,added"]).args(flags.split(' '));
        // Without colours, the output would lose whole escape sequences anyway.
        let outcome = Outcome::from(command.env("CLICOLOR_FORCE", "1").output().unwrap());
        let printed = format!("{}{}", outcome.stdout, outcome.stderr);
        assert!(outcome.code == Some(2) && printed.contains("2Jafter"), "{outcome:?}");
        for harmful in ["\x1b]", "\x07", "\u{9b}"] {
            assert!(!printed.contains(harmful), "{harmful:?} is in {printed}");
        }
        if flags.ends_with("json") {
            assert_eq!(events(&outcome.stdout)[2]["result"]["stdout"], text);
        }
    }
}

#[test]
fn lost_output_is_a_failure_but_stops_no_host() {
    for (format, last_task, code) in
        [("json", "debug", 1), ("text", "debug", 1), ("json", "fail", 2)]
    {
        let project = play(&format!("\n  tasks:\n    - command: touch done\n    - {last_task}:"));
        let mut command = project.command(KKVARS);
        command.args(["run", "site.yml", "-o", format]).stdout(File::create("/dev/full").unwrap());
        let outcome = Outcome::from(command.output().unwrap());
        assert!(outcome.code == Some(code) && outcome.stderr.contains("space"), "{outcome:?}");
        assert!(project.root().join("done").exists());
    }
}

#[test]
fn a_reader_that_leaves_changes_no_failure_and_loses_events() {
    for (format, task, code) in [("text", "debug", 0), ("text", "fail", 2), ("json", "debug", 1)] {
        let project = play(&format!("\n  tasks:\n    - {task}:"));
        let (_, closed_pipe) = io::pipe().unwrap();
        let mut command = project.command(KKVARS);
        command.args(["run", "site.yml", "-o", format]).stdout(closed_pipe);
        assert_eq!(command.output().unwrap().status.code(), Some(code), "{format} {task}");
    }
}
