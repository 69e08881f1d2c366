//! The rule set `pod-spec` against the real kustomize.

use kkvars::format::parse_yaml_documents;
use kkvars::value::Source;
use kkvars::{Limits, Value};

use crate::common::{Outcome, Project, tool};

/// Applies `patches` to `objects`, both YAML streams, with each tool.
fn assert_patched_alike(objects: &str, patches: &str) {
    let kustomize = tool("kustomize");
    let kustomization =
        "resources: [base.yml]\npatches: [{path: patch.yml}]\nsortOptions: {order: fifo}";
    let project = Project::new(&[
        ("kkvars.yml", "include: [pod-spec]"),
        ("kustomization.yaml", kustomization),
        ("base.yml", objects),
        ("patch.yml", patches),
    ]);
    let built = project.command(kustomize).args(["build", "."]).output().unwrap();
    let documents = |text: String| -> Vec<Value> {
        parse_yaml_documents(&text, Source::default(), &Limits::default()).unwrap()
    };
    let expected = documents(Outcome::from(built).success());
    let combined = documents(project.kkvars("combine base.yml patch.yml").success());
    assert_eq!(combined.len(), expected.len());
    for (combined, expected) in combined.iter().zip(&expected) {
        assert_eq!(combined, expected);
    }
}

#[test_with::executable(target/tools/bin/kustomize)]
#[test]
fn a_pod_spec_is_patched_in_each_workload() {
    let base = "hostname: shop, tolerations: [{key: a}], imagePullSecrets: [{name: a}], hostAliases: [{ip: 192.0.2.1}],
         volumes: [{name: a, emptyDir: {}}, {name: b}], initContainers: [{name: a, env: [{name: A}]}],
         schedulingGates: [{name: a}], resourceClaims: [{name: a}], ephemeralContainers: [{name: a}],
         topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule, maxSkew: 1}],
         containers: [{name: logs}, {name: api, args: [a], env: [{name: A, value: a}, {name: B}],
           ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}],
           volumeMounts: [{name: a, mountPath: /a}], volumeDevices: [{name: a, devicePath: /a}]}]";
    let patch = "hostname: null, tolerations: [{key: b}], imagePullSecrets: [{name: b}], hostAliases: [{ip: 192.0.2.2}],
         volumes: [{name: a, $patch: delete}], initContainers: [{name: a, env: [{name: B}]}],
         ephemeralContainers: [{name: b}], schedulingGates: [{name: b}], resourceClaims: [{name: b}],
         topologySpreadConstraints: [{topologyKey: rack, whenUnsatisfiable: DoNotSchedule, maxSkew: 2}],
         containers: [{name: api, args: [b], env: [{name: B, value: b}],
           ports: [{containerPort: 53, protocol: TCP, name: dns}],
           volumeMounts: [{name: a, mountPath: /b}], volumeDevices: [{name: b, devicePath: /a}]}]";
    let workloads = |spec: &str| {
        let template = format!("template: {{spec: {{{spec}}}}}");
        [
            ("v1, kind: Pod", format!("spec: {{{spec}}}")),
            ("v1, kind: PodTemplate", template.clone()),
            ("apps/v1, kind: Deployment", format!("spec: {{{template}}}")),
            ("batch/v1, kind: CronJob", format!("spec: {{jobTemplate: {{spec: {{{template}}}}}}}")),
        ]
        .map(|(kind, body)| format!("---\n{{apiVersion: {kind}, metadata: {{name: a}}, {body}}}\n"))
        .concat()
    };
    assert_patched_alike(&workloads(base), &workloads(patch));
}

#[test_with::executable(target/tools/bin/kustomize)]
#[test]
fn the_lists_of_other_kinds_merge_or_are_replaced() {
    // `@` is `a` in the base and `b` in the patch.
    let objects = [
        ("v1, kind: Service", "spec: {externalIPs: [@]}, status: {conditions: [{type: @}]}"),
        ("v1, kind: ServiceAccount", "secrets: [{name: @}], imagePullSecrets: [{name: @}]"),
        ("v1, kind: Node", "spec: {podCIDRs: [@]}, status: {addresses: [{type: @}]}"),
        ("v1, kind: Pod", "status: {podIPs: [{ip: @}], containerStatuses: [{name: @}]}"),
        ("v1, kind: ComponentStatus", "conditions: [{type: @}]"),
        ("apps/v1, kind: StatefulSet", "spec: {volumeClaimTemplates: [{metadata: {name: @}}]}"),
        ("storage.k8s.io/v1, kind: CSINode", "spec: {drivers: [{name: @}]}"),
        ("rbac.authorization.k8s.io/v1, kind: RoleBinding", "subjects: [{name: @}]"),
        ("policy/v1beta1, kind: PodSecurityPolicy", "spec: {volumes: [@]}"),
        ("autoscaling/v2, kind: HorizontalPodAutoscaler", "status: {conditions: [{type: @}]}"),
        (
            "admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration",
            "webhooks: [{name: @}, {name: both, rules: [{operations: [@]}]}]",
        ),
        ("serving.knative.dev/v1, kind: Service", "spec: {ports: [{port: @}], volumes: [@]}"),
    ];
    let metadata = "metadata: {name: shop, finalizers: [@], ownerReferences: [{uid: @}]}";
    let stream = objects
        .map(|(kind, body)| format!("---\n{{apiVersion: {kind}, {metadata}, {body}}}\n"))
        .concat();
    assert_patched_alike(&stream.replace('@', "a"), &stream.replace('@', "b"));
}

#[test_with::executable(target/tools/bin/kustomize)]
#[test]
fn ports_keep_their_order_once_one_has_a_protocol() {
    let services = |ports: [&str; 3]| {
        let mut stream = String::new();
        for (name, protocol) in [("plain", ""), ("tcp", ", protocol: TCP")] {
            let ports = ports.map(|port| format!("{{port: {port}{protocol}}}")).join(", ");
            stream += &format!(
                "---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{ports: [{ports}]}}}}\n"
            );
        }
        stream
    };
    assert_patched_alike(&services(["1", "2", "3"]), &services(["3, name: c", "4", "2, name: b"]));
}

#[test_with::executable(target/tools/bin/kustomize)]
#[test]
fn objects_are_patched_deleted_and_unpacked_one_by_one() {
    let objects = "
apiVersion: v1
kind: Pod
metadata: {name: untouched}
spec:
  nodeSelector:
---
apiVersion: v1
kind: Pod
metadata: {name: patched, creationTimestamp: null}
spec:
  nodeSelector:
  tolerations:
    - key:
  containers:
    - name: a
      resources:
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: one}, data: {k: a}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: two}, data: {k: a}}
  - {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: one}}
";
    let patches = "
apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: two}
data: {k: b}
---
{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: one}, $patch: delete}
---
{apiVersion: v1, kind: Pod, metadata: {name: patched}, spec: {hostname: a}}
";
    assert_patched_alike(objects, patches);
}
