//! The commands that write, and reading what they wrote.

use serde_json::json;

use crate::Site;

crate::on_both_back_ends!(
    set_renders_for_each_host_and_merges_over_the_inventory,
    unset_lets_the_layers_below_show,
    facts_are_replaced_and_never_rendered,
    the_result_merges_and_templates_read_it,
    apply_removes_what_it_no_longer_has_and_keeps_what_others_set,
    directives_stay_in_the_runtime_layer,
    history_rollback_and_prune,
    reads_dry_runs_and_failed_writes_store_nothing,
    secrets_are_stored_only_encrypted,
    a_host_that_returns_has_its_layers_again,
    a_write_stores_only_what_changed,
    concurrent_increments_all_count,
    gathered_facts_are_stored_whole_or_not_at_all,
    apply_merges_into_what_a_run_saved,
);

fn set_renders_for_each_host_and_merges_over_the_inventory(site: &Site) {
    site.project.write("more.yml", "app: {tls: yes, port: 1}\nlabel: '{{ inventory_hostname }}'");
    let report = site.json("set web -f more.yml 'app.port={{ 80 + rack }}' 'app[\"a=b\"]=[1, x]'");
    assert_eq!(report, json!({"revision": 1, "changed_hosts": 2}));
    assert_eq!(
        site.json("get web2 app"),
        json!({"port": 82, "name": "shop", "tls": true, "a=b": [1, "x"]})
    );
    site.json("set all --from web1 --where 'app.port != 81' 'leader={{ label }}'");
    assert_eq!(site.json("get 'all:!web1' leader"), json!({"web2": "web1", "db1": "web1"}));
    site.run("get web1 leader").fails_with(&["leader"]);
    assert!(site.run("explain web2 label").success().contains("revision 1"));
}

fn unset_lets_the_layers_below_show(site: &Site) {
    site.json("set web1 app.port=81 app.name=blog 'list=[a, {b: 1, c: 2}, d]'");
    for path in ["app.port", "list[1].b", "list[-1]"] {
        site.json(&format!("unset web {path}"));
    }
    assert_eq!(
        site.json("eval web1 '[app, list]'"),
        json!([{"port": 80, "name": "blog"}, ["a", {"c": 2}]])
    );
    assert!(site.run("unset web1 rack").stderr.contains("not in the runtime layer"));
}

fn facts_are_replaced_and_never_rendered(site: &Site) {
    site.project.write("facts.json", r#"{"cores": 2, "kernel": "6.1"}"#);
    site.json("facts all -f facts.json");
    site.project.write("facts.json", r#"{"motd": "{{ 1 + 1 }}", "cores": 4}"#);
    site.json("facts web1 -f facts.json");
    assert_eq!(
        site.json("eval web1 '[motd, cores, kernel is defined]'"),
        json!(["{{ 1 + 1 }}", 4, false])
    );
    assert_eq!(site.json("get web2 kernel"), "6.1");
}

fn gathered_facts_are_stored_whole_or_not_at_all(site: &Site) {
    site.json("set web ansible_connection=local");
    site.json("set db1 ansible_connection=pigeon");
    site.run("facts all --gather").fails_with(&["db1", "--keep-going"]);
    assert_eq!(site.revisions(""), [2, 1]);
    site.run("facts all --gather --keep-going").fails_with(&["db1"]);
    assert_eq!(site.json("history")[0]["hosts"], json!(["web1", "web2"]));
    assert_eq!(site.json("facts web2 --gather")["revision"], 4);
    assert_eq!(site.json("eval web2 'ansible_facts.system == ansible_system'"), true);
}

fn apply_merges_into_what_a_run_saved(site: &Site) {
    site.project.write(
        "play.yml",
        "- {hosts: web1, connection: local, gather_facts: no, tasks: [set_fact: {app: {id: 7}}]}",
    );
    site.run("run play.yml --save").success();
    for (text, app) in
        [("app: {tls: true}", json!({"id": 7, "tls": true})), ("app: {}", json!({"id": 7}))]
    {
        site.project.write("site.yml", text);
        site.json("apply web1 -f site.yml");
        assert_eq!(site.json("get web1 app"), app);
    }
}

fn the_result_merges_and_templates_read_it(site: &Site) {
    site.run("result").fails_with(&["there is no state"]);
    for text in ["cluster: {name: a, size: 1}", "cluster: {size: 2}"] {
        site.project.write("result.yml", text);
        site.json("result -f result.yml");
    }
    assert_eq!(site.json("result"), json!({"cluster": {"name": "a", "size": 2}}));
    assert_eq!(site.json("eval db1 kkvars_result.cluster.size --at 1"), 1);
}

fn apply_removes_what_it_no_longer_has_and_keeps_what_others_set(site: &Site) {
    let apply = |text: &str, more: &str| {
        site.project.write("site.yml", text);
        site.json(&format!("apply web -f ./site.yml {more}"));
        site.json("eval web1 '[app, banner | default(0), debug | default(0)]'")
    };
    apply("{app: {port: '{{ rack }}', tls: true}, banner: sale}", "");
    site.json("set web1 app.owner=ops app.tls=false debug=1");
    let merged = json!({"port": 80, "name": "shop", "tls": true, "owner": "ops"});
    assert_eq!(apply("{app: {tls: true}, debug: null}", ""), json!([merged, 0, 0]));
    assert_eq!(apply("banner: other", "--name second"), json!([merged, "other", 0]));
    // What was applied last goes back with everything else.
    site.json("rollback 1");
    assert_eq!(apply("{}", ""), json!([{"port": 80, "name": "shop"}, 0, 0]));
}

fn directives_stay_in_the_runtime_layer(site: &Site) {
    site.project.write(
        "kkvars.yml",
        "rules: [{path: packages, merge: union}, {path: users, merge: keyed}]",
    );
    site.json("set web1 'packages=[{$remove: ntp}]'");
    site.json("set web1 'packages=[chrony]'");
    site.project.write(
        "site.yml",
        "{packages: [{$remove: curl}, jq], users: [{name: guest, $patch: delete}]}",
    );
    site.json("apply web1 -f site.yml");
    assert_eq!(
        site.json("eval web1 '[packages, users]'"),
        json!([["jq", "chrony"], [{"name": "deploy"}]])
    );
    site.project.write("site.yml", "{packages: [], users: []}");
    site.json("apply web1 -f site.yml");
    assert_eq!(site.json("eval web1 '[packages, users | length]'"), json!([["curl", "chrony"], 2]));
    site.run("set web1 users=text").fails_with(&["users", "needs a list"]);
}

fn history_rollback_and_prune(site: &Site) {
    for line in
        ["set web1 app.port=81", "set db1 a=1", "set web1 app.name=blog", "set web1 app.port=82"]
    {
        assert!(site.command(line).env("KKVARS_USER", "deploy").output().unwrap().status.success());
    }
    assert_eq!(
        [site.revisions("web1"), site.revisions("web1 app.port"), site.revisions("--at 2")],
        [&[4, 3, 1][..], &[4, 1], &[2, 1]]
    );
    let text = site.run("history web1 app.port").success();
    assert!(
        text.contains(
            "Z  deploy  kkvars set web1 app.port=82\n        runtime app.port: 81 -> 82\n"
        ),
        "{text}"
    );
    site.run("history wbe1").fails_with(&["web1"]);

    assert_eq!(site.json("rollback 1"), json!({"revision": 5, "changed_hosts": 2}));
    assert_eq!(site.json("get all"), site.json("get all --at 1"));
    site.run("rollback 9").fails_with(&["no revision 9", "latest is 5"]);

    let third = site.json("get all --at 3");
    assert_eq!(site.json("history --prune 3 --dry-run"), json!({"would_drop": 2}));
    assert_eq!(site.json("history --prune 3"), json!({"dropped": 2}));
    assert_eq!((site.revisions(""), site.json("get all --at 3")), (vec![5, 4, 3], third));
    site.run("get web1 --at 2").fails_with(&["pruned"]);
    site.run("history --prune 6").fails_with(&["no revision 6"]);
}

fn reads_dry_runs_and_failed_writes_store_nothing(site: &Site) {
    site.project.write("a.yml", "a: 1");
    for is_first in [true, false] {
        let before = site.dump();
        let change = json!({"host": "web1", "layer": "runtime", "path": "app.port", "after": 81});
        assert_eq!(site.json("set web1 app.port=81 --dry-run"), json!({"changes": [change]}));
        for write in ["unset all b", "facts all -f a.yml", "result -f a.yml", "apply all -f a.yml"]
        {
            site.json(&format!("{write} --dry-run"));
        }
        for read in ["get all", "history", "result", "rollback 0 --dry-run"] {
            assert_eq!(site.run(read).code, Some(i32::from(is_first)), "{read}");
        }
        site.run("set all 'a={{ 1 / (rack - 2) }}'").fails_with(&["web2"]);
        site.run("set all a=1 --secret").fails_with(&["vault password"]);
        site.run("set all 'users[0].name=x'").fails_with(&["index"]);
        site.run("set all 'a=[1] #2'").fails_with(&["must end with ]"]);
        site.run("set all a=1 --at 0").fails_with(&["--at"]);
        site.run("get web1 --at 7").fails_with(&[if is_first {
            "no state"
        } else {
            "no revision 7"
        }]);
        assert!(
            site.dump() == before && (!is_first || !site.project.root().join(".kkvars").exists())
        );
        site.json("set web1 b=1");
    }
}

fn secrets_are_stored_only_encrypted(site: &Site) {
    let unlocked = |line: &str| site.json(&format!("{line} --vault-password-file password"));
    unlocked("set web --secret app.token=hunter2 'pin={{ code | int }}' -e code=7654321");
    site.project.write("site.yml", "logins: \"{{ {app.token: 'x'} }}\"");
    unlocked("apply web1 -f site.yml");
    assert_eq!(unlocked("apply web1 -f site.yml")["changed_hosts"], 0);
    unlocked("set web1 logins.guest=y");
    site.run("set web1 'url={{ app.token }}'").fails_with(&["vault password"]);
    // A write beside a secret needs no password.
    site.json("set web1 app.port=81");

    assert_eq!(unlocked("get web1 app"), json!({"port": 81, "name": "shop", "token": "********"}));
    assert_eq!(
        unlocked("eval web1 '[pin, logins]' --show-secrets"),
        json!([7654321, {"hunter2": "x", "guest": "y"}])
    );
    assert_eq!(
        unlocked("history web1 app.token --show-secrets")[0]["changes"][0]["after"],
        "hunter2"
    );
    let refusals = ["'a=[hunter2'", "hunter2", "'a={{ hunter2 }}'", "'a=x{{hunter2 hunter2'"].map(
        |argument| {
            site.run(&format!("set web1 --secret {argument} --vault-password-file password"))
                .fails_with(&[])
        },
    );
    let seen = format!(
        "{} {} {} {refusals:?}",
        site.dump(),
        unlocked("history web1"),
        unlocked("rollback 0 --dry-run")
    );
    assert!(!seen.contains("hunter2") && !seen.contains("7654321"), "{refusals:?}");
}

fn a_host_that_returns_has_its_layers_again(site: &Site) {
    site.json("set db1 role=primary");
    site.project.write("inventory/hosts.yml", "all: {hosts: {web1: }}");
    site.json("set all role=web");
    site.json("history --prune 2");
    site.project.write("inventory/hosts.yml", crate::INVENTORY);
    assert_eq!(site.json("get db1 role"), "primary");
}

fn a_write_stores_only_what_changed(site: &Site) {
    for text in ["{a: 1, b: 2, c: 3, d: 4}", "{a: 1, new: 0, b: 2, c: 5, d: 4}"] {
        site.project.write("facts.yml", text);
        site.json("facts web1 -f facts.yml");
    }
    assert_eq!(
        site.sql("SELECT name FROM kkvars_entries WHERE since = 2 ORDER BY position"),
        ["\"new\"", "\"c\""]
    );
}

fn concurrent_increments_all_count(site: &Site) {
    std::thread::scope(|scope| {
        for writer in 0..16 {
            scope.spawn(move || {
                for _ in (writer..200).step_by(16) {
                    site.json("set db1 'count={{ count + 1 }}'");
                }
            });
        }
    });
    assert_eq!((site.json("get db1 count"), site.revisions("").len()), (json!(200), 200));
}

#[test]
fn a_dry_run_asks_no_host_unless_allowed() {
    let project = crate::common::Project::new(&[("inventory", "web1 ansible_connection=local")]);
    project.kkvars("facts web1 --gather --dry-run").fails_with(&["--allow-exec"]);
    assert!(
        project.kkvars("facts web1 --gather --dry-run --allow-exec").success().contains("web1")
    );
}
