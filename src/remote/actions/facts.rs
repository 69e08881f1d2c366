//! `setup`: the native module, or Ansible's on a host that the native one can't fully describe.

use crate::error::{ErrorKind, Result};
use crate::remote::interpreter::add_discovery;
use crate::remote::request::Request;
use crate::value::Map;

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
    add_discovery(request.shell, &mut result);
    Ok(result)
}
