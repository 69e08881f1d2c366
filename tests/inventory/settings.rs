//! How `ansible.cfg` is found and read.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::common::{KKVARS, Outcome, Project};

#[test]
fn paths_are_relative_to_the_file_that_names_them() {
    let project = Project::new(&[
        (
            "conf/ansible.cfg",
            "\u{feff}[defaults]\r\nInventory : a.ini, ; the first\r\n  $SITE/b.ini\r\n",
        ),
        ("conf/a.ini", "a1\n"),
        ("conf/oslo/b.ini", "b1\n"),
        ("ansible.cfg", "[defaults]\ninventory = missing\n"),
    ]);
    let mut command = project.command(KKVARS);
    command.args(["hosts", "all", "-o", "json"]).env("ANSIBLE_CONFIG", "conf").env("SITE", "oslo");
    assert_eq!(Outcome::from(command.output().unwrap()).json(), json!(["a1", "b1"]));
}

#[test]
fn a_file_in_a_folder_that_anyone_can_write_to_is_ignored() {
    let project = Project::new(&[
        ("ansible.cfg", "[defaults]\ninventory = b\n"),
        ("inventory", "a1"),
        ("b", "b1"),
    ]);
    std::fs::set_permissions(project.root(), std::fs::Permissions::from_mode(0o777)).unwrap();
    let outcome = project.kkvars("hosts all -o json");
    assert!(outcome.stderr.contains("every user can write"), "{outcome:?}");
    assert_eq!(outcome.json(), json!(["a1"]));
}

#[test]
fn a_bad_setting_is_refused_with_its_line() {
    for (text, cause) in [
        ("[defaults]\n\nhash_behaviour = deep\n", "one of merge, replace"),
        ("[defaults]\n\nforks = many\n", "an integer"),
        ("[defaults]\nforks = 1\nforks = 2\n", "set twice"),
        ("[defaults]\n\nforks\n", "key = value"),
        ("\n\nforks = 1\n", "before any"),
    ] {
        Project::new(&[("ansible.cfg", text)])
            .kkvars("hosts all -i a,")
            .fails_with(&["ansible.cfg:3", cause]);
    }
}

#[test]
fn an_unknown_name_in_a_pattern_can_be_an_error() {
    let project = Project::new(&[("ansible.cfg", "[inventory]\nhost_pattern_mismatch = error\n")]);
    project.kkvars("hosts web1,wbe2 -i web1,web2").fails_with(&["wbe2", "did you mean 'web2'"]);
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_vars_plugin_that_is_not_installed_is_an_error() {
    let project = Project::new(&[(
        "ansible.cfg",
        "[defaults]\nvars_plugins_enabled = host_group_vars, acme.sops\n",
    )]);
    project.kkvars("get a -i a,").fails_with(&["'acme.sops'", "not installed"]);
}
