//! Ansible's fact cache, across commands.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::common::{Project, tool};

const CONFIG: &str = "[defaults]
fact_caching = jsonfile
fact_caching_connection = cache
fact_caching_timeout = 3600
gathering = smart
";

fn project(tasks: &str) -> Project {
    let playbook = format!("- hosts: all\n  gather_subset: ['!all']\n  tasks: {tasks}\n");
    let hosts = "n[1:2] ansible_connection=local\n";
    Project::new(&[("ansible.cfg", CONFIG), ("inventory", hosts), ("site.yml", &playbook)])
}

fn make_old(project: &Project, name: &str) {
    let file = File::options().write(true).open(project.root().join(name)).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
}

/// The hosts whose facts a run gathers, in a project without tasks.
fn gathered(project: &Project, flags: &str) -> Vec<&'static str> {
    let output = project.kkvars(&format!("run site.yml {flags}")).success();
    ["n1", "n2"].into_iter().filter(|host| output.contains(&format!("ok: [{host}]"))).collect()
}

#[test]
fn smart_gathering_spares_hosts_until_their_facts_expire_or_are_flushed() {
    let project = project("[]");
    assert_eq!(gathered(&project, ""), ["n1", "n2"]);
    assert_eq!(gathered(&project, ""), [""; 0]);
    make_old(&project, "cache/s1_n2");
    assert_eq!(gathered(&project, ""), ["n2"]);
    assert_eq!(gathered(&project, "--flush-cache --limit n1"), ["n1"]);
    assert_eq!(gathered(&project, ""), [""; 0]);
}

#[test]
fn a_later_command_reads_what_a_run_set_and_keeps_it() {
    let project = project("[{set_fact: '{{ new }}'}]");
    project.kkvars("run site.yml -e '{new: {since: 2020-01-02, cacheable: true}}'").success();
    project.kkvars("run site.yml -e '{new: {rack: 7, cacheable: true}}' --limit n1").success();
    project.kkvars("run site.yml -e '{new: {passing: 1}}'").success();
    let template = "'[since.year, rack, passing is defined, ansible_system is defined]'";
    let answer = project.kkvars(&format!("eval n1 {template} -o json")).json();
    assert_eq!(answer, json!([2020, 7, false, true]));
}

#[test]
fn clear_facts_empties_the_cache() {
    let project = project("[{meta: clear_facts}, {assert: {that: rack is undefined}}]");
    project.write("cache/s1_n1", r#"{"rack": 7}"#);
    project.kkvars("run site.yml").success();
    assert!(!project.root().join("cache/s1_n1").exists());
}

#[test]
fn a_secret_stays_out_of_the_cache() {
    let project = project("[{set_fact: {token: hunter2, cacheable: true}, no_log: true}]");
    let outcome = project.kkvars("run site.yml");
    assert!(outcome.stderr.contains("'token' is a secret"), "{outcome:?}");
    let cached = project.read("cache/s1_n1");
    assert!(cached.contains("ansible_system") && !cached.contains("hunter2"), "{cached}");
}

#[test]
fn the_facts_folder_follows_the_caches_names_and_timeout() {
    let project = project("[]");
    project.write("cache/n1", r#"{"rack": "left by an older Ansible"}"#);
    project.write("cache/s1_n1", r#"{"__payload__": "{\"rack\": 7}"}"#);
    let rack = || project.kkvars("eval n1 'rack | default(0)' --facts cache -o json").json();
    assert_eq!(rack(), 7);
    make_old(&project, "cache/s1_n1");
    assert_eq!(rack(), 0);
}

#[test]
fn an_older_ansibles_cache_has_plain_names_and_content() {
    let project = project("[{set_fact: {rack: 7, cacheable: true}}]");
    project.kkvars("run site.yml --ansible-version 2.18").success();
    let cached: serde_json::Value = serde_json::from_str(&project.read("cache/n1")).unwrap();
    assert_eq!(cached["rack"], 7);
    assert_eq!(project.kkvars("get n1 rack --ansible-version 2.18 -o json").json(), 7);
}

#[test]
fn the_yaml_cache_is_read() {
    let project = project("[]");
    project.write("ansible.cfg", CONFIG.replace("jsonfile", "community.general.yaml"));
    project.write("cache/s1_n1", "__payload__: '{\"rack\":\n  7}'\n");
    assert_eq!(project.kkvars("get n1 rack -o json").json(), 7);
}

#[test]
fn localize_leaves_a_cache_outside_the_project() {
    let elsewhere = Project::new(&[("s1_n1", r#"{"rack": 7}"#)]);
    let folder = elsewhere.root().display();
    let project = project("[{debug: {msg: '{{ rack | default(0) }}'}}]");
    project.write("ansible.cfg", CONFIG.replace("= cache", &format!("= {folder}")));
    project.kkvars(&format!("localize site.yml {folder}/copy")).success();
    assert!(elsewhere.root().join("copy/site.yml").exists());
}

#[test]
fn another_cache_is_refused_by_name() {
    let project = project("[]");
    project.write("ansible.cfg", CONFIG.replace("jsonfile", "redis"));
    project.kkvars("get n1").fails_with(&["fact_caching = redis", "ansible.cfg"]);
}

#[test_with::executable(git)]
#[test]
fn both_sides_of_a_diff_see_the_cache() {
    let project = project("[]");
    project.write("group_vars/all.yml", "place: '{{ rack | default(0) }}'\n");
    for line in ["init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"] {
        assert!(project.command("git").args(line.split(' ')).status().unwrap().success());
    }
    project.write("cache/s1_n1", r#"{"rack": 7}"#);
    project.write("group_vars/all.yml", "place: '{{ rack | default(0) }}'\nsize: 2\n");
    let output = project.kkvars("diff all --from HEAD").stdout;
    assert!(output.contains("size") && !output.contains("place"), "{output}");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn ansible_reads_what_a_run_cached() {
    let project =
        project("[{set_fact: {day: 2020-01-02, hour: 2020-01-02 03:04:05, cacheable: true}}]");
    project.kkvars("run site.yml").success();
    let check =
        "[{assert: {that: [day.year == 2020, hour.minute == 4, ansible_system is defined]}}]";
    project.write("check.yml", format!("- hosts: n1\n  tasks: {check}\n"));
    let mut ansible = project.command(tool("ansible-playbook"));
    let outcome = ansible.args(["-i", "inventory", "check.yml"]).output().unwrap();
    let output = crate::common::Outcome::from(outcome).success();
    assert!(!output.contains("Gathering Facts"), "{output}");
}
