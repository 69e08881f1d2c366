//! The native `setup` beside Ansible's.

use std::process::Command;

use serde_json::{Map, Value};

use crate::common::{KKVARS, Outcome, Project, checkout, tool};

const PLAY: &str = "
- hosts: all
  gather_facts: false
  tasks:
    - {setup: , register: gathered}
    - copy: {content: '{{ gathered.ansible_facts | to_json }}', dest: '{{ playbook_dir }}/facts.json'}
";

/// What changes from one moment, or one process, to the next.
const PASSING: &[&str] = &[
    "date_time",
    "env",
    "loadavg",
    "memfree_mb",
    "memory_mb",
    "mounts",
    "swapfree_mb",
    "uptime_seconds",
];

/// Lists that Ansible gives in no fixed order.
const UNORDERED: &[&str] = &[
    "all_ipv4_addresses",
    "all_ipv6_addresses",
    "interfaces",
    "virtualization_tech_guest",
    "virtualization_tech_host",
];

fn project() -> Project {
    // Ansible's discovery can't pass over a version manager's shim that fails.
    let host =
        "a ansible_connection=local ansible_python_interpreter='{{ ansible_playbook_python }}'";
    Project::new(&[("hosts.ini", host), ("site.yml", PLAY)])
}

fn facts(project: &Project, command: &mut Command) -> Map<String, Value> {
    Outcome::from(command.args(["site.yml", "-i", "hosts.ini"]).output().unwrap()).success();
    let mut facts: Map<String, Value> = serde_json::from_str(&project.read("facts.json")).unwrap();
    for (name, value) in &mut facts {
        let name = name.trim_start_matches("ansible_");
        if PASSING.contains(&name) {
            *value = Value::Null;
        } else if UNORDERED.contains(&name) {
            value.as_array_mut().unwrap().sort_by_key(Value::to_string);
        }
    }
    facts
}

#[track_caller]
fn assert_same(ours: &Map<String, Value>, ansibles: &Map<String, Value>) {
    let mut differences = Vec::new();
    for name in ansibles.keys().chain(ours.keys().filter(|name| !ansibles.contains_key(*name))) {
        if ours.get(name) != ansibles.get(name) {
            let [ours, theirs] =
                [ours, ansibles].map(|facts| facts.get(name).map(Value::to_string));
            differences.push(format!("{name}\n  kkvars:  {ours:?}\n  Ansible: {theirs:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n").replace("\\\"", "'"));
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn this_machine_has_every_fact_that_ansible_finds() {
    let ansible = tool("ansible-playbook");
    let project = project();
    let ours = facts(&project, project.command(KKVARS).arg("run"));
    assert_same(&ours, &facts(&project, &mut project.command(ansible)));
}

#[test_with::executable(target/tools/bin/ansible-playbook, unshare)]
#[test]
fn so_has_a_server_with_volumes_and_bonds() {
    let ansible = tool("ansible-playbook");
    let unshare = tool("unshare");
    let project = project();
    project.write("etc/redhat-release", "Rocky Linux release 9.4 (Blue Onyx)\n");
    project.write(
        "etc/os-release",
        "NAME=\"Rocky Linux\"\nVERSION=\"9.4 (Blue Onyx)\"\nID=\"rocky\"\nVERSION_ID=\"9.4\"\n",
    );
    let on_server = || {
        let mut command = project.command(&unshare);
        command.args(["--map-root-user", "--mount"]).arg(checkout().join("tests/modules/machine"));
        command
    };
    let mut ours = facts(&project, on_server().args([KKVARS, "run"]));
    let mut ansibles = facts(&project, on_server().arg(ansible));
    for facts in [&mut ours, &mut ansibles] {
        // The package managers are still this machine's.
        facts.remove("ansible_pkg_mgr");
        // Ansible leaves this out of a bond that has a primary interface.
        facts["ansible_bond0"]["promisc"] = Value::Null;
    }
    assert_eq!(ours["ansible_devices"]["sda"]["partitions"]["sda2"]["holders"][0], "system-root");
    assert_same(&ours, &ansibles);
}

#[test]
fn a_host_without_python_has_the_other_facts() {
    let project = project();
    project.write("host_vars/a.yml", "ansible_python_interpreter: /missing\n");
    let facts = facts(&project, project.command(KKVARS).arg("run"));
    assert!(facts.contains_key("ansible_kernel") && !facts.contains_key("ansible_python"));
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn another_programs_facts_come_through_ansible() {
    let ansible = tool("ansible-playbook");
    let project = project();
    project.write("bin/facter", "#!/bin/sh\necho '{\"role\": \"web\"}'\n");
    let path = format!(
        "{}/bin:{}:/usr/bin:/bin",
        project.root().display(),
        ansible.parent().unwrap().display()
    );
    let facts = facts(&project, project.command(KKVARS).arg("run").env("PATH", path));
    assert_eq!(facts["facter_role"], "web");
}

#[test_with::executable(unshare)]
#[test]
fn facts_that_may_not_be_ansibles_are_refused_if_its_setup_cannot_run() {
    let project = project();
    project.write("host_vars/a.yml", "ansible_python_interpreter: /missing\n");
    project.write("etc/os-release", "NAME=Debian\nID=homemade\n");
    let run = |arguments: &str| {
        project.write("site.yml", PLAY.replace("setup: ,", &format!("setup: {arguments},")));
        let mut command = project.command(tool("unshare"));
        command.args(["--map-root-user", "--mount"]).arg(checkout().join("tests/modules/machine"));
        Outcome::from(
            command.args([KKVARS, "run", "site.yml", "-i", "hosts.ini"]).output().unwrap(),
        )
    };
    let refused = run("{}");
    assert!(refused.code == Some(2) && refused.stdout.contains("'homemade'"), "{refused:?}");
    run("{filter: ansible_kernel}").success();
    assert!(project.read("facts.json").contains("ansible_kernel"));
}

#[test]
fn so_are_those_of_a_host_with_another_program_for_facts() {
    let project = project();
    project.write("host_vars/a.yml", "ansible_python_interpreter: /missing\n");
    project.write("bin/ohai", "#!/bin/sh\n");
    let mut command = project.command(KKVARS);
    command.env("PATH", format!("{}/bin:/usr/bin:/bin", project.root().display()));
    command.args(["run", "site.yml", "-i", "hosts.ini"]);
    let refused = Outcome::from(command.output().unwrap());
    assert!(refused.code == Some(2) && refused.stdout.contains("can't run ohai"), "{refused:?}");
    project.write("site.yml", PLAY.replace("setup: ,", "setup: {gather_subset: 'all,!ohai'},"));
    Outcome::from(command.output().unwrap()).success();
}
