//! The variables that a callback reads through a play's variable manager, masked.

use crate::error::Result;
use crate::project::sidecar::no_calls;
use crate::run::Runner;
use crate::run::masking::passwords_in;
use crate::store::Context;
use crate::value::{Map, Value};

/// Serves a call of `Variables`, whose owner is a host's name or else the play.
pub(super) fn serve(
    runner: &Runner,
    context: &Context,
    call: &str,
    arguments: &Value,
) -> Result<Value> {
    let snapshot = runner.store.snapshot();
    if call == "extra_vars" {
        let written = Value::from(Map::clone(snapshot.extra_vars())).into_plain();
        return Ok(runner.masker().value(&written));
    }
    let resolver = snapshot.resolver();
    let host_name = arguments.get("of").and_then(Value::as_str);
    let host = host_name.and_then(|name| snapshot.inventory().host(name));
    let scope = match host {
        Some(host) => resolver.scope_in(host, context)?,
        None => resolver.scope_without_host(context)?,
    };
    let name = arguments.get("name").map(Value::text).unwrap_or_default();
    match call {
        "variable_names" => Ok(scope.names().into_iter().collect()),
        "has_variable" => Ok(scope.names().iter().any(|known| *known == *name).into()),
        "variable" => {
            // Ansible hands over definitions, so one that can't be rendered is no fault here.
            let written = || Some(scope.definitions(&name).first()?.value.clone().into_plain());
            let Some(value) = scope.variable(&name).unwrap_or_else(|_| written()) else {
                return Ok(Vec::new().into());
            };
            // Under its name, since that is how a password is known.
            let masker = runner.masker().with_passwords(&passwords_in(&scope, &runner.options));
            let masked = masker.value(&Map::from_iter([(&*name, value)]).into());
            Ok(masked.children().cloned().collect())
        }
        _ => no_calls(call, arguments),
    }
}
