# Kubernetes objects and pod specs, as kustomize patches them.
#
# The lists and their keys are those that Kubernetes' OpenAPI document (Apache-2.0) marks for merging, in
# version 1.21.2, which kustomize 5.8 has built in. Every other list is replaced.
nulls: delete
rules:
  # A pod spec, alone or inside anything. These rules are optional because a custom resource may mean
  # something else by `volumes`.
  - path:
      - containers
      - initContainers
      - ephemeralContainers
      - volumes
      - imagePullSecrets
      - "**.spec.containers"
      - "**.spec.initContainers"
      - "**.spec.ephemeralContainers"
      - "**.spec.volumes"
      - "**.spec.imagePullSecrets"
      - "**.containers[].env"
      - "**.initContainers[].env"
      - "**.ephemeralContainers[].env"
    keys: [name]
    <<: &pod {merge: keyed, order: prepend, optional: true}
  - path: [hostAliases, "**.spec.hostAliases"]
    keys: [ip]
    <<: *pod
  - path: [topologySpreadConstraints, "**.spec.topologySpreadConstraints"]
    keys: [topologyKey, whenUnsatisfiable]
    <<: *pod
  - path: ["**.containers[].ports", "**.initContainers[].ports"]
    keys: [containerPort, protocol]
    <<: *pod
  - path:
      - "**.containers[].volumeMounts"
      - "**.initContainers[].volumeMounts"
      - "**.ephemeralContainers[].volumeMounts"
    keys: [mountPath]
    <<: *pod
  - path:
      - "**.containers[].volumeDevices"
      - "**.initContainers[].volumeDevices"
      - "**.ephemeralContainers[].volumeDevices"
    keys: [devicePath]
    <<: *pod
  - {path: "**.metadata.finalizers", merge: union, order: prepend}

  # The top of an object is no pod spec, and a custom resource's metadata isn't merged.
  - {kind: "*", path: ["*", "**.metadata.finalizers"], merge: deep}

  # The metadata of the built-in kinds.
  - path: "**.metadata.finalizers"
    merge: union
    order: prepend
    apiVersion: &built-in
      - v1
      - admissionregistration.k8s.io/v1
      - admissionregistration.k8s.io/v1beta1
      - apiextensions.k8s.io/v1
      - apiextensions.k8s.io/v1beta1
      - apiregistration.k8s.io/v1
      - apiregistration.k8s.io/v1beta1
      - apps/v1
      - authentication.k8s.io/v1
      - authentication.k8s.io/v1beta1
      - authorization.k8s.io/v1
      - authorization.k8s.io/v1beta1
      - autoscaling/v1
      - autoscaling/v2beta1
      - autoscaling/v2beta2
      - batch/v1
      - batch/v1beta1
      - certificates.k8s.io/v1
      - certificates.k8s.io/v1beta1
      - coordination.k8s.io/v1
      - coordination.k8s.io/v1beta1
      - discovery.k8s.io/v1
      - discovery.k8s.io/v1beta1
      - events.k8s.io/v1
      - events.k8s.io/v1beta1
      - extensions/v1beta1
      - flowcontrol.apiserver.k8s.io/v1beta1
      - networking.k8s.io/v1
      - networking.k8s.io/v1beta1
      - node.k8s.io/v1
      - node.k8s.io/v1beta1
      - policy/v1
      - policy/v1beta1
      - rbac.authorization.k8s.io/v1
      - rbac.authorization.k8s.io/v1beta1
      - scheduling.k8s.io/v1
      - scheduling.k8s.io/v1beta1
      - storage.k8s.io/v1
      - storage.k8s.io/v1beta1
  - apiVersion: *built-in
    path: "**.metadata.ownerReferences"
    keys: [uid]
    <<: &keyed {merge: keyed, order: prepend}

  # The lists of single kinds.
  - {apiVersion: v1, kind: Service, path: spec.ports, keys: [port, protocol], <<: *keyed}
  - {apiVersion: v1, kind: ServiceAccount, path: secrets, keys: [name], <<: *keyed}
  - {apiVersion: v1, kind: Pod, path: status.podIPs, keys: [ip], <<: *keyed}
  - {apiVersion: v1, kind: Node, path: status.addresses, keys: [type], <<: *keyed}
  - {apiVersion: v1, kind: Node, path: spec.podCIDRs, merge: union, order: prepend}
  - {apiVersion: v1, kind: ComponentStatus, path: conditions, keys: [type], <<: *keyed}
  - {apiVersion: *built-in, kind: CSINode, path: spec.drivers, keys: [name], <<: *keyed}
  - apiVersion: *built-in
    kind: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
    path: webhooks
    keys: [name]
    <<: *keyed
  - apiVersion: *built-in
    kind:
      - APIService
      - DaemonSet
      - Deployment
      - Job
      - Namespace
      - Node
      - PersistentVolumeClaim
      - Pod
      - PodDisruptionBudget
      - ReplicaSet
      - ReplicationController
      - Service
      - StatefulSet
    path: status.conditions
    keys: [type]
    <<: *keyed
