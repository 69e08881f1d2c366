//! `kkvars combine`, the manual's examples, and the ready pod rules against kustomize.

use std::fs::{self, File};

use regex::Regex;

use crate::common::{KKVARS, Outcome, Project, checkout, tool};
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

#[test]
fn the_pod_rules_patch_a_deployment_as_kustomize_does() {
    let Some(kustomize) = tool("kustomize") else { return };
    let deployment = |finalizer: &str, spec: &str| {
        format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: shop, finalizers: [{finalizer}], labels: {{env: a}}}},
              spec: {{template: {{spec: {{{spec}}}}}}}}}"
        )
    };
    let base = deployment(
        "a/a",
        "hostname: shop, tolerations: [{key: a}], imagePullSecrets: [{name: a}], hostAliases: [{ip: 192.0.2.1}],
         volumes: [{name: a, emptyDir: {}}, {name: b}], initContainers: [{name: a, env: [{name: A}]}],
         schedulingGates: [{name: a}], resourceClaims: [{name: a}], ephemeralContainers: [{name: a}],
         topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule, maxSkew: 1}],
         containers: [{name: logs}, {name: api, args: [a], env: [{name: A, value: a}, {name: B}],
           ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}],
           volumeMounts: [{name: a, mountPath: /a}], volumeDevices: [{name: a, devicePath: /a}]}]",
    );
    let patch = deployment(
        "b/b",
        "hostname: null, tolerations: [{key: b}], imagePullSecrets: [{name: b}], hostAliases: [{ip: 192.0.2.2}],
         volumes: [{name: a, $patch: delete}], initContainers: [{name: a, env: [{name: B}]}],
         ephemeralContainers: [{name: b}],
         topologySpreadConstraints: [{topologyKey: rack, whenUnsatisfiable: DoNotSchedule, maxSkew: 2}],
         containers: [{name: api, args: [b], env: [{name: B, value: b}],
           ports: [{containerPort: 53, protocol: TCP, name: dns}],
           volumeMounts: [{name: a, mountPath: /b}], volumeDevices: [{name: b, devicePath: /a}]}]",
    );
    let project = Project::new(&[
        ("kkvars.yml", "include: [pod-spec]"),
        ("kustomization.yaml", "resources: [base.yml]\npatches: [{path: patch.yml}]"),
        ("base.yml", &format!("---\n{base}")),
        ("patch.yml", &format!("---\n{patch}")),
    ]);
    let built =
        Outcome::from(project.command(kustomize).args(["build", "."]).output().unwrap()).success();
    assert_eq!(yaml(&project.kkvars("combine base.yml patch.yml").success()), yaml(&built));
}
