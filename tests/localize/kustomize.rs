//! Kustomizations, beside the real kustomize.

use crate::common::{Project, tool};
use crate::{assert_copied_exactly, contents, localize, project, remove, run_in};

const OVERLAY: &str = r#"# Production.
resources:
  - ../overlay/../base/  # shared
bases: [../old]
components: ['../component']
crds: [./crd.json]
openapi: {path: schema.json}
configurations: [references.yaml]
configMapGenerator:
  - {name: settings, env: one.env, envs: [two.env], files: [./plain.txt, "renamed=data/../keyed.txt"]}
secretGenerator:
  - {name: secret, envs: [secret.env], files: [key=secret.txt]}
patches:
  - path: patch.yaml
  - patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: base}, data: {inline: a}}"
patchesJson6902:
  - {path: operations.yaml, target: {version: v1, kind: ConfigMap, name: base}}
patchesStrategicMerge:
  - strategic.yaml
  - |
    {apiVersion: v1, kind: ConfigMap, metadata: {name: base}, data: {block: a}}
replacements:
  - path: replacement.yaml
generators: [generators.yaml]
transformers:
  - transformers.yaml
  - |
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: inline}
    path: ./of-inline.yaml  # kept
validators: [validator.yaml]
"#;

const GENERATORS: &str =
    "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: made}, envs: [made.env], files: [k=./made.txt]}
---
{apiVersion: builtin, kind: SecretGenerator, metadata: {name: hidden}, env: hidden.env, files: [hidden.txt]}
";

const TRANSFORMERS: &str = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: of-plugin.yaml}
---
apiVersion: builtin
kind: PatchJson6902Transformer
metadata: {name: b}
target: {version: v1, kind: ConfigMap, name: base}
path: of-6902.yaml
---
{apiVersion: builtin, kind: ReplacementTransformer, metadata: {name: c}, replacements: [path: of-replacer.yaml]}
---
apiVersion: builtin
kind: PatchStrategicMergeTransformer
metadata: {name: d}
paths:
  - of-strategic.yaml
  - '{apiVersion: v1, kind: ConfigMap, metadata: {name: base}, data: {among-paths: a}}'
";

pub fn config_map(name: &str, key: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{{key}: a}}}}\n")
}

fn replacement(key: &str) -> String {
    let target =
        format!("{{select: {{name: base}}, fieldPaths: [data.{key}], options: {{create: true}}}}");
    format!("source: {{kind: ConfigMap, name: old}}\ntargets: [{target}]\n")
}

fn every_field() -> Project {
    project(&[
        ("base/kustomization.yml", "resources: [map.yaml]\n"),
        ("base/map.yaml", &config_map("base", "start")),
        ("base/unused.yaml", ""),
        ("old/Kustomization", "resources: [map.yaml]\n"),
        ("old/map.yaml", &config_map("old", "start")),
        ("component/kustomization.yaml", "kind: Component\npatches: [path: patch.yaml]\n"),
        ("component/patch.yaml", &config_map("base", "component")),
        ("overlay/kustomization.yaml", OVERLAY),
        ("overlay/crd.json", "{}"),
        ("overlay/schema.json", r#"{"definitions": {}}"#),
        ("overlay/references.yaml", "nameReference: []\n"),
        ("overlay/one.env", "ONE=1\n"),
        ("overlay/two.env", "TWO=2\n"),
        ("overlay/plain.txt", "plain"),
        ("overlay/keyed.txt", "keyed"),
        ("overlay/data/unused", ""),
        ("overlay/secret.env", "THREE=3\n"),
        ("overlay/secret.txt", "made up"),
        ("overlay/patch.yaml", &config_map("base", "patch")),
        ("overlay/operations.yaml", "- {op: add, path: /data/operation, value: a}\n"),
        ("overlay/strategic.yaml", &config_map("base", "strategic")),
        ("overlay/replacement.yaml", &replacement("replaced")),
        ("overlay/generators.yaml", GENERATORS),
        ("overlay/made.env", "FOUR=4\n"),
        ("overlay/made.txt", "made"),
        ("overlay/hidden.env", "FIVE=5\n"),
        ("overlay/hidden.txt", "hidden"),
        ("overlay/transformers.yaml", TRANSFORMERS),
        ("overlay/of-plugin.yaml", &config_map("base", "plugin")),
        ("overlay/of-6902.yaml", "- {op: add, path: /data/6902, value: a}\n"),
        ("overlay/of-replacer.yaml", &replacement("replacer")),
        ("overlay/of-strategic.yaml", &config_map("base", "of-strategic")),
        ("overlay/of-inline.yaml", &config_map("base", "of-inline")),
        (
            "overlay/validator.yaml",
            "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: v}, target: {kind: Pod}, path: same.yaml}",
        ),
        ("overlay/same.yaml", &config_map("base", "start")),
    ])
}

/// Asserts that `kustomize localize` copies the same files.
#[track_caller]
pub fn assert_like_kustomize(project: &Project, target: &str) {
    let kustomize = tool("kustomize");
    run_in(
        project,
        "source",
        kustomize,
        &format!("localize {target} ../theirs --scope . --no-verify"),
    )
    .success();
    let ours =
        Vec::from_iter(contents(project, "copy").into_keys().filter(|name| name != "SHA256SUMS"));
    assert_eq!(ours, Vec::from_iter(contents(project, "theirs").into_keys()));
}

#[test_with::executable(target/tools/bin/kustomize)]
#[test]
fn kustomize_builds_the_copy_alone() {
    let kustomize = tool("kustomize");
    let project = every_field();
    let wanted = run_in(&project, "source", &kustomize, "build overlay").success();
    assert!(localize(&project, "overlay", "--scope .").success().contains(", verified"));
    assert_copied_exactly(&project);
    assert_like_kustomize(&project, "overlay");
    remove(&project, "source");
    assert_eq!(run_in(&project, "copy", &kustomize, "build overlay").success(), wanted);
}

#[test]
fn only_the_references_change() {
    let project = every_field();
    localize(&project, "overlay/kustomization.yaml", "--scope . --no-verify").success();
    let changes =
        [("../overlay/../base/", "../base"), ("data/../", ""), ("[./", "["), (" ./", " ")];
    let wanted = changes.iter().fold(OVERLAY.to_owned(), |text, (old, new)| text.replace(old, new));
    assert_eq!(project.read("copy/overlay/kustomization.yaml"), wanted);
    assert_eq!(project.read("copy/overlay/generators.yaml"), GENERATORS.replace("./", ""));
}

#[test_with::executable(target/tools/bin/kustomize)]
#[test]
fn helm_charts_come_with_their_values() {
    let plugin =
        "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: a}, name: a";
    for fields in [
        "helmCharts: [{name: a, valuesFile: one.yaml, additionalValuesFiles: [two.yaml]}]",
        "helmGlobals: {chartHome: ./charts}\nhelmCharts: [{name: a, valuesFile: one.yaml}, {name: a, valuesFile: two.yaml}]",
        "helmGlobals: {chartHome: charts}\ncrds: [one.yaml, two.yaml]",
        "helmChartInflationGenerator: [{chartName: a, values: one.yaml}, {chartName: a, values: two.yaml}]",
        &format!(
            "generators: ['{plugin}, valuesFile: one.yaml, additionalValuesFiles: [two.yaml]}}']"
        ),
        &format!(
            "generators: ['{plugin}, chartHome: charts/a, additionalValuesFiles: [one.yaml, two.yaml]}}']"
        ),
    ] {
        let files = [
            "one.yaml",
            "two.yaml",
            "charts/a/Chart.yaml",
            "charts/a/templates/map.yaml",
            "unused.yaml",
        ];
        let project = project(
            &[&[("kustomization.yaml", fields)][..], &files.map(|name| (name, ""))].concat(),
        );
        localize(&project, ".", "--no-verify").success();
        assert_copied_exactly(&project);
        assert_like_kustomize(&project, ".");
    }
}

#[test]
fn a_chart_that_is_yet_to_be_pulled_is_a_warning() {
    let fields =
        "helmGlobals: {chartHome: pulled}\nhelmCharts: [{name: a, repo: 'oci://charts.invalid'}]\n";
    let outcome = localize(&project(&[("kustomization.yaml", fields)]), ".", "--no-verify");
    assert!(outcome.stderr.contains("may still need the network"), "{outcome:?}");
    outcome.success();
}

#[test]
fn a_chart_home_that_no_chart_uses_may_be_missing() {
    let project = project(&[("kustomization.yaml", "helmGlobals: {chartHome: vendor/charts}\n")]);
    let outcome = localize(&project, ".", "--no-verify");
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
    assert_copied_exactly(&project);
}

#[test]
fn a_spec_in_the_settings_covers_another_plugin() {
    let plugins = "{apiVersion: acme/v1, kind: Sealer, key: ./a.pem}\n---\n{apiVersion: acme/v1, kind: PatchTransformer, path: no-file}";
    let project = project(&[
        ("kustomization.yaml", "transformers: [plugins.yaml]\n"),
        ("plugins.yaml", plugins),
        ("a.pem", ""),
        ("unused.yml", "localize: [{kind: Sealer, path: key}]\n"),
    ]);
    localize(&project, ".", "--no-verify --rules unused.yml").success();
    assert_copied_exactly(&project);
}
