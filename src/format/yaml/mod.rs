//! YAML 1.1, as Ansible reads it.

mod dialects;
mod emitter;
mod events;
mod read;
mod scalar;
mod write;

pub use dialects::Scalars;
pub(crate) use dialects::go_number;
pub(crate) use emitter::{Emitter, Layout, Scalar};
pub(crate) use events::{Event, EventKind, ScalarStyle, yaml_events};
pub(super) use read::parse_typed_documents;
pub(crate) use read::{
    DuplicateKey, duplicate_keys, only_document, parse_plain_yaml_documents, parse_yaml_typed,
    parse_yaml_with_text_keys,
};
pub use read::{parse_yaml, parse_yaml_documents};
pub(crate) use scalar::{is_typed_when_plain, plain_scalar};
pub(crate) use write::float_text;
pub use write::write_yaml;
pub(super) use write::{write_lines, write_spelt};
