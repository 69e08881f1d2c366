//! What the commands that write make of their arguments and files.

use serde_json::json;

use crate::Site;

#[test]
fn set_stores_what_was_typed() {
    let site = Site::sqlite();
    let texts = [
        "1.10",
        "0644",
        "no",
        "12:30",
        "build #42",
        "#fff",
        "&Xy9k2",
        "*all",
        "!x",
        "a: b",
        "- a",
        "1_000",
        "1e3",
        "+1",
        "-0",
        "True",
        "~",
        "",
        " 1",
        "1 ",
        "2001-02-03",
        ".inf",
        "a{#b#}c",
        "one\ntwo",
        "---",
        "a=b",
    ];
    let typed = [
        ("81", json!(81)),
        ("-1.5", json!(-1.5)),
        ("1.0", json!(1.0)),
        ("true", json!(true)),
        ("null", json!(null)),
        ("[a, 1]", json!(["a", 1])),
        ("{a: no}", json!({"a": false})),
        ("'81'", json!("81")),
        ("{{ rack }}", json!(1)),
        ("rack: #{{ rack }}", json!("rack: #1")),
    ];
    let cases: Vec<_> = texts.map(|text| (text, json!(text))).into_iter().chain(typed).collect();
    let unlock = "--vault-password-file password";
    for (variable, flag) in [("open", ""), ("hidden", "--secret")] {
        let mut set = site.command(&format!("set web1 {flag} {unlock}"));
        for (index, (text, _)) in cases.iter().enumerate() {
            set.arg(format!("{variable}.v{index}={text}"));
        }
        crate::Outcome::from(set.output().unwrap()).success();
        let stored = site.json(&format!("get web1 {variable} {unlock} --show-secrets"));
        for (index, (text, wanted)) in cases.iter().enumerate() {
            assert_eq!(&stored[format!("v{index}")], wanted, "{text:?} {flag}");
        }
    }
}

#[test]
fn a_connection_password_is_a_secret_without_the_flag() {
    let site = Site::sqlite();
    site.project.write("site.yml", "connector: {password: hunter2}");
    let mut seen = String::new();
    for line in ["set web1 ansible_become_pass=hunter2", "apply web1 -f site.yml"] {
        seen += &site.run(line).fails_with(&["vault password"]);
        seen += &site.run(&format!("{line} --vault-password-file password")).success();
    }
    seen += &site.run("set web1 'ansible_password=[hunter2'").fails_with(&["assignment 1"]);
    seen += &(site.run("history web1").success() + &site.dump());
    assert!(!seen.contains("hunter2"));
}

#[test]
fn an_empty_file_or_selection_is_refused() {
    let site = Site::sqlite();
    site.json("set web1 a=1");
    for text in ["", "\u{feff}\r\n", "---\n# nothing\n"] {
        site.project.write("empty.yml", text);
        for command in ["set web1", "apply web1", "facts web1", "result"] {
            site.run(&format!("{command} -f empty.yml")).fails_with(&["empty.yml is empty"]);
        }
    }
    site.project.write("a.yml", "a: 2");
    for command in ["set web a=2", "unset web a", "apply web -f a.yml", "facts web -f a.yml"] {
        site.run(&format!("{command} --limit wbe1")).fails_with(&["wbe1"]);
        site.run(&format!("{command} --where 'rack > 9'")).fails_with(&["no host"]);
    }
    assert_eq!(site.revisions(""), [1]);
}

#[test]
fn files_of_one_name_are_applied_apart() {
    let site = Site::sqlite();
    for (file, text) in
        [("net/vars.yml", "vlan: 1"), ("disk/vars.yml", "pool: a"), ("./net/vars.yml", "mtu: 9")]
    {
        site.project.write(file, text);
        site.json(&format!("apply web1 -f {file}"));
    }
    assert_eq!(site.json("eval web1 '[vlan is defined, pool, mtu]'"), json!([false, "a", 9]));
}

#[test]
fn the_result_of_setup_gives_its_facts_unless_it_failed() {
    let site = Site::sqlite();
    site.project.write("web1", r#"{"ansible_facts": {"ansible_lsb": 4}, "changed": false}"#);
    site.json("facts web1 -f web1");
    site.project.write("web1", r#"{"changed": false, "msg": "no route", "unreachable": true}"#);
    site.run("facts web1 -f web1").fails_with(&["web1", "failed"]);
    assert_eq!(site.json("eval web1 '[ansible_lsb, ansible_facts.lsb]'"), json!([4, 4]));
}

#[test]
fn a_dry_run_starts_no_command_unless_allowed() {
    let site = Site::sqlite();
    let line = r#"set web1 'a={{ lookup("pipe", "touch marker") }}' --dry-run"#;
    site.run(line).fails_with(&["--allow-exec"]);
    assert!(!site.project.root().join("marker").exists());
    site.run(&format!("{line} --allow-exec")).success();
    assert!(site.project.root().join("marker").exists());
}
