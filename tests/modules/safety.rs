//! What the modules promise beyond matching Ansible.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use serde_json::{Value, json};

use crate::common::{Outcome, Project};

fn run(project: &Project, tasks: &Value, flags: &str) -> Outcome {
    project.write(
        "site.yml",
        json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}]).to_string(),
    );
    project.kkvars(&format!("run site.yml -i n1, -c local {flags}"))
}

fn names(project: &Project, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(project.root().join(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn awkward_names_stay_text_in_every_module() {
    for name in [
        "-rf",
        "-",
        "!",
        "a b",
        "it's \"x\"",
        "$(touch oops)",
        "`touch oops`",
        "a\nb\n",
        "a\\n;*",
        "%s",
        "é",
    ] {
        let project = Project::new(&[]);
        let inner = format!("{name}/{name}");
        let tasks = json!([
            {"file": {"path": name, "state": "directory", "mode": "u=rwx", "recurse": true}},
            {"copy": {"dest": inner, "content": "a\n", "validate": "test -s %s"}},
            {"lineinfile": {"path": inner, "line": "b", "mode": "0600"}},
            {"replace": {"path": inner, "regexp": "a", "replace": "c"}},
            {"file": {"path": format!("{name}/link"), "src": name, "state": "link"}},
            {"file": {"path": name, "recurse": true, "mode": "go="}},
            {"copy": {"src": name, "dest": "twin", "remote_src": true}},
            {"command": {"argv": ["tar", "cf", "all.tar", "twin"]}},
            {"unarchive": {"src": "all.tar", "dest": name, "remote_src": true, "mode": "u+w"}},
            {"find": {"paths": [name], "contains": "c", "get_checksum": true}, "register": "found"},
            {"stat": {"path": inner}, "register": "seen"},
            {"assert": {"that": ["found.matched == 1", "found.files[0].checksum == seen.stat.checksum"]}},
            {"fetch": {"src": inner, "dest": "fetched", "flat": true}},
            {"command": {"argv": ["false"], "chdir": name, "creates": name}},
            {"file": {"path": name, "state": "absent"}},
        ]);
        run(&project, &tasks, "").success();
        assert_eq!(project.read("fetched"), "c\nb\n");
        assert_eq!(project.read(&format!("twin/{name}/link")), "c\nb\n");
        assert_eq!(names(&project, ""), ["all.tar", "fetched", "site.yml", "twin"], "{name:?}");
    }
}

#[test]
fn a_file_is_replaced_whole_and_keeps_its_mode_and_owner() {
    let project = Project::new(&[("etc/app.conf", "old\n")]);
    let file = project.root().join("etc/app.conf");
    // Only root can give a file away. For anyone else, the owner to keep is the user.
    let _ = chown(&file, Some(4321), Some(4322));
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    let (reader, before) = (fs::File::open(&file).unwrap(), file.metadata().unwrap());
    run(&project, &json!([{"copy": {"dest": "etc/app.conf", "content": "new\n"}}]), "").success();

    let after = file.metadata().unwrap();
    assert_eq!(
        (after.mode(), after.uid(), after.gid()),
        (before.mode(), before.uid(), before.gid())
    );
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old\n");
    assert_eq!(
        (project.read("etc/app.conf"), names(&project, "etc")),
        ("new\n".into(), vec!["app.conf".into()])
    );
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_nothing_else() {
    let project = Project::new(&[
        ("etc/app.conf", "old\n"),
        ("bin/chmod", "#!/bin/sh\nls -l \"$2\" >&2; exit 1\n"),
    ]);
    let path = format!("{}/bin:/usr/bin:/bin", project.root().display());
    let tasks = json!([{"copy": {"dest": "etc/app.conf", "content": "new\n", "mode": "0666"}, "environment": {"PATH": path}}]);
    let outcome = run(&project, &tasks, "");
    assert_eq!(outcome.code, Some(2));
    assert!(
        outcome.stdout.contains("-rw-------"),
        "the staged file was not private: {}",
        outcome.stdout
    );
    assert_eq!(
        (project.read("etc/app.conf"), names(&project, "etc")),
        ("old\n".into(), vec!["app.conf".into()])
    );
}

#[test]
fn a_large_binary_file_goes_out_and_comes_back_whole() {
    let project = Project::new(&[]);
    let content: Vec<u8> =
        (0..3_000_000_u32).map(|number| (number.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    project.write("files/large", &content);
    let tasks = json!([{"copy": {"src": "large", "dest": "there"}}, {"fetch": {"src": "there", "dest": "back", "flat": true}}]);
    run(&project, &tasks, "").success();
    assert!(fs::read(project.root().join("back")).unwrap() == content);
}

#[test]
fn secrets_reach_files_but_no_output() {
    let mut keyring = kkvars::vault::Keyring::default();
    keyring.add_password("default", b"key".to_vec());
    let project = Project::new(&[
        ("key", "key"),
        ("files/sealed", &keyring.encrypt(b"hunter2\n").unwrap()),
        ("t.j2", "{{ word }}"),
    ]);
    project.write("vars.yml", keyring.encrypt(b"word: hunter2").unwrap());
    let tasks = json!([
        {"copy": {"src": "sealed", "dest": "a"}},
        {"template": {"src": "t.j2", "dest": "b"}},
        {"lineinfile": {"path": "c", "line": "{{ word }}", "create": true}},
        {"shell": "echo {{ word }}; ps -o args= -p $$ >arguments || cat /proc/$$/cmdline >arguments"},
        {"copy": {"src": "sealed", "dest": "d", "validate": "sh -c 'cat $0 >&2; false' %s"}, "ignore_errors": true},
        {"file": {"path": "{{ word }}/none"}, "ignore_errors": true},
    ]);
    let outcome = run(&project, &tasks, "-v --diff -e @vars.yml --vault-password-file key");
    assert!(
        !format!("{outcome:?}{}", project.read("arguments")).contains("hunter2"),
        "{outcome:?}"
    );
    outcome.success();
    assert_eq!(
        ["a", "b", "c"].map(|file| project.read(file)),
        ["hunter2\n", "hunter2", "hunter2\n"]
    );
}

#[test]
fn an_option_that_is_unknown_or_not_built_is_named() {
    for (option, words) in [("mdoe", "did you mean 'mode'"), ("output_encoding", "output_encoding")]
    {
        let project = Project::new(&[]);
        let outcome =
            run(&project, &json!([{"copy": {"dest": "a", "content": "x", option: "+i"}}]), "");
        assert!(outcome.code != Some(0) && format!("{outcome:?}").contains(words), "{outcome:?}");
        assert_eq!(names(&project, ""), ["site.yml"]);
    }
}

#[test]
fn local_facts_are_data_and_subsets_narrow_the_rest() {
    let facts = [
        ("f/a.fact", r#"{"x": "{{ 1 }}"}"#),
        ("f/b.fact", "[S]\nKey = v\n"),
        ("f/c.fact", "#!/bin/sh\necho [1]"),
    ];
    let project = Project::new(&facts);
    let tasks = json!([
        {"setup": {"gather_subset": "!all,!min,local", "fact_path": "f"}, "register": "r"},
        {"copy": {"dest": "seen", "content": "{{ r.ansible_facts | to_json }}"}},
    ]);
    run(&project, &tasks, "").success();
    let local = json!({"a": {"x": "{{ 1 }}"}, "b": {"S": {"key": "v"}}, "c": [1]});
    let expected = json!({"ansible_local": local, "gather_subset": ["!all", "!min", "local"], "module_setup": true});
    assert_eq!(serde_json::from_str::<Value>(&project.read("seen")).unwrap(), expected);
}
