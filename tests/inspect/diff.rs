use serde_json::json;

use crate::common::{Outcome, Project, tool};
use crate::{ALL, HOSTS, UNLOCK, WEB, write_encrypted};

fn sides(old: &str, new: &str) -> Project {
    let project = Project::new(&[]);
    for (side, vars) in [("old", old), ("new", new)] {
        project.write(&format!("{side}/{}", HOSTS.0), HOSTS.1);
        project.write(&format!("{side}/{WEB}"), vars);
    }
    project
}

fn git(project: &Project, line: &str) -> String {
    let mut git = project.command("git");
    git.args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.net",
        "-c",
        "protocol.file.allow=always",
    ]);
    Outcome::from(git.args(shlex::split(line).unwrap()).output().unwrap()).success()
}

#[test]
fn each_distinct_change_of_a_leaf_is_one_row() {
    let project = sides(
        "app: {port: 80, old: x, same: 1}\nlist: [a, b]\ngrows: [a]\ntyped: 1\nown: x\nhome: '{{ inventory_dir }}/x'\n",
        "app: {same: 1, port: 81, new: {a: null}}\nlist: [a, c]\ngrows: [a, b]\ntyped: 1.0\nown: '{{ inventory_hostname }}'\nhome: '{{ inventory_dir }}/x'\n",
    );
    let hosts = json!(["web1", "web2"]);
    assert_eq!(
        project.kkvars("diff --from old --to new -o json").json(),
        json!([
            {"path": "app.new.a", "after": null, "hosts": hosts},
            {"path": "app.old", "before": "x", "hosts": hosts},
            {"path": "app.port", "before": 80, "after": 81, "hosts": hosts},
            {"path": "grows", "before": ["a"], "after": ["a", "b"], "hosts": hosts},
            {"path": "list[1]", "before": "b", "after": "c", "hosts": hosts},
            {"path": "own", "before": "x", "after": "web1", "hosts": ["web1"]},
            {"path": "own", "before": "x", "after": "web2", "hosts": ["web2"]},
            {"path": "typed", "before": 1, "after": 1.0, "hosts": hosts},
        ])
    );
    assert_eq!(
        project.kkvars("diff db --from old --to new --exit-code").success(),
        "No differences.\n"
    );
}

#[test]
fn added_and_removed_hosts_show() {
    let project = sides("", "");
    project.write("new/inventory/hosts.ini", "[web]\nweb1\nweb[001:500]\n[db]\ndb1\n");
    let text = project.kkvars("diff --from old --to new").success();
    assert!(
        text.contains("web008 and 492 more") && text.contains("Hosts removed: web2\n"),
        "{text}"
    );
    assert_eq!(
        project.kkvars("diff web001 --from old --to new -o json").json(),
        json!([{"path": "inventory_hostname", "after": "web001", "hosts": ["web001"], "host": "added"}])
    );
    project.kkvars("diff wbe --from old --to new").fails_with(&["did you mean 'web'"]);
}

#[test]
fn a_value_that_starts_to_fail_says_so() {
    let rows = sides("a: '{{ b }}'\nb: 1\n", "a: '{{ b }}'\n")
        .kkvars("diff web1 --from old --to new -o json")
        .json();
    assert_eq!((&rows[0]["path"], &rows[0]["error"]), (&json!("a"), &json!("'b' is undefined")));
}

#[test]
fn random_values_are_not_changes() {
    let vars = |port| format!("app: {{salt: '{{{{ 10000000000 | random }}}}', port: {port}}}\n");
    let outcome = sides(&vars(80), &vars(81)).kkvars("diff web1 --from old --to new -o json");
    assert!(outcome.stderr.contains("app.salt"), "{outcome:?}");
    assert_eq!(
        outcome.json(),
        json!([{"path": "app.port", "before": 80, "after": 81, "hosts": ["web1"]}])
    );
}

#[test]
fn a_changed_secret_shows_as_changed_and_no_more() {
    let project = sides(
        "dsn: '{{ token }}{{ inventory_hostname }}'",
        "dsn: '{{ token }}{{ inventory_hostname }}'",
    );
    write_encrypted(&project, &format!("old/{ALL}"), "token: walnut\nkept: otter\n");
    write_encrypted(&project, &format!("new/{ALL}"), "token: heron\nkept: otter\n");
    let row = |path| json!({"path": path, "before": "********", "after": "********", "hosts": ["web1", "web2"]});
    let diff = |flags| project.kkvars(&format!("diff web --from old --to new {UNLOCK} {flags}"));
    assert_eq!(diff("-o json").json(), json!([row("dsn"), row("token")]));
    assert!(
        !diff("").success().contains("heron") && !diff("-o markdown").success().contains("heron")
    );
    assert!(diff("--show-secrets").success().contains("heronweb2"));
}

#[test]
fn markdown_keeps_text_as_text() {
    let project = sides("a_b: plain\n", "a_b: \"x|`y`\\n<b>\"\n");
    assert_eq!(
        project.kkvars("diff --from old --to new -o markdown").success(),
        "**1 change on 2 hosts.**\n\n| Variable | Before | After | Hosts |\n| --- | --- | --- | --- |\n\
         | `a_b` | `\"plain\"` | <code>&#34;x&#124;&#96;y&#96;&#92;n&#60;b&#62;&#34;</code> | `web1`, `web2` |\n"
    );
}

#[test]
fn two_hosts_can_be_compared() {
    let project = Project::new(&[
        HOSTS,
        (ALL, "port: 1\nsame: 1\n"),
        ("inventory/host_vars/web2.yml", "port: 2\n"),
    ]);
    assert_eq!(
        project.kkvars("diff web1 web2").success(),
        "- web1\n+ web2\n\nport\n  - 1\n  + 2\n\n1 difference.\n"
    );
    assert_eq!(project.kkvars("diff web1 web2 --exit-code").code, Some(3));
    assert_eq!(project.kkvars("diff web1").code, Some(2));
}

#[test]
fn revisions_are_read_without_touching_the_working_tree_or_the_index() {
    let Some(_) = tool("git") else { return };
    let project = Project::new(&[
        (".gitignore", "installed/\n"),
        (".gitattributes", "* export-ignore\n"),
        ("ops/inventory/hosts", "web1\n"),
        ("ops/installed/motd", "hello"),
    ]);
    let write = |port| {
        project.write(
            &format!("ops/{ALL}"),
            format!("port: {port}\nmotd: \"{{{{ lookup('file', 'installed/motd') }}}}\"\n"),
        )
    };
    git(&project, "init -q");
    for port in [1, 2] {
        write(port);
        git(&project, "add -A");
        git(&project, "commit -qm change");
    }
    write(3);
    git(&project, "add -A");
    write(4);
    let index = std::fs::read(project.root().join(".git/index")).unwrap();
    let diff = |flags: &str| -> Outcome {
        let mut command = project.command(crate::common::KKVARS);
        command
            .current_dir(project.root().join("ops"))
            .args(["diff", "-o", "json"])
            .args(flags.split(' '));
        command.output().unwrap().into()
    };
    let row = |before, after| json!([{"path": "port", "before": before, "after": after, "hosts": ["web1"]}]);
    assert_eq!(diff("--from HEAD~1 --to HEAD").json(), row(1, 2));
    assert_eq!(diff("--from HEAD").json(), row(2, 4));
    assert_eq!(
        diff(&format!("--from HEAD -i {}/ops/inventory", project.root().display())).json(),
        row(2, 4)
    );
    diff("--from=--help").fails_with(&["neither a folder nor a git revision"]);
    assert_eq!(std::fs::read(project.root().join(".git/index")).unwrap(), index);
    assert_eq!(git(&project, "status --short"), format!("MM ops/{ALL}\n"));
    assert_eq!(project.read("ops/installed/motd"), "hello");

    project.write(&format!("ops/{ALL}"), "port: a: b\n");
    git(&project, "commit -qam break");
    diff("--from HEAD~1 --to HEAD").fails_with(&["HEAD:inventory/group_vars/all.yml:1"]);
}

#[test]
fn a_revision_shows_the_paths_of_the_working_tree() {
    let Some(_) = tool("git") else { return };
    let vars = |file| {
        format!("top: '{{{{ playbook_dir | dirname }}}}'\nkey: '{{{{ playbook_dir }}}}/{file}'\n")
    };
    let project =
        Project::new(&[("ops/inventory/hosts", "web1\n"), (&format!("ops/{ALL}"), &vars("a"))]);
    ["init -q", "add -A", "commit -qm start"].iter().for_each(|line| drop(git(&project, line)));
    project.write(&format!("ops/{ALL}"), vars("b"));
    let ops = project.root().canonicalize().unwrap().join("ops");
    let mut command = project.command(crate::common::KKVARS);
    command.current_dir(&ops).args(["diff", "--from", "HEAD", "-o", "json"]);
    assert_eq!(
        Outcome::from(command.output().unwrap()).json(),
        json!([{"path": "key", "before": ops.join("a"), "after": ops.join("b"), "hosts": ["web1"]}])
    );
}

#[test]
fn a_revision_includes_its_submodules() {
    let Some(_) = tool("git") else { return };
    let shared = Project::new(&[("all.yml", "port: 1\n")]);
    let project = Project::new(&[("inventory/hosts", "web1\n")]);
    let add = format!("submodule add -q {} inventory/group_vars", shared.root().display());
    for (repository, fill) in [(&shared, "add -A"), (&project, &add)] {
        ["init -q", fill, "add -A", "commit -qm start"]
            .iter()
            .for_each(|line| drop(git(repository, line)));
    }
    project.write(ALL, "port: 2\n");
    assert_eq!(project.kkvars("diff --from HEAD -o json").json()[0]["before"], 1);
}
