//! YAML, JSON and TOML to and from values, with positions.
