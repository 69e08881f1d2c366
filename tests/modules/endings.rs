//! How a command ended, on hosts with other shells and tools. Each is a mount namespace of the
//! test's own.

use crate::common::{KKVARS, Outcome, Project, tool};

const EVERY_END: &str = r#"
    - shell: "{{ item }}"
      loop: [kill -INT $$, kill -PIPE $$, exec kill -QUIT $$, kill -USR1 $$, exit 130, exit 141, exit 255, exit 0]
      register: ends
      failed_when: false
    - {shell: '(sleep 0.2; kill -CONT $$) & kill -STOP $$; exit 141', register: paused, failed_when: false}
    - {shell: "printf '#!/bin/sh\ncat\n' >a=b; chmod +x a=b"}
    - {command: {cmd: ./a=b, stdin: given}, register: named}
    - assert:
        that:
          - ends.results | map(attribute='rc') | list == [-2, -13, -3, -10, 130, 141, 255, 0]
          - ends.results | map(attribute='stderr') | join == ''
          - paused.rc == 141 and named.stdout == 'given'"#;

/// Runs `tasks` on a host where each first program is replaced by the second.
fn run(replaced: &[(&str, &str)], tasks: &str) -> Outcome {
    let play = format!("- hosts: all\n  gather_facts: false\n  tasks:{tasks}\n");
    let project = Project::new(&[("site.yml", &play)]);
    let mut script = String::from("ulimit -c 0\n");
    for (program, stand_in) in replaced {
        let stand_in = tool(stand_in);
        script += &format!("mount --bind {} {program} || exit 99\n", stand_in.display());
    }
    script += &format!("exec {KKVARS} run site.yml -i n1, -c local");
    // Tests that were started in the background ignore two of the signals.
    let mut command = project.command(tool("env"));
    command.arg("--default-signal").arg(tool("unshare"));
    command.args(["--map-root-user", "--mount", "sh", "-c", &script]).output().unwrap().into()
}

#[test_with::executable(unshare, dash, bash, busybox)]
#[test]
fn a_signal_is_told_from_an_exit_under_each_shell() {
    run(&[("/bin/sh", "dash")], EVERY_END).success();
    run(&[("/bin/sh", "bash")], EVERY_END).success();
    let no_gnu_env = ("/usr/bin/env", "busybox");
    run(&[("/bin/sh", "bash"), no_gnu_env], EVERY_END).success();
    run(&[("/bin/sh", "busybox"), no_gnu_env], EVERY_END).success();
}

#[test_with::executable(unshare, dash, busybox, /usr/bin/time)]
#[test]
fn a_host_that_cannot_tell_says_so() {
    let host = [("/bin/sh", "dash"), ("/usr/bin/env", "busybox"), ("/usr/bin/time", "false")];
    let clear = " [{shell: kill -TERM $$, register: r, failed_when: r.rc != -15}]";
    run(&host, clear).success();
    let outcome = run(&host, " [{shell: kill -PIPE $$, failed_when: false}]");
    assert_eq!(outcome.code, Some(2), "{outcome:?}");
    assert!(outcome.stdout.contains("exited with 141 or the signal 13"), "{outcome:?}");
}
