//! `setup`: the native module, or Ansible's on a host that the native one can't fully describe.

use crate::error::{ErrorKind, Result};
use crate::remote::interpreter::Python;
use crate::remote::modules::DISCOVERED_PYTHON;
use crate::remote::request::Request;
use crate::value::{Map, Value};

pub(super) fn gather(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    // An option of `gather_facts`, for running several modules at once.
    args.remove("parallel");
    let request = request.for_module("setup", &args);
    match request.run_only_native("setup") {
        Err(lack) if lack.kind() == ErrorKind::Unsupported => {
            if !request.catalog.stands_alone("setup") {
                return Err(lack.with_hint("install ansible-core, whose setup then runs instead"));
            }
            gather_with_ansible(request).map_err(|error| error.context(lack.message()))
        }
        outcome => outcome,
    }
}

fn gather_with_ansible(request: Request<'_>) -> Result<Map> {
    let mut result = request.run_builtin("setup")?;
    if let Python::Discovered(_) = Python::resolve(request.shell.vars)?
        && let Some(facts) = result.get("ansible_facts").and_then(Value::as_map)
    {
        let words = shlex::split(&Python::find(request.shell, "setup")?).unwrap_or_default();
        let mut facts = facts.clone();
        facts.insert(DISCOVERED_PYTHON, words.join(" "));
        result.insert("ansible_facts", facts);
    }
    Ok(result)
}
