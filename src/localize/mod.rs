//! Self-contained copies of playbooks and kustomizations.
