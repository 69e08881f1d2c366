//! Tasks that need the controller to steer them, as Ansible's action plugins do.

mod assemble;
mod facts;
mod jobs;
mod labels;
mod managers;
mod uri;
mod waiting;

pub(super) use jobs::{background, run_native_job};
pub(super) use labels::{can_label, write_then_label};

use super::bridge::{Launch, Module, parse_reply};
use super::request::Request;
use crate::error::Result;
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
        "uri" => uri::run,
        "wait_for_connection" => waiting::wait_for_connection,
        _ => return None,
    })
}

/// Whether an action ends in one of Ansible's modules.
pub(super) fn needs_ansible(name: &str) -> bool {
    ["assemble", "dnf", "package", "service", "uri"].contains(&name)
}

/// Runs a module through the bridge.
pub(super) fn run_bridged(request: Request<'_>, module: &Module) -> Result<Map> {
    // An idle shell keeps its account busy.
    if ["user", "group"].contains(&module.name.as_str()) {
        request.shell.close_other_users()?;
    }
    let launch = Launch::prepare(&request, module)?;
    if let Some(background) = background(&request) {
        return jobs::run(request, jobs::BRIDGED, &launch, background);
    }
    parse_reply(&request, &launch.run(request.shell)?)
}

/// A boolean option, if it is given and is one.
fn flag(args: &Map, name: &str) -> Option<bool> {
    python::boolean(args.get(name)?)
}
