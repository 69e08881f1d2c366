//! A host whose disk is full. The disk is a small one in a mount namespace of the test's own.

use crate::common::{KKVARS, Outcome, Project, tool};

const FILL: &str = "cat /dev/zero >small/filler 2>/dev/null";

/// Runs `tasks` with the temporary folder on the disk `small`, after the shell command `before`.
fn run(before: &str, tasks: &str) -> Outcome {
    let play = format!("- hosts: all\n  gather_facts: false\n  tasks:{tasks}\n");
    let project = Project::new(&[("site.yml", &play), ("small/.keep", "")]);
    project.write("large", vec![b'x'; 100 << 10]);
    let script = format!(
        "mount -t tmpfs -o size=64k tmpfs small || exit 99; {before}
        export ANSIBLE_REMOTE_TMP=$PWD/small TMPDIR=$PWD/small
        exec {KKVARS} run site.yml -i n1, -c local"
    );
    let mut command = project.command(tool("unshare"));
    command.args(["--map-root-user", "--mount", "sh", "-c", &script]).output().unwrap().into()
}

#[track_caller]
fn assert_names_the_disk(outcome: Outcome) {
    assert!(outcome.code != Some(0), "{outcome:?}");
    assert!(outcome.stdout.to_lowercase().contains("no space left"), "{outcome:?}");
}

#[test_with::executable(unshare)]
#[test]
fn another_temporary_folder_is_used() {
    let tasks = " [{shell: echo said >&2, register: r}, assert: {that: r.stderr == 'said'}]";
    run(FILL, tasks).success();
}

#[test_with::executable(unshare)]
#[test]
fn without_another_the_disk_is_named() {
    // The usual folders become read-only, in the run's own view only.
    let before = format!(
        "{FILL}; export HOME=$PWD/small; mount --bind small /var/tmp; mount -o remount,bind,ro /var/tmp
        mount --rbind /tmp /tmp; mount -o remount,bind,ro /tmp"
    );
    let outcome = run(&before, " [ping: ]");
    assert!(outcome.stdout.contains("small is full"), "{outcome:?}");
}

#[test_with::executable(unshare)]
#[test]
fn a_disk_that_fills_during_the_run_is_named() {
    let then = |task| run(":", &format!(" [shell: '{FILL} || :', {task}]"));
    assert_names_the_disk(then("copy: {content: a, dest: small/file}"));
    assert_names_the_disk(then("copy: {src: large, dest: elsewhere}"));
    assert_names_the_disk(then("shell: 'echo lost >&2'"));
}
