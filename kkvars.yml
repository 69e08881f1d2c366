# How definitions combine across layers. See docs/merge-rules.md.
rules:
  - {path: open_ports, merge: union}
