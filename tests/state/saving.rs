//! `run --save`, and writers that meet.

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::json;

use crate::common::{KKVARS, Outcome};
use crate::{Site, wait_until};

crate::on_both_back_ends!(
    a_write_during_the_run_survives,
    without_a_password_secrets_are_left_out,
    a_writer_says_that_it_waits,
);

pub const TOUCHES_MARKER: &str =
    "- {hosts: web1, connection: local, gather_facts: no, tasks: [command: touch marker]}";

fn write_playbook(site: &Site, tasks: &[&str]) {
    let tasks: String = tasks.iter().map(|task| format!("  - {task}\n")).collect();
    let play = format!("- hosts: web1\n  connection: local\n  gather_facts: no\n  tasks:\n{tasks}");
    site.project.write("site.yml", play);
}

#[test]
fn a_state_that_cannot_be_created_stops_the_run_before_its_first_task() {
    let site = Site::sqlite();
    let root = site.project.root();
    site.project.write("site.yml", TOUCHES_MARKER);
    std::os::unix::fs::symlink("unmounted/volume", root.join("shared")).unwrap();
    site.run("run site.yml --save --state shared/state.db").fails_with(&["shared/state.db"]);
    site.run("run site.yml --save --vault-password-file missing").fails_with(&["missing"]);
    assert!(!root.join("marker").exists() && !root.join(".kkvars").exists());
    site.run("run site.yml --save --state new/state.db").success();
    assert!(root.join("marker").exists());
}

fn a_write_during_the_run_survives(site: &Site) {
    site.json("set web1 release=old dropped=old");
    let kkvars = format!("command: {KKVARS}");
    write_playbook(
        site,
        &[
            "set_fact: {release: planned, dropped: planned, stage: deployed}",
            &format!("{kkvars} set web1 release=hotfix"),
            &format!("{kkvars} unset web1 dropped"),
        ],
    );
    let outcome = site.run("run site.yml --save");
    assert!(outcome.stderr.contains("release was not saved for web1"), "{outcome:?}");
    outcome.success();
    let saved = site.json("eval web1 '[release, dropped is defined, stage]'");
    assert_eq!(saved, json!(["hotfix", false, "deployed"]));
}

fn without_a_password_secrets_are_left_out(site: &Site) {
    let register = "{command: 'echo tok{{ 3 * 7 }}en', register: issued, no_log: true}";
    write_playbook(site, &[register, "set_fact: {copy: '{{ issued.stdout }}', size: 11}"]);
    let outcome = site.run("run site.yml --save");
    for name in ["issued", "copy"] {
        assert!(outcome.stderr.contains(&format!("{name} was not saved")), "{outcome:?}");
    }
    assert_eq!(site.json("eval web1 '[size, copy is defined]'"), json!([11, false]));

    site.run("run site.yml --save --vault-password-file password").success();
    assert_eq!(site.json("get web1 copy --vault-password-file password --show-secrets"), "tok21en");
    assert!(!site.dump().contains("tok21en"));
}

fn a_writer_says_that_it_waits(site: &Site) {
    let root = site.project.root();
    site.json("set web1 a=0");
    // It also ends when the project is deleted, as after a failed test.
    site.project.write("slow.sh", "touch held; while [ -e held ]; do sleep 0.05; done; echo 1");
    let start = |line, stderr: Stdio| {
        site.command(line).stdout(Stdio::null()).stderr(stderr).spawn().unwrap()
    };
    let first = start(r#"set web1 'a={{ lookup("pipe", "sh slow.sh") }}'"#, Stdio::piped());
    wait_until(|| root.join("held").exists());
    let second = start("set web1 b=2", File::create(root.join("said")).unwrap().into());
    wait_until(|| site.project.read("said").contains("waiting for"));
    fs::remove_file(root.join("held")).unwrap();
    for writer in [first, second] {
        Outcome::from(writer.wait_with_output().unwrap()).success();
    }
    assert_eq!(site.json("eval web1 '[a, b]'"), json!(["1", 2]));
}
