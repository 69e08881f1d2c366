//! Crashes, full disks and damage.

use std::fs;
use std::io::Write;
use std::process::{Child, Stdio};

use rand::distr::{Alphanumeric, SampleString};
use rand::prelude::*;
use serde_json::json;

use crate::common::{KKVARS, Outcome};
use crate::server::Server;
use crate::{Site, wait_until};

crate::on_both_back_ends!(
    a_killed_writer_leaves_a_whole_revision,
    a_newer_or_damaged_state_is_refused_and_left_alone
);

const BIG_WRITE: &str = "set all -f big.json step=2";

/// Writes revision 1, and the file that [`BIG_WRITE`] reads: too large for SQLite's cache, and it can't be compressed.
fn prepare(site: &Site) {
    let text = Alphanumeric.sample_string(&mut StdRng::seed_from_u64(1), 1_500_000);
    site.project.write("big.json", json!({"big": text}).to_string());
    site.json("set all step=1");
}

/// Asserts that every host is at the same step, and that the next write works. Returns the step.
fn surviving_step(site: &Site) -> u64 {
    let step = site.revisions("")[0];
    assert_eq!(site.json("get all step"), json!({"web1": step, "web2": step, "db1": step}));
    assert_eq!(site.json("eval db1 'big is defined'"), step == 2);
    assert_eq!(site.json("set all step=3")["revision"], step + 1);
    step
}

/// Starts the big write, and calls `fault` when it has stored some of its rows.
fn interrupt(site: &Site, fault: impl FnOnce(&mut Child)) -> Outcome {
    let start =
        || site.command(BIG_WRITE).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let Some(server) = site.server else {
        let mut writer = start();
        wait_until(|| fs::metadata(&site.location).unwrap().len() > 100_000);
        fault(&mut writer);
        return writer.wait_with_output().unwrap().into();
    };
    // This session holds the table until its input closes.
    let mut holder = server.psql(&site.location).stdin(Stdio::piped()).spawn().unwrap();
    writeln!(holder.stdin.as_ref().unwrap(), "BEGIN; LOCK kkvars_entries IN SHARE MODE;").unwrap();
    let has_lock = |condition: &str| {
        let sql = format!(
            "SELECT 1 FROM pg_locks JOIN pg_database ON pg_database.oid = database
            WHERE datname = current_database() AND relation = 'kkvars_entries'::regclass
            AND {condition}"
        );
        !site.sql(&sql).is_empty()
    };
    wait_until(|| has_lock("mode = 'ShareLock'"));
    let mut writer = start();
    wait_until(|| has_lock("NOT granted"));
    fault(&mut writer);
    let outcome = writer.wait_with_output().unwrap().into();
    holder.wait().unwrap();
    outcome
}

fn a_killed_writer_leaves_a_whole_revision(site: &Site) {
    prepare(site);
    let outcome = interrupt(site, |writer| writer.kill().unwrap());
    let step = surviving_step(site);
    assert!(step == 2 || outcome.stdout.is_empty(), "an acknowledged write was lost");
}

#[test]
fn sqlite_on_a_full_disk_keeps_the_old_revision() {
    let site = Site::sqlite();
    prepare(&site);
    // A limit on file size fails a write as a full disk does, and needs no privileges.
    for blocks in [1, 100, 7000] {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {BIG_WRITE}");
        Outcome::from(site.project.command("sh").args(["-c", &script, KKVARS]).output().unwrap())
            .fails_with(&["disk", "full"]);
    }
    assert_eq!(surviving_step(&site), 1);
}

#[test_with::executable(target/tools/bin/initdb, openssl)]
#[test]
fn postgres_stopping_or_running_out_of_space_keeps_the_old_revision() {
    let server = Server::new("scram-sha-256");
    let site = Site::postgres(&server);
    prepare(&site);
    let message = interrupt(&site, |_| server.stop()).fails_with(&["postgres://kk@127.0.0.1"]);
    assert!(!message.contains("sesame"), "{message}");
    server.start("4096");
    site.run(BIG_WRITE).fails_with(&["could not extend file"]);
    assert_eq!(surviving_step(&site), 1);
    // This server's default is to acknowledge a commit before it is written.
    server.stop();
    server.start("unlimited");
    assert_eq!(site.json("get db1 step"), 3);
}

fn a_newer_or_damaged_state_is_refused_and_left_alone(site: &Site) {
    site.json("set web1 port=81");
    for (damage, words) in [
        ("UPDATE kkvars_entries SET value = '82'", "damaged"),
        ("DROP TABLE kkvars_entries", "damaged"),
        ("UPDATE kkvars_schema SET version = 3", "newer"),
    ] {
        site.sql(damage);
        let before = site.dump();
        for line in ["get web1 port", "set web1 a=1", "history web1", "rollback 0"] {
            site.run(line).fails_with(&[words]);
        }
        assert!(site.dump() == before);
    }
}
