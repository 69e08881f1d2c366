//! The settings of `ansible.cfg` and the `ANSIBLE_*` environment.
