# A Kubernetes pod spec, alone or as the `spec` of a Pod or of a workload's template, as kustomize patches it.
nulls: delete
rules:
  - {path: "**.metadata.finalizers", merge: union, order: prepend}
  - path:
      - containers
      - initContainers
      - ephemeralContainers
      - volumes
      - imagePullSecrets
      - resourceClaims
      - schedulingGates
      - "**.spec.containers"
      - "**.spec.initContainers"
      - "**.spec.ephemeralContainers"
      - "**.spec.volumes"
      - "**.spec.imagePullSecrets"
      - "**.spec.resourceClaims"
      - "**.spec.schedulingGates"
      - "**.containers[].env"
      - "**.initContainers[].env"
      - "**.ephemeralContainers[].env"
    merge: keyed
    keys: [name]
    order: prepend
  - path: [hostAliases, "**.spec.hostAliases"]
    merge: keyed
    keys: [ip]
    order: prepend
  - path: [topologySpreadConstraints, "**.spec.topologySpreadConstraints"]
    merge: keyed
    keys: [topologyKey, whenUnsatisfiable]
    order: prepend
  - path: ["**.containers[].ports", "**.initContainers[].ports", "**.ephemeralContainers[].ports"]
    merge: keyed
    keys: [containerPort, protocol]
    order: prepend
  - path: ["**.containers[].volumeMounts", "**.initContainers[].volumeMounts", "**.ephemeralContainers[].volumeMounts"]
    merge: keyed
    keys: [mountPath]
    order: prepend
  - path: ["**.containers[].volumeDevices", "**.initContainers[].volumeDevices", "**.ephemeralContainers[].volumeDevices"]
    merge: keyed
    keys: [devicePath]
    order: prepend
