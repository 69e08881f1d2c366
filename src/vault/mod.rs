//! Ansible Vault.
