# An EKS NodeConfig. Its typed fields can't tell empty from unset, but the inline kubelet config can.
empty: ignore
rules:
  - {path: spec.kubelet.flags, merge: append}
  - {path: "spec.kubelet.config.**", merge: deep, empty: override}
