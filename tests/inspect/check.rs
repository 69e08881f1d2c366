use serde_json::Value;

use crate::common::Project;
use crate::{ALL, HOSTS, KUBEKEY, UNLOCK, WEB, write_encrypted};

/// Each finding as `code file:line variable hosts`, without the file's folders.
#[track_caller]
pub fn all_findings(project: &Project, flags: &str) -> Vec<String> {
    let outcome = project.kkvars(&format!("check -o json {flags}"));
    let rows: Vec<Value> =
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
    assert_eq!(outcome.code, Some(rows.iter().any(|row| row["severity"] == "error").into()));
    let describe = |row: &Value| {
        let file = row["file"].as_str().unwrap().rsplit('/').next().unwrap();
        let hosts: Vec<_> =
            row["hosts"].as_array().unwrap().iter().map(|host| host.as_str().unwrap()).collect();
        let (code, variable) =
            (row["code"].as_str().unwrap(), row["variable"].as_str().unwrap_or("-"));
        format!(
            "{code} {file}:{} {variable} {}",
            row["line"].as_u64().unwrap_or(0),
            hosts.join(",")
        )
        .trim()
        .to_owned()
    };
    rows.iter().map(describe).collect()
}

/// Without `unused`, which these small projects are full of.
#[track_caller]
fn findings(project: &Project, flags: &str) -> Vec<String> {
    let mut found = all_findings(project, flags);
    found.retain(|finding| !finding.starts_with("unused"));
    found
}

pub const NONE: [&str; 0] = [];

#[test]
fn one_finding_lists_every_host_that_it_affects() {
    let web = "a: '{{ nope }}'\nb: '{{ b }}'\nc: '{{ 1 / 0 }}'\nd: '{{ {}[inventory_hostname] }}'\ne: '{{ 1 +'\n";
    assert_eq!(
        findings(&Project::new(&[HOSTS, (WEB, web)]), ""),
        [
            "undefined web.yml:1 a web1,web2",
            "cycle web.yml:2 b web1,web2",
            "template-error web.yml:3 c web1,web2",
            "undefined web.yml:4 d web1,web2",
            "template-error web.yml:5 e web1,web2",
        ]
    );
}

#[test]
fn a_fact_that_has_not_been_gathered_is_no_error() {
    let all = "a: '{{ ansible_default_ipv4.address }}'\nb: '{{ ansible_facts.os_family }}'\nc: '{{ b | lower }}'\n\
        d: \"{{ groups.db | map('extract', hostvars, ['ansible_eth0', 'mtu']) | list }}\"\n\
        e: \"{{ hostvars.db1.ansible_facts['eth0'] }}\"\nf: '{{ ansible_fqdn | default(typo) }}'\n\
        g: '{{ ansible_facts.eth0 | mandatory }}'\n";
    assert_eq!(
        findings(&Project::new(&[HOSTS, (ALL, all)]), "web1"),
        ["undefined all.yml:6 f web1"]
    );
}

#[test]
fn a_missing_fact_does_not_excuse_another_templates_mistake() {
    let all = "a: '{{ ansible_fqdn | default(1) }}{{ b }}'\nb: '{{ table.nope }}'\ntable: {}\n";
    assert_eq!(
        findings(&Project::new(&[HOSTS, (ALL, all)]), "db"),
        ["undefined all.yml:2 a db1", "undefined all.yml:2 b db1"]
    );
}

#[test]
fn what_a_templated_include_may_set_is_no_error() {
    let tasks = "- include_tasks: 'setup-{{ ansible_os_family }}.yml'\n- include_role: {name: 'o{{ ansible_machine }}'}\n";
    let project = Project::new(&[
        HOSTS,
        (ALL, "a: '{{ user }}'\nb: '{{ deep }}'\nc: '{{ of_role }}'\nd: '{{ nothing }}'\n"),
        ("site.yml", "- {hosts: all, roles: [app]}"),
        ("roles/app/tasks/main.yml", tasks),
        ("roles/app/tasks/setup-Debian.yml", "- set_fact: {user: www}\n- include_tasks: more.inc"),
        ("roles/app/tasks/more.inc", "- {command: id, register: deep}"),
        ("roles/other/tasks/main.yml", "- set_fact: {of_role: 1}"),
    ]);
    assert_eq!(findings(&project, "db --playbook site.yml"), ["undefined all.yml:4 d db1"]);
}

#[test]
fn a_roles_optional_input_is_no_error_inside_that_role() {
    let project = Project::new(&[
        HOSTS,
        (ALL, "own: '{{ declared }}'"),
        ("site.yml", "- {hosts: all, roles: [app]}"),
        (
            "roles/app/defaults/main.yml",
            "a: '{{ declared }}'\nb: '{{ tested }}'\nc: '{{ nothing }}'\n",
        ),
        ("roles/app/meta/main.yml", "argument_specs: {main: {options: {declared: {type: str}}}}"),
        ("roles/app/tasks/main.yml", "- {debug: {var: b}, when: tested is defined}"),
    ]);
    assert_eq!(
        findings(&project, "db --playbook site.yml"),
        ["undefined all.yml:1 own db1", "undefined main.yml:3 c db1"]
    );
}

#[test]
fn what_a_task_sets_is_no_error() {
    let all = "a: '{{ fact }}'\nb: '{{ probe.stdout }}'\nc: '{{ groups.os_Debian }}'\nd: '{{ package }}'\n\
        e: '{{ placeholder.id }}'\nplaceholder:\nf: '{{ optional }}'\ng: '{{ nothing }}'\n";
    let play = "- hosts: all\n  roles: [app]\n  tasks:\n  - set_fact: {fact: 1, placeholder: {id: 1}}\n\
        \x20 - {command: id, register: probe}\n  - group_by: {key: 'os_{{ ansible_os_family }}'}\n\
        \x20 - include_role: {name: extra}\n";
    let project = Project::new(&[
        HOSTS,
        (ALL, all),
        ("inventory/group_vars/os_Debian.yml", "x: 1"),
        ("site.yml", play),
        ("roles/app/tasks/main.yml", "- include_vars: '{{ ansible_os_family }}.yml'"),
        ("roles/app/vars/Debian.yml", "package: nginx"),
        ("roles/extra/defaults/main.yml", "optional: 1"),
        ("roles/extra/tasks/main.yml", "- ping:"),
    ]);
    assert_eq!(findings(&project, "db --playbook site.yml"), ["undefined all.yml:8 g db1"]);
}

#[test]
fn only_what_a_condition_really_tests_is_optional() {
    let when = "\"tested is not undefined and 'quoted is defined' != inside.key is defined\"";
    let project = Project::new(&[
        HOSTS,
        ("site.yml", "- {hosts: all, roles: [app]}"),
        ("roles/app/defaults/main.yml", "a: '{{ tested }}'\nb: '{{ quoted }}'\nc: '{{ key }}'\n"),
        ("roles/app/tasks/main.yml", &format!("- {{ping: , when: {when}}}")),
    ]);
    assert_eq!(
        findings(&project, "db --playbook site.yml"),
        ["undefined main.yml:2 b db1", "undefined main.yml:3 c db1"]
    );
}

#[test]
fn hosts_and_groups_that_a_task_adds_are_no_error() {
    let task = "add_host: {name: 'vm{{ 1 }}', groups: \"new, rack_{{ [1, 2] | first }}\"}";
    let project = Project::new(&[
        HOSTS,
        (ALL, "a: '{{ hostvars.vm1.ip }}'\nb: '{{ groups.rack_1 }}'\nc: '{{ groups.new }}'\n"),
        ("inventory/group_vars/new.yml", ""),
        ("inventory/group_vars/newer.yml", ""),
        ("inventory/group_vars/rack_1.yml", ""),
        ("inventory/host_vars/vm1.yml", "ip: 1"),
        ("site.yml", &format!("- {{hosts: all, tasks: [{task}]}}")),
    ]);
    assert_eq!(findings(&project, "web1 --playbook site.yml"), ["unread-file newer.yml:0 -"]);
}

#[test]
fn siblings_tie_only_when_nothing_else_decides() {
    let hosts = "[a]\nh1\nh2 own=1\n[b]\nh1\nh2\n[a:vars]\nsame=1\nrendered={{ same }}\nown=2\n[b:vars]\nsame=1\nrendered=1\nown=3\n\
        [a]\nonly_a\n";
    let project = Project::new(&[("inventory/hosts", hosts)]);
    assert_eq!(findings(&project, ""), ["name-order-tie hosts:14 own h1"]);
    project.write("inventory/hosts", format!("{hosts}[b:vars]\nansible_group_priority=2\n"));
    assert_eq!(findings(&project, ""), NONE);
}

#[test]
fn maps_that_merge_tie_only_on_a_shared_key() {
    let spec = "  hosts: {h: {}}\n  groups:\n    a: {hosts: [h], vars: {apart: {x: 1}, shared: {x: 1, y1: 1}}}\n\
        \x20   b: {hosts: [h], vars: {apart: {z: 2}, shared: {x: 2}}}\n";
    let project = Project::new(&[("inventory", &format!("{KUBEKEY}{spec}"))]);
    assert_eq!(findings(&project, ""), ["name-order-tie inventory:7 shared h"]);
}

#[test]
fn a_setting_never_wins_only_if_every_host_hides_it() {
    let project = Project::new(&[
        ("inventory/hosts", "[web]\nweb1 some=1 most=1\nweb2 most=2\n[web:vars]\ninline=1\n"),
        (ALL, "inline: 2\nfallback: 1\n"),
        (WEB, "some: 0\nmost: 0\nfallback: 2\n"),
    ]);
    assert_eq!(
        findings(&project, "web1"),
        ["never-wins web.yml:2 most web1", "never-wins hosts:5 inline web1"]
    );
}

#[test]
fn a_setting_that_another_play_sees_does_win() {
    let play = "- {hosts: web, vars: {workers: 4}}\n";
    let project = Project::new(&[
        HOSTS,
        (WEB, "workers: 16\n"),
        ("site.yml", &format!("{play}- {{hosts: db}}\n")),
    ]);
    assert_eq!(
        findings(&project, "--playbook site.yml"),
        ["never-wins web.yml:1 workers web1,web2"]
    );
    project.write("site.yml", format!("{play}- {{hosts: all}}\n"));
    assert_eq!(findings(&project, "--playbook site.yml"), NONE);
}

#[test]
fn files_that_nothing_reads_say_why() {
    let project = Project::new(&[HOSTS]);
    let read_or_notes = [
        "web/main.yml",
        "README.md",
        ".gitkeep",
        "db.yml~",
        "db.yml.example",
        "all.yml",
        "ungrouped",
    ];
    let unread = [
        ("db.YML", "must end in"),
        ("db1.yml", "goes in host_vars"),
        ("wbe.yml", "did you mean 'web'"),
        ("web/.draft.yml", "starts with a dot"),
        ("web/conf.d/x.yml", "subfolder"),
        ("web.yml", "'web' beside it"),
    ];
    for file in read_or_notes.into_iter().chain(unread.map(|(file, _)| file)) {
        project.write(&format!("inventory/group_vars/{file}"), "");
    }
    project.write("inventory/host_vars/localhost.yml", "");
    let rows = project.kkvars("check -o json").json();
    assert_eq!(rows.as_array().unwrap().len(), unread.len(), "{rows:#}");
    for (row, (file, why)) in rows.as_array().unwrap().iter().zip(unread) {
        assert!(
            row["file"] == format!("inventory/group_vars/{file}") && row.to_string().contains(why),
            "{row}"
        );
    }
}

#[test]
fn text_that_changes_by_being_typed_is_reported() {
    let lossy = "python: 3.10\nports: [22:22]\nzip: 01234\ncountry: NO\nsites:\n  - se\n  - no\nhooks:\n  name: x\n  on: push\nlogin: no\n";
    let fine = "ratio: 0.50\nprice: 9.90\nversion: 1.0\nquoted: '1.10'\nmode: 0644\nenabled: no\nflags: [yes, no]\n\
        user: {name: x, admin: no}\ntagged: !!str 1.10\nlogin: without-password\n";
    let hosts = "[web]\nweb1 release=1.20 kept=\"'1.20'\" load=1.5\n[db]\ndb1\n";
    let project = Project::new(&[("inventory/hosts", hosts), (WEB, lossy), (ALL, fine)]);
    let places = [
        "web.yml:1 python",
        "web.yml:2 ports",
        "web.yml:3 zip",
        "web.yml:4 country",
        "web.yml:7 sites",
        "web.yml:10 hooks",
        "web.yml:11 login",
        "hosts:2 release",
    ];
    assert_eq!(findings(&project, ""), places.map(|place| format!("lossy-type {place} web1")));
}

#[test]
fn repeated_keys_and_misplaced_priorities_are_reported() {
    let project = Project::new(&[
        (
            "inventory/a.ini",
            "[web]\nweb1 x=1 x=2\n[web:vars]\ny=1\ny=2\nansible_group_priority=3\n",
        ),
        ("inventory/b.yml", "db:\n  hosts: {db1: }\ndb:\n  hosts: {db2: }\n"),
        (
            WEB,
            "base: &base {a: 1}\nfine: {<<: *base, a: 2}\nport: 1\nport: 2\nansible_group_priority: 5\n",
        ),
    ]);
    assert_eq!(
        findings(&project, ""),
        [
            "duplicate-key a.ini:2 x web1",
            "duplicate-key a.ini:4 y web1",
            "duplicate-key b.yml:3 -",
            "duplicate-key web.yml:4 port web1",
            "priority-ignored web.yml:5 ansible_group_priority web1",
        ]
    );
}

#[test]
fn a_kubekey_parent_whose_vars_stop_short_is_reported() {
    let spec = "  hosts: {kiln: {}, loom: {tier: own}}\n  groups:\n    workers: {hosts: [kiln, loom]}\n\
        \x20   cluster: {groups: [workers], vars: {tier: cluster}}\n";
    let project = Project::new(&[("inventory", &format!("{KUBEKEY}{spec}"))]);
    assert_eq!(findings(&project, ""), ["not-inherited inventory:7 tier kiln"]);
}

#[test]
fn a_roles_argument_specs_are_checked() {
    let specs = "argument_specs:\n  main:\n    options:\n      port: {type: int}\n      user: {required: true}\n\
        \x20     given: {required: true}\n      state: {choices: [up, down]}\n\
        \x20     sites: {type: list, elements: dict, options: {name: {required: true}}}\n";
    let project = Project::new(&[
        HOSTS,
        (ALL, "port: '80'\nstate: up\nsites: [{name: a}]\n"),
        (WEB, "port: http\nstate: sideways\nsites: [{name: a, nmae: b}]\nuser: www\n"),
        ("site.yml", "- {hosts: all, roles: [{role: app, given: 1}]}"),
        ("roles/app/meta/argument_specs.yml", specs),
    ]);
    assert_eq!(
        findings(&project, "--playbook site.yml"),
        [
            "schema web.yml:1 port web1,web2",
            "schema web.yml:2 state web1,web2",
            "schema web.yml:3 sites web1,web2",
            "schema argument_specs.yml:5 user db1",
        ]
    );
}

#[test]
fn json_schemas_are_checked_without_showing_secrets() {
    let schema =
        "required: [owner]\nproperties:\n  app: {$ref: app.json}\n  token: {pattern: '^[0-9]+$'}\n";
    let project = Project::new(&[
        HOSTS,
        (WEB, "app:\n  user: www\n  port: 70000\n"),
        ("kkvars.yml", "schemas:\n  - {file: schemas/web.yml, hosts: web}\n"),
        ("schemas/web.yml", schema),
        ("schemas/app.json", r#"{"properties": {"port": {"maximum": 65535}}}"#),
    ]);
    write_encrypted(&project, ALL, "token: walnut\n");
    assert_eq!(
        findings(&project, UNLOCK),
        [
            "schema all.yml:1 token web1,web2",
            "schema web.yml:3 app web1,web2",
            "schema kkvars.yml:2 owner web1,web2"
        ]
    );
    assert!(!project.kkvars(&format!("check {UNLOCK}")).stdout.contains("walnut"));
    project.write("schemas/web.yml", "$ref: missing.json");
    project.kkvars(&format!("check {UNLOCK}")).fails_with(&["kkvars.yml:2", "missing.json"]);
}

#[test]
fn an_encrypted_files_text_is_never_quoted() {
    let project = Project::new(&[HOSTS]);
    write_encrypted(&project, WEB, "pin: 01234\n");
    assert_eq!(findings(&project, UNLOCK), ["lossy-type web.yml:1 pin web1,web2"]);
    let shown = project.kkvars(&format!("check {UNLOCK}")).success();
    assert!(!shown.contains("1234") && !shown.contains("668"), "{shown}");
}

#[test]
fn findings_can_be_silenced_by_code_and_by_place() {
    let project = Project::new(&[HOSTS, (ALL, "a: 1.10\n"), (WEB, "b: 1.20\nc: '{{ nope }}'\n")]);
    let left = |ignore: &str| {
        project.write("kkvars.yml", format!("check:\n  ignore: [{ignore}]\n"));
        findings(&project, "")
            .iter()
            .map(|finding| finding.split(' ').nth(2).unwrap().to_owned())
            .collect::<String>()
    };
    assert_eq!(left(""), "cab");
    assert_eq!(left("lossy-type"), "c");
    assert_eq!(left("{file: inventory/group_vars/web.yml}"), "a");
    assert_eq!(left("{file: '**/web.yml', line: 2}"), "ab");
    assert_eq!(left("{code: lossy-type, file: inventory}"), "c");
    assert_eq!(left("{variable: [a, c]}"), "b");
    assert_eq!(left("{hosts: web}"), "a");
    project.write("kkvars.yml", "check:\n  ignore: [lossy-typo]\n");
    project.kkvars("check").fails_with(&["kkvars.yml:2", "did you mean 'lossy-type'"]);
}

#[test]
fn a_plugin_that_ansible_lacks_too_is_an_error() {
    let all = "a: '{{ 1 | defualt(2) }}'\nb: '{{ 1 is evn }}'\nc: \"{{ lookup('fiel', 'x') }}\"\n\
        d: '{{ 1 | acme.tools.own }}'\ne: \"{{ lookup('dig', 'x') }}\"\nf: \"{{ 'aa' | random_mac }}\"\n";
    assert_eq!(
        findings(&Project::new(&[HOSTS, (ALL, all)]), "db"),
        [
            "template-error all.yml:1 a db1",
            "template-error all.yml:2 b db1",
            "template-error all.yml:3 c db1"
        ]
    );
}

#[test]
fn what_is_not_checked_is_said_once() {
    let all = "a: \"{{ lookup('password', 'secrets/' + inventory_hostname) }}\"\n";
    let site = "- {hosts: all}\n- {hosts: web}\n";
    let outcome =
        Project::new(&[HOSTS, (ALL, all), ("site.yml", site)]).kkvars("check --playbook site.yml");
    assert_eq!(outcome.stderr.matches("not checked").count(), 1, "{outcome:?}");
    assert!(outcome.success().contains(", 1 place not checked."));
}
