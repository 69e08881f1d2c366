//! Go templates.

#[path = "../common/mod.rs"]
mod common;

use common::Project;
use serde_json::json;

fn project() -> Project {
    let inventory = "apiVersion: kubekey.kubesphere.io/v1\nkind: Inventory\nspec:\n  hosts:\n    \
                     node1: {connector: {user: root, password: hunter2}}\n    node2: {ip: 192.0.2.2}\n  \
                     groups:\n    workers: {hosts: [node2]}\n  \
                     vars: {'n': 7, l: [a, 2], m: {k: v, z: null}}\n";
    Project::new(&[("inventory", inventory)])
}

fn render(project: &Project, template: &str) -> common::Outcome {
    project.write("text", template);
    project.kkvars("render node1 text --dialect kubekey")
}

/// The answers are those of Go 1.19's text/template, with sprig 3.2.3 and yaml.v3.
#[test]
fn templates_give_what_go_gives() {
    let project = project();
    for line in include_str!("recorded.jsonl").lines() {
        let recorded: serde_json::Value = serde_json::from_str(line).unwrap();
        let outcome = render(&project, recorded["template"].as_str().unwrap());
        match recorded["output"].as_str() {
            Some(output) => assert_eq!(outcome.success(), output, "{line}"),
            None => assert_eq!(outcome.code, Some(1), "{line}"),
        }
    }
}

#[test]
fn only_what_reads_a_secret_is_one() {
    let project = project();
    assert_eq!(render(&project, "{{ .connector.user }}").success(), "root");
    for template in ["{{ toJson .connector }}", "{{ if .connector.password }}set{{ end }}"] {
        assert_eq!(render(&project, template).success(), "********");
    }
    let message = render(&project, "{{ toBool .connector.password }}").fails_with(&["secret"]);
    assert!(!message.contains("hunter2"), "{message}");
}

#[test]
fn text_is_go_where_it_can_only_be_go() {
    let project = project();
    project
        .kkvars(r#"set node1 'peer={{ index .hostvars "node2" "ip" }}' 'next={{ n + 1 }}'"#)
        .success();
    project.kkvars("set node1 'workers={{ .groups.workers | toJson }}'").success();
    let values = project.kkvars("get node1 -o json").json();
    assert_eq!(
        [&values["peer"], &values["next"], &values["workers"]],
        [&json!("192.0.2.2"), &json!(8), &json!(["node2"])]
    );
    assert_eq!(project.kkvars("eval node1 .m.k").success(), "v\n");
    assert_eq!(project.kkvars("eval node1 'add 1 2' --dialect kubekey -o json").json(), 3);
}

#[test]
fn an_error_names_its_line_and_cause() {
    let project = project();
    render(&project, "one\n{{ .m.z | trim }}").fails_with(&["text:2", "trim", "missing or null"]);
    render(&project, "{{ genCA 1 }}").fails_with(&["genCA"]);
    render(&project, "{{ if .n }}open").fails_with(&["end"]);
}

#[test]
fn a_vast_network_is_never_spelt_out() {
    let template =
        r#"{{ $all := ipInCIDR "fd00::/64" }}{{ index $all 2 }} {{ has "fd00::9" $all }}"#;
    assert_eq!(render(&project(), template).success(), "fd00::2 true");
}

#[test]
fn runaway_templates_are_refused() {
    let project = project();
    let runaways = [
        r#"{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ $d }}"#.to_owned(),
        r#"{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ mergeOverwrite $d $d | len }}"#
            .to_owned(),
        "{{ $l := list }}{{ range 1000 }}{{ $l = list $l }}{{ end }}".to_owned(),
        r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#.to_owned(),
        r#"{{ repeat 9999999999 "x" }}"#.to_owned(),
        "{{ range 9999999999 }}{{ end }}".to_owned(),
        r#"{{ ipInCIDR "fd00::/64" }}"#.to_owned(),
    ];
    for template in runaways {
        render(&project, &template).fails_with(&["limit"]);
    }
    let deep = format!("{{{{ {}1{} }}}}", "(".repeat(100_000), ")".repeat(100_000));
    assert_eq!(render(&project, &deep).code, Some(1));
}
