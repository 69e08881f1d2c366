//! What a new user meets first: `init`, help, completions, the man pages and the pre-commit hook.

mod common;

use common::{KKVARS, Outcome, Project, checkout};

fn initialised() -> Project {
    let project = Project::new(&[]);
    project.kkvars("init").success();
    project
}

#[test]
fn init_writes_a_project_in_which_its_own_advice_works() {
    let project = Project::new(&[]);
    let advice = project.kkvars("init").stderr;
    let commands: Vec<_> =
        advice.lines().filter_map(|line| line.strip_prefix("  kkvars ")).collect();
    assert_eq!(commands.len(), 3, "{advice}");
    for command in commands {
        assert!(project.kkvars(command).success().contains("50"), "{command}");
    }
}

#[test]
fn init_overwrites_nothing() {
    let project = Project::new(&[("site.yml", "mine")]);
    project.kkvars("init").fails_with(&["site.yml", "nothing was written"]);
    assert_eq!(project.read("site.yml"), "mine");
    assert!(!project.root().join("inventory").exists());
}

fn completed(project: &Project, words: &[&str]) -> String {
    let mut shell = project.command(KKVARS);
    shell.env("KKVARS_COMPLETE", "fish").args(["--", "kkvars"]).args(words);
    Outcome::from(shell.output().unwrap()).success()
}

#[test]
fn completions_know_hosts_and_groups_and_run_no_script() {
    let project = initialised();
    assert!(project.kkvars("completions bash").success().contains("KKVARS_COMPLETE"));
    assert_eq!(completed(&project, &["explain", "host"]), "host1\nhost2\nhost3\nhost4\nhost5\n");
    assert_eq!(completed(&project, &["get", "wor"]), "workers\n");
    project.write("other.ini", "hotel\n");
    assert_eq!(completed(&project, &["get", "-i", "other.ini", "ho"]), "hotel\n");
    project.write("script", "#!/bin/sh\ntouch ran\necho '{\"all\": [\"hotel\"]}'\n");
    assert_eq!(completed(&project, &["get", "-i", "script", "ho"]), "");
    assert!(!project.root().join("ran").exists());
}

#[test]
fn every_command_has_an_example_and_a_man_page() {
    let project = Project::new(&[]);
    project.kkvars("man pages").success();
    let help = project.kkvars("--help").success();
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert!(commands.contains(&"get") && commands.contains(&"run"), "{help}");
    for command in commands {
        assert!(
            project.kkvars(&format!("{command} --help")).success().contains("\nExample"),
            "{command}"
        );
        assert!(
            project.read(&format!("pages/kkvars-{command}.1")).contains(".SH SYNOPSIS"),
            "{command}"
        );
    }
}

#[test]
fn the_pre_commit_hook_passes_a_sound_project_and_fails_a_broken_one() {
    let hooks = std::fs::read_to_string(checkout().join(".pre-commit-hooks.yaml")).unwrap();
    let hooks: serde_yaml::Value = serde_yaml::from_str(&hooks).unwrap();
    let entry = hooks[0]["entry"].as_str().unwrap().strip_prefix("kkvars ").unwrap();
    let project = initialised();
    project.kkvars(entry).success();
    project.write("inventory/host_vars/host2.yml", "port: '{{ prot }}'\n");
    assert_eq!(project.kkvars(entry).code, Some(1));
}
