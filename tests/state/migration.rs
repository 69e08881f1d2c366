//! States that version 1 wrote. Every later release must pass these with the samples as they are.

use std::fs;

use kkvars::state::State;
use kkvars::store::{Sources, Store};
use serde_json::{Value as Json, json};

use crate::Site;
use crate::common::checkout;
use crate::server::Server;

crate::on_both_back_ends!(
    the_sample_opens_whole_and_takes_a_write,
    layers_go_to_the_inventories_that_wrote_them,
    a_failed_write_upgrades_nothing,
    a_reader_carries_on_through_an_upgrade,
);

fn load(site: &Site, sample: &str) {
    let dump = fs::read_to_string(checkout().join("tests/state").join(sample)).unwrap();
    if site.server.is_some() {
        site.sql(&dump);
    } else {
        fs::create_dir(site.project.root().join(".kkvars")).unwrap();
        rusqlite::Connection::open(&site.location).unwrap().execute_batch(&dump).unwrap();
    }
}

fn version(site: &Site) -> String {
    site.sql("SELECT CAST(version AS TEXT) FROM kkvars_schema").concat()
}

fn the_sample_opens_whole_and_takes_a_write(site: &Site) {
    if site.server.is_some() {
        load(site, "version-1.sql");
    } else {
        let file = fs::read(checkout().join("tests/state/version-1.db")).unwrap();
        site.project.write(".kkvars/state.db", file);
    }
    let all =
        "[app.port, motd, pin, kkvars_result.ready, big | string, ports[80], day.year, banner]";
    let read = || {
        let unlock = "--vault-password-file password --show-secrets";
        let values = site.json(&format!("eval web1 '{all}' --at 6 {unlock}"));
        (values, site.json("get web1 app --at 1"), site.json("history web1 --at 6"))
    };
    let stored = site.dump();
    let before = read();
    let values =
        json!([82, "{{ plain }}", 1234, true, "18446744073709551616", "http", 2001, "sale"]);
    assert_eq!((&before.0, &before.1), (&values, &json!({"port": 81, "name": "shop"})));
    assert_eq!(site.revisions(""), [6, 5, 4, 3, 2, 1]);
    assert!(site.dump() == stored, "a read changed the state");

    site.project.write("site.yml", "{}");
    assert_eq!(site.json("apply web1 -f site.yml")["revision"], 7);
    site.run("get web1 banner").fails_with(&["banner"]);
    assert_eq!((version(site), read()), ("2".to_owned(), before));
}

fn with_two_environments(site: &Site) {
    load(site, "version-1-inventories.sql");
    for name in ["staging", "production"] {
        site.project.write(&format!("{name}/hosts"), format!("web1 db={name}"));
    }
}

fn values(site: &Site, flags: &str) -> Json {
    let names = ["db", "release", "debug", "vlan", "owner", "note"];
    let list = names.map(|name| format!("{name} | default(0)")).join(", ");
    site.json(&format!("eval web1 '[{list}]' {flags}"))
}

fn layers_go_to_the_inventories_that_wrote_them(site: &Site) {
    with_two_environments(site);
    let read = || {
        // Production's release left no entry, since staging had set the same.
        assert_eq!(values(site, "-i production"), json!(["live2", 2, 0, 0, "ops", "kept"]));
        assert_eq!(
            values(site, "-i staging --at 8"),
            json!(["scratch", 2, true, 12, "ops", "kept"])
        );
        assert_eq!(values(site, "-i staging --at 5")[0], "broken");
        // These two were written with no -i, and with a file that is gone.
        assert_eq!(values(site, ""), json!([0, 0, 0, 0, "ops", "kept"]));
        assert_eq!(site.revisions("-i production --at 8"), [8, 7, 6, 3, 1]);
        site.json("history web1 -i production --at 8")
    };
    let history = read();
    assert!(!history.to_string().contains("plain-words"), "{history}");

    // It was recorded as vars.yml.
    site.project.write("network/vars.yml", "mtu: 1500");
    site.json("apply -i staging web1 -f network/vars.yml");
    assert_eq!(values(site, "-i staging")[3], 0);
    assert_eq!((version(site), read()), ("2".to_owned(), history));

    site.json("unset -i staging web1 owner");
    assert_eq!(values(site, "-i production")[4], "ops");
    site.json("rollback 0 --inventory-name '*'");
    assert_eq!(values(site, ""), json!([0, 0, 0, 0, 0, 0]));
    assert_eq!(values(site, "-i production")[4], "ops");
}

fn a_failed_write_upgrades_nothing(site: &Site) {
    with_two_environments(site);
    site.json("set -i staging web1 a=1 --dry-run");
    site.run("set -i staging web1 'a={{ 1 / 0 }}'").fails_with(&["zero"]);
    assert_eq!(version(site), "1");
    assert_eq!(values(site, "-i staging")[0], "scratch");
}

fn a_reader_carries_on_through_an_upgrade(site: &Site) {
    with_two_environments(site);
    let mut sources = Sources::default();
    sources.inventories = vec!["staging".to_owned()];
    let store = Store::open(&sources, site.loader()).unwrap();
    State::open_or_create(&site.location).unwrap().attach(&store, None).unwrap();
    site.json("set -i staging web1 db=later");
    let db = store.snapshot().resolver().host("web1").unwrap().get(&"db".parse().unwrap());
    assert_eq!(db.unwrap().as_str(), Some("scratch"));
}

#[test_with::executable(target/tools/bin/initdb, openssl)]
#[test]
fn a_role_that_may_only_select_reads_before_and_after_the_upgrade() {
    let server = Server::shared();
    let site = Site::postgres(server);
    with_two_environments(&site);
    let reader = format!("-i staging --state {}", site.new_role("SELECT", "public"));
    assert_eq!(values(&site, &reader)[0], "scratch");
    site.run(&format!("set web1 db=later {reader}")).fails_with(&["upgraded", "owner"]);
    site.json("set -i staging web1 db=later");
    assert_eq!(values(&site, &reader)[0], "later");
}
