//! Runs Ansible playbooks on the store.
