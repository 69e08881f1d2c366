//! Connections to hosts, and the modules that run on them.
