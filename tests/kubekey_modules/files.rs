//! `copy`, `template` and `fetch`.

use crate::{fails, mode, project, run};

#[test]
fn modes_come_from_the_task_or_the_source() {
    let project = project();
    project.write("files/tree/run", "#!/bin/sh\n");
    project.write("templates/tree/name", "{{ .inventory_hostname }}\r\n");
    let tasks = r#"
    - copy: {content: x, dest: out/plain}
    - copy: {content: x, dest: out/quoted, mode: "0640"}
    - {copy: {content: x, dest: out/printed, mode: "{{ .m }}"}, vars: {m: 0604}}
    - copy: {src: tree, dest: out/copied, mode: 0700}
    - template: {src: tree, dest: out/rendered/, mode: 0600}"#;
    run(&project, tasks).success();
    let names = ["plain", "quoted", "printed", "copied", "copied/run", "rendered/name"];
    let modes = names.map(|name| mode(&project, &format!("out/{name}")));
    assert_eq!(modes, [0o644, 0o640, 0o604, 0o700, 0o755, 0o600]);
    assert_eq!(project.read("out/rendered/name"), "a\r\n");
}

#[test]
fn any_bytes_go_there_and_back_under_any_name() {
    let project = project();
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    project.write("files/blob", &bytes);
    let tasks = r#"
    - copy: {src: blob, dest: "-a b/$(it's)"}
    - fetch: {src: "-a b/$(it's)", dest: back/blob}"#;
    run(&project, tasks).success();
    assert_eq!(std::fs::read(project.root().join("back/blob")).unwrap(), bytes);
}

#[test]
fn a_wrong_task_is_named_and_loses_nothing() {
    let project = project();
    project.write("kept", "old");
    project.write("templates/tree/a", "fine");
    project.write("templates/tree/b", "\n{{ len .absent }}");
    for (task, words) in [
        ("copy: {content: '', dest: kept}", "not be empty"),
        ("copy: {content: '{{ len .absent }}', dest: kept}", "len"),
        ("copy: {content: x, dest: kept, mode: '644'}", "leading zero"),
        ("copy: {content: x, dest: templates}", "is a folder"),
        ("copy: {src: absent, dest: kept}", "no such file"),
        ("template: {src: tree, dest: kept}", "must end in /"),
        ("template: {src: tree, dest: out/}", "tree/b:2"),
        ("fetch: {src: absent, dest: kept}", "No such file"),
        ("fetch: {src: kept, dest: templates}", "not a regular file"),
    ] {
        fails(&project, task, words);
    }
    assert_eq!(project.read("kept"), "old");
    assert!(!project.root().join("out").exists());
}

#[test]
fn an_unknown_argument_is_said_to_have_no_effect() {
    let outcome = run(&project(), "\n    - copy: {content: x, dest: out, owner: nobody}");
    assert!(outcome.stderr.contains("'owner' has no effect on copy"), "{outcome:?}");
    outcome.success();
}
