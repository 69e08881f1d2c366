//! Why a variable has its value, what is wrong with a project, and what a change does.
//!
//! Every answer comes from the real resolver. Values keep their secrecy, so mask them before showing them.

mod check;
mod contest;
mod diff;
mod explain;
mod graph;

pub use check::{Code, Finding, Severity, check};
pub use contest::Reason;
pub use diff::{Change, Comparison, HostChange, Side, diff, diff_hosts};
pub use explain::{Candidate, Explanation, Role, explain};
pub use graph::{Graph, Node, NodeKind};

use crate::value::{Origin, Step, Value};

/// The step that leads to `key` in a map.
fn step_to(key: &Value) -> Step {
    key.as_i64().map_or_else(|| Step::Key(key.to_string().into()), Step::Index)
}

/// Whether a container's parts may be named without giving away a secret.
fn is_open(value: &Value) -> bool {
    !value.is_secret() && !value.as_map().is_some_and(|map| map.keys().any(Value::holds_secret))
}

/// The `file` and `line` of the JSON forms.
fn place_entries(origin: Origin) -> [(&'static str, Value); 2] {
    [("file", origin.source().short_name().into()), ("line", origin.line().into())]
}
