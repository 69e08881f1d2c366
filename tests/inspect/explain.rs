use serde_json::{Value, json};

use crate::common::Project;
use crate::{ALL, HOSTS, KUBEKEY, UNLOCK, WEB, write_encrypted};

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn each_loser_says_why_it_lost() {
    let groups = "[all:vars]\nx=all\n[top:children]\nlow\nearly\nlate\n[top:vars]\nx=top\n\
        [low]\nh\n[low:vars]\nansible_group_priority=0\nx=low\n[early]\nh\n[early:vars]\nx=early\n\
        [late]\nh\n[late:vars]\nx=first\nx=late\n";
    let project = Project::new(&[
        ("inventory/hosts", groups),
        ("site.yml", "- {hosts: all, roles: [app]}"),
        ("roles/app/defaults/main.yml", "x: default"),
    ]);
    let definitions =
        &project.kkvars("explain h x --playbook site.yml -o json").json()["definitions"];
    assert_eq!(
        column(definitions, "raw"),
        json!(["late", "first", "early", "low", "top", "all", "default"])
    );
    assert_eq!(
        column(definitions, "reason"),
        json!([null, "order", "name", "priority", "depth", "depth", "layer"])
    );
    assert_eq!(
        column(definitions, "wins"),
        json!([true, false, false, false, false, false, false])
    );
    assert_eq!(
        (&definitions[0]["file"], &definitions[0]["line"]),
        (&json!("inventory/hosts"), &json!(22))
    );
}

#[test]
fn a_later_source_is_not_mistaken_for_name_order() {
    let project = Project::new(&[
        ("one/hosts", "[a]\nh\n[b]\nh\n"),
        ("one/group_vars/a.yml", "x: 1"),
        ("two/hosts", ""),
        ("two/group_vars/b.yml", "x: 2"),
    ]);
    assert_eq!(
        project.kkvars("explain h x -i one -i two -o json").json()["definitions"][1]["reason"],
        "order"
    );
}

#[test]
fn reads_are_followed_across_hosts_and_listed_once() {
    let all = "url: '{{ peer }}/{{ name }}'\npeer: '{{ hostvars.db1.name }}{{ name }}'\nname: '{{ inventory_hostname }}'\n";
    let project = Project::new(&[HOSTS, (ALL, all)]);
    let expected = "\
web1: url = \"db1web1/web1\"

Definitions, highest first
  wins    inventory/group_vars/all.yml:1  inventory group_vars (all)
          \"{{ peer }}/{{ name }}\"

Reads
  ├─ peer = \"db1web1\"  inventory/group_vars/all.yml:2
  │  ├─ hostvars['db1'].name = \"db1\"  inventory/group_vars/all.yml:3
  │  │  └─ hostvars['db1'].inventory_hostname = \"db1\"  (magic)
  │  └─ name = \"web1\"  inventory/group_vars/all.yml:3
  │     └─ inventory_hostname = \"web1\"  (magic)
  └─ name = \"web1\"  (see above)
";
    assert_eq!(project.kkvars("explain web1 url").success(), expected);
    assert_eq!(
        project.kkvars("explain web1 url -o json").json()["reads"][0]["reads"][0]["host"],
        "db1"
    );
}

#[test]
fn a_merged_value_shows_the_origin_of_each_part() {
    let spec = "  vars:\n    log:\n      level: info\n      dir: /var/log\n  hosts:\n    kiln:\n      log: {level: debug}\n";
    let project = Project::new(&[("inventory", &format!("{KUBEKEY}{spec}"))]);
    let parts = &project.kkvars("explain kiln log -o json").json()["parts"];
    assert_eq!(
        (column(parts, "path"), column(parts, "line")),
        (json!(["log.level", "log.dir"]), json!([10, 7]))
    );
    let definitions = &project.kkvars("explain kiln log.dir -o json").json()["definitions"];
    assert_eq!(
        (column(definitions, "line"), column(definitions, "wins")),
        (json!([7]), json!([true]))
    );
}

#[test]
fn an_item_of_a_merged_list_is_traced_to_its_own_definition() {
    let rules = "rules: [{path: ports, merge: append}, {path: app, merge: deep}]";
    let project = Project::new(&[
        HOSTS,
        ("kkvars.yml", rules),
        (ALL, "ports: [22]\napp: {port: 80}\n"),
        (WEB, "ports: [443]\napp: \"{{ {'user': 'www'} }}\"\n"),
    ]);
    for (path, file) in [("ports[0]", ALL), ("ports[1]", WEB), ("app.port", ALL), ("app.user", WEB)]
    {
        let definitions =
            &project.kkvars(&format!("explain web1 {path} -o json")).json()["definitions"];
        assert_eq!(
            (column(definitions, "file"), column(definitions, "wins")),
            (json!([file]), json!([true])),
            "{path}"
        );
    }
}

#[test]
fn a_key_that_a_replaced_map_had_is_shown_as_lost() {
    let project = Project::new(&[HOSTS, (ALL, "app:\n  port: 80\n"), (WEB, "app: {user: www}\n")]);
    let outcome = project.kkvars("explain web1 app.port");
    assert_eq!(outcome.code, Some(1));
    for words in [
        "wins    inventory/group_vars/web.yml:1",
        "no such part",
        "loses   inventory/group_vars/all.yml:2",
    ] {
        assert!(outcome.stdout.contains(words), "{outcome:?}");
    }
}

#[test]
fn a_stored_value_shows_its_revision() {
    let project = Project::new(&[HOSTS, (ALL, "port: 80\n")]);
    project.kkvars("set web1 other=1").success();
    project.kkvars("set web1 port=81").success();
    assert_eq!(project.kkvars("explain web1 port -o json").json()["definitions"][0]["revision"], 2);
    assert!(project.kkvars("explain web1 port").success().contains("revision 2"));
}

#[test]
fn a_failure_shows_how_far_resolution_got() {
    let all = "url: '{{ scheme }}://{{ name }}'\nscheme: http\nname: '{{ domian }}'\ndomain: x\na: '{{ b }}'\nb: '{{ a }}'\n";
    let project = Project::new(&[HOSTS, (ALL, all)]);
    let outcome = project.kkvars("explain web1 url");
    assert!(
        outcome.stdout.contains("scheme = \"http\"")
            && outcome.stdout.contains("└─ domian is undefined"),
        "{outcome:?}"
    );
    outcome.fails_with(&["all.yml:3", "did you mean 'domain'"]);
    let outcome = project.kkvars("explain web1 a");
    assert!(outcome.code == Some(1) && outcome.stdout.contains("(see above)"), "{outcome:?}");
}

#[test]
fn secrets_are_masked_in_values_definitions_and_reads() {
    let project = Project::new(&[HOSTS, (WEB, "dsn: 'db:{{ token | upper }}'\n")]);
    write_encrypted(&project, ALL, "token: walnut\ndsn: heron\n");
    for format in ["text", "json", "yaml"] {
        let shown = project
            .kkvars(&format!("explain web1 dsn -o {format} {UNLOCK}"))
            .success()
            .to_lowercase();
        assert!(
            shown.contains("********") && !shown.contains("walnut") && !shown.contains("heron"),
            "{shown}"
        );
    }
    assert!(
        project
            .kkvars(&format!("explain web1 dsn --show-secrets {UNLOCK}"))
            .success()
            .contains("db:WALNUT")
    );
}

#[test]
fn colour_appears_only_where_it_is_wanted() {
    let project = Project::new(&[HOSTS, (ALL, "x: \"\\e[2J\"\n")]);
    let has_escapes = |settings: &[(&str, &str)]| {
        let mut command = project.command(crate::common::KKVARS);
        command
            .args(["explain", "web1", "x"])
            .envs(settings.iter().copied())
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert!(!has_escapes(&[]));
    assert!(has_escapes(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_escapes(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn each_stored_part_shows_the_revision_that_wrote_it() {
    let project = Project::new(&[HOSTS, (ALL, "app: {port: 80}\n")]);
    project.kkvars("set web1 app.port=81").success();
    project.kkvars("set web1 app.name=shop").success();
    let explain = |path| project.kkvars(&format!("explain web1 {path} -o json")).json();
    assert_eq!(explain("app.port")["definitions"][0]["revision"], 1);
    let whole = explain("app");
    assert_eq!(whole["definitions"][0]["revision"], 2);
    assert_eq!(
        [&whole["parts"][0]["file"], &whole["parts"][1]["file"]],
        ["revision 1", "revision 2"]
    );
}

#[test]
fn hostvars_shows_only_as_what_is_taken_from_it() {
    let all = "port: 80\nports: \"{{ groups.db | map('extract', hostvars, 'port') }}{{ vars['port'] }}\"\n";
    let project = Project::new(&[HOSTS, (ALL, all)]);
    let reads = project.kkvars("explain web1 ports -o json").json()["reads"].take();
    let paths: Vec<_> =
        reads.as_array().unwrap().iter().map(|read| read["path"].as_str().unwrap()).collect();
    assert_eq!(paths, ["groups.db", "port", "port"]);
    let other = project.kkvars("explain web1 hostvars.db1.port -o json").json();
    assert!(other["host"] == "db1" && other["definitions"][0]["line"] == 1, "{other}");
}
