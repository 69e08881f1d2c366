//! Why a variable has its value, what is wrong with a project, and what a change does.
//!
//! Every answer comes from the real resolver. Values keep their secrecy, so mask them before
//! showing them.

mod check;
mod diff;
mod explain;
mod file_view;
mod graph;
mod plan;
mod refs;
mod win_reason;

pub use check::{Code, Finding, Report, Severity, check, check_report};
pub use diff::{
    Change, Comparison, Detail, FileChange, HostChange, Hunk, Side, TaskChange, diff, diff_hosts,
};
pub use explain::{Candidate, Explanation, Role, explain};
pub use file_view::{FileView, Reading};
pub use graph::{Graph, Node, NodeKind};
pub(crate) use plan::plan;
pub use plan::{Call, Outcome, Plan, PlanOptions, PlannedPlay, PlannedTask, Runs, WrittenFile};
pub(crate) use refs::all_refs;
pub use refs::{Holder, Reference, Renaming, refs, rename};
pub use win_reason::Reason;

use crate::layer::Rank;
use crate::store::Definition;
use crate::value::{Origin, Step, Value};

/// Whether the inventory's groups own the layers of this rank.
fn is_of_group(rank: Rank) -> bool {
    matches!(
        rank,
        Rank::InventoryGroup
            | Rank::InventoryAllFile
            | Rank::PlaybookAllFile
            | Rank::InventoryGroupFile
            | Rank::PlaybookGroupFile
    )
}

/// Whether the inventory's hosts own the layers of this rank.
fn is_of_host(rank: Rank) -> bool {
    matches!(rank, Rank::InventoryHost | Rank::InventoryHostFile | Rank::PlaybookHostFile)
}

/// The step that leads to `key` in a map.
fn step_to(key: &Value) -> Step {
    match key.as_i64() {
        Some(number) => Step::Index(number),
        None => Step::Key(key.shown().into()),
    }
}

/// Whether a container's parts may be named without giving away a secret.
fn is_open(value: &Value) -> bool {
    !value.is_secret() && !value.as_map().is_some_and(|map| map.keys().any(Value::holds_secret))
}

/// Where an entry of a map is written: its key's line, since a block's value starts on the next.
fn origin_of(key: &Value, value: &Value) -> Origin {
    if key.origin().line().is_some() || !value.origin().is_known() {
        key.origin()
    } else {
        value.origin()
    }
}

fn place_of(definition: &Definition) -> Origin {
    origin_of(&definition.key, &definition.value)
}

/// The `file` and `line` of the JSON forms.
fn place_entries(origin: Origin) -> [(&'static str, Value); 2] {
    [("file", origin.source().short_name().into()), ("line", origin.line().into())]
}
