//! The native modules, against Ansible's.
//!
//! Each list in `tasks` is run with `--diff`, and its results and the files that it leaves are
//! compared with those in `answers`. `KKVARS_RECORD=1 cargo test --test modules recorded` records
//! them again from ansible-playbook.

#[path = "../common/mod.rs"]
mod common;
mod comparison;
mod endings;
mod facts;
mod full_disk;
mod safety;
mod secrets;

use std::os::unix::fs::symlink;
use std::process::Command;
use std::{env, fs};

use common::{Project, checkout, tool};
use comparison::{Runner, assert_same, observe};

fn check_recorded(name: &str, runner: &Runner) {
    let file = checkout().join(format!("tests/modules/answers/{name}.jsonl"));
    if env::var_os("KKVARS_RECORD").is_some() {
        let lines: String =
            observe(name, &Runner::ansible()).iter().map(|row| format!("{row}\n")).collect();
        fs::write(&file, lines).unwrap();
    }
    let answers = fs::read_to_string(file).unwrap();
    let answers: Vec<_> = answers.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_same(name, &answers, &observe(name, runner));
}

macro_rules! recorded {
    ($($test:ident: $name:literal),+) => {$(
        #[test]
        fn $test() {
            check_recorded($name, &Runner::kkvars());
        }
    )+};
}

recorded! {
    recorded_commands: "command", recorded_copies: "copy", recorded_edits: "edit", recorded_files: "file",
    recorded_reads: "read"
}

#[test_with::executable(zip, unzip)]
#[test]
fn recorded_archives() {
    check_recorded("unarchive", &Runner::kkvars());
}

#[test_with::executable(busybox)]
#[test]
fn busybox_tools_give_the_same_answers() {
    let busybox = tool("busybox");
    let tools = Project::new(&[]);
    let applets =
        String::from_utf8(Command::new(&busybox).arg("--list").output().unwrap().stdout).unwrap();
    for applet in applets.lines() {
        symlink(&busybox, tools.root().join(applet)).unwrap();
    }
    for name in ["copy", "edit", "file", "read"] {
        check_recorded(name, &Runner::kkvars().with_path(tools.root()));
    }
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_sample_matches_the_installed_ansible() {
    let ansible = Runner::ansible();
    assert_same("sample", &observe("sample", &ansible), &observe("sample", &Runner::kkvars()));
}
