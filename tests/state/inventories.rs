//! Which inventory stored layers belong to.

use std::os::unix::fs::symlink;

use serde_json::{Value as Json, json};

use crate::Site;
use crate::common::{Outcome, Project};

crate::on_both_back_ends!(
    each_inventory_has_its_own_layers_result_and_history,
    another_checkout_reads_the_same_layers,
);

fn add_environments(project: &Project) {
    for name in ["staging", "production"] {
        project.write(&format!("{name}/hosts"), format!("web1 db={name}"));
        project.write(&format!("flat/{name}.ini"), format!("web1 db={name}"));
    }
    project.write("common.ini", "web1");
}

fn environments() -> Site<'static> {
    let site = Site::sqlite();
    add_environments(&site.project);
    site
}

#[track_caller]
fn db(site: &Site, flags: &str) -> Json {
    site.json(&format!("eval web1 'db | default(0)' {flags}"))
}

fn each_inventory_has_its_own_layers_result_and_history(site: &Site) {
    add_environments(&site.project);
    site.project.write("result.yml", "token: abc");
    site.json("set -i staging web1 db=scratch");
    site.json("result -i staging -f result.yml");
    assert_eq!(db(site, "-i production"), "production");
    assert_eq!(site.json("eval -i production web1 kkvars_result"), json!({}));
    site.run("rollback 0").fails_with(&["'inventory' has no layers"]);

    site.json("set -i production web1 db=live");
    site.json("rollback 0 -i staging");
    assert_eq!([db(site, "-i staging"), db(site, "-i production")], ["staging", "live"]);
    assert_eq!(db(site, "-i staging --at 3"), "scratch");
    assert_eq!(site.revisions(""), [4, 3, 2, 1]);
    assert_eq!(site.revisions("-i staging"), [4, 2, 1]);
    assert_eq!(site.revisions("web1 -i production"), [3]);
    assert!(site.run("history").success().contains("[production]  kkvars set"));
}

fn another_checkout_reads_the_same_layers(site: &Site) {
    add_environments(&site.project);
    site.project.write("network/vars.yml", "vlan: 12");
    site.json("apply -i staging web1 -f network/vars.yml");
    let other = Site { location: site.location.clone(), ..environments() };
    other.project.write(".git/HEAD", "");
    other.project.write("network/vars.yml", "db: scratch");
    let in_folder = |folder: &str, line: &str| {
        let mut command = other.command(&format!("{line} -o json"));
        Outcome::from(command.current_dir(other.project.root().join(folder)).output().unwrap())
    };
    in_folder("network", "apply -i ../staging web1 -f vars.yml").success();
    assert_eq!(
        site.json("eval -i staging web1 '[db, vlan is defined]'"),
        json!(["scratch", false])
    );
    assert_eq!(in_folder("staging", "get -i hosts web1 db").json(), "scratch");
    assert_eq!(in_folder("production", "get -i hosts web1 db").json(), "production");
}

#[test]
fn every_spelling_is_the_same_inventory() {
    let site = environments();
    let root = site.project.root();
    site.json("set -i staging web1 db=scratch");
    symlink("staging", root.join("current")).unwrap();
    symlink("staging/hosts", root.join("linked.ini")).unwrap();
    site.project.write("staging/more.ini", "web2");
    let absolute = root.join("staging").display().to_string();
    for source in
        ["./staging/", "staging/hosts", "flat/../staging", &absolute, "current", "linked.ini"]
    {
        assert_eq!(db(&site, &format!("-i {source}")), "scratch", "{source}");
    }
    assert_eq!(db(&site, "-i staging -i staging/hosts"), "scratch");
    site.project.write("ansible.cfg", "[defaults]\ninventory = staging/hosts");
    assert_eq!(db(&site, ""), "scratch");
}

#[test]
fn a_folder_is_the_same_as_its_only_source() {
    let site = environments();
    for (folder, written, read) in [("a", "a", "a/servers.ini"), ("b", "b/servers.ini", "b")] {
        site.project.write(&format!("{folder}/servers.ini"), "web1");
        site.project.write(&format!("{folder}/group_vars/all.yml"), "db: plain");
        site.json(&format!("set -i {written} web1 db={folder}"));
        assert_eq!(db(&site, &format!("-i {read}")), folder);
    }
}

#[test]
fn inventories_that_share_a_folder_a_source_or_a_link_stay_apart() {
    let site = environments();
    for name in ["blue", "green"] {
        site.project.write(&format!("{name}/group_vars/all.yml"), format!("db: {name}"));
        symlink("../common.ini", site.project.root().join(name).join("servers")).unwrap();
    }
    for (written, same, other) in [
        ("-i flat/staging.ini", "-i ./flat/staging.ini", "-i flat/production.ini"),
        ("-i common.ini -i staging", "-i staging -i common.ini", "-i common.ini -i production"),
        ("-i blue/servers", "-i blue", "-i green/servers"),
        ("-i web1,web2", "-i web2,web1,", "-i web1,web3"),
    ] {
        site.json(&format!("set {written} web1 db=scratch"));
        assert_eq!(db(&site, same), "scratch", "{same}");
        let outcome = site.run(&format!("get web1 {other}"));
        assert_eq!(outcome.stderr, "");
        assert!(!outcome.success().contains("scratch"), "{other}");
    }
}

#[test]
fn a_name_keeps_layers_through_a_move_and_an_added_source() {
    let site = environments();
    site.json("set -i staging web1 db=scratch");
    std::fs::rename(site.project.root().join("staging"), site.project.root().join("test")).unwrap();
    let warning = site.run("get web1 -i test").stderr;
    assert!(warning.contains("'staging'") && warning.contains("inventory_names"), "{warning}");

    site.project.write("kkvars.yml", "inventory_names: {trial: [test, staging, common.ini]}");
    site.project.write("other-rules.yml", "rules: []");
    for flags in ["-i test", "-i test/hosts -i common.ini", "-i test --rules other-rules.yml"] {
        assert_eq!(db(&site, flags), "scratch", "{flags}");
    }
    assert_eq!(db(&site, "-i web1, --inventory-name staging"), "scratch");

    site.project.write("kkvars.yml", "inventory_names: {a: test, b: test}");
    site.run("get web1 -i test").fails_with(&["both 'a' and 'b'"]);
}

#[test]
fn with_no_inventory_the_result_and_rollback_mean_the_only_one() {
    let project = Project::new(&[("a.ini", "web1"), ("b.ini", "web1"), ("result.yml", "size: 1")]);
    project.kkvars("set -i a.ini localhost db=scratch").success();
    project.kkvars("result -f result.yml").success();
    assert_eq!(project.kkvars("eval -i a.ini web1 kkvars_result.size -o json").json(), 1);
    project.kkvars("get localhost db").fails_with(&["undefined"]);
    project.kkvars("rollback 1").success();
    assert_eq!(project.kkvars("result -o json").json(), json!({}));

    project.kkvars("set -i b.ini web1 db=live").success();
    project.kkvars("rollback 1").fails_with(&["'a.ini', 'b.ini'", "-i"]);
}
