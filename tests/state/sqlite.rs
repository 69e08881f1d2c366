//! The state as a SQLite file.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::Site;
use crate::common::{Outcome, tool};

#[test]
fn the_default_file_is_for_its_owner_only() {
    let site = Site::sqlite();
    site.project.kkvars("set web1 a=1").success();
    assert_eq!(fs::metadata(&site.location).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(site.project.kkvars("get web1 a -o json").json(), 1);
    assert_eq!(fs::read_dir(site.project.root().join(".kkvars")).unwrap().count(), 2);
}

#[test]
fn a_file_that_is_not_a_whole_state_is_refused_and_left_alone() {
    let site = Site::sqlite();
    site.json("set web1 a=1");
    let whole = fs::read(&site.location).unwrap();
    fs::remove_file(&site.location).unwrap();
    site.sql("CREATE TABLE notes (text TEXT)");
    let foreign = fs::read(&site.location).unwrap();
    let overwritten = [&whole[..4096], &vec![0xff; whole.len() - 4096]].concat();
    for content in [&b"just some text"[..], b"x", &whole[..whole.len() / 2], &overwritten, &foreign]
    {
        fs::write(&site.location, content).unwrap();
        for line in ["get web1", "set web1 a=2"] {
            site.run(line).fails_with(&["state.db", "left untouched"]);
        }
        assert!(fs::read(&site.location).unwrap() == content);
    }
}

#[test_with::executable(git)]
#[test]
fn git_sees_no_state_wherever_it_is() {
    let git = tool("git");
    let site = Site::sqlite();
    let git = |line: &str| {
        let output = site.project.command(&git).args(line.split(' ')).output().unwrap();
        Outcome::from(output).success()
    };
    site.project.kkvars("set web1 a=1").success();
    git("init -q");
    let before = git("status --porcelain --untracked-files=all");
    assert!(!before.contains(".kkvars"), "{before}");
    for file in ["prod.db", "states/new [1].db"] {
        site.project.kkvars(&format!("set web1 a=1 --state '{file}'")).success();
    }
    assert_eq!(git("status --porcelain --untracked-files=all"), before);
}

#[test]
fn a_connection_string_is_never_taken_for_a_file() {
    let site = Site::sqlite();
    let nowhere = site.project.root().join("inventory").display().to_string();
    for location in [format!("dbname=shop host={nowhere}"), "dbnmae=shop".to_owned()] {
        site.run(&format!("set web1 a=1 --state '{location}'")).fails_with(&[]);
    }
    assert_eq!(fs::read_dir(site.project.root()).unwrap().count(), 2);
    site.json("set web1 a=1 --state ./env=prod.db");
}
