//! Tasks that need the controller to steer them, as Ansible's action plugins do.

mod assemble;
mod facts;
mod jobs;
mod labels;
mod managers;
mod waiting;

pub(super) use facts::WantedFacts;
pub(crate) use facts::explain_lacking_fact;
pub(super) use jobs::{background, run_native_job};
pub(super) use labels::{can_label, write_then_label};

use super::bridge::{Launch, Module, parse_reply};
use super::pool::Request;
use super::{Connection, Script, quote};
use crate::error::{Error, Result};
use crate::value::{Map, python};

type Action = fn(Request<'_>) -> Result<Map>;

pub(super) fn find(name: &str) -> Option<Action> {
    Some(match name {
        "assemble" => assemble::run,
        "async_status" => jobs::status,
        "dnf" => managers::dnf,
        "gather_facts" | "setup" => facts::gather,
        "package" => managers::package,
        "reboot" => waiting::reboot,
        "service" => managers::service,
        "uri" => uri,
        "wait_for_connection" => waiting::wait_for_connection,
        _ => return None,
    })
}

/// Whether an action ends in one of Ansible's modules.
pub(super) fn needs_ansible(name: &str) -> bool {
    ["assemble", "dnf", "package", "service", "uri"].contains(&name)
}

/// Runs a module through the bridge.
pub(super) fn run_foreign(request: Request<'_>, module: &Module) -> Result<Map> {
    if ["user", "group"].contains(&module.name.as_str()) {
        request.shell.close_other_users()?;
    }
    let launch = Launch::prepare(&request, module)?;
    if let Some(background) = background(&request) {
        return jobs::run(request, jobs::BRIDGED, &launch, background);
    }
    let output = request.shell.run(Script::new(&launch.script).stdin(&launch.stdin))?;
    Ok(parse_reply(&output, request.loader().limits()))
}

fn remote_source(args: &Map) -> Option<bool> {
    args.get("remote_src").and_then(python::boolean)
}

/// A body that is a file on the controller goes to the host first.
fn uri(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    if remote_source(&args) == Some(true) {
        return request.run_builtin("uri");
    }
    let upload = |name: &str, number: usize| -> Result<String> {
        let missing = || Error::invalid(format!("can't find the file '{name}' on the controller"));
        let data = request
            .loader()
            .read(request.call.vars.find_file("files", name).ok_or_else(missing)?)?
            .data;
        let file = quote(name.rsplit('/').next().unwrap_or(name));
        let script = format!(
            "f=$KKVARS_TMP/uri.{number}; mkdir -p \"$f\" && cat >\"$f\"/{file} && printf %s \"$f\"/{file}"
        );
        let output = request.shell.run(Script::new(&script).stdin(&data))?.success()?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    };
    if let Some(source) = args.get("src").filter(|source| !source.is_null()) {
        args.insert("src", upload(&python::text(source), 0)?);
    } else if args
        .get("body_format")
        .is_some_and(|format| format.as_str() == Some("form-multipart"))
        && let Some(body) = args.get("body")
    {
        let mut number = 0;
        let body =
            body.try_map_children(|field| match (field.as_map(), field.get("filename")) {
                (Some(parts), Some(name)) if !parts.get("content").is_some_and(python::truthy) => {
                    let mut parts = parts.clone();
                    number += 1;
                    parts.insert("filename", upload(&python::text(name), number)?);
                    Ok::<_, Error>(parts.into())
                }
                _ => Ok(field.clone()),
            })?;
        args.insert("body", body);
    }
    request.for_module(request.call.module, &args).run_builtin("uri")
}
