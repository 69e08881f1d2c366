//! Python's semantics, which Ansible's templates and modules inherit.

pub(crate) mod regex;
