use serde_json::json;

use crate::common::Project;
use crate::{ALL, HOSTS, UNLOCK, WEB, write_encrypted};

fn sides(old: &str, new: &str) -> Project {
    let project = Project::new(&[]);
    for (side, vars) in [("old", old), ("new", new)] {
        project.write(&format!("{side}/{}", HOSTS.0), HOSTS.1);
        project.write(&format!("{side}/{WEB}"), vars);
    }
    project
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

/// The paths of the rows, each once.
fn changed_paths(project: &Project) -> Vec<String> {
    let rows = project.kkvars("diff --from old --to new -o json").json();
    let rows = rows.as_array().unwrap();
    let mut paths: Vec<String> =
        rows.iter().map(|row| row["path"].as_str().unwrap().into()).collect();
    paths.dedup();
    paths
}

#[test]
fn chance_and_the_clock_are_no_change_however_few_the_choices() {
    let vars = "coin: '{{ 2 | random }}'\nrare: '{{ 50 | random == 0 }}'\ncopy: 'side {{ coin }}'\n\
        order: '{{ [1, 2] | shuffle }}'\ntime: '{{ now() }}'\npeer: '{{ hostvars.web1.coin }}'\n";
    let project = sides(vars, vars);
    for side in ["old", "new"] {
        project.write(&format!("{side}/{}", HOSTS.0), "[web]\nweb[1:200]\n");
    }
    assert_eq!(changed_paths(&project), [""; 0]);
}

#[test]
fn a_random_value_changes_with_what_it_is_made_from() {
    let vars = |port, choices| {
        format!(
            "app: {{port: {port}, user: www}}\nsalt: '{{{{ 10000000000 | random }}}}'\n\
             url: '{{{{ app.port }}}}/{{{{ salt }}}}'\nhome: '{{{{ app.user }}}}/{{{{ salt }}}}'\n\
             motd: \"{{{{ lookup('template', 'motd.j2') }}}}\"\n\
             same_draw: '{{{{ {choices} | random > 9 }}}}'\n"
        )
    };
    let project = sides(&vars(80, 2), &vars(81, 3));
    project.write("old/motd.j2", "hello {{ salt }}");
    project.write("new/motd.j2", "welcome {{ salt }}");
    assert_eq!(changed_paths(&project), ["app.port", "motd", "same_draw", "url"]);
}

#[test]
fn what_a_command_prints_is_compared_and_it_runs_once() {
    let vars = "release: \"{{ lookup('pipe', 'echo >>runs; cat VERSION') }}\"\n";
    let project = sides(vars, vars);
    project.write("old/VERSION", "1");
    project.write("new/VERSION", "2");
    let rows = project.kkvars("diff web1 --from old --to new --allow-exec -o json").json();
    assert_eq!(rows, json!([{"path": "release", "before": "1", "after": "2", "hosts": ["web1"]}]));
    assert_eq!([project.read("old/runs"), project.read("new/runs")], ["\n", "\n"]);
}

#[test]
fn a_part_that_fails_hides_no_change_beside_it() {
    let vars = |port| {
        format!("port: {port}\napp: {{ip: '{{{{ ansible_fqdn }}}}', port: '{{{{ port }}}}'}}\n")
    };
    assert_eq!(changed_paths(&sides(&vars(80), &vars(81))), ["app.port", "port"]);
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
fn markdown_fits_in_a_comment_and_counts_what_it_leaves_out() {
    let vars = |text: &str| {
        let short: String = (0..2000).map(|n| format!("image_{n}: {text}\n")).collect();
        format!("bundle: {}\n{short}", text.repeat(40_000))
    };
    let project = sides(&vars("old"), &vars("new"));
    let comment = project.kkvars("diff --from old --to new -o markdown").success();
    assert!(comment.len() <= 65_536 && comment.starts_with("**2001 changes on 2 hosts.**"));
    let rows = comment.lines().filter(|line| line.starts_with("| `")).count();
    assert!(rows > 1000 && comment.contains(&format!("\n{} more rows", 2001 - rows)), "{rows}");
    let whole = project.kkvars("diff --from old --to new -o markdown --full").success();
    assert!(whole.contains("image_999") && whole.contains(&"new".repeat(40_000)));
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
