//! YAML, JSON and TOML to and from values, with positions.
//!
//! Text that holds Jinja is read as a template, except in keys and under `!unsafe`. No message
//! quotes the input, since it may have been decrypted; a hint may.

mod entries;
pub(crate) mod exact;
mod facts;
pub(crate) mod ini;
mod json;
mod key_values;
mod literal;
mod mend;
mod spellings;
mod syntax;
mod toml;
mod yaml;

pub use self::toml::parse_toml;
pub(crate) use entries::sorted_entries;
pub use facts::parse_facts;
pub(crate) use json::{JsonOptions, parse_plain_json, python_json};
pub use json::{parse_json, write_json};
pub use key_values::{KeyValues, parse_key_values};
pub(crate) use key_values::{parse_command_line, unquote};
pub(crate) use literal::{Rendered, parse_python_literal, parse_rendered_literal};
pub(crate) use mend::without_broken_entries;
pub use spellings::Spellings;
pub use syntax::{Node, NodeKind, Syntax};
#[cfg(feature = "localize")]
pub(crate) use yaml::Event;
pub(crate) use yaml::{
    DuplicateKey, Emitter, EventKind, Layout, Scalar, ScalarStyle, duplicate_keys, float_text,
    go_number, is_typed_when_plain, only_document, parse_plain_yaml_documents, parse_yaml_typed,
    parse_yaml_with_text_keys, plain_scalar, yaml_events,
};
pub use yaml::{Scalars, parse_yaml, parse_yaml_documents, write_yaml};

use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::value::{Source, Value};

/// Reads JSON, or else YAML, as Ansible reads a file of variables. The two differ on numbers such
/// as `1e3`.
pub fn parse_data(text: &str, source: Source, limits: &Limits) -> Result<Value> {
    match parse_json(text, source, limits) {
        Err(error) if error.kind() != ErrorKind::Limit => parse_yaml(text, source, limits),
        outcome => outcome,
    }
}

/// A file's bytes as text, without a byte order mark.
pub(crate) fn decode(bytes: Vec<u8>, source: Source) -> Result<String> {
    let mut text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = memchr::memchr_iter(b'\n', valid).count() + 1;
        Error::syntax("the file is not UTF-8 text")
            .at(source.line(line))
            .with_hint("save it as UTF-8, rather than UTF-16 or a legacy encoding")
    })?;
    text.drain(..text.len() - without_bom(&text).len());
    Ok(text)
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Takes `token` off the front of `rest`, and says whether it was there.
fn skip_prefix(rest: &mut &str, token: &str) -> bool {
    let Some(after) = rest.strip_prefix(token) else { return false };
    *rest = after;
    true
}

/// Runs one level of a recursive reader or writer, whatever the nesting limit has been raised to.
fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(64 << 10, 1 << 20, level)
}
