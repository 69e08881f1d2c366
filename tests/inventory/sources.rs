//! What sources do besides giving Ansible's answer: errors, limits, laziness and changes at run time.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use kkvars::inventory::Inventory;
use kkvars::loader::settings::ConfigFile;
use kkvars::loader::{Loader, LoaderOptions};
use kkvars::{Map, Value};
use serde_json::json;

use crate::common::{KKVARS, Outcome, Project};

const KUBEKEY: &str = "apiVersion: kubekey.kubesphere.io/v1\nkind: Inventory\nspec:\n";

#[test]
fn errors_name_the_file_and_the_line() {
    let kubekey = |spec| format!("{KUBEKEY}{spec}");
    for (file, text, line, cause) in [
        ("hosts", "[web]\nweb1 motd=\"hi\n", 2, "never closed"),
        ("hosts", "[web]\n\nweb1 two words\n", 3, "name=value"),
        ("hosts", "[web:var]\n", 1, "did you mean 'vars'"),
        ("hosts", "[web]\n[prod:children]\nwbe\n", 3, "did you mean 'web'"),
        ("hosts", "[a:children]\nb\n[b:children]\na\n", 4, "a > b > a"),
        ("hosts", "[web]\nweb[1:x]\n", 2, "not a number"),
        ("hosts", "[web]\n[web:vars]\nansible_group_priority=high\n", 3, "an integer"),
        ("hosts", "all:\n  hosts: [web1]\n", 2, "must be a map"),
        ("hosts", "all:\n  hosts:\n\tweb1:\n", 3, ""),
        ("hosts.ini", "all:\n  hosts:\n", 1, "must end in .yml"),
        ("hosts.yml", "all:\n  hosts:\n    10:\n", 3, "put it in quotes"),
        ("HOSTS.TOML", "[web]\nport = 80\n", 2, "in lower case"),
        ("hosts.toml", "[web]\nchildren = 1\n", 2, "must be a list"),
        (
            "hosts.yml",
            &kubekey("  hosts: {kiln: {}}\n  groups:\n    a: {hosts: [klin]}\n"),
            6,
            "did you mean 'kiln'",
        ),
        ("hosts.yml", &kubekey("  groups:\n    a: {groups: [a]}\n"), 5, "a > a"),
    ] {
        let outcome = Project::new(&[(file, text)]).kkvars(&format!("groups -i {file}"));
        outcome.fails_with(&[&format!("{file}:{line}"), cause]);
    }
}

#[test]
fn a_range_past_the_limit_is_refused() {
    for pattern in ["web[0:9223372036854775807]", "a[1:2000]b[1:2000]"] {
        Project::new(&[("hosts", pattern)])
            .kkvars("groups -i hosts")
            .fails_with(&["hosts:1", "host-range"]);
    }
}

#[test]
fn a_folder_that_holds_itself_is_refused() {
    let project = Project::new(&[("inventory/hosts", "web1\n")]);
    std::os::unix::fs::symlink(".", project.root().join("inventory/again")).unwrap();
    project.kkvars("groups").fails_with(&["again"]);
}

#[test]
fn a_long_chain_of_groups_loads() {
    let chain: String =
        (0..20_000).map(|level| format!("[g{level}:children]\ng{}\n", level + 1)).collect();
    let project =
        Project::new(&[("hosts.ini", &format!("{chain}[g20000]\nweb1\n[g0:vars]\nport=80\n"))]);
    assert_eq!(project.kkvars("get web1 port -i hosts.ini -o json").json(), json!(80));
}

#[test]
fn one_host_reads_no_other_hosts_files() {
    let project = Project::new(&[
        ("inventory/hosts", "[web]\nweb1 port=80\n[db]\ndb1\n"),
        ("inventory/host_vars/db1.yml", "{broken"),
        ("inventory/group_vars/db.yml", "{broken"),
    ]);
    assert_eq!(project.kkvars("get web1 port -o json").json(), json!(80));
    project.kkvars("get db1").fails_with(&["group_vars/db.yml"]);
}

#[test]
fn ini_files_load_however_they_were_saved() {
    let project = Project::new(&[]);
    for bytes in [
        &b"\xef\xbb\xbf[web]\r\nweb1 port=80\r\n"[..],
        b"[web]\rweb1 port=80\r",
        b"# caf\xe9\n[web]\nweb1 port=80",
    ] {
        project.write("hosts", bytes);
        std::fs::set_permissions(
            project.root().join("hosts"),
            std::fs::Permissions::from_mode(0o755),
        )
        .unwrap();
        assert_eq!(project.kkvars("get web port -i hosts -o json").json(), json!({"web1": 80}));
    }
}

#[test]
fn an_untrusted_project_runs_no_script() {
    let project = Project::new(&[("cloud.sh", "#!/bin/sh\ntouch ran\necho '{}'\n")]);
    project.kkvars("groups -i cloud.sh --untrusted").fails_with(&["--untrusted"]);
    assert!(!project.root().join("ran").exists());
}

#[test_with::executable(target/tools/bin/ansible-inventory)]
#[test]
fn another_plugin_runs_in_ansible() {
    let settings = "plugin: generator\nhosts: {name: '{{ tier }}1', parents: [{name: '{{ tier }}'}]}\nlayers: {tier: [web]}\n";
    let project = Project::new(&[
        ("made.yml", settings),
        ("group_vars/web.yml", "url: '{{ inventory_hostname }}:80'"),
    ]);
    let mut without_ansible = project.command(KKVARS);
    without_ansible.args(["groups", "-i", "made.yml"]).env("PATH", project.root());
    Outcome::from(without_ansible.output().unwrap()).fails_with(&[
        "made.yml:1",
        "'generator'",
        "Ansible is not installed",
    ]);
    assert_eq!(
        project.kkvars("get web url -i made.yml -o json").json(),
        json!({"web1": "web1:80"})
    );
}

#[test]
fn the_dialects_do_not_mix() {
    let project = Project::new(&[("kubekey.yml", KUBEKEY), ("hosts", "web1\n")]);
    project.kkvars("groups -i kubekey.yml -i hosts").fails_with(&["can't be combined"]);
    project.kkvars("groups -i hosts -i kubekey.yml").fails_with(&["can't be combined"]);
    project.kkvars("groups -i kubekey.yml -c kubekey.yml").fails_with(&["kind: Config"]);
}

#[test]
fn kubekey_types_scalars_as_go_does() {
    let vars = "{ports: 22:22, at: 2031-04-09 10:00:00, rate: 1e3, whole: 2.0, mode: 0o17, short: y, 1: one}";
    let project = Project::new(&[("kubekey.yml", &format!("{KUBEKEY}  vars: {{v: {vars}}}\n"))]);
    assert_eq!(
        project.kkvars("get localhost v -i kubekey.yml -o json").json(),
        json!({"ports": "22:22", "at": "2031-04-09 10:00:00", "rate": 1000, "whole": 2, "mode": 15, "short": true, "1": "one"})
    );
}

#[test]
fn a_refresh_reads_the_sources_again_and_keeps_ids() {
    let project = Project::new(&[("hosts.yml", "web: {hosts: {a: , b: }}")]);
    let mut options = LoaderOptions::default();
    options.root = project.root().to_owned();
    options.config_file = ConfigFile::None;
    let loader = Loader::open(options).unwrap();
    let mut inventory =
        Inventory::load(&["hosts.yml".into()], project.root(), &Arc::new(loader)).unwrap();
    let b = inventory.host("b");
    project.write("hosts.yml", "db: {hosts: {c: , b: }}");
    inventory.refresh(&Map::new()).unwrap();
    assert_eq!((inventory.host("a"), inventory.host("b"), inventory.hosts().count()), (None, b, 2));
    assert_eq!(
        json!(inventory.groups_value()),
        json!({"all": ["c", "b"], "ungrouped": [], "db": ["c", "b"]})
    );
}

#[test]
fn hosts_and_groups_can_be_added_to_a_copy() {
    let document: serde_yaml::Value = serde_yaml::from_str("all: {hosts: {a: }}").unwrap();
    let original = Inventory::from_value(&Value::from(document), &Arc::default()).unwrap();
    let mut inventory = original.clone();
    let b = inventory.add_host("b:2222", &["web".into()], Map::new()).unwrap();
    inventory.add_to_group(inventory.host("a").unwrap(), "db", &["prod".into()]).unwrap();
    let groups =
        json!({"all": ["a", "b"], "ungrouped": [], "web": ["b"], "db": ["a"], "prod": ["a"]});
    assert_eq!(json!(inventory.groups_value()), groups);
    assert_eq!(json!(original.groups_value()), json!({"all": ["a"], "ungrouped": ["a"]}));

    assert!(inventory.add_to_group(b, "prod", &["db".into()]).is_err());
    assert_eq!(json!(inventory.groups_value()), groups);
}
