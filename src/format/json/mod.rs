//! JSON as Python has it, with integers of any size, `NaN` and `Infinity`.

mod read;
mod write;

pub use read::parse_json;
pub(crate) use read::parse_plain_json;
pub(super) use read::read_syntax;
pub use write::write_json;
pub(super) use write::write_spelt;
pub(crate) use write::{JsonOptions, python_json};
