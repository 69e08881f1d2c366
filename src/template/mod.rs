//! Jinja as Ansible runs it.
//!
//! minijinja parses; the tree is then walked here, on kkvars' own values, because Python's
//! semantics, undefined values that chain, secrecy and mutation don't fit minijinja's value type.

mod access;
mod calls;
mod compile;
mod effects;
mod expression;
mod extension;
mod files;
mod frames;
mod globals;
pub(crate) mod go;
mod identity;
mod literal;
mod long_lists;
mod loops;
mod macros;
mod mutation;
pub(crate) mod older;
mod output;
mod parse;
mod plugin_calls;
mod plugin_text;
mod plugins;
mod postponed;
mod references;
mod runtime;
mod scan;
mod session;
mod standalone;
mod statement;
mod syntax;
mod tree;
mod unsupported_calls;

pub(crate) use access::{hostvars, own_vars};
pub(crate) use effects::{Call, Effects, held_back};
pub use files::RenderOptions;
#[cfg(any(feature = "run", feature = "inspect"))]
pub(crate) use plugins::LOOKUPS;
pub(crate) use plugins::builtin_name;
#[cfg(feature = "inspect")]
pub(crate) use plugins::{FILTERS, TESTS};
pub(crate) use postponed::{owned_by, render_items};
pub(crate) use references::{
    FileUse, Guard, Operand, Part, PluginCall, References, Span, VariableRead,
};
pub(crate) use runtime::Runtime;
pub(crate) use session::{Owner, Session, Templates, Variables, with_stack};
pub(crate) use standalone::{evaluate, print_go, render};
pub(crate) use syntax::{Form, is_braced};
pub(crate) use tree::Template;

use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::value::Value;

/// What the template `node` stands for, given how its render ended.
pub(crate) fn outcome(node: &Value, rendered: Result<Value>) -> Value {
    match rendered {
        Ok(value) => value.at(node.origin()).secret_if(node.is_secret()),
        Err(error) => {
            Value::failed(withheld_if(node.is_secret(), error, "a template").at(node.origin()))
        }
    }
}

/// What the vault envelope `node` stands for.
pub(crate) fn decrypted(loader: &Loader, node: &Value) -> Value {
    loader
        .keyring()
        .open(node)
        .unwrap_or_else(|error| Value::failed(error.at(node.origin())).into_decrypted())
}

/// Drops a message that may quote a secret. One that has a line came from elsewhere, and is safe.
fn withheld_if(secret: bool, error: Error, subject: &str) -> Error {
    let is_safe = matches!(error.kind(), ErrorKind::Limit | ErrorKind::Cycle)
        || error.origin().line().is_some();
    if !secret || is_safe {
        return error;
    }
    // A new error, since even the file that this one names may be a secret.
    let message =
        format!("{subject} failed; the details are withheld because they involve a secret");
    Error::new(error.kind(), message)
}
