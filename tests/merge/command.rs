//! `kkvars combine` and the manual's examples.

use std::fs::{self, File};

use regex::Regex;

use crate::common::{KKVARS, Outcome, Project, checkout};
use crate::yaml;

#[test]
fn each_example_in_the_manual_prints_what_it_shows() {
    let page = fs::read_to_string(checkout().join("docs/merge-rules.md")).unwrap();
    let heading = Regex::new(r"(?m)^# (.+)\n").unwrap();
    let mut commands = 0;
    for example in page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        let project = Project::new(&[]);
        for (title, body) in heading.captures_iter(example).zip(heading.split(example).skip(1)) {
            let Some(command) = title[1].strip_prefix("kkvars ") else {
                project.write(&title[1], body);
                continue;
            };
            // As text, so that the order of keys counts.
            assert_eq!(
                yaml(&project.kkvars(command).success()).to_string(),
                yaml(body).to_string(),
                "{example}"
            );
            commands += 1;
        }
    }
    assert_eq!(commands, page.matches("```yaml").count());
}

#[test]
fn combine_reads_json_stdin_and_several_documents_without_rendering() {
    let project = Project::new(&[
        ("a.json", "\u{feff}{\"z\": 1e3,\r\n\t\"a\": {\"k\": \"{{ raw }}\"}}"),
        ("piped.yml", "a: {b: 1}\n---\n---\nm: 2\n"),
        ("empty.yml", "# Nothing.\n"),
    ]);
    let mut command = project.command(KKVARS);
    command.args(["combine", "empty.yml", "a.json", "-", "empty.yml", "-o", "json"]);
    let outcome = Outcome::from(
        command.stdin(File::open(project.root().join("piped.yml")).unwrap()).output().unwrap(),
    );
    assert_eq!(outcome.json().to_string(), r#"{"z":1000.0,"a":{"k":"{{ raw }}","b":1},"m":2}"#);
}

#[test]
fn combine_refuses_what_it_cannot_use() {
    let project = Project::new(&[("a.yml", "a: 1"), ("two.yml", "a: 1\n---\na: 2")]);
    project.kkvars("combine a.yml missing.yml").fails_with(&["missing.yml"]);
    project.kkvars("combine --rules missing.yml a.yml").fails_with(&["missing.yml"]);
    project
        .kkvars("combine --recorded a.yml a.yml two.yml")
        .fails_with(&["two.yml", "one document"]);
    assert_eq!(project.kkvars("combine --recorded a.yml a.yml").code, Some(2));
    assert_eq!(project.kkvars("combine - -").code, Some(2));
}

fn service(metadata: &str, spec: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: Service, metadata: {{{metadata}}}, spec: {{{spec}}}}}\n")
}

/// The `spec` of each object that the command prints.
fn specs(project: &Project, command: &str) -> Vec<String> {
    let printed = project.kkvars(&format!("{command} -o json")).json();
    let objects = printed["items"].as_array().cloned().unwrap_or(vec![printed]);
    objects.iter().map(|object| object["spec"].to_string().replace('"', "")).collect()
}

#[test]
fn a_patch_finds_its_object_by_what_it_says_of_it() {
    let base = [
        service("name: a", "of: a"),
        service("name: a, namespace: prod", "of: prod-a"),
        service("name: b, namespace: prod", "of: prod-b"),
    ];
    let project = Project::new(&[("base.yml", &base.concat())]);
    for (metadata, expected) in [
        ("name: a", &["{of:a,x:1}", "{of:prod-a}", "{of:prod-b}"][..]),
        ("name: a, namespace: default", &["{of:a,x:1}", "{of:prod-a}", "{of:prod-b}"]),
        ("name: a, namespace: prod", &["{of:a}", "{of:prod-a,x:1}", "{of:prod-b}"]),
        ("name: b", &["{of:a}", "{of:prod-a}", "{of:prod-b,x:1}"]),
        ("name: b, namespace: test", &["{of:a}", "{of:prod-a}", "{of:prod-b}", "{x:1}"]),
        ("name: c", &["{of:a}", "{of:prod-a}", "{of:prod-b}", "{x:1}"]),
    ] {
        project.write("patch.yml", service(metadata, "x: 1"));
        assert_eq!(specs(&project, "combine base.yml patch.yml"), expected, "{metadata}");
    }
}

#[test]
fn a_patch_that_could_mean_several_objects_or_deletes_none_is_refused() {
    let project = Project::new(&[
        ("one.yml", &service("name: a", "of: a")),
        ("two.yml", &(service("name: a", "") + &service("name: b", ""))),
        ("fragment.yml", "spec: {x: 1}"),
        ("nameless.yml", &service("", "x: 1")),
        ("delete.yml", "{apiVersion: v1, kind: Service, metadata: {name: c}, $patch: delete}"),
    ]);
    assert_eq!(specs(&project, "combine one.yml fragment.yml"), ["{of:a,x:1}"]);
    assert_eq!(specs(&project, "combine one.yml nameless.yml"), ["{of:a,x:1}"]);
    for command in ["combine two.yml fragment.yml", "combine fragment.yml two.yml"] {
        project.kkvars(command).fails_with(&["fragment.yml:1", "names none of them"]);
    }
    project.kkvars("combine two.yml nameless.yml").fails_with(&["two.yml:2", "two.yml:4"]);
    project.kkvars("combine two.yml delete.yml").fails_with(&["delete.yml:1", "no earlier file"]);
}

#[test]
fn a_three_way_merge_keeps_objects_apart() {
    let project = Project::new(&[
        ("old.yml", &(service("name: a", "x: 1") + &service("name: gone", ""))),
        (
            "live.yml",
            &[
                ("name: other", "of: other"),
                ("name: gone", ""),
                ("name: a, namespace: n", "x: 1, y: 1"),
            ]
            .map(|(metadata, spec)| service(metadata, spec))
            .concat(),
        ),
        ("new.yml", &(service("name: a", "z: 1") + &service("name: b", "of: b"))),
    ]);
    let merged = specs(&project, "combine --recorded old.yml live.yml new.yml");
    assert_eq!(merged, ["{y:1,z:1}", "{of:b}", "{of:other}"]);
}

#[test]
fn a_custom_resource_has_its_containers_merged_and_its_other_lists_replaced() {
    let object = |spec: &str| {
        format!(
            "{{apiVersion: example.com/v1, kind: Shop, metadata: {{name: a}}, spec: {{{spec}}}}}"
        )
    };
    let project = Project::new(&[
        ("kkvars.yml", "include: [pod-spec]"),
        ("base.yml", &object("containers: [{name: a}], imagePullSecrets: [a], volumes: {a: 1}")),
        ("patch.yml", &object("containers: [{name: b}], imagePullSecrets: [b], volumes: {b: 1}")),
        ("nameless.yml", &object("containers: [{image: b}]")),
    ]);
    assert_eq!(
        specs(&project, "combine base.yml patch.yml"),
        ["{containers:[{name:b},{name:a}],imagePullSecrets:[b],volumes:{a:1,b:1}}"]
    );
    project.kkvars("combine base.yml nameless.yml").fails_with(&["lacks the key 'name'"]);
}
