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
    let native = request.run_native("setup")?;
    // The native module warns of exactly what Ansible's would know better.
    if !native.contains("warnings") {
        return Ok(native);
    }
    match gather_with_ansible(request) {
        Ok(result) => Ok(result),
        Err(error) if error.kind() == ErrorKind::Unreachable => Err(error),
        // There is no Ansible or no Python, so the warnings stand.
        Err(_) => Ok(native),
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
