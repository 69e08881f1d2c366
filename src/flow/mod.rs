//! What a task means for one host, whoever asks: its variables, keywords, loop and arguments, and
//! what it writes. Nothing here schedules, prints, or contacts a host.

pub(crate) mod actions;
pub(crate) mod arguments;
mod handlers;
pub(crate) mod keywords;
pub(crate) mod kubekey;
pub(crate) mod loops;
mod module_defaults;
mod moments;
mod scopes;
mod tags;
mod walk;
mod writes;

pub(crate) use handlers::HandlerList;
pub(crate) use keywords::TaskKeywords;
pub use moments::Setter;
pub(crate) use moments::{HostMoments, Moment, Question};
pub(crate) use scopes::TaskScopes;
pub(crate) use tags::{TagFilter, Tags};
pub(crate) use walk::{Certainty, Item, PlayEnd, Step, Visitor, WalkOptions, Written, walk};
pub(crate) use writes::{HostLayer, InventoryChange, Write};

use crate::playbook::{IncludeKind, Task};
use crate::value::{Value, python};

/// A list's items, or else the value alone. The items of a secret list are secrets.
pub(crate) fn items_of(value: &Value) -> Vec<Value> {
    value.one_or_many().iter().map(|item| item.clone().secret_if(value.is_secret())).collect()
}

/// Text that was worked out from `source`, and so is a secret if that is.
pub(crate) fn made_from(source: &Value, text: &str) -> Value {
    Value::from(text).secret_if(source.holds_secret())
}

/// A task's `name`, or else its module, after its role's name. `as_text` spells each part.
pub(crate) fn full_name(task: &Task, name: &Value, as_text: impl Fn(&Value) -> String) -> String {
    let role_include = task.include().filter(|include| include.kind == IncludeKind::Role);
    let own_name = if python::truthy(name) {
        as_text(name).trim().to_owned()
    } else if let Some(include) = role_include {
        return format!("{} : {}", as_text(&task.call.module), as_text(&include.target));
    } else {
        as_text(&task.call.module)
    };
    match task.frame.role() {
        Some(role) if task.call.name() != "include_role" => {
            format!("{} : {own_name}", as_text(&role.full_name_value()))
        }
        _ => own_name,
    }
}
