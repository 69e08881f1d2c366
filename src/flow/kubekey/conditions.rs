//! `when` and `failed_when`.

use crate::error::Result;
use crate::playbook::{Keyword, Task};
use crate::store::Scope;
use crate::value::Value;

/// Whether a condition prints exactly `true`, in any case. Nothing else counts: not `yes`, not `1`,
/// and not `true` with a space after it.
pub(crate) fn holds(scope: &Scope, condition: &Value) -> Result<bool> {
    Ok(scope.print_in_playbook(condition)?.text().eq_ignore_ascii_case("true"))
}

/// The first condition of `when` that doesn't hold, those of roles and blocks first.
pub(crate) fn first_false<'t>(task: &'t Task, scope: &Scope) -> Result<Option<&'t Value>> {
    for condition in task.frame.keywords.all(Keyword::When) {
        if !holds(scope, condition).map_err(|error| error.context("in 'when'"))? {
            return Ok(Some(condition));
        }
    }
    Ok(None)
}

/// Whether `failed_when` fails a task that succeeded. `scope` is from before the task.
pub(crate) fn fails_anyway(task: &Task, scope: &Scope) -> Result<bool> {
    for condition in &task.failed_when {
        if !holds(scope, condition).map_err(|error| error.context("in 'failed_when'"))? {
            return Ok(false);
        }
    }
    Ok(!task.failed_when.is_empty())
}
